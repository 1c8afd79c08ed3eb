"""Edits as a few patches, each of which blends a stretch of a real window into one channel."""

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from ifonly.counterfactuals import tuning
from ifonly.counterfactuals.methods.encoding import Encoding
from ifonly.counterfactuals.search.problem import Problem

# A batch of edits is an array (n, slots, FIELDS). A patch is in use while stop > start.
BUNDLE, START, STOP, DONOR, SHIFT, STRENGTH, TAPER, BAND, LEVEL = range(9)
FIELDS = 9
BANDS = 4  # all frequencies, the slow part, the fast part, the band in which donors differ most
LEVELS = 3  # the donor's own level, the window's mean, a line through the window's two ends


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
        self._widths = np.array([len(bundle) for bundle in problem.bundles])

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
        return self._changes(genes), self.donors[donor]

    def _changes(self, edits: np.ndarray) -> np.ndarray:
        """What tidy edits add to the window, as (n, channels, time)."""
        changes = np.zeros((len(edits), *self.window.shape), np.float32)
        row, slot = np.nonzero(edits[..., STOP] > edits[..., START])
        bundle = edits[row, slot, BUNDLE].astype(int)
        which, member = _ragged(self._widths[bundle])
        channel = self._members[(self._widths.cumsum() - self._widths)[bundle][which] + member]
        row, patch = row[which], edits[row, slot][which].T
        start, stop, donor, shift, band = patch[[START, STOP, DONOR, SHIFT, BAND]].astype(int)
        lengths = stop - start
        if not len(lengths):
            return changes
        first, last = lengths.cumsum() - lengths, lengths.cumsum() - 1
        step = np.arange(last[-1] + 1) - first.repeat(lengths)

        def along(values: np.ndarray) -> np.ndarray:
            return values.astype(np.float32).repeat(lengths)

        def cells(array: np.ndarray, *corner: np.ndarray) -> np.ndarray:
            return np.ravel_multi_index(corner, array.shape).repeat(lengths) + step

        gap = self._sources.take(cells(self._sources, band, donor, channel, start + shift))
        gap -= self._own.take(cells(self._own, band, channel, start))
        bridged, place = patch[LEVEL] == 2, step.astype(np.float32)
        offset = np.where(bridged, gap[first], np.add.reduceat(gap, first) / lengths * patch[LEVEL])
        slope = bridged * (gap[last] - gap[first]) / np.maximum(lengths - 1, 1)
        gap -= along(offset) + along(slope) * place
        # A patch fades in and out, except where the window itself begins or ends.
        ramp = along(1 / (1 + patch[TAPER] * lengths))
        inside = np.minimum(
            place + along(1 + (start == 0) * lengths),
            along(lengths + (stop == self.length) * lengths) - place,
        )
        fade = np.minimum(inside * ramp, 1)
        gap *= along(patch[STRENGTH]) * fade * fade * (3 - 2 * fade)
        gap[np.abs(gap) < 1e-5] = 0  # what is left of rounding where the two agree
        changes.put(cells(changes, row, channel, start), gap)
        return changes


def _ragged(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For runs of these lengths laid end to end: each cell's run, and its place in it."""
    run = np.arange(len(lengths)).repeat(lengths)
    return run, np.arange(len(run)) - (lengths.cumsum() - lengths)[run]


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
