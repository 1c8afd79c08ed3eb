import numpy as np
import pytest

from ifonly.numerics import spectra

STEPS = np.arange(2048)


def rings(times, heights, resonance=0.27):
    struck = np.zeros(len(STEPS))
    struck[np.asarray(times, int)] = heights
    age = np.arange(60)
    return np.convolve(struck, np.exp(-age / 7) * np.sin(2 * np.pi * resonance * age))[: len(STEPS)]


def sine(frequency, phase=0.0):
    return np.sin(2 * np.pi * frequency * STEPS + phase)


def test_a_spectrum_gives_a_sines_frequency_and_amplitude_between_bins():
    lines = spectra.spectrum(5 + 1.7 * sine(0.10037))
    assert lines.peaks(6)[0] == pytest.approx(0.10037, abs=0.1 / len(STEPS))
    assert lines.amplitudes.max() == pytest.approx(1.7, rel=0.01)


@pytest.mark.parametrize("modulation", [0, 0.9])
@pytest.mark.parametrize(("period", "resonance"), [(47.3, 0.4), (88.8, 0.13), (173.1, 0.27)])
def test_impacts_are_found_at_their_rate_and_not_at_a_harmonic_or_sideband(
    period, resonance, modulation
):
    rng = np.random.default_rng(0)
    times = np.arange(20, len(STEPS) - 5, period)
    heights = 9 * (1 + modulation * np.cos(2 * np.pi * times / period / 4.7))
    jittered = times + rng.normal(0, 0.005 * period, len(times))
    signal = rings(jittered, heights, resonance) + rng.normal(size=len(STEPS)) + 6 * sine(0.011)
    train = spectra.find_train(signal)
    assert train.frequency == pytest.approx(1 / period, rel=0.01)
    assert train.band[0] < resonance < train.band[1]


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: 0,
        lambda rng: rings(rng.integers(2000, size=1), 25),
        lambda rng: rings(rng.integers(2000, size=3), 25),
        lambda rng: rings(rng.integers(2000, size=20), 12),
        lambda rng: 5 * (1 + 0.8 * sine(0.008)) * sine(0.2),
        lambda rng: 5 * (sine(0.2) + sine(0.21)),
    ],
    ids=["noise", "one burst", "three bursts", "random knocks", "modulation", "a beat"],
)
def test_no_train_is_found_where_there_is_none(make):
    rng = np.random.default_rng(1)
    assert not any(spectra.find_train(make(rng) + rng.normal(size=len(STEPS))) for _ in range(8))


def test_a_line_is_found_from_its_fundamental_though_a_harmonic_is_taller():
    rng = np.random.default_rng(2)
    usual = 3 * sine(0.017) + rng.normal(0, 0.2, len(STEPS))
    family = 0.5 * sine(0.041) + sine(0.082, 1) + 0.4 * sine(0.123, 2)
    found = spectra.find_line(usual + family, spectra.spectrum(usual))
    np.testing.assert_allclose(found, [0.041, 0.082, 0.123], rtol=0.005)
    assert not len(spectra.find_line(usual + rings([1000], 20), spectra.spectrum(usual)))


def test_the_spikiest_band_holds_the_ringing():
    signal = rings([700], 30, 0.36) + np.random.default_rng(3).normal(size=len(STEPS))
    low, high = spectra.spikiest_band(signal + 4 * sine(0.05))
    assert 0.05 < low < 0.36 < high
