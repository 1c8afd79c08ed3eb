"""What an edit must achieve, and how far each has come."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.special import logit

from ifonly.counterfactuals import tuning
from ifonly.counterfactuals.target_region import TargetRegion


@dataclass(frozen=True)
class Aim:
    """To turn the verdict, with at least `confidence` if that is given, or to clear the alarm.

    With `slack`, it settles for falling that far short of clearing it.
    """

    clear: bool = False
    confidence: float | None = None
    slack: float = 0.0

    def settled(self, firmest: float) -> "Aim":
        """The aim of coming nearly as far as the firmest edit, which made this much progress."""
        return replace(self, slack=1 - min(float(firmest), 1) + tuning.SETTLE_FOR)

    def size(self, edits: "Graded") -> np.ndarray:
        """The size by which this aim ranks edits."""
        return edits.size if self.clear else edits.turning_size

    def allows(self, resemblance: np.ndarray) -> np.ndarray:
        """Which edits could meet this aim, by their resemblance alone."""
        if self.clear:
            return overall(resemblance) + self.slack >= 1
        return np.ones(len(resemblance), bool)


TURN = Aim()


class Graded(Protocol):
    """Edits with the model's answers, as in `Trials`."""

    @property
    def plausible(self) -> np.ndarray: ...
    @property
    def size(self) -> np.ndarray: ...
    @property
    def turning_size(self) -> np.ndarray: ...
    @property
    def lead(self) -> np.ndarray: ...
    @property
    def confidence(self) -> np.ndarray: ...
    @property
    def resemblance(self) -> np.ndarray: ...


@dataclass(frozen=True)
class Gauge:
    """Measures the way from one window's own answer to an aim."""

    region: TargetRegion
    start_lead: float
    start_confidence: float

    def __call__(self, trials: Graded, aim: Aim) -> np.ndarray:
        """0 at the window as it is, and 1 or more where the aim is met with a margin."""
        progress = sureness = self.sureness(trials, aim)
        if aim.clear:
            progress = overall(np.c_[sureness, trials.resemblance]) + aim.slack
        firm = trials.lead >= self.region.safe_lead
        if aim.confidence is not None:
            firm &= sureness >= 1
        return np.where(firm, progress, progress.clip(max=0.999))

    def sureness(self, trials: Graded, aim: Aim) -> np.ndarray:
        """The model's part of the progress."""
        region = self.region
        start, now = self.start_lead, trials.lead
        needed = region.usual_lead if aim.clear else region.safe_lead
        if aim.confidence or (aim.clear and region.usual_confidence):
            start, now = (
                logit(np.clip(p, 1e-3, 1 - 1e-12))
                for p in (self.start_confidence, trials.confidence)
            )
            needed = logit(aim.confidence or region.usual_confidence)
            if aim.confidence:
                needed += region.safe_lead / 2
        return 1 + (now - needed) / (needed - start if needed > start else 1)


def overall(tests: np.ndarray) -> np.ndarray:
    """Progress in (n, tests) as one number: the worst's, and less if others fail too."""
    worst = tests.min(1)
    shortfalls = (1 - tests).clip(min=0)
    return np.where(worst >= 1, worst, 1 - np.sqrt(np.square(shortfalls).sum(1)))
