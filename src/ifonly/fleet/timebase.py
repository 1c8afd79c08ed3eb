"""A study's times as plain numbers, its keys, which sort and compare alike in NumPy and in SQL."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data.clock import Clock
from ifonly.data.panel import Panel
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError
from ifonly.numerics.thinning import thinned

SECOND = 1e6  # as a difference between keys of dates
_SAMPLED_TIMES = 2**18


@dataclass(frozen=True)
class Timebase:
    """The clock on which every machine is counted, so that one day's rows need not show it."""

    clock: Clock
    step: float  # the usual difference between keys
    whole: bool  # the times are integers

    @classmethod
    def of(cls, data: Panel | Windows, reference: Windows) -> "Timebase":
        """From the reference, which is the longer record, where its times are of the same kind."""
        own = data.times if isinstance(data, Panel) else pd.Index(data.ends)
        ends = reference.ends
        alike = ends is not None and (ends.dtype.kind == "M") == (own.dtype.kind == "M")
        model = reference if alike and reference.timed else data
        if isinstance(model, Panel):
            times, same_unit = model.times, np.diff(model.units) == 0
        else:
            sample: Any = thinned(model, _SAMPLED_TIMES / model.length).times
            times = pd.Index(sample.ravel())
            same_unit = np.arange(1, len(times)) % model.length > 0
        clock = model.clock or Clock.infer(times, same_unit)
        if clock.dated:
            clock = replace(clock, zone=str(own.tz))
        moves = np.diff(_numbers(times))[same_unit]
        step = float(np.median(moves[moves > 0])) if (moves > 0).any() else 1.0
        return cls(clock, step, own.dtype.kind in "iu")

    @property
    def _zone(self) -> str | None:
        return None if self.clock.zone == "None" else self.clock.zone

    def keys(self, times: Any) -> np.ndarray:
        """Dates without a zone, and all dates in a study without one, count by the wall clock."""
        times = pd.Index(times)
        if (times.dtype.kind == "M") != self.clock.dated:
            own, usual = ("numbers", "dates") if self.clock.dated else ("dates", "numbers")
            raise IfonlyError(
                f"Its times are {own}, and the study's are {usual}. Name their column with --time."
            )
        if self.clock.dated and None in (times.tz, self._zone):
            summer = np.ones(len(times), bool)
            times = times.tz_localize(None).tz_localize(self._zone, summer, "shift_forward")
        return _numbers(times)

    def stored_keys(self, stored: list[Any]) -> np.ndarray:
        """For times as `shown` gives them."""
        return self.keys(pd.to_datetime(stored, format="ISO8601") if self.clock.dated else stored)

    def times(self, keys: Any) -> pd.Index:
        keys = np.asarray(keys, float)
        if not self.clock.dated:
            whole = self.whole and (np.abs(keys - keys.round()) < 1e-6).all()
            return pd.Index(keys.round().astype(int) if whole else keys)
        times = pd.DatetimeIndex(keys.astype(np.int64).astype("M8[us]"))
        return times.tz_localize("UTC").tz_convert(self._zone) if self._zone else times

    def local(self, keys: Any) -> np.ndarray:
        """Numbers, or dates as the local clock showed them."""
        if self.clock.dated and not self._zone:  # without pandas, as every machine asks every time
            return np.asarray(keys, float).astype(np.int64).astype("M8[us]")
        times = self.times(keys)
        return (times.tz_localize(None) if self.clock.dated else times).to_numpy()

    def shown(self, keys: Any) -> list[Any]:
        """As the study's columns of times hold them: numbers, or ISO 8601 text."""
        return stored_times(self.local(keys))

    def steps(self, keys: Any) -> np.ndarray:
        """Keys as steps from a fixed origin, not counting times at which the plant is closed."""
        return self.clock.ticks(self.times(keys)) / self.clock.step

    def step_numbers(self, keys: Any) -> np.ndarray:
        """The same in whole numbers. A reading may come a little early."""
        return np.floor(self.steps(keys) + 0.25).astype(int)


def stored_times(times: np.ndarray) -> list[Any]:
    """Numbers as they are, and dates as ISO 8601 text."""
    return (times.astype(str) if times.dtype.kind == "M" else times).tolist()


def _numbers(times: pd.Index) -> np.ndarray:
    return (
        times.as_unit("us").asi8.astype(float) if times.dtype.kind == "M" else times.to_numpy(float)
    )
