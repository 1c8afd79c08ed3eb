"""Builds the edit that clears the alarm without a random draw, so it is the same every time.

A survey finds which real windows serve best, and when and in which channels they matter. Rounds
of small steps then pare the best graft down. Size and resemblance cost no query, so they choose
which steps the model is asked about.
"""

import numpy as np

from ifonly.counterfactuals import tuning
from ifonly.counterfactuals.methods.graft.mutation import Grafts
from ifonly.counterfactuals.methods.graft.patch_kernels import (
    DONOR,
    SHIFT,
    START,
    STOP,
    STRENGTH,
    TAPER,
)
from ifonly.counterfactuals.methods.graft.steps import Steps
from ifonly.counterfactuals.methods.hill_climbing import HillClimber, Tried
from ifonly.counterfactuals.search.aims import overall
from ifonly.counterfactuals.search.problem import Problem

_LENGTHS = 1 / 24, 1 / 12, 1 / 6, 1 / 4, 3 / 8, 1 / 2, 3 / 4, 1
_WEAKER = np.array(  # the factor on the strength, and the shares cut off the front and the back
    [
        (strength, *cut)
        for cut in ((0, 0), (0.3, 0), (0.6, 0), (0, 0.3))
        for strength in (1, 0.85, 0.7, 0.55, 0.4, 0.25)
    ]
)
_MOST_SAMPLES = 2**22  # in the edits that are weighed at once


class Paring:
    """One search's survey and descent. It shares the climber's memory of what was tried."""

    def __init__(self, problem: Problem, grafts: Grafts, climber: HillClimber) -> None:
        self._problem, self._grafts, self._climber = problem, grafts, climber
        self._rows = int(np.clip(problem.budget // 20, 4, tuning.STEP_ROWS))
        self._room = max(64, _MOST_SAMPLES // problem.window.size)
        self._solved, self._strictness = True, tuning.DEFICIT_COST
        self._order = np.arange(grafts.bundles)  # of the bundles, the most telling first

    def survey(self) -> None:
        """Try whole donors, then the best one's channels and stretches, then their products."""
        whole = self._grafts.whole(len(self._grafts.donors))
        size, resemblance = self._weigh(whole)
        liked = np.argsort(_cost(size, resemblance), kind="stable")
        order = np.stack([np.arange(len(whole)), liked], 1).ravel()
        tried = self._climber.offer(whole[order], self._rows // 2)
        guide = whole[0]
        if len(tried):
            guide = tried.genes[self._costs(tried, tuning.GUIDE_CREDIT).argmin()]
        self._rank_bundles(guide)
        shapes = self._shapes(guide, self._stretches(guide))

        donors = np.r_[int(guide[0, DONOR]), liked][: max(1, self._room // (2 * len(shapes)))]
        donors = donors[: tuning.SURVEYED_DONORS]
        sources = np.r_[
            np.c_[donors, np.zeros_like(donors)], np.c_[donors, self._grafts.shifts[donors, 0]]
        ]
        edits = shapes[:, None].repeat(len(sources), 1)
        edits[..., DONOR : SHIFT + 1] = sources[:, None]
        edits = self._grafts.tidy(edits.reshape(-1, *guide.shape))
        costs = _cost(*self._weigh(edits)).reshape(len(shapes), -1)
        # The model may want more than the reference does, so shapes of all sizes get a turn.
        best = np.c_[costs.argmin(1), np.zeros(len(shapes), int)]
        turns = np.argsort(costs.min(1), kind="stable")
        rows = (best + np.arange(len(shapes))[:, None] * len(sources))[turns].T.ravel()
        self._climber.offer(edits[rows], 3 * self._rows)

    def descend(self) -> None:
        """Pare down the most promising edit and, if that stays short of the bar, a proven one."""
        self._strictness = tuning.DEFICIT_COST
        self._descend()
        if self._problem.solved and (tried := self._climber.tried) is not None:
            costs = self._costs(tried)
            if costs[self._problem.sound(tried)].min(initial=np.inf) > costs.min() + tuning.STUCK:
                self._strictness = tuning.UNSOLVED_DEFICIT_COST
                self._descend()

    def weaken(self) -> None:
        """Try the best edit ever fainter and shorter, which brackets the model's margin."""
        if (tried := self._climber.tried) is None:
            return
        edits = tried.genes[None, self._costs(tried).argmin()].repeat(len(_WEAKER), 0)
        strength, front, back = _WEAKER.T[..., None]
        lengths = edits[..., STOP] - edits[..., START]
        edits[..., STRENGTH] *= strength
        edits[..., START] += front * lengths
        edits[..., STOP] -= back * lengths
        self._climber.offer(self._grafts.tidy(edits), self._rows, screen=True)

    def _descend(self) -> None:
        """Take the best steps from the best edit, and ever smaller ones, while they pay."""
        problem, reach = self._problem, tuning.FIRST_REACH
        for turn in range(tuning.MOST_STEPS):
            tried = self._climber.tried
            if tried is None or not problem.remaining or reach < tuning.LAST_REACH:
                break
            self._solved = problem.solved
            costs = self._costs(tried)
            self._step(tried[[costs.argmin()]], reach, turn)
            assert self._climber.tried is not None
            if self._costs(self._climber.tried).min() > costs.min() - tuning.WORTHWHILE * reach:
                reach /= 2
        self._land()

    def _step(self, parent: Tried, reach: float, turn: int) -> None:
        steps = Steps(self._grafts, parent.genes[0], reach, turn, self._order)
        edits = steps.edits[: self._room]
        size, resemblance = self._weigh(edits)
        start = self._tests(parent)[0]
        # A step that the reference likes may please the model too, and one that it dislikes need
        # not displease it.
        hope = start[0] + (resemblance - start[1:]).mean(1).clip(min=0)
        promise = np.argsort(self._cost(size, np.c_[hope, resemblance]), kind="stable")
        tried = self._climber.offer(
            edits[promise[: 2 * self._rows]], self._rows, screen=parent.plausible[0]
        )
        if not len(tried):
            return
        # Steps in different places add up, so take as many at once as seem to pay.
        growth, gains = np.log(tried.size / parent.size), self._tests(tried) - start
        chosen, free, edit = [], np.ones(len(tried), bool), parent.genes[0]
        touched = (tried.genes != edit).reshape(len(tried), -1)
        log_size, tests = np.log(parent.size[0]), start
        for _ in range(tuning.MOST_JOINED):
            costs = np.where(free, self._cost(np.exp(log_size + growth), tests + gains), np.inf)
            if not np.isfinite(costs[best := costs.argmin()]):
                break
            edit = np.where(touched[best].reshape(edit.shape), tried.genes[best], edit)
            log_size, tests = log_size + growth[best], tests + gains[best]
            free &= ~steps.clash(touched, touched[best])
            chosen.append(edit)
        joined = np.array(chosen[1:]).reshape(-1, *edit.shape)
        self._climber.offer(self._grafts.tidy(joined), self._rows, screen=parent.plausible[0])

    def _land(self) -> None:
        """The best edits lie near the bar, on either side. Find the least that is past it."""
        if (tried := self._climber.tried) is None:
            return
        best = tried[np.argsort(self._costs(tried), kind="stable")[:3]]
        edits = np.concatenate([Steps.resized(self._grafts, genes) for genes in best.genes])
        size, resemblance = self._weigh(edits)
        short = ~self._problem.aim.allows(resemblance)
        self._climber.offer(edits[np.lexsort((size, short))], self._rows, screen=True)

    def _rank_bundles(self, guide: np.ndarray) -> None:
        """By what each does alone, and by what is lost without it."""
        bundles = self._grafts.bundles
        if bundles == 1:
            return
        alone = np.eye(bundles, dtype=bool)
        effects = np.zeros(bundles)
        for used, sign in ((alone, 1), (~alone, -1)):
            for rows in np.array_split(np.arange(bundles), -(-bundles // self._room)):
                effects[rows] += sign * self._weigh(self._masked(guide, used[rows]))[1].mean(1)
        asked = np.argsort(-effects, kind="stable")[: self._rows]
        edits = self._masked(guide, np.r_[alone[asked], ~alone[asked]])
        tried = self._climber.offer(edits, 2 * len(asked))
        sureness = np.full(2 * len(asked), np.nan)
        sureness[tried.proposal] = self._tests(tried)[:, 0]
        for part, sign in zip(np.split(sureness, 2), (1, -1), strict=True):
            if np.isfinite(part).any():
                effects[asked] += np.nan_to_num(sign * part - np.nanmin(sign * part))
        self._order = np.argsort(-effects, kind="stable")

    def _stretches(self, guide: np.ndarray) -> np.ndarray:
        """For each of a few lengths, the start and stop at which the guide does most."""
        grafts, options = self._grafts, []
        for length in np.unique(np.ceil(np.multiply(_LENGTHS, grafts.span))):
            count = int(np.ceil(2 * (grafts.span - length) / length)) + 1
            starts = np.unique(np.linspace(grafts.first, grafts.stop - length, count).round())
            options.append(np.c_[starts, starts + length])
        stretches = np.concatenate(options)
        edits = self._within(guide, stretches)
        worth = self._weigh(edits)[1].mean(1)
        order = np.lexsort((-worth, stretches[:, 0] - stretches[:, 1]))  # the longest first
        tried = self._climber.offer(edits[order], 2 * self._rows)
        if len(tried):
            sureness = self._tests(tried)[:, 0]
            worth[order[tried.proposal]] += sureness - sureness.min()
        parts = np.split(worth, np.cumsum([len(option) for option in options])[:-1])
        return np.array([own[part.argmax()] for own, part in zip(options, parts, strict=True)])

    def _shapes(self, guide: np.ndarray, stretches: np.ndarray) -> np.ndarray:
        """The guide in each stretch, in the most telling one, two, three ... bundles."""
        counts = np.unique(np.geomspace(1, self._grafts.bundles, 9).round())
        used = self._order.argsort() < counts[:, None]
        return np.concatenate([self._masked(edit, used) for edit in self._within(guide, stretches)])

    def _within(self, guide: np.ndarray, stretches: np.ndarray) -> np.ndarray:
        edits = guide[None].repeat(len(stretches), 0)
        edits[:, : self._grafts.bundles, START : STOP + 1] = stretches[:, None]
        edits[..., TAPER], edits[..., STRENGTH] = tuning.PARED_TAPER, 1
        return edits

    def _masked(self, edit: np.ndarray, used: np.ndarray) -> np.ndarray:
        edits = edit[None].repeat(len(used), 0)
        edits[:, : used.shape[1], START : STOP + 1] *= used[..., None]
        return edits

    def _weigh(self, edits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The size and resemblance of edits before repair."""
        changes = self._grafts.build(edits)[0]
        changes *= self._problem.editable
        size = self._problem.size(changes) * self._problem.likely_handicap(changes)
        return size, self._problem.resemblance(changes)

    def _tests(self, tried: Tried) -> np.ndarray:
        return np.c_[self._problem.progress.sureness(tried, self._problem.aim), tried.resemblance]

    def _cost(self, size: np.ndarray, tests: np.ndarray, credit: float | None = None) -> np.ndarray:
        shortfall = self._strictness if self._solved else tuning.UNSOLVED_DEFICIT_COST
        return _cost(size, tests, credit, self._problem.aim.slack, shortfall)

    def _costs(self, tried: Tried, credit: float | None = None) -> np.ndarray:
        costs = self._cost(tried.size, self._tests(tried), credit)
        return costs + tuning.IMPLAUSIBLE_COST * ~tried.plausible


def _cost(
    size: np.ndarray,
    tests: np.ndarray,
    credit: float | None = None,
    slack: float = 0,
    shortfall: float = tuning.DEFICIT_COST,
) -> np.ndarray:
    """The logarithm of the size that each edit would have if it only just passed all tests."""
    ahead = overall(tests) + slack - 1
    credit = tuning.SURPLUS_CREDIT if credit is None else credit
    # Far short of the bar, the logarithm of a tiny size must not outweigh the shortfall.
    penalty = np.where(
        ahead > 0, -credit * np.log1p(ahead.clip(0, 2)), shortfall * ahead * (3 * ahead - 1)
    )
    return np.log(np.where(size > 0, size, np.inf)) + penalty
