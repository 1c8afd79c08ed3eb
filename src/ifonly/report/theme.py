"""Colours and figures. Those that users ask for are pyplot's; pages leave its state alone."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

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
PAGE_WIDTH = 9.6  # inches that fill a page's column

_STYLE: dict[Any, Any] = {
    "axes.edgecolor": FAINT,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.labelcolor": MUTED,
    "axes.prop_cycle": cycler(color=SERIES),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "date.converter": "concise",
    "font.size": 9,
    "grid.color": "#eef1f4",
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "svg.fonttype": "none",
    "svg.hashsalt": "ifonly",
    "text.color": INK,
    "text.parse_math": False,  # a "$" in a channel's name is text
    "xtick.color": MUTED,
    "ytick.color": MUTED,
}


_off_screen = ContextVar("off_screen", default=False)


@contextmanager
def off_screen() -> Iterator[None]:
    """Figures made in this block are for a page, and pyplot does not learn of them."""
    token = _off_screen.set(True)
    try:
        yield
    finally:
        _off_screen.reset(token)


class Plot(Figure):
    """A figure that shows itself once in a notebook, whatever the backend."""

    @classmethod
    def new(cls, **options: Any) -> Figure:
        if _off_screen.get():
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
    rows: int = 1,
    columns: int = 1,
    *,
    ax: Any = None,
    height: float = 3.0,
    width: float = PAGE_WIDTH,
    **grid: Any,
) -> Iterator[tuple[Figure, list[Axes]]]:
    """Yield a figure and its axes, row by row, with the theme in force inside the block.

    Given the user's `ax`, a single panel draws on it and several divide its place.
    """
    with matplotlib.rc_context(_STYLE):
        if ax is None:
            figure = Plot.new(figsize=(width, height), layout="constrained")
            yield figure, list(figure.subplots(rows, columns, squeeze=False, **grid).flat)
        elif rows * columns == 1:
            yield ax.get_figure(), [ax]
        else:
            shared = {key: grid.pop(key) for key in ("sharex", "sharey") if key in grid}
            box = dict(
                zip(("left", "bottom", "right", "top"), ax.get_position().extents, strict=True)
            )
            cell = ax.get_subplotspec() or ax.get_figure().add_gridspec(**box)[0]
            place = cell.subgridspec(rows, columns, **grid)
            ax.set_axis_off()
            yield ax.get_figure(), list(place.subplots(squeeze=False, **shared).flat)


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
    with matplotlib.rc_context(_STYLE):
        figure.savefig(text, format="svg", metadata=unstamped)
    return Markup(text.getvalue()[text.getvalue().index("<svg") :])
