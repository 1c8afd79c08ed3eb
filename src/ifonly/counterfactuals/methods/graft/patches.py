"""Edits as a few patches, each of which blends a stretch of a real window into one channel."""

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from ifonly.counterfactuals import tuning
from ifonly.counterfactuals.methods.encoding import Encoding
from ifonly.counterfactuals.methods.graft.patch_kernels import (
    DONOR,
    SHIFT,
    START,
    STOP,
    STRENGTH,
    TAPER,
    changes_of,
)
from ifonly.counterfactuals.search.problem import Problem


class Patches(Encoding):
    """Turns patches into changes. It holds the donors, filtered and aligned to the window."""

    def __init__(self, problem: Problem, indices: np.ndarray, rng: np.random.Generator) -> None:
        super().__init__(problem, rng)
        self.donors, donors = indices, problem.reference.standard[indices]
        self.shifts = _best_shifts(self.window, donors)
        spectra = fft.dct(np.concatenate([donors, self.window[None]]), norm="ortho")
        slow = _soft_step(np.arange(self.length) / self.length, tuning.SLOW_BAND)
        gains = (slow, 1 - slow, _telling_band(spectra[-1], spectra[:-1]))
        bands = [fft.idct(spectra * gain.astype(np.float32), norm="ortho") for gain in gains]
        self._sources = np.stack([donors, *(band[:-1] for band in bands)])
        self._own = np.stack([self.window, *(band[-1] for band in bands)])
        self._members = np.concatenate(problem.bundles)
        self._edges = np.cumsum([0, *map(len, problem.bundles)])

    def tidy(self, edits: np.ndarray) -> np.ndarray:
        """Bring every patch inside the window, and its source inside the donor, in place."""
        start = edits[..., START] = np.rint(edits[..., START]).clip(0, self.length)
        stop = edits[..., STOP] = np.rint(edits[..., STOP]).clip(start, self.length)
        edits[..., SHIFT] = np.rint(edits[..., SHIFT]).clip(-start, self.length - stop)
        edits[..., STRENGTH] = edits[..., STRENGTH].clip(0.02, tuning.STRONGEST)
        edits[..., TAPER] = edits[..., TAPER].clip(0, 1)
        return edits

    def build(self, genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """An edit's donor is that of its largest patch."""
        largest = ((genes[..., STOP] - genes[..., START]) * genes[..., STRENGTH]).argmax(1)
        donor = genes[np.arange(len(genes)), largest, DONOR].astype(int)
        changes = changes_of(genes, self._sources, self._own, self._members, self._edges)
        return changes, self.donors[donor]


def _best_shifts(window: np.ndarray, donors: np.ndarray) -> np.ndarray:
    """For each donor, the few shifts of up to a third of the window at which it matches best."""
    length = window.shape[1]
    size = fft.next_fast_len(2 * length, real=True)
    own, theirs = (part - part.mean(-1, keepdims=True) for part in (window, donors))
    products = fft.irfft((fft.rfft(theirs, size) * fft.rfft(own, size).conj()).sum(1), size)
    shifts = np.arange(-(length // 3), length // 3 + 1)
    before, after = shifts.clip(max=0), shifts.clip(min=0)
    own, theirs = (np.cumsum(np.insert(np.square(p).sum(-2), 0, 0, -1), -1) for p in (own, theirs))
    squares = theirs[:, length + before] - theirs[:, after] + own[length - after] - own[-before]
    mismatch = (squares - 2 * products[:, shifts]) / (length - np.abs(shifts))
    sides = (np.where(side, mismatch, np.inf) for side in (shifts <= 0, shifts >= 0))
    return shifts[np.stack([part.argmin(1) for part in (mismatch, *sides)], axis=1)]


def _soft_step(frequencies: np.ndarray, edge: float) -> np.ndarray:
    """One below `edge` and zero above it, rounded off so that the filter does not ring."""
    return 1 / (1 + (frequencies / edge) ** 6)


def _telling_band(own: np.ndarray, donors: np.ndarray) -> np.ndarray:
    """Per channel, gains that pass the frequencies at which the window is unlike the donors."""
    width = max(3, own.shape[1] // 24)
    mine, usual = (uniform_filter1d(p, width) + 1e-6 for p in (own**2, np.square(donors).mean(0)))
    unlike = 1 - np.minimum(mine, usual) / np.maximum(mine, usual)
    return uniform_filter1d((unlike / unlike.max(1, keepdims=True).clip(min=1e-6)) ** 2, width)
