"""Sorts patterns into fault modes, however many there are.

A mode is a direction: a fault that has gone further is the same fault. Machines of one mode differ
too, often widely, so two sets of cases stay apart only where they point quite different ways or
leave a clear gap between them. A silhouette would cut a wide mode into pieces.
"""

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage

from ifonly.fleet.grouping.departures import LEVEL
from ifonly.numerics.thinning import thinned

UNCLEAR = -1
FITS = 0.5  # the cosine with a group from which a single case may be of its kind
_KNEE = 5.0  # beyond which a feature counts ever less, so that no one channel decides
_CLEAR, _CLEAR_ALONE = 4.0, 7.0  # sizes from which a pattern may found a group, or be one
_CAUSE = 0.7  # the weight of a cause, beside 1 for the pattern
_SAME, _OTHER = 0.92, 0.2  # cosines between sets that need no look at the gap
_GAP, _LUCK = 5.0, 4.0  # in standard deviations; the halves of an even spread are 3.5 apart
_OUTLIER, _NEAR = 3.0, 0.75  # times the reach of a set, and a cosine, for a case to stay outside it
_FEWEST = 3  # cases that can show a spread
_MOST_FOUNDERS = 500


def compressed(patterns: np.ndarray) -> np.ndarray:
    return np.arcsinh(patterns / _KNEE)


def _denoised(patterns: np.ndarray, noise: float) -> np.ndarray:
    """Features within `noise` become zero, and those far beyond it stay as they are."""
    return patterns * (1 - noise**2 / np.maximum(np.square(patterns), noise**2))


def directions(patterns: np.ndarray, causes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A unit vector for each case, and the size of its pattern. `causes` are channels, or -1."""
    flat = patterns.reshape(len(patterns), -1)
    sizes = np.linalg.norm(beyond := _denoised(flat, 2), axis=1)
    points = _unit(compressed(_denoised(flat[:, beyond.any(0)], 1)))
    if len(channels := np.unique(causes[causes >= 0])):
        given = (causes[:, None] == channels).astype(points.dtype)
        # A case whose cause was not found must not stand apart for that alone.
        likeness = likeness_to(points, given.T @ points)
        like = (causes < 0) & (likeness.max(1) > FITS)
        given[like, likeness[like].argmax(1)] = 1
        # A channel that has shifted is another cause than one that swings.
        own = np.abs(patterns[:, channels]) + 1
        ways = _unit(np.stack([own[..., LEVEL], own[..., LEVEL + 1 :].max(2)], axis=2))
        points = _unit(np.c_[points, _CAUSE * (given[..., None] * ways).reshape(len(own), -1)])
    return points, sizes


def find_modes(points: np.ndarray, sizes: np.ndarray, machines: np.ndarray) -> np.ndarray:
    """A number for each case's mode, or `UNCLEAR`. A machine's cases come in the order of time."""
    # Under a model that is quick to raise alarms, all patterns are faint.
    clear, alone = np.clip(np.median(sizes) * np.array([0.5, 0.8]), [1, 2], [_CLEAR, _CLEAR_ALONE])
    modes, left = np.full(len(points), UNCLEAR), np.flatnonzero(sizes >= clear)
    sets: list[np.ndarray] = []
    while len(left):
        founders = thinned(left, _MOST_FOUNDERS)
        sets = _merged(points, sets + [founders[rows] for rows in _knots(points[founders])])
        sets = [
            rows for rows in sets if len(rows) >= _FEWEST or np.hypot.reduce(sizes[rows]) >= alone
        ]
        if not sets:
            return modes
        likeness = likeness_to(points, np.array([points[rows].mean(0) for rows in sets]))
        modes = np.where(likeness.max(1) > FITS, likeness.argmax(1), UNCLEAR)
        for mode, rows in enumerate(sets):
            modes[rows[modes[rows] == UNCLEAR]] = mode
        left = np.flatnonzero((sizes >= alone) & (modes == UNCLEAR))
    # A faint alarm is often the first sign of its machine's next one, or the echo of its last.
    own = pd.Series(modes).where(modes != UNCLEAR).groupby(machines)
    near = own.bfill().fillna(own.ffill()).fillna(UNCLEAR).to_numpy(int)
    rows = np.flatnonzero(near != modes)
    if len(rows):
        modes[rows] = np.where(likeness[rows, near[rows]] > _OTHER, near[rows], UNCLEAR)
    return modes


def likeness_to(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The cosine of each point with each centre."""
    return points @ _unit(centres).T


def _knots(points: np.ndarray) -> list[np.ndarray]:
    """Sets of points that are much alike."""
    if len(points) == 1:
        return [np.zeros(1, int)]
    distances = (1 - points @ points.T)[np.triu_indices(len(points), 1)].clip(min=0)
    labels = fcluster(linkage(distances, "average"), 1 - _SAME, "distance")
    return list(pd.Series(labels).groupby(labels).indices.values())


def _merged(points: np.ndarray, sets: list[np.ndarray]) -> list[np.ndarray]:
    """Join the two sets that are most alike and not distinct, for as long as there are such."""
    centres = _unit(np.array([points[rows].mean(0) for rows in sets]))
    likeness, alive = centres @ centres.T, np.ones(len(sets), bool)
    np.fill_diagonal(likeness, -1)
    nearest = likeness.max(1)
    while nearest[first := nearest.argmax()] > _OTHER:
        second = likeness[first].argmax()
        if (cosine := likeness[first, second]) < nearest[first]:
            nearest[first] = cosine  # it was near a set that has since changed
        elif _distinct(points[sets[first]], points[sets[second]], cosine):
            likeness[first, second] = likeness[second, first] = -1
        else:
            sets[first], alive[second] = np.r_[sets[first], sets[second]], False
            centres[first] = _unit(points[sets[first]].mean(0))
            likeness[first] = likeness[:, first] = np.where(alive, centres @ centres[first], -1)
            likeness[second] = likeness[:, second] = likeness[first, first] = -1
            nearest = np.maximum(nearest, likeness[first])
            nearest[first] = likeness[first].max()
    return [rows for rows, kept in zip(sets, alive, strict=True) if kept]


def _distinct(first: np.ndarray, second: np.ndarray, cosine: float) -> bool:
    if min(len(first), len(second)) < _FEWEST:
        larger = max(first, second, key=len)
        reach = 1 - likeness_to(larger, larger.mean(0, keepdims=True)).min()
        outlier = len(larger) >= 2 * _FEWEST and 1 - cosine > max(_OUTLIER * reach, 1 - _NEAR)
        return cosine < FITS or outlier
    # Each case is placed on the line between centres that were found without it.
    places = []
    for own, other in ((first, second), (second, first)):
        rest = (own.sum(0) - own) / (len(own) - 1)
        places.append(((own - (rest + other.mean(0)) / 2) * _unit(rest - other.mean(0))).sum(1))
    spread = np.mean([p.std(ddof=1) for p in places])
    needed = _GAP + _LUCK / np.sqrt(min(len(first), len(second)))
    return cosine < _SAME and sum(p.mean() for p in places) > needed * spread


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)
