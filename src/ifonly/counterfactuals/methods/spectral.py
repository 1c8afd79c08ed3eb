"""Edits in vibration's own terms: without a band, a line with its harmonics, or a train of impacts.

A stretch of another window brings its own phases, and so rewrites what was never wrong. These
edits take out only what the window has more of than the nearest real windows on target.
"""

import numpy as np
from scipy import fft
from scipy.ndimage import label, maximum_filter1d, uniform_filter1d

from ifonly.counterfactuals.methods.donors import nearest_donors
from ifonly.counterfactuals.search.problem import Problem
from ifonly.numerics import spectra

_DONORS, _MOST_CHANNELS, _ALONE = 16, 8, 2
_STRENGTHS = 1.0, 0.85, 0.6
_UNUSUAL = 2.0  # times the power that nine donors in ten stay below
_FAINT = 0.25  # of the envelope: a smaller surplus is left alone
_BANDS = 32  # into which a spectrum is smoothed


def proposals(problem: Problem) -> np.ndarray:
    """Changes as (n, channels, time) in standard units; none unless the window is vibration."""
    window, changes = problem.window.astype(float), []
    channels = [c for c in np.flatnonzero(problem.editable.any(1)) if spectra.oscillates(window[c])]
    if problem.reference.example.sample_rate and channels:
        donors = problem.reference.standard[nearest_donors(problem, _DONORS)].astype(float)
        excess = {c: _excess_power(window[c], donors[:, c]).sum() for c in channels}
        channels = sorted(channels, key=lambda c: -excess[c])[:_MOST_CHANNELS]
        for removal in (_without_impacts, _without_line, _without_band, _without_excess):
            together = np.zeros_like(window)
            for channel in channels:
                together[channel] = removal(window[channel], donors[:, channel])
            edited = [channel for channel in channels if together[channel].any()]
            if len(edited) > 1:
                changes.append(together)
            changes += [together * (np.arange(len(window)) == c)[:, None] for c in edited[:_ALONE]]
    scaled = [strength * change for strength in _STRENGTHS for change in changes]
    return np.array(scaled, np.float32).reshape(-1, *window.shape)


def _without_impacts(signal: np.ndarray, donors: np.ndarray) -> np.ndarray:
    """Turns each impact down to the donors' envelope, and leaves the samples between alone."""
    train = spectra.find_train(signal)
    if train is None:
        return np.zeros_like(signal)
    unusual = uniform_filter1d((_excess_power(signal, donors) > 0) * 1.0, len(signal) // _BANDS)
    ringing, usual = (_filtered(signals, unusual) for signals in (signal, donors))
    width = 1 + 2 * int(0.05 / train.frequency)
    envelope = np.abs(spectra.analytic(ringing, (0, 0.5)))
    envelope = uniform_filter1d(maximum_filter1d(envelope, width), width).clip(min=1e-12)
    # The envelope of noise peaks at about twice its RMS.
    quiet = 2 * np.median(usual.std(1))
    surplus = 1 - quiet / envelope
    return -ringing * np.where(surplus > _FAINT, surplus, 0)


def _without_line(signal: np.ndarray, donors: np.ndarray) -> np.ndarray:
    """Brings a line and its harmonics down to the donors' height, and keeps their phases."""
    theirs = [spectra.spectrum(donor) for donor in donors]
    heights = np.array([each.amplitudes for each in theirs])
    # Speeds differ a little, so a donor's line counts a few bins to each side.
    reach = 2 * spectra.LOBE * heights.shape[1] * 2 // len(signal)
    typical = np.median(maximum_filter1d(heights, reach), axis=0)
    usual = spectra.Spectrum(theirs[0].frequencies, typical, len(signal))
    lines = spectra.find_line(signal, usual)
    if not len(lines):
        return np.zeros_like(signal)
    angles = 2 * np.pi * np.outer(np.arange(len(signal)), lines)
    waves = np.c_[np.cos(angles), np.sin(angles)]
    parts = np.linalg.lstsq(waves, signal - signal.mean())[0].reshape(2, -1)
    surplus = (1 - usual.at(lines) / np.hypot(*parts)).clip(min=0)
    return -waves @ (parts * surplus).ravel()


def _without_band(signal: np.ndarray, donors: np.ndarray) -> np.ndarray:
    """As `_without_excess`, in the one band that holds the most of it."""
    excess = _excess_power(signal, donors)
    bands, count = label(excess > 0)
    if count < 2:
        return np.zeros_like(signal)
    return _lessened(signal, excess * (bands == np.bincount(bands, excess).argmax()))


def _without_excess(signal: np.ndarray, donors: np.ndarray) -> np.ndarray:
    """Filters every band that is unusually loud down to the donors' level."""
    return _lessened(signal, _excess_power(signal, donors))


def _excess_power(signal: np.ndarray, donors: np.ndarray) -> np.ndarray:
    own, theirs = _power(signal), _power(donors)
    unusual = own > _UNUSUAL * np.quantile(theirs, 0.9, axis=0)
    return np.where(unusual, own - np.median(theirs, axis=0), 0)


def _power(signals: np.ndarray) -> np.ndarray:
    terms = fft.dct(signals - signals.mean(-1, keepdims=True), norm="ortho")
    return uniform_filter1d(terms**2, signals.shape[-1] // _BANDS).clip(min=1e-12)


def _lessened(signal: np.ndarray, excess: np.ndarray) -> np.ndarray:
    return _filtered(signal, np.sqrt((1 - excess / _power(signal)).clip(min=0)) - 1)


def _filtered(signals: np.ndarray, gain: np.ndarray) -> np.ndarray:
    centred = signals - signals.mean(-1, keepdims=True)
    return fft.idct(fft.dct(centred, norm="ortho") * gain, norm="ortho")
