"""Whether an answer clears the alarm or only turns the verdict, and why."""

from dataclasses import dataclass, field
from typing import Literal

Shortfall = Literal["asked", "constraints", "search"]


@dataclass(frozen=True)
class Clearance:
    """What an answer is worth as a statement about the machine.

    Attributes
    ----------
    clears
        The edited window is an ordinary member of the target: the model is as sure of it as of
        real ones, it resembles them, and it survives the sensors' noise.
    shortfall
        Why it only turns the verdict, or None where it clears: no more was "asked" for, the
        "constraints" allow no edit that clears, or the "search" found none within its budget.
    usual_confidence
        The confidence that counts as ordinary for the target, where the model gives one.
    all_or_nothing
        The model gives only labels, or only 0 and 1, so it cannot tell how firm an answer is.
    within_noise
        The smallest edit that turns the verdict is lost in the sensors' noise.
    substitutes
        For an edited channel, the unedited ones that clear the alarm as well in its place.
    """

    clears: bool
    shortfall: Shortfall | None = None
    usual_confidence: float | None = None
    all_or_nothing: bool = False
    within_noise: bool = False
    substitutes: dict[str, tuple[str, ...]] = field(default_factory=dict)
