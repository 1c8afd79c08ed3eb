"""k-means under dynamic time warping."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted

from ifonly.errors import check_count
from ifonly.numerics.dtw import check_channels, squared_distances
from ifonly.numerics.lloyd import Lloyd, cluster_counts, generator
from ifonly.numerics.series import Layout, read_series, unwrapper


class DTWKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """k-means with DTW distances, k-means++ starts and DTW barycentres as centres.

    It takes the same series as `dtw_distances`. Channels are not rescaled.

    Parameters
    ----------
    n_clusters
        A number, a list of numbers to choose from by the DTW silhouette of up to 1,000 series,
        or "auto", which chooses among 2 to 16.
    radius
        The Sakoe-Chiba band of every distance, average and silhouette; None sets no limit.
    n_init
        Starts to try. The one with the least inertia is kept.
    max_iter, tol
        A start ends after `max_iter` rounds, or once a round lowers the inertia by less than the
        share `tol`.
    random_state
        An integer gives the same clusters each time.
    n_jobs
        Threads; -1 uses every core. The result does not depend on it.
    layout
        "channels_last" for arrays of (n, time, channels), as tslearn has them.

    Attributes
    ----------
    cluster_centers_
        (clusters, channels, time) or as `layout` says, as long as the longest series.
    labels_
        Each series' nearest centre. No cluster is empty.
    inertia_
        The sum of squared distances to those centres.
    n_clusters_, silhouettes_
        The number of clusters, and the silhouette of each number that was tried, if any was.
    n_iter_
        The rounds that the kept start took.
    """

    def __init__(
        self,
        n_clusters: int | Sequence[int] | str = "auto",
        *,
        radius: int | None = None,
        n_init: int = 1,
        max_iter: int = 100,
        tol: float = 3e-4,
        random_state: Any = None,
        n_jobs: int = -1,
        layout: Layout = "channels_first",
    ) -> None:
        self.n_clusters = n_clusters
        self.radius = radius
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.layout = layout

    def fit(self, X: Any, y: Any = None) -> "DTWKMeans":
        """Cluster the series of `X`."""
        self._unwrapped = unwrapper(X)
        series = read_series(self._unwrapped(X), "X", self.layout)
        lloyd = Lloyd(self.radius, self.n_jobs, self.max_iter, self.tol)
        check_count("n_init", self.n_init, 1)
        rng = generator(self.random_state)
        counts = cluster_counts(self.n_clusters, len(series))
        trials = lloyd.trials(series, counts, rng)[1] if len(counts) > 1 else {}
        k = max(trials, key=lambda k: trials[k].silhouette) if trials else counts[0]
        starts = [trials[k].centres] if trials else []
        starts += [lloyd.seeds(series, k, rng) for _ in range(self.n_init - len(starts))]
        best = min((lloyd.run(series, start) for start in starts), key=lambda run: run.inertia)
        self.cluster_centers_ = best.centres.swapaxes(1, 1 if self.layout == "channels_last" else 2)
        self.labels_, self.inertia_, self.n_iter_ = best.labels, best.inertia, best.rounds
        self.n_clusters_ = self._n_features_out = k
        self.silhouettes_ = {k: trial.silhouette for k, trial in trials.items()}
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The DTW distance from each series to each centre."""
        return np.sqrt(self._costs(X))

    def predict(self, X: Any) -> np.ndarray:
        """Each series' nearest centre."""
        return self._costs(X).argmin(axis=1)

    def score(self, X: Any, y: Any = None) -> float:
        """The inertia of `X`, negated so that more is better."""
        return -float(self._costs(X).min(axis=1).sum())

    def _costs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        series = read_series(self._unwrapped(X), "X", self.layout)
        centres = read_series(self.cluster_centers_, "the centres", self.layout)
        check_channels(centres.channels, series.channels)
        return squared_distances(series, centres, self.radius, self.n_jobs)
