"""The cheapest setting of one control that reaches a goal with a chosen probability."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ifonly.errors import IfonlyError, listing
from ifonly.forecasting.blocks import make_blocks
from ifonly.forecasting.forecasts import Forecast
from ifonly.forecasting.futures import Futures, pasts
from ifonly.forecasting.goals import Goal
from ifonly.forecasting.history import History
from ifonly.forecasting.model import Model
from ifonly.forecasting.reading import bounded
from ifonly.forecasting.results import Result, support_notes, with_columns
from ifonly.progress import Progress
from ifonly.storage import records
from ifonly.text import number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PATHS = 1000
_MARGINS = (0.5, 2.0, 4.0)  # standard errors to aim above the probability, attempt by attempt


@dataclass(frozen=True)
class Request:
    """What is asked of the planner."""

    control: int
    goals: list[Goal]
    probability: float
    levels: np.ndarray  # (series, levels)
    budget: float
    rest: float | None
    others: np.ndarray  # (series, steps, controls), all set


@dataclass(frozen=True, repr=False, eq=False)
class Plan(Result):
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
    caption = "The plan and its forecast, on fresh samples that the search never saw."
    request: Request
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

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"totals": records.rows(self.totals())}

    def plot(self, ax: Any = None, id: object = None) -> "Figure":
        """The plan of the series `id` beneath its forecast."""
        from ifonly.forecasting.plots import scenarios

        row = self.history.position(id)
        return scenarios([self.forecast], row, ax, self.request.goals[row])


def make_plan(
    model: Model, history: History, request: Request, known: np.ndarray, progress: Progress
) -> Plan:
    blocks, notes = make_blocks(history, model.schema)
    plan, (count, steps, _) = request.others.copy(), request.others.shape
    samples, supported = np.empty((count, PATHS, steps)), np.empty((count, steps), bool)
    probability, cost = np.empty((2, count))
    error = np.sqrt(request.probability * (1 - request.probability) / PATHS)
    for past in pasts(model, blocks, history.ids, None, progress):
        (row,) = past.block.rows
        search = _Search(Futures(past, known[[row]], PATHS), request, row)
        if search.costs.min() * steps > search.budget:
            raise IfonlyError("Even the cheapest allowed level is over the budget: raise that.")
        for attempt, margin in enumerate(_MARGINS, 1):
            choice, met = search.run(min(request.probability + margin * error, 1))
            plan[row], cost[row] = search.controls(choice), search.costs[choice].sum()
            fresh = Futures(past, known[[row]], PATHS, attempt).play(plan[[row]])
            samples[row], supported[row] = fresh.samples[0], fresh.supported[0]
            probability[row] = (search.goal.misses(samples[row]) == 0).mean()
            if probability[row] >= request.probability or not met:
                break
    notes += support_notes(history, supported)
    controls = np.broadcast_to(plan[:, None], (*samples.shape, plan.shape[-1]))
    forecast = Forecast(history, notes, np.arange(1, steps + 1), plan, samples, controls, supported)
    return Plan(history, notes, request, forecast, probability, cost)


class _Search:
    """Adds the change that buys most for its cost until the goal is met, then trades down.

    A choice holds one index into the levels for each step. Changes are ranked by how they move the
    mean, which is cheap, and taken only if the samples themselves agree.
    """

    def __init__(self, futures: Futures, request: Request, row: int) -> None:
        self.futures, self.goal, self.j = futures, request.goals[row], request.control
        self.levels, self.others = request.levels[row], request.others[row]
        self.budget, self.share = request.budget * (1 + 1e-9), request.probability
        self.weights = futures.weights[0].mean(0)
        self.gain, self.base = futures.corrections.gain[0].mean(0), futures.base[0].mean(0)
        self.costs = np.abs(self.levels - (self._rest() if request.rest is None else request.rest))

    def _rest(self) -> float:
        """Zero; but a price, which is never zero and holds the total back, rests at its highest."""
        ends = np.repeat([[0], [len(self.levels) - 1]], len(self.others), 1)
        least, most = self._means(ends).sum(1)
        positive = self.futures.model.schema.controls[self.j].low > 0
        return self.levels[-1] if positive and most < least and self.goal.total is not None else 0

    def controls(self, choices: np.ndarray) -> np.ndarray:
        controls = np.tile(self.others, (*choices.shape[:-1], 1, 1))
        controls[..., self.j] = self.levels[choices]
        return controls

    def run(self, share: float) -> tuple[np.ndarray, bool]:
        """The choice, and whether it meets the goal on `share` of the search's own paths."""
        self.share = share
        best, met = self._build(np.full(len(self.others), self.costs.argmin()), self.budget)
        improved = met
        while improved:
            improved = False
            for step in np.argsort(-self.costs[best], kind="stable"):
                cheaper = np.flatnonzero(self.costs < self.costs[best[step]])
                if not cheaper.size:
                    continue
                for level in {cheaper[self.costs[cheaper].argmax()], self.costs.argmin()}:
                    trial = np.where(np.arange(len(best)) == step, level, best)
                    trial, enough = self._build(trial, self.costs[best].sum() * (1 - 1e-9))
                    if enough:
                        best, improved = trial, True
                        break
        return best, met

    def _build(self, choice: np.ndarray, budget: float) -> tuple[np.ndarray, bool]:
        steps, levels = np.indices((len(choice), len(self.levels))).reshape(2, -1)
        samples = self._samples(choice)
        while (short := self._shortfall(self.goal.misses(samples))) > 0:
            extra = self.costs[levels] - self.costs[choice[steps]]
            open_ = (levels != choice[steps]) & (self.costs[choice].sum() + extra <= budget)
            trials = np.tile(choice, (1 + open_.sum(), 1))  # the first stays as it is
            trials[np.arange(1, len(trials)), steps[open_]] = levels[open_]
            means = self._means(trials)
            some = samples if self.goal.total is not None else samples[:200]
            left = self._shortfall(self.goal.misses(some, (means - means[0])[:, None]))
            worth = (left[0] - left[1:] + 1e-12) / np.maximum(extra[open_], 1e-9 * self.costs.max())
            for trial in trials[1 + np.argsort(-worth, kind="stable")[:8]]:
                tried = self._samples(trial)
                if self._shortfall(self.goal.misses(tried)) < short:
                    choice, samples = trial, tried
                    break
            else:
                return choice, False
        return choice, True

    def _samples(self, choice: np.ndarray) -> np.ndarray:
        return self.futures.samples(self.controls(choice)[None, None])[0]

    def _means(self, choices: np.ndarray) -> np.ndarray:
        effect = self.futures.columns(self.controls(choices)[None])[0] @ self.weights * self.gain
        family, scale = self.futures.model.family, self.futures.scale[0]
        return family.mean(self.base + bounded(effect), np.zeros(1), scale)

    def _shortfall(self, misses: np.ndarray) -> np.ndarray:
        """The mean miss of the best `share` of the paths, which is zero once enough succeed."""
        kept = int(np.ceil(self.share * misses.shape[-1]))
        return np.partition(misses, kept - 1)[..., :kept].mean(-1)
