"""The default search: graft stretches of real windows onto the window, then pare them down.

A few rounds of coarse grafts find out where the verdict can be turned. Later rounds vary the best
edits. Size and plausibility cost no query, so the model only sees edits that could be an answer.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ifonly.counterfactuals.methods import Unprepared
from ifonly.counterfactuals.methods.climbing import ROWS, Climb, round_size
from ifonly.counterfactuals.methods.patches import Donors
from ifonly.counterfactuals.methods.variation import Variation
from ifonly.counterfactuals.search.problem import Problem
from ifonly.errors import check_count

_COARSE_ROUNDS = 3
_FIRST_SHARE = 0.4  # of the samples, for the first coarse grafts


@dataclass(frozen=True)
class Graft(Unprepared):
    """Blends aligned stretches of real windows into the window, and shrinks them.

    Parameters
    ----------
    donors
        How many real windows one search may borrow from.
    """

    donors: int = 48
    budget: ClassVar[int] = 3000

    def __post_init__(self) -> None:
        check_count("donors", self.donors, 1, 1000)

    def search(self, problem: Problem, rng: np.random.Generator) -> None:
        donors = Donors(problem, self.donors, rng)
        variation = Variation(donors, problem.editable, rng)
        climb = Climb(problem, rng, lambda edits: (donors.changes(edits), donors.main(edits)))
        rows, share = round_size(problem, ROWS), _FIRST_SHARE
        whole = variation.whole(rows // 8 + 1)
        trials = climb.offer(np.concatenate([whole, variation.coarse(rows, share)]), rows)
        worked = problem.sound(trials)[len(whole) :].sum() / rows
        if 2 < donors.bundles <= rows:
            variation.weights = _weigh_bundles(problem, climb, variation)
        # The grafts get smaller for as long as some of them work, or while all break a constraint.
        for _ in range(_COARSE_ROUNDS):
            share *= 0.35 if worked > 0.1 or not len(trials) else 0.6 if worked > 0.01 else 1
            screen = problem.archive.sound is not None
            trials = climb.offer(variation.coarse(2 * rows, share), rows, screen)
            worked = problem.sound(trials).sum() / rows
        climb.refine(variation.children, variation.rescaled)


def _weigh_bundles(problem: Problem, climb: Climb, variation: Variation) -> np.ndarray:
    """Which channels carry the verdict: one donor in each alone, and in all but each."""
    bundles = len(problem.bundles)
    used = np.vstack([np.eye(bundles), 1 - np.eye(bundles)])
    trials = climb.offer(variation.in_bundles(used), len(used))
    design = np.c_[used, used.sum(1) > 1][trials.proposal]
    effects = np.linalg.lstsq(design, problem.progress(trials, problem.confidence))[0][:-1]
    effects = effects.clip(min=0)
    weights = effects + (0.3 * effects.mean() or 1)
    return weights / weights.sum()
