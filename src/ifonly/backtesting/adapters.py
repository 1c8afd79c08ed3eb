"""Other people's forecasters, asked about an origin in the way that they expect."""

from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import pandas as pd
from sklearn.base import clone

from ifonly.backtesting.origins import Origin
from ifonly.data.panel import Panel
from ifonly.errors import IfonlyError, listing


class Forecaster(Protocol):
    """A model that samples futures from a long table. `CausalDeepAR` is one.

    If it names `covariates`, `forecast` also gets `future=`: their values over the horizon.
    """

    horizon: int
    target: str
    time: str
    unit: str | None

    def fit(self, history: pd.DataFrame) -> Any:
        """Learn from a long table."""

    def forecast(self, history: pd.DataFrame) -> Any:
        """What follows each series: `ids`, and `samples` as (series, paths, horizon)."""


class SamplingAdapter:
    """A copy of a `Forecaster`, with its settings and without what it has learnt."""

    def __init__(self, model: Forecaster) -> None:
        for name in (*Forecaster.__annotations__, "forecast"):
            if not hasattr(model, name):
                raise IfonlyError(
                    f"The model has no {name}: give a forecaster such as CausalDeepAR."
                )
        self.model = clone(model, safe=False)
        named = getattr(model, "covariates", ())
        self.covariates = [named] if isinstance(named, str) else list(named)

    def fit(self, origin: Origin) -> None:
        """Learn from all that is known at the origin."""
        self.model.fit(_table(origin.panel.take(origin.known)))

    def can_forecast(self, origin: Origin) -> np.ndarray:
        """Which series have rows ahead: all of them, if the model needs their covariates."""
        needed = self.model.horizon if self.covariates else 1
        return (origin.ahead >= 0).sum(axis=1) >= needed

    def quantiles(self, origin: Origin, levels: np.ndarray) -> np.ndarray:
        """The forecast of the origin's series, as (series, horizon, levels)."""
        panel, past, extra = origin.panel, origin.past(), {}
        if self.covariates:
            names = [name for name in (panel.unit, panel.time) if name is not None]
            names += [panel.column(name, "covariate") for name in self.covariates]
            future = panel.table[names].iloc[panel.rows[origin.ahead.ravel()]]
            extra["future"] = future.reset_index(drop=True)
        answer = self.model.forecast(_table(past), **extra)
        order = (
            np.zeros(1, int) if panel.unit is None else pd.Index(answer.ids).get_indexer(past.ids)
        )
        if (order < 0).any():
            raise IfonlyError(
                f"The model gave no forecast for {panel.unit} {listing(past.ids[order < 0], 5)}: "
                f"give it unit={panel.unit!r}."
            )
        return np.quantile(answer.samples, levels, axis=1).transpose(1, 2, 0)[order]


def _table(panel: Panel) -> pd.DataFrame:
    """A panel's rows as a table in which the same units and times will be found again."""
    info = replace(panel.info, unit=panel.unit, time=panel.time)
    return info.shown_on(panel.table.take(np.sort(panel.rows)))
