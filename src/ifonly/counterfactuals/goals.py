"""What the model should say instead: a class, or a band for a numeric output."""

import numbers
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np

from ifonly.errors import IfonlyError, match_name
from ifonly.text import class_name, exact, number

AIMS = "clear", "smallest"
_LISTED_OUTPUTS = 4
_BAND = re.compile(r">=?(?P<low>.+)|<=?(?P<high>.+)|(?P<start>.+?)\.\.(?P<end>.+)")


class Goal(ABC):
    """Words the model's answers, and needs no model for it. `str` gives the goal in a few words.

    A verdict is a class, or for a band the list of the model's outputs.
    """

    is_class: ClassVar[bool]

    @property
    def target(self) -> Any:
        """The goal as users give it."""
        return self

    @property
    @abstractmethod
    def record(self) -> Any:
        """The goal in JSON."""

    @abstractmethod
    def says(self, verdict: Any, confidence: float | None = None) -> str:
        """An answer in a few words, such as "healthy (0.93)"."""

    def plain(self, verdict: Any) -> Any:
        """An answer as one cell of a table."""
        return verdict if self.is_class else self.says(verdict)


@dataclass(frozen=True)
class ClassGoal(Goal):
    """The goal of one class."""

    label: Any
    is_class = True

    @property
    def target(self) -> Any:
        return self.label

    record = target

    def says(self, verdict: Any, confidence: float | None = None) -> str:
        return class_name(verdict) + ("" if confidence is None else f" ({confidence:.2f})")

    def __str__(self) -> str:
        return class_name(self.label)


@dataclass(frozen=True)
class Band(Goal):
    """A goal for a regressor or forecaster: every output from `low` to `high`, ends included.

    Each end is a number, one number per output (a forecaster's steps), or None for no limit.
    """

    low: float | Sequence[float | None] | None = None
    high: float | Sequence[float | None] | None = None
    is_class = False

    def __post_init__(self) -> None:
        try:
            low, high = self.ends()
        except (TypeError, ValueError) as error:
            raise IfonlyError(
                "A Band's low and high are each one number, or one per output of the model."
            ) from error
        if np.isinf([low, high]).all():
            raise IfonlyError("A Band needs an end: give low, high or both.")
        if low.ndim > 1 or not (low < high).all():
            raise IfonlyError("A Band's low must lie below its high, at every step.")
        for name, end in (("low", low), ("high", high)):
            steps = tuple(None if np.isinf(limit) else limit for limit in end.ravel().tolist())
            object.__setattr__(self, name, steps[0] if len(set(steps)) == 1 else steps)

    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """Both ends as arrays of one shape, infinite where there is no limit."""
        low, high = (
            np.where(np.equal(np.array(end, object), np.array(None)), unlimited, end).astype(float)
            for end, unlimited in ((np.array(self.low), -np.inf), (np.array(self.high), np.inf))
        )
        low, high = np.broadcast_arrays(low, high)
        return low, high

    def __str__(self) -> str:
        low, high = self.ends()
        if np.any(low != low.flat[0]) or np.any(high != high.flat[0]):
            return "values inside the band"
        low, high = low.flat[0], high.flat[0]
        if np.isinf(low) or np.isinf(high):
            return f"at most {exact(high)}" if np.isinf(low) else f"at least {exact(low)}"
        return f"between {exact(low)} and {exact(high)}"

    @property
    def record(self) -> Any:
        return asdict(self)

    def says(self, verdict: Any, confidence: float | None = None) -> str:
        clearance = np.abs(np.subtract.outer(verdict, np.ravel(self.ends()))).min()
        # Enough digits to show on which side of the limit the output lies.
        fine = min(10 * clearance, np.abs(verdict).max() / 10) or None
        if len(verdict) <= _LISTED_OUTPUTS:
            return ", ".join(number(value, fine) for value in verdict)
        low, high = number(min(verdict), fine), number(max(verdict), fine)
        return f"{low} throughout" if low == high else f"values between {low} and {high}"


def read_aim(aim: Any) -> str:
    """One of `AIMS`, by default the first."""
    return AIMS[0 if aim is None else match_name(aim, AIMS, "aim")]


def as_goal(target: Any) -> Goal:
    """The goal that a class, a Band or a goal's `record` names."""
    if isinstance(target, Goal):
        return target
    if isinstance(target, dict) and target.keys() == {"low", "high"}:
        return Band(**target)
    if not isinstance(target, str | numbers.Real | np.generic):
        raise IfonlyError(f"The target is one class or a Band, not {target!r}.")
    return ClassGoal(target)


def read_goal(target: Any, classes: Sequence[Any]) -> Goal:
    """As `as_goal`, but text like '>=60' is a band, unless one of `classes` is called that."""
    band = _BAND.fullmatch(target) if isinstance(target, str) and target not in classes else None
    if band is None:
        return as_goal(target)
    ends = band["low"] or band["start"], band["high"] or band["end"]
    try:
        low, high = ([float(part) for part in end.split(",")] if end else None for end in ends)
    except ValueError as error:
        raise IfonlyError(
            f"Cannot read the band {target!r}. Write it like '>=60', '<=5' or '40..60'."
        ) from error
    return Band(low, high)
