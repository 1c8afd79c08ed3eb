"""Dating the moments at which a series began to behave in another way.

A backtest's errors also change whenever the model is refitted, and they miss the first training
stretch. So breaks are sought in the one-step errors of a linear fit to all rows, and the model's
own errors are searched only for a moment at which it had been working and stopped.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ifonly.validation.inference import LeastSquares, Uncertainty, bin_starts
from ifonly.validation.skill import measure_skill

MOST_BREAKS = 4
MOST_FEATURES = 40
CANDIDATES = 400
SHORTEST_SHARE = 0.05
FEWEST_TIMES = 15
# The best of many dates is tested, so these lie far above the usual chi-squared limits. They are
# set for a random walk, the hardest case; benchmarks/audit_quality.py measures the false alarms.
LEVEL_LIMIT = 21.0
SLOPE_LIMIT = 26.0
SPREAD_LIMIT = 15.0
SMALLEST_GAIN = 0.01  # of the squared error: in a million rows, trifles are significant too
SMALLEST_RATIO = 1.25


class Cut(NamedTuple):
    """The first row after a break, and what changed: the "level", a "slope" or the "spread"."""

    row: int
    kind: str


def find_cuts(features: np.ndarray, target: np.ndarray, ticks: np.ndarray) -> list[Cut]:
    """Breaks in time order, by splitting at the clearest one and searching both sides again."""
    if features.shape[1] > MOST_FEATURES:
        weights = np.abs(LeastSquares(features, target).weights)
        features = features[:, np.argsort(-weights)[:MOST_FEATURES]]
    cuts: list[Cut] = []
    pending, shortest = [(0, len(target))], _shortest(len(target))
    while pending and len(cuts) < MOST_BREAKS:
        start, stop = pending.pop(0)
        if stop - start < max(3 * features.shape[1], 2 * shortest):
            continue
        fit, times = LeastSquares(features[start:stop], target[start:stop]), ticks[start:stop]
        places = _places(fit.residuals, times, shortest)
        if not len(places) or fit.residuals.std() <= 1e-7 * fit.centred.std():
            continue
        if cut := _relation_cut(fit, places, times) or _spread_cut(fit.residuals, places, times, 1):
            row = start + cut.row
            cuts.append(cut._replace(row=row))
            # Rows near a break mix both sides, and would pass for another.
            pending += [(start, row - shortest // 2), (row + shortest // 2, stop)]
    return sorted(cuts)


def failure_cut(
    errors: np.ndarray, naive: np.ndarray, ticks: np.ndarray, horizon: int
) -> Cut | None:
    """The row from which a model that had skill made larger errors."""
    places = _places(errors, ticks, _shortest(len(ticks)))
    if not len(places) or not (cut := _spread_cut(errors, places, ticks, horizon)):
        return None
    before, after = slice(cut.row), slice(cut.row, None)
    skill = measure_skill(errors[before] ** 2, naive[before] ** 2, ticks[before], horizon)
    grew = np.abs(errors[after]).mean() > np.abs(errors[before]).mean()
    return cut if grew and skill.proven else None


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


def _spread_cut(
    errors: np.ndarray, places: np.ndarray, ticks: np.ndarray, horizon: int
) -> Cut | None:
    """The likeliest change in the errors' mean size, if a HAC test confirms it."""
    sizes = np.abs(errors)
    sizes = np.minimum(sizes, np.quantile(sizes, 0.99)) + 1e-9 * sizes.mean()
    if not sizes.any():
        return None
    counts, earlier = np.stack([places, len(sizes) - places]), sizes.cumsum()[places - 1]
    means = np.stack([earlier, np.maximum(sizes.sum() - earlier, sizes.min())]) / counts
    gains = 2 * (len(sizes) * np.log(sizes.mean()) - (counts * np.log(means)).sum(axis=0))
    row, (before, after) = int(places[gains.argmax()]), means[:, gains.argmax()]
    # Relative deviations share one variance, so a short calm side cannot pass for certainty.
    relative = sizes / np.where(np.arange(len(sizes)) >= row, after, before) - 1
    spreads = (Uncertainty.of_sums(relative[:, None], ticks, reach) for reach in (horizon, 0))
    clear = gains.max() > SPREAD_LIMIT * max(s.covariance[0, 0] for s in spreads) / len(sizes)
    large = max(before, after) > SMALLEST_RATIO * min(before, after)
    return Cut(row, "spread") if clear and large else None
