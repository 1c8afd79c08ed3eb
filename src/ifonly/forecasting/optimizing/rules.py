"""Rules on promoted steps, and the best choice of steps that keeps them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ifonly.errors import check_count


@dataclass(frozen=True)
class Rules:
    """A promotion is a run of promoted steps. The rules read a plan as an automaton does.

    Its phases are: free to start, so many steps into a promotion, so many into the gap, and broken.
    """

    most_steps: int
    least_gap: int
    longest: int | None

    @classmethod
    def read(cls, horizon: int, most: int | None, gap: int, longest: int | None) -> "Rules":
        check_count("least_gap", gap, 0, 1000)
        for name, value, least in [("most_steps", most, 0), ("longest", longest, 1)]:
            if value is not None:
                check_count(name, value, least)
        longest = 1 if longest is None and gap else longest
        most = horizon if most is None else min(most, horizon)
        return cls(most, max(gap, 1), None if longest is None else min(longest, horizon))

    @cached_property
    def moves(self) -> np.ndarray:
        """(2, phases): the phase that follows a resting step, and a promoted one."""
        running = self.longest or 1
        broken = running + self.least_gap
        waits = [*range(running + 1, broken), 0]
        rested = [0, *[waits[0]] * running, *waits[1:], broken]
        promoted = [*range(1, running + 1), broken if self.longest else 1]
        return np.array([rested, promoted + [broken] * self.least_gap])

    def phases(self, past: np.ndarray) -> np.ndarray:
        """Where the promoted steps (series, steps) of the history, however unruly, leave each."""
        phase, broken = np.zeros(len(past), int), self.moves.shape[1] - 1
        for promoted in past.T.astype(int):
            phase = self.moves[promoted, phase]
            phase[phase == broken] = self.longest or 1
        return phase

    def kept(self, promoted: np.ndarray, start: np.ndarray) -> np.ndarray:
        """Which plans (series, any, steps) keep the rules, from each series' phase."""
        phase = start[:, None]
        for step in np.moveaxis(promoted, -1, 0):
            phase = self.moves[step.astype(int), phase]
        return (phase < self.moves.shape[1] - 1) & (promoted.sum(-1) <= self.most_steps)

    def best(self, worth: np.ndarray, start: np.ndarray) -> np.ndarray:
        """The steps to promote, if resting and promoting are `worth` (2, series, steps) each.

        Exact, by dynamic programming over the phase and the number of steps used.
        """
        _, count, steps = worth.shape
        counts = int(self.most_steps < steps)
        ahead = np.zeros((count, counts * self.most_steps + 2, self.moves.shape[1]))
        ahead[:, -1] = ahead[..., -1] = -np.inf
        used = np.minimum(np.arange(ahead.shape[1]) + counts, ahead.shape[1] - 1)
        decisions = []
        for t in reversed(range(steps)):
            rest = worth[0, :, t, None, None] + ahead[..., self.moves[0]]
            promote = worth[1, :, t, None, None] + ahead[:, used][..., self.moves[1]]
            decisions.append(promote > rest)
            ahead = np.maximum(rest, promote)
        promoted, so_far, phase = np.zeros((count, steps), int), np.zeros(count, int), start
        for t, decision in enumerate(reversed(decisions)):
            promoted[:, t] = decision[np.arange(count), so_far, phase]
            so_far, phase = so_far + counts * promoted[:, t], self.moves[promoted[:, t], phase]
        return promoted.astype(bool)
