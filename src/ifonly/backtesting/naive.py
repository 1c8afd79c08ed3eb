"""Forecasts that need no model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ifonly.backtesting.steps import StepIndex, take


def naive_forecasts(
    index: StepIndex,
    values: np.ndarray,
    rows: np.ndarray,
    horizon: int,
    periods: Sequence[int],
    step: str,
) -> dict[str, np.ndarray]:
    """By name, what could be said of `rows` from the `values` known `horizon` steps before."""
    sums = pd.DataFrame({"total": np.nan_to_num(values), "count": ~np.isnan(values)})
    sums = sums.astype(float).groupby(index.units).cumsum()
    means = (sums["total"] / sums["count"]).to_numpy()
    forecasts = {
        "the last value": index.last_known(values, rows, horizon),
        "the mean so far": take(means, index.earlier(rows, horizon, exactly=False)),
    }
    for period in periods:
        name = f"the seasonal naive rule ({period} {step}s)"
        forecasts[name] = seasonal_naive(index, values, rows, horizon, period)
    return forecasts


def seasonal_naive(
    index: StepIndex, values: np.ndarray, rows: np.ndarray, horizon: int | np.ndarray, period: int
) -> np.ndarray:
    """The value a whole number of periods before each row or, where that is missing, the last."""
    repeated = take(values, index.earlier(rows, period * -(-horizon // period)))
    return np.where(np.isnan(repeated), index.last_known(values, rows, horizon), repeated)
