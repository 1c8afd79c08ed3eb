"""Features of a window that an engineer can read, for forests and surrogate trees."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

Kind = Literal["level", "spread", "slope", "frequency", "shape"]

_BLOCK = 1 << 16  # samples handled at once, so that the temporaries stay in the cache
_BANDS = (0.0, 1 / 16, 1 / 8, 1 / 4, 1 / 2)  # octaves, in periods per step
_LOW_BAND = 1 / 8


@dataclass(frozen=True)
class WindowFeature:
    """One column of `WindowFeatures.compute`.

    `kind` says how it follows its channel from x to a·x + b: a level becomes a·level + b, a
    spread or slope is multiplied by a, and a frequency or shape does not change.
    """

    channel: int
    channel_name: str
    key: str
    name: str
    unit: str
    kind: Kind

    def __str__(self) -> str:
        return f"{self.channel_name} {self.name}"


@dataclass(frozen=True)
class WindowFeatures:
    """The features of windows of one length.

    Parameters
    ----------
    length
        Steps in a window.
    step, time_unit
        How long a step is: 1 "cycle", or 0.001 "s". Slopes and frequencies are in these terms.
    """

    length: int
    step: float = 1.0
    time_unit: str = "step"

    def describe(self, channels: Sequence[str], units: Sequence[str] = ()) -> list[WindowFeature]:
        """Name the columns of `compute`, given the channels' names and physical units."""
        described = []
        for position, channel in enumerate(channels):
            unit = units[position] if len(units) else ""
            by_kind = {
                "slope": f"{unit} per {self.time_unit}".strip(),
                "frequency": self._hertz,
                "shape": "",
            }
            described += [
                WindowFeature(position, channel, key, name, by_kind.get(kind, unit), kind)
                for key, (name, kind) in self._names().items()
            ]
        return described

    def compute(self, values: np.ndarray) -> np.ndarray:
        """Windows as (n, channels, time) to float64 (n, channels × features), channel by channel.

        A constant channel has no spread, frequency or shape: they are all exactly zero.
        """
        from ifonly.numerics.feature_kernels import in_frequency, in_time

        length, step, series = self.length, float(self.step), values.reshape(-1, self.length)
        table = np.empty((len(series), len(self._names())))
        bands, rows = [int(edge * length) + 1 for edge in _BANDS], max(_BLOCK // length, 1)
        for start in range(0, len(series), rows):
            block = np.array(series[start : start + rows], np.float64, order="C")
            # Padding to twice the length keeps the autocorrelation from wrapping round.
            shapes = np.zeros((len(block), 2 * length), np.float32)
            in_time(block, self._edge, step, table[start : start + rows], shapes)
            in_frequency(shapes, bands, int(_LOW_BAND * length), step, table[start : start + rows])
        return table.reshape(len(values), values.shape[1] * table.shape[1])

    def span(self, steps: int) -> str:
        """Such as "5 cycles" or "0.2 s"."""
        span = steps * self.step
        plural = "" if span == 1 or self.time_unit in ("s", "ms", "min", "h") else "s"
        return f"{span:.4g} {self.time_unit}{plural}"

    @property
    def _edge(self) -> int:
        return max(round(self.length / 6), 1)

    @property
    def _hertz(self) -> str:
        return "Hz" if self.time_unit == "s" else f"per {self.time_unit}"

    def _names(self) -> dict[str, tuple[str, Kind]]:
        """In the order of the columns that the kernels fill."""
        edge = self.span(self._edge)
        low = f"{_LOW_BAND / self.step:.3g} {self._hertz}"
        names: dict[str, tuple[str, Kind]] = {
            "mean": ("mean", "level"),
            "deviation": ("standard deviation", "spread"),
            "minimum": ("minimum", "level"),
            "maximum": ("maximum", "level"),
            "slope": ("slope", "slope"),
            "first": (f"mean over the first {edge}", "level"),
            "last": (f"mean over the last {edge}", "level"),
            "first_half_mean": ("mean over the first half", "level"),
            "second_half_mean": ("mean over the second half", "level"),
            "first_half_deviation": ("standard deviation over the first half", "spread"),
            "second_half_deviation": ("standard deviation over the second half", "spread"),
            "amplitude": ("amplitude (half of peak to peak)", "spread"),
            "kurtosis": ("kurtosis", "shape"),
            "dominant_frequency": ("dominant frequency", "frequency"),
            "low_frequency": (f"dominant frequency up to {low}", "frequency"),
            "pitch": ("pitch", "frequency"),
        }
        for band, (start, stop) in enumerate(pairwise(_BANDS)):
            limits = f"{start / self.step:.3g} to {stop / self.step:.3g} {self._hertz}"
            names[f"band_{band}"] = (f"RMS from {limits}", "spread")
        return names
