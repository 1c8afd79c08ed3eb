"""The steps of DTW k-means: starts, rounds, and trying several numbers of clusters."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from sklearn.metrics import silhouette_score

from ifonly.errors import IfonlyError, check_count, is_count
from ifonly.numerics.dtw import averaged, check_options, squared_distances
from ifonly.numerics.series import Series
from ifonly.progress import Progress, silent
from ifonly.text import counted

AUTO = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16)
SAMPLE = 1000  # series on which the number of clusters is chosen
_SAMPLE_WORK = 10**11  # cells of their distance matrix, for which long series get a smaller sample
_MARGIN = 0.02  # of the inertia, by which a random start must beat the steady one
_SETTLED = 0.01  # the share of series that changed cluster
_POLISH = 20  # steps of averaging in a round, once they have settled


@dataclass(frozen=True)
class Clustering:
    """Centres as (clusters, time, channels), each series' cluster, and the summed squares."""

    centres: np.ndarray
    labels: np.ndarray
    inertia: float
    rounds: int
    silhouette: float = 0.0  # known only for a trial


@dataclass(frozen=True)
class Lloyd:
    """Lloyd's algorithm with few steps of barycentre averaging in each round.

    Averaging to convergence, as is usual, polishes centres whose members are about to change.
    Here a round averages once, and goes on only where the members have settled.
    """

    radius: int | None
    n_jobs: int
    max_iter: int = 100
    tol: float = 3e-4

    def __post_init__(self) -> None:
        check_options(self.radius, self.n_jobs)
        check_count("max_iter", self.max_iter, 1)
        if not (isinstance(self.tol, Real) and 0 <= self.tol < 1):
            raise IfonlyError(f"tol is {self.tol!r}: give a share from 0 to below 1.")

    def seeds(self, series: Series, k: int, rng: np.random.Generator) -> np.ndarray:
        """`k` distinct series to start from."""
        seeds = self._spread_out(series, k, rng)
        if len(seeds) < k:
            raise _too_few_shapes(len(seeds), k)
        return seeds

    def run(self, series: Series, centres: np.ndarray, progress: Progress = silent) -> Clustering:
        """Improve `centres` until the inertia settles."""
        best, settled = self._assigned(series, centres, 0), False
        for done in range(1, self.max_iter + 1):
            progress("Clustering", done, self.max_iter)
            centres, inertia = best.centres, np.inf
            for _ in range(_POLISH if settled else 1):
                before = inertia
                centres, inertia = averaged(series, best.labels, centres, self.radius, self.n_jobs)
                if inertia >= before * (1 - self.tol):
                    break
            labels, best = best.labels, self._assigned(series, centres, done)
            if best.inertia >= inertia * (1 - self.tol):
                break
            settled = bool(np.mean(labels != best.labels) <= _SETTLED)
        return best

    def steady(self, series: Series, k: int, rng: np.random.Generator) -> Clustering:
        """`k` clusters that depend on the seed only where a random start is clearly better."""
        seeds = self.seeds(series, k, rng)
        return self._steadier(series, _principal_splits(series, k, seeds.shape[1])[-1], seeds)

    def trials(
        self,
        series: Series,
        counts: list[int],
        rng: np.random.Generator,
        progress: Progress = silent,
    ) -> tuple[np.ndarray, dict[int, Clustering]]:
        """The rows of a sample, and a steady clustering for each count that its shapes allow."""
        length = int(series.lengths.max())
        band = length if self.radius is None else min(2 * self.radius + 1, length)
        size = min(SAMPLE, max(int((_SAMPLE_WORK / (length * band * series.channels)) ** 0.5), 100))
        rows = np.random.default_rng(0).permutation(len(series))[: max(size, 2 * counts[-1])]
        sample = series[rows]
        # The first k of k-means++ starts are themselves k-means++ starts.
        seeds = self._spread_out(sample, counts[-1], rng, length)
        shapes = len(seeds)
        if shapes < counts[0]:
            raise _too_few_shapes(shapes, counts[0])
        counts = [k for k in counts if 1 < k <= shapes] or [1]  # one has no silhouette
        distances = np.sqrt(squared_distances(sample, sample, self.radius, self.n_jobs))
        rough, trials = replace(self, tol=max(self.tol, 1e-3)), {}
        splits = _principal_splits(sample, counts[-1], length)
        for done, k in enumerate(counts):
            progress("Choosing the number of clusters", done, len(counts))
            found, score = rough._steadier(sample, splits[k - 1], seeds[:k]), 0.0
            if 1 < k < len(sample):
                score = float(silhouette_score(distances, found.labels, metric="precomputed"))
            trials[k] = replace(found, silhouette=score)
        return rows, trials

    def _steadier(self, series: Series, splits: np.ndarray, seeds: np.ndarray) -> Clustering:
        steady, random = self.run(series, splits), self.run(series, seeds)
        return random if random.inertia < (1 - _MARGIN) * steady.inertia else steady

    def _costs(self, series: Series, centres: np.ndarray) -> np.ndarray:
        return squared_distances(series, Series.of(centres), self.radius, self.n_jobs)

    def _spread_out(
        self, series: Series, k: int, rng: np.random.Generator, length: int | None = None
    ) -> np.ndarray:
        """Greedy k-means++: up to `k` series, fewer where the distinct shapes run out."""
        length = length or int(series.lengths.max())
        seeds = [series.stretched(int(rng.integers(len(series))), length)]
        nearest = self._costs(series, np.array(seeds))[:, 0]
        while len(seeds) < k and nearest.any():
            drawn = rng.choice(len(series), 2 + int(3 * np.log(k)), p=nearest / nearest.sum())
            options = series.stretched(drawn, length)
            costs = np.minimum(self._costs(series, options), nearest[:, None])
            best = costs.sum(axis=0).argmin()
            seeds.append(options[best])
            nearest = costs[:, best]
        return np.array(seeds)

    def _assigned(self, series: Series, centres: np.ndarray, rounds: int) -> Clustering:
        """Find each series' nearest centre. An empty cluster moves to the worst-served one."""
        centres, costs = centres.copy(), self._costs(series, centres)
        for _ in range(2 * len(centres)):
            labels, nearest = costs.argmin(axis=1), costs.min(axis=1)
            sizes = np.bincount(labels, minlength=len(centres))
            if sizes.all():
                return Clustering(centres, labels, float(nearest.sum()), rounds)
            empty = sizes.argmin()
            centres[empty] = series.stretched(int(nearest.argmax()), centres.shape[1])
            costs[:, empty] = self._costs(series, centres[empty, None])[:, 0]
        raise _too_few_shapes(int(np.count_nonzero(sizes)), len(centres))


def _principal_splits(series: Series, k: int, length: int) -> list[np.ndarray]:
    """Starts for 1 to `k` clusters: the widest group is halved across its main axis each time."""
    groups = [series.stretched(np.arange(len(series)), length)]
    spreads, starts = [1.0], [groups[0].mean(axis=0)[None]]
    while len(groups) < k:
        widest = int(np.argmax(spreads))
        group, _ = groups.pop(widest), spreads.pop(widest)
        flat = (group - group[0]).reshape(len(group), -1)
        flat -= flat.mean(axis=0)
        along = flat @ flat[np.einsum("nd,nd->n", flat, flat).argmax()]
        for _ in range(10):  # power iteration
            along = flat @ (along / np.abs(along).max() @ flat)
        for half in (group[along > 0], group[along <= 0]):
            groups.append(half)
            spreads.append(len(half) * (half - half[0]).var(axis=0).sum())
        starts.append(np.array([group.mean(axis=0) for group in groups]))
    return starts


def cluster_counts(n_clusters: Any, n: int) -> list[int]:
    """The numbers of clusters to try on `n` series, in ascending order."""
    if isinstance(n_clusters, str) and n_clusters == "auto":
        return [k for k in AUTO if k < n] or [1]
    counts = list(n_clusters) if np.iterable(n_clusters) else [n_clusters]
    if not counts or not all(map(is_count, counts)):
        raise IfonlyError(
            f"n_clusters is {n_clusters!r}: give a whole number from 1, a list of them, or 'auto'."
        )
    if min(counts) > n:
        raise IfonlyError(
            f"{n} series cannot fill {min(counts)} clusters: lower n_clusters to {n} or fewer."
        )
    return sorted({int(k) for k in counts if k <= n})


def generator(random_state: Any) -> np.random.Generator:
    """A generator of our own, from anything that scikit-learn takes as `random_state`."""
    if isinstance(random_state, np.random.RandomState):  # which NumPy takes only from 2.2
        random_state = random_state.randint(2**31)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError) as error:
        raise IfonlyError(
            f"random_state is {random_state!r}: give a whole number from 0, or None."
        ) from error


def _too_few_shapes(shapes: int, k: int) -> IfonlyError:
    return IfonlyError(
        f"The series have only {counted(shapes, 'distinct shape')} under DTW, too few for "
        f"{k} clusters: lower n_clusters to {shapes}."
    )
