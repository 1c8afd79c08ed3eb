"""Lays a finished figure out again for a phone: one column, with words that fit it."""

from textwrap import fill, wrap
from typing import Any, cast

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.ticker import FixedLocator

_LETTERS = 42  # of a line as wide as a panel
_NAME = 20  # letters of a line of a tick's label
_LINE = 15  # points


def fit_words(figure: Figure, shown: list[Axes]) -> None:
    """Wrap legends, titles and names, and add the height that they take."""
    lines = 0
    for legend in list(figure.legends):
        figure.legends.remove(legend)
        lines += _relay(legend, figure, loc="outside upper left") - 1
    for panel in shown:
        lines += _fit_panel(panel)
    figure.set_figheight(figure.get_figheight() + lines * _LINE / 72)


def _place(panel: Any) -> tuple[int, int]:
    cell = panel.get_subplotspec()
    return cell.rowspan.start, cell.colspan.start


def stack(figure: Figure, axes: list[Axes]) -> None:
    """Row by row, but panels without a title stay beneath the one that has theirs."""
    at = {_place(panel): panel for panel in axes}
    if len({column for _, column in at}) == 1:
        return
    heads = [place for place, panel in at.items() if panel.get_title("left")]

    def turn(panel: Axes) -> tuple[int, int, int]:
        row, column = _place(panel)
        return max((r for r, c in heads if c == column and r <= row), default=0), column, row

    order, grid = sorted(axes, key=turn), axes[0].get_gridspec()
    ratios = list(cast(Any, grid).get_height_ratios())
    heights = [ratios[_place(panel)[0]] for panel in order]
    for panel in order:
        first = at.get((_place(panel)[0], 0), panel)
        panel.tick_params(labelleft=True)
        if not panel.get_ylabel() and (
            len(heads) < len(axes) or panel.get_shared_y_axes().joined(panel, first)
        ):
            label = first.yaxis.label
            panel.set_ylabel(
                label.get_text(),
                rotation=label.get_rotation(),
                ha=label.get_horizontalalignment(),
                va=label.get_verticalalignment(),
            )
    column = figure.add_gridspec(len(order), 1, height_ratios=heights)
    for row, panel in enumerate(order):
        panel.set_subplotspec(column[row])
        for key in filter(None, (mesh.colorbar for mesh in panel.collections)):
            key.ax.set_position(panel.get_position().shrunk(0.05, 1))  # the layout starts from here
            key.ax.set_in_layout(True)
    figure.set_figheight(0.85 * figure.get_figheight() * sum(heights) / sum(ratios))


def _fit_panel(panel: Axes) -> int:
    """Wrap titles and names, and put a legend from beside the panel above it. Gives lines added."""
    above, taller, legend, letters = 0, 0, panel.get_legend(), _LETTERS
    if isinstance(panel.yaxis.get_major_locator(), FixedLocator):
        names = [label.get_text() for label in panel.get_yticklabels()]
        if (longest := max(map(len, names), default=0)) > _NAME:
            lines = [fill(name, _NAME, max_lines=2, placeholder="…") for name in names]
            panel.set_yticks(panel.get_yticks(), lines)
            taller = len(names) * 2 // 3
        letters -= max(min(longest, _NAME) - 6, 0)
    panel.set_xlabel(fill(panel.get_xlabel(), letters))
    if legend and not panel.bbox.contains(*legend.get_window_extent().corners().mean(0)):
        place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
        above = _relay(legend, panel, letters + 7, **place)
    title = wrap(panel.get_title("left"), letters - 4)
    if title:
        colour = panel._left_title.get_color()  # type: ignore[attr-defined]
        panel.set_title("\n".join(title), color=colour, pad=6 + _LINE * above)
    return above + taller + max(len(title) - 1, 0)


def _relay(legend: Legend, parent: Any, letters: int = _LETTERS + 14, **place: Any) -> int:
    """Make the legend again, in as many columns as fit. Gives its number of lines."""
    labels = [text.get_text() for text in legend.get_texts()]
    for columns in range(max(len(labels), 1), 0, -1):
        rows = -(-len(labels) // columns)
        widths = [
            max(map(len, labels[at : at + rows])) + 5 for at in range(0, len(labels), rows or 1)
        ]
        if len(widths) == columns and sum(widths) <= letters:
            break
    parent.legend(legend.legend_handles, labels, ncols=columns, borderpad=0.1, **place)
    return rows
