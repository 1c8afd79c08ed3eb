"""The simplest search: perturb one stretch of one channel, and keep the smallest that works.

The textbook form adds Gaussian noise to a stretch of fixed length, one query at a time. Noise alone
hardly ever cancels a fault and leaves a jagged trace. So here a stretch may also be smoothed or
moved up or down, its length is searched too, and later draws vary the best earlier ones.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from ifonly.counterfactuals.methods.base import Method
from ifonly.counterfactuals.methods.encoding import Encoding
from ifonly.counterfactuals.methods.hill_climbing import HillClimber
from ifonly.counterfactuals.reference import MOST_SAMPLES
from ifonly.counterfactuals.search.problem import Problem
from ifonly.errors import check_count

_WIDTHS = (0.8, 1.2, 2.0, 4.0, 8.0, 24.0)  # of the smoothing, in samples
_NOISES = 64
_GENES = np.dtype(
    [
        ("bundle", int),
        ("stretch", int, 2),
        ("taper", float),
        ("filter", int),
        ("noise", int),
        ("amounts", float, 3),  # of smoothing, offset and noise
    ]
)


@dataclass(frozen=True)
class Segment(Method):
    """Smooths, shifts or perturbs a single stretch of one channel. It borrows from no real window.

    Parameters
    ----------
    longest
        The most samples in the stretch. By default it may fill the window.
    """

    longest: int = MOST_SAMPLES
    name = "segment"

    def __post_init__(self) -> None:
        check_count("longest", self.longest, 1, MOST_SAMPLES)

    def search(self, problem: Problem, rng: np.random.Generator) -> None:
        climber = HillClimber(problem, _Perturbations(problem, self.longest, rng))
        climber.explore(5)
        climber.refine()


class _Perturbations(Encoding):
    def __init__(self, problem: Problem, longest: int, rng: np.random.Generator) -> None:
        super().__init__(problem, rng)
        self.longest, window = longest, problem.window
        smooth = [median_filter(window, (1, width), mode="mirror") for width in (3, 7)]
        smooth += [gaussian_filter1d(window, width, mode="nearest") for width in _WIDTHS]
        self.smoothing = np.stack(smooth) - window
        noises = rng.standard_normal((_NOISES, *window.shape), np.float32)
        self.noises = gaussian_filter1d(noises, 1.0)

    def draw(self, count: int) -> np.ndarray:
        rng, genes = self.rng, np.zeros(count, _GENES)
        genes["bundle"] = rng.integers(self.bundles, size=count)
        genes["stretch"] = self.stretches(count, self.span / 16)
        genes["taper"] = rng.uniform(0, 0.4, count)
        genes["filter"] = rng.integers(len(self.smoothing), size=count)
        genes["noise"] = rng.integers(_NOISES, size=count)
        amounts = np.c_[np.ones(count), rng.normal(0, 1.5, count), rng.uniform(0, 1, count)]
        kinds = np.array([[1, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0], [0, 0, 1]])
        genes["amounts"] = amounts * kinds[rng.integers(len(kinds), size=count)]
        return genes

    def vary(self, genes: np.ndarray, mates: np.ndarray) -> np.ndarray:
        rng, fresh = self.rng, self.draw(len(genes))
        moved = rng.random(len(genes)) < 0.7
        genes["stretch"][moved] = self.nudged(genes["stretch"][moved])
        scaled = rng.random(genes["amounts"].shape) < 0.5
        genes["amounts"] *= np.where(scaled, rng.lognormal(0, 0.2, scaled.shape), 1)
        for name in _GENES.names or ():
            redrawn = rng.random(len(genes)) < 0.1
            genes[name][redrawn] = fresh[name][redrawn]
        genes["amounts"][:, 0] = genes["amounts"][:, 0].clip(max=1)
        return genes

    def build(self, genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        start, stop = genes["stretch"].T
        genes["stretch"][:, 1] = np.minimum(stop, start + self.longest)
        smoothing, offset, noise = genes["amounts"].T[..., None, None].astype(np.float32)
        changes = smoothing * self.smoothing[genes["filter"]] + noise * self.noises[genes["noise"]]
        changes += offset
        changes *= self.fade(genes["stretch"], genes["taper"])[:, None]
        changes *= (self.bundle_of == genes["bundle"][:, None])[..., None]
        return changes, np.full(len(genes), -1)
