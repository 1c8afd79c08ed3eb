"""How a window departs from its machine's healthy running, in every channel and with its sign."""

import numpy as np
import pandas as pd
from scipy import fft
from scipy.ndimage import median_filter

from ifonly.data.regimes import Regimes
from ifonly.data.windows import Windows
from ifonly.numerics import spectra
from ifonly.numerics.thinning import thinned

LEVEL, SWING, NOISE = range(3)  # a channel's first features; those of a spectrum follow
_TONE_BANDS, _BEAT_BANDS = 12, 16
_MOST_WINDOWS, _MOST_SAMPLES = 4096, 2**21
_FINEST = 0.03  # of a channel's spread, below which no change of it counts for more
_MOVED = 8 * _FINEST  # for any move of a channel that is constant in the reference
_MAD = 1.4826


class Departures:
    """Gives patterns as (channels, features), in multiples of what healthy windows differ by.

    Every feature grows in proportion with a fault, so a pattern points the same way early and late.
    """

    def __init__(self, reference: Windows, healthy: np.ndarray, regimes: Regimes) -> None:
        self._regimes, self._sampled = regimes, bool(reference.sample_rate)
        rows = np.flatnonzero(healthy) if healthy.sum() > 1 else np.arange(len(reference))
        most = np.clip(_MOST_SAMPLES // np.prod(reference.shape[1:]), 64, _MOST_WINDOWS)
        sample = reference[thinned(rows, most)]
        features = self._features(sample)
        self._centre = np.median(features, axis=0)
        away = features - self._centre
        ids = np.zeros(len(sample)) if sample.unit_ids is None else sample.unit_ids
        units = pd.factorize(ids)[0]
        first = np.unique(units, return_index=True)[1][units]
        # Machines differ for good in some features, and in others only by the luck of a window.
        own, others = away[first] - away.mean(0), first != np.arange(len(first))
        shared = (own * (away - away.mean(0)))[others].sum(0)
        self._kept = (shared / (np.square(own[others]).sum(0) + 1e-12)).clip(0, 1) * units.any()
        left = (away - self._kept * away[first])[others] if others.any() else away
        scale = np.maximum(_MAD * np.median(np.abs(left), axis=0), left.std(0) / 2)
        self._scale = scale.clip(min=_FINEST)

    def __call__(self, window: Windows, baseline: Windows | None) -> np.ndarray:
        """`baseline` is a healthy window of the same machine, if one is known."""
        if not np.isfinite(window.values).all():
            return np.full_like(self._centre, np.nan)
        away = self._features(window)[0] - self._centre
        if baseline is not None:
            away -= self._kept * (self._features(baseline)[0] - self._centre)
        return away / self._scale

    def _features(self, windows: Windows) -> np.ndarray:
        standard, constant = self._regimes.standardise(windows.values), self._regimes.constant
        moved = np.abs(standard[:, constant]) > 1e-6 * np.abs(windows.values[:, constant])
        standard[:, constant] = _MOVED * np.sign(standard[:, constant]) * moved
        standard[:, self._regimes.settings] = 0
        length = windows.length
        smooth = median_filter(standard, (1, 1, min(5, length)), mode="nearest")
        # A step lies in one half, and so is not taken for a swing.
        halves = smooth[..., : length // 2 or 1], smooth[..., length // 2 :]
        swing = np.minimum(*map(_scatter_about_a_line, halves))
        level = standard[..., length // 2 :].mean(2)
        features = np.stack([level, swing, (standard - smooth).std(2)], axis=2)
        if not self._sampled or length < spectra.SHORTEST:
            return features
        centred = standard - standard.mean(2, keepdims=True)
        # The envelope of the high frequencies has lines at the rates of impacts.
        envelope = 2 * np.abs(fft.ifft(fft.rfft(np.diff(centred)), length - 1))
        tones, beats = band_edges(length)
        return np.dstack([features, _bands(centred, tones), _bands(envelope, beats)])


def _scatter_about_a_line(signals: np.ndarray) -> np.ndarray:
    steps = np.arange(signals.shape[-1]) - (signals.shape[-1] - 1) / 2
    slopes = signals @ steps / (steps @ steps or 1)
    return (signals - slopes[..., None] * steps).std(-1)


def band_edges(length: int) -> list[np.ndarray]:
    """The bins that part a spectrum, and an envelope's spectrum, into bands of equal ratio."""
    spans = (length // 2, _TONE_BANDS), (length // 16, _BEAT_BANDS)
    return [np.unique(np.geomspace(2, top, count + 1).astype(int)) for top, count in spans]


def _bands(signals: np.ndarray, edges: np.ndarray) -> np.ndarray:
    power = np.abs(fft.rfft(signals)[..., : edges[-1]] / signals.shape[-1]) ** 2
    return np.sqrt(2 * np.add.reduceat(power, edges[:-1], axis=-1))
