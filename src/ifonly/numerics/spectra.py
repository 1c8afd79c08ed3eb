"""Spectra of one sampled signal, and the lines and trains of impacts that stand out of them.

Frequencies are in periods per sample: multiply by the sample rate for hertz.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.ndimage import percentile_filter

Passband = tuple[float, float]

SHORTEST = 128  # samples
FEWEST_PERIODS = 5  # in a signal, to speak of a frequency
LOBE = 2  # bins on each side of a line that a Hann window spreads it over
_PADDING = 8  # points to a bin, so that a peak is placed far more finely than the bins lie
_FLOOR_BINS, _FLOOR_PERCENTILE = 33, 35
_HARMONICS = 5
_CANDIDATES = 12
_LINE_OVER_FLOOR = 6.0  # in amplitude; a bin of noise gets there twice in ten million
_TRAIN_OVER_FLOOR = 4.5  # the same for an envelope's line, which must pass further tests
_ENVELOPE_TAPER = 0.25  # a light one, as few periods may fit
_SAME_RATE = 0.4  # bins
_SECOND_OVER_FLOOR, _LEAST_SECOND = 2.5, 0.25
_LEAST_CLARITY = 4.2  # the sum over three harmonics of log(height / floor)
_LEAST_REGULARITY = 0.75
_LEAST_CREST = 2.2
_LEAST_BAND_SHARE = 0.01


@dataclass(frozen=True)
class Spectrum:
    """The amplitude of a sine at each frequency, for a signal of `length` samples."""

    frequencies: np.ndarray
    amplitudes: np.ndarray
    length: int

    @property
    def lobe_area(self) -> float:
        """The sum of the squared amplitudes around a sine of height 1, under a Hann window."""
        return 1.5 * _PADDING

    def at(self, frequencies: np.ndarray | float) -> np.ndarray:
        return np.interp(frequencies, self.frequencies, self.amplitudes, right=0)

    def floor(self) -> "Spectrum":
        """The level between the lines."""
        bins = self.amplitudes[::_PADDING]
        level = percentile_filter(bins, _FLOOR_PERCENTILE, _FLOOR_BINS, mode="mirror")
        level = level.clip(min=1e-4 * bins.max() + np.finfo(float).tiny)
        return Spectrum(self.frequencies[::_PADDING], level, self.length)

    def peaks(self, over_floor: float, highest: float = 0.5) -> np.ndarray:
        """The frequencies of the lines that stand so many times above the floor, tallest first."""
        middle, where = self.amplitudes[1:-1], self.frequencies[1:-1]
        tops = (middle > self.amplitudes[:-2]) & (middle >= self.amplitudes[2:])
        tops &= (where >= FEWEST_PERIODS / self.length) & (where <= highest)
        tops &= middle > over_floor * self.floor().at(where)
        return where[tops][np.argsort(-middle[tops], kind="stable")]


@dataclass(frozen=True)
class Train:
    """Impacts that repeat at a steady rate, and the band in which they show best."""

    frequency: float
    band: Passband
    clarity: float  # of its lines over the floor of the envelope spectrum


def oscillates(signal: np.ndarray) -> bool:
    """Whether a signal swings about its mean often enough for a spectrum to say something."""
    crossings = int(np.count_nonzero(np.diff(signal > signal.mean())))
    return len(signal) >= SHORTEST and crossings >= 2 * FEWEST_PERIODS


def spectrum(signal: np.ndarray, taper: float = 1.0) -> Spectrum:
    """The amplitude spectrum. `taper` is the share that fades in and out: 1 is a Hann window."""
    length = len(signal)
    edge = np.minimum(np.arange(length) + 0.5, np.arange(length, 0, -1) - 0.5) / length
    weights = np.sin(np.pi * np.minimum(edge / taper, 0.5)) ** 2
    centred = signal - np.average(signal, weights=weights)
    amplitudes = np.abs(fft.rfft(centred * weights, _PADDING * length)) * 2 / weights.sum()
    return Spectrum(fft.rfftfreq(_PADDING * length), amplitudes, length)


def analytic(signal: np.ndarray, band: Passband) -> np.ndarray:
    """The part of a signal within a band, as a complex signal whose magnitude is its envelope."""
    mirrored = np.r_[signal, signal[::-1]] - signal.mean()  # so that the two ends do not meet
    frequencies, (low, high) = fft.rfftfreq(len(mirrored)), band
    inside = np.minimum(frequencies - low, np.inf if high >= 0.5 else high - frequencies)
    gain = 2 * np.sin(np.pi / 2 * (inside / (0.1 * (high - low))).clip(0, 1)) ** 2
    return fft.ifft(fft.rfft(mirrored) * gain, len(mirrored))[: len(signal)]


def envelope_spectrum(signal: np.ndarray, band: Passband) -> Spectrum:
    """The spectrum of the envelope within a band. Impacts show in it at the rate they repeat."""
    return spectrum(np.abs(analytic(signal, band)), _ENVELOPE_TAPER)


def passbands(signal: np.ndarray) -> list[Passband]:
    """Overlapping bands of three widths, but for those that hold next to none of the signal."""
    bands = [(1 / 32, 0.5)]
    for width in (1 / 4, 1 / 8, 1 / 16):
        if width * len(signal) >= 8 * FEWEST_PERIODS:
            bands += [(low, low + width) for low in np.arange(0, 0.5 - 0.9 * width, width / 2)]
    whole = power_in(signal, [(0, 0.5)])
    held = power_in(signal, bands) > _LEAST_BAND_SHARE * whole
    return [band for band, holds in zip(bands, held, strict=True) if holds] or bands[:1]


def power_in(signal: np.ndarray, bands: list[Passband]) -> np.ndarray:
    """The mean square of the signal within each band."""
    power = 2 * np.abs(fft.rfft(signal - signal.mean()) / len(signal)) ** 2
    bins = fft.rfftfreq(len(signal))
    return np.array([power[(bins > low) & (bins <= high)].sum() for low, high in bands])


def kurtosis_in(signal: np.ndarray, band: Passband) -> float:
    """Of the envelope within a band: 1 for a tone, 2 for noise, and more for bursts."""
    power = np.abs(analytic(signal, band)) ** 2
    return float(np.mean(power**2) / (power.mean() ** 2 or 1))


def spikiest_band(signal: np.ndarray) -> Passband:
    """The band with the highest kurtosis, which is where impacts ring."""
    return max(passbands(signal), key=lambda band: kurtosis_in(signal, band))


def find_train(signal: np.ndarray) -> Train | None:
    """The clearest train of impacts in any band, or None."""
    trains = []
    for band in passbands(signal):
        envelope = np.abs(analytic(signal, band))
        lines = spectrum(envelope, _ENVELOPE_TAPER)
        if not len(peaks := lines.peaks(_TRAIN_OVER_FLOOR, (band[1] - band[0]) / 3)):
            continue
        frequency = fundamental(lines, peaks)
        harmonics = frequency * np.arange(1, 4)
        first, second, third = heights = lines.at(harmonics)
        clear = np.minimum.accumulate(heights / lines.floor().at(harmonics))
        # A smooth modulation has no second harmonic to speak of; sharp impacts have.
        sharp = second > _LEAST_SECOND * first and clear[1] > _SECOND_OVER_FLOOR
        # A third that outdoes the second is a line of its own, with sidebands below it.
        if sharp and third < 1.1 * second and _repeats(envelope, frequency):
            trains.append(Train(frequency, band, float(np.log(clear).clip(min=0).sum())))

    def support(train: Train) -> float:
        alike = (t for t in trains if abs(t.frequency - train.frequency) < _SAME_RATE / len(signal))
        return sum(each.clarity for each in alike) + train.clarity

    best = max(trains, key=support, default=None)
    return best if best and best.clarity > _LEAST_CLARITY else None


def band_of_train(signal: np.ndarray, frequency: float) -> Passband | None:
    """Where impacts that are known from another sensor show best in this one, if they do."""
    shown = {}
    for band in passbands(signal):
        lines = envelope_spectrum(signal, band)
        peaks = lines.peaks(_TRAIN_OVER_FLOOR, (band[1] - band[0]) / 2)
        if (np.abs(peaks - frequency) < _SAME_RATE / len(signal)).any():
            shown[band] = lines.at(frequency) / lines.floor().at(frequency)
    return max(shown, key=shown.__getitem__, default=None)


def find_line(signal: np.ndarray, usual: Spectrum) -> np.ndarray:
    """The line that stands furthest above `usual`, with those of its harmonics that do too.

    The fundamental comes first. It is empty where no narrow line stands out.
    """
    own = spectrum(signal)
    peaks = own.peaks(_LINE_OVER_FLOOR)
    peaks = peaks[own.at(peaks) > 1.25 * usual.at(peaks)]
    # A burst makes a hump, where a steady tone falls away within its lobe.
    sides = np.array([[-LOBE], [LOBE]]) / len(signal)
    peaks = peaks[own.at(peaks + sides).min(0) < own.at(peaks) / 3]
    if not len(peaks):
        return peaks
    excess = own.at(peaks) - usual.at(peaks)
    peaks = peaks[np.argsort(-excess, kind="stable")][: (excess > excess.max() / 8).sum()]
    lowest = min(f for f in peaks if _is_multiple(peaks[0], f, len(signal), _HARMONICS))
    return np.sort([f for f in peaks if _is_multiple(f, lowest, len(signal), 2 * _HARMONICS)])


def fundamental(lines: Spectrum, peaks: np.ndarray) -> float:
    """Which of some peaks has the strongest harmonics, placed by all of them together.

    A sideband has no harmonics of its own, and a harmonic has only a part of its fundamental's.
    """
    peaks, orders = peaks[:_CANDIDATES], np.arange(1, _HARMONICS + 1)
    trials = peaks[:, None] + np.linspace(-0.25, 0.25, 21) / lines.length
    harmonics = trials[..., None] * orders
    excess = (lines.at(harmonics) - lines.floor().at(harmonics)).clip(min=0)
    # Harmonics die away, so a line that is far taller than the one before is another's.
    sums = np.minimum(excess, 1.25 * np.minimum.accumulate(excess, -1)).sum(-1)
    placed, scores = trials[np.arange(len(peaks)), sums.argmax(1)], sums.max(1)
    best = placed[scores.argmax()]
    rivals = placed[scores > 0.8 * scores.max()]
    return float(min(f for f in rivals if _is_multiple(best, f, lines.length, _HARMONICS)))


def _is_multiple(frequency: float, of: float, length: int, most: int) -> bool:
    order = round(frequency / of)
    return 1 <= order <= most and abs(frequency / order - of) < 0.15 / length


def _repeats(envelope: np.ndarray, frequency: float) -> bool:
    """Whether most periods hold a sharp rise at the same place: no lone burst, and no beat."""
    turns = np.arange(len(envelope)) * frequency
    places = int(np.clip(1 / frequency // 2, 4, 24))
    place = (turns % 1 * places).astype(int)
    power = envelope**2
    profile = np.array([np.median(power[place == each]) for each in np.unique(place)])
    # Two tones that beat never peak above twice their mean power.
    if profile.max() < _LEAST_CREST * profile.mean():
        return False
    turns -= (np.unique(place)[profile.argmax()] + 0.5) / places
    period, near = np.rint(turns).astype(int) + 1, np.abs(turns - np.rint(turns)) < 1 / 6
    hit, rest = (np.zeros(period.max() + 1) for _ in range(2))
    np.maximum.at(hit, period[near], envelope[near])
    np.maximum.at(rest, period[~near], envelope[~near])
    whole = np.bincount(period) > 0.8 / frequency
    return bool(np.mean(hit[whole] > rest[whole]) >= _LEAST_REGULARITY)
