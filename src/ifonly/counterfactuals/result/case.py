"""The window that is being explained, and how to speak of its samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ifonly.counterfactuals.goals import Goal, as_goal
from ifonly.counterfactuals.result.past import Past
from ifonly.counterfactuals.result.shaft import Shaft
from ifonly.data.angles import Directions
from ifonly.data.clock import show_time
from ifonly.data.names import COUNTED_TIMES
from ifonly.models.inputs import from_layout, to_layout
from ifonly.text import number

_VISIBLE_NOISE = 2  # standard deviations


@dataclass(frozen=True, eq=False)
class Case:
    """One window, what the model says of it, and what it should say instead."""

    name: str  # such as "engine 7, up to cycle 259"; may be empty
    original: np.ndarray  # as the user gave it
    layout: str
    channels: tuple[str, ...]
    physical_units: tuple[str, ...]
    times: np.ndarray  # of each step: numbers or datetimes
    time_name: str
    time_unit: str
    scales: np.ndarray  # (channels,) the usual spread of each
    normal: np.ndarray | None  # (2, channels, time): where 90% of real windows on target lie
    target: Any  # a class or a Band
    verdict: Any  # a class; for a Band, the model's outputs
    confidence: float | None  # in that verdict
    strangeness: float  # the share of real windows that are less strange
    noise: np.ndarray | None = None  # (channels,) each sensor's scatter from sample to sample
    caveat: str = ""  # on readings that were bridged
    unjudged: str = ""  # why the unit's newer rows end no window, if this is its last
    angles: np.ndarray | None = None  # the table of its `directions`, if it has any
    score: float | None = None  # a detector's, with its threshold
    threshold: float | None = None
    shaft: Shaft | None = None
    past: Past | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "target", self.goal.target)  # JSON holds a Band as its record

    @property
    def goal(self) -> Goal:
        return as_goal(self.target)

    @property
    def situation(self) -> str:
        """The window's name, what the model says of it, and the goal, as a sentence."""
        said = f"model says {self.said}; the goal is {self.goal}."
        said = f"{self.name}: the {said}" if self.name else f"The {said}"
        return " ".join(filter(None, [said, self.caveat, self.unjudged]))

    @property
    def said(self) -> str:
        """The model's answer about the window as recorded."""
        return self.says(self.verdict, self.confidence, self.score)

    @property
    def window(self) -> np.ndarray:
        """The original as (channels, time)."""
        return from_layout(self.original, self.layout).reshape(len(self.channels), -1)

    def as_given(self, window: np.ndarray) -> np.ndarray:
        """A copy of (channels, time) in the shape of the original."""
        return to_layout(window, self.layout).reshape(self.original.shape).copy()

    @property
    def clock(self) -> tuple[float, str]:
        """The time from one sample to the next, and its unit."""
        steps = np.diff(self.times)
        # The mean evens out times that were rounded, and the median skips nights and weekends.
        step = np.median(steps) if steps.max() > 2 * steps.min() else steps.mean()
        if self.times.dtype.kind != "M":
            return float(step), self.time_unit or (self.time_name if self._counted else "step")
        seconds = float(step / np.timedelta64(1, "s"))
        units = (("day", 86400), ("hour", 3600), ("minute", 60))
        unit, length = next((pair for pair in units if seconds >= pair[1] / 6), ("s", 1))
        return seconds / length, unit

    @property
    def _counted(self) -> bool:
        return self.time_name.lower() in COUNTED_TIMES and self.times.dtype.kind != "M"

    def time(self, step: int) -> str:
        """The time of one step, without its unit."""
        if self.time_unit:
            tick = self.clock[0] * max(1, len(self.times) / 300)
            return number(float(self.times[step]), 10 * tick)
        text = show_time(self.times[step])
        if self.times.dtype.kind != "M":
            return text
        if np.ptp(self.times.astype("M8[D]")) == 0:  # the window's name has the date
            text = text.partition(" ")[2] or "00:00:00"
        minutes = (self.times.astype("M8[m]") == self.times).all()
        return text.removesuffix(":00") if minutes and text.count(":") == 2 else text

    def when(self, start: int, stop: int) -> str:
        """A phrase for the steps from `start` up to `stop`, such as "in cycles 12–20"."""
        first, last, name = self.time(start), self.time(stop - 1), self.time_name.lower()
        if self.time_unit and stop - start >= 0.98 * len(self.times):
            return "throughout"
        if self.time_unit:
            span = f"at {first}" if first == last else f"between {first} and {last}"
            return f"{span} {self.time_unit}"
        if self._counted:
            return f"at {name} {first}" if first == last else f"in {name}s {first}–{last}"
        named = first if self.times.dtype.kind == "M" else f"{self.time_name} {first}"
        if " " in last and first.split()[0] == last.split()[0] and first != last:
            last = last.split()[1]  # the same day
        return f"at {named}" if stop - start == 1 else f"from {named} to {last}"

    def hertz(self, band: tuple[float, float]) -> str:
        """A band in periods per sample as, for example, "2500–3500 Hz"."""
        low, high = (edge / self.clock[0] for edge in band)
        return f"{number(low)}–{number(high)} Hz"

    def says(self, verdict: Any, confidence: float | None, score: float | None = None) -> str:
        """An answer in a few words: "healthy (0.93)", or "alarm (score 3.1, threshold 2.0)"."""
        if score is None or self.threshold is None:
            return self.goal.says(verdict, confidence)
        return f"{self.goal.says(verdict)} ({self.against(score)})"

    def against(self, score: float) -> str:
        """A score and the threshold, with the digits to show which is higher."""
        threshold = self.threshold or 0.0
        fine = min(10 * abs(score - threshold), abs(threshold) or abs(score))
        far = abs(score) > 10 * abs(threshold)
        return f"score {number(score, None if far else fine)}, threshold {number(threshold, fine)}"

    def resolution(self, channel: int, change: float) -> float:
        """For `number`: two digits of a change, or one where the second is lost in the noise."""
        noise = 0 if self.noise is None else float(self.noise[channel])
        return max(abs(change), 10 * min(_VISIBLE_NOISE * noise, abs(change)))

    @property
    def directions(self) -> Directions:
        return Directions() if self.angles is None else Directions(self.angles)

    def offsets(self, window: np.ndarray) -> np.ndarray:
        """How far each sample of an edited (channels, time) has moved, in its usual spreads."""
        return (
            self.directions.beside(window.astype(float), self.window) - self.window
        ) / self.scales[:, None]
