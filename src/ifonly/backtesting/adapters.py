"""Other people's forecasters, asked about an origin in the way that they expect."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import pandas as pd
from sklearn.base import clone

from ifonly.backtesting.engines import engine_for, engine_type
from ifonly.backtesting.engines.base import Engine, Exposure
from ifonly.backtesting.origins import Origin
from ifonly.backtesting.series import Series, series_at
from ifonly.data.names import one_or_many
from ifonly.data.panel import Panel
from ifonly.errors import IfonlyError, check_count, listing
from ifonly.text import counted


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

    fitting = Engine.fitting
    exposure: Exposure | None = None
    notes: Sequence[str] = ()
    unanswered = ""

    def __init__(self, model: Forecaster) -> None:
        for name in (*Forecaster.__annotations__, "forecast"):
            if not hasattr(model, name):
                raise IfonlyError(
                    f"The model has no {name}: give a forecaster such as CausalDeepAR."
                )
        self.model = clone(model, safe=False)
        self.name, self.horizon = type(model).__name__, model.horizon
        self.covariates = one_or_many(getattr(model, "covariates", ()))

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


class EngineAdapter:
    """A function, or another library's model, on one column of a panel.

    `known` are columns that it must take, and `offered` those that it gets if it can take any.
    """

    def __init__(
        self,
        model: Any,
        panel: Panel,
        target: Any,
        horizon: int | None,
        known: Sequence[Any] = (),
        offered: Sequence[Any] = (),
    ) -> None:
        self.engine = engine = engine_for(model)
        self.name, self.fitting, self.exposure = engine.name, engine.fitting, engine.exposure
        if horizon is None and (horizon := engine.horizon) is None:
            raise IfonlyError(f"Say how many steps {self.name} should forecast, as in horizon 7.")
        check_count("horizon", horizon, 1)
        if engine.horizon and horizon > engine.horizon:
            raise IfonlyError(
                f"{self.name} forecasts {counted(engine.horizon, 'step')}, not {horizon}. Build it "
                "for more, or shorten the horizon."
            )
        known, self.notes = one_or_many(known), list(engine.notes)
        if known and not engine.takes_known:
            raise IfonlyError(
                f"{self.name} takes no columns that are known in advance. Leave out "
                f"{listing(known)}, or give a model that takes them."
            )
        if offered and not (engine.takes_known or known):
            self.notes.append(f"{self.name} cannot take {listing(offered)}, so it did without.")
        wanted = known or engine.own_known or (offered if engine.takes_known else ())
        self.known = list(dict.fromkeys(panel.column(name, "known column") for name in wanted))
        if target in self.known:
            raise IfonlyError(f"{target!r} is the target, so it cannot be known in advance.")
        self.target, self.horizon = target, horizon
        self.asked = self.answered = 0

    def fit(self, origin: Origin) -> None:
        """Learn from all series up to the origin, whichever of them are to be forecast."""
        if self.engine.learns:
            every = np.arange(len(origin.panel.ids))
            origin = replace(origin, series=every, ahead=np.full((len(every), self.horizon), -1))
            with self.engine.running():
                self.engine.fit(list(self.series(origin).values()), self.horizon)

    def can_forecast(self, origin: Origin) -> np.ndarray:
        return origin.ahead.max(axis=1) >= 0

    def quantiles(self, origin: Origin, levels: np.ndarray) -> np.ndarray:
        """As (series, horizon, levels), with NaN for a series on which the model fails."""
        forecasts = np.full((*origin.ahead.shape, len(levels)), np.nan)
        if series := self.series(origin):
            with self.engine.running():
                found = self.engine.quantiles(list(series.values()), self.horizon, levels)
            whole = np.isfinite(found).all(axis=(1, 2))
            forecasts[np.array(list(series))[whole]] = found[whole]
            self.asked, self.answered = self.asked + len(series), self.answered + int(whole.sum())
        return forecasts

    @property
    def unanswered(self) -> str:
        """A sentence on the forecasts that it failed to make so far, if there are any."""
        failed = self.asked - self.answered
        said = f"{self.name} failed in {failed:,} of {counted(self.asked, 'forecast')}"
        return f"{said} ({self.engine.failure})." if failed else ""

    def series(self, origin: Origin) -> dict[int, Series]:
        """The origin's series as the engine takes them."""
        found = series_at(origin, self.target, self.known)
        if self.engine.takes_holes or not any(np.isnan(s.values).any() for s in found.values()):
            return found
        note = f"Where {self.target} is missing, {self.name} was given the value before."
        self.notes = list(dict.fromkeys([*self.notes, note]))
        return {place: series.filled() for place, series in found.items()}


Adapter = SamplingAdapter | EngineAdapter


def names_its_columns(model: Any) -> bool:
    """Whether it is meant as a `Forecaster`, which reads long tables, and not for an engine."""
    return hasattr(model, "forecast") and not isinstance(model, type) and not engine_type(model)


def is_forecaster(model: Any) -> bool:
    """Whether either adapter takes it."""
    return names_its_columns(model) or engine_type(model) is not None


def _table(panel: Panel) -> pd.DataFrame:
    """A panel's rows as a table in which the same units and times will be found again."""
    info = replace(panel.info, unit=panel.unit, time=panel.time)
    return info.shown_on(panel.table.take(np.sort(panel.rows)))
