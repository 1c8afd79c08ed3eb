"""Dating the moments at which a series began to follow its past and its inputs in another way.

A backtest's errors also change whenever the model is refitted, and they miss the first training
stretch. So these breaks are sought in the one-step errors of a linear fit to all rows.
"""

from itertools import pairwise

import numpy as np

from ifonly.validation.breaks import Cut
from ifonly.validation.inference import LeastSquares, bin_starts

MOST_BREAKS = 4
MOST_FEATURES = 40
CANDIDATES = 400
SHORTEST_SHARE = 0.05
FEWEST_TIMES = 15
# The best of many dates is tested, so these lie far above the usual chi-squared limits. They are
# set for a random walk, the hardest case; benchmarks/audit_quality.py measures the false alarms.
LEVEL_LIMIT = 21.0
SLOPE_LIMIT = 26.0
SMALLEST_GAIN = 0.01  # of the squared error: in a million rows, trifles are significant too


def relation_cuts(
    features: np.ndarray, target: np.ndarray, ticks: np.ndarray
) -> tuple[list[Cut], np.ndarray]:
    """Breaks by row, found by splitting at the clearest one and searching both sides again.

    With them come the errors of a separate fit between each two.
    """
    if features.shape[1] > MOST_FEATURES:
        weights = np.abs(LeastSquares(features, target).weights)
        features = features[:, np.argsort(-weights)[:MOST_FEATURES]]
    cuts: list[Cut] = []
    errors = np.zeros(len(target))
    pending, shortest = [(0, len(target))], _shortest(len(target))
    while pending:
        start, stop = pending.pop(0)
        if stop - start < max(3 * features.shape[1], 2 * shortest):
            continue
        fit, times = LeastSquares(features[start:stop], target[start:stop]), ticks[start:stop]
        if fit.residuals.std() <= 1e-7 * fit.centred.std():
            errors[start:stop] = 0
            continue
        errors[start:stop] = fit.residuals
        places = _places(fit.residuals, times, shortest)
        if len(places) and len(cuts) < MOST_BREAKS and (cut := _relation_cut(fit, places, times)):
            row = start + cut.place
            cuts.append(cut._replace(place=row))
            # Rows near a break mix both sides, and would pass for another.
            pending += [(start, row - shortest // 2), (row + shortest // 2, stop)]
    return sorted(cuts), errors


def _shortest(rows: int) -> int:
    return max(int(SHORTEST_SHARE * rows), FEWEST_TIMES)


def _places(errors: np.ndarray, ticks: np.ndarray, shortest: int) -> np.ndarray:
    """Rows at which a break may lie: a grid, and the largest errors, where a sharp one would."""
    largest = ticks[np.argpartition(-np.abs(errors), min(5, len(errors) - 1))[:5]]
    starts = np.union1d(bin_starts(ticks, CANDIDATES), np.searchsorted(ticks, largest))
    margin = np.minimum(ticks[starts] - ticks[0], ticks[-1] - ticks[starts] + 1)
    return starts[(np.minimum(starts, len(ticks) - starts) >= shortest) & (margin >= FEWEST_TIMES)]


def _relation_cut(fit: LeastSquares, places: np.ndarray, ticks: np.ndarray) -> Cut | None:
    """A sup-Wald test of a new level, alone or with a new slope: a feature's or the whole fit's."""
    errors, count = fit.residuals, len(fit.weights)
    table = np.column_stack([np.ones(len(errors)), fit.standard, errors])
    blocks = [table[a:b].T @ table[a:b] for a, b in pairwise([0, *places, len(errors)])]
    later = np.cumsum(blocks[::-1], axis=0)[::-1]
    grams, scores = later[1:, :-1, :-1], later[1:, :-1, -1]
    # Of each term that switches on at a place, only what the fit cannot already express counts.
    novel = grams - grams @ np.linalg.pinv(later[0, :-1, :-1], 1e-11, hermitian=True) @ grams
    drivers = np.column_stack([np.eye(count + 1)[:, 1:], np.append(0, fit.weights)])
    drivers[:, -1] /= fit.centred.std()
    floor = 1e-7 * len(errors)
    level, joint = novel[:, :1, 0] + floor, novel[:, 0] @ drivers
    slope = np.einsum("kij,ij->kj", novel @ drivers, drivers) - joint**2 / level
    by_level = scores[:, :1] ** 2 / level
    by_slope = (scores @ drivers - scores[:, :1] * joint / level) ** 2 / (slope.clip(0) + floor)
    saved = np.column_stack([by_level, by_level + by_slope])

    total = errors @ errors
    limits = np.append(LEVEL_LIMIT, np.full(count + 1, SLOPE_LIMIT + np.log(count + 1)))
    excess = saved * fit.spare_rows / np.maximum(total - saved, 1e-9 * total) - limits
    place, which = np.unravel_index(excess.argmax(), excess.shape)
    if excess[place, which] < 0 or saved[place, which] < SMALLEST_GAIN * total:
        return None

    # That test trusts the errors to be independent and alike. This one does not.
    row = int(places[place])
    after = np.arange(len(errors)) >= row
    added = [after, after * (table[:, :-1] @ drivers[:, which - 1])][: 2 if which else 1]
    del table
    split = LeastSquares(np.column_stack([fit.standard, *added]), errors)
    change = split.coefficients[count:]
    # Series that move together fool the first test, and HAC alone is too noisy to stop them.
    spreads = (
        split.uncertainty(ticks, reach) for reach in ((1,) if np.diff(ticks).all() else (1, 0))
    )
    confirmed = all(
        change @ np.linalg.pinv(spread.covariance[count:, count:]) @ change > limits[which]
        for spread in spreads
    )
    kind = "level" if saved[place, 0] > 0.8 * saved[place, which] else "slope"
    return Cut(row, kind) if confirmed else None
