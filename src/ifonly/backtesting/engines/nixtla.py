"""Nixtla's statsforecast and mlforecast."""

import copy
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ifonly.backtesting.engines.base import Engine
from ifonly.backtesting.series import Series
from ifonly.errors import IfonlyError, listing

_ID, _TIME, _TARGET = "_series", "_time", "_target"  # apart from any column of the user's


class StatsForecast(Engine):
    """One of its models, or the first in a `StatsForecast`."""

    fitting = "was fitted anew to each series at each point, and"

    def __init__(self, model: Any) -> None:
        models = getattr(model, "models", [model])
        fallback = getattr(model, "fallback_model", None)
        self.models = copy.deepcopy([models[0], *([] if fallback is None else [fallback])])
        self.name, self.notes = repr(models[0]), _only_first(list(map(repr, models)))
        self.takes_known = getattr(models[0], "uses_exog", False)
        self._fitted: tuple[Series, Any] | None = None

    def quantiles_of(self, series: Series, horizon: int, levels: np.ndarray) -> np.ndarray:
        given = {"y": series.values, "h": horizon, **_exogenous(series)}
        # Some models have no intervals, and refuse to be asked for them.
        *tries, last = ((model, ask) for model in self.models for ask in (_widths(levels), None))
        for model, widths in tries:
            with suppress(Exception):
                return _at_levels(model.forecast(**given, level=widths), "mean", "", levels)
        return _at_levels(last[0].forecast(**given), "mean", "", levels)

    def variants(self, series: Series, values: np.ndarray, horizon: int) -> np.ndarray:
        """With the parameters that the real history gave, where the model can keep them."""
        if not hasattr(self.models[0], "forward"):
            return super().variants(series, values, horizon)
        more = _exogenous(series)
        if self._fitted is None or self._fitted[0] is not series:
            self._fitted = series, self.models[0].new().fit(series.values, more.get("X"))
        return np.array([self._fitted[1].forward(row, horizon, **more)["mean"] for row in values])


class MLForecast(Engine):
    """The first model of an `MLForecast`. A fitted one lends its columns and options, no more."""

    takes_known = learns = True

    def __init__(self, model: Any) -> None:
        if not hasattr(model, "ts"):
            raise IfonlyError(f"Give an MLForecast, not a {type(model).__name__}.")
        self.model, names, own = model, list(model.models), model.ts
        self.name, self.notes = f"MLForecast({names[0]})", _only_first(names)
        order = getattr(own, "features_order_", ())
        dates = tuple(f"{name}_" for name in own.date_features if isinstance(name, str))
        made = {*own.features, *(getattr(part, "__name__", part) for part in own.date_features)}
        self.own_known = [name for name in order if name not in made and not name.startswith(dates)]
        if getattr(own, "weight_col", None):
            self.notes = [*self.notes, f"{self.name} was refitted without its weights."]
        self.intervals = getattr(model, "prediction_intervals", None)
        kept = ("max_horizon", "dropna", "as_numpy")
        self.options = {name: getattr(own, name) for name in kept if hasattr(own, name)}
        self.horizon = self.options.get("max_horizon")

    @staticmethod
    def load(folder: Path) -> Any:
        return import_module("mlforecast").MLForecast.load(folder)

    def fit(self, series: Sequence[Series], horizon: int) -> None:
        self.fitted = copy.deepcopy(self.model)
        self.fitted.models = dict([next(iter(self.fitted.models.items()))])
        self.categories = {
            name: pd.CategoricalDtype(pd.unique(np.concatenate([s.known[name] for s in series])))
            for name, column in series[0].known.items()
            if column.dtype == object
        }
        self.fitted.fit(
            self._tables(series)[0],
            *(_ID, _TIME, _TARGET),
            static_features=[],
            prediction_intervals=self.intervals,
            **self.options,
        )

    def quantiles(self, series: Sequence[Series], horizon: int, levels: np.ndarray) -> np.ndarray:
        own, forecasts = self.fitted.ts, np.full((len(series), horizon, len(levels)), np.nan)
        lost = sum(sum(getattr(step, "differences", ())) for step in own.target_transforms or ())
        least = (own.keep_last_n or max(own.lags, default=1)) + lost
        self.failure = f"its features need {least} steps of history"
        if (long := np.array([len(one.values) >= least for one in series])).any():
            past, future = self._tables(list(compress(series, long)))
            answer = self.fitted.predict(
                horizon,
                new_df=past,
                X_df=future if series[0].known else None,
                level=_widths(levels) if self.intervals else None,
            ).sort_values([_ID, _TIME])
            name = next(iter(self.fitted.models))
            values = _at_levels(answer, name, f"{name}-", levels)
            forecasts[long] = values.reshape(long.sum(), horizon, -1)
        return forecasts

    def variants(self, series: Series, values: np.ndarray, horizon: int) -> np.ndarray:
        steps = self.fitted.ts.transforms.values()
        if any(getattr(step, "global_", None) or getattr(step, "groupby", None) for step in steps):
            raise IfonlyError(
                f"{self.name} has features that pool several series, so one series' history cannot "
                "be edited alone. Leave those features out."
            )
        return super().variants(series, values, horizon)

    def _tables(self, series: Sequence[Series]) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The rows of the history, and those of the horizon."""
        sizes = [len(one.times) for one in series]
        padded = [np.r_[s.values, np.full(len(s.times) - len(s.values), np.nan)] for s in series]
        table = pd.DataFrame(
            {
                _ID: np.arange(len(series)).repeat(sizes),
                _TIME: series[0].times.append([one.times for one in series[1:]]),
                _TARGET: np.concatenate(padded),
                **{key: np.concatenate([s.known[key] for s in series]) for key in series[0].known},
            }
        ).astype(self.categories)
        ahead = table[_TARGET].isna()
        return table[~ahead].reset_index(drop=True), table[ahead].drop(columns=_TARGET)


def _only_first(names: list[str]) -> list[str]:
    return [f"Of the models {listing(names)}, only the first is used."] if names[1:] else []


def _exogenous(series: Series) -> dict[str, np.ndarray]:
    known, length = series.known_numbers(), len(series.values)
    return {} if known is None else {"X": known[:length], "X_future": known[length:]}


def _width(level: float) -> int:
    """Of the central interval that ends at a quantile, in percent."""
    return round(abs(200 * level - 100))


def _widths(levels: np.ndarray) -> list[int] | None:
    return sorted({*map(_width, levels)} - {0}) or None


def _at_levels(
    answer: Mapping[str, Any], point: str, prefix: str, levels: np.ndarray
) -> np.ndarray:
    """The columns such as lo-80, with the point forecast as the median and for any that lack."""
    names = [f"{prefix}{'lo' if level < 0.5 else 'hi'}-{_width(level)}" for level in levels]
    return np.sort(np.column_stack([answer.get(name, answer[point]) for name in names]))
