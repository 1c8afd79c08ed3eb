"""A local search for a few series at once, in which dynamic programming proposes whole plans.

Each round values every change of a single step. Were those values to add up, `Rules.best` would
give the optimum at once. Promotions borrow from each other, so its proposals are valued afresh,
beside more timid ones, and the best is taken.
"""

import numpy as np

from ifonly.forecasting.optimizing.budget import Menu
from ifonly.forecasting.optimizing.objectives import Objective
from ifonly.forecasting.optimizing.problem import Problem
from ifonly.forecasting.simulator import Rollout

_CELLS = 500_000  # valued at once
_LUCKS = 16  # slices of the luck, for an objective that is not linear in the target
_SWAPS, _RETRIES, _STRIKES, _MENU = 8, 10, 3, 40
_TIMIDITY = (0.5, 0.75, 0.9)  # shares of the promising steps that a proposal leaves alone
_SHIFTS = (1, 2, 3, 5, 8, 13)  # steps over which a little of a control may move
_ENOUGH = 1e-4  # of the gain so far


class Search:
    """Plans are valued by their expectation. Choices are (series, any, steps), or without `any`.

    `spill` (series, steps, controls) is what one more of a control is worth to other series.
    """

    def __init__(
        self,
        rollout: Rollout,
        rows: np.ndarray,
        problem: Problem,
        objective: Objective,
        rivals: np.ndarray | None = None,
        spill: np.ndarray | None = None,
    ) -> None:
        self.rollout, self.rows, self.objective = rollout, rows, objective
        self.rules, self.phases = problem.rules, problem.phases[rows]
        self.rivals, self.spill = rivals, spill
        self.settings, self.after = problem.settings(rows), problem.after[rows]
        self.promoted = problem.promoted(rows, self.settings)
        self.options, self.planned = problem.options[rows], problem.planned
        self.count, _, self.steps = self.promoted.shape
        self.allowed = np.repeat(problem.seen[rows, :, None], self.steps, 2)
        self.resting = np.zeros((self.count, self.steps), int)
        self.held_back = np.zeros(self.count, bool)  # by what the history supports
        self._measure_luck()

    def controls(self, choices: np.ndarray) -> np.ndarray:
        """(series, any, steps and those after, controls)"""
        after = self.after[:, None].repeat(choices.shape[1], 1)
        return np.concatenate([_at(self.settings, choices), after], 2)

    def value(self, controls: np.ndarray, rivals: np.ndarray | None) -> np.ndarray:
        """The expected objective of each series itself, as (series, any)."""
        return self._value(controls, self.rollout.means(controls, rivals))

    def worth(self, choices: np.ndarray, spending: bool = False) -> np.ndarray:
        """(2, series, any): the value, and if asked for the spend."""
        worth, length = np.zeros((2, *choices.shape[:2])), self.steps + self.after.shape[1]
        most = max(_CELLS // (self.count * length), 1)
        for start in range(0, choices.shape[1], most):
            part = np.s_[:, start : start + most]
            controls = self.controls(choices[part])
            means = self.rollout.means(controls, self.rivals)
            worth[0][part] = self._value(controls, means)
            within = np.s_[:, :, : self.steps]
            if self.spill is not None:
                worth[0][part] += (controls[within] * self.spill[:, None]).sum((2, 3))
            if spending:
                spent = self.objective.spend(self.rows, means, controls)
                worth[1][part] = np.broadcast_to(spent, means.shape)[within].sum(2)
        return worth

    def best(self) -> np.ndarray:
        """The best choice found among those that the history supports."""
        steady = self.resting[:, None] + np.arange(self.allowed.shape[1])[:, None]
        values = np.where(self._open(steady), self.worth(steady)[0], -np.inf)
        choice, retries = self._improve(self.resting + values.argmax(1)[:, None]), 0
        strikes = np.zeros(self.allowed.shape[:2], int)
        while (odd := self._unsupported(choice)).any():
            self.held_back |= odd.any(1)
            series, steps = np.nonzero(odd)
            self.allowed[series, choice[odd], steps] = False
            strikes[series, choice[odd]] += 1
            # An option that fails again and again is tried at no further step, and in the end none.
            spent = (strikes >= _STRIKES) | ((retries := retries + 1) > _RETRIES)
            options = np.arange(self.allowed.shape[1])[:, None]
            self.allowed &= ~spent[..., None] | (options == choice[:, None]) | (options == 0)
            choice = np.where(odd, 0, choice)
            choice = self._improve(np.where(self._open(choice[:, None]), choice, self.resting))
        return choice

    def menus(self, choice: np.ndarray) -> list[Menu]:
        """For each series, the best plans met while giving up what earns least for its spend."""
        met, series = [], np.arange(self.count)
        moving = np.ones(self.count, bool)
        while moving.any():
            ends = np.stack([choice, self.resting], 1)
            trials = np.hstack([ends, self._neighbours(choice)])
            values, spends = self.worth(trials, spending=True)
            values[~self._open(trials)] = -np.inf
            saved = spends[:, :1] - spends
            useful = np.isfinite(values) & (saved > 1e-9 * np.abs(spends[:, :1]))
            met.append(
                [trials.astype(np.int16), np.where(moving[:, None], values, -np.inf), spends]
            )
            loss = np.where(useful, (values[:, :1] - values) / np.where(useful, saved, 1), np.inf)
            moving &= useful.any(1)
            choice = np.where(moving[:, None], trials[series, loss.argmin(1)], choice)
        parts = [np.hstack(part) for part in zip(*met, strict=True)]
        valid = np.isfinite(parts[1])
        menus = []
        for k in series:
            menu = Menu(*(part[k] for part in parts))
            pairs = zip(menu.take(valid[k]).frontier(_MENU), menu.take(np.r_[1]), strict=True)
            menus.append(Menu(*map(np.concatenate, pairs)))  # resting is always on it
        return menus

    def _improve(self, choice: np.ndarray) -> np.ndarray:
        series, first = np.arange(self.count), self.worth(self.resting[:, None])[0, :, 0]
        for _ in range(20 + 4 * self.steps):
            singles = self._neighbours(choice)
            values = self.worth(singles)[0]
            now = values[series, choice[:, 0] * self.steps]
            gains = (values - now[:, None]).reshape(self.allowed.shape)
            proposals = self._proposals(choice, np.where(self.allowed, gains, -np.inf))
            if self.lucks:  # along the edge of a band, no single step can change for the better
                proposals = np.hstack([proposals, self._transfers(choice)])
            trials = np.hstack([singles, proposals])
            values = np.hstack([values, self.worth(proposals)[0]])
            values[~self._open(trials)] = -np.inf
            better = values.max(1) - now > _ENOUGH * np.abs(now - first) + 1e-9 * np.abs(now)
            if not better.any():
                break
            choice = np.where(better[:, None], trials[series, values.argmax(1)], choice)
        return choice

    def _neighbours(self, choice: np.ndarray) -> np.ndarray:
        """Each option at each step in turn."""
        options, steps = np.indices(self.allowed.shape[1:]).reshape(2, -1)
        trials = choice[:, None].repeat(len(steps), 1)
        trials[:, np.arange(len(steps)), steps] = options
        return trials

    def _proposals(self, choice: np.ndarray, gains: np.ndarray) -> np.ndarray:
        """Changes of several steps, from the `gains` (series, options, steps) of single ones."""
        kinds = np.stack([np.where(self.promoted == on, gains, -np.inf) for on in (False, True)])
        worth, options = kinds.max(2), kinds.argmax(2)
        ranked, promising = np.sort(worth.max(0), 1), (worth.max(0) > 0).sum(1)
        now, series = _at(self.promoted, choice[:, None])[:, 0], np.arange(self.count)
        unchanged = np.where(np.stack([~now, now]), 0, -np.inf)
        proposals = []
        for share in (0, *_TIMIDITY):
            passed = np.minimum(self.steps - np.ceil((1 - share) * promising), self.steps - 1)
            toll = 0.999 * ranked[series, passed.astype(int), None] * (share > 0)
            on = self.rules.best(np.maximum(worth - toll, unchanged), self.phases)
            stays = (on == now) & (np.where(on, worth[1], worth[0]) <= toll)
            proposals.append(np.where(stays, choice, np.where(on, options[1], options[0])))
        # One promoted step for another.
        pairs = (
            np.where(now, worth[0], -np.inf)[..., None] + np.where(now, -np.inf, worth[1])[:, None]
        )
        for pair in np.argsort(-pairs.reshape(self.count, -1), 1)[:, :_SWAPS].T:
            trial = choice.copy()
            for kind, step in enumerate(np.divmod(pair, self.steps)):
                trial[series, step] = options[kind, series, step]
            proposals.append(trial)
        # Neighbouring steps change places.
        for step in range(self.steps - 1):
            proposals.append(trial := choice.copy())
            trial[:, [step, step + 1]] = choice[:, [step + 1, step]]
        return np.stack(proposals, 1)

    def _transfers(self, choice: np.ndarray) -> np.ndarray:
        """One level more of a control at one step, for one level less at another."""
        ups, downs = np.nonzero(
            np.isin(np.abs(np.subtract.outer(*[range(self.steps)] * 2)), _SHIFTS)
        )
        apart = self.options[:, None] - self.options[:, :, None]  # (series, from, to, controls)
        trials = []
        for j in self.planned:
            alike = (np.delete(apart, j, -1) == 0).all(-1)
            trials.append(trial := choice[:, None].repeat(len(ups), 1))
            for way, steps in [(1, ups), (-1, downs)]:
                further = np.where(alike & (way * apart[..., j] > 0), way * apart[..., j], np.inf)
                nearest = np.where(
                    np.isinf(further).all(2), range(len(apart[0])), further.argmin(2)
                )
                trial[:, np.arange(len(steps)), steps] = np.take_along_axis(
                    nearest, choice[:, steps], 1
                )
        return np.hstack(trials)

    def _open(self, trials: np.ndarray) -> np.ndarray:
        kept = self.rules.kept(_at(self.promoted, trials), self.phases)
        return kept & _at(self.allowed, trials).all(2)

    def _unsupported(self, choice: np.ndarray) -> np.ndarray:
        controls = self.controls(np.stack([choice, self.resting], 1))
        return unsupported(self.rollout, controls[:, 0], controls[:, 1])[:, : self.steps]

    def _measure_luck(self) -> None:
        """How far the target strays from its mean, in slices. A linear objective need not know."""
        controls = self.controls(self.resting[:, None])
        samples = np.sort(self.rollout.samples(controls, self.rivals), 1)
        self.level = samples.mean(1, keepdims=True)
        slices = np.array_split(samples - self.level, min(_LUCKS, samples.shape[1]), 1)
        self.lucks = [part.mean(1, keepdims=True) for part in slices]
        self.growing = (samples.min((1, 2), keepdims=True) >= 0) & (self.level > 0)
        reach = np.abs(samples).max((1, 2), keepdims=True) + 1e-9
        probes = (
            reach * np.linspace(np.where(self.growing.all(), 0, -4), 4, 33)[:, None]
            + 0 * self.level
        )
        for option in {0, self.settings.shape[1] - 1}:
            controls = self.controls(self.resting[:, None] + option)
            values = self.objective.value(self.rows, probes, controls)
            if np.abs(np.diff(values, 2, 1)).max() > 1e-9 * np.abs(values).max():
                return
        self.lucks = []

    def _value(self, controls: np.ndarray, means: np.ndarray) -> np.ndarray:
        if not self.lucks:
            return self.objective.value(self.rows, means, controls).sum(2)
        size = np.where(self.growing, means / np.where(self.growing, self.level, 1), 1)
        outcomes = (means + size * luck for luck in self.lucks)
        total = sum(self.objective.value(self.rows, y, controls).sum(2) for y in outcomes)
        return np.divide(total, len(self.lucks))


def unsupported(rollout: Rollout, plan: np.ndarray, resting: np.ndarray) -> np.ndarray:
    """The steps at which a plan chooses a setting that the history does not support."""
    chosen = (plan != resting).max(-1)
    return chosen & ~rollout.simulate(plan).supported if chosen.any() else chosen


def _at(table: np.ndarray, choices: np.ndarray) -> np.ndarray:
    """A table (series, options, steps, ...) at choices (series, any, steps)."""
    count, options, steps = table.shape[:3]
    places = (np.arange(count)[:, None, None] * options + choices) * steps + np.arange(steps)
    return table.reshape(-1, *table.shape[3:]).take(places, 0)
