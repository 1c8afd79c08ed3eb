"""How a series and a model's errors move over time: memory and stationarity."""

import warnings

import numpy as np
import pandas as pd

from ifonly.backtesting.steps import take
from ifonly.numerics.thinning import thinned
from ifonly.validation.estimators.design import Design
from ifonly.validation.estimators.scores import OutOfSample

TESTED_POINTS = 5000


def autocorrelations(tested: OutOfSample) -> pd.DataFrame:
    """Of the target, and of the errors, within units and not across gaps."""
    design, series = tested.design, tested.design.series
    values = pd.DataFrame({"target": series.target, "errors": np.nan})
    values.loc[design.rows[tested.rows], "errors"] = tested.errors
    latest = np.arange(len(values))[-100_000:]
    centred = (values - values.groupby(series.units).transform("mean")).fillna(0).to_numpy()
    lags = pd.RangeIndex(min(max(len(design.lags), 30), len(values) // 3) + 1, name="lag")
    sums = []
    for lag in lags:
        earlier = series.earlier(latest, lag)
        sums.append((centred[latest] * centred[earlier])[earlier >= 0].sum(axis=0))
    table = pd.DataFrame(sums, lags, values.columns)
    return (table / table.iloc[0]).iloc[1:]


def lag_pairs(design: Design) -> pd.DataFrame:
    """A sample of the target, in column 0, beside its values at the nearest and furthest lag."""
    series, places = design.series, thinned(design.rows, 400)
    lags = [0, design.horizon, max([*design.lags, design.horizon + 1])]
    return pd.DataFrame({lag: take(series.target, series.earlier(places, lag)) for lag in lags})


def stationarity(tested: OutOfSample) -> pd.DataFrame:
    """p-values of ADF, which doubts a unit root when small, and KPSS, which doubts a fixed mean."""
    series = tested.design.series
    longest = series.target[series.units == np.bincount(series.units).argmax()]
    by_time = pd.Series(tested.errors).groupby(tested.ticks).mean().to_numpy()
    tests = {"target": _unit_root_tests(longest), "errors": _unit_root_tests(by_time)}
    return pd.DataFrame.from_dict(tests, orient="index", columns=["ADF", "KPSS"])


def _unit_root_tests(values: np.ndarray) -> tuple[float, float]:
    from statsmodels.tsa.stattools import adfuller, kpss

    values = thinned(values[~np.isnan(values)], TESTED_POINTS)
    if len(values) < 30 or not np.ptp(values) > 0:
        return np.nan, np.nan
    values = (values - values.mean()) / values.std()
    lags = int(len(values) ** (1 / 3))
    # A line or a pure wave follows exactly from its own lags, and leaves nothing to test.
    moves = np.lib.stride_tricks.sliding_window_view(np.diff(values), lags + 1)
    if np.linalg.matrix_rank(moves - moves.mean(axis=0), tol=1e-7) <= lags:
        return np.nan, np.nan
    with warnings.catch_warnings(action="ignore"):  # KPSS warns at the ends of its table
        return float(adfuller(values, lags, autolag=None)[1]), float(kpss(values)[1])
