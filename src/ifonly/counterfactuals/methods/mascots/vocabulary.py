"""The words that MASCOTS reads a window in, and the surrogate that says which hold the verdict."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve

from ifonly.counterfactuals.reference import Reference
from ifonly.counterfactuals.target_region import TargetRegion
from ifonly.numerics import sax

_GRADES = (0.04, 0.3, 0.7, 0.96)  # quantiles of real fields that part five levels, and five spreads
_SYMBOLS = sax.WORDS + 2 * (len(_GRADES) + 1)
_SIZES = 7
_MOST_WINDOWS, _MOST_SAMPLES = 1000, 2**21
_FOLDS = 5


@dataclass(frozen=True)
class Spelling:
    """Fields with their means and spreads, and their three symbols."""

    mean: np.ndarray
    spread: np.ndarray
    shape: np.ndarray
    level: np.ndarray
    swing: np.ndarray

    @property
    def columns(self) -> np.ndarray:
        """Where the three symbols (3, ...) stand among all symbols."""
        level = sax.WORDS + self.level
        return np.stack([self.shape, level, sax.WORDS + len(_GRADES) + 1 + self.swing])

    def distance(self, other: "Spelling") -> np.ndarray:
        """How many steps through the alphabets lie between two spellings."""
        shapes = np.abs(sax.letters(self.shape) - sax.letters(other.shape)).sum(-1)
        return shapes + np.abs(self.level - other.level) + np.abs(self.swing - other.swing)

    def becomes(self, other: "Spelling") -> str:
        """One field's change in words, such as "rising becomes flat, at a lower level"."""
        before, after = sax.shape_name(int(self.shape)), sax.shape_name(int(other.shape))
        parts = [f"still {after}" if before == after else f"{before} becomes {after}"]
        if other.level != self.level:
            parts.append(f"at a {'lower' if other.level < self.level else 'higher'} level")
        if other.swing != self.swing:
            parts.append(f"with {'less' if other.swing < self.swing else 'more'} swing")
        if len(parts) == 1 and before == after:
            parts.append("in another form")
        return ", ".join(parts)


class Vocabulary:
    """Receptive fields of several sizes, and each channel's grades of level and spread in them."""

    def __init__(self, reference: Reference, rng: np.random.Generator) -> None:
        self.reference = reference
        count, self.channels, length = reference.standard.shape
        sizes = np.geomspace(min(length, max(3, length / 32)), length, _SIZES)
        self.sizes = np.unique(sizes.round()).astype(int)
        self._starts = [
            np.unique(np.r_[0 : length - size : max(1, size // 3), length - size])
            for size in self.sizes
        ]
        self._most = int(np.clip(_MOST_SAMPLES // reference.standard[0].size, 20, _MOST_WINDOWS))
        self._order = rng.permutation(count)
        sample = self._order[: self._most]
        fields, rows = self._fields(sample)
        graded = [
            np.quantile(fields.spell(rows, starts, size)[:2], _GRADES, axis=(1, 3))
            for size, starts in zip(self.sizes, self._starts, strict=True)
        ]
        self._breaks = np.transpose(graded, (2, 0, 3, 1))  # (level or spread, size, channel, grade)

    def spell(
        self,
        fields: sax.Fields,
        row: np.ndarray,
        start: np.ndarray,
        size: np.ndarray | int,
        least_spread: float = 0,
    ) -> Spelling:
        """As `Fields.spell`, where the rows run through the channels of whole windows."""
        mean, spread, shape = fields.spell(row, start, size, least_spread)
        breaks = self._breaks[:, self.size_index(size), row % self.channels]
        level, swing = (
            (v[..., None] > b).sum(-1) for v, b in zip((mean, spread), breaks, strict=True)
        )
        return Spelling(mean, spread, shape, level, swing)

    def size_index(self, size: np.ndarray | int) -> np.ndarray:
        """The nearest of `sizes`."""
        return np.searchsorted(np.sqrt(self.sizes[1:] * self.sizes[:-1]), size)

    def surrogate(self, region: TargetRegion) -> tuple[np.ndarray, float | None]:
        """A ridge regression from bags of words to the model's answers on the real windows.

        Its weights are (sizes, channels, symbols), positive towards the goal. Its fidelity is its
        balanced agreement with the model on real windows that it has not seen.
        """
        if self not in region.learnt:
            region.learnt[self] = self._fit(region.leads)
        return region.learnt[self]

    def _fit(self, leads: np.ndarray) -> tuple[np.ndarray, float | None]:
        reached = leads[self._order] > 0
        rows = np.concatenate(
            [self._order[side][: self._most // 2] for side in (reached, ~reached)]
        )
        bags = self._bags(rows).reshape(len(rows), -1)
        scale = bags.std(0) + 0.02
        bags = (bags - bags.mean(0)) / scale
        wanted = np.tanh(2 * leads[rows] / (np.median(np.abs(leads[rows])) + 1e-12))
        kernel = (bags @ bags.T).astype(float)
        kernel += (0.3 * kernel.diagonal().mean() + 1e-9) * np.eye(len(rows))

        weights = _ridge(kernel, wanted) @ bags / scale
        fidelity = _fidelity(kernel, wanted, self.reference.groups[rows])
        return weights.reshape(len(self.sizes), self.channels, -1), fidelity

    def _fields(self, windows: np.ndarray) -> tuple[sax.Fields, np.ndarray]:
        """The fields of some real windows, and their rows as (windows, channels, 1)."""
        series = self.reference.standard[windows].reshape(len(windows) * self.channels, -1)
        return sax.Fields(series), np.arange(len(series)).reshape(len(windows), -1, 1)

    def _bags(self, windows: np.ndarray) -> np.ndarray:
        """The share of fields that carry each symbol, as (windows, sizes, channels, symbols)."""
        fields, rows = self._fields(windows)
        bags = np.empty((len(windows), len(self.sizes), self.channels, _SYMBOLS), np.float32)
        for index, (size, starts) in enumerate(zip(self.sizes, self._starts, strict=True)):
            cells = rows * _SYMBOLS + self.spell(fields, rows, starts, size).columns
            counts = np.bincount(cells.ravel(), minlength=rows.size * _SYMBOLS)
            bags[:, index] = counts.reshape(len(windows), self.channels, -1) / len(starts)
        return bags


def _ridge(kernel: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return solve(kernel, wanted - wanted.mean(), assume_a="pos")


def _fidelity(kernel: np.ndarray, wanted: np.ndarray, groups: np.ndarray) -> float | None:
    """Cross-validated by group, so that no window is judged by one that it overlaps."""
    usable = groups >= 0
    kernel, wanted = kernel[usable][:, usable], wanted[usable]
    folds = np.unique(groups[usable], return_inverse=True)[1] % _FOLDS
    reached, guessed = wanted > 0, np.zeros(len(wanted), bool)
    if len(set(folds)) < 2 or len(set(reached)) < 2:
        return None
    for fold in np.unique(folds):
        held, kept = folds == fold, folds != fold
        duals = _ridge(kernel[kept][:, kept], wanted[kept])
        guessed[held] = kernel[held][:, kept] @ duals + wanted[kept].mean() > 0
    return float(guessed[reached].mean() + (~guessed[~reached]).mean()) / 2
