"""The cheapest setting of one control that reaches a goal with a chosen probability."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ifonly.errors import IfonlyError, listing
from ifonly.forecasting.inputs.controls import returns_to_rest
from ifonly.forecasting.optimizing.objectives import Objective
from ifonly.forecasting.questions.answer import SeriesResult, with_columns
from ifonly.forecasting.questions.forecast import Forecast, forecast
from ifonly.forecasting.questions.plan_search import PlanRequest, PlanSearch
from ifonly.forecasting.rivals import cut, rivals_under
from ifonly.forecasting.simulator import Simulation
from ifonly.report.blocks import Chart
from ifonly.storage import records
from ifonly.text import number, rounded

PATHS, _ROUNDS = 1000, 20
_MARGINS = (0.5, 2.0, 4.0)  # standard errors to aim above the probability, attempt by attempt


@dataclass(frozen=True, repr=False, eq=False)
class Plan(SeriesResult):
    """For each series, the cheapest plan found, or the closest where the goal is out of reach.

    Attributes
    ----------
    values : (series, steps), the setting of the planned control
    reached : (series,), whether `probability` is at least the one asked for
    probability : (series,), of meeting the goal, on samples that the search never saw
    cost : (series,), the total distance of the control from its resting value
    forecast : those samples
    profit, usual_profit : (series,), over the horizon; None unless costs are given
    """

    title = "Plan"
    json_format = "ifonly.plan"
    chart = Chart("plan", "The plan and its forecast, on fresh samples that the search never saw.")
    request: PlanRequest
    forecast: Forecast
    probability: np.ndarray
    cost: np.ndarray
    usual: Forecast
    profit: np.ndarray | None = None
    usual_profit: np.ndarray | None = None

    @property
    def values(self) -> np.ndarray:
        return self.forecast.plan[..., self.request.control]

    @property
    def reached(self) -> np.ndarray:
        return self.probability >= self.request.probability

    @property
    def notes(self) -> list[str]:
        return self.forecast.notes + self._doubts()

    @property
    def headline(self) -> str:
        planned, usual = self.forecast.expected, self.usual.expected
        outcome = f"Expect {number(planned)}, against {number(usual)} as usual"
        if self.profit is not None and self.usual_profit is not None:
            planned, usual = self.profit.sum(), self.usual_profit.sum()
            outcome += f", and a profit of {number(planned)}, against {number(usual)}"
        return f"{self._verdict()} {outcome}.{self._warning()}"

    def _verdict(self) -> str:
        name, wanted = self.history.names.controls[self.request.control], self.request.probability
        if len(self.ids) > 1:
            missed = listing(self.history.ids[~self.reached], 5)
            return (
                f"{self.reached.sum()} of {len(self.ids)} series reach their goal with probability "
                f"{wanted:.0%}, for a total change in {name} of "
                f"{number(self.cost[self.reached].sum())}."
            ) + (f" It is out of reach for {missed}." if missed else "")
        total = self.request.goals[0].total
        goal = (
            f"a band in every {self.history.step_name}"
            if total is None
            else f"a total of {rounded(total)}"
        )
        goal, chance = f"{goal} for {self._subject()}", f"{self.probability[0]:.0%}"
        if not self.reached[0]:
            return f"The goal, {goal}, is out of reach: the closest plan's chance is {chance}."
        change = f"a total change in {name} of {number(self.cost[0])}"
        return f"The goal, {goal}, takes {change}, which gives it a chance of {chance}."

    def to_frame(self) -> pd.DataFrame:
        """By series and time, every control: a table that `do=` accepts."""
        columns = self.history.names.by_control(self.forecast.plan)
        return with_columns(
            self._keys(self.forecast.times), columns, {"supported": self.forecast.supported}
        )

    def totals(self) -> pd.DataFrame:
        """One row per series: `reached`, `probability`, `cost` and `supported`."""
        values = {"reached": self.reached, "probability": self.probability, "cost": self.cost}
        if self.profit is not None and self.usual_profit is not None:
            values |= {"profit": self.profit, "usual_profit": self.usual_profit}
        return with_columns(self._keys(), values, {"supported": self.forecast.supported.all(1)})

    def _record(self) -> dict[str, Any]:
        return super()._record() | {"totals": records.rows(self.totals())}


def make_plan(
    run: Simulation, request: PlanRequest, covariates: np.ndarray, money: Objective | None
) -> Plan:
    result, cost = _search(run, request, covariates, None)
    if len(cost) > 1 and run.history.groups is not None:
        for _ in range(_ROUNDS):  # each answers what its rivals plan, until nobody changes
            earlier = result.plan
            result, cost = _search(run, request, covariates, earlier)
            if np.array_equal(result.plan, earlier):
                break
        else:
            (result,) = forecast(replace(run, paths=PATHS), [result.plan], covariates, draw=1)
    misses = (goal.misses(paths) for goal, paths in zip(request.goals, result.samples, strict=True))
    probability = np.array([(miss == 0).mean() for miss in misses])
    unplanned = request.others.copy()
    unplanned[..., request.control] = np.nan
    (usual,), rows = forecast(run, [unplanned], covariates), np.arange(len(cost))
    profits = [
        money.value(rows, item.samples, item.controls).sum(2).mean(1) if money else None
        for item in (result, usual)
    ]
    return Plan(
        run.history, request, result, probability, cost, usual, *profits, provenance=run.provenance
    )


def _search(
    run: Simulation, request: PlanRequest, covariates: np.ndarray, earlier: np.ndarray | None
) -> tuple[Forecast, np.ndarray]:
    """Each series' plan on fresh paths, and its cost, given the `earlier` plans of all."""
    rivals = None if earlier is None else rivals_under(run, earlier)
    result = Forecast.blank(replace(run, paths=PATHS), request.others.copy())
    plan, cost = result.plan, np.empty(len(result.plan))
    error = np.sqrt(request.probability * (1 - request.probability) / PATHS)
    for state in run.states():
        (row,), theirs = state.rows, cut(rivals, state.rows)
        search = PlanSearch(state.rollout(covariates[[row]], PATHS), request, row, theirs)
        if search.costs.min() * plan.shape[1] > search.budget:
            raise IfonlyError("Even the cheapest allowed level is over the budget: raise that.")
        start = None if earlier is None else earlier[row, :, request.control]
        for attempt, margin in enumerate(_MARGINS, 1):
            choice, met = search.run(min(request.probability + margin * error, 1), start)
            plan[row], cost[row] = search.controls(choice), search.costs[choice].sum()
            fresh = state.rollout(covariates[[row]], PATHS, attempt).simulate(plan[[row]], theirs)
            result.fill(state.rows, fresh)
            if not met or (search.goal.misses(fresh.samples[0]) == 0).mean() >= request.probability:
                break
    result.supported[returns_to_rest(run.history, plan)] = True
    return result, cost
