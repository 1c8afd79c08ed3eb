"""Batched hill climbing over edits that are each described by a few numbers, their genes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ifonly.counterfactuals.search.candidates import Rows, Trials
from ifonly.counterfactuals.search.problem import Problem

ROWS = 150  # in one call to the model
_SPARE = 1.9  # children made for each one asked
_KEPT = 100
_OTHER_AIM_SHARE = 0.12
_Change = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class _Tried(Rows):
    genes: np.ndarray
    size: np.ndarray
    plausible: np.ndarray
    progress: np.ndarray  # (n, aims)


class Climb:
    """Remembers which genes did best. `build` gives their changes, and the donor of each."""

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        build: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    ) -> None:
        self._problem, self._rng, self._build = problem, rng, build
        self._tried: _Tried | None = None
        self._unseen = Unseen()
        self._passing = 0.7  # the share of the last screened drafts that were plausible

    def offer(self, genes: np.ndarray, rows: int, screen: bool = False) -> Trials:
        """Ask about the first `rows` new edits; with `screen`, only about plausible ones."""
        return self._offer(genes, rows, np.inf if screen else None)

    def survey(self, draw: Callable[[int], np.ndarray], rounds: int) -> None:
        """Ask about genes that are drawn afresh, to find where the verdict can be turned."""
        rows = round_size(self._problem, ROWS)
        for _ in range(rounds):
            self.offer(draw(2 * rows), rows, screen=self._problem.archive.sound is not None)

    def refine(self, vary: _Change, rescale: _Change | None = None) -> None:
        """Spend the rest on children of the best edits.

        `vary` takes parents and their mates. `rescale` takes the children, and the factor by which
        each one's parent seemed too small.
        """
        rows = round_size(self._problem, ROWS)
        for aim, rounds in schedule(self._problem, rows):
            column = self._problem.aims.index(aim)
            for left in range(rounds, 0, -1):
                if self._tried is None or not self._problem.remaining:
                    return
                tried = self._tried
                sound = tried.plausible & (tried.progress[:, column] >= 1)
                best = tried.size[sound].min(initial=np.inf)
                elite = _ranking(tried, column)[: int(5 + 25 * (left / rounds) ** 2)]
                count = int(rows * _SPARE)
                parents, mates = elite[
                    (len(elite) * self._rng.random((2, count)) ** 1.5).astype(int)
                ]
                if sound.any():
                    parents[::5] = np.flatnonzero(sound & (tried.size == best))[0]
                children = vary(tried.genes[parents], tried.genes[mates])
                if rescale:
                    children = rescale(children, 1 / tried.progress[parents, column].clip(0.6, 1.6))
                # Until something works, implausible edits are asked too: they show the way.
                self._offer(children, rows, 1.05 * best if sound.any() or left % 2 else None)

    def _offer(self, genes: np.ndarray, rows: int, largest: float | None) -> Trials:
        problem = self._problem
        changes, donors = self._build(genes)
        changes *= problem.editable
        sizes = problem.size(changes)
        useful = np.flatnonzero((sizes > 0) & (sizes < (largest or np.inf)))
        wanted = int(rows / self._passing)  # judging is the costly part, so judge few to spare
        useful = useful[self._unseen(changes[useful], rows if largest is None else wanted)]
        drafts = problem.draft(changes[useful], donors[useful])
        if largest is not None and len(useful):
            self._passing = max(drafts.plausible.sum() / len(useful), 0.7)
        trials = problem.ask(drafts if largest is None else drafts[drafts.plausible][:rows])
        if len(trials):
            progress = np.stack([problem.progress(trials, aim) for aim in problem.aims], 1)
            new = _Tried(genes[useful][trials.proposal], trials.size, trials.plausible, progress)
            tried = new if self._tried is None else self._tried + new
            kept = [_ranking(tried, column)[:_KEPT] for column in range(len(problem.aims))]
            self._tried = tried[np.unique(np.concatenate(kept))]
        return Trials(**(vars(trials) | {"proposal": useful[trials.proposal]}))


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


def schedule(problem: Problem, rows: int) -> Iterator[tuple[float | None, int]]:
    """Each aim with its rounds of `rows`: most for what was asked, a few for the other."""
    rounds = -(-problem.remaining // rows)
    others = int(rounds * _OTHER_AIM_SHARE) * (len(problem.aims) - 1)
    yield problem.aims[0], rounds - others
    for aim in problem.aims[1:]:
        yield aim, min(-(-problem.remaining // rows), 2 * others)


def _ranking(tried: _Tried, column: int) -> np.ndarray:
    """Best first, by the size that each edit would have if it only just met the aim."""
    progress = tried.progress[:, column]
    reach = np.log(progress.clip(0.02, 3))
    # Falling short must cost more than the size that it saves, or near-empty edits would lead.
    shortfall = 3.5 if (tried.plausible & (progress >= 1)).any() else 10
    cost = np.log(tried.size) - np.where(reach > 0, 0.6, shortfall) * reach + 2 * ~tried.plausible
    return np.lexsort((-progress, np.where(progress > 0.02, cost, np.inf)))
