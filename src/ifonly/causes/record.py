"""The readings that an answer is about, what the model says of them, and their times."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ifonly.data.clock import show_time
from ifonly.data.names import COUNTED_TIMES
from ifonly.models.inputs import to_layout
from ifonly.text import class_name, number

_DAY = 86_400
_SPANS = (("days", _DAY), ("h", 3600), ("min", 60), ("s", 1))


@dataclass(frozen=True)
class Verdict:
    """A model's answer: its label, and a detector's score or a classifier's confidence."""

    label: Any
    alarm: bool
    score: float | None = None
    confidence: float | None = None

    def __str__(self) -> str:
        if self.score is not None:
            return f"{class_name(self.label)} (score {number(self.score)})"
        sure = "" if self.confidence is None else f" ({self.confidence:.2f})"
        return class_name(self.label) + sure


@dataclass(frozen=True, eq=False)
class Record:
    """A window, after `lead` steps of its past. Steps count from the window's first."""

    name: str  # such as "line 2, up to 2025-03-03 08:40:00"; may be empty
    channels: tuple[str, ...]
    physical_units: tuple[str, ...]
    times: np.ndarray  # (steps,) numbers or datetimes
    time_name: str
    time_unit: str
    values: np.ndarray  # (channels, steps)
    lead: int
    usual: np.ndarray  # (2, channels, 1 or steps) where 98% of normal readings lie
    layout: str
    shape: tuple[int, ...]  # of the window as the user gave it

    def as_given(self, values: np.ndarray) -> np.ndarray:
        """The window's part of (channels, steps), shaped as the user gave it."""
        return to_layout(values[:, self.lead :], self.layout).reshape(self.shape).copy()

    def situation(self, said: str) -> str:
        """The window's name, and what the model says of it, as a sentence."""
        name = self.name.replace("the window", "The window", 1)
        return f"{name}: the model says {said}." if name else f"The model says {said}."

    def unit(self, channel: str) -> str:
        return self.physical_units[self.channels.index(channel)]

    def when(self, step: int) -> str:
        """Such as "08:03" or "cycle 120". A date is given unless it is that of the last step."""
        time = self.times[self.lead + step]
        if self.times.dtype.kind != "M":
            shown = show_time(time)
            return f"{shown} {self.time_unit}" if self.time_unit else f"{self.time_name} {shown}"
        day, _, clock = str(time.astype("M8[s]")).partition("T")
        if (self.times.astype("M8[D]") == self.times).all():
            return day
        if (self.times.astype("M8[m]") == self.times).all():
            clock = clock.removesuffix(":00")
        return clock if day == str(self.times[-1].astype("M8[D]")) else f"{clock} on {day}"

    def at(self, step: int) -> str:
        """`when`, with its preposition."""
        daily = self.times.dtype.kind == "M" and ":" not in self.when(step)
        return f"{'on' if daily else 'at'} {self.when(step)}"

    def after(self, delay: int) -> str:
        """`lasting`, or "at once"."""
        return self.lasting(delay) if delay else "at once"

    def lasting(self, steps: float) -> str:
        """A number of steps as a duration, such as "12 min" or "3 cycles"."""
        span, name = np.median(np.diff(self.times)), self.time_name.lower().removesuffix("s")
        if self.times.dtype.kind == "M":
            seconds = steps * float(span / np.timedelta64(1, "s"))
            fitting = (
                (unit, size) for unit, size in _SPANS if seconds >= 2 * size or seconds == size
            )
            unit, size = next(fitting, _SPANS[-1])
            return "1 day" if seconds == _DAY else f"{seconds / size:.3g} {unit}"
        if self.time_unit:
            return f"{steps * span:.3g} {self.time_unit}"
        count, name = (steps * span, name) if name in COUNTED_TIMES else (steps, "step")
        return f"{round(count, 1):g} {name}{'' if count == 1 else 's'}"
