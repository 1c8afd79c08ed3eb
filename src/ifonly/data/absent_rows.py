"""What a step without a row means: a count of zero, as in a sales export, or no record."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data.clock import Clock, off_grid
from ifonly.data.panel import Panel
from ifonly.errors import IfonlyError, match_name

_MEANINGS = ("auto", "zero", "missing")
_MANY = 0.25  # share of the steps
_GOLDEN = (5**0.5 - 1) / 2
_CHANCE = 1e-3  # a silence less likely than this is no run of zeros


def with_zeros(
    panel: Panel,
    target: Any,
    values: np.ndarray,
    gaps: str,
    known: Sequence[Any] = (),
    ask: bool = False,
) -> tuple[Panel, list[str]]:
    """With a row of zero for each step without one, in the series where that is what it means.

    `values` are the target's, by row, and `known` the columns that are set in advance. A note
    says what was added. With `ask`, counts that leave the meaning open are refused.
    """
    gaps = _MEANINGS[match_name(gaps, _MEANINGS, "meaning of gaps")]
    irregular = panel.time is None or panel.early.any() or off_grid(panel.steps).any()
    if gaps == "zero" and irregular:
        raise IfonlyError("Zeros can be filled in only on regular times: name or resample them.")
    if gaps == "missing" or irregular:
        return panel, []
    silence = Silence.of(panel)
    chosen = np.ones(len(panel.ids), bool)
    if gaps == "auto":
        chosen = _sparse(panel, pd.Series(values, name=target), silence, ask)
    if not chosen.any():
        return panel, []
    refuse_mostly_absent(panel)
    trailing = np.where(silence.by_chance, silence.trailing, 0)
    following = np.where(panel.lasts, trailing[panel.units], silence.after)
    sources = np.repeat(np.arange(len(following)), following * chosen[panel.units])
    later = 1 + np.arange(len(sources)) - np.searchsorted(sources, sources)
    times = _moved(panel, sources, later)
    settings = sources + takes_next(panel, sources, later, silence.after[sources])
    if gaps == "auto" and silence.crowded:  # then a time without any row is a hole in the record
        recorded = times.isin(panel.times)
        sources, settings, times = sources[recorded], settings[recorded], times[recorded]
    if not len(sources):
        return panel, []
    note = (
        f"Read {panel.clock.span(len(sources))} without a row as zero {target}, "
        f"in {len(np.unique(panel.units[sources])):,} of the series."
    )
    if gaps == "auto":
        note += " If they are unknown instead, say gaps='missing' (--gaps missing)."
    return _add_zeros(panel, target, known, sources, settings, times), [note]


def takes_next(panel: Panel, rows: np.ndarray, later: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Whether steps `later` than `rows`, in `gaps` of so many steps, have the next row's settings.

    A price that is recorded only with a sale changed at some time since the last one. Put at the
    gap's end, every change would seem to bring a sale, and at its start to hold sales back. So the
    changes are spread over the gaps, a third of the way in on average, where neither shows. The
    golden ratio spreads them by the time alone, so every reading gives the same.
    """
    even = panel.clock.ticks(panel.times[rows]) / panel.clock.step * _GOLDEN % 1
    return (gaps > 0) & (later > even**2 * (gaps + 1))


def refuse_mostly_absent(panel: Panel) -> None:
    """Before anything is laid out by step."""
    if np.nan_to_num(panel.steps, nan=1).sum() > 20 * len(panel) + 10_000:
        raise IfonlyError(
            "Over 95% of the time steps have no row: look for a stray time, or resample the "
            "table to a coarser step."
        )


def steps_behind(clock: Clock, last: pd.Index) -> np.ndarray:
    """The steps by which each of the series' `last` times comes before the latest."""
    ticks = clock.ticks(last)
    return np.round((ticks.max() - ticks) / clock.step).astype(int)


def steps_late(clock: Clock, last: pd.Index) -> np.ndarray:
    """By series, how many of the steps after its `last` time have already passed."""
    behind = steps_behind(clock, last)
    # Plain numbers may be each series' own count, such as its age, unless many end together.
    shared = clock.dated or (behind == 0).sum() >= max(2, _MANY * len(behind))
    return behind * shared


@dataclass(frozen=True)
class Silence:
    """The steps that have no row. All but `after`, which is by row, are by series."""

    after: np.ndarray
    longest: np.ndarray
    trailing: np.ndarray  # up to the table's end
    lengths: np.ndarray  # from the first row to the last
    share: np.ndarray

    @classmethod
    def of(cls, panel: Panel) -> "Silence":
        after = np.roll(np.nan_to_num(panel.steps, nan=1).round().astype(int), -1) - 1
        longest = np.maximum.reduceat(after, np.flatnonzero(panel.firsts))
        trailing = steps_late(panel.clock, panel.times[panel.lasts])
        lengths = np.bincount(panel.units, 1 + after)
        return cls(after, longest, trailing, lengths, 1 - np.bincount(panel.units) / lengths)

    @property
    def unprecedented(self) -> np.ndarray:
        """Whether a series is now silent for longer than ever before."""
        return self.trailing > np.maximum(self.longest, 2)

    @property
    def by_chance(self) -> np.ndarray:
        """Whether a series that still sells could well be silent for as long as it now is."""
        return ~self.unprecedented | (self.share**self.trailing > _CHANCE)

    @property
    def crowded(self) -> bool:
        """Whether there are so many series that some have a row at every time."""
        return len(self.share) >= 5 and self.share.prod() < _CHANCE


def _sparse(panel: Panel, target: pd.Series, silence: Silence, ask: bool) -> np.ndarray:
    """The series whose counts come so near zero that a table without any must have dropped them."""
    if target.min() < 1 or (target.dropna() % 1).any():
        return np.zeros(len(panel.ids), bool)
    by_series, ones = target.groupby(panel.units), (target == 1).groupby(panel.units).mean()
    slow, gappy = ((ones >= 0.1) | (by_series.mean() < 4)).to_numpy(), silence.share >= _MANY
    if by_series.count()[slow & (silence.share > 0)].sum() >= 10:
        return slow | gappy
    lumpy = (by_series.min() < by_series.mean() / 2).mean() >= 0.5
    share = np.average(silence.share, weights=silence.lengths)
    if ask and lumpy and share >= _MANY:
        raise IfonlyError(
            f"{target.name!r} is never zero, and {share:.0%} of the "
            f"{panel.clock.step_name}s have no row: say whether those are zeros or unknown, with "
            "gaps='zero' or gaps='missing' (--gaps)."
        )
    return np.zeros(len(panel.ids), bool)


def _moved(panel: Panel, rows: np.ndarray, later: np.ndarray) -> pd.Index:
    """The times so many steps `later` than each of `rows`."""
    times = panel.times[rows].to_series(index=range(len(rows)))
    for steps, places in pd.Series(later).groupby(later).indices.items():
        moved = panel.clock.around(panel.times[rows[places]], np.r_[steps])
        times.iloc[places] = pd.Index(moved[:, 0])
    return pd.Index(times)


def _add_zeros(
    panel: Panel,
    target: Any,
    known: Sequence[Any],
    sources: np.ndarray,
    settings: np.ndarray,
    times: pd.Index,
) -> Panel:
    """A new row repeats the row in `sources`, and in its `known` columns the one in `settings`.

    A column that all series share comes from the new row's own time.
    """
    old = panel.table.iloc[panel.rows].reset_index(drop=True)
    old[panel.time] = panel.times
    new = old.iloc[sources].reset_index(drop=True)
    new[panel.time], new[target] = times, 0
    for name in known:
        new[name] = old[name].iloc[settings].reset_index(drop=True)
        if (by_time := old.groupby(panel.time)[name]).nunique().max() == 1:
            new[name] = new[panel.time].map(by_time.first()).fillna(new[name])
    table = pd.concat([old, new], ignore_index=True)
    units, times = np.r_[panel.units, panel.units[sources]], pd.Index(table[panel.time])
    rows = np.lexsort((panel.clock.ticks(times), units))
    longer = replace(
        panel, table=table, rows=rows, units=units[rows], times=times[rows].rename(None)
    )
    return longer.on(panel.clock)
