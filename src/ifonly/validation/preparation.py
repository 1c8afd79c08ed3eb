"""scikit-learn transformers for series. None reads a later row than the one it writes.

They take a table or an array whose rows are in time order, and give a table with the same rows.
For many series, index the table by (unit, time): no value then crosses from one unit to another.
"""

from collections.abc import Iterable
from itertools import islice
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from ifonly.data.names import one_or_many
from ifonly.errors import IfonlyError, check_count, listing, match_name

STATISTICS = ("mean", "std", "min", "max", "median")
MOST_LAGS, FURTHEST_LAG = 2000, 1_000_000


def lag_steps(lags: int | Iterable[int], nearest: int = 1) -> list[int]:
    """`lags` as a sorted list: a count runs back from `nearest`."""
    if not isinstance(lags, Iterable):
        check_count("lags", lags, 0)
        lags = range(nearest, nearest + lags)
    steps = list(islice(lags, MOST_LAGS + 1))
    for step in steps:
        check_count("a lag", step, 1)
        if len(steps) > MOST_LAGS or step > FURTHEST_LAG:
            raise IfonlyError(
                f"The limit is {MOST_LAGS:,} lags, up to {FURTHEST_LAG:,} steps back: "
                "choose fewer or nearer ones, or resample."
            )
        if step < nearest:
            raise IfonlyError(
                f"Lag {step} is not yet known {nearest} steps ahead: use lags of {nearest} or more."
            )
    return sorted({int(step) for step in steps})


class Step(TransformerMixin, BaseEstimator):
    """What the preparation steps share."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from training rows, if the step learns anything."""
        self.columns_ = _table(X).columns
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        """The prepared table."""
        return self._apply(_table(X))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The columns that `transform` gives."""
        columns = self.columns_ if input_features is None else input_features
        return self._apply(pd.DataFrame(0.0, [0], columns)).columns.to_numpy(object)

    def _apply(self, table: pd.DataFrame) -> pd.DataFrame:
        raise NotImplementedError


class Lags(Step):
    """Replace each column by its earlier values, named like `y_lag1`.

    `lags` is a count or a list of steps. Rows with too little past hold NaN.
    """

    def __init__(self, lags: int | Iterable[int] = 10) -> None:
        self.lags = lags

    def _apply(self, table: pd.DataFrame) -> pd.DataFrame:
        series = _series(table)
        shifted = [series.shift(lag).add_suffix(f"_lag{lag}") for lag in lag_steps(self.lags)]
        return pd.concat([table[[]], *shifted], axis=1)


class PercentChange(Step):
    """Each value's change from the mean of the `window - 1` before it; 0.05 is 5%."""

    def __init__(self, window: int = 20) -> None:
        self.window = window

    def _apply(self, table: pd.DataFrame) -> pd.DataFrame:
        check_count("The window of a percent change", self.window, 2)
        before = _trailing(_series(table).shift(), self.window - 1, "mean")
        return (table - before) / before.where(before != 0).abs()


class ReplaceOutliers(Step):
    """Replace values that lie more than `threshold` standard deviations from the usual level.

    The usual level, which also takes their place, is the median of the `window` values before.
    With `window=None` it is the training rows' mean and they become the training median, which
    suits only a series without a trend. On/off columns are left alone.
    """

    spread_: pd.DataFrame
    mean_: pd.DataFrame
    median_: pd.DataFrame

    def __init__(self, threshold: float = 3.0, window: int | None = 20) -> None:
        self.threshold = threshold
        self.window = window

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each series' spread from training rows."""
        if not (isinstance(self.threshold, Real) and float(self.threshold) > 0):
            raise IfonlyError(f"The outlier threshold is {self.threshold!r}: give one above 0.")
        table = _table(X)
        self.columns_ = table.columns
        by_unit = table.groupby(_units(table))
        offsets = table if self.window is None else table - self._level(table)
        self.spread_ = offsets.groupby(_units(table)).std(ddof=0).where(by_unit.nunique() > 2)
        self.mean_, self.median_ = by_unit.mean(), by_unit.median()
        return self

    def _level(self, table: pd.DataFrame) -> pd.DataFrame:
        check_count("The window of outlier replacement", self.window, 1)
        return _trailing(_series(table).shift(), self.window or 1, "median", least=1)

    def _apply(self, table: pd.DataFrame) -> pd.DataFrame:
        def by_row(learnt: pd.DataFrame) -> pd.DataFrame:
            return learnt.reindex(_units(table)).set_axis(table.index)

        if self.window is None:
            level, replacement = by_row(self.mean_), by_row(self.median_)
        else:
            level = replacement = self._level(table)
        return table.mask(
            (table - level).abs() > self.threshold * by_row(self.spread_), replacement
        )


class FillGaps(Step):
    """Carry the last value over at most `limit` missing steps. Interpolation would look ahead."""

    def __init__(self, limit: int = 3) -> None:
        self.limit = limit

    def _apply(self, table: pd.DataFrame) -> pd.DataFrame:
        check_count("The limit of gap filling", self.limit, 1)
        return _series(table).ffill(limit=self.limit)


class Smooth(Step):
    """Replace each value by the mean of the `window` steps that end with it."""

    def __init__(self, window: int = 5) -> None:
        self.window = window

    def _apply(self, table: pd.DataFrame) -> pd.DataFrame:
        check_count("The window of smoothing", self.window, 2)
        return _trailing(table, self.window, "mean", least=1).where(table.notna())


class Rolling(Step):
    """Add statistics of the `window` steps that end with each row, named like `y_mean7`.

    `statistics` may hold "mean", "std", "min", "max" and "median".
    """

    def __init__(self, window: int = 7, statistics: Iterable[str] = ("mean", "std")) -> None:
        self.window = window
        self.statistics = statistics

    def _apply(self, table: pd.DataFrame) -> pd.DataFrame:
        check_count("The window of rolling features", self.window, 2)
        asked = one_or_many(self.statistics)
        names = [STATISTICS[match_name(name, STATISTICS, "statistic")] for name in asked]
        added = [
            _trailing(table, self.window, name).add_suffix(f"_{name}{self.window}")
            for name in names
        ]
        return pd.concat([table, *added], axis=1)


def _table(X: Any) -> pd.DataFrame:
    table = pd.DataFrame(X)
    try:
        return table.astype(float)
    except (TypeError, ValueError) as error:
        others = [name for name, dtype in table.dtypes.items() if dtype.kind not in "biuf"]
        raise IfonlyError(
            f"{listing(others)} must hold numbers: put times and unit ids in the index."
        ) from error


def _units(table: pd.DataFrame) -> Any:
    return table.index.get_level_values(0) if table.index.nlevels > 1 else np.zeros(len(table), int)


def _stretches(table: pd.DataFrame) -> list[Any]:
    """The keys that tell unbroken series apart: every level of the index but the last."""
    levels = range(table.index.nlevels - 1)
    return [np.asarray(table.index.codes[level]) for level in levels] or [_units(table)]


def _series(table: pd.DataFrame) -> Any:
    return table.groupby(_stretches(table), sort=False)


def _trailing(
    table: pd.DataFrame, window: int, statistic: str, least: int | None = None
) -> pd.DataFrame:
    rows = table.reset_index(drop=True).groupby(_stretches(table), sort=False)
    rolled = getattr(rows.rolling(window, min_periods=least), statistic)()
    return rolled.set_axis(rolled.index.get_level_values(-1)).sort_index().set_axis(table.index)
