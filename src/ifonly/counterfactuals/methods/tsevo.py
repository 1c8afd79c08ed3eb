"""TSEvo (Höllig, Kulbach and Thoma, 2022): NSGA-II with mutations made for time series.

The objectives are the paper's: the distance to the target output, the mean absolute change, and
the share of samples changed. Where this departs from the paper and its code:

- A generation is one call to the model, and evolution stops when edits no longer shrink.
- Plausibility is a constraint: an implausible child ranks below every plausible one.
- Every mutation acts on one faded stretch of some channels, so a swapped frequency band need not
  change a whole channel. A stretch may come from another time in the real window.
- Children also give stretches back to the recorded window, which is what makes edits sparse.
"""

from dataclasses import dataclass

import moocore
import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter1d

from ifonly.counterfactuals.methods.base import Method
from ifonly.counterfactuals.methods.donors import mixed_donors, shifted
from ifonly.counterfactuals.methods.encoding import Encoding
from ifonly.counterfactuals.methods.hill_climbing import Unseen, round_size, schedule, stalled
from ifonly.counterfactuals.search.aims import Aim
from ifonly.counterfactuals.search.candidates import Trials
from ifonly.counterfactuals.search.problem import Problem
from ifonly.errors import check_count, match_name

MUTATIONS = {
    "mixed": (0.7, 0.2, 0.1),
    "authentic": (1, 0, 0),
    "frequency": (0, 1, 0),
    "gaussian": (0, 0, 1),
}
_DONORS = 48
_SPARE = 1.6  # children made for each one asked
_PATIENCE = 9  # generations in which the smallest edit must shrink


@dataclass(frozen=True)
class TSEvo(Method):
    """Evolves a Pareto front of edits from real stretches, frequency bands and Gaussian draws.

    Parameters
    ----------
    mutation
        "authentic" splices in a stretch of a real window on target, "frequency" swaps a band with
        one, "gaussian" draws from their mean and spread, and "mixed" uses all three.
    population
        The edits in a generation. A small budget makes it smaller.
    """

    mutation: str = "mixed"
    population: int = 110
    name = "tsevo"
    budget = 10_000

    def __post_init__(self) -> None:
        name = list(MUTATIONS)[match_name(self.mutation, MUTATIONS, "mutation")]
        object.__setattr__(self, "mutation", name)
        check_count("population", self.population, 6, 1000)

    def search(self, problem: Problem, rng: np.random.Generator) -> None:
        breeder, unseen = _Breeder(problem, MUTATIONS[self.mutation], rng), Unseen()
        size = round_size(problem, self.population)
        alive = problem.ask(problem.draft(*breeder.founders(size)))
        for aim, generations in schedule(problem, size):
            smallest: list[float] = []
            for _ in range(generations):
                alive = alive[_survivors(problem, alive, aim)[:size]]
                met = alive.plausible & (problem.progress(alive, aim) >= 1)
                smallest.append(alive.size[met].min(initial=np.inf))
                if stalled(smallest, _PATIENCE) or not problem.remaining:
                    break
                changes, donors = (
                    breeder.children(alive, met, int(_SPARE * size))
                    if len(alive)
                    else breeder.founders(size)
                )
                new = unseen(changes, len(changes))
                drafts = problem.draft(changes[new], donors[new])
                if met.any():  # an implausible child could not survive, so it is not worth a query
                    drafts = drafts[drafts.plausible]
                alive += problem.ask(drafts[np.argsort(~drafts.plausible, kind="stable")[:size]])


def _survivors(problem: Problem, trials: Trials, aim: Aim) -> np.ndarray:
    """All positions in NSGA-II's order: plausible first, then by front, then least crowded."""
    if not len(trials):
        return np.zeros(0, int)
    shortfall = (1 - problem.progress(trials, aim)).clip(0, 1)
    objectives = np.c_[shortfall, np.abs(trials.changes).mean((1, 2)), trials.changed]
    # Edits that leave the model unmoved would fill the first front by being small.
    barred = 2 * ~trials.plausible + (shortfall > 0.5)
    objectives[shortfall > 0.5, 1:] *= 0
    fronts = moocore.pareto_rank(objectives + 1e6 * barred[:, None])
    crowding = np.zeros(len(trials))
    for values in objectives.T:
        order = np.lexsort((values, fronts))
        inner = np.r_[False, fronts[order][2:] == fronts[order][:-2], False][: len(order)]
        gaps = np.roll(values[order], -1) - np.roll(values[order], 1)
        crowding[order] += np.where(inner, gaps / (np.ptp(values) or 1), np.inf)
    return np.lexsort((-crowding, fronts))


class _Breeder(Encoding):
    """Its genes are the changes themselves."""

    def __init__(self, problem: Problem, mix: tuple[float, ...], rng: np.random.Generator) -> None:
        super().__init__(problem, rng)
        self.mix, self.editable = mix, problem.editable
        self.donors = mixed_donors(problem, _DONORS, rng)
        self.real = problem.reference.standard[self.donors]
        self.mean, self.spread = self.real.mean(0), self.real.std(0)

    def founders(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Large mutations of the window, the first of them over all of it."""
        stretches = self.stretches(count, self.span / 8)
        shares = 2 * self.rng.random(count)
        whole = slice(count // 6 + 1)
        stretches[whole], shares[whole] = (0, self.length), 1
        sources, donors = self._sources(np.zeros((count, *self.window.shape), np.float32))
        return sources * self._masks(stretches, self.subsets(count, shares)), donors

    def children(
        self, ranked: Trials, met: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Tournaments pick parents. A child has one stretch restored, crossed over or mutated."""
        rng = self.rng
        parents, mates = rng.integers(len(ranked), size=(2, 2, count)).min(0)
        if met.any():
            parents[::2] = rng.choice(np.flatnonzero(met), len(parents[::2]))
        changes, donors = ranked.changes[parents], ranked.donor[parents]
        kind = rng.random(count)
        restored = kind < np.where(met[parents], 0.4, 0.1)
        crossed, mutated = ~restored & (kind > 0.85), ~restored & (kind <= 0.85)
        where, chosen = self._places(changes, restored)

        sources = np.zeros_like(changes)
        sources[crossed] = ranked.changes[mates[crossed]]
        sources[mutated], lenders = self._sources(changes[mutated])
        large = (where[:, 1] - where[:, 0]) * chosen.sum(1) > np.count_nonzero(changes, (1, 2)) / 2
        donors[mutated] = np.where(large[mutated], lenders, donors[mutated])
        masks = self._masks(where, chosen, ~restored | (rng.random(count) < 0.2))
        changes += masks * (sources - changes)
        weakened = rng.random(count) < 0.1 * met[parents]
        changes[weakened] *= rng.uniform(0.85, 1, (weakened.sum(), 1, 1))
        return changes * self.editable, donors

    def _places(self, changes: np.ndarray, restored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The stretch and bundles in which each child differs: mostly at a run of its parent."""
        rng, count = self.rng, len(changes)
        bundle, run = self._runs(changes)
        lengths = run[:, 1] - run[:, 0]
        short = np.abs(self.steps(2 * lengths))
        # What is restored lies at an end of the run, so that the run does not fall apart.
        at_end = restored | (rng.random(count) < 0.4)
        along = np.where(at_end, rng.integers(2, size=count), rng.random(count))
        start = (run[:, 0] + along * lengths - short * np.where(restored, along, 0.5)).astype(int)
        part = np.c_[start, start + short].clip(0, self.length)
        partly = rng.random(count) < np.where(restored, 0.8, 0.55)
        anywhere = ~restored & (rng.random(count) < 0.15)
        where = np.select(
            [anywhere[:, None], partly[:, None], restored[:, None]],
            [self.stretches(count), part, run],
            self.nudged(run),
        )
        others = (anywhere | (rng.random(count) < 0.25))[:, None]
        own = np.arange(self.bundles) == bundle[:, None]
        return where, np.where(others, self.subsets(count, rng.random(count) ** 2), own)

    def _runs(self, changes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each edit, the bundle and the stretch of one of its unbroken runs."""
        count, channels, length = changes.shape
        edges = np.diff((changes != 0).view(np.int8), prepend=0, append=0).ravel()
        starts, stops = np.flatnonzero(edges > 0), np.flatnonzero(edges < 0)
        bounds = np.searchsorted(starts, np.arange(count + 1) * channels * (length + 1))
        run = self.rng.integers(bounds[:-1], bounds[1:])
        bundle = self.bundle_of[starts[run] // (length + 1) % channels]
        return bundle, np.c_[starts[run], stops[run]] % (length + 1)

    def _masks(
        self, stretches: np.ndarray, bundles: np.ndarray, faded: np.ndarray | bool = True
    ) -> np.ndarray:
        fade = self.fade(stretches, faded * self.rng.random(len(stretches)) ** 2 / 2)
        return fade[:, None] * bundles[:, self.bundle_of, None]

    def _sources(self, changes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each edit, the changes that one mutation of the whole window gives, and its donor."""
        rng, (count, _, length) = self.rng, changes.shape
        kind, donor = rng.choice(3, count, p=self.mix), rng.integers(len(self.real), size=count)
        shifts = self.steps(np.full(count, length)) * (rng.random(count) < 0.6)
        sources = shifted(self.real[donor], shifts) - self.window

        banded = np.flatnonzero(kind == 1)
        low, high = np.sort(rng.uniform(-0.4, 1.3, (2, len(banded), 1, 1)), axis=0).clip(0) ** 2
        frequencies = np.arange(length) / length
        band = (low <= frequencies) & (frequencies <= high)
        sources[banded] = changes[banded] + fft.idct(band * fft.dct((sources - changes)[banded]))

        drawn = kind == 2
        noise = gaussian_filter1d(rng.standard_normal(sources[drawn].shape, np.float32), 1.0)
        sources[drawn] = (
            self.mean + self.spread * noise * rng.random((len(noise), 1, 1)) - self.window
        )
        return sources, np.where(drawn, -1, self.donors[donor])
