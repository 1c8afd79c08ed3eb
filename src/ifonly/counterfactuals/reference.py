"""Everything that is learnt once from the real windows, for all the cases to share."""

import numpy as np
from scipy.fft import dct

from ifonly.counterfactuals.plausibility import Plausibility
from ifonly.data.naming import name_of
from ifonly.data.regimes import Regimes
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError
from ifonly.models.model import Model
from ifonly.numerics.thinning import thinned
from ifonly.progress import Progress

FEWEST_WINDOWS = 2
MOST_SAMPLES = 2**18  # channels times steps of one window
_SAMPLED_READINGS = 2**20
_MOST_DECIMALS = 6
_NOISE_BANDS = 4


class Reference:
    """Real windows in standard units: each channel centred and scaled within its regime.

    `windows` are all that were given or, of very many, a sample that keeps rare verdicts, and
    `answers` are the model's for them.
    `standard` is (n, channels, time) in float32, and zero in the channels that are `fixed`
    (constants and settings), so that these count in no distance.
    """

    def __init__(self, model: Model, windows: Windows, progress: Progress) -> None:
        count, channels, length = windows.shape
        if count < FEWEST_WINDOWS:
            raise IfonlyError(
                "The reference holds one window. Give dozens or more, of every class."
            )
        if channels * length > MOST_SAMPLES:
            raise IfonlyError(
                f"A window of {channels} channels × {length:,} steps is past the limit of "
                f"{MOST_SAMPLES:,} samples. Use shorter windows or fewer channels."
            )
        self.example = windows[0]
        self.windows, self.answers, self._positions = model.survey(windows, progress)
        progress("Learning what is normal", 0, 1)
        values = self.windows.values
        self.regimes = Regimes.fit(self.windows, windows.settings)
        self.fixed = self.regimes.constant | np.isin(np.arange(channels), self.regimes.settings)
        if self.fixed.all():
            raise IfonlyError("No channel of the reference varies. Give real, differing windows.")
        self.standard = self.standardise(values)
        self.squared_norms = np.einsum("nct,nct->n", self.standard, self.standard, dtype=float)
        most = _SAMPLED_READINGS / (channels * length)
        self.noise = sensor_noise(thinned(self.standard, most))
        self.groups = self.windows.groups()
        self.plausibility = Plausibility(self.standard, self.groups, np.flatnonzero(~self.fixed))

        readings = thinned(values, most).swapaxes(0, 1).reshape(channels, -1)
        self.decimals, self.levels = recorded_decimals(readings), two_levels(readings)
        self.extremes = values.min((0, 2))[:, None], values.max((0, 2))[:, None]

    def standardise(self, values: np.ndarray) -> np.ndarray:
        """Raw (..., channels, time) in standard units."""
        standard = self.regimes.standardise(values, np.float32)
        standard[..., self.fixed, :] = 0
        return standard

    def distances(self, window: np.ndarray) -> np.ndarray:
        """From one standard window to each real one."""
        products = self.standard.reshape(len(self.standard), -1) @ window.ravel()
        squares = self.squared_norms - 2 * products + np.square(window, dtype=float).sum()
        return np.sqrt(squares.clip(min=0))

    def name(self, index: int) -> str:
        """How a person would find one of the real windows."""
        return name_of(self.windows[index]) or f"window {self._positions[index]} of the reference"


def sensor_noise(windows: np.ndarray) -> np.ndarray:
    """For (n, channels, time), each channel's scatter as a standard deviation.

    White noise is as strong at every frequency, so the quietest part of the spectrum bounds it.
    That also holds for vibration, where the step from one sample to the next is mostly signal.
    """
    power = np.square(dct(windows, norm="ortho")[..., 1:])
    bands = np.array_split(power, min(_NOISE_BANDS, power.shape[2]), axis=2)
    return np.sqrt(np.min([np.median(band.mean(2), axis=0) for band in bands], axis=0), dtype=float)


def recorded_decimals(readings: np.ndarray) -> np.ndarray:
    """For (channels, samples), the decimals to which each channel is recorded, or NaN."""
    precision = np.finfo(readings.dtype).eps if readings.dtype.kind == "f" else 0
    readings = readings.astype(float)
    slack = 2 * float(precision) * np.abs(readings).max(1)
    decimals = np.full(len(readings), np.nan)
    for places in range(_MOST_DECIMALS, -1, -1):
        off_grid = np.abs(readings - readings.round(places)).max(1)
        decimals[(off_grid <= slack) & (slack < 0.1 * 10.0**-places)] = places
    return decimals


def two_levels(readings: np.ndarray) -> np.ndarray:
    """For (channels, samples), each channel's two values where it has just two, or NaN."""
    levels = np.stack([readings.min(1), readings.max(1)], axis=1).astype(float)
    switching = ((readings == levels[:, :1]) | (readings == levels[:, 1:])).all(1)
    return np.where((switching & (levels[:, 0] < levels[:, 1]))[:, None], levels, np.nan)
