"""A detector: a score that is high where a window is odd, and the threshold of its alarm."""

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ifonly.data.windows import BATCH_SAMPLES, Windows
from ifonly.errors import IfonlyError
from ifonly.models.outputs import ALARM, NORMAL
from ifonly.models.replies import checked
from ifonly.models.signature import Signature, values_of


class Detector:
    """Any anomaly score with its threshold, as a model that says "normal" or "alarm".

    Parameters
    ----------
    score
        A function from windows as (n, channels, time) to one number each. High is odd. For another
        axis order, give the explainer a `layout`.
    threshold
        A score above it is an alarm.

    Attributes
    ----------
    signature
        The channels, length and step that it takes. Only a detector from `train` knows them.
    """

    signature = Signature()

    def __init__(self, score: Callable[[np.ndarray], Any], threshold: float) -> None:
        if not callable(score):
            raise IfonlyError(
                f"The score is a {type(score).__name__}. Give a function of a batch of windows. "
                "A detector from scikit-learn or PyOD needs no wrapping: use it as it is."
            )
        self._score, self.threshold = score, checked_threshold(threshold)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(threshold={self.threshold:.4g})"

    def score(self, windows: Windows | ArrayLike) -> np.ndarray:
        """One score for each window, given as Windows or as (n, channels, time)."""
        given = (
            self.signature.arrange(windows) if isinstance(windows, Windows) else np.asarray(windows)
        )
        if len(given.shape) < 2:
            raise IfonlyError(f"Give windows as (n, channels, time), not as {given.shape}.")
        if self.signature.channels:
            self.signature.check_shape(given.shape)
        scores = np.empty(len(given))
        rows = max(BATCH_SAMPLES // max(int(np.prod(given.shape[1:])), 1), 1)
        for start in range(0, len(given), rows):
            batch = values_of(given[start : start + rows])
            outputs = checked(self._score(batch), len(batch))
            if outputs.shape[1] > 1 or outputs.dtype.kind not in "fiub":
                raise IfonlyError(
                    f"The score gave {outputs.shape[1]} of {outputs.dtype} for each window. Have "
                    "it return one number each, such as the mean or the largest."
                )
            scores[start : start + rows] = outputs[:, 0]
        return scores

    def predict(self, windows: Windows | ArrayLike) -> np.ndarray:
        """For each window, "alarm" if its score is above the threshold, or else "normal"."""
        return np.where(self.score(windows) > self.threshold, ALARM, NORMAL)


def checked_threshold(threshold: Any) -> float:
    limit = threshold.item() if getattr(threshold, "shape", None) in ((), (1,)) else threshold
    if not isinstance(limit, numbers.Real) or not np.isfinite(float(limit)):
        raise IfonlyError(
            f"The threshold is {threshold!r}. Give one finite number, such as a high quantile of "
            "the scores of normal running."
        )
    return float(limit)
