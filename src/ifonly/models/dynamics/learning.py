"""Learns the channels' equations from normal rows in standard units."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ifonly.models.dynamics.equations import Equations
from ifonly.models.dynamics.selection import (
    MOST_TERMS,
    Candidates,
    narrowed,
    orient,
    stepwise,
    term_price,
)
from ifonly.numerics.thinning import thinned
from ifonly.progress import Progress

_MOST_BENDS = 4
_RIDGE = 1e-6
_EXACT = 0.2  # a channel's own surprise, over what it takes at once from a driver's
_RUNAWAY = 1.005  # growth in a step; an integrator has 1
_ALL_PAIRS = 64  # channels, up to which each is tried as a driver of each
_SHORTLIST = 16  # drivers that are tried for each channel of a larger plant


class Learnt(NamedTuple):
    equations: Equations
    held_out: np.ndarray  # (rows, channels) surprises, by weights fitted without the row's fold
    undecided: set[tuple[int, int]]  # instant links that fit about as well the other way


def learn(
    rows: np.ndarray,
    at: np.ndarray,
    folds: np.ndarray,
    reach: int,
    prices: np.ndarray,
    progress: Progress,
) -> Learnt:
    """Explain the rows `at`, each of which has `reach` rows of its run before it.

    `prices` are those of each link, as (driven, driver). One that is negative always enters.
    """
    width, narrow = rows.shape[1], []
    for candidates in _candidates(rows, at, reach, prices):
        narrow.append(narrowed(candidates))
        progress("Finding what drives each channel", len(narrow), width)
    channels, partners = zip(*narrow, strict=True)
    order, choices, undecided = orient(channels, partners)
    sources, lags = np.zeros((2, width, MOST_TERMS), np.int64)
    weights, slopes = np.zeros((width, 1 + _MOST_BENDS, MOST_TERMS)), np.zeros(sources.shape)
    biases, heights = np.zeros((2, width, 1 + _MOST_BENDS))
    held_out, columns = np.empty((len(at), width)), np.ascontiguousarray(rows.T)
    for j, (candidates, (chosen, _)) in enumerate(zip(channels, choices, strict=True)):
        count = len(chosen)
        sources[j, :count], lags[j, :count] = candidates.sources[chosen], candidates.lags[chosen]
        terms, wanted = columns[sources[j, :count], at[:, None] - lags[j, :count]], columns[j, at]
        design = np.c_[np.ones(len(at)), terms]
        own_lags = lags[j, :count] * (sources[j, :count] == j)
        ridge = _steadying(design, wanted, np.r_[0, own_lags])
        slopes[j, :count] = _solve(design.T @ design, design.T @ wanted, ridge)[1:]
        inner, shifts = _bends(terms, wanted, slopes[j, :count], sources[j, :count], j)
        design, bends = np.c_[design, np.tanh(terms @ inner.T + shifts)], slice(1, 1 + len(shifts))
        fitted, held_out[:, j] = _cross_fit(design, wanted, folds, ridge)
        biases[j, 0], weights[j, 0, :count] = fitted[0], fitted[1 : 1 + count]
        heights[j, bends] = fitted[1 + count :]
        weights[j, bends, :count], biases[j, bends] = inner, shifts
        progress("Fitting each channel", j + 1, width)
    counts = np.array([len(choice.columns) for choice in choices], np.int64)
    equations = Equations(order, counts, sources, lags, weights, biases, heights, slopes)
    return Learnt(equations, held_out, undecided | _copies(equations, held_out.std(0)))


def _copies(equations: Equations, noise: np.ndarray) -> set[tuple[int, int]]:
    """Instant links that leave almost no surprise, like a fast controller's law.

    An exact relation can be solved for either channel, so it does not tell which drives which.
    """
    passed_on = np.abs(equations.slopes) * noise[equations.sources] * (equations.lags == 0)
    exact = np.argwhere(noise[:, None] < _EXACT * passed_on)
    return {(int(equations.sources[j, term]), int(j)) for j, term in exact}


def _candidates(
    rows: np.ndarray, at: np.ndarray, reach: int, prices: np.ndarray
) -> Iterator[Candidates]:
    width, columns = rows.shape[1], np.ascontiguousarray(rows.T)
    tried, lags = np.arange(width), np.arange(reach + 1)
    if width <= _ALL_PAIRS:
        gram = _covariances(columns, at, lags)
    else:
        closeness = (
            _closeness(rows, at, reach) * np.isfinite(prices) + 2 * (prices < 0) + 4 * np.eye(width)
        )
    for channel, entry in enumerate(prices):
        if width > _ALL_PAIRS:
            tried = np.argsort(-closeness[channel])[: max(_SHORTLIST, (entry < 0).sum()) + 1]
            gram = _covariances(columns[tried], at, lags)
        terms = np.repeat(tried, len(lags)), np.tile(lags, len(tried))
        yield Candidates(channel, *terms, gram, len(at), entry)


def _covariances(columns: np.ndarray, at: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """Of every channel at every lag, over the rows `at`.

    Only the products with lag 0 are summed over all rows. A sum at one lag more in both terms
    differs from it only by the rows at the ends of each run.
    """
    width, count = len(columns), len(lags)
    breaks = np.flatnonzero(np.diff(at) > 1)
    entering, leaving = (
        columns[:, edge[:, None] - lags[:-1]].transpose(1, 0, 2).reshape(len(edge), -1)
        for edge in (at[np.r_[0, breaks + 1]] - 1, at[np.r_[breaks, -1]])
    )
    change = (entering.T @ entering - leaving.T @ leaving).reshape(width, count - 1, width, -1)
    used = np.zeros(columns.shape[1])
    used[at] = 1
    now, sums = (columns * used)[:, lags[-1] :], np.empty((width, count, width, count))
    means = np.empty((width, count))
    for lag in lags:
        earlier = columns[:, lags[-1] - lag : columns.shape[1] - lag]
        sums[:, 0, :, lag] = now @ earlier.T
        sums[:, lag, :, 0] = sums[:, 0, :, lag].T
        means[:, lag] = earlier @ used[lags[-1] :] / len(at)
    for lag in lags[1:]:
        sums[:, lag, :, 1:] = sums[:, lag - 1, :, :-1] + change[:, lag - 1]
    return sums.reshape(means.size, -1) / len(at) - np.outer(means, means)


def _closeness(rows: np.ndarray, at: np.ndarray, reach: int) -> np.ndarray:
    """(driven, driver): the best correlation, at any lag, with what the own past leaves open."""
    fresh = np.zeros(rows.shape, np.float32)
    for channel, column in enumerate(np.ascontiguousarray(rows.T)):
        past = column[at[:, None] - np.arange(1, min(reach, 3) + 1)]
        left = column[at] - past @ _solve(past.T @ past, past.T @ column[at])
        fresh[at, channel] = (left - left.mean()) / (left.std() + 1e-12)
    both = np.hstack([fresh, rows], dtype=np.float32)
    best = np.zeros((rows.shape[1], both.shape[1]), np.float32)
    for lag in range(reach + 1):
        best = np.maximum(best, np.abs(fresh[lag:].T @ both[: len(both) - lag]))
    return np.maximum(*np.hsplit(best, 2)) / len(at)


def _bends(
    terms: np.ndarray, wanted: np.ndarray, slopes: np.ndarray, sources: np.ndarray, channel: int
) -> tuple[np.ndarray, np.ndarray]:
    """The weights and biases of the tanh units that are worth their price.

    They are tried on the drivers' joint pull, on each of the strongest, and on the sums and
    differences of those, which give products. A tanh stays bounded beyond the readings seen.
    """
    terms, wanted = thinned(terms, 10_000), thinned(wanted, 10_000)
    pulls = [slopes * (sources == driver) for driver in np.setdiff1d(sources, channel)]
    if not pulls:
        return np.empty((0, len(slopes))), np.empty(0)
    joint = [sum(pulls)] if len(pulls) > 1 else []
    pulls = sorted(pulls, key=lambda pull: -(terms @ pull).std())[:3]
    pulls = [pull / ((terms @ pull).std() + 1e-12) for pull in pulls]
    mixed = [a + sign * b for a, b in combinations(pulls, 2) for sign in (1, -1)]
    ways = np.array([*joint, *pulls, *mixed])
    ways /= 1.5 * (terms @ ways.T).std(0)[:, None] + 1e-12
    inner = np.repeat(ways, 3, axis=0)
    shifts = np.tile([-1.0, 0.0, 1.0], len(ways)) - terms.mean(0) @ inner.T
    design = np.c_[terms, np.tanh(terms @ inner.T + shifts), wanted]
    count, every = len(slopes), np.arange(design.shape[1])
    price = np.where(every < every[-1], 3 * term_price(len(wanted)), np.inf)
    gram, most = np.cov(design.T), count + _MOST_BENDS + 1
    chosen = stepwise(gram, every[-1], len(wanted), price, every, 0.0 * every, range(count), most)
    kept = chosen.columns[count:] - count
    return inner[kept], shifts[kept]


def _steadying(design: np.ndarray, wanted: np.ndarray, own_lags: np.ndarray) -> float:
    """The least ridge under which a channel does not run away on its own past.

    A controller that copies a channel makes their terms collinear, and the weights wild.
    """
    gram, moments = design.T @ design, design.T @ wanted
    for ridge in (_RIDGE, *len(wanted) * np.logspace(-6, 0, 13)):
        memory = -np.bincount(own_lags, _solve(gram, moments, ridge))
        if np.abs(np.roots(np.r_[1, memory[1:]])).max(initial=0) < _RUNAWAY:
            break
    return float(ridge)


def _cross_fit(
    design: np.ndarray, wanted: np.ndarray, folds: np.ndarray, ridge: float
) -> tuple[np.ndarray, np.ndarray]:
    """Least squares on all rows, and each row's error when its fold is left out."""
    gram, moments, errors = design.T @ design, design.T @ wanted, np.empty(len(wanted))
    for fold in np.unique(folds):
        own = folds == fold
        part = design[own]
        fitted = _solve(gram - part.T @ part, moments - part.T @ wanted[own], ridge)
        errors[own] = wanted[own] - part @ fitted
    return _solve(gram, moments, ridge), errors


def _solve(gram: np.ndarray, moments: np.ndarray, ridge: float = _RIDGE) -> np.ndarray:
    return np.linalg.solve(gram + ridge * np.eye(len(gram)), moments)
