"""A second opinion that no method may ask: would another kind of classifier agree with an edit?"""

import numpy as np
from scipy.fft import rfft
from sklearn.ensemble import ExtraTreesClassifier

from ifonly.counterfactuals.reference import Reference
from ifonly.counterfactuals.target_region import ON_TARGET, TargetRegion
from ifonly.numerics.thinning import thinned

_INTERVALS, _TREES = 8, 100
_MOST_WINDOWS, _MOST_SAMPLES = 500, 2**21  # of each verdict
_FEWEST_WINDOWS = 4


class Witness:
    """Trees on the quantiles of random stretches of each channel, its steps and its spectrum.

    It learns the model's verdicts on the reference, and shares nothing with the search. It has no
    opinion where the reference holds hardly any windows off target, or on it.
    """

    def __init__(self, reference: Reference, region: TargetRegion) -> None:
        self._reference, self._trees, sides = reference, None, region.sides
        on_target = np.count_nonzero(sides == ON_TARGET)
        if min(on_target, len(sides) - on_target) >= _FEWEST_WINDOWS:
            most = np.clip(_MOST_SAMPLES // reference.standard[0].size, 32, _MOST_WINDOWS)
            members = (np.flatnonzero(sides == side) for side in np.unique(sides))
            rows = np.concatenate([thinned(own, most) for own in members])
            self._trees = ExtraTreesClassifier(_TREES, random_state=0)
            self._trees.fit(_quantiles(reference.standard[rows]), sides[rows])

    def agrees(self, window: np.ndarray | None) -> float:
        """1 if it puts a raw (channels, time) window on target, 0 if not, NaN with no opinion."""
        if self._trees is None:
            return np.nan
        if window is None:
            return 0.0
        features = _quantiles(self._reference.standardise(window)[None])
        return float(self._trees.predict(features)[0] == ON_TARGET)


def _quantiles(windows: np.ndarray) -> np.ndarray:
    rng, features = np.random.default_rng(0), []
    for view in (windows, np.diff(windows), np.abs(rfft(windows))):
        length = view.shape[2]
        for width in (length, *rng.integers(1, length + 1, _INTERVALS - 1)):
            start = rng.integers(length - width + 1)
            features += list(np.quantile(view[..., start : start + width], [0.1, 0.5, 0.9], axis=2))
    return np.concatenate(features, axis=1)
