"""The seasons of a panel's series: those of its calendar, and those that its values show."""

import numpy as np
import pandas as pd

from ifonly.data.panel import Panel

LONGEST_ECHO, LONGEST_RETURN = 60, 400  # steps
LATEST_VALUES = 3000


def seasons(panel: Panel, values: np.ndarray) -> list[int]:
    """Every period, in whole steps, that is worth trying for `values`, which has one for each row.

    The year counts only where the steps are too long for a day or a week, and no period counts
    that the times do not span twice.
    """
    cycles = panel.clock.cycles()
    periods = {*map(round, cycles[:-1] or cycles), *own_seasons(panel, values)}
    return sorted(period for period in periods if 2 * period < panel.times.nunique() - 1)


def own_seasons(panel: Panel, values: np.ndarray) -> list[int]:
    """At most two periods that the values show, whatever the calendar. The surer comes first."""
    found = _changes_echo(panel, values), _values_return(panel, values)
    return [period for period in dict.fromkeys(found) if period]


def _changes_echo(panel: Panel, values: np.ndarray) -> int | None:
    """The shortest lag at which changes clearly repeat, which shows through any trend."""
    latest = slice(-100 * LATEST_VALUES, None)
    units, moments = panel.units[latest], pd.factorize(panel.times[latest])[0]
    ranks = pd.Series(values[latest]).groupby(units).rank(pct=True)
    changes = ranks.groupby(units).diff().fillna(0).to_numpy()
    lags = np.arange(1, min(LONGEST_ECHO + 1, len(changes)))
    if len(lags) < 2:
        return None
    # Series may share their shocks, so the evidence is counted by time and not by row.
    products = (np.bincount(moments[lag:], changes[lag:] * changes[:-lag]) for lag in lags)
    echoes, chance = np.array([(part.sum(), np.linalg.norm(part)) for part in products]).T
    clear = (echoes > 4 * chance) & (echoes > 0.1 * changes @ changes)
    clear &= echoes >= 0.8 * echoes[1:].max()
    peaks = clear & (echoes >= np.r_[echoes[1:], 0]) & (echoes > np.r_[np.inf, echoes[:-1]])
    return int(lags[peaks][0]) if peaks.any() else None


def _values_return(panel: Panel, values: np.ndarray) -> int | None:
    """The lag at which the latest values come back closer than they are to their neighbours."""
    rows = np.flatnonzero(~np.isnan(values))[-LATEST_VALUES:]
    recent, units = values[rows], panel.units[rows]
    longest = np.bincount(units, minlength=1).max()
    lags = range(1, min(len(rows) // 4, longest // 2 + 1, LONGEST_RETURN))
    misses = np.array(
        [np.mean((recent[lag:] - recent[:-lag])[units[lag:] == units[:-lag]] ** 2) for lag in lags]
    )
    if not len(misses):
        return None
    by_chance = 3 / np.sqrt(panel.times[rows].nunique())
    if misses.min() >= (1 - max(by_chance, 0.2)) * misses[0]:
        return None
    period = 1 + int(np.argmax(misses <= 1.1 * misses.min()))  # two seasons do as well as one
    return period if period > 2 else None
