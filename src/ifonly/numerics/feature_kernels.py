"""The compiled loops of `WindowFeatures`. Each fills its columns of `table`, a row a series."""

from itertools import pairwise

import numpy as np
from numba import njit
from scipy import fft

# Sums may be reordered, so that they run in vectors.
compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})
Array = np.ndarray

_MEAN, _DEVIATION, _MINIMUM, _MAXIMUM, _SLOPE, _FIRST, _LAST = range(7)
_HALF_MEANS, _HALF_DEVIATIONS = 7, 9  # two columns each
_AMPLITUDE, _KURTOSIS, _DOMINANT, _LOW_DOMINANT, _PITCH, _BANDS = range(11, 17)
_VOICED = 0.4  # the autocorrelation below which a window has no pitch


@compiled
def _moments(values: Array, start: int, count: int) -> tuple[float, float]:
    total = squares = 0.0
    for i in range(count):
        total += values[np.uintp(start + i)]
    mean = total / count
    for i in range(count):
        squares += (values[np.uintp(start + i)] - mean) ** 2
    return mean, np.sqrt(squares / count)


@compiled
def in_time(series: Array, edge: int, step: float, table: Array) -> Array:
    """Levels, spreads and the slope. Gives the shapes: zero mean and, unless constant, unit
    variance, padded to twice the length so that their autocorrelation does not wrap round."""
    length = series.shape[1]
    half, moved, time = max(length // 2, 1), np.empty(length), np.arange(length) - (length - 1) / 2
    shapes = np.zeros((len(series), 2 * length), np.float32)
    per_step = max((time * time).sum(), 0.5) * step
    for row in range(len(series)):
        origin = lowest = highest = series[row, 0]
        # Measured from its first sample, a large offset costs no digits and a constant is zero.
        for i in range(length):
            moved[i] = series[row, i] - origin
            lowest, highest = min(lowest, series[row, i]), max(highest, series[row, i])
        mean, deviation = _moments(moved, 0, length)
        table[row, _MEAN], table[row, _DEVIATION] = origin + mean, deviation
        table[row, _MINIMUM], table[row, _MAXIMUM] = lowest, highest
        table[row, _AMPLITUDE] = (highest - lowest) / 2
        table[row, _FIRST] = origin + _moments(moved, 0, edge)[0]
        table[row, _LAST] = origin + _moments(moved, length - edge, edge)[0]
        for side in range(2):
            level, spread = _moments(moved, side * (length - half), half)
            table[row, _HALF_MEANS + side] = origin + level
            table[row, _HALF_DEVIATIONS + side] = spread
        rise = 0.0
        for i in range(length):
            shapes[row, i] = (moved[i] - mean) / (deviation or 1.0)
            rise += moved[i] * time[i]
        table[row, _SLOPE] = rise / per_step
    return shapes


def in_frequency(shapes: Array, bands: list[int], low: int, step: float, table: Array) -> None:
    """The kurtosis, frequencies and bands' RMS. `bands` and `low` count periods in a window.

    The float32 sums stay with NumPy: stored forests have cuts that tell one rounding from another.
    """
    length = shapes.shape[1] // 2
    squares = np.square(shapes[:, :length])
    table[:, _KURTOSIS] = np.einsum("rt,rt->r", squares, squares) / length
    spectra = fft.rfft(shapes)
    power = _power(spectra, low, 1 / (length * step), table)
    for band, (start, stop) in enumerate(pairwise(bands), _BANDS):
        table[:, band] = np.sqrt(power[:, start:stop].sum(axis=1)) / length * table[:, _DEVIATION]
    _pitch(fft.irfft(spectra), step, table)


@compiled
def _power(spectra: Array, low: int, per_bin: float, table: Array) -> Array:
    """Square the padded `spectra`, find their peaks, and give the unpadded one-sided power."""
    length = spectra.shape[1] - 1
    power = np.zeros((len(spectra), length // 2 + 1), np.float32)
    for row in range(len(spectra)):
        for i in range(length + 1):
            value = spectra[row, i]
            spectra[row, i] = value.real * value.real + value.imag * value.imag
        strongest, dominant, low_dominant = 0.0, 0, 0
        for i in range(1, length // 2 + 1):
            here = power[row, i] = spectra[row, 2 * i].real * (2.0 if 2 * i < length else 1.0)
            dominant, strongest = i if here > strongest else dominant, max(here, strongest)
            low_dominant = dominant if i <= low else low_dominant
        table[row, _DOMINANT], table[row, _LOW_DOMINANT] = (
            dominant * per_bin,
            low_dominant * per_bin,
        )
    return power


@compiled
def _pitch(correlations: Array, step: float, table: Array) -> None:
    """How often each row repeats itself, by its highest autocorrelation past the first dip."""
    length = correlations.shape[1] // 2
    for row in range(len(correlations)):
        dipped, highest, best = False, np.float32(_VOICED), 0
        for lag in range(length // 2 + 1):
            correlation = correlations[row, lag] / np.float32(length)
            dipped |= correlation < 0
            if dipped & (correlation > highest):
                highest, best = correlation, lag
        table[row, _PITCH] = 1 / best / step if best else 0.0
