"""A panel's readings with a row for each step, where brief holes hold the last reading."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data.panel import Panel
from ifonly.errors import IfonlyError

LONGEST_BRIDGE = 2  # steps for which a reading stands in for missing ones


@dataclass(frozen=True, eq=False)
class Grid:
    """Only the past fills a hole, so a row is the same whatever comes after it.

    Attributes
    ----------
    values, missing
        (rows, channels): the readings, NaN where none could stand in; where none was made.
    source
        The panel's row. One that the table lacks has the row before it.
    absent, disputed
        Rows that the table lacks; times that it has with different readings.
    breaks
        Rows that do not continue the one before: a new unit, a long gap or a far shorter step.
    times
        As the local clock showed them.
    """

    panel: Panel
    channels: tuple[str, ...]
    values: np.ndarray
    missing: np.ndarray
    source: np.ndarray
    absent: np.ndarray
    disputed: np.ndarray
    breaks: np.ndarray
    times: np.ndarray

    @classmethod
    def of(cls, panel: Panel, names: list[Any]) -> "Grid":
        values = panel.numbers(names)
        disputed = _disputed(panel, values)
        kept = np.flatnonzero(~panel.repeats)
        lacking = np.where(panel.gaps, np.round(panel.steps) - 1, 0)[kept]
        breaks = (panel.firsts | panel.early)[kept] | (lacking > LONGEST_BRIDGE)
        copies = 1 + np.roll(np.where(breaks, 0, lacking), -1).astype(int)
        source, firsts = kept.repeat(copies), np.cumsum(copies) - copies
        ahead = np.arange(len(source)) - firsts.repeat(copies)
        absent, disputed, times = ahead > 0, disputed[source], panel.local_times[source]
        if len(kept) < len(panel) or absent.any():
            values = values[source]
            values[absent | disputed] = np.nan
            times[absent] = _later(panel, source[absent], ahead[absent])
        missing, breaks = ~np.isfinite(values), breaks.repeat(copies) & ~absent
        _hold(values, missing, breaks)
        channels, disputed = tuple(map(str, names)), disputed & ~absent
        return cls(panel, channels, values, missing, source, absent, disputed, breaks, times)

    def runs(self, bridge: bool) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the rows of its unbroken stretch up to it (0 in a hole), and after it."""
        holes: Any = self.missing.any(axis=1)
        if bridge:
            holes[holes] = np.isnan(self.values[holes]).any(axis=1)
        stretch = np.cumsum(self.breaks | holes | np.roll(holes, 1))
        position, sizes = np.arange(len(holes)), np.bincount(stretch)
        after = np.cumsum(sizes)[stretch] - 1 - position
        return np.where(holes, 0, sizes[stretch] - after), after


def _disputed(panel: Panel, values: np.ndarray) -> np.ndarray:
    """The rows of each time that has different readings."""
    repeats = panel.repeats
    if not repeats.any():
        return repeats
    later, earlier = values[repeats], values[np.flatnonzero(repeats) - 1]
    same = ((later == earlier) | (np.isnan(later) & np.isnan(earlier))).all(axis=1)
    moment = np.cumsum(~repeats)
    conflicts = np.isin(moment, moment[repeats][~same])
    if conflicts.mean() > 0.5:
        raise IfonlyError(
            f"Most values of {panel.time!r} occur in several different rows, first at "
            f"{panel.place(int(repeats.argmax()))}. Name the column that tells the series apart "
            "with --unit, or average them with --resample."
        )
    return conflicts


def _later(panel: Panel, rows: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The local times that lie `steps` after those of `rows`."""
    ahead = panel.clock.around(panel.times[rows], np.arange(1, LONGEST_BRIDGE + 1))
    times = pd.Index(ahead[np.arange(len(rows)), steps - 1], panel.times.dtype)
    return (times.tz_localize(None) if panel.clock.dated else times).to_numpy()


def _hold(values: np.ndarray, missing: np.ndarray, breaks: np.ndarray) -> None:
    rows, channels = np.nonzero(missing)
    values[rows, channels] = np.nan
    rows, channels = rows[~breaks[rows]], channels[~breaks[rows]]
    for _ in range(LONGEST_BRIDGE):
        values[rows, channels] = values[rows - 1, channels]
