"""The cheapest setting of one control that reaches a goal with a chosen probability."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ifonly.errors import IfonlyError, listing
from ifonly.forecasting.questions.answer import SeriesResult, with_columns
from ifonly.forecasting.questions.forecast import Forecast
from ifonly.forecasting.questions.plan_search import PlanRequest, PlanSearch
from ifonly.forecasting.simulator import Simulation
from ifonly.report.blocks import Chart
from ifonly.storage import records
from ifonly.text import number

PATHS = 1000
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
    """

    title = "Plan"
    json_format = "ifonly.plan"
    chart = Chart("plan", "The plan and its forecast, on fresh samples that the search never saw.")
    request: PlanRequest
    forecast: Forecast
    probability: np.ndarray
    cost: np.ndarray

    @property
    def values(self) -> np.ndarray:
        return self.forecast.plan[..., self.request.control]

    @property
    def reached(self) -> np.ndarray:
        return self.probability >= self.request.probability

    @property
    def notes(self) -> list[str]:
        return self.forecast.notes

    @property
    def headline(self) -> str:
        name, wanted = self.history.names.controls[self.request.control], self.request.probability
        if len(self.ids) > 1:
            missed = listing(self.history.ids[~self.reached], 5)
            return (
                f"{self.reached.sum()} of {len(self.ids)} series reach their goal with probability "
                f"{wanted:.0%}, for a total change in {name} of "
                f"{number(self.cost[self.reached].sum())}."
            ) + (f" It is out of reach for {missed}." if missed else "")
        total = self.request.goals[0].total
        goal = "a band at every step" if total is None else f"a total of {total:g}"
        goal, chance = f"{goal} for {self._subject()}", f"{self.probability[0]:.0%}"
        if not self.reached[0]:
            return f"The goal, {goal}, is out of reach: the closest plan's chance is {chance}."
        change = f"a total change in {name} of {number(self.cost[0])}"
        return f"The goal, {goal}, takes {change}, which gives it a chance of {chance}."

    def to_frame(self) -> pd.DataFrame:
        """By series and time, every control: a table that `do=` accepts."""
        controls = np.moveaxis(self.forecast.plan, -1, 0)
        columns = dict(zip(self.history.names.controls, controls, strict=True))
        return with_columns(
            self._keys(self.forecast.times), columns, {"supported": self.forecast.supported}
        )

    def totals(self) -> pd.DataFrame:
        """One row per series: `reached`, `probability`, `cost` and `supported`."""
        values = {"reached": self.reached, "probability": self.probability, "cost": self.cost}
        return with_columns(self._keys(), values, {"supported": self.forecast.supported.all(1)})

    def _record(self) -> dict[str, Any]:
        return super()._record() | {"totals": records.rows(self.totals())}


def make_plan(run: Simulation, request: PlanRequest, covariates: np.ndarray) -> Plan:
    plan, (count, steps, _) = request.others.copy(), request.others.shape
    samples, supported = np.empty((count, PATHS, steps)), np.empty((count, steps), bool)
    probability, cost = np.empty((2, count))
    error = np.sqrt(request.probability * (1 - request.probability) / PATHS)
    for state in run.states():
        (row,) = state.rows
        search = PlanSearch(state.rollout(covariates[[row]], PATHS), request, row)
        if search.costs.min() * steps > search.budget:
            raise IfonlyError("Even the cheapest allowed level is over the budget: raise that.")
        for attempt, margin in enumerate(_MARGINS, 1):
            choice, met = search.run(min(request.probability + margin * error, 1))
            plan[row], cost[row] = search.controls(choice), search.costs[choice].sum()
            fresh = state.rollout(covariates[[row]], PATHS, attempt).simulate(plan[[row]])
            samples[row], supported[row] = fresh.samples[0], fresh.supported[0]
            probability[row] = (search.goal.misses(samples[row]) == 0).mean()
            if probability[row] >= request.probability or not met:
                break
    history, ahead, made = run.history, np.arange(1, steps + 1), run.provenance
    forecast = Forecast(history, ahead, plan, samples, plan[:, None], supported, provenance=made)
    return Plan(history, request, forecast, probability, cost, provenance=made)
