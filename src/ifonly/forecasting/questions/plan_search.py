"""A greedy search, with exchanges, for one series' cheapest plan."""

from dataclasses import dataclass

import numpy as np

from ifonly.forecasting.inputs.goals import PlanGoal
from ifonly.forecasting.simulator import Rollout


@dataclass(frozen=True)
class PlanRequest:
    """What is asked of the planner."""

    control: int
    positive: bool  # whether that control always has been
    goals: list[PlanGoal]
    probability: float
    levels: np.ndarray  # (series, levels)
    budget: float
    rest: float | None
    regular: np.ndarray  # (series,), where the control stands between promotions
    own_levels: bool  # whether the user gave them
    others: np.ndarray  # (series, steps, controls), all set


class PlanSearch:
    """Adds the change that buys most for its cost until the goal is met, then trades down.

    A choice holds one index into the levels for each step. Changes are ranked by how they move the
    mean, which is cheap, and taken only if the samples themselves agree.
    """

    def __init__(
        self, rollout: Rollout, request: PlanRequest, row: int, rivals: np.ndarray | None
    ) -> None:
        self.rollout, self.goal, self.j = rollout, request.goals[row], request.control
        self.levels, self.others = request.levels[row].copy(), request.others[row]
        self.rivals = rivals
        self.budget, self.share = request.budget * (1 + 1e-9), request.probability
        rest = request.rest or 0
        if request.rest is None and request.positive and self._holds_back():
            rest = request.regular[row]
            if not request.own_levels:
                self.levels[np.abs(self.levels - rest).argmin()] = rest
        self.costs = np.abs(self.levels - rest)

    def _holds_back(self) -> bool:
        """Whether the control lowers the total that is wanted, as a price does."""
        ends = np.repeat([[0], [len(self.levels) - 1]], len(self.others), 1)
        least, most = self._means(ends).sum(1)
        return most < least and self.goal.total is not None

    def controls(self, choices: np.ndarray) -> np.ndarray:
        controls = np.tile(self.others, (*choices.shape[:-1], 1, 1))
        controls[..., self.j] = self.levels[choices]
        return controls

    def run(self, share: float, start: np.ndarray | None = None) -> tuple[np.ndarray, bool]:
        """The choice, and whether it meets the goal on `share` of the search's own paths.

        Settings to `start` from are only added to, so rivals who answer each other come to rest.
        """
        self.share = share
        if start is not None:
            return self._build(np.abs(start[:, None] - self.levels).argmin(1), self.budget)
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
        return self.rollout.samples(self.controls(choice)[None, None], self.rivals)[0]

    def _means(self, choices: np.ndarray) -> np.ndarray:
        return self.rollout.means(self.controls(choices)[None], self.rivals)[0]

    def _shortfall(self, misses: np.ndarray) -> np.ndarray:
        """The mean miss of the best `share` of the paths, which is zero once enough succeed."""
        kept = int(np.ceil(self.share * misses.shape[-1]))
        return np.partition(misses, kept - 1)[..., :kept].mean(-1)
