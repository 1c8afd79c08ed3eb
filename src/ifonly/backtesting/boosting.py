"""Gradient boosting on lags and covariates: the rival that a forecaster has to beat."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

from ifonly.backtesting.steps import StepIndex, take
from ifonly.data.panel import Panel
from ifonly.data.roles import NO_UNIT
from ifonly.errors import IfonlyError

_MOST_EXAMPLES, _LEAST_EXAMPLES = 60_000, 20
_SPANS = (4, 13, 52)  # of the running means, in rows


class PointForecast(NamedTuple):
    ids: np.ndarray
    samples: np.ndarray  # (series, 1, horizon)


@dataclass
class GradientBoosting:
    """One model for all series and all steps ahead, which forecasts the median. A `Forecaster`.

    It sees the last values, their running means and the value a season before, all over the series'
    own level; each covariate, its change, and its distance from its usual value; and the calendar.
    """

    horizon: int
    target: Any = "y"
    time: Any = "ds"
    unit: Any = "unique_id"
    covariates: Sequence[Any] = ()
    season: int = 1

    def fit(self, history: pd.DataFrame) -> Self:
        panel, rng = self._panel(history), np.random.default_rng(0)
        self.clock_, values = panel.clock, panel.numbers([self.target])[:, 0]
        texts = [name for name in self.covariates if panel.series(name).dtype.kind not in "biuf"]
        self.categories_ = {name: pd.Index(panel.series(name).dropna().unique()) for name in texts}
        pairs = len(panel) * self.horizon
        rows, ahead = np.divmod(rng.choice(pairs, min(pairs, _MOST_EXAMPLES), False), self.horizon)
        features, level, scale = self._features(panel, rows, ahead + 1)
        if (usable := ~np.isnan(values[rows] + level)).sum() < _LEAST_EXAMPLES:
            raise IfonlyError("Gradient boosting has too few rows to learn from: add history.")
        self.used_ = ~np.isnan(features[usable]).all(0)
        self.trees_ = HistGradientBoostingRegressor(
            loss="absolute_error", max_iter=200, early_stopping=False, random_state=0
        ).fit(features[usable][:, self.used_], ((values[rows] - level) / scale)[usable])
        return self

    def forecast(self, history: pd.DataFrame, future: pd.DataFrame | None = None) -> PointForecast:
        """`future` has the covariates. A step for which it has no row is forecast without them."""
        past = self._panel(history).on(self.clock_)
        lasts, steps = np.flatnonzero(past.lasts), np.arange(1, self.horizon + 1)
        keys = {} if self.unit is None else {self.unit: past.ids.repeat(self.horizon)}
        keys[self.time] = pd.Index(self.clock_.around(past.times[lasts], steps).ravel())
        coming = pd.DataFrame(keys)
        if future is not None:
            coming = coming.merge(future, how="left", on=list(keys))
        known = past.table[[*keys, self.target, *self.covariates]].iloc[past.rows]
        panel = self._panel(pd.concat([known, coming], ignore_index=True)).on(self.clock_)
        rows = np.flatnonzero(panel.rows >= len(known))
        features, level, scale = self._features(panel, rows, np.tile(steps, len(lasts)))
        medians = level + scale * self.trees_.predict(features[:, self.used_])
        return PointForecast(panel.ids.to_numpy(), medians.reshape(-1, 1, self.horizon))

    def _panel(self, table: pd.DataFrame) -> Panel:
        unit = NO_UNIT if self.unit is None else self.unit
        return Panel.from_table(table, unit=unit, time=self.time)

    def _features(
        self, panel: Panel, rows: np.ndarray, ahead: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What is known of `rows` so many steps before, and the target's level and scale then."""
        index, values = StepIndex.of(panel), panel.numbers([self.target])[:, 0]
        origins = index.earlier(rows, ahead, exactly=False)

        def mean(column: np.ndarray, span: int) -> np.ndarray:
            means = pd.Series(column).groupby(panel.units).ewm(span=span).mean()
            return take(means.to_numpy(), origins)

        level = mean(values, _SPANS[-1])
        size = np.sqrt(np.maximum(mean(values**2, _SPANS[-1]) - level**2, 0))
        scale = np.where(size + np.abs(level) > 0, size / 4 + np.abs(level), 1)
        lags = [*(ahead + lag for lag in range(4)), self.season * -(-ahead // self.season)]
        past = [take(values, index.earlier(rows, lag)) for lag in lags]
        past += [mean(values, span) for span in _SPANS[:-1]]
        features = [ahead, level, size / scale, *((part - level) / scale for part in past)]
        for name in self.covariates:
            if name in self.categories_:
                features.append(self.categories_[name].get_indexer(panel.series(name))[rows])
                continue
            column = panel.series(name).to_numpy(float, na_value=np.nan)
            usual, typical = mean(column, _SPANS[-1]), mean(np.abs(column), _SPANS[-1]) + 1e-12
            others = [take(column, index.earlier(rows, lag)) for lag in (1, ahead)]
            features += [column[rows], usual]
            features += [
                (part - usual) / typical
                for part in (column[rows], *others, mean(column, _SPANS[0]))
            ]
        phases = self.clock_.phases(panel.times[rows], np.zeros(1))[:, 0]
        features += [phases % cycle for cycle in {*self.clock_.cycles(), self.season}]
        return np.column_stack(features), level, scale
