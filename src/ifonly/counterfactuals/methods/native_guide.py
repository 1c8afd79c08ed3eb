"""Native Guide (Delaney, Greene and Keane, 2021): follow the nearest unlike neighbour.

The paper copies the neighbour's most influential stretch, and lengthens it until the verdict turns;
without weights it moves the whole window towards the neighbour instead. Its weights are a network's
class activation map. Here they come from queries, so any model will do; all lengths go in one call;
seams are faded; and the two adaptations are combined, without the paper's time warping. Several
guides are tried, since the nearest may not join the window plausibly.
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

_PARTS, _LENGTHS = 16, 14
_GENES = np.dtype([("guide", int), ("stretch", int, 2), ("taper", float), ("weight", float)])


@dataclass(frozen=True)
class NativeGuide(Method):
    """Copies one stretch, in all channels, from a near real window on target.

    Parameters
    ----------
    guides
        How many of the nearest real windows on target to try.
    """

    guides: int = 12
    name = "native_guide"
    budget = 1500

    def __post_init__(self) -> None:
        check_count("guides", self.guides, 1, 64)

    def search(self, problem: Problem, rng: np.random.Generator) -> None:
        copies = _Copies(problem, nearest_donors(problem, self.guides), rng)
        climber = HillClimber(problem, copies)
        whole = copies.genes(np.array([[copies.first, copies.stop]]), 0)
        climber.offer(whole, problem.remaining // 4 + 1)

        edges = np.unique(np.linspace(copies.first, copies.stop, _PARTS + 1).astype(int))
        parts = copies.genes(np.c_[edges[:-1], edges[1:]], 0)
        trials = climber.offer(parts, min(2 * tuning.ROUND_ROWS, problem.remaining // 4))
        weights = np.zeros((len(copies.guides), len(edges) - 1))
        weights.flat[trials.proposal] = trials.lead - problem.start_lead
        # What moves the model for one guide is evidence for the others too.
        weights = ((weights + weights.mean(0)) / np.diff(edges)).repeat(np.diff(edges), axis=1)
        totals = np.pad(weights.cumsum(1), ((0, 0), (1, 0)))
        shares = np.geomspace(1 / 32, 1, _LENGTHS)
        lengths = np.unique(np.ceil(shares * copies.span).astype(int))
        starts = np.stack([(totals[:, n:] - totals[:, :-n]).argmax(1) for n in lengths], 1)
        grown = copies.first + np.stack([starts, starts + lengths], -1)
        climber.offer(copies.genes(grown, 0.15), problem.remaining // 3)
        climber.refine()


class _Copies(Encoding):
    def __init__(self, problem: Problem, guides: np.ndarray, rng: np.random.Generator) -> None:
        super().__init__(problem, rng)
        self.guides, self.gaps = guides, problem.reference.standard[guides] - problem.window

    def genes(self, stretches: np.ndarray, taper: float) -> np.ndarray:
        """The same stretches (n, 2) for each guide in turn, or (guides, n, 2) of their own."""
        genes = np.zeros((len(self.guides), stretches.shape[-2]), _GENES)
        genes["guide"], genes["stretch"] = np.arange(len(self.guides))[:, None], stretches
        genes["taper"], genes["weight"] = taper, 1
        return genes.ravel()

    def vary(self, genes: np.ndarray, mates: np.ndarray) -> np.ndarray:
        rng, count = self.rng, len(genes)
        moved, other, faded, blended = rng.random((4, count)) < [[0.8], [0.15], [0.3], [0.3]]
        genes["stretch"][moved] = self.nudged(genes["stretch"][moved])
        genes["guide"][other] = rng.integers(len(self.guides), size=other.sum())
        genes["taper"][faded] = rng.random(faded.sum()) ** 2 / 2
        genes["weight"] = (genes["weight"] * rng.lognormal(0, 0.15 * blended)).clip(max=1)
        return genes

    def build(self, genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = self.fade(genes["stretch"], genes["taper"])
        weights *= genes["weight"][:, None]
        return self.gaps[genes["guide"]] * weights[:, None], self.guides[genes["guide"]]
