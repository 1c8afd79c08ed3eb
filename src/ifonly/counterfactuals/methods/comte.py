"""CoMTE (Ates, Aksar, Leung and Coskun, 2021): take whole channels from one real window.

The paper picks the channels greedily, one call for each candidate, or by hill climbing with random
restarts. Here the greedy order comes from one batch (each channel swapped alone, and alone left
out), and hill climbing goes on from its sets. Only sets that keep the channels in agreement can be
an answer, so there are more distractors than the paper's few.
"""

from dataclasses import dataclass

import numpy as np

from ifonly.counterfactuals import tuning
from ifonly.counterfactuals.methods.base import Method
from ifonly.counterfactuals.methods.donors import nearest_donors
from ifonly.counterfactuals.methods.encoding import Encoding
from ifonly.counterfactuals.methods.hill_climbing import HillClimber
from ifonly.counterfactuals.search.problem import Problem
from ifonly.errors import check_count


@dataclass(frozen=True)
class Comte(Method):
    """Swaps as few whole channels as it can for those of one real window on target.

    Parameters
    ----------
    distractors
        How many of the nearest real windows on target to try.
    """

    distractors: int = 24
    name = "comte"

    def __post_init__(self) -> None:
        check_count("distractors", self.distractors, 1, 256)

    def search(self, problem: Problem, rng: np.random.Generator) -> None:
        swaps = _ChannelSwaps(problem, nearest_donors(problem, self.distractors), rng)
        climber, bundles = HillClimber(problem, swaps), len(problem.bundles)
        everyone = np.arange(len(swaps.donors))
        climber.offer(
            swaps.genes(everyone, np.ones((1, bundles), bool)), problem.remaining // 4 + 1
        )

        alone, gains = np.eye(bundles, dtype=bool), np.zeros(bundles)
        surveyed = everyone[: max(1, min(tuning.ROUND_ROWS, problem.remaining // 8) // bundles)]
        for sets, sign in ((alone, 1), (~alone, -1)):
            trials = climber.offer(swaps.genes(surveyed, sets), problem.remaining // 4)
            if len(trials):
                effects = sign * (trials.lead - trials.lead.mean())
                gains += np.bincount(trials.proposal % bundles, effects, bundles)
        sizes = np.unique(np.geomspace(1, bundles, 10).round())
        nested = (-gains).argsort(kind="stable").argsort() < sizes[:, None]
        climber.offer(swaps.genes(everyone, nested), problem.remaining // 3, screen=True)
        climber.refine()


class _ChannelSwaps(Encoding):
    def __init__(self, problem: Problem, donors: np.ndarray, rng: np.random.Generator) -> None:
        super().__init__(problem, rng)
        self.donors, self.gaps = donors, problem.reference.standard[donors] - problem.window

    def genes(self, distractors: np.ndarray, sets: np.ndarray) -> np.ndarray:
        """Every set of bundles for each distractor in turn."""
        dtype = [("from", int), ("set", bool, sets.shape[1:])]
        genes = np.zeros((len(distractors), len(sets)), dtype)
        genes["from"], genes["set"] = distractors[:, None], sets
        return genes.ravel()

    def vary(self, genes: np.ndarray, mates: np.ndarray) -> np.ndarray:
        rng, count = self.rng, len(genes)
        genes["set"] ^= rng.random(genes["set"].shape) < 1.2 / (self.bundles + 1)
        other, restarted = rng.random((2, count)) < [[0.3], [0.1]]
        genes["from"][other] = rng.integers(len(self.donors), size=other.sum())
        genes["set"][restarted] = self.subsets(count, rng.random(count))[restarted]
        return genes

    def build(self, genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        swapped = genes["set"][:, self.bundle_of, None]
        return self.gaps[genes["from"]] * swapped, self.donors[genes["from"]]
