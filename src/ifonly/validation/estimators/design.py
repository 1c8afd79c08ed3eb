"""What a model is shown for each time that it must predict."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from ifonly.backtesting.steps import take
from ifonly.errors import IfonlyError, listing
from ifonly.validation.estimators.series import AuditedSeries
from ifonly.validation.preparation import ReplaceOutliers, Step

INPUT_COLUMNS = 24  # that lagged inputs share, so that a wide table does not swamp the model
MOST_FEATURES = 2000
MOST_CELLS = 200_000_000


class LagFeature(NamedTuple):
    """One column of the design: `column` of the prepared table, `lag` steps before the target."""

    column: str
    lag: int
    source: str
    """The user's column that it was made from."""

    @property
    def name(self) -> str:
        return f"{self.column}_lag{self.lag}" if self.lag else self.column


class Design:
    """The rows that can be predicted, in time order, and their features."""

    def __init__(
        self, series: AuditedSeries, lags: list[int], horizon: int, prepare: Sequence[Step] = ()
    ) -> None:
        self.series, self.lags, self.horizon, self.prepare = series, lags, horizon, prepare
        self._learns = any(isinstance(step, ReplaceOutliers) for step in prepare)
        prepared, _ = self._prepared(np.ones(len(series.target), bool))
        self.features = self._features(prepared)
        self.names = pd.Index([feature.name for feature in self.features])
        _check_size(self.names, len(prepared))

        rows = np.flatnonzero(~np.isnan(series.target))
        usable = ~np.isnan(series.last_known(series.target, rows, horizon))
        for feature in self.features:
            if feature.source == series.name:
                earlier = series.earlier(rows, feature.lag)
                usable &= ~np.isnan(take(prepared[feature.column].to_numpy(), earlier))
        self.rows = rows[usable][np.argsort(series.ticks[rows[usable]], kind="stable")]
        self.ticks, self.actual = series.ticks[self.rows], series.target[self.rows]
        self.times = series.times[self.rows]
        self._matrix = self._lagged(prepared)

    def examples(self, train: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """Features and labels of every row, with all that is learnt taken from `train` alone."""
        matrix, labels = self._matrix, self.actual
        if self._learns:
            seen = np.zeros(len(self.series.target), bool)
            seen[self.rows[train]] = True
            prepared, cleaned = self._prepared(seen)
            matrix, labels = self._lagged(prepared), cleaned[self.rows]
        if (holes := np.isnan(matrix)).any():
            known = np.maximum((~holes[train]).sum(axis=0), 1)
            matrix = np.where(holes, np.nansum(matrix[train], axis=0) / known, matrix)
        return matrix, labels

    def left_out(self) -> Iterator[str]:
        """Notes on the rows that gaps and missing values cost. Each unit's first lack any past."""
        series = self.series
        firsts = pd.Series(self.rows).groupby(series.units[self.rows]).min()
        firsts = firsts.reindex(range(series.units.max() + 1))
        if absent := int(firsts.isna().sum()):
            yield f"Left out {absent:,} of the series, which are too short for the lags."
        later = np.arange(len(series.units)) >= firsts.to_numpy()[series.units]
        if lost := int((later & ~np.isnan(series.readings)).sum()) - len(self.rows):
            yield (
                f"Left out {lost:,} of {lost + len(self.rows):,} rows, whose lags fall in a gap or "
                "on a missing value. Filling gaps would keep more."
            )

    def _prepared(self, seen: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
        """The target and lagged inputs after preparation, and the labels to train on."""
        series = self.series
        table = series.inputs.copy(deep=False)
        table.insert(0, series.name, series.target)
        if not self.prepare:
            return table, series.target
        table = table.set_axis(series.stretches())
        labels = table[[series.name]]
        for step in self.prepare:
            table = clone(step).fit(table[seen]).transform(table)
            # Smoothed labels would teach the model another task; cleaned ones teach the same.
            if isinstance(step, ReplaceOutliers):
                labels = clone(step).fit(labels[seen]).transform(labels)
        return table, labels.to_numpy()[:, 0]

    def _features(self, prepared: pd.DataFrame) -> list[LagFeature]:
        series, inputs = self.series, list(self.series.inputs)
        sources = [series.name, *inputs]
        input_lags = self.lags[: max(INPUT_COLUMNS // max(len(inputs), 1), 1)]
        features = [LagFeature(series.name, lag, series.name) for lag in self.lags]
        features += [LagFeature(name, lag, name) for name in inputs for lag in input_lags]
        # A step adds whole copies of the table, so added columns repeat the sources' order.
        features += [
            LagFeature(name, self.horizon, sources[place % len(sources)])
            for place, name in enumerate(prepared.columns[len(sources) :])
        ]
        return features + [LagFeature(name, 0, name) for name in series.known]

    def _lagged(self, prepared: pd.DataFrame) -> np.ndarray:
        series = self.series
        matrix = np.empty((len(self.rows), len(self.features)), order="F")
        for lag in sorted({feature.lag for feature in self.features}):
            earlier = series.earlier(self.rows, lag)
            for place, feature in enumerate(self.features):
                if feature.lag == lag:
                    values = (prepared if lag else series.known)[feature.column]
                    if feature.source != series.name and values.hasnans:
                        values = values.groupby(series.units).ffill()
                    matrix[:, place] = take(values.to_numpy(), earlier)
        return matrix


def _check_size(names: pd.Index, rows: int) -> None:
    if names.empty:
        raise IfonlyError("The model would see nothing: ask for lags, or name known columns.")
    if len(names) > MOST_FEATURES or len(names) * rows > MOST_CELLS:
        raise IfonlyError(
            f"{rows:,} rows of {len(names):,} features pass the limit of {MOST_FEATURES:,} "
            f"features or {MOST_CELLS:,} values: use fewer lags, inputs or rows."
        )
    if (twice := names.duplicated()).any():
        raise IfonlyError(
            f"Two features would be named {listing(names[twice])}: rename that column."
        )
