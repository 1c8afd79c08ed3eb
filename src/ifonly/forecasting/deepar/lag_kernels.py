"""The running averages' inner loops. Each row of `forms` is a filter's lag, decay and period."""

import numpy as np

from ifonly.numerics.compiling import compiled


@compiled
def add_mixed_sums(
    total: np.ndarray, values: np.ndarray, shares: np.ndarray, forms: np.ndarray
) -> None:
    """Add each filter's sums of `values` (series, steps, columns), times its `shares`, to `total`.

    `shares` is (series, steps, filters).
    """
    series, steps, columns = values.shape
    sums = np.zeros((steps, columns), values.dtype)
    for i in range(series):
        for k in range(len(forms)):
            lag, decay, period = int(forms[k, 0]), forms[k, 1], int(forms[k, 2])
            for t in range(lag, steps):
                share, fade = shares[i, t, k], decay if t - period >= lag else np.float32(0)
                new, old, now = values[i, t - lag], sums[max(t - period, 0)], sums[t]
                out = total[i, t]
                for c in range(columns):
                    value = new[c] + fade * old[c]
                    now[c] = value if abs(value) > 1e-20 else 0  # subnormal numbers are slow
                    out[c] += share * value


@compiled
def all_sums(values: np.ndarray, forms: np.ndarray) -> np.ndarray:
    """Each filter's sums of `values` (series, steps), as (series, steps, filters)."""
    series, steps = values.shape
    sums = np.zeros((series, steps, len(forms)))
    lags, periods = forms[:, 0].astype(np.intp), forms[:, 2].astype(np.intp)
    for i in range(series):
        for t in range(steps):
            for k in range(len(forms)):
                if t >= lags[k]:
                    old = sums[i, t - periods[k], k] if t >= periods[k] else 0.0
                    sums[i, t, k] = values[i, t - lags[k]] + forms[k, 1] * old
    return sums
