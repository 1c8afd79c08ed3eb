"""The last horizon forecast from the steps before it, beside its rivals."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ifonly.backtesting.adapters import Adapter, EngineAdapter, SamplingAdapter, names_its_columns
from ifonly.backtesting.boosting import GradientBoosting
from ifonly.backtesting.origins import Origin, last_origin
from ifonly.errors import IfonlyError, listing
from ifonly.forecasting.inputs.dataset import History
from ifonly.forecasting.questions.answer import SeriesResult, interval, with_columns
from ifonly.forecasting.questions.forecast import Forecast, forecast
from ifonly.forecasting.simulator import Simulation
from ifonly.report.blocks import Chart
from ifonly.text import joined, number


@dataclass(frozen=True, repr=False, eq=False)
class ForecastBacktest(SeriesResult):
    """A forecast of steps that the model never saw, given the controls that were really used.

    Attributes
    ----------
    actual, naive : (series, steps)
    error, naive_error : the mean absolute error of the median, and of the naive forecast
    rivals, rival_errors : by name, other models' medians (series, steps), and their errors
    coverage : the share of actual values inside the 80% interval
    """

    title = "Backtest"
    json_format = "ifonly.backtest"
    chart = Chart(
        "backtest",
        "A second model, fitted without this stretch and given the controls that were used.",
    )
    forecast: Forecast
    actual: np.ndarray
    naive: np.ndarray
    season: int
    rivals: dict[str, np.ndarray]
    too_short: pd.Index  # ids
    absent: list[str]  # why a rival has no forecast, and what else to know of one

    @property
    def notes(self) -> list[str]:
        short = listing(self.too_short, 5)
        return ([f"Too short to backtest: series {short}."] if short else []) + self.absent

    @property
    def error(self) -> float:
        return float(np.nanmean(np.abs(np.median(self.forecast.samples, 1) - self.actual)))

    @property
    def naive_error(self) -> float:
        return float(np.nanmean(np.abs(self.naive - self.actual)))

    @property
    def rival_errors(self) -> dict[str, float]:
        return {name: float(np.nanmean(np.abs(r - self.actual))) for name, r in self.rivals.items()}

    @property
    def coverage(self) -> float:
        return self._coverage(np.s_[:])

    @property
    def headline(self) -> str:
        return self.sentence()

    def sentence(self, id: object = None) -> str:
        """The headline, or the same for one series."""
        row = None if id is None else self.history.position(id)
        rows = np.s_[:] if row is None else np.s_[row : row + 1]
        actual, median = self.actual[rows], np.median(self.forecast.samples[rows], 1)
        span = self.history.clock.span(actual.shape[1])
        if np.isnan(actual).all():
            return f"There is no value of {self._subject(row)} in the last {span} to test against."
        verdicts = []
        for name, guess in self._others().items():
            if (both := ~np.isnan(guess[rows] - actual)).any():
                own, theirs = (np.abs(side - actual)[both].sum() for side in (median, guess[rows]))
                verdicts.append(f"{_compared(own, theirs)} {name}")
        total = self.forecast.samples[rows].mean(1)[~np.isnan(actual)].sum()
        return (
            f"In the last {span}, the forecast of {self._subject(row)} came to {number(total)}, "
            f"against a real {number(np.nansum(actual))}. It erred {joined(verdicts)}, and its "
            f"80% interval held {self._coverage(rows):.0%} of the values."
        )

    def to_frame(self) -> pd.DataFrame:
        """The forecast's table, with `actual`, `naive` and each rival's median."""
        values = {"actual": self.actual, "naive": self.naive}
        return with_columns(self.forecast.to_frame(), values, self.rivals)

    def _others(self) -> dict[str, np.ndarray]:
        before = f"the value {self.history.clock.span(self.season)} before"
        naive = f"repeating {before if self.season > 1 else 'the last value'}"
        return {naive: self.naive, **self.rivals}

    def _coverage(self, rows: slice) -> float:
        (low, high), actual = interval(self.forecast.samples[rows], 0.8), self.actual[rows]
        return float(((low <= actual) & (actual <= high))[~np.isnan(actual)].mean())

    def _record(self) -> dict[str, Any]:
        scores = {"error": self.error, "naive_error": self.naive_error, "coverage": self.coverage}
        return super()._record() | scores | {"rival_errors": self.rival_errors}


def _compared(own: float, theirs: float) -> str:
    if own == theirs or (theirs and abs(own / theirs - 1) < 0.005):
        return "as much as"
    if not theirs:
        return "more than"
    return f"{abs(own / theirs - 1):,.0%} {'less' if own < theirs else 'more'} than"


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


def backtest(
    run: Simulation, whole: History, origin: Origin, rivals: Mapping[str, Any] | None
) -> ForecastBacktest:
    """Score a `run` that knows only what came before the `origin` in the `whole` history."""
    names, target, season = whole.names, whole.target.to_numpy(), run.simulator.season
    filled = whole.table[names.covariates].groupby(whole.series).ffill().to_numpy(object)
    covariates = np.where(origin.ahead[..., None] < 0, np.nan, filled[origin.ahead])
    known, steps, medians = names.controls + names.features, origin.ahead.shape[1], {}
    absent: list[str] = []
    numeric = [name for name in known if name in origin.panel.channels]
    for done, (name, model) in enumerate((rivals or {}).items()):
        run.progress("Fitting the rivals", done, len(rivals or {}))
        rival: Adapter = (
            SamplingAdapter(model)
            if names_its_columns(model)
            else EngineAdapter(model, origin.panel, names.target, steps, offered=numeric)
        )
        medians[name] = _medians(rival, origin)
        absent += filter(None, [*rival.notes, rival.unanswered])
        if rival.exposure:
            absent.append(f"The rival {name} could not be refitted. {rival.exposure.reason}")
    if rivals is None:
        run.progress("Fitting the rival", 0, 1)
        boosting = GradientBoosting(steps, names.target, names.time, names.unit, known, season)
        try:
            medians["gradient boosting"] = _medians(SamplingAdapter(boosting), origin)
        except IfonlyError as refusal:
            absent.append(str(refusal))
        run.progress("Fitting the rival", 1, 1)
    return ForecastBacktest(
        run.history,
        forecast=forecast(run, [origin.actual(whole.controls.to_numpy())], covariates)[0],
        actual=origin.actual(target),
        naive=origin.naive(target, season),
        season=season,
        rivals={name: values for name, values in medians.items() if not np.isnan(values).all()},
        too_short=whole.ids.delete(origin.series),
        absent=absent,
        provenance=run.provenance,
    )


def _medians(adapter: Adapter, origin: Origin) -> np.ndarray:
    """(series, steps), NaN for a series that the model cannot forecast from this very origin."""
    steps = origin.ahead.shape[1]
    if adapter.horizon != steps:
        raise IfonlyError(f"A rival's horizon is {adapter.horizon}: make it {steps} too.")
    adapter.fit(origin)
    unbroken = origin.index.earlier(origin.ahead[:, -1], steps) >= 0
    able, medians = adapter.can_forecast(origin) & unbroken, np.full(origin.ahead.shape, np.nan)
    if able.any():
        medians[able] = adapter.quantiles(origin.only(able), np.array([0.5]))[..., 0]
    return medians
