"""Units whose latest rows end no window, so that nothing can be said of how they are now."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ifonly.data.clock import show_time
from ifonly.data.grid import Grid
from ifonly.data.panel import Panel
from ifonly.errors import IfonlyError, listing
from ifonly.text import counted

Cause = Literal["missing", "conflict", "gap", "uneven", "short", "untimed", "unlabelled"]
_NO_VERDICT = " cannot be judged: "


@dataclass(frozen=True)
class Unjudged:
    """Why one unit's latest row ends no window. Times are numbers or local clock times.

    Attributes
    ----------
    unit_id
        None where the table is one series.
    cause
        "missing" readings, a "conflict" between rows of one time, a "gap", an "uneven" step, a
        record too "short" for a window, "untimed" rows at its end, or, in windows to learn from,
        "unlabelled" ones.
    channels
        The sensors that stop it, where readings are missing.
    since
        When that trouble began.
    last_judged, last_row
        The end of the unit's last window, or None if it has none; the time of its last row.
    sentence
        All of that in words.
    """

    unit_id: Any
    cause: Cause
    channels: tuple[str, ...]
    since: Any
    last_judged: Any
    last_row: Any
    sentence: str

    @property
    def why(self) -> str:
        """The end of `sentence`, which does not say whose rows they are."""
        return self.sentence.partition(_NO_VERDICT)[2]

    def __str__(self) -> str:
        return self.sentence


class NoWindows(IfonlyError):
    """No unit of a table gives a window. `unjudged` has the reason for each."""

    def __init__(self, message: str, unjudged: Sequence[Unjudged] = ()) -> None:
        super().__init__(message)
        self.unjudged = tuple(unjudged)


def unjudged_units(
    grid: Grid, ids: Sequence[Any], ends: np.ndarray, length: int, bridge: bool
) -> tuple[Unjudged, ...]:
    """A record for each unit whose last row is not among `ends`, the rows that end a window."""
    panel, records = grid.panel, []
    bounds = np.searchsorted(panel.units[grid.source], np.arange(len(ids) + 1))
    latest = np.r_[-1, ends][np.searchsorted(ends, bounds[1:])]
    stopped, untimed = latest < bounds[1:] - 1, _untimed_endings(panel)
    for unit in np.flatnonzero(stopped | (untimed > 0)).tolist():
        first, last = bounds[unit], bounds[unit + 1] - 1
        cause, channels, since, why = _obstacle(grid, first, last, length, bridge)
        if not stopped[unit]:
            cause, why = "untimed", f"no {panel.time!r} is given in {counted(untimed[unit], 'row')}"
        judged = grid.times[latest[unit]] if latest[unit] >= first else None
        whose = "" if panel.unit is None else f" of {panel.unit} {ids[unit]}"
        after = "" if judged is None else f" after {_when(grid, latest[unit])}"
        said = f"The rows{whose}{after}{_NO_VERDICT}{why}."
        times = grid.times[since], judged, grid.times[last]
        records.append(Unjudged(ids[unit], cause, channels, *times, said))
    return tuple(records)


def _untimed_endings(panel: Panel) -> np.ndarray:
    """For each unit, the rows with readings but no time that follow its latest row in the table."""
    table, counts = panel.table, np.zeros(len(panel.ids), int)
    if panel.time is None or len(panel) == len(table) or not len(panel):
        return counts
    rows = np.flatnonzero(table[panel.time].isna())
    rows = rows[table.iloc[rows][list(panel.channels)].notna().any(axis=1)]
    units = 0 * rows if panel.unit is None else panel.ids.get_indexer(table[panel.unit].iloc[rows])
    earliest, latest = panel.rows[panel.firsts], panel.rows[panel.lasts]
    later = (rows - latest[units]) * np.where(latest < earliest, -1, 1)[units] > 0
    return np.bincount(units[later & (units >= 0)], minlength=len(counts))


def _obstacle(
    grid: Grid, first: int, last: int, length: int, bridge: bool
) -> tuple[Cause, tuple[str, ...], int, str]:
    """What spoils the window that would end at `last`: cause, channels, first row and words."""
    start = max(first, last - length + 1)
    recent = slice(start, last + 1)
    lacking = np.isnan(grid.values[recent]) if bridge else grid.missing[recent]

    def too_few(row: int) -> str:
        return f"{counted(last - row + 1, 'row')} since, where a window needs {length}"

    if lacking.any():
        blank: Any = grid.missing[first : last + 1, lacking.any(axis=0)].any(axis=1)
        until = start + int(np.flatnonzero(lacking.any(axis=1))[-1])
        since = first + int(np.flatnonzero(np.r_[True, ~blank[: until - first]])[-1])
        span = f"since {_when(grid, since)}"
        if until < last:
            span = f"at {_when(grid, since)}"
            if since < until:
                span = f"from {_when(grid, since)} to {show_time(grid.times[until])}"
            span += f", and only {too_few(until + 1)}"
        if grid.absent[since : until + 1].all():
            return "gap", (), since, f"there is no row {span}"
        if grid.disputed[until]:
            return "conflict", (), since, f"there are rows of one time that differ {span}"
        names = tuple(np.array(grid.channels)[lacking.any(axis=0)].tolist())
        verb = "has" if len(names) == 1 else "have"
        return "missing", names, since, f"{listing(names, 5)} {verb} no reading {span}"
    if len(breaks := np.flatnonzero(grid.breaks[start + 1 : last + 1])):
        row = start + 1 + int(breaks[-1])
        before, now = _when(grid, row - 1), show_time(grid.times[row])
        if grid.panel.early[grid.source[row]]:
            step = f"the step from {before} to {now} is far under the usual {grid.panel.clock}"
            return "uneven", (), row, f"{step}, which --resample evens out"
        gap = f"there is no row between {before} and {now}"
        return "gap", (), row - 1, f"{gap}, and only {too_few(row)}"
    if (rows := last - first + 1) < length:
        return "short", (), first, f"there are only {rows:,}, where a window needs {length}"
    return "unlabelled", (), last, "the last has no label"


def _when(grid: Grid, row: int) -> str:
    named = "" if grid.panel.clock.dated else f"{grid.panel.time or 'row'} "
    return named + show_time(grid.times[row])
