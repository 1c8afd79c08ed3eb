"""Splits that keep the future, and overlapping windows, out of training.

scikit-learn takes the splitters as `cv=`. Pass each row's time (or, to `UnitSplit`, its unit) as
`groups=`. Rows may come in any order, and many may share a time.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator

from ifonly.data import roles
from ifonly.data.table_info import TableInfo
from ifonly.errors import IfonlyError, check_count

Fold = tuple[np.ndarray, np.ndarray]


@dataclass
class _Splitter(BaseCrossValidator):
    n_splits: int = 5
    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits

    @abstractmethod
    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Fold]:
        """Yield the positions of each fold's training rows and test rows."""


@dataclass
class _TimeSplitter(_Splitter):
    _: KW_ONLY
    length: int = 1
    horizon: int = 0
    step: Any = None

    def __post_init__(self) -> None:
        check_count("n_splits", self.n_splits, 1)
        check_count("length", self.length, 0)
        check_count("horizon", self.horizon, 0)

    @property
    def gap(self) -> int:
        """How many steps lie between a training row and a test row."""
        return max(self.length - 1 + self.horizon, 0)

    def _clock(self, X: Any, groups: Any) -> np.ndarray:
        """Each row's time, in steps from the first."""
        if groups is None:
            index = getattr(X, "index", None)
            levels = [index]
            if isinstance(index, pd.MultiIndex):
                levels = [index.get_level_values(level) for level in range(index.nlevels)]
            dated = [one for one in levels if isinstance(one, pd.DatetimeIndex | pd.PeriodIndex)]
            groups = dated[0] if dated else np.arange(np.shape(X)[0])
        times = pd.Index(groups)
        if times.hasnans or pd.api.types.is_string_dtype(times):
            raise IfonlyError("Some times are missing or text: give groups as dates or numbers.")
        if self.step is None:
            return pd.factorize(times, sort=True)[0]
        step = pd.Timedelta(self.step) if isinstance(times, pd.DatetimeIndex) else self.step
        return np.asarray((times - times.min()) / step).round(6)

    def _blocks(self, ticks: np.ndarray) -> list[np.ndarray]:
        if len(ticks) < self.n_splits:
            raise IfonlyError(
                f"{len(ticks)} times are too few to test on {self.n_splits} folds: ask for fewer."
            )
        return np.array_split(ticks, self.n_splits)

    def _fold(self, train: np.ndarray, clock: np.ndarray, block: np.ndarray) -> Fold:
        if not train.any():
            raise IfonlyError(
                f"A gap of {self.gap} steps leaves a fold nothing to train on: "
                "use more data, shorter windows or a shorter horizon."
            )
        return np.flatnonzero(train), np.flatnonzero((clock >= block[0]) & (clock <= block[-1]))


@dataclass(kw_only=True)
class ForwardSplit(_TimeSplitter):
    """Train on the past and test on what follows, with an expanding or a sliding window.

    Parameters
    ----------
    n_splits
        How many test blocks follow one another.
    length
        How many raw steps a row reads, up to its own time. With 0, a test row may read training
        labels, as a forecast reads the past.
    horizon
        How many steps after its time a row's label lies.
    step
        How long a raw step lasts, such as 1 or "10min". By default each distinct time is one
        step. Give it when rows are strided, or when units are sampled at different moments.
    window
        Train on only this many of the latest steps. By default the window expands.
    start
        How many distinct times come before the first test. By default, one block and the gap.
    """

    window: int | None = None
    start: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("window", "start"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), 1)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Fold]:
        """Yield the positions of each fold's training rows and test rows."""
        clock = self._clock(X, groups)
        ticks = np.unique(clock)
        purged = int(np.searchsorted(ticks, self.gap))
        start = self.start or purged + max((len(ticks) - purged) // (self.n_splits + 1), 1)
        for block in self._blocks(ticks[start:]):
            end = block[0] - self.gap
            yield self._fold((clock < end) & (clock >= end - (self.window or np.inf)), clock, block)


@dataclass
class BlockSplit(_TimeSplitter):
    """Test on each block of time in turn, and train on both sides of it beyond a purge.

    Every row is tested once, but the model sees later data: use `ForwardSplit` to judge a
    forecast. `length`, `horizon` and `step` set the purge, as they do there.
    """

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Fold]:
        """Yield the positions of each fold's training rows and test rows."""
        check_count("n_splits", self.n_splits, 2)
        clock = self._clock(X, groups)
        for block in self._blocks(np.unique(clock)):
            apart = (clock < block[0] - self.gap) | (clock > block[-1] + self.gap)
            yield self._fold(apart, clock, block)


@dataclass
class UnitSplit(_Splitter):
    """Test on units that the model never saw. `groups`, or the index, holds each row's unit."""

    random_state: int | None = 0

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Fold]:
        """Yield the positions of each fold's training rows and test rows."""
        check_count("n_splits", self.n_splits, 2)
        if groups is None and isinstance(X, pd.DataFrame | pd.Series):
            keys = roles.flattened(pd.DataFrame(index=X.index))
            groups = keys.get(roles.unit_and_time(keys, None, None, TableInfo(), keys=[*keys])[0])
        if groups is None:
            raise IfonlyError("UnitSplit needs each row's unit: pass them as groups.")
        codes, units = pd.factorize(pd.Index(groups), sort=True, use_na_sentinel=False)
        if len(units) < self.n_splits:
            raise IfonlyError(
                f"{len(units)} units cannot fill {self.n_splits} folds: "
                "ask for fewer, or split by time."
            )
        folds = np.random.default_rng(self.random_state).permutation(len(units)) % self.n_splits
        for fold in range(self.n_splits):
            yield np.flatnonzero(folds[codes] != fold), np.flatnonzero(folds[codes] == fold)
