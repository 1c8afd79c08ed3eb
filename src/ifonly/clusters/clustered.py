"""The reference windows, clustered, with the model's verdict on each."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ifonly.clusters.scaler import SensorScaler
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError
from ifonly.models.card import Label
from ifonly.numerics.dtw import squared_distances
from ifonly.numerics.lloyd import Clustering, Lloyd, cluster_counts
from ifonly.numerics.series import Series
from ifonly.numerics.thinning import thinned
from ifonly.progress import Progress
from ifonly.report.blocks import Chart, Section, Table, Text
from ifonly.text import counted

PURE = 0.9  # the share of one verdict below which a cluster is called mixed
MOST_WORK = 10**11  # windows × sensors × cells of the band, for each centre and round
_DRAWN = 200  # members from which a cluster's range is drawn


@dataclass(frozen=True)
class Candidate:
    """A number of clusters that was tried on the sample.

    `purity` is that of the purest cluster of whichever verdict fared worst.
    """

    clusters: int
    silhouette: float
    purity: float

    def merit(self) -> tuple[int, float]:
        """The silhouette alone favours two clusters, which may both be mostly healthy."""
        grade = (self.purity >= PURE) + (self.purity > 0.5)
        return grade, self.silhouette if grade else self.purity


@dataclass(frozen=True, eq=False)
class ClusteredWindows:
    """Verdicts are positions in `classes`, and centres are in standard units."""

    plots_module: ClassVar[str] = "ifonly.clusters.plots"

    windows: Windows
    scaler: SensorScaler
    classes: list[Label]
    verdicts: np.ndarray  # (n,)
    labels: np.ndarray  # (n,)
    centres: np.ndarray  # (clusters, sensors, time)
    radius: int | None
    candidates: tuple[Candidate, ...]
    n_jobs: int

    @classmethod
    def fit(
        cls,
        windows: Windows,
        verdicts: np.ndarray,
        classes: list[Label],
        n_clusters: Any,
        lloyd: Lloyd,
        rng: np.random.Generator,
        progress: Progress,
    ) -> "ClusteredWindows":
        scaler = SensorScaler.fit(windows)
        _check_work(windows, len(scaler.sensors), lloyd.radius)
        series, counts = scaler.series(windows.values), cluster_counts(n_clusters, len(windows))
        candidates: tuple[Candidate, ...] = ()
        if len(counts) == 1:
            found = lloyd.steady(series, counts[0], rng)
        else:
            rows, trials = lloyd.trials(series, counts, rng, progress)
            candidates = tuple(
                Candidate(k, trial.silhouette, _worst_purity(trial.labels, verdicts[rows]))
                for k, trial in trials.items()
            )
            best = max(candidates, key=Candidate.merit)
            found = lloyd.run(series, trials[best.clusters].centres, progress)
            found = _with_every_verdict(found, series, verdicts, lloyd)
        centres = np.ascontiguousarray(found.centres.transpose(0, 2, 1))
        fitted = verdicts.astype(np.int64), found.labels.astype(np.int64), centres
        return cls(windows, scaler, classes, *fitted, lloyd.radius, candidates, lloyd.n_jobs)

    @cached_property
    def counts(self) -> np.ndarray:
        """Windows as (clusters, verdicts)."""
        return _counts(self.labels, self.verdicts)

    @cached_property
    def between(self) -> np.ndarray:
        """Distances between the centres."""
        return self._to_centres(Series.of(self.centres.transpose(0, 2, 1)))

    def has(self, verdict: int) -> bool:
        return verdict < self.counts.shape[1] and bool(self.counts[:, verdict].any())

    def purity(self, cluster: int, verdict: int) -> float:
        return float(self.counts[cluster, verdict] / self.counts[cluster].sum())

    def distances(self, values: np.ndarray) -> np.ndarray:
        """From raw windows to every centre."""
        return self._to_centres(self.scaler.series(values))

    def nearest_cluster(self, distances: np.ndarray, verdict: int) -> int:
        """The nearest cluster that `verdict` leads; if it leads none, the one richest in it."""
        led = np.flatnonzero(self.counts.argmax(axis=1) == verdict)
        if not len(led):
            return int((self.counts[:, verdict] / self.counts.sum(axis=1)).argmax())
        return int(led[distances[led].argmin()])

    def contrasting_cluster(self, distances: np.ndarray, verdict: int) -> int:
        """The nearest cluster that is pure in `verdict`, or else the one richest in it.

        At a first alarm the nearest that "healthy" merely leads is itself half alarms.
        """
        shares = self.counts[:, verdict] / self.counts.sum(axis=1)
        fit = np.flatnonzero(shares >= min(PURE, shares.max()))
        return int(fit[distances[fit].argmin()])

    def nearest_verdict(self, distances: np.ndarray, other_than: int) -> int | None:
        """The other verdict whose cluster is nearest, if the reference has another."""
        others = [v for v in range(self.counts.shape[1]) if v != other_than and self.has(v)]
        return min(
            others, key=lambda v: distances[self.nearest_cluster(distances, v)], default=None
        )

    def members(self, cluster: int, verdict: int) -> np.ndarray:
        return np.flatnonzero((self.labels == cluster) & (self.verdicts == verdict))

    def nearest_member(self, case: Windows, cluster: int, verdict: int) -> tuple[int, float]:
        """A position and distance: of another unit if possible, or else of another time."""
        rows, ids, ends = self.members(cluster, verdict), self.windows.unit_ids, self.windows.ends
        kinship = 4 * (self.windows.values[rows] == case.values).all(axis=(1, 2))
        own = np.ones(len(rows), bool)
        if ids is not None and case.unit_ids is not None:
            own = ids[rows].astype(str) == case.unit_ids.astype(str)[0]
            kinship = own * (kinship + 1)
        if ends is not None and case.times is not None and ends.dtype == case.times.dtype:
            starts: Any = self.windows.starts
            overlap = (starts[rows] <= case.times[0, -1]) & (ends[rows] >= case.times[0, 0])
            kinship += own & overlap
        rows = rows[kinship == kinship.min()]
        members = self.scaler.series(self.windows.values[rows])
        costs = squared_distances(
            self.scaler.series(case.values), members, self.radius, self.n_jobs
        )
        return int(rows[costs.argmin()]), float(np.sqrt(costs.min()))

    def drawn(self, cluster: int, verdict: int) -> np.ndarray:
        """An even sample of the members with this verdict, as corrected sensors."""
        rows = self.members(cluster, verdict)
        return self.scaler.corrected(self.windows.values[thinned(rows, _DRAWN)])

    def overview(self) -> Section:
        """All clusters and the choice of their number."""
        summary = (
            f"{len(self.labels):,} real windows fall into {counted(len(self.centres), 'cluster')} "
            "under dynamic time warping. The table counts the model's verdicts in each."
        )
        choice = (
            "The number with the best silhouette on a sample is chosen, among those that give "
            "every verdict a cluster that is 90% pure, or failing that a majority. A verdict left "
            "without a cluster gets one more centre."
        )
        verdicts = self.classes[: self.counts.shape[1]]
        rows = [[number, *counts] for number, counts in enumerate(self.counts.tolist())]
        table = Table(["Cluster", *map(str, verdicts)], rows, len(verdicts))
        curve = Chart("plot_choice", choice, of=self) if self.candidates else None
        return Section("The clusters", [Text(summary), table, curve])

    def _to_centres(self, series: Series) -> np.ndarray:
        centres = Series.of(self.centres.transpose(0, 2, 1))
        return np.sqrt(squared_distances(series, centres, self.radius, self.n_jobs))


def _with_every_verdict(
    found: Clustering, series: Series, verdicts: np.ndarray, lloyd: Lloyd
) -> Clustering:
    """Add a centre for each verdict that leads no cluster, if that mends it.

    Quiet classes share one cluster at any likely k, since the lively ones take all the others.
    """

    def unled(clustering: Clustering) -> np.ndarray:
        return np.setdiff1d(verdicts, _counts(clustering.labels, verdicts).argmax(axis=1))

    windows = series.steps.reshape(len(series), -1, series.channels)
    if added := [windows[verdicts == verdict].mean(axis=0) for verdict in unled(found)]:
        with suppress(IfonlyError):  # there are no more distinct shapes
            wider = lloyd.run(series, np.concatenate([found.centres, added]))
            return wider if len(unled(wider)) < len(added) else found
    return found


def _counts(labels: np.ndarray, verdicts: np.ndarray) -> np.ndarray:
    counts = np.zeros((labels.max() + 1, verdicts.max() + 1), int)
    np.add.at(counts, (labels, verdicts), 1)
    return counts


def _worst_purity(labels: np.ndarray, verdicts: np.ndarray) -> float:
    counts = _counts(labels, verdicts)
    shares = counts / counts.sum(axis=1, keepdims=True)
    return float(shares.max(axis=0)[counts.any(axis=0)].min())


def _check_work(windows: Windows, sensors: int, radius: int | None) -> None:
    """Refuse a reference that would take hours."""
    n, _, length = windows.shape
    band = length if radius is None else min(2 * radius + 1, length)
    if n * sensors * length * band > MOST_WORK:
        raise IfonlyError(
            f"{n:,} windows of {length:,} steps are too much to cluster with a band {band:,} steps "
            "wide: set a smaller radius, or give fewer windows (a larger stride)."
        )
