"""Where graft's edits come from: coarse ones at random, then small variations of the best."""

import numpy as np

from ifonly.counterfactuals import tuning
from ifonly.counterfactuals.methods.graft.patch_kernels import (
    BAND,
    BANDS,
    BUNDLE,
    DONOR,
    FIELDS,
    LEVEL,
    LEVELS,
    SHIFT,
    START,
    STOP,
    STRENGTH,
    TAPER,
)
from ifonly.counterfactuals.methods.graft.patches import Patches
from ifonly.counterfactuals.search.problem import Problem


class Grafts(Patches):
    """Makes and varies whole batches of edits at once. `tuning.MOVE_ODDS` names its moves."""

    def __init__(self, problem: Problem, donors: np.ndarray, rng: np.random.Generator) -> None:
        super().__init__(problem, donors, rng)
        self.slots = self.bundles + tuning.SPARE_SLOTS
        self.weights = np.full(self.bundles, 1 / self.bundles)  # where the verdict seems to lie
        self._moves = tuning.MOVE_ODDS | ({} if self.bundles > 1 else {"spread": 0.0})

    def whole(self, count: int) -> np.ndarray:
        """The first donors in full, which are sure to work unless a constraint is in the way."""
        edits = np.zeros((min(count, len(self.donors)), self.slots, FIELDS))
        edits[..., BUNDLE] = np.arange(self.slots) % self.bundles
        edits[..., DONOR] = np.arange(len(edits))[:, None]
        edits[:, : self.bundles, STOP] = self.length
        edits[..., STRENGTH] = 1
        return edits

    def in_bundles(self, used: np.ndarray) -> np.ndarray:
        """The donor that gains most for its distance, whole, in each row's bundles."""
        edits = self.whole(2)[-1:].repeat(len(used), axis=0)
        edits[:, : self.bundles, STOP] *= used
        return edits

    def coarse(self, count: int, share: float) -> np.ndarray:
        """One stretch of one donor in some channels, covering about `share` of what may change."""
        rng, bundles = self.rng, self.bundles
        shares = np.minimum(share * 2 ** rng.uniform(-1, 1, count), 1)
        width = np.rint(bundles ** rng.uniform(-0.3, 1.3, count)).clip(shares * bundles, bundles)
        width = np.ceil(width.clip(min=1))
        patches = self._fresh(count, shares * bundles / width * self.span)
        edits = patches[:, None].repeat(self.slots, 1)
        edits[..., BUNDLE] = np.arange(self.slots) % bundles
        turns = rng.exponential(size=(count, bundles)) / self.weights
        unused = np.ones((count, self.slots), bool)
        unused[:, :bundles] = turns.argsort(1).argsort(1) >= width[:, None]
        edits[unused, STOP] = edits[unused, START]
        return self.tidy(edits)

    def vary(self, genes: np.ndarray, mates: np.ndarray) -> np.ndarray:
        """Vary each parent by a move or two. `rescale` completes and tidies the children."""
        rng, edits = self.rng, genes
        crossed = rng.random((len(edits), 1)) < tuning.CROSSED
        crossed = crossed & (rng.random(edits.shape[:2]) < tuning.CROSSED_PATCHES)
        edits[crossed] = mates[crossed]
        weights = np.array(list(self._moves.values()))
        used = _used(edits)
        counts = 1 + rng.poisson(tuning.EXTRA_MOVES + tuning.EXTRA_MOVES_PER_PATCH * used.sum(1))
        rows = np.arange(len(edits)).repeat(counts)
        moves = rng.choice(len(weights), len(rows), p=weights / weights.sum())
        slots = (rng.random((len(rows), self.slots)) * used[rows]).argmax(1)
        shared = rng.random(len(edits)) < tuning.SHARED_MOVE * (used.sum(1) > 1)
        before = edits[shared]
        for index, move in enumerate(self._moves):
            getattr(self, f"_{move}")(edits, rows[moves == index], slots[moves == index])
        edits[shared] = _for_all(before, edits[shared], slots[counts.cumsum() - 1][shared])
        return edits

    def _fresh(self, count: int, length: np.ndarray) -> np.ndarray:
        rng, patches = self.rng, np.zeros((count, FIELDS))
        length = length.clip(1, self.span)
        start = rng.uniform(
            -tuning.END_BIAS * self.span, (1 + tuning.END_BIAS) * self.span - length
        )
        start = start.clip(0, self.span - length)
        patches[:, START], patches[:, STOP] = self.first + start, self.first + start + length
        patches[:, STRENGTH] = 1
        patches[:, TAPER] = rng.choice(tuning.TAPERS, count)
        patches[:, BAND] = rng.choice(BANDS, count, p=tuning.BAND_ODDS)
        patches[:, LEVEL] = rng.integers(LEVELS, size=count)
        patches[:, LEVEL] *= rng.random(count) < tuning.RELEVELLED
        patches[:, DONOR], patches[:, SHIFT] = self._source(count)
        return patches

    def _source(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """A donor, and a shift that is none, an aligned one or any."""
        rng, length = self.rng, self.length
        donor = (len(self.donors) * rng.random(count) ** tuning.NEAR_DONOR_BIAS).astype(int)
        aligned = self.shifts[donor, rng.integers(3, size=count)]
        choices = [np.zeros(count), aligned, aligned, rng.triangular(-length, 0, length, count)]
        return donor, np.choose(rng.integers(4, size=count), choices)

    def _bundles(self, count: int) -> np.ndarray:
        return self.rng.choice(self.bundles, count, p=self.weights)

    def _steps(self, edits: np.ndarray, rows: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """Signed steps from one sample to half a patch, as likely at each scale."""
        sizes = np.rint(
            np.maximum(_lengths(edits[rows, slots]) / 2, 2) ** self.rng.random(len(rows))
        )
        return sizes * np.where(self.rng.random(len(rows)) < 0.5, -1, 1)

    def _trim(self, edits: np.ndarray, rows: np.ndarray, slots: np.ndarray) -> None:
        end = self.rng.integers(START, STOP + 1, len(rows))
        edits[rows, slots, end] += self._steps(edits, rows, slots)

    def _slide(self, edits: np.ndarray, rows: np.ndarray, slots: np.ndarray) -> None:
        steps = self._steps(edits, rows, slots)
        edits[rows, slots, START : STOP + 1] += steps[:, None]
        edits[rows, slots, SHIFT] -= steps * (self.rng.random(len(rows)) < 0.4)

    def _weaken(self, edits: np.ndarray, rows: np.ndarray, slots: np.ndarray) -> None:
        edits[rows, slots, STRENGTH] *= self.rng.lognormal(0, 0.25, len(rows))

    def _swap_donor(self, edits: np.ndarray, rows: np.ndarray, slots: np.ndarray) -> None:
        edits[rows, slots, DONOR], edits[rows, slots, SHIFT] = self._source(len(rows))

    def _jog(self, edits: np.ndarray, rows: np.ndarray, slots: np.ndarray) -> None:
        edits[rows, slots, SHIFT] += self._steps(edits, rows, slots)

    def _restyle(self, edits: np.ndarray, rows: np.ndarray, slots: np.ndarray) -> None:
        field, draw = self.rng.integers(TAPER, LEVEL + 1, len(rows)), self.rng.random(len(rows))
        values = [draw**3, (draw * BANDS).astype(int), (draw * LEVELS).astype(int)]
        edits[rows, slots, field] = np.choose(field - TAPER, values)

    def _drop(self, edits: np.ndarray, rows: np.ndarray, slots: np.ndarray) -> None:
        several = _used(edits[rows]).sum(1) > 1
        rows, slots = rows[several], slots[several]
        edits[rows, slots, STOP] = edits[rows, slots, START]

    def _spread(self, edits: np.ndarray, rows: np.ndarray, slots: np.ndarray) -> None:
        """Copy or move a patch to another channel."""
        patches = edits[rows, slots]
        moved = self.rng.random(len(rows)) < 0.5
        edits[rows[moved], slots[moved], STOP] = patches[moved, START]
        patches[:, BUNDLE] = other = self._bundles(len(rows))
        edits[rows, other] = patches

    def _sprout(self, edits: np.ndarray, rows: np.ndarray, slots: np.ndarray) -> None:
        """Put a new patch anywhere, beside or in place of another."""
        length = _lengths(edits[rows, slots])
        patches = self._fresh(len(rows), length * self.rng.uniform(0.2, 1, len(rows)))
        patches[:, BUNDLE] = bundle = self._bundles(len(rows))
        replaced = self.rng.random(len(rows)) < 0.4
        edits[rows[replaced], slots[replaced], STOP] = 0
        slot = np.where(_used(edits[rows, bundle]), self._spare(edits[rows]), bundle)
        edits[rows, slot] = patches

    def _split(self, edits: np.ndarray, rows: np.ndarray, slots: np.ndarray) -> None:
        """Cut a patch in two, often with a gap between, so that each half can go its own way."""
        patches = edits[rows, slots]
        length = _lengths(patches)
        cut = patches[:, START] + length * self.rng.uniform(0.2, 0.8, len(rows))
        gap = length * self.rng.uniform(-0.2, 0.3, len(rows)).clip(min=0)
        edits[rows, slots, STOP], patches[:, START] = cut - gap, cut + gap
        edits[rows, self._spare(edits[rows])] = patches

    def _patch_over(self, edits: np.ndarray, rows: np.ndarray, slots: np.ndarray) -> None:
        """Give one end of a patch another source: a new donor, or more of the same one."""
        rng, count, patches = self.rng, len(rows), edits[rows, slots]
        length = _lengths(patches)
        cut = np.rint(patches[:, START] + length * rng.uniform(0.25, 0.75, count))
        head = rng.random(count) < 0.5
        edits[rows, slots, np.where(head, START, STOP)] = cut
        patches[np.arange(count), np.where(head, STOP, START)] = cut
        donor, shift = self._source(count)
        again = rng.random(count) < 0.4
        further = np.where(head, 1, -1) * _lengths(patches) * rng.uniform(0.7, 1.3, count)
        patches[:, DONOR] = np.where(again, patches[:, DONOR], donor)
        patches[:, SHIFT] = np.where(again, patches[:, SHIFT] + further, shift)
        edits[rows, self._spare(edits[rows])] = patches

    def _spare(self, edits: np.ndarray) -> np.ndarray:
        """The spare slot with the shortest patch."""
        return self.bundles + _lengths(edits[:, self.bundles :]).argmin(1)

    def rescale(self, genes: np.ndarray, growth: np.ndarray) -> np.ndarray:
        """Grow or shrink all patches of an edit together by about `growth`: longer or stronger."""
        rng, edits, count = self.rng, genes, len(genes)
        factor = growth ** rng.uniform(0, 1.2, count) * np.exp(rng.normal(-0.01, 0.04, count))
        way = rng.random(count)
        edits[..., STRENGTH] *= np.where(way < 0.3, factor, 1)[:, None]
        length = _lengths(edits).clip(min=0)
        added = length * (np.where(way > 0.6, factor, 1) - 1)[:, None]
        added = np.floor(added + rng.random(added.shape))
        front = np.rint(added * rng.choice([0, 0.5, 1], (count, 1)))
        front = np.where(edits[..., STOP] >= self.length, added, front * (edits[..., START] > 0))
        edits[..., START] -= front
        edits[..., STOP] += added - front
        return self.tidy(edits)


def _lengths(patches: np.ndarray) -> np.ndarray:
    return patches[..., STOP] - patches[..., START]


def _used(edits: np.ndarray) -> np.ndarray:
    return edits[..., STOP] > edits[..., START]


def _for_all(before: np.ndarray, after: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """Do to every patch of each edit what happened to the one in its slot."""
    old, new = (edits[np.arange(len(edits)), slots][:, None] for edits in (before, after))
    edits = np.where(new != old, new, before)
    edits[..., : STOP + 1] = before[..., : STOP + 1]
    edits[..., START : STOP + 1] += (new - old)[..., START : STOP + 1] * _used(before)[..., None]
    return np.where(_used(new)[..., None], edits, after)
