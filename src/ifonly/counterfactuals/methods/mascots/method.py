"""MASCOTS (Płudowski and others, 2025): edit a window as a bag of symbolic words.

A surrogate on the bag says which words hold the verdict. They are swapped for words that it
favours, at a penalty for the distance between their symbols. Where this departs from the paper:

- SAX is blind to level and amplitude, where most machine faults show. So each word has two more
  symbols, for its field's level and swing. Where these stay, so do the window's own mean and scale.
- A new word becomes a stretch that a real window on target spells that way, and not a staircase.
- The surrogate is linear, so its weights are its attributions and SHAP is not needed.
- The surrogate only proposes. Many sets of swaps go to the model at once, and the best are varied,
  so a surrogate of poor fidelity costs sparsity and not validity.
"""

import numbers
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.ndimage import find_objects, label

from ifonly.counterfactuals.methods.base import Method, Remarker, Search, Words
from ifonly.counterfactuals.methods.donors import mixed_donors
from ifonly.counterfactuals.methods.encoding import Encoding
from ifonly.counterfactuals.methods.hill_climbing import HillClimber
from ifonly.counterfactuals.methods.mascots.vocabulary import Spelling, Vocabulary
from ifonly.counterfactuals.reference import Reference
from ifonly.counterfactuals.search.problem import Problem
from ifonly.errors import IfonlyError
from ifonly.numerics.sax import Fields
from ifonly.progress import Progress

_DONORS = 40
_LAYERS = 2  # swaps in one channel
_RIVALS = 8  # swaps that the surrogate weighs for each one that it proposes
_MOVES = {"respell": 0.2, "resize": 0.2, "slide": 0.2, "realign": 0.1, "fade": 0.1}
_MOVES |= {"drop": 0.1, "copy": 0.05, "add": 0.05}
_SWAP = np.dtype([("start", int), ("size", int), ("donor", int), ("from", int), ("taper", float)])


@dataclass(frozen=True)
class Mascots(Method):
    """Swaps symbolic words, so that its edits read like "rising becomes flat".

    An answer's `words` tell each swap, and `scores.extra["surrogate_fidelity"]` is how often the
    surrogate agrees with the model on unseen real windows, where 0.5 is chance.

    Parameters
    ----------
    penalty
        What a step between symbols costs a swap. With 0 only the surrogate's gain counts.
    """

    penalty: float = 0.1
    name = "mascots"

    def __post_init__(self) -> None:
        if not isinstance(self.penalty, numbers.Real) or not 0 <= self.penalty < np.inf:
            raise IfonlyError(f"penalty is {self.penalty!r}. Give a number from 0 up, such as 0.1.")

    def prepare(self, reference: Reference, rng: np.random.Generator, progress: Progress) -> Search:
        progress("Spelling the real windows", 0, 1)
        return partial(_search, Vocabulary(reference, rng), self.penalty)


def _search(
    vocabulary: Vocabulary, penalty: float, problem: Problem, rng: np.random.Generator
) -> Remarker:
    swaps = _WordSwaps(problem, vocabulary, penalty, rng)
    climber = HillClimber(problem, swaps)
    climber.offer(swaps.whole(), climber.rows)
    climber.explore(4)
    climber.refine()
    return swaps.remark


class _WordSwaps(Encoding):
    """Genes are swaps as (n, layers, bundles). One of size 0 is not in use."""

    def __init__(
        self, problem: Problem, vocabulary: Vocabulary, penalty: float, rng: np.random.Generator
    ) -> None:
        super().__init__(problem, rng)
        self.vocabulary, self.penalty = vocabulary, penalty
        self.weights, self.fidelity = vocabulary.surrogate(problem.region)
        self.members, self.donors = problem.bundles, mixed_donors(problem, _DONORS, rng)
        self.real = problem.reference.standard[self.donors].reshape(-1, self.length)
        self.own_fields, self.real_fields = Fields(self.window), Fields(self.real)

    def whole(self) -> np.ndarray:
        """Each donor's words for the whole window, in every channel."""
        genes = np.zeros((len(self.donors), _LAYERS, self.bundles), _SWAP)
        genes["size"][:, 0] = self.length
        genes["donor"] = np.arange(len(genes))[:, None, None]
        return genes

    def draw(self, count: int) -> np.ndarray:
        """One proposed swap each, repeated in a share of the other channels."""
        rng, genes = self.rng, np.zeros((count, _LAYERS, self.bundles), _SWAP)
        sizes = self.vocabulary.sizes
        size = sizes[(len(sizes) * rng.random(count) ** 0.6).astype(int)]
        swaps, bundle = self._propose(size, rng.integers(self.bundles, size=(_RIVALS, count)))
        used = rng.random(genes[:, 0].shape) < rng.uniform(-0.4, 1.4, (count, 1))
        used[np.arange(count), bundle] = True
        genes[:, 0] = swaps[:, None]
        genes["size"][:, 0] *= used
        return genes

    def vary(self, genes: np.ndarray, mates: np.ndarray) -> np.ndarray:
        rng, count = self.rng, len(genes)
        crossed = (rng.random((count, 1, 1)) < 0.2) & (rng.random(genes.shape) < 0.4)
        genes[crossed] = mates[crossed]
        flat = genes.reshape(count, -1)
        for again in range(3):  # the more swaps an edit has, the more of them are varied
            used = flat["size"] > 0
            chance = used.any(1) * (1 - 0.7 ** used.sum(1)) ** again
            rows = np.flatnonzero(rng.random(count) < chance)
            slot = (rng.random(used[rows].shape) * used[rows]).argmax(1)
            swaps = flat[rows, slot]
            move = rng.choice(list(_MOVES), len(rows), p=list(_MOVES.values()))
            elsewhere = np.isin(move, ["copy", "add"])
            slot[elsewhere] = rng.integers(flat.shape[1], size=elsewhere.sum())
            swaps["size"][(move == "drop") & (used[rows].sum(1) > 1)] = 0
            flat[rows, slot] = self._moved(swaps, move, slot % self.bundles)
        return genes

    def _moved(self, swaps: np.ndarray, move: np.ndarray, bundle: np.ndarray) -> np.ndarray:
        rng, sizes, count = self.rng, self.vocabulary.sizes, len(swaps)
        steps = self.steps(swaps["size"])
        # A field of the next size keeps its start, its middle or its end.
        index = self.vocabulary.size_index(swaps["size"]) + rng.choice([-1, -1, 1], count)
        shrunk = (swaps["size"] - sizes.take(index, mode="clip")) * (move == "resize")
        slid = shrunk * rng.integers(3, size=count) // 2 + steps * (move == "slide")
        swaps["size"] -= shrunk
        swaps["start"] += slid
        swaps["from"] += slid + steps * (move == "realign")
        swaps["taper"] = np.where(move == "fade", rng.random(count) ** 2 / 2, swaps["taper"])
        rivals, respelt, added = np.tile(bundle, (_RIVALS, 1)), move == "respell", move == "add"
        field = swaps[respelt]
        swaps[respelt] = self._propose(field["size"], rivals[:, respelt], field["start"])[0]
        small = rng.choice(sizes[: len(sizes) * 2 // 3 + 1], added.sum())
        swaps[added] = self._propose(small, rivals[:, added])[0]
        for end in ("start", "from"):
            swaps[end] = swaps[end].clip(0, self.length - swaps["size"])
        return swaps

    def _propose(
        self, size: np.ndarray, bundle: np.ndarray, start: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each size the swap, and its bundle, that the surrogate likes best of a few."""
        rng, swaps, room = self.rng, np.zeros(bundle.shape, _SWAP), self.length - size
        swaps["size"], swaps["taper"] = size, rng.random(bundle.shape) ** 2 / 2
        placed = self.placed(swaps["size"])[..., 0] if start is None else start
        swaps["start"] = np.minimum(placed, room)
        swaps["donor"] = rng.integers(len(self.donors), size=bundle.shape)
        elsewhere = rng.integers(room + 1, size=bundle.shape)
        swaps["from"] = np.where(rng.random(len(size)) < 0.5, swaps["start"], elsewhere)
        channel = np.array([rng.choice(members) for members in self.members])[bundle]
        old, new = self._spell(swaps, channel)
        table, apart = (self.vocabulary.size_index(size), channel), old.distance(new)
        gain = (self.weights[*table, new.columns] - self.weights[*table, old.columns]).sum(0)
        worth = gain / (gain.std(0) + 1e-12) - self.penalty * apart + rng.gumbel(0, 0.5, gain.shape)
        best = np.where(apart > 0, worth, -np.inf).argmax(0), np.arange(len(size))
        return swaps[best], bundle[best]

    def _spell(self, swaps: np.ndarray, channel: np.ndarray) -> tuple[Spelling, Spelling]:
        """The words that swaps take out, and those that they put in."""
        spell, row = self.vocabulary.spell, swaps["donor"] * len(self.window) + channel
        return (
            spell(self.own_fields, channel, swaps["start"], swaps["size"]),
            spell(self.real_fields, row, swaps["from"], swaps["size"]),
        )

    def build(self, genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        changes = np.zeros((len(genes), *self.window.shape), np.float32)
        steps = np.arange(self.length)
        for layer in genes[..., self.bundle_of].swapaxes(0, 1):
            row, channel = np.nonzero(layer["size"])
            swaps = layer[row, channel]
            start, (old, new) = swaps["start"], self._spell(swaps, channel)
            time = (steps + (swaps["from"] - start)[:, None]).clip(0, steps[-1])
            real = self.real[(swaps["donor"] * len(self.window) + channel)[:, None], time]
            scale = np.where(old.swing == new.swing, (old.spread + 1e-6) / (new.spread + 1e-6), 1)
            mean = np.where(old.level == new.level, old.mean, new.mean)
            fitted = (real - new.mean[:, None]) * scale[:, None] + mean[:, None]
            fade = self.fade(np.c_[start, start + swaps["size"]], swaps["taper"])
            fade[old.distance(new) == 0] = 0  # the same word is no swap
            changes[row, channel] += fade * (fitted - self.window[channel] - changes[row, channel])
        flat = genes.reshape(len(genes), -1)
        return changes, self.donors[flat["donor"][np.arange(len(flat)), flat["size"].argmax(1)]]

    def remark(self, changes: np.ndarray) -> tuple[dict[str, float], Words]:
        """Each changed run is spelt afresh, so the words are those of the delivered signal."""
        window, edited = self.window, self.window + changes
        before, after, words = self.own_fields, Fields(edited), []
        runs = find_objects(label(changes != 0, [[0, 0, 0], [1, 1, 1], [0, 0, 0]])[0])
        for channel, steps in sorted(runs, key=lambda run: -np.square(changes[run]).sum()):
            field = np.array(channel.start), steps.start, steps.stop - steps.start
            scale = max(part[channel, steps].std() for part in (window, edited))
            old, new = (self.vocabulary.spell(fields, *field, scale) for fields in (before, after))
            words.append((channel.start, steps.start, steps.stop, old.becomes(new)))
        return {} if self.fidelity is None else {"surrogate_fidelity": self.fidelity}, words
