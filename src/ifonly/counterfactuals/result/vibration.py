"""What an edit does to a vibration: which train of impacts, line or band it takes out or adds.

A frequency is named only if it is in one of the two signals and far weaker in the other.
"""

from dataclasses import dataclass

import numpy as np

from ifonly.counterfactuals.result.case import Case
from ifonly.numerics import spectra

Pair = tuple[np.ndarray, np.ndarray]  # one channel before and after an edit

_MOST_CHANNELS = 8
_SLOWEST_STAMPED = 0.02  # seconds between clock times, for them to be those of a sampled signal
_LEFT_AT_MOST, _GONE = 0.8, 0.25  # of a line's height
_FEWEST_IMPACTS = 3
_ABOVE_NOISE = 4  # times the floor of a spectrum
_LINE_SPAN = 0.6  # of the window; a briefer tone is told as a band
_LINE_SHARE, _LONE_LINE_SHARE, _TRAIN_SHARE = 0.5, 0.7, 0.25  # of all the power that moved
_COARSE_BANDS = [(low, low + 1 / 64) for low in np.arange(32) / 64]
_BAND_EDGE, _WIDEST_BAND = 0.1, 0.15
_STEADY_KURTOSIS = 3.5  # of an envelope: noise has 2, and a burst far more


@dataclass(frozen=True)
class Finding:
    """One channel's edit in terms of a frequency, over the steps from `start` up to `stop`."""

    kind: str  # "impacts", "line" or "frequency band"
    frequency: float  # in periods per sample
    start: int
    stop: int
    before: float  # the typical impact's peak, or the RMS of a band or of a line and its harmonics
    after: float
    added: bool  # the edit strengthens it
    whole: bool  # the other signal has next to none of it
    harmonics: int = 0
    band: spectra.Passband | None = None  # the band itself, or where impacts show best


def vibrating(case: Case) -> list[int]:
    """The channels of which a spectrum has something to say."""
    step, unit = case.clock
    if unit != "s" or (not case.time_unit and step > _SLOWEST_STAMPED):
        return []
    return [channel for channel, row in enumerate(case.window) if spectra.oscillates(row)]


def findings(case: Case, window: np.ndarray) -> dict[int, Finding]:
    """By channel, for those whose edit is about a frequency."""
    moved = np.square(case.offsets(window)).sum(1)
    channels = sorted(vibrating(case), key=lambda c: -moved[c])[:_MOST_CHANNELS]
    untouched = [case.window[c].astype(float) for c in channels if not moved[c]]
    pairs = {
        c: (case.window[c].astype(float), window[c].astype(float)) for c in channels if moved[c]
    }
    lines = {channel: _line(*pair) for channel, pair in pairs.items()}
    # A few tones that beat can pass for impacts; impacts never put their power into one line.
    found = {c: line for c, (line, share) in lines.items() if line and share > _LONE_LINE_SHARE}
    found = {channel: line for channel, line in found.items() if line.harmonics < 2}
    found |= _shared_train({c: pair for c, pair in pairs.items() if c not in found}, untouched)
    for channel, (line, share) in lines.items():
        if channel not in found and (
            other := line if share > _LINE_SHARE else _band(*pairs[channel])
        ):
            found[channel] = other
    return found


def _shared_train(pairs: dict[int, Pair], untouched: list[np.ndarray]) -> dict[int, Finding]:
    """The clearest train that the edit removes, or else adds, in each channel that has it.

    Sensors on one machine feel the same impacts, and the nearest tells their rate best.
    """
    for added in (False, True):
        sides = {c: (new, old) if added else (old, new) for c, (old, new) in pairs.items()}
        own = {channel: _train(*pair) for channel, pair in sides.items()}
        others = map(spectra.find_train, untouched if pairs and not added else [])
        for train in sorted(filter(None, [*own.values(), *others]), key=lambda t: -t.clarity):
            found = {}
            for channel, (strong, weak) in sides.items():
                band = train.band if own[channel] is train else None
                band = band or spectra.band_of_train(strong, train.frequency)
                if band and _weakened(strong, weak, train.frequency, band):
                    found[channel] = _impacts(*pairs[channel], train.frequency, band, added)
            if found:
                return found
    return {}


def _train(strong: np.ndarray, weak: np.ndarray) -> spectra.Train | None:
    """In the whole window or, as impacts may come and go, in the part that is edited."""
    part, train = strong[_span(strong, weak)], spectra.find_train(strong)
    if train is None and spectra.SHORTEST <= len(part) < _LINE_SPAN * len(strong):
        return spectra.find_train(part)
    return train


def _weakened(
    strong: np.ndarray, weak: np.ndarray, frequency: float, band: spectra.Passband
) -> bool:
    """Whether a train makes up much of the difference between two signals."""
    span = _span(strong, weak)
    strong, weak = strong[span], weak[span]
    if len(strong) * frequency < _FEWEST_IMPACTS:
        return False
    lost = spectra.power_in(strong, [band]) - spectra.power_in(weak, [band])
    moved = np.abs(spectra.power_in(strong, _COARSE_BANDS) - spectra.power_in(weak, _COARSE_BANDS))
    # The clearest band may be a faint one, so lower peaks in every period are evidence too.
    lower = _typical_peak(weak, frequency) < _LEFT_AT_MOST * _typical_peak(strong, frequency)
    matters = lower or lost[0] > _TRAIN_SHARE * moved.sum()
    return matters and _left(strong, weak, frequency, band) < _LEFT_AT_MOST


def _impacts(
    old: np.ndarray, new: np.ndarray, frequency: float, band: spectra.Passband, added: bool
) -> Finding:
    span = _span(old, new)
    old, new = old[span], new[span]
    strong, weak = (new, old) if added else (old, new)
    left = spectra.envelope_spectrum(weak, band)
    in_noise = left.at(frequency) < _ABOVE_NOISE * left.floor().at(frequency)
    whole = bool(in_noise and _left(strong, weak, frequency, band) < _GONE)
    peaks = _typical_peak(old, frequency), _typical_peak(new, frequency)
    return Finding("impacts", frequency, span.start, span.stop, *peaks, added, whole, band=band)


def _left(strong: np.ndarray, weak: np.ndarray, frequency: float, band: spectra.Passband) -> float:
    heights = [spectra.envelope_spectrum(signal, band).at(frequency) for signal in (strong, weak)]
    return float(heights[1] / heights[0])


def _typical_peak(signal: np.ndarray, frequency: float) -> float:
    starts = np.arange(0, len(signal) - 0.5 / frequency, 1 / frequency).astype(int)
    return float(np.median(np.maximum.reduceat(np.abs(signal - signal.mean()), starts)))


def _line(old: np.ndarray, new: np.ndarray) -> tuple[Finding | None, float]:
    """The line that changes most, with its share of all the power that moved."""
    span, best, most = _span(old, new), None, 0.0
    if span.stop - span.start < max(_LINE_SPAN * len(old), spectra.SHORTEST):
        return best, most
    old, new = old[span], new[span]
    before, after = spectra.spectrum(old), spectra.spectrum(new)
    moved = np.abs(before.amplitudes**2 - after.amplitudes**2)
    # A spectrum leaves out the mean, but a shifted level is a change too.
    total = moved.sum() + 2 * (old.mean() - new.mean()) ** 2 * before.lobe_area
    for added, signal, other in ((False, old, after), (True, new, before)):
        if not len(lines := spectra.find_line(signal, other)):
            continue
        away = np.abs(before.frequencies - lines[:, None]).min(0)
        share = float(moved[away < spectra.LOBE / len(old)].sum() / total)
        sizes = [float(np.linalg.norm(each.at(lines)) / 2**0.5) for each in (before, after)]
        if share > most:
            whole = min(sizes) < _GONE * max(sizes)
            place = float(lines[0]), span.start, span.stop
            best, most = (
                Finding("line", *place, sizes[0], sizes[1], added, whole, len(lines) - 1),
                share,
            )
    return best, most


def _band(old: np.ndarray, new: np.ndarray) -> Finding | None:
    """A steady change of loudness in a narrow band, which leaves the other bands as loud."""
    span = _span(old, new)
    if span.stop - span.start < max(_LINE_SPAN * len(old), spectra.SHORTEST):
        return None
    old, new = old[span], new[span]
    before, after = (spectra.power_in(signal, _COARSE_BANDS) for signal in (old, new))
    moved = np.abs(before - after)
    low = high = int(moved.argmax())
    while low > 0 and moved[low - 1] > _BAND_EDGE * moved.max():
        low -= 1
    while high + 1 < len(moved) and moved[high + 1] > _BAND_EDGE * moved.max():
        high += 1
    band, inside = (_COARSE_BANDS[low][0], _COARSE_BANDS[high][1]), slice(low, high + 1)
    sizes = [float(power[inside].sum() ** 0.5) for power in (before, after)]
    others = np.delete(before, inside).sum(), np.delete(after, inside).sum()
    narrow = low > 0 and band[1] - band[0] <= _WIDEST_BAND
    total = moved.sum() + (old.mean() - new.mean()) ** 2
    alone = moved[inside].sum() > _LONE_LINE_SHARE * total and max(others) < 2 * min(others)
    if not (narrow and alone and min(sizes) < _LEFT_AT_MOST * max(sizes)):
        return None
    added = sizes[1] > sizes[0]
    if spectra.kurtosis_in(new if added else old, band) > _STEADY_KURTOSIS:
        return None
    place = sum(band) / 2, span.start, span.stop
    return Finding("frequency band", *place, sizes[0], sizes[1], added, False, band=band)


def _span(old: np.ndarray, new: np.ndarray) -> slice:
    steps = np.flatnonzero(old != new)
    return slice(int(steps[0]), int(steps[-1]) + 1)
