"""What an audit asks of a panel: one row for each time, and a target that varies."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ifonly.backtesting.steps import StepIndex
from ifonly.data.clock import Clock, show_time
from ifonly.data.panel import Panel
from ifonly.data.roles import NO_UNIT
from ifonly.errors import IfonlyError
from ifonly.text import counted

MOST_REPEATS = 0.1
_COUNTED = (
    *("second", "minute", "hour", "day", "week", "month", "quarter", "year"),
    *("cycle", "period", "shift", "run", "flight", "trip", "sample"),
)


def step_name(clock: Clock | None, time: Any) -> str:
    """What a step is called: by the calendar, or by a column that counts, such as "cycle_no"."""
    if clock is None:
        return "step"
    words = {word.removesuffix("s") for word in re.findall("[a-z]+", str(time).lower())}
    named = words.intersection(_COUNTED)
    return named.pop() if len(named) == 1 and clock == Clock("number") else clock.step_name


def without_repeats(
    table: pd.DataFrame | Panel, unit: Any, time: Any, readings: Sequence[Any], used: Sequence[Any]
) -> Panel:
    """A panel with one row for each time, and notes on what was assumed.

    `readings`, such as the target, are never guessed as unit or time. A column that is `used` as
    an input is no unit, unless it is named or needed as one.
    """
    panel = Panel.from_table(table, unit=unit, time=time, readings=readings)
    if unit is None and panel.unit in used and panel.times.is_unique:
        panel = Panel.from_table(panel, unit=NO_UNIT)
    panel = panel.in_hours()
    notes = list(panel.notes)
    if len(panel) < 2:
        raise IfonlyError("The table has fewer than two rows with a time: give more data.")
    if panel.time is None:
        notes.append("No time column was named, so the rows are taken to be in time order.")
    if panel.repeats.any():
        notes.append(f"Left out {_few_repeats(panel)}.")
        panel = panel.take(~panel.repeats)
    return replace(panel, notes=tuple(notes))


def indexed(
    panel: Panel, *, ignore_gaps: bool = False, skip_holidays: bool = True
) -> tuple[Panel, StepIndex]:
    """A panel without repeats, with notes on its gaps, and its rows' steps."""
    notes, holidays = list(panel.notes), panel.holidays & skip_holidays
    if holidays.any():
        closed = "closed times" if panel.clock.hours else "weekends"
        pauses = counted(panel.times[holidays].nunique(), "short pause")
        notes.append(f"The data skips {closed}, so {pauses} count as holidays, not as gaps.")
    if (gaps := panel.gaps & ~holidays).any():
        handling = "they are ignored" if ignore_gaps else "no lag spans one that is not filled"
        notes.append(
            f"Found {counted(gaps.sum(), 'gap')} in time (first before "
            f"{show_time(panel.times[gaps][0])}); {handling}."
        )
    return replace(panel, notes=tuple(notes)), StepIndex.of(panel, holidays | ignore_gaps)


def _few_repeats(panel: Panel) -> str:
    repeats = panel.repeats
    first = show_time(panel.times[repeats][0])
    found = f"{counted(repeats.sum(), 'row')} with a repeated time (first {first})"
    if repeats.mean() > MOST_REPEATS:
        fix = "name the column of series ids" if panel.unit is None else "give ids that part them"
        raise IfonlyError(
            f"The table has {found}. If they are several series, {fix} (unit); "
            "if not, name a finer time column."
        )
    return found


def finite(panel: Panel, names: list[Any]) -> pd.DataFrame:
    """Columns of numbers, in which an infinite value counts as missing."""
    values = panel.numbers(names)
    values[np.isinf(values)] = np.nan
    return pd.DataFrame(values, columns=map(str, names), copy=False)


def target_values(panel: Panel, name: Any) -> np.ndarray:
    """The column that is predicted."""
    if name in (panel.unit, panel.time):
        raise IfonlyError(
            f"{name!r} cannot be both the target and the time or unit: name other columns as those."
        )
    values = finite(panel, [name]).iloc[:, 0]
    if not values.max() > values.min():
        raise IfonlyError(f"{name!r} never varies, so there is nothing to predict. Name another.")
    return values.to_numpy()
