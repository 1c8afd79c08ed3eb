"""The last horizon forecast from the steps before it, beside a seasonal naive forecast."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ifonly.backtesting.origins import Origin, last_origin
from ifonly.errors import IfonlyError, listing
from ifonly.forecasting.inputs.dataset import History
from ifonly.forecasting.questions.answer import SeriesResult, interval, with_columns
from ifonly.forecasting.questions.forecast import Forecast, forecast
from ifonly.forecasting.simulator import Simulation
from ifonly.report.blocks import Chart


@dataclass(frozen=True, repr=False, eq=False)
class ForecastBacktest(SeriesResult):
    """A forecast of steps that the model never saw, given the controls that were really used.

    Attributes
    ----------
    actual, naive : (series, steps)
    error, naive_error : the mean absolute error of the median, and of the naive forecast
    coverage : the share of actual values inside the 80% interval
    """

    title = "Backtest"
    json_format = "ifonly.backtest"
    chart = Chart(
        "backtest",
        "A second model, fitted without these steps and given the controls that were used.",
    )
    forecast: Forecast
    actual: np.ndarray
    naive: np.ndarray
    season: int
    too_short: pd.Index  # ids

    @property
    def notes(self) -> list[str]:
        short = listing(self.too_short, 5)
        return [f"Too short to backtest: series {short}."] if short else []

    @property
    def error(self) -> float:
        return float(np.nanmean(np.abs(np.median(self.forecast.samples, 1) - self.actual)))

    @property
    def naive_error(self) -> float:
        return float(np.nanmean(np.abs(self.naive - self.actual)))

    @property
    def coverage(self) -> float:
        low, high = interval(self.forecast.samples, 0.8)
        return float(((low <= self.actual) & (self.actual <= high))[~np.isnan(self.actual)].mean())

    @property
    def headline(self) -> str:
        span = self.history.clock.span
        rival = f"repeating the value {span(self.season)} before"
        rival = rival if self.season > 1 else "repeating the last value"
        change = self.error / self.naive_error - 1 if self.naive_error else np.inf
        verdict = f"{abs(change):.0%} {'less' if change < 0 else 'more'}"
        return (
            f"In the last {span(self.actual.shape[1])}, the forecast of {self._subject()} erred "
            f"{verdict if np.isfinite(change) else 'no less'} than {rival}, and its 80% interval "
            f"held {self.coverage:.0%} of the values."
        )

    def to_frame(self) -> pd.DataFrame:
        """The forecast's table, with `actual` and `naive`."""
        return with_columns(self.forecast.to_frame(), {"actual": self.actual, "naive": self.naive})

    def _record(self) -> dict[str, Any]:
        scores = {"error": self.error, "naive_error": self.naive_error, "coverage": self.coverage}
        return super()._record() | scores


def hold_out(history: History, steps: int) -> Origin:
    """The last `steps` of the series that have enough before them."""
    origin = last_origin(history.panel, steps)
    complete = history.target.notna() & history.controls.notna().all(axis=1)
    origin = origin.only(np.bincount(history.series, complete & origin.known) >= 2)
    if np.isnan(origin.actual(history.target.to_numpy())).all():
        raise IfonlyError(
            f"A backtest needs values both before and within the last {history.clock.span(steps)}: "
            "add history, or shorten the horizon."
        )
    return origin


def backtest(run: Simulation, whole: History, origin: Origin) -> ForecastBacktest:
    """Score a `run` that knows only what came before the `origin` in the `whole` history."""
    target, season = whole.target.to_numpy(), run.simulator.season
    filled = whole.table[whole.names.covariates].groupby(whole.series).ffill().to_numpy(object)
    covariates = np.where(origin.ahead[..., None] < 0, np.nan, filled[origin.ahead])
    return ForecastBacktest(
        run.history,
        forecast=forecast(run, [origin.actual(whole.controls.to_numpy())], covariates)[0],
        actual=origin.actual(target),
        naive=origin.naive(target, season),
        season=season,
        too_short=whole.ids.delete(origin.series),
        provenance=run.provenance,
    )
