"""The inner loop of drawing small counts."""

import numpy as np

from ifonly.numerics.compiling import compiled


@compiled(error_model="numpy")
def count_up(share: np.ndarray, mean: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
    """The negative binomial's exact quantiles, by adding up probabilities from zero."""
    counts = np.zeros(len(share))
    for i in range(len(share)):
        mass = np.exp(-np.log1p(dispersion[i] * mean[i]) / dispersion[i])
        rest, ratio = min(share[i], 1 - 1e-7) - mass, mean[i] / (1 + dispersion[i] * mean[i])
        count = 0.0
        while rest > 0:
            mass *= ratio * (1 + dispersion[i] * count) / (count + 1)
            rest -= mass
            count += 1
        counts[i] = count
    return counts
