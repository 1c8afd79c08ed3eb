"""Checks a user's table, and puts its series in time order."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data.clock import show_time
from ifonly.data.roles import column
from ifonly.data.sampling import Sampling, unit_and_time
from ifonly.errors import IfonlyError, listing
from ifonly.text import counted
from ifonly.validation.panel import UNIT_STRIDE, Panel

FIRST_SHARE = 0.2  # of the times come before the first test
LONGEST_HOLIDAY = 2
MOST_REPEATS = 0.1


def read_series(
    table: Any,
    notes: list[str],
    *,
    target: Any,
    time: Any,
    unit: Any,
    inputs: Sequence[Any] | None,
    known: Sequence[Any],
    ignore_gaps: bool,
    skip_holidays: bool = True,
) -> Panel:
    """Check and order a table. What was left out or assumed is added to `notes`."""
    table, unit, time = with_clock(table, unit, time)
    if time is None:
        notes.append("No time column was named, so the rows are taken to be in time order.")
    target = column(table, target, "target column")
    known = _named(table, known, "known column", {target})
    sampling = Sampling.of(table, unit, time)
    rows, units, steps = _usable_rows(table, sampling, unit, notes)
    times = pd.Index(sampling.times[~sampling.repeats] if time is None else table[time].iloc[rows])
    holidays = skip_holidays and sampling.step == "1 working day"
    keys, ticks = _clocks(times, units, steps, holidays, ignore_gaps, notes)

    def numbers(names: Sequence[Any]) -> pd.DataFrame:
        if texts := [name for name in names if table[name].dtype.kind not in "biuf"]:
            raise IfonlyError(f"{listing(texts)} must hold numbers: convert or encode it first.")
        values = table[list(names)].to_numpy(float, na_value=np.nan)[rows]
        return pd.DataFrame(np.where(np.isinf(values), np.nan, values), columns=map(str, names))

    readings, taken = numbers([target]).to_numpy()[:, 0], {target, unit, time, *known}
    if target in (unit, time):
        raise IfonlyError(f"{target!r} cannot be both the target and the time or unit.")
    if not np.nanmax(readings, initial=-np.inf) > np.nanmin(readings, initial=np.inf):
        raise IfonlyError(f"{target!r} never varies, so there is nothing to predict. Name another.")
    if inputs is None:
        others = [name for name in table.columns if name not in taken]
        lagged = numbers([name for name in others if table[name].dtype.kind in "biuf"])
        early = ticks <= FIRST_SHARE * ticks.max()
        lagged = lagged.loc[:, _informative(lagged[early], units[early])]
        if left := [name for name in others if str(name) not in lagged]:
            notes.append(
                f"Not used as inputs: {listing(left)} (text, counters, or constant or empty at "
                "first). Name the inputs to choose them yourself."
            )
    else:
        lagged = numbers(_named(table, inputs, "input column", {target, *known}))
    given = numbers(known)
    if holes := [name for part in (lagged, given) for name in part if part[name].hasnans]:
        notes.append(f"Missing values of {listing(holes)} take the last known one.")
    firsts = rows[np.unique(units, return_index=True)[1]]
    unit_ids = None if unit is None else pd.Index(table[unit].iloc[firsts])
    return Panel(
        str(target), readings, readings, lagged, given, times, units, unit_ids, keys, ticks,
        sampling.step,
    )  # fmt: skip


def with_clock(table: Any, unit: Any, time: Any) -> tuple[pd.DataFrame, Any, Any]:
    """The table with its times in a column, and the names of its unit and time columns."""
    if not isinstance(table, pd.DataFrame):
        raise IfonlyError(
            f"The table is a {type(table).__name__}: give a pandas DataFrame, as from read_table."
        )
    if not table.columns.is_unique:
        twice = table.columns[table.columns.duplicated()]
        raise IfonlyError(f"The table has two columns named {listing(twice)}: rename one.")
    if isinstance(table.index, pd.DatetimeIndex | pd.PeriodIndex) and table.index.name is None:
        table = table.rename_axis("time")
    if levels := [name for name in table.index.names if name is not None and name not in table]:
        table = table.reset_index(levels)
    if periods := [name for name in table if isinstance(table[name].dtype, pd.PeriodDtype)]:
        table = table.copy(deep=False)
        for name in periods:
            table[name] = table[name].dt.to_timestamp()
    unit = "unique_id" if unit is None and "unique_id" in table else unit
    time = column(table, "ds" if time is None and "ds" in table else time, "time column")
    if time is not None and table[time].dtype.kind == "O":
        with suppress(ValueError, TypeError):  # other text is ambiguous, and is refused below
            dates = pd.to_datetime(table[time], format="ISO8601")
            table = table.copy(deep=False)
            table[time] = dates
    return table, *unit_and_time(table, unit, time)


def _named(table: pd.DataFrame, names: Sequence[Any], what: str, taken: set[Any]) -> list[Any]:
    asked = [names] if isinstance(names, str) else names
    found = list(dict.fromkeys(column(table, name, what) for name in asked))
    if both := [name for name in found if name in taken]:
        raise IfonlyError(f"{listing(both)} has two roles: remove it from the {what}s.")
    return found


def _usable_rows(
    table: pd.DataFrame, sampling: Sampling, unit: Any, notes: list[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    repeats = sampling.repeats
    if len(sampling.rows) < 2:
        raise IfonlyError("The table has fewer than two rows with a time: give more data.")
    if repeats.any():
        found = (
            f"{counted(repeats.sum(), 'row')} with a repeated time "
            f"(first {show_time(sampling.times[repeats][0])})"
        )
        if repeats.mean() > MOST_REPEATS:
            fix = "name the column of series ids" if unit is None else "give ids that part them"
            raise IfonlyError(
                f"The table has {found}. If they are several series, {fix} (unit); "
                "if not, name a finer time column."
            )
        notes.append(f"Left out {found}.")
    if untimed := len(table) - len(sampling.rows):
        notes.append(f"Left out {counted(untimed, 'row')} without a time or unit.")
    units = pd.factorize(sampling.units[~repeats])[0]
    return sampling.rows[~repeats], units, sampling.steps[~repeats]


def _clocks(
    times: pd.Index,
    units: np.ndarray,
    steps: np.ndarray,
    skip_holidays: bool,
    ignore_gaps: bool,
    notes: list[str],
) -> tuple[np.ndarray, np.ndarray]:
    ranks = pd.factorize(times, sort=True)[0]
    moves, within = np.diff(ranks, prepend=0), np.diff(units, prepend=-1) == 0
    strides = np.nan_to_num(steps).round().clip(1, UNIT_STRIDE // 4).astype(np.int64)
    if skip_holidays:
        holidays = (strides > 1) & (strides <= 1 + LONGEST_HOLIDAY) & (moves == 1)
        strides[holidays] = 1
        if holidays.any():
            days = counted(len(np.unique(ranks[holidays])), "short pause")
            notes.append(f"The data skips weekends, so {days} count as holidays, not as gaps.")
    if (gaps := strides > 1).any():
        handling = "they are ignored" if ignore_gaps else "no lag spans one that is not filled"
        notes.append(
            f"Found {counted(gaps.sum(), 'gap')} in time (first before "
            f"{show_time(times[gaps][0])}); {handling}."
        )
    keys = np.cumsum(np.where(within, 1 if ignore_gaps else strides, UNIT_STRIDE))
    # Units that are sampled at different moments put several distinct times into one step.
    return keys, ranks // (int(np.median(moves[within])) if within.any() else 1)


def _informative(early: pd.DataFrame, units: np.ndarray) -> np.ndarray:
    """Columns that vary, and do not merely count rows. Later rows have no say."""
    moves = early.groupby(units).diff()
    counts = (moves.max() == moves.min()) & (moves.max() != 0)
    return ((early.max() > early.min()) & ~counts).to_numpy()
