"""What could have been said without a model, from what was known when each prediction was made."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from ifonly.data.seasons import seasons
from ifonly.text import counted
from ifonly.validation.logs.log import Log, Rows

NAIVE_MODELS = ("Naive", "SeasonalNaive", "HistoricAverage")  # as statsforecast names them
OWN_MEAN, POOLED_MEAN = "each series' own mean", "the mean of all series"
TRIED_ROWS = 50_000
Rival = Callable[[Rows], np.ndarray]


def best_rival(
    log: Log, rows: Rows, season: int | None, columns: list[str]
) -> tuple[str, np.ndarray, dict[str, float]]:
    """The name and forecast of the rival with the lowest RMSE on `rows`, and that of each.

    `columns` hold naive forecasts of the log's own. The forecast is NaN where nothing was known.
    """
    rivals: dict[str, Rival] = {
        "the last value": partial(_last, log),
        "the mean so far": partial(_mean, log),
    }
    for period in [season] if season else seasons(log.sample, log.sample.numbers(["y"])[:, 0]):
        rivals[f"the seasonal naive rule ({counted(period, log.step_name)})"] = partial(
            _seasonal, log, period
        )
    tried = np.arange(len(log.actual))[rows]
    if len(tried) > TRIED_ROWS:
        tried = np.sort(np.random.default_rng(0).choice(tried, TRIED_ROWS, replace=False))
    if np.isnan(_last(log, tried)).mean() > 0.5:  # as with one window of cross-validation
        rivals = {} if columns else {OWN_MEAN: partial(_hindsight, log)}
        if rivals and len(log.known_values) < 3 * len(log.ids):  # its own mean would be the answer
            rivals = {POOLED_MEAN: np.full(len(log.actual), log.known_values.mean()).__getitem__}
    rivals |= {name: log.numbers(name).__getitem__ for name in columns}
    squares = np.array([(rival(tried) - log.actual[tried]) ** 2 for rival in rivals.values()])
    shared = np.isfinite(squares).all(axis=0)
    errors = np.sqrt(np.nansum(squares[:, shared], axis=1) / max(shared.sum(), 1))
    best = list(rivals)[errors.argmin()]
    return best, rivals[best](slice(None)), dict(zip(rivals, errors.tolist(), strict=True))


def _known(log: Log, rows: Rows, back: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
    """The last known value at least `back` steps before each row, and whether its unit has one."""
    places, known = log.places[rows], log.known_places
    wanted = places - back
    if len(places) == len(known):  # in a log without holes, it lies just so many rows back
        found = np.maximum(np.arange(len(places)) - back, 0)
        unsure = np.flatnonzero(known[found] != wanted)
    else:
        found, unsure = np.empty(len(places), np.intp), np.arange(len(places))
    found[unsure] = near = np.searchsorted(known, wanted[unsure], "right") - 1
    there = np.ones(len(places), bool)
    there[unsure] = (near >= 0) & (known[near] >= log.units[rows][unsure] * log.stride)
    return found, there


def _ahead(log: Log, rows: Rows) -> np.ndarray | int:
    return log.horizons if isinstance(log.horizons, int) else log.horizons[rows]


def _last(log: Log, rows: Rows) -> np.ndarray:
    found, there = _known(log, rows, _ahead(log, rows))
    return np.where(there, log.known_values[found], np.nan)


def _seasonal(log: Log, period: int, rows: Rows) -> np.ndarray:
    back = period * -(-_ahead(log, rows) // period)
    found, there = _known(log, rows, back)
    forecast = log.known_values[found]
    holes = np.flatnonzero(~there | (log.known_places[found] != log.places[rows] - back))
    forecast[holes] = _last(log, holes if isinstance(rows, slice) else rows[holes])
    return forecast


def _firsts(log: Log) -> np.ndarray:
    """Where each unit's known values begin, and where the last one's end."""
    return np.searchsorted(log.known_places, np.arange(len(log.ids) + 1) * log.stride)


def _mean(log: Log, rows: Rows) -> np.ndarray:
    found, there = _known(log, rows, _ahead(log, rows))
    firsts, means = _firsts(log), log.known_values.copy()
    for start, stop in pairwise(firsts.tolist()):
        np.cumsum(means[start:stop], out=means[start:stop])
        means[start:stop] /= np.arange(1, stop - start + 1)
    return np.where(there, means[found], np.nan)


def _hindsight(log: Log, rows: Rows) -> np.ndarray:
    firsts, sums = _firsts(log), np.r_[0, log.known_values.cumsum()]
    return (np.diff(sums[firsts]) / np.diff(firsts).clip(1))[log.units[rows]]
