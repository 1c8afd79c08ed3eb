"""Axes that read as people write: numbers in full, and dates that name their month."""

from datetime import timedelta
from itertools import pairwise
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, num2date
from matplotlib.ticker import Formatter, LogFormatter, MaxNLocator, NullFormatter, ScalarFormatter

from ifonly.text import exact

_LETTERS_TO_THE_INCH = 11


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
    def __init__(self, zone: Any) -> None:
        self.zone = zone

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{num2date(x, self.zone):%Y-%m-%d %H:%M}"

    def format_ticks(self, values: list[float]) -> list[str]:
        return date_labels([num2date(value, self.zone) for value in values])


class MonthEnds(AutoDateLocator):
    """Ticks on the last days of months, or the value of 31 July would stand over "Aug"."""

    def __call__(self) -> Any:
        return np.asarray(super().__call__()) - 1


def _end_months(times: list[Any]) -> bool:
    return all((time + timedelta(1)).day == 1 for time in times)


def date_labels(times: list[Any]) -> list[str]:
    """Each with a second line, the year or the day, wherever that changes."""
    if any(time.microsecond for time in times):
        forms = "%S.%f s", "%d %b %Y %H:%M"
    elif any(time.hour or time.minute or time.second for time in times):
        forms = "%H:%M:%S" if any(time.second for time in times) else "%H:%M", "%d %b %Y"
    elif all(time.day == time.month == 1 for time in times):
        return [str(time.year) for time in times]
    else:
        monthly = all(time.day == 1 for time in times) or _end_months(times)
        forms = "%b" if monthly else "%d %b", "%Y"
    above, below = ([time.strftime(form) for time in times] for form in forms)
    return [
        top if under == before else f"{top}\n{under}"
        for top, under, before in zip(above, below, ["", *below], strict=False)
    ]


def label_plainly(panel: Axes) -> None:
    """Replace matplotlib's own formats, with as many ticks as fit. One that a plot chose stays."""
    figure: Any = panel.get_figure()
    width, height = panel.get_position().size * figure.bbox.size / figure.dpi
    for axis in (panel.xaxis, panel.yaxis):
        formatter, locator = axis.get_major_formatter(), axis.get_major_locator()
        if isinstance(locator, AutoDateLocator):
            kind = MonthEnds if _has_month_ends(panel, locator.tz) else AutoDateLocator
            counts = (3, 8) if width > 6 else (2, 6)  # for which some interval always suits
            axis.set_major_locator(kind(locator.tz, *counts))
            axis.set_major_formatter(Dates(locator.tz))
        elif isinstance(formatter, ScalarFormatter | LogFormatter):
            axis.set_major_formatter(Numbers(even=isinstance(formatter, ScalarFormatter)))
            axis.set_minor_formatter(NullFormatter())
    if isinstance(ticks := panel.xaxis.get_major_locator(), MaxNLocator):
        longest = max(map(len, panel.xaxis.get_major_formatter().format_ticks(list(ticks()))))
        room = int(width * _LETTERS_TO_THE_INCH / (max(longest, 4) + 3))
        ticks.set_params(nbins=int(np.clip(room, 1, 9)))
    if panel.yaxis.label.get_rotation():
        letters = max(int(1.2 * height * _LETTERS_TO_THE_INCH), 12)
        lines = (fill(line, letters) for line in panel.get_ylabel().split("\n"))
        panel.yaxis.label.set_text("\n".join(lines))


def _has_month_ends(panel: Axes, zone: Any) -> bool:
    siblings = panel.get_shared_x_axes().get_siblings(panel)
    lines = (np.asarray(line.get_xdata(orig=False)) for one in siblings for line in one.lines)
    days = max(lines, key=len, default=np.empty(0))
    return len(days) > 2 and _end_months(num2date(days[np.isfinite(days)][:12], zone))
