"""A goal as one model meets it: how far each answer is from it, and the real windows within it."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import expit, logit

from ifonly.counterfactuals import tuning
from ifonly.counterfactuals.goals import Band, ClassGoal, Goal
from ifonly.counterfactuals.reference import Reference
from ifonly.counterfactuals.resemblance import Resemblance
from ifonly.errors import IfonlyError, listing
from ifonly.models.model import Model
from ifonly.models.outputs import Answers
from ifonly.numerics.thinning import thinned

ON_TARGET = -1
_NORMAL_SAMPLES = 2**20


class TargetRegion(ABC):
    """Grades the model's answers. Cases with the same goal share one.

    Attributes
    ----------
    leads
        The lead of each window of the reference.
    safe_lead
        A lead that a last digit will not undo.
    usual_lead, usual_confidence
        How firm an answer must be to be as firm as those of real windows. The second is None
        where the model gives no probabilities.
    donors
        The positions of the real windows to borrow from.
    normal
        (2, channels, time) in standard units: where 90% of the real windows on target lie.
    learnt
        What methods have fitted for this goal, for its later cases.
    """

    has_confidence = False

    def __init__(self, goal: Goal, reference: Reference, margin: float, firm: float) -> None:
        self._reference = reference
        self.goal, self.leads = goal, self.lead(reference.answers)
        self.donors = np.flatnonzero(self.leads > 0)
        self.safe_lead, self.normal = margin, None
        self.usual_lead, self.usual_confidence = margin, None
        self.learnt: dict[Any, Any] = {}
        if len(self.donors):
            # Real windows may barely reach the goal themselves.
            self.safe_lead = min(margin, float(np.median(self.leads[self.donors])) / 4)
            # A model is surest of the windows that it was trained on, hence the upper limits.
            least = float(np.quantile(self.leads[self.donors], tuning.LEAST_SURE))
            self.usual_lead = max(min(least - self.safe_lead, firm), self.safe_lead)
            if self.has_confidence:
                sure = self.confidence(reference.answers)[self.donors]
                odds = logit(np.quantile(sure, tuning.LEAST_SURE)) - self.safe_lead
                self.usual_confidence = min(float(expit(odds)), tuning.FIRM)
            some = thinned(self.donors, _NORMAL_SAMPLES / reference.standard[0].size)
            ends = np.quantile(reference.standard[some], [0.05, 0.95], axis=0)
            self.normal = uniform_filter1d(ends, max(1, ends.shape[2] // 32))

    @cached_property
    def sides(self) -> np.ndarray:
        """For each window of the reference, `ON_TARGET` or the way in which it misses the goal."""
        sides = self._sides(self._reference.answers).copy()
        sides[self.donors] = ON_TARGET
        return sides

    @cached_property
    def resemblance(self) -> Resemblance:
        """What the real windows on target have in common."""
        return Resemblance(self._reference.standard, self.sides)

    @cached_property
    def all_or_nothing(self) -> bool:
        """Whether the model's answers tell no more than its verdicts."""
        answers = self._reference.answers
        if answers.probabilities is None:
            return answers.verdicts is not None and answers.margins is None
        return bool(np.isin(answers.probabilities, (0, 1)).all())

    @abstractmethod
    def _sides(self, answers: Answers) -> np.ndarray:
        """For each answer, a number from 0 for the way in which it misses the goal."""

    @abstractmethod
    def lead(self, answers: Answers) -> np.ndarray:
        """How firmly each answer reaches the goal: positive exactly where it does."""

    @abstractmethod
    def verdicts(self, answers: Answers) -> list[Any]:
        """Each answer as a class, or as a list of outputs."""

    def confidence(self, answers: Answers) -> np.ndarray:
        """The probability of the target, or NaN where there is none."""
        return np.full(len(self.lead(answers)), np.nan)


class ClassRegion(TargetRegion):
    """The lead is the log-odds of the target against its closest rival; ±1 for bare labels."""

    def __init__(self, model: Model, reference: Reference, label: Any) -> None:
        if not model.has_classes:
            raise IfonlyError(
                "The model gives numbers, not classes. Give a band as the target, such as "
                "ifonly.Band(low=60) or --target '>=60'."
            )
        self._classes, seen = model.classes, reference.answers.probabilities
        # A model that only ever gave one bare label has not shown what its other labels are.
        unshown = not model.meaning.declared and len(model.classes) == 1
        if unshown and str(label) != str(model.classes[0]):
            self._position, label = -1, np.asarray(label).tolist()
        else:
            self._position = model.position(label)
            label = model.classes[self._position]
        self.has_confidence = model.meaning.kind in ("probabilities", "logits")
        self._cut = model.meaning.cut
        # A forest's zero means "less than one tree", which is far from impossible.
        least = 1.0 if seen is None else seen.min(where=seen > 0, initial=0.01)
        self._floor = least / 2 if seen is not None and (seen == 0).any() else 1e-30
        super().__init__(ClassGoal(label), reference, tuning.SAFE_LOG_ODDS, logit(tuning.FIRM))

    def _sides(self, answers: Answers) -> np.ndarray:
        return np.asarray(answers.verdicts, int)

    def lead(self, answers: Answers) -> np.ndarray:
        if answers.margins is not None:
            return -answers.margins if self._position else answers.margins
        reached = answers.verdicts == self._position
        if answers.probabilities is None:
            return np.where(reached, 1.0, -1.0)
        logs = np.log(answers.probabilities + self._floor)
        logs[:, -1] -= self._cut
        rival = np.delete(logs, self._position, axis=1).max(1, initial=np.log(self._floor))
        lead = logs[:, self._position] - rival
        # A model with its own threshold has the last word, and the odds only grade its answer.
        overruled = np.where(reached, np.where(lead < 0, 2 * tuning.SAFE_LOG_ODDS, 1e-9), -1e-3)
        return np.where(reached == (lead > 0), lead, overruled)

    def verdicts(self, answers: Answers) -> list[Any]:
        assert answers.verdicts is not None
        return [self._classes[position] for position in answers.verdicts]

    def confidence(self, answers: Answers) -> np.ndarray:
        if answers.probabilities is None or not self.has_confidence:
            return super().confidence(answers)
        return answers.probabilities[:, self._position]


class BandRegion(TargetRegion):
    """The lead is the depth inside the band, or minus the distance to it, in output spreads."""

    def __init__(self, model: Model, reference: Reference, band: Band) -> None:
        seen = reference.answers.values
        if seen is None:
            raise IfonlyError(f"The model gives labels, so choose one of {listing(model.classes)}.")
        self._low, self._high = band.ends()
        if self._low.size not in (1, seen.shape[1]):
            raise IfonlyError(
                f"The band has {self._low.size} steps and the model gives {seen.shape[1]} outputs. "
                "Give one limit for all, or one per output."
            )
        self._spread = float(np.sqrt(seen.var(0).mean())) or 1.0
        narrowest = float((self._high - self._low).min()) / self._spread
        margins = min(tuning.SAFE_SPREADS, narrowest / 8), min(tuning.FIRM_SPREADS, narrowest / 4)
        super().__init__(band, reference, *margins)
        if len(self.donors) < tuning.FEWEST_BAND_DONORS:
            # A narrow band may lie between real windows, and a blend of its neighbours inside it.
            closest = np.argsort(-self.leads, kind="stable")
            self.donors = np.sort(closest[: tuning.FEWEST_BAND_DONORS])

    def _sides(self, answers: Answers) -> np.ndarray:
        assert answers.values is not None
        excess = answers.values - answers.values.clip(self._low, self._high)
        return (excess.sum(1) > 0).astype(int)

    def lead(self, answers: Answers) -> np.ndarray:
        assert answers.values is not None
        depth = np.minimum(answers.values - self._low, self._high - answers.values) / self._spread
        outside = np.sqrt((depth.clip(max=0) ** 2).sum(1))
        return np.where(outside > 0, -outside, depth.min(1).clip(min=1e-9))

    def verdicts(self, answers: Answers) -> list[Any]:
        assert answers.values is not None
        return answers.values.tolist()
