"""Batched hill climbing over edits that are each described by a few numbers, their genes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ifonly.counterfactuals import tuning
from ifonly.counterfactuals.methods.encoding import Encoding
from ifonly.counterfactuals.search.aims import Aim
from ifonly.counterfactuals.search.candidates import Rows
from ifonly.counterfactuals.search.problem import Problem


@dataclass(frozen=True)
class Tried(Rows):
    """Genes, with as much of their `Trials` as ranks them."""

    genes: np.ndarray
    proposal: np.ndarray
    size: np.ndarray
    turning_size: np.ndarray
    plausible: np.ndarray
    lead: np.ndarray
    confidence: np.ndarray
    resemblance: np.ndarray


class HillClimber:
    """Asks the model about genes, and remembers in `tried` which did best."""

    def __init__(self, problem: Problem, encoding: Encoding) -> None:
        self._problem, self._encoding = problem, encoding
        self.rows = round_size(problem, tuning.ROUND_ROWS)
        self.tried: Tried | None = None
        self._unseen = Unseen()
        self._passing = tuning.LEAST_PASSING  # of the last screened drafts were plausible

    def offer(self, genes: np.ndarray, rows: int, screen: bool = False) -> Tried:
        """Ask about the first `rows` new edits; with `screen`, only about plausible ones."""
        return self._offer(genes, rows, np.inf if screen else None)

    def explore(self, rounds: int) -> None:
        """Ask about genes that are drawn afresh, to find where the verdict can be turned."""
        for _ in range(rounds):
            screen = self._problem.archive.sound is not None
            self.offer(self._encoding.draw(2 * self.rows), self.rows, screen)

    def refine(self) -> None:
        """Spend the rest of the budget on children of the best edits, while that pays."""
        for aim, rounds in schedule(self._problem, self.rows):
            self.climb(aim, rounds)

    def climb(self, aim: Aim, rounds: int) -> None:
        """Ask about children of the best edits for one aim, until they no longer get smaller."""
        smallest: list[float] = []
        for left in range(rounds, 0, -1):
            if self.tried is None or not self._problem.remaining:
                return
            children, best = self._children(self.tried, aim, left / rounds)
            smallest.append(best)
            if stalled(smallest, tuning.PATIENCE):
                return
            # Until something works, implausible edits are asked too: they show the way.
            screen = best < np.inf or left % 2
            self._offer(children, self.rows, tuning.LARGEST_CHILD * best if screen else None, aim)

    def _children(self, tried: Tried, aim: Aim, time_left: float) -> tuple[np.ndarray, float]:
        """Children for one aim, and the size of the smallest edit that meets it."""
        progress = self._problem.progress(tried, aim)
        sound = tried.plausible & (progress >= 1)
        sizes = aim.size(tried)
        best = sizes[sound].min(initial=np.inf)
        extra = (tuning.FIRST_ELITE - tuning.LAST_ELITE) * time_left**2
        elite = _ranking(tried, progress, sizes)[: int(tuning.LAST_ELITE + extra)]
        draws = self._encoding.rng.random((2, int(self.rows * tuning.CHILDREN_PER_ROW)))
        parents, mates = elite[(len(elite) * draws**tuning.ELITE_BIAS).astype(int)]
        if sound.any():
            parents[:: tuning.BEST_PARENT_EVERY] = np.flatnonzero(sound & (sizes == best))[0]
        children = self._encoding.vary(tried.genes[parents], tried.genes[mates])
        growth = 1 / progress[parents].clip(*tuning.RESCALE_PROGRESS)
        return self._encoding.rescale(children, growth), best

    def _offer(
        self, genes: np.ndarray, rows: int, largest: float | None, aim: Aim | None = None
    ) -> Tried:
        problem = self._problem
        changes, donors = self._encoding.build(genes)
        changes *= problem.editable
        sizes = problem.size(changes, aim)
        useful = np.flatnonzero((sizes > 0) & (sizes < (largest or np.inf)))
        wanted = int(rows / self._passing)  # judging is the costly part, so judge few to spare
        useful = useful[self._unseen(changes[useful], rows if largest is None else wanted)]
        drafts = problem.draft(changes[useful], donors[useful])
        if largest is not None and len(useful):
            self._passing = max(drafts.plausible.sum() / len(useful), tuning.LEAST_PASSING)
        trials = problem.ask(drafts if largest is None else drafts[drafts.plausible][:rows])
        places = useful[trials.proposal]
        graded = trials.lead, trials.confidence, trials.resemblance
        new = Tried(
            genes[places], places, trials.size, trials.turning_size, trials.plausible, *graded
        )
        if len(new):
            tried = new if self.tried is None else self.tried + new
            if len(tried) > tuning.POPULATION:
                rankings = (
                    _ranking(tried, problem.progress(tried, each), each.size(tried))
                    for each in problem.aims
                )
                tried = tried[np.unique([ranking[: tuning.POPULATION] for ranking in rankings])]
            self.tried = tried
        return new


class Unseen:
    """Tells which changes are new, so that the model is not asked about one twice."""

    def __init__(self) -> None:
        self._marks: set[float] = set()

    def __call__(self, changes: np.ndarray, most: int) -> list[int]:
        new: list[int] = []
        flat = changes.reshape(len(changes), np.prod(changes.shape[1:]))
        marks = np.einsum("ij,j->i", flat, np.sqrt(np.arange(2, 2 + flat.shape[1])))
        for index, mark in enumerate(marks.tolist()):
            if len(new) < most and mark not in self._marks:
                self._marks.add(mark)
                new.append(index)
        return new


def round_size(problem: Problem, most: int) -> int:
    """The rows for one call. A small budget keeps its rounds, and has fewer rows in each."""
    return int(np.clip(problem.budget // 20, 6, most))


def schedule(problem: Problem, rows: int) -> Iterator[tuple[Aim, int]]:
    """Each aim with its rounds of `rows`: most for what was asked, a few for the other."""
    asked, *others = problem.aims
    rounds = -(-problem.remaining // rows)
    spared = int(rounds * tuning.OTHER_AIM_SHARE) * len(others)
    rounds -= spared
    if asked.clear and not problem.solved:
        yield asked, rounds // 2
        problem.settle()
        rounds -= rounds // 2
    yield problem.aim, rounds
    for aim in others:
        yield aim, min(-(-problem.remaining // rows), 2 * spared)


def stalled(smallest: list[float], patience: int) -> bool:
    """Whether the smallest edit of each round has hardly shrunk over the last few."""
    return len(smallest) > patience and smallest[-1] > tuning.STALLED * smallest[-1 - patience]


def _ranking(tried: Tried, progress: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Best first, by the size that each edit would have if it only just met the aim."""
    reach = np.log(progress.clip(tuning.NO_PROGRESS, 3))
    solved = (tried.plausible & (progress >= 1)).any()
    shortfall = tuning.SHORTFALL_COST if solved else tuning.UNSOLVED_SHORTFALL_COST
    cost = np.log(sizes) - np.where(reach > 0, tuning.OVERSHOOT_CREDIT, shortfall) * reach
    cost += tuning.IMPLAUSIBLE_COST * ~tried.plausible
    return np.lexsort((-progress, np.where(progress > tuning.NO_PROGRESS, cost, np.inf)))
