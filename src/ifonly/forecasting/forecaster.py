"""Every what-if question, for any model that can learn a simulator from a history."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Generic, Self, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ifonly.data.panel import Panel
from ifonly.data.roles import NO_UNIT
from ifonly.errors import IfonlyError, check_count, listing, match_name
from ifonly.forecasting.inputs.controls import (
    allowed_levels,
    refuse_unvaried,
    regular_levels,
    resting_levels,
    varied_controls,
)
from ifonly.forecasting.inputs.dataset import (
    ColumnNames,
    History,
    has_column,
    refuse_unclear_blanks,
    whole_panel,
)
from ifonly.forecasting.inputs.gaps import filled, running
from ifonly.forecasting.inputs.goals import read_goals
from ifonly.forecasting.inputs.scenarios import (
    Scenario,
    ScenarioTable,
    differing,
    read_covariates,
    read_scenario,
    read_stretch,
)
from ifonly.forecasting.optimizing.objectives import Terms, read_objective
from ifonly.forecasting.optimizing.problem import pose
from ifonly.forecasting.optimizing.rules import Rules
from ifonly.forecasting.optimizing.solve import Request, run_on
from ifonly.forecasting.questions.answer import SeriesResult
from ifonly.forecasting.questions.backtest import ForecastBacktest, backtest, hold_out
from ifonly.forecasting.questions.best_plan import BestPlan, best_plan
from ifonly.forecasting.questions.campaign import Campaign, campaign
from ifonly.forecasting.questions.dose_response import DoseResponse, dose_response
from ifonly.forecasting.questions.effect import Effect, replay
from ifonly.forecasting.questions.elasticities import Elasticities, elasticities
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
Answer = TypeVar("Answer", bound=SeriesResult)
_MOST_AFTER = 200  # steps that count after a plan
_CHECKED_SERIES = 300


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
        past = self._read_anew(history)
        self.simulator_ = self._learn(past, progress)
        self.doubtful_ = self._failing(past)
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
        effect = Effect(run.history, *forecast(run, plans, covariates), provenance=run.provenance)
        return self._doubted(effect, differing(*plans))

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
        return self._doubted(dose_response(run, j, doses, others, covariates), [j])

    def elasticities(
        self,
        history: LongTable,
        control: str | None = None,
        *,
        future: pd.DataFrame | None = None,
        progress: Progress = silent,
    ) -> Elasticities:
        """The per cent by which each series moves with its own `control`, and with its rivals'."""
        run, (others,), covariates = self._ask(history, future, [None], progress)
        j = self._free_control(control, others)
        return self._doubted(elasticities(run, j, covariates), [j])

    def optimize(
        self,
        history: LongTable,
        objective: Any = "profit",
        *,
        price: Any = None,
        unit_cost: Any = None,
        promotion_cost: Any = None,
        control: str | Sequence[str] | None = None,
        levels: Any = None,
        most_steps: int | None = None,
        least_gap: int = 0,
        longest: int | None = None,
        budget: float | None = None,
        spend: Any = None,
        safety: float = 0.0,
        rest: Any = None,
        do: Scenario = None,
        versus: Scenario = None,
        future: pd.DataFrame | None = None,
        progress: Progress = silent,
    ) -> BestPlan:
        """The plan with the highest expected `objective`, counting what follows the horizon.

        Parameters
        ----------
        objective
            "profit", "revenue", or a function that gives what each step is worth, as in
            `lambda y, discount: y * (0.6 - discount)`. It takes arrays: the target, and then by
            name any controls, covariates, other columns (their last value) and `step`, from 1.
        price, unit_cost, promotion_cost
            Each is a number, a column's name or a mapping by id. The price is by default the
            control or column so named, and a discount is taken off it. A promotion costs so much
            for each step; a mapping by control gives each its own cost.
        control
            Those to plan, by default all that have varied. The rest keep their regular level.
        levels
            The settings allowed, by control if there are several. By default those that were used.
        most_steps, least_gap, longest
            For each series: the most promoted steps, the least steps between two promotions, and
            the most steps in one. With a gap, a promotion lasts one step unless `longest` is given.
        budget, spend
            The most that all series together are expected to spend, and a function like
            `objective` that says what a step spends. By default that is the price cuts given away
            and the promotion costs. For an objective of your own it is the promotion costs, or
            without those the controls' distance from rest.
        safety
            From 0 to 1: the weight of each series' worst fifth of gains, in place of their mean.
        rest
            The setting that is no promotion. By default zero, or else the regular level of late.
        do
            Steps that are fixed; NaN is free.
        versus
            What the gain is measured against. By default the controls as usual.
        """
        run, (fixed, otherwise), covariates = self._ask(history, future, [do, versus], progress)
        check_count("A plan's horizon", self.horizon, 1, MOST_PLANNED_STEPS)
        if not (isinstance(safety, Real) and 0 <= safety <= 1):
            raise IfonlyError(f"Safety lies from 0 to 1, not at {safety!r}.")
        if spend is not None and budget is None:
            raise IfonlyError("`spend` says what counts against a budget: give one too.")
        simulator, past, planned = run.simulator, run.history, self._varied(control)
        rules = Rules.read(self.horizon, most_steps, least_gap, longest)
        limits = {"most_steps": most_steps, "least_gap": least_gap or None, "longest": longest}
        limits |= {"budget": None if budget is None else _finite("budget", budget)}
        after, sparing = min(simulator.reach, _MOST_AFTER), set(limits.values()) != {None}
        problem = pose(
            past, simulator.controls, planned, levels, rest, fixed, rules, after, sparing
        )
        covariates = run_on(covariates, after, simulator.season)
        terms = Terms(past, covariates, planned, problem.rest)
        money = read_objective(terms, objective, price, unit_cost, promotion_cost, spend)
        request = Request(problem, money, covariates, otherwise, budget, float(safety))
        run = _with_options(
            run, limits | {"levels": levels, "rest": rest, "safety": safety or None}
        )
        return self._doubted(best_plan(run, request), planned)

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
        price: Any = None,
        unit_cost: Any = None,
        promotion_cost: Any = None,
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
            the regular level of late for a price, which is positive and lowers a total.
        price, unit_cost, promotion_cost
            As for `optimize`. With them, the result says what the plan does to profit.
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
            regular=regular_levels(past)[:, j],
            own_levels=levels is not None or bounds is not None,
            others=np.where(np.isnan(others), medians[:, None], others),
        )
        limits = {"levels": levels, "bounds": bounds, "budget": budget, "rest": rest}
        run, money = _with_options(run, {"probability": probability, **limits}), None
        if any(given is not None for given in (price, unit_cost, promotion_cost)):
            terms = Terms(past, covariates, [j], resting_levels(past))
            money = read_objective(terms, "profit", price, unit_cost, promotion_cost, None)
        return self._doubted(make_plan(run, request, covariates, money), [j])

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
        return self._doubted(replay(run, plan), changed)

    def campaign(
        self,
        history: LongTable,
        first: Any,
        last: Any = None,
        *,
        control: str | Sequence[str] | None = None,
        after: int | None = None,
        progress: Progress = silent,
    ) -> Campaign:
        """What the campaign from the time `first` to `last` brought, by default to the table's end.

        It is every departure of `control`, by default of any, from rest in that time. Series that
        had none show what would have happened. `after` steps count too: by default as many as the
        effect lasts, but no more than twice the campaign's length, or 8.
        """
        run, js = self._start(history, progress, ended=True), self._varied(control)
        start, end = read_stretch(first, last, run.history)
        if after is None:
            after = min(run.simulator.reach, max(2 * (end - start + 1), 8))
        check_count("after", after, 0)
        self._check_size(run.history, 1 - start)
        run = _with_options(run, {"first": str(first), "last": last and str(last), "after": after})
        return self._doubted(campaign(run, start, end, js, after), js)

    def check(self, history: LongTable, *, progress: Progress = silent) -> PlaceboChecks:
        """Test each control's effect against placebos, and size a hidden cause to cancel it."""
        run = self._start(history, progress, ended=True)
        self._varied(None)  # refuses if there is none
        return check(run)

    def backtest(
        self,
        history: LongTable,
        *,
        rivals: Mapping[str, Any] | None = None,
        progress: Progress = silent,
    ) -> ForecastBacktest:
        """Fit anew without the last horizon, and forecast it. This model stays as it is.

        `rivals` are other forecasters by name, as `audit_forecaster` takes them. By default there
        is one: gradient boosting on lags and the same controls.
        """
        if not isinstance(rivals, Mapping | None):
            raise IfonlyError("Give the rivals by name, as in {'mine': model}.")
        whole = running(self._read_anew(history), self.horizon)
        self._check_size(whole, self.horizon)
        origin = hold_out(whole, self.horizon)
        past = whole.before(origin)
        return backtest(
            self._run(self._learn(past, progress), past, progress), whole, origin, rivals
        )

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

    def read_history(self, table: LongTable, *, ended: bool = False) -> History:
        """A table as the fitted model reads it. With `ended`, series that stop early are kept."""
        history = filled(History(*self.read(table, fitted=True)), self.gaps)
        return history if ended else running(history, self.horizon)

    def _read_anew(self, table: LongTable) -> History:
        check_count("The horizon", self.horizon, 1, MOST_STEPS)
        history = History(*self.read(table))
        if history.panel.firsts.all():
            raise IfonlyError("No series has two rows, so the time step is unknown: add history.")
        refuse_unclear_blanks(history)
        return filled(history, self.gaps, ask=True)

    def _fitted(self) -> Learnt:
        if not hasattr(self, "simulator_"):
            raise IfonlyError("The model is not fitted: call fit(history) first.")
        return self.simulator_

    def _start(self, table: LongTable, progress: Progress, ended: bool = False) -> Simulation:
        return self._run(self._fitted(), self.read_history(table, ended=ended), progress)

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

    def _failing(self, history: History) -> list[Any]:
        """The controls whose effect `check` cannot tell from chance, in a bounded sample."""
        if not varied_controls(self.simulator_.controls):
            return []
        if len(history.ids) > _CHECKED_SERIES:
            some = np.random.default_rng(0).choice(len(history.ids), _CHECKED_SERIES, False)
            history = history.only(some)
        checks = check(self._run(self.simulator_, history, silent))
        return [
            name for name, passed in zip(checks.controls, checks.passed, strict=True) if not passed
        ]

    def _doubted(self, result: Answer, moved: Any) -> Answer:
        """With the reasons to doubt the controls that it moves, given as a mask or by position."""
        failing = getattr(self, "doubtful_", None)  # an older file does not say
        failing = self._failing(result.history) if failing is None else failing
        names = np.array(self.simulator_.names.controls, object)[moved]
        doubtful = [name for name in names if name in failing]
        return replace(result, doubtful=doubtful, model_notes=self.simulator_.notes)

    def _varied(self, names: str | Sequence[str] | None) -> list[int]:
        """The positions of these controls, or else of all that have varied."""
        controls, known = self.simulator_.controls, self.simulator_.names.controls
        js = [
            match_name(name, known, "control")
            for name in np.atleast_1d(np.array(names or [], object))
        ]
        js = js or varied_controls(controls) or [0]
        refuse_unvaried(controls, np.isin(np.arange(len(controls)), js))
        return sorted(set(js))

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


def _with_options(run: Simulation, more: dict[str, Any]) -> Simulation:
    options = {**run.provenance.options, **_given(more)}
    return replace(run, provenance=replace(run.provenance, options=options))


def _given(options: dict[str, Any]) -> dict[str, Any]:
    """Without those that are None or empty, and with plain lists for arrays and ranges."""
    plain = {
        name: _given(dict(value))
        if isinstance(value, Mapping)
        else np.array(value, object).tolist()
        for name, value in options.items()
    }
    return {name: value for name, value in plain.items() if value not in (None, [], {})}


def _finite(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and np.isfinite(float(value))):
        raise IfonlyError(f"The {name} must be a finite number, not {value!r}.")
    return float(value)
