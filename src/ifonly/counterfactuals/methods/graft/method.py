"""The default search: graft stretches of real windows onto the window, then pare them down.

To clear the alarm, `paring.py` builds the edit, and the seed plays no part. The model's margin has
many more nooks, so the smallest edit is sought at random: a few rounds of coarse grafts find out
where the verdict can be turned, and later rounds vary the best edits. Size and plausibility cost no
query, so the model only sees edits that could be an answer.
"""

from dataclasses import dataclass, replace

import numpy as np

from ifonly.counterfactuals import tuning
from ifonly.counterfactuals.methods.base import Method
from ifonly.counterfactuals.methods.donors import ranked_donors
from ifonly.counterfactuals.methods.graft.mutation import Grafts
from ifonly.counterfactuals.methods.graft.paring import Paring
from ifonly.counterfactuals.methods.hill_climbing import HillClimber
from ifonly.counterfactuals.methods.spectral import proposals
from ifonly.counterfactuals.search.aims import TURN, Aim
from ifonly.counterfactuals.search.problem import Problem
from ifonly.errors import check_count


@dataclass(frozen=True)
class Graft(Method):
    """Blends aligned stretches of real windows into the window, and shrinks them.

    Parameters
    ----------
    donors
        How many real windows one search may borrow from.
    """

    donors: int = 48
    name = "graft"

    def __post_init__(self) -> None:
        check_count("donors", self.donors, 1, 1000)

    def search(self, problem: Problem, rng: np.random.Generator) -> None:
        grafts = Grafts(problem, ranked_donors(problem, self.donors), rng)
        climber = HillClimber(problem, grafts)
        spectral = problem.draft(proposals(problem)[: problem.remaining // 8])
        # Such an edit is one statement however many samples it touches.
        size, turning_size = tuning.SPECTRAL_SIZE * np.array([spectral.size, spectral.turning_size])
        problem.ask(replace(spectral, size=size, turning_size=turning_size))
        if not problem.asked.clear:
            _explore(problem, climber, grafts)
            climber.refine()
            return
        grafts.rng = np.random.default_rng(0)  # the answer must not depend on the seed
        _clear(problem, climber, grafts)
        grafts.rng, climber.rows = rng, min(climber.rows, tuning.MARGIN_ROWS)
        climber.climb(TURN, tuning.MARGIN_ROUNDS)


def _clear(problem: Problem, climber: HillClimber, grafts: Grafts) -> None:
    paring = Paring(problem, grafts, climber)
    paring.survey()
    paring.descend()
    if not problem.archive.meets(Aim(confidence=problem.asked.confidence)):
        # Constraints may leave only odd corners, which take luck to find.
        _explore(problem, climber, grafts)
        climber.climb(problem.aim, problem.remaining // climber.rows // 2)
    if not problem.solved:
        problem.settle()
        paring.descend()
    elif (pool := problem.archive.sound) is not None:
        best = problem.archive.ladder(pool, problem.aim)[0]
        # Luck cannot better a graft in many pieces, nor a spectral edit, which has no donor.
        simple = pool.segments[best] <= tuning.FEW_SEGMENTS and pool.donor[best] >= 0
        if simple and pool.changed[best] > tuning.LARGE_SHARE:
            for share in pool.changed[best] * np.array([0.7, 0.5]):
                climber.offer(grafts.coarse(2 * climber.rows, share), climber.rows, screen=True)
            climber.climb(problem.aim, tuning.ESCAPE_ROUNDS)
    paring.weaken()


def _explore(problem: Problem, climber: HillClimber, grafts: Grafts) -> None:
    rows, share = climber.rows, tuning.FIRST_SHARE
    whole = grafts.whole(rows // 8 + 1)
    trials = climber.offer(np.concatenate([whole, grafts.coarse(rows, share)]), rows)
    worked = problem.sound(trials)[len(whole) :].sum() / rows
    if 2 < grafts.bundles <= rows:
        grafts.weights = _weigh_bundles(problem, climber, grafts)
    # The grafts get smaller for as long as some of them work, or while all break a constraint.
    for _ in range(tuning.COARSE_ROUNDS):
        if worked > tuning.MANY_WORK or not len(trials):
            share *= tuning.SHRINK_IF_MANY
        elif worked > tuning.SOME_WORK:
            share *= tuning.SHRINK_IF_SOME
        screen = problem.archive.sound is not None
        trials = climber.offer(grafts.coarse(2 * rows, share), rows, screen)
        worked = problem.sound(trials).sum() / rows


def _weigh_bundles(problem: Problem, climber: HillClimber, grafts: Grafts) -> np.ndarray:
    """Which channels carry the verdict: one donor in each alone, and in all but each."""
    used = np.vstack([np.eye(grafts.bundles), 1 - np.eye(grafts.bundles)])
    trials = climber.offer(grafts.in_bundles(used), len(used))
    design = np.c_[used, used.sum(1) > 1][trials.proposal]
    effects = np.linalg.lstsq(design, problem.progress(trials, problem.aim))[0][:-1]
    effects = effects.clip(min=0)
    weights = effects + (tuning.IDLE_CHANNEL_WEIGHT * effects.mean() or 1)
    return weights / weights.sum()
