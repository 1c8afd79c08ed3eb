"""The lags that the model reads: running averages of the past, at several speeds and by season.

Averages weigh each step by how much it tells, so gaps and small counts need no special case.
"""

import numpy as np

from ifonly.forecasting.deepar.lag_kernels import add_mixed_sums, all_sums
from ifonly.forecasting.responses.filters import LagFilter

_SHRINK = 0.25  # weight of the level in each faster average
_OPENING = 0.03  # weight of the whole series' mean in the level, which needs a start


def lag_filters(seasons: list[int]) -> list[LagFilter]:
    """The level, then the faster averages that are measured against it."""
    plain = [(1, 0.995, 1), (1, 0, 1), (2, 0, 1), (1, 0.55, 1), (1, 0.8, 1), (1, 0.95, 1)]
    seasonal = [form for s in seasons for form in [(s, 0, 1), (s, 0.85, s), (s + 1, 0.85, s)]]
    return [LagFilter(*form) for form in plain + seasonal]


def stacked_sums(lags: list[LagFilter], values: np.ndarray) -> np.ndarray:
    """(series, steps) to (series, steps, lags)."""
    return all_sums(np.ascontiguousarray(values, float), _forms(lags))


def averages(sums: np.ndarray, weights: np.ndarray, opening: np.ndarray) -> np.ndarray:
    """From sums of weighted values and of weights, with lags on the last axis."""
    level = (sums[..., 0] + _OPENING * opening) / (weights[..., 0] + _OPENING)
    return (sums + _SHRINK * level[..., None]) / (weights + _SHRINK)


def absorbed(
    lags: list[LagFilter], columns: np.ndarray, weight: np.ndarray, mix: np.ndarray
) -> np.ndarray:
    """How much of each column (series, steps, columns) a `mix` of its averages takes up.

    This is `averages(...) @ mix`, without holding every average of every column at once.
    """
    weights = stacked_sums(lags, weight).astype(np.float32)
    weighted = np.multiply(columns, weight[..., None], dtype=np.float32, order="C")
    opening = weighted.sum(1, keepdims=True) / weight.sum(1, dtype=np.float32)[:, None, None]
    shares = mix.astype(np.float32)[:, None] / (weights + _SHRINK)
    to_level = _SHRINK * shares.sum(-1, keepdims=True) / (weights[..., :1] + _OPENING)
    shares[..., :1] += to_level
    total = to_level * _OPENING * opening
    add_mixed_sums(total, weighted, np.ascontiguousarray(shares), _forms(lags).astype(np.float32))
    return total


def _forms(lags: list[LagFilter]) -> np.ndarray:
    return np.array([[lag.lag, lag.decay, lag.period] for lag in lags], float)
