"""The two views of a window's sensors: one to measure distances in, and one to read."""

from dataclasses import dataclass

import numpy as np

from ifonly.data.angles import Directions
from ifonly.data.regimes import Regimes
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError
from ifonly.numerics.series import Series
from ifonly.text import quantity


@dataclass(frozen=True, eq=False)
class SensorScaler:
    """Settings and constant channels are in neither view. Windows are (..., channels, time).

    *Standard* sensors have the regime taken out and share one scale. *Corrected* sensors are in
    physical units, as they would read at one operating point. Without regimes they are raw.
    """

    regimes: Regimes
    point: np.ndarray  # (channels, 1) a real step in the commonest regime

    @classmethod
    def fit(cls, windows: Windows, directions: Directions | None = None) -> "SensorScaler":
        regimes = Regimes.fit(windows, windows.settings, directions)
        steps = windows.values[:, :, -1:]
        regime = regimes.assign(steps)[:, 0]
        steps = steps[regime == np.bincount(regime).argmax()].astype(np.float64)
        knobs = steps[:, regimes.settings, 0]
        away = np.abs(knobs - np.median(knobs, axis=0)) / np.maximum(np.ptp(knobs, axis=0), 1e-300)
        scaler = cls(regimes, regimes.directions.unwrapped(steps[away.sum(axis=1).argmin()]))
        if not len(scaler.sensors):
            raise IfonlyError("No sensor varies in the reference: give windows that differ.")
        return scaler

    @property
    def sensors(self) -> np.ndarray:
        """The positions of the channels that count."""
        return np.setdiff1d(np.flatnonzero(~self.regimes.constant), self.regimes.settings)

    @property
    def corrects(self) -> bool:
        """Whether corrected readings differ from raw ones."""
        return len(self.regimes) > 1 or bool(self.regimes.slopes.any())

    def standard(self, values: np.ndarray) -> np.ndarray:
        return self.regimes.standardise(values)[..., self.sensors, :]

    def series(self, values: np.ndarray) -> Series:
        """Standard windows, ready for DTW."""
        steps = np.empty((len(values), values.shape[2], len(self.sensors)))
        for rows in blocks(values):
            steps[rows] = self.standard(values[rows]).transpose(0, 2, 1)
        return Series.of(steps)

    def corrected(self, values: np.ndarray) -> np.ndarray:
        if self.corrects:
            return self.from_standard(self.standard(values))
        return self.regimes.directions.unwrapped(values)[..., self.sensors, :].astype(np.float64)

    def from_standard(self, standard: np.ndarray) -> np.ndarray:
        """Standard sensors to corrected ones."""
        centre, scale = self.regimes.centre_and_scale(self.point)
        return centre[self.sensors] + scale[self.sensors] * standard

    def run_like(self, standard: np.ndarray, window: np.ndarray) -> np.ndarray:
        """Standard sensors as a whole raw window, under the settings of `window`."""
        centre, scale = self.regimes.centre_and_scale(window)
        raw = window.copy()
        raw[self.sensors] = centre[self.sensors] + scale[self.sensors] * standard
        return self.regimes.directions.wrapped(raw)

    def note(self, windows: Windows) -> str:
        """What the reader must know about corrected readings, if anything."""
        if not self.corrects:
            return ""
        point = ", ".join(
            f"{windows.channels[c]} {quantity(self.point[c, 0], windows.physical_units[c])}"
            for c in self.regimes.settings
        )
        return f"Readings are corrected to the commonest operating point: {point}."


def blocks(values: np.ndarray) -> list[slice]:
    """Slices of windows that are small enough to copy freely."""
    size = max(2**19 // values[0].size, 1)
    return [slice(start, start + size) for start in range(0, len(values), size)]
