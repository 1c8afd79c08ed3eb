"""The unbroken runs of readings from which windows were cut, for models that learn step by step."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ifonly.data.overlap import FEWEST_GROUPS, overlap_groups
from ifonly.data.views import View
from ifonly.data.windows import Windows

_SPREADS_PER_MAD = 1.4826  # for a normal distribution


@dataclass(frozen=True, eq=False)
class Stretches:
    """Each reading that some windows hold, once and in order. Make one with `of`."""

    rows: np.ndarray  # (rows, channels); the table's own array, so never write to it
    run: np.ndarray  # (rows,) the number of the unbroken run, rising
    unit: np.ndarray  # (rows,) the number of the machine, or of windows that belong together
    ends: np.ndarray  # (windows,) the row at which each window ends
    length: int  # of a window

    @classmethod
    def of(cls, windows: Windows) -> "Stretches":
        held, length = vars(windows)["values"], windows.length
        unit = np.zeros(len(windows), int)
        if windows.unit_ids is not None:
            unit = pd.factorize(windows.unit_ids, sort=True)[0]
        if isinstance(held, View):
            order = np.argsort(held.starts, kind="stable")
            fresh = np.diff(held.starts[order], prepend=-length).clip(max=length)
        else:
            times = np.arange(len(windows)) if windows.ends is None else windows.ends
            order = np.lexsort((times, unit))
            fresh = _fresh_steps(held, order)
            fresh[1:][np.diff(unit[order]) != 0] = length
            if windows.unit_ids is None and windows.ends is None and np.median(fresh) == length:
                unit = overlap_groups(held) + 1  # shuffled windows may still share readings
        after, owner = np.cumsum(fresh), np.repeat(order, fresh)
        step = np.arange(after[-1]) - np.repeat(after, fresh) + length
        if not isinstance(held, View):
            rows = held[owner, :, step]
        elif after[-1] == len(held.rows):
            rows = held.rows
        else:
            rows = held.rows[held.starts[owner] + step]
        ends = np.empty_like(after)
        ends[order] = after - 1
        return cls(
            rows, np.repeat(np.cumsum(fresh == length) - 1, fresh), unit[owner], ends, length
        )

    @property
    def age(self) -> np.ndarray:
        """For each row, how many rows of its run come before it."""
        return np.arange(len(self.run)) - np.searchsorted(self.run, self.run)

    def lagged(self, at: np.ndarray, lags: int) -> np.ndarray:
        """The rows `at` and those before them, as (n, lags + 1, channels) with the latest last.

        Each needs an `age` of at least `lags`.
        """
        return self.rows[at[:, None] + np.arange(-lags, 1)]

    def folds(self, count: int) -> np.ndarray:
        """For each row, which of up to `count` parts holds it out, numbered from 0.

        A part is whole units where there are at least five, and otherwise a block of time in each.
        """
        units, unit = np.unique(self.unit, return_inverse=True)
        if len(units) >= FEWEST_GROUPS:
            return unit * min(count, len(units)) // len(units)
        place = pd.Series(unit).groupby(unit).cumcount().to_numpy()
        return place * count // np.bincount(unit)[unit]


def robust_scale(rows: np.ndarray) -> np.ndarray:
    """Each column's standard deviation, unmoved by a few wild rows. It is 0 only for a constant.

    A coarse or mostly idle channel has no median deviation, and gets its plain one.
    """
    spread = _SPREADS_PER_MAD * np.median(np.abs(rows - np.median(rows, axis=0)), axis=0)
    return np.where(spread > 0, spread, (rows - rows[0]).std(axis=0))


def _fresh_steps(values: np.ndarray, order: np.ndarray) -> np.ndarray:
    """How many steps each window adds to the one before it in `order`."""
    length = values.shape[2]
    fresh, open_ = np.full(len(order), length), np.arange(1, len(order))
    for shift in range(1, length):
        later, earlier = order[open_], order[open_ - 1]
        alike = np.flatnonzero((values[later, :, 0] == values[earlier, :, shift]).all(axis=1))
        same = values[later[alike], :, :-shift] == values[earlier[alike], :, shift:]
        found = alike[same.all(axis=(1, 2))]
        fresh[open_[found]] = shift
        open_ = np.delete(open_, found)
    return fresh
