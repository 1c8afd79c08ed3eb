"""Looking back and ahead along a panel's series, by steps and not by rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ifonly.data.panel import Panel

UNIT_STRIDE = 2**33  # keeps the keys of two units further apart than any lag reaches


@dataclass(frozen=True)
class StepIndex:
    """Where each row of a panel without repeated times lies. A row of -1 is one that is absent."""

    units: np.ndarray
    keys: np.ndarray
    """Steps on the unit's own clock, so that `keys - 3` is three steps earlier."""
    ticks: np.ndarray
    """Steps on a clock that all units share."""

    @classmethod
    def of(cls, panel: Panel, closed: np.ndarray | bool = False) -> "StepIndex":
        """Rows in the mask `closed` count as one step after the last, however late they come."""
        within = ~panel.firsts
        strides = np.nan_to_num(panel.steps).round().clip(1, UNIT_STRIDE // 4).astype(np.int64)
        keys = np.cumsum(np.where(within, np.where(closed, 1, strides), UNIT_STRIDE))
        ranks = pd.factorize(panel.times, sort=True)[0]
        # Units that are sampled at different moments put several distinct times into one step.
        per_step = int(np.median(np.diff(ranks)[within[1:]])) if within.any() else 1
        return cls(panel.units, keys, ranks // per_step)

    @property
    def span(self) -> int:
        """The number of ticks."""
        return int(self.ticks.max()) + 1

    def earlier(
        self, rows: np.ndarray, steps: int | np.ndarray, exactly: bool = True
    ) -> np.ndarray:
        """The row `steps` before each of `rows` in its unit, or else the last before that."""
        wanted = self.keys[rows] - steps
        found = np.searchsorted(self.keys, wanted, side="right") - 1
        fits = self.keys[found] == wanted if exactly else self.units[found] == self.units[rows]
        return np.where(fits, found, -1)

    def last_known(
        self, values: np.ndarray, rows: np.ndarray, steps: int | np.ndarray
    ) -> np.ndarray:
        """The value that was last seen `steps` or more before each of `rows`."""
        filled = pd.Series(values).groupby(self.units).ffill().to_numpy()
        return take(filled, self.earlier(rows, steps, exactly=False))


def take(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The values at `rows`, with NaN for -1."""
    taken = values[rows].astype(float, copy=False)
    taken[rows < 0] = np.nan
    return taken
