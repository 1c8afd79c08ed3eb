"""Colours and figures. Those that users ask for are pyplot's; pages leave its state alone."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.rcsetup import cycler

from ifonly.report.phones import fit_words, stack
from ifonly.report.ticks import label_plainly

# The hues are Okabe and Ito's, which colour-blind readers can tell apart.
BLUE = "#0072b2"  # the counterfactual, the forecast, the estimate
RED = "#d55e00"  # an alarm, a failure
GREEN = "#009e73"  # healthy, the goal
AMBER = "#e69f00"  # an edited stretch, a caution
PURPLE = "#cc79a7"
SKY = "#56b4e9"
INK = "#1f2933"  # what really happened
MUTED = "#66727f"
FAINT = "#dde3e9"  # normal ranges, grids
SERIES = (BLUE, AMBER, GREEN, RED, PURPLE, SKY, MUTED, INK)
# Inches. page.css shows no figure at under 1 px to the point, so its text is 10 px or more.
PAGE_WIDTH, PHONE_WIDTH = 9.6, 4.6
# For the scripts that matplotlib's own font lacks, where they are installed.
_WORLD_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai", "Arial Unicode MS"),
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Nirmala UI", "Leelawadee UI"),
)

_STYLE: dict[Any, Any] = {
    "axes.edgecolor": FAINT,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.labelcolor": MUTED,
    "axes.prop_cycle": cycler(color=SERIES),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "font.size": 10,
    "grid.color": "#eef1f4",
    "legend.columnspacing": 1.2,
    "legend.frameon": False,
    "legend.handlelength": 1.5,
    "legend.handletextpad": 0.5,
    "lines.linewidth": 1.4,
    "svg.fonttype": "none",
    "text.color": INK,
    "text.parse_math": False,  # a "$" in a channel's name is text
    "xtick.color": MUTED,
    "ytick.color": MUTED,
}


_page_width: ContextVar[float | None] = ContextVar("page_width", default=None)


@contextmanager
def off_screen(width: float = PAGE_WIDTH) -> Iterator[None]:
    """Figures made in this block are for a page, and pyplot does not learn of them."""
    token = _page_width.set(width)
    try:
        with warnings.catch_warnings():  # the browser draws the letters, in its own fonts
            warnings.filterwarnings("ignore", r"Glyph \d+ .*missing|Matplotlib .* not support")
            yield
    finally:
        _page_width.reset(token)


def figure_width() -> float:
    """Of the figure that is being drawn, in inches."""
    return _page_width.get() or PAGE_WIDTH


@cache
def _style() -> dict[Any, Any]:
    installed = [name for name in _WORLD_FONTS if name in get_font_names()]
    return _STYLE | {"font.family": ["sans-serif", *installed]}


class Plot(Figure):
    """A figure that shows itself once in a notebook, whatever the backend."""

    @classmethod
    def new(cls, **options: Any) -> Figure:
        if _page_width.get():
            return cls(**options)
        from matplotlib import pyplot

        return pyplot.figure(FigureClass=cls, **options)

    def _repr_svg_(self) -> str:
        if self.canvas.manager:  # or the notebook would show it again at the end of the cell
            from matplotlib import pyplot

            pyplot.close(self)
        return str(svg(self))


@contextmanager
def panels(
    rows: int = 1, columns: int = 1, *, ax: Any = None, height: float = 3.0, **grid: Any
) -> Iterator[tuple[Figure, list[Axes]]]:
    """Yield a figure and its axes, row by row, with the theme in force inside the block.

    Given the user's `ax`, a single panel draws on it and several divide its place.
    """
    with matplotlib.rc_context(_style()):
        if ax is None:
            figure = Plot.new(figsize=(figure_width(), height), layout="constrained")
            axes = list(figure.subplots(rows, columns, squeeze=False, **grid).flat)
        else:
            figure, axes = ax.get_figure(), _divided(ax, rows, columns, grid)
        yield figure, axes
        shown = [panel for panel in axes if panel.axes is not None and panel.get_visible()]
        if figure_width() == PHONE_WIDTH:
            stack(figure, shown)
        for panel in shown:
            label_plainly(panel)
        if figure_width() == PHONE_WIDTH:
            fit_words(figure, shown)


def _divided(ax: Any, rows: int, columns: int, grid: dict[str, Any]) -> list[Axes]:
    if rows * columns == 1:
        return [ax]
    shared = {key: grid.pop(key) for key in ("sharex", "sharey") if key in grid}
    box = dict(zip(("left", "bottom", "right", "top"), ax.get_position().extents, strict=True))
    cell = ax.get_subplotspec() or ax.get_figure().add_gridspec(**box)[0]
    ax.set_axis_off()
    return list(cell.subgridspec(rows, columns, **grid).subplots(squeeze=False, **shared).flat)


def parted(times: Any, *series: np.ndarray) -> tuple[np.ndarray, ...]:
    """The times and series with a NaN wherever the day closes, so that no line spans a night."""
    times = np.asarray(times)
    if times.dtype.kind != "M" or len(times) < 3:
        return times, *series
    steps = np.diff(times)
    usual = np.median(steps)
    at = np.flatnonzero((steps > 2.5 * usual) & (usual < np.timedelta64(1, "D"))) + 1
    broken = (np.insert(values.astype(float), at, np.nan) for values in series)
    return np.insert(times, at, times[at - 1]), *broken


def svg(figure: Figure) -> Markup:
    """The figure as an inline SVG element, the same on every run."""
    text = io.StringIO()
    unstamped = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    # Ids differ with the width, as a hidden figure's clipping paths would hide a shown one's lines.
    salt: Any = {"svg.hashsalt": str(figure.get_figwidth())}
    with off_screen(), matplotlib.rc_context(_style() | salt):
        figure.savefig(text, format="svg", metadata=unstamped)
    return Markup(text.getvalue()[text.getvalue().index("<svg") :])
