"""The rows that a detector learns from, parted into folds, and the windows that test it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ifonly.data.stretches import Stretches

FOLDS = 5
_LEARNT_ROWS = 60_000  # more teach a linear model nothing
_TESTED_READINGS = 2**21  # windows times channels


@dataclass(frozen=True, eq=False)
class History:
    """Normal running, of which the rows that are not `kept` look like faults."""

    stretches: Stretches
    fold: np.ndarray  # (rows,) the part that holds each row out
    kept: np.ndarray  # (rows,)

    @classmethod
    def of(cls, stretches: Stretches) -> "History":
        return cls(stretches, stretches.folds(FOLDS), np.ones(len(stretches.rows), bool))

    def without(self, odd: np.ndarray) -> "History":
        return replace(self, kept=~odd)

    @property
    def rows(self) -> np.ndarray:
        return self.stretches.rows

    @property
    def folds(self) -> range:
        return range(self.fold.max() + 1)

    @cached_property
    def age(self) -> np.ndarray:
        """How many kept rows come before each in an unbroken line; -1 if it is not kept."""
        place, run = np.arange(len(self.kept)), self.stretches.run
        last_odd = np.maximum.accumulate(np.where(self.kept, -1, place))
        return place - np.maximum(last_odd + 1, np.searchsorted(run, run))

    def sample(self, before: int = 0, most: int = _LEARNT_ROWS) -> np.ndarray:
        """Kept rows that follow `before` others, in order; of very many, some at random."""
        rows = np.flatnonzero(self.age >= before)
        if len(rows) <= most:
            return rows
        return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))

    @cached_property
    def ends(self) -> np.ndarray:
        """The last rows of the windows to score: all, or so many that they cover every row."""
        length = self.stretches.length
        every = np.flatnonzero(self.stretches.age >= length - 1)
        return every[:: int(np.clip(self.rows.size // _TESTED_READINGS, 1, max(length // 3, 1)))]

    @property
    def clean(self) -> np.ndarray:
        """Which of `ends` close a window of kept rows."""
        return self.age[self.ends] >= self.stretches.length - 1
