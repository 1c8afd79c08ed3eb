"""Everything that is learnt once from the real windows, for all the cases to share."""

from collections.abc import Sequence

import numpy as np

from ifonly.counterfactuals.plausibility import Plausibility
from ifonly.counterfactuals.rules import recorded_decimals, two_levels
from ifonly.data.clock import show_time
from ifonly.data.regimes import Regimes
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError

FEWEST_WINDOWS = 2
MOST_SAMPLES = 2**18  # channels times steps of one window
_SAMPLED_READINGS = 2**20


class Reference:
    """Real windows in standard units: each channel centred and scaled within its regime.

    `standard` is (n, channels, time) in float32, and zero in the channels that are `fixed`
    (constants and settings), so that these count in no distance.
    """

    def __init__(self, windows: Windows, settings: Sequence[str]) -> None:
        count, channels, length = windows.values.shape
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
        self.regimes = Regimes.fit(windows, settings)
        self.fixed = self.regimes.constant | np.isin(np.arange(channels), self.regimes.settings)
        if self.fixed.all():
            raise IfonlyError("No channel of the reference varies. Give real, differing windows.")
        self.standard = self.standardise(windows.values)
        self.squared_norms = np.einsum("nct,nct->n", self.standard, self.standard, dtype=float)
        self.groups = windows.groups()
        self.plausibility = Plausibility(self.standard, self.groups, np.flatnonzero(~self.fixed))

        sample = windows.values[:: -(-windows.values.size // _SAMPLED_READINGS)]
        readings = sample.swapaxes(0, 1).reshape(channels, -1)
        self.decimals, self.levels = recorded_decimals(readings), two_levels(readings)
        self.extremes = windows.values.min((0, 2))[:, None], windows.values.max((0, 2))[:, None]
        self._unit_ids = windows.unit_ids
        self._ends = None if windows.times is None else windows.times[:, -1].copy()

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
        unit = None if self._unit_ids is None else self._unit_ids[index]
        end = None if self._ends is None else self._ends[index]
        return window_name(self.example, unit, end) or f"window {index} of the reference"


def window_name(like: Windows, unit: object, end: object) -> str:
    """Such as "engine 7, up to cycle 259"; empty where neither is known."""
    parts = [] if unit is None else [f"{like.unit_name} {unit}"]
    if end is not None:
        plain = like.time_unit or isinstance(end, np.datetime64)
        when = (
            f"{show_time(end)} {like.time_unit}" if plain else f"{like.time_name} {show_time(end)}"
        )
        parts.append(f"{'' if parts else 'the window '}up to {when.strip()}")
    return ", ".join(parts)
