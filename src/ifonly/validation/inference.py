"""Intervals that hold when neighbouring rows, and series at one time, depend on each other.

Long-run variances use the equal-weighted cosine estimator of Lazarus, Lewis, Stock and Watson
(2018). It is a HAC estimator whose error follows Student's t, so its intervals keep their level
in short series, where Newey and West's with normal quantiles fall short.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.fft import dct
from scipy.special import stdtrit

from ifonly.numerics.thinning import thinned

MOST_BINS = 2000


def bin_starts(ticks: np.ndarray, most: int = MOST_BINS) -> np.ndarray:
    """Where each of at most `most` runs of rows begins. Rows of one time stay together."""
    starts = np.flatnonzero(np.diff(ticks, prepend=ticks[0] - 1))
    return thinned(starts, most)


@dataclass(frozen=True)
class Uncertainty:
    """The covariance of some estimates, and degrees of freedom for all of them or for each."""

    covariance: np.ndarray
    freedom: Any

    @classmethod
    def of_sums(cls, terms: np.ndarray, ticks: np.ndarray, horizon: int) -> "Uncertainty":
        """Of the column sums of `terms`, (rows, estimates), whose rows are in time order.

        With a `horizon` of 0, the ticks number groups that are independent of each other.
        """
        binned = np.add.reduceat(terms, bin_starts(ticks))
        freedom = len(binned) - 1
        if horizon:  # forecasts that overlap are alike, and leave fewer independent stretches
            stretches = (ticks[-1] - ticks[0]) / (3 * horizon)
            freedom = max(int(min(0.4 * len(binned) ** (2 / 3), stretches)), 1)
        waves = dct(binned, norm="ortho", axis=0)[1 : freedom + 1]
        if not len(waves):
            return cls(np.full((terms.shape[1],) * 2, np.inf), 1)
        return cls(waves.T @ waves * len(binned) / freedom, freedom)

    @property
    def errors(self) -> np.ndarray:
        """Standard errors."""
        return np.sqrt(np.diag(self.covariance).clip(0))

    @property
    def margins(self) -> np.ndarray:
        """Half the width of each 95% interval."""
        return self.errors * stdtrit(self.freedom, 0.975)


class LeastSquares:
    """The linear fit that a stretch of rows supports, whatever model is under audit."""

    def __init__(self, features: np.ndarray, target: np.ndarray) -> None:
        self.standard = features - features.mean(axis=0)
        spread = np.sqrt(np.einsum("ij,ij->j", self.standard, self.standard) / len(target))
        self.scale = np.where(np.ptp(features, axis=0) > 0, spread, np.inf)
        self.standard /= self.scale
        self.centred = target - target.mean()
        self.gram, self.moments = self.standard.T @ self.standard, self.centred @ self.standard
        sizes, axes = np.linalg.eigh(self.gram)
        kept = sizes > 1e-11 * len(target)
        self.inverse = axes[:, kept] / sizes[kept] @ axes[:, kept].T
        self.identified = (axes[:, ~kept] ** 2).sum(axis=1) < 1e-6
        self.spare_rows = len(target) - 1 - int(kept.sum())
        self.weights = self.inverse @ self.moments
        self.residuals = self.centred - self.standard @ self.weights

    @property
    def coefficients(self) -> np.ndarray:
        """In the data's units."""
        return self.weights / self.scale

    def uncertainty(self, ticks: np.ndarray, horizon: int) -> Uncertainty:
        """Of `coefficients`. It means nothing for those that are not `identified`."""
        pulls = self.standard @ self.inverse
        leverage = np.einsum("ij,ij->i", pulls, self.standard) + 1 / len(ticks)
        # A fit bends towards its own rows, so each counts with the error it would have left out.
        pulls *= (self.residuals / np.maximum(1 - leverage, 0.01))[:, None]
        pulls /= self.scale
        spread = Uncertainty.of_sums(pulls, ticks, horizon)
        # Satterthwaite's rule: if a few stretches hold most of the variance, fewer of them count.
        stretches = bin_starts(ticks, int(spread.freedom))
        shares = np.add.reduceat(np.square(pulls, out=pulls), stretches) + 1e-300
        counted = 1 / ((shares / shares.sum(axis=0)) ** 2).sum(axis=0)
        return Uncertainty(spread.covariance, np.maximum(counted, min(spread.freedom, 3)))

    def unexplained(self, columns: np.ndarray) -> float:
        """The variance of the target that is left by the features in the mask `columns`."""
        gram, moments = self.gram[np.ix_(columns, columns)], self.moments[columns]
        explained = moments @ np.linalg.pinv(gram, rtol=1e-12, hermitian=True) @ moments
        total = self.centred @ self.centred
        return max(total - explained, 1e-10 * total) / max(len(self.centred) - 1 - len(gram), 1)
