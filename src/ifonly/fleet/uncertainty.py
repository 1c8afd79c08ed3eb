"""How doubtful an alarm is: the model is unsure of it, or calls its look-alikes no alarm.

The model's own margin is not enough. A forest or a network that has learnt a wrong label by heart
is sure of it, and only its verdicts on similar windows of other units give that away.
"""

import numpy as np
from scipy.special import expit

from ifonly.counterfactuals.reference import Reference
from ifonly.data.windows import Windows
from ifonly.numerics.features import WindowFeatures
from ifonly.numerics.thinning import thinned

_NEIGHBOURS = 15
_MOST_WINDOWS, _MOST_SAMPLES = 4096, 2**22
_AT_ONCE = 256


class DoubtScorer:
    """Votes of the nearest real windows, by the features that tell the verdicts apart."""

    def __init__(self, reference: Reference, leads: np.ndarray) -> None:
        self._reference = reference
        most = np.clip(_MOST_SAMPLES // reference.standard[0].size, 128, _MOST_WINDOWS)
        rows = thinned(np.arange(len(leads)), most)
        ids = reference.windows.unit_ids
        self._ids = ids[rows].astype(str) if ids is not None and len(set(ids)) > 1 else None
        self._on_target = leads[rows] > 0
        features = self._features(reference.standard[rows])
        self._centre, spread = features.mean(0), features.std(0).clip(min=1e-6)
        sides = self._on_target - self._on_target.mean()
        telling = np.square(sides @ (features - self._centre) / spread / len(rows))
        self._weights = telling / spread / (telling.max() or 1)
        self._points = (features - self._centre) * self._weights

    def __call__(self, alarms: Windows, leads: np.ndarray) -> np.ndarray:
        """From 0 to 1, for windows whose `leads` are not positive."""
        votes, norms = [np.zeros(0)], np.square(self._points).sum(1)
        count = min(_NEIGHBOURS, len(self._points) // 4 + 1)
        for batch in alarms.batches(_AT_ONCE):
            features = self._features(self._reference.standardise(batch.values))
            away = norms - 2 * ((features - self._centre) * self._weights) @ self._points.T
            if self._ids is not None and batch.unit_ids is not None:
                away[batch.unit_ids.astype(str)[:, None] == self._ids] = np.inf
            nearest = np.argpartition(away, count - 1, axis=1)[:, :count]
            votes.append(self._on_target[nearest].mean(1))
        return (expit(leads) + np.concatenate(votes)) / 1.5

    def _features(self, standard: np.ndarray) -> np.ndarray:
        return WindowFeatures(standard.shape[2]).compute(standard[:, ~self._reference.fixed])
