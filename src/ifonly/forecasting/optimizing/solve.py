"""The search for every series, tied together by their rivals and their budget."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ifonly.forecasting.optimizing.budget import Menu, share_budget
from ifonly.forecasting.optimizing.objectives import Objective
from ifonly.forecasting.optimizing.problem import Problem
from ifonly.forecasting.optimizing.search import Search, unsupported
from ifonly.forecasting.rivals import cut, rivals_under
from ifonly.forecasting.simulator import SeriesState, Simulation
from ifonly.progress import silent

_PATHS = 64  # that measure the luck's spread for the search
_WORST = 0.2  # the share of the paths that safety looks at


@dataclass(frozen=True)
class Request:
    problem: Problem
    objective: Objective
    covariates: np.ndarray  # which run on past the horizon
    versus: np.ndarray  # a plan, which does not
    budget: float | None
    safety: float

    @cached_property
    def otherwise(self) -> np.ndarray:
        """`versus`, but like any plan in the steps that are gone and those after the horizon."""
        problem = self.problem
        return np.hstack([np.where(problem.gone, problem.fixed, self.versus), problem.after])


def run_on(covariates: np.ndarray, after: int, season: int) -> np.ndarray:
    """With so many more steps, which repeat the horizon's last season, or else its last step."""
    steps = covariates.shape[1]
    period = season if season <= steps else 1
    return np.hstack([covariates, covariates[:, steps - period + np.arange(after) % period]])


class Solver:
    """`solve` leaves the `choice` (series, steps), its `spend`, and who was `held_back`."""

    def __init__(self, run: Simulation, request: Request) -> None:
        self.run, self.request, self.problem = run, request, request.problem
        count, self.horizon, _ = self.problem.fixed.shape
        self.choice = np.zeros((count, self.horizon), int)
        self.spend, self.held_back = np.zeros(count), np.zeros(count, bool)
        self.menus: dict[int, Menu] = {}
        self.exposure = np.zeros(self.problem.fixed.shape)  # the worth of the rivals' controls

    def solve(self) -> "Solver":
        """Rivals first plan all at once, and then half of them answer the other half in turn."""
        everyone, groups = np.ones(len(self.choice), bool), self.run.history.groups
        turns = [everyone]
        if rivals_under(self.run, self.problem.plan(self.choice)) is not None:
            odd = pd.Series(groups).groupby(groups).cumcount().to_numpy() % 2 == 1
            turns = [~everyone, everyone, odd, ~odd]
        for turn in turns:
            self._plan(turn)
        if self.request.budget is not None or self.request.safety:
            self._keep_supported()
        return self

    def _plan(self, turn: np.ndarray) -> None:
        request, problem = self.request, self.problem
        rivals = rivals_under(self.run, problem.plan(self.choice))
        spill = None if rivals is None else self._spill()
        usual = rivals_under(self.run, request.otherwise)
        options = problem.options.shape[1]
        trials = options * self.horizon * max(options, self.horizon)
        for state in self.run.states(max(_PATHS * request.otherwise.shape[1] // 2, trials // 20)):
            rows = state.rows
            rollout = state.rollout(request.covariates[rows], _PATHS)
            search = Search(
                rollout, rows, problem, request.objective, cut(rivals, rows), cut(spill, rows)
            )
            if (moves := turn[rows]).any():
                menus = self._menus(search, state, cut(usual, rows))
                self.held_back[rows[moves]] = search.held_back[moves]
                for k in np.flatnonzero(moves):
                    self.menus[rows[k]] = menus[k]
                    self.choice[rows[k]] = menus[k].frontier().choices[-1]
            if search.rivals is not None:
                self.exposure[rows] = self._exposure(search, search.rivals)
        if turn.any():
            self._share()

    def _share(self) -> None:
        menus = [self.menus[row].frontier() for row in sorted(self.menus)]
        budget = np.inf if self.request.budget is None else self.request.budget
        for row, place in enumerate(share_budget(menus, budget)):
            self.choice[row], self.spend[row] = menus[row].choices[place], menus[row].spends[place]

    def _keep_supported(self) -> None:
        """Only a menu's best plan has been judged. Strike out the settings that fail in others."""
        history, judged = self.run.history, 0 * self.choice
        groups = np.arange(len(judged)) if history.groups is None else history.groups
        resting = self.problem.plan(judged)[:, : self.horizon]
        while (new := (self.choice != judged).any(1)).any():
            rows, judged = np.flatnonzero(np.isin(groups, groups[new])), self.choice.copy()
            plan = self.problem.plan(judged)
            run = replace(self.run, history=history.only(rows), paths=16, progress=silent)
            for part, rollout in run.rollouts(self.request.covariates[rows, : self.horizon]):
                odd = unsupported(rollout, plan[rows[part], : self.horizon], resting[rows[part]])
                for row, steps in zip(rows[part], odd, strict=True):
                    kept = (self.menus[row].choices[:, steps] != judged[row, steps]).all(1)
                    self.menus[row] = self.menus[row].take(kept)
                    self.held_back[row] |= steps.any()
            self._share()

    def _menus(self, search: Search, state: SeriesState, usual: np.ndarray | None) -> list[Menu]:
        request, best = self.request, search.best()
        if request.budget is None and not request.safety:
            worth = search.worth(best[:, None], spending=True)
            return [Menu(*parts) for parts in zip(best[:, None], *worth, strict=True)]
        menus = search.menus(best)
        if not request.safety:
            return menus
        rows, value = state.rows, request.objective.value
        rollout = state.rollout(request.covariates[rows], self.run.paths)
        baseline = value(rows, *rollout.simulate(request.otherwise[rows], usual)[:2]).sum(2)
        worst = max(round(_WORST * self.run.paths), 1)
        risks = []
        for place in range(max(len(menu.values) for menu in menus)):
            choice = np.array([menu.choices[min(place, len(menu.values) - 1)] for menu in menus])
            controls = search.controls(choice[:, None])
            gains = (
                value(rows, rollout.samples(controls, search.rivals), controls).sum(2) - baseline
            )
            risks.append(gains.mean(1) - np.sort(gains, 1)[:, :worst].mean(1))
        return [
            menu._replace(values=menu.values - request.safety * risk[: len(menu.values)])
            for menu, risk in zip(menus, np.transpose(risks), strict=True)
        ]

    def _exposure(self, search: Search, rivals: np.ndarray) -> np.ndarray:
        """The slope of each series' objective in its rivals' controls, at each step."""
        shape = self.exposure.shape[1:]
        nudge = np.array([0.1 * (item.deviation or 1) for item in self.run.simulator.controls])
        moved = np.zeros((1 + np.prod(shape), *rivals.shape[1:]))
        moved[1:, : self.horizon] = np.eye(np.prod(shape)).reshape(-1, *shape) * nudge
        controls = search.controls(self.choice[search.rows, None].repeat(len(moved), 1))
        values = search.value(controls, rivals[:, None] + moved)
        return (values[:, 1:] - values[:, :1]).reshape(-1, *shape) / nudge

    def _spill(self) -> np.ndarray:
        """What one more of a series' control is worth to the rest of its group."""
        history = self.run.history
        groups, behind = np.asarray(history.groups), history.behind
        lag, count = behind.max(), len(groups)

        def over_group(values: np.ndarray) -> np.ndarray:
            sums = np.zeros((groups.max() + 1, *values.shape[1:]))
            np.add.at(sums, groups, values)
            return sums[groups]

        # Each series feels the sum of the others' weights, from which each one's own follows.
        still = self.problem.rest[:, None].repeat(2 * lag + 1, 1)
        felt = np.subtract(
            *(np.asarray(rivals_under(self.run, plan)) for plan in (still + 1, still))
        )[:, lag]
        weights = over_group(felt) / np.maximum(np.bincount(groups)[groups, None] - 1, 1) - felt
        cells = np.arange(count)[:, None], (lag - behind)[:, None] + np.arange(self.horizon)
        by_time = np.zeros((count, lag + self.horizon, felt.shape[1]))
        by_time[cells] = self.exposure
        return weights[:, None] * (over_group(by_time) - by_time)[cells]
