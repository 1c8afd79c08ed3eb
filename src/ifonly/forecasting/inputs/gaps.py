"""What a step without a row means: no sales, no record, or a series that has ended."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ifonly.data.panel import Panel
from ifonly.errors import IfonlyError, listing, match_name
from ifonly.forecasting.inputs.dataset import History

CHOICES = ("auto", "zero", "missing")
_MANY = 0.25  # share of the steps
_CHANCE = 1e-3  # a silence less likely than this is no run of zeros
_MONTH = pd.Timedelta(28, "D")


def with_zeros(history: History, gaps: str, ask: bool = False) -> History:
    """With a row of zero for each step without one, in the series where that is what it means.

    With `ask`, counts that leave the meaning open are refused.
    """
    gaps = CHOICES[match_name(gaps, CHOICES, "meaning of gaps")]
    if gaps == "missing":
        return history
    silence = _Silence.of(history)
    chosen = np.ones(len(history.ids), bool) if gaps == "zero" else _sparse(history, silence, ask)
    if not chosen.any():
        return history
    trailing = np.where(silence.by_chance, silence.trailing, 0)
    following = np.where(np.roll(history.panel.firsts, -1), trailing[history.series], silence.after)
    sources = np.repeat(np.arange(len(following)), following * chosen[history.series])
    later = 1 + np.arange(len(sources)) - np.searchsorted(sources, sources)
    times = _moved(history, sources, later)
    if gaps == "auto" and silence.crowded:  # then a time without any row is a hole in the record
        recorded = times.isin(history.panel.times)
        sources, times = sources[recorded], times[recorded]
    if not len(sources):
        return history
    note = (
        f"Read {history.clock.span(len(sources))} without a row as zero {history.names.target}, "
        f"in {len(np.unique(history.series[sources])):,} of the series."
    )
    if gaps == "auto":
        note += " If they are unknown instead, say gaps='missing' (--gaps missing)."
    return History(_add_zeros(history, sources, times), history.names, [*history.told, note])


def running(history: History, horizon: int) -> History:
    """Without the series that ended well before the table does, which have no next steps."""
    silence = _Silence.of(history)
    ended = silence.trailing > np.maximum(silence.longest, 2)
    long_ago = silence.trailing >= horizon
    if history.clock.dated:
        long_ago |= history.last < history.last.max() - _MONTH
    if not (ended := ended & long_ago).any():
        return history
    note = (
        f"Left out {ended.sum():,} series that ended before the rest: "
        f"{listing(history.ids[ended], 30)}."
    )
    kept = History(history.panel.take(~ended[history.series]), history.names, [*history.told, note])
    kept.ended = history.ids[ended]
    return kept


def steps_late(history: History) -> np.ndarray:
    """By series, how many of the steps after its last row have already passed."""
    behind = history.behind
    # Plain numbers may be each series' own count, such as its age, unless many end together.
    shared = history.clock.dated or (behind == 0).sum() >= max(2, _MANY * len(behind))
    return behind * shared


@dataclass(frozen=True)
class _Silence:
    """The steps that have no row. All but `after`, which is by row, are by series."""

    after: np.ndarray
    longest: np.ndarray
    trailing: np.ndarray  # up to the table's end
    share: np.ndarray

    @classmethod
    def of(cls, history: History) -> "_Silence":
        after = np.maximum(np.r_[-np.diff(history.ages) - 1, 0], 0)
        longest = np.maximum.reduceat(after, np.flatnonzero(history.panel.firsts))
        share = 1 - np.bincount(history.series) / history.lengths
        return cls(after, longest, steps_late(history), share)

    @property
    def by_chance(self) -> np.ndarray:
        """Whether a series that still sells could well be silent for as long as it now is."""
        usual = self.trailing <= np.maximum(self.longest, 2)
        return usual | (self.share**self.trailing > _CHANCE)

    @property
    def crowded(self) -> bool:
        """Whether there are so many series that some have a row at every time."""
        return len(self.share) >= 5 and self.share.prod() < _CHANCE


def _sparse(history: History, silence: _Silence, ask: bool) -> np.ndarray:
    """The series whose counts come so near zero that a table without any must have dropped them."""
    target = history.target.dropna()
    if target.min() < 1 or (target % 1).any():
        return np.zeros(len(history.ids), bool)
    by_series = history.target.groupby(history.series)
    ones = (history.target == 1).groupby(history.series).mean()
    slow, gappy = ((ones >= 0.1) | (by_series.mean() < 4)).to_numpy(), silence.share >= _MANY
    if by_series.count()[slow & (silence.share > 0)].sum() >= 10:
        return slow | gappy
    lumpy = (by_series.min() < by_series.mean() / 2).mean() >= 0.5
    share = np.average(silence.share, weights=history.lengths)
    if ask and lumpy and share >= _MANY:
        raise IfonlyError(
            f"{history.names.target!r} is never zero, and {share:.0%} of the "
            f"{history.step_name}s have no row: say whether those are zeros or unknown, with "
            "gaps='zero' or gaps='missing' (--gaps)."
        )
    return np.zeros(len(history.ids), bool)


def _moved(history: History, rows: np.ndarray, later: np.ndarray) -> pd.Index:
    """The times so many steps `later` than each of `rows`."""
    times = history.panel.times[rows].to_series(index=range(len(rows)))
    for steps, places in pd.Series(later).groupby(later).indices.items():
        moved = history.clock.around(history.panel.times[rows[places]], np.r_[steps])
        times.iloc[places] = pd.Index(moved[:, 0])
    return pd.Index(times)


def _add_zeros(history: History, sources: np.ndarray, times: pd.Index) -> Panel:
    """Each new row repeats its source, but takes covariates that all series share from its time."""
    panel, names = history.panel, history.names
    old = panel.table.iloc[panel.rows].reset_index(drop=True)
    old[names.time] = panel.times
    new = old.iloc[sources].reset_index(drop=True)
    new[names.time], new[names.target] = times, 0
    for name in names.covariates:
        if (by_time := old.groupby(names.time)[name]).nunique().max() == 1:
            new[name] = new[names.time].map(by_time.first()).fillna(new[name])
    table = pd.concat([old, new], ignore_index=True)
    units, times = np.r_[panel.units, panel.units[sources]], pd.Index(table[names.time])
    rows = np.lexsort((panel.clock.ticks(times), units))
    longer = replace(
        panel, table=table, rows=rows, units=units[rows], times=times[rows].rename(None)
    )
    return longer.on(panel.clock)
