"""Every what-if question, for any model that can learn a simulator from a history."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Generic, Self, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ifonly.data.panel import Panel
from ifonly.data.roles import NO_UNIT
from ifonly.errors import IfonlyError, check_count, listing, match_name
from ifonly.forecasting.inputs.controls import allowed_levels, refuse_unvaried
from ifonly.forecasting.inputs.dataset import (
    ColumnNames,
    History,
    has_column,
    refuse_unclear_blanks,
    whole_panel,
)
from ifonly.forecasting.inputs.gaps import running, with_zeros
from ifonly.forecasting.inputs.goals import read_goals
from ifonly.forecasting.inputs.scenarios import (
    Scenario,
    ScenarioTable,
    differing,
    read_covariates,
    read_scenario,
)
from ifonly.forecasting.questions.backtest import ForecastBacktest, backtest, hold_out
from ifonly.forecasting.questions.dose_response import DoseResponse, dose_response
from ifonly.forecasting.questions.effect import Effect, replay
from ifonly.forecasting.questions.forecast import Forecast, forecast
from ifonly.forecasting.questions.placebos import PlaceboChecks, check
from ifonly.forecasting.questions.plan import Plan, make_plan
from ifonly.forecasting.questions.plan_search import PlanRequest
from ifonly.forecasting.simulator import Simulation, Simulator
from ifonly.progress import Progress, silent
from ifonly.report.result import Provenance

MOST_STEPS, MOST_PLANNED_STEPS, MOST_SAMPLES = 1000, 120, 500_000_000
LongTable: TypeAlias = pd.DataFrame | Panel
Learnt = TypeVar("Learnt", bound=Simulator)


class WhatIfForecaster(BaseEstimator, ABC, Generic[Learnt]):
    """A subclass takes these options, which `CausalDeepAR` explains, and gives `_learn`."""

    horizon: int
    target: str
    control: str | Sequence[str]
    time: str
    unit: str | None
    covariates: Sequence[str]
    static: Sequence[str]
    paths: int
    group: str | None = None
    gaps: str = "auto"

    @abstractmethod
    def _learn(self, history: History, progress: Progress) -> Learnt: ...

    def fit(self, history: LongTable, *, progress: Progress = silent) -> Self:
        """Learn from `history`."""
        self.simulator_ = self._learn(self._read_anew(history), progress)
        return self

    def forecast(
        self,
        history: LongTable,
        do: Scenario = None,
        *,
        future: pd.DataFrame | None = None,
        progress: Progress = silent,
    ) -> Forecast:
        """Sample the target, and the controls that `do` does not set."""
        return forecast(*self._ask(history, future, [do], progress))[0]

    def effect(
        self,
        history: LongTable,
        do: Scenario,
        versus: Scenario = None,
        *,
        future: pd.DataFrame | None = None,
        progress: Progress = silent,
    ) -> Effect:
        """The difference that `do` makes against `versus`, by default the controls as usual."""
        run, plans, covariates = self._ask(history, future, [do, versus], progress)
        refuse_unvaried(run.simulator.controls, differing(*plans))
        return Effect(run.history, *forecast(run, plans, covariates), provenance=run.provenance)

    def dose_response(
        self,
        history: LongTable,
        control: str | None = None,
        *,
        levels: Sequence[float] | None = None,
        do: Scenario = None,
        future: pd.DataFrame | None = None,
        progress: Progress = silent,
    ) -> DoseResponse:
        """The horizon's total with `control` held at each of `levels`; `do` sets the others."""
        run, (others,), covariates = self._ask(history, future, [do], progress)
        j = self._free_control(control, others)
        doses = allowed_levels(run.history, run.simulator.controls[j], 9, levels)
        return dose_response(run, j, doses, others, covariates)

    def plan(
        self,
        history: LongTable,
        goal: Any,
        *,
        probability: float = 0.8,
        control: str | None = None,
        levels: Sequence[float] | None = None,
        bounds: tuple[float, float] | None = None,
        budget: float | None = None,
        rest: float | None = None,
        do: Scenario = None,
        future: pd.DataFrame | None = None,
        progress: Progress = silent,
    ) -> Plan:
        """For each series, the least total control that reaches `goal` with `probability`.

        Parameters
        ----------
        goal
            A number is the least total over the horizon. A `Band` or a tuple (low, high) must hold
            at every step; a tuple's edges may be lists by step. A mapping gives goals by series id.
        control
            The one to plan, if there are several. `do` sets the others, or they keep their median.
        levels, bounds
            The settings allowed. By default those seen, or 21 across the range that a series used.
        budget
            The most that one series' plan may cost.
        rest
            The setting that costs nothing; a step costs its distance from it. By default zero, but
            the highest level for a control such as a price, which is positive and lowers a total.
        """
        run, (others,), covariates = self._ask(history, future, [do], progress)
        check_count("A plan's horizon", self.horizon, 1, MOST_PLANNED_STEPS)
        if not (isinstance(probability, Real) and 0 < probability < 1):
            raise IfonlyError(f"The probability lies between 0 and 1, not at {probability!r}.")
        j, past = self._free_control(control, others), run.history
        medians = past.controls.groupby(past.series).quantile(0.5, interpolation="lower").to_numpy()
        request = PlanRequest(
            control=j,
            positive=run.simulator.controls[j].low > 0,
            goals=read_goals(goal, past, self.horizon),
            probability=probability,
            levels=allowed_levels(past, run.simulator.controls[j], 21, levels, bounds),
            budget=np.inf if budget is None else _finite("budget", budget),
            rest=None if rest is None else _finite("rest", rest),
            others=np.where(np.isnan(others), medians[:, None], others),
        )
        limits = {"levels": levels, "bounds": bounds, "budget": budget, "rest": rest}
        options = {**run.provenance.options, "probability": probability, **_given(limits)}
        run = replace(run, provenance=replace(run.provenance, options=options))
        return make_plan(run, request, covariates)

    def replay(
        self,
        history: LongTable,
        do: Scenario,
        *,
        steps: int | None = None,
        progress: Progress = silent,
    ) -> Effect:
        """What the last `steps` would have been under `do`, with the luck that really occurred.

        Controls that `do` leaves out keep their real values. `steps` reaches back to a table's
        earliest row by default, or else is the horizon. The result's `do.samples` are the outcomes.
        """
        run = self._start(history, progress)
        past = run.history
        if steps is None and isinstance(do, pd.DataFrame):
            table = ScenarioTable(do, past)
            steps = 1 - int(table.offsets[table.series >= 0].min(initial=0))
        steps = self.horizon if steps is None else steps
        self._check_size(past, steps)
        plan = read_scenario(do, past, np.arange(1 - steps, 1))
        real = past.recent(past.controls, steps)
        changed = differing(np.where(np.isnan(plan), real, plan), real)
        refuse_unvaried(run.simulator.controls, changed)
        return replay(run, plan)

    def check(self, history: LongTable, *, progress: Progress = silent) -> PlaceboChecks:
        """Test each control's effect against placebos, and size a hidden cause to cancel it."""
        run = self._start(history, progress)
        fixed = np.array([not control.deviation for control in run.simulator.controls])
        refuse_unvaried(run.simulator.controls, fixed & fixed.all())
        return check(run)

    def backtest(self, history: LongTable, *, progress: Progress = silent) -> ForecastBacktest:
        """Fit anew without the last horizon, and forecast it. This model stays as it is."""
        whole = running(self._read_anew(history), self.horizon)
        self._check_size(whole, self.horizon)
        origin = hold_out(whole, self.horizon)
        past = whole.before(origin)
        return backtest(self._run(self._learn(past, progress), past, progress), whole, origin)

    def read(self, table: LongTable, *, fitted: bool = False) -> tuple[Panel, ColumnNames]:
        """A table's panel and columns, by the options or else as the fitted model had them."""
        if fitted:
            names, clock = self._fitted().names, self._fitted().clock
            unit = NO_UNIT if names.unit is None else names.unit
            return whole_panel(table, unit, names.time).on(clock).in_hours(), names
        unit, time = (
            None if name == default and not has_column(table, name) else name  # None finds one
            for name, default in [(self.unit or NO_UNIT, "unique_id"), (self.time, "ds")]
        )
        readings = [self.target, *np.atleast_1d(np.array(self.control, object))]
        panel = whole_panel(table, unit, time, readings)
        target, time = panel.column(self.target), panel.column(panel.time or self.time)
        controls, covariates, static = (
            [panel.column(name) for name in np.atleast_1d(np.array(wanted, object))]
            for wanted in (self.control, self.covariates, self.static)
        )
        if unit is None and panel.unit in covariates:  # a wrong guess
            panel = whole_panel(table, NO_UNIT, time)
        group = panel.column(self.group, "group column")
        return panel.in_hours(), ColumnNames(
            target, controls, time, panel.unit, covariates, static, group
        )

    def _read_anew(self, table: LongTable) -> History:
        check_count("The horizon", self.horizon, 1, MOST_STEPS)
        history = History(*self.read(table))
        if history.panel.firsts.all():
            raise IfonlyError("No series has two rows, so the time step is unknown: add history.")
        refuse_unclear_blanks(history)
        return with_zeros(history, self.gaps, ask=True)

    def _fitted(self) -> Learnt:
        if not hasattr(self, "simulator_"):
            raise IfonlyError("The model is not fitted: call fit(history) first.")
        return self.simulator_

    def _start(self, table: LongTable, progress: Progress) -> Simulation:
        history = with_zeros(History(*self.read(table, fitted=True)), self.gaps)
        return self._run(self._fitted(), running(history, self.horizon), progress)

    def _run(self, simulator: Simulator, history: History, progress: Progress) -> Simulation:
        options = self.get_params() | {"time": history.names.time, "unit": history.names.unit}
        provenance = Provenance(history.panel.source, type(self).__name__, _given(options))
        return Simulation(simulator, history, self.paths, provenance, progress)

    def _ask(
        self,
        table: LongTable,
        future: pd.DataFrame | None,
        scenarios: list[Scenario],
        progress: Progress,
    ) -> tuple[Simulation, list[np.ndarray], np.ndarray]:
        """The simulation, and each scenario's plan and the covariates over the horizon."""
        run = self._start(table, progress)
        self._check_size(run.history, self.horizon)
        steps = np.arange(1, self.horizon + 1)
        plans = [read_scenario(scenario, run.history, steps) for scenario in scenarios]
        return run, plans, read_covariates(future, scenarios, run.history, steps)

    def _check_size(self, history: History, steps: int) -> None:
        check_count("The number of steps", steps, 1, MOST_STEPS)
        check_count("The number of paths", self.paths, 2, 10_000)
        if len(history.ids) * self.paths * steps > MOST_SAMPLES:
            raise IfonlyError(
                f"That is over {MOST_SAMPLES:,} samples: ask about fewer series at a time."
            )

    def _free_control(self, name: str | None, others: np.ndarray) -> int:
        """The position of the control that is about to be varied."""
        names = self.simulator_.names.controls
        if name is None and len(names) > 1:
            raise IfonlyError(f"Say which control to vary: one of {listing(names)}.")
        j = 0 if name is None else match_name(name, names, "control")
        if not np.isnan(others[..., j]).all():
            raise IfonlyError(f"{names[j]!r} is the control to vary, so `do` must not set it.")
        refuse_unvaried(self.simulator_.controls, np.arange(len(names)) == j)
        return j


def _given(options: dict[str, Any]) -> dict[str, Any]:
    """Without those that are None or empty, and with plain lists for arrays and ranges."""
    plain = {name: np.array(value, object).tolist() for name, value in options.items()}
    return {name: value for name, value in plain.items() if value not in (None, [], {})}


def _finite(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and np.isfinite(float(value))):
        raise IfonlyError(f"The {name} must be a finite number, not {value!r}.")
    return float(value)
