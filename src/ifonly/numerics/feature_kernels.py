"""The compiled loops of `WindowFeatures`. Each fills its columns of `table`, a row a series."""

from itertools import pairwise

import numpy as np
from scipy import fft

from ifonly.numerics import compiling

# Sums may be reordered, so that they run in vectors.
compiled = compiling.compiled(error_model="numpy", fastmath={"reassoc"})
Array = np.ndarray

_MEAN, _DEVIATION, _MINIMUM, _MAXIMUM, _SLOPE, _FIRST, _LAST = range(7)
_HALF_MEANS, _HALF_DEVIATIONS = 7, 9  # two columns each
_AMPLITUDE, _KURTOSIS, _DOMINANT, _LOW_DOMINANT, _PITCH, _BANDS = range(11, 17)
_VOICED = 0.4  # the autocorrelation below which a window has no pitch


@compiled
def _moments(values: Array) -> tuple[float, float]:
    count, total, squares = len(values), 0.0, 0.0
    for i in range(count):
        total += values[i]
    mean = total / count
    for i in range(count):
        squares += (values[i] - mean) * (values[i] - mean)
    return mean, np.sqrt(squares / count)


@compiled
def in_time(series: Array, edge: int, step: float, table: Array, shapes: Array) -> None:
    """Levels, spreads and the slope. `shapes` get zero mean and, unless constant, unit variance.

    `series` are overwritten.
    """
    length = series.shape[1]
    half, per_step = max(length // 2, 1), max(length * (length * length - 1.0) / 12, 0.5) * step
    for row in range(len(series)):
        moved = series[row]
        origin = lowest = highest = moved[0]
        # Measured from its first sample, a large offset costs no digits and a constant is zero.
        for i in range(length):
            lowest, highest = min(lowest, moved[i]), max(highest, moved[i])
            moved[i] -= origin
        mean, deviation = _moments(moved)
        table[row, _MEAN], table[row, _DEVIATION] = origin + mean, deviation
        table[row, _MINIMUM], table[row, _MAXIMUM] = lowest, highest
        table[row, _AMPLITUDE] = (highest - lowest) / 2
        table[row, _FIRST] = origin + _moments(moved[:edge])[0]
        table[row, _LAST] = origin + _moments(moved[-edge:])[0]
        for side in range(2):
            level, spread = _moments(moved[-half:] if side else moved[:half])
            table[row, _HALF_MEANS + side] = origin + level
            table[row, _HALF_DEVIATIONS + side] = spread
        rise = 0.0
        for i in range(length):
            shapes[row, i] = (moved[i] - mean) / (deviation or 1.0)
            rise += moved[i] * (i - (length - 1) / 2)
        table[row, _SLOPE] = rise / per_step


def in_frequency(shapes: Array, bands: list[int], low: int, step: float, table: Array) -> None:
    """The kurtosis, frequencies and bands' RMS. `bands` and `low` count periods in a window.

    The float32 sums stay with NumPy: stored forests have cuts that tell one rounding from another.
    """
    length = shapes.shape[1] // 2
    squares = np.square(shapes[:, :length])
    table[:, _KURTOSIS] = np.einsum("rt,rt->r", squares, squares) / length
    spectra = fft.rfft(shapes)
    power = np.zeros((len(shapes), length // 2 + 1), np.float32)
    _power(spectra, low, 1 / (length * step), table, power)
    for band, (start, stop) in enumerate(pairwise(bands), _BANDS):
        table[:, band] = np.sqrt(power[:, start:stop].sum(axis=1)) / length * table[:, _DEVIATION]
    _pitch(fft.irfft(spectra), step, table)


@compiled
def _power(spectra: Array, low: int, per_bin: float, table: Array, power: Array) -> None:
    """Square the padded `spectra`, find their peaks, and fill the unpadded one-sided `power`."""
    length = spectra.shape[1] - 1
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
