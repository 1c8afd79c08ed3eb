"""Axes that read as people write: numbers in full, and dates that name their month."""

from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, num2date
from matplotlib.ticker import Formatter, LogFormatter, NullFormatter, ScalarFormatter

from ifonly.text import exact


class Numbers(Formatter):
    """1,500,000 and 0.25, with no factor or offset beside the axis."""

    def __init__(self, even: bool) -> None:
        self.even = even  # evenly spaced ticks all get the same decimals

    def __call__(self, x: float, pos: int | None = None) -> str:
        return exact(float(f"{x:.12g}") + 0).replace("-", "\N{MINUS SIGN}")

    def format_ticks(self, values: list[float]) -> list[str]:
        step = min((abs(a - b) for a, b in pairwise(values)), default=0)
        labels = [self(0 if abs(value) < 1e-6 * step else value) for value in values]
        places = max((len(label.partition(".")[2]) for label in labels), default=0)
        if not (self.even and places) or "e" in "".join(labels):
            return labels
        parts = (label.partition(".") for label in labels)
        return [f"{whole}.{decimals:0<{places}}" for whole, _, decimals in parts]


class Dates(Formatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{num2date(x):%Y-%m-%d %H:%M}"

    def format_ticks(self, values: list[float]) -> list[str]:
        return date_labels([num2date(value) for value in values])


def date_labels(times: list[Any]) -> list[str]:
    """Each with a second line, the year or the day, wherever that changes."""
    if any(time.microsecond for time in times):
        forms = "%S.%f s", "%d %b %Y %H:%M"
    elif any(time.hour or time.minute or time.second for time in times):
        forms = "%H:%M:%S" if any(time.second for time in times) else "%H:%M", "%d %b %Y"
    elif all(time.day == time.month == 1 for time in times):
        return [str(time.year) for time in times]
    else:
        forms = "%b" if all(time.day == 1 for time in times) else "%d %b", "%Y"
    above, below = ([time.strftime(form) for time in times] for form in forms)
    return [
        top if under == before else f"{top}\n{under}"
        for top, under, before in zip(above, below, ["", *below], strict=False)
    ]


def label_plainly(panel: Axes) -> None:
    """Replace matplotlib's own formats. One that a plot chose is kept."""
    figure: Any = panel.get_figure()
    wide = int(panel.get_position().width * figure.bbox.width / figure.dpi > 6)
    for axis in (panel.xaxis, panel.yaxis):
        formatter = axis.get_major_formatter()
        if isinstance(axis.get_major_locator(), AutoDateLocator):
            axis.set_major_locator(AutoDateLocator(minticks=2 + wide, maxticks=6 + 2 * wide))
            axis.set_major_formatter(Dates())
        elif isinstance(formatter, ScalarFormatter | LogFormatter):
            axis.set_major_formatter(Numbers(even=isinstance(formatter, ScalarFormatter)))
            axis.set_minor_formatter(NullFormatter())
