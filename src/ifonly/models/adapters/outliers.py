"""The outlier detectors of scikit-learn and PyOD, with their own scores and thresholds."""

from typing import Any

import numpy as np

from ifonly.errors import IfonlyError
from ifonly.models.adapters.base import comes_from
from ifonly.models.adapters.estimators import Estimator, estimator_type, steps_of
from ifonly.models.replies import Reply

# Few of PyOD's detectors state their number of features, and HBOS does not check it either.
_FITTED_PARTS = ("scaler_", "_scaler", "detector_", "neigh_", "kde_", "kpca")
_FITTED_TABLES = ("hist_", "X_train", "projections_", "cluster_centers_", "subset", "_centroids")


def detects_outliers(estimator: Any) -> bool:
    if comes_from(estimator, "pyod"):
        return True
    scores = hasattr(estimator, "decision_function") or not hasattr(estimator, "predict")
    return scores and estimator_type(estimator) == "outlier_detector"


class OutlierDetector(Estimator):
    """A detector on flattened windows or on single rows, alone or at the end of a pipeline.

    PyOD's scores are high where a window is odd. scikit-learn's are low, so their sign is turned.
    """

    rows_may_be_unnamed = True

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        *self.transformers, self.detector = steps_of(model)
        detector, name = self.detector, type(self.detector).__name__
        self.from_pyod = comes_from(detector, "pyod")
        if not hasattr(detector, "predict") or not hasattr(detector, "decision_function"):
            raise IfonlyError(
                f"This {name} cannot score new data. A LocalOutlierFactor needs novelty=True."
            )
        fitted = any(key.endswith("_") for key in vars(detector))
        if not fitted or (self.from_pyod and not hasattr(detector, "threshold_")):
            raise IfonlyError(f"This {name} is not fitted. Fit it on normal running first.")
        limit = detector.threshold_ if self.from_pyod else -getattr(detector, "offset_", 0.0)
        self.threshold = float(np.ravel(limit)[0])
        self.classes = [0, 1] if self.from_pyod else [1, -1]
        if not self.transformers:
            self.width = self.width or _width_of(detector)
        self.tails = _Tails(detector) if name in ("ECOD", "COPOD") and self.from_pyod else None
        # The libraries' own `predict` compares just this score with just this threshold.
        home = detector.predict.__module__
        by_rule = getattr(detector, "contamination", 0.1)
        usual = home == "pyod.models.base" and isinstance(by_rule, float | int)
        self.asks_labels = not (usual or home == "sklearn.ensemble._iforest")

    def __call__(self, batch: np.ndarray) -> Reply:
        inputs = self._shaped(batch)
        for transformer in self.transformers:
            inputs = transformer.transform(inputs)
        if self.from_pyod and not hasattr(self.detector, "feature_names_in_"):
            inputs = np.asarray(inputs)
        if self.tails:
            return Reply(self.tails.scores(inputs))
        labels = np.ravel(self.detector.predict(inputs.copy())) if self.asks_labels else None
        decisions = self.detector.decision_function(inputs)
        return Reply(decisions if self.from_pyod else self.threshold - decisions, labels)


class _Tails:
    """The score that ECOD or COPOD gives a row when it is asked about that row alone.

    Both rank a batch together with their training rows, so edits that are tried side by side
    would vouch for each other. Asking row by row would sort all training rows again for each.
    """

    def __init__(self, detector: Any) -> None:
        self.averages = type(detector).__name__ == "COPOD"
        self.sorted = np.sort(np.asarray(detector.X_train, float).T)
        self.mean = self.sorted.mean(1)
        self.squares, self.cubes = (((self.sorted.T - self.mean) ** p).sum(0) for p in (2, 3))

    def scores(self, rows: np.ndarray) -> np.ndarray:
        n, pairs = self.sorted.shape[1], list(zip(self.sorted, rows.T, strict=True))
        below = np.transpose([np.searchsorted(seen, new, "right") for seen, new in pairs])
        above = n - np.transpose([np.searchsorted(seen, new, "left") for seen, new in pairs])
        left, right = (-np.log((count + 1) / (n + 1)) for count in (below, above))
        both = (left + right) / 2 if self.averages else np.maximum(left, right)
        off = rows - self.mean  # the third central moment, with this row among the others
        skew = self.cubes + off**3 * n * (n - 1) / (n + 1) ** 2 - 3 * off * self.squares / (n + 1)
        return np.maximum(left * (skew <= 0) + right * (skew >= 0), both).sum(1)


def _width_of(detector: Any) -> int | None:
    widths = [
        *(getattr(getattr(detector, name, None), "n_features_in_", 0) for name in _FITTED_PARTS),
        *(getattr(getattr(detector, name, None), "shape", [0])[-1] for name in _FITTED_TABLES),
        getattr(detector, "feature_size", 0),
    ]
    return next(filter(None, widths), None)
