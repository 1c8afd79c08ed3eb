"""One window and one goal: what a method searches, and its only way to the model."""

from dataclasses import replace

import numpy as np
from scipy.special import logit

from ifonly.counterfactuals import tuning
from ifonly.counterfactuals.constraint_arrays import ConstraintArrays
from ifonly.counterfactuals.reference import Reference
from ifonly.counterfactuals.search.archive import Archive
from ifonly.counterfactuals.search.candidates import Drafts, Trials, measure, size
from ifonly.counterfactuals.search.repair import Repair
from ifonly.counterfactuals.target_region import TargetRegion
from ifonly.models.model import Model
from ifonly.models.outputs import Answers
from ifonly.progress import Progress


class Problem:
    """Repairs, measures and evaluates whole batches of changes, within a budget of model rows.

    A method proposes changes of shape (n, channels, time) in standard units, zero where the
    window stays as it is. Every trial that reaches the goal is remembered for the gate.

    Attributes
    ----------
    window
        The window in standard units, (channels, time).
    editable, bundles
        Which samples may change, and the sets of channels to edit as one.
    donors, donor_distances, donor_leads
        The real windows that reach the goal, nearest first, as positions in `reference.standard`.
    confidence
        The probability that the answer must reach, or None for any turned verdict.
    """

    def __init__(
        self,
        model: Model,
        reference: Reference,
        rules: ConstraintArrays,
        region: TargetRegion,
        raw: np.ndarray,
        answer: Answers,
        confidence: float | None,
        budget: int,
        report: Progress,
    ) -> None:
        self._model, self._report, self.reference, self.region = model, report, reference, region
        self.raw, self.confidence, self.budget = raw, confidence, budget
        self.centre, self.scale = reference.regimes.centre_and_scale(raw)
        self.window = reference.standardise(raw)
        self._repair = Repair(rules, raw, reference, model.as_given)
        self.editable, self.bundles = self._repair.editable, rules.bundles
        self.gridded = self._repair.gridded
        self._allowance = reference.plausibility.allowance(self.window)
        distances = reference.distances(self.window)[region.donors]
        order = np.argsort(distances, kind="stable")
        self.donors, self.donor_distances = region.donors[order], distances[order]
        self.donor_leads = region.leads[self.donors]
        self.nearest = max(float(distances.min()), 1e-6) if len(distances) else 1.0

        self.rows = self.calls = 1  # `answer`, about the window itself
        self._held_back = min(tuning.GATE_ROWS, max(3, budget // 6))
        self.start_lead = float(self.region.lead(answer)[0])
        self.start_confidence = float(self.region.confidence(answer)[0])
        self.archive = Archive(self.progress, self.aims)

    @property
    def aims(self) -> tuple[float | None, ...]:
        """The confidence that was asked for, then the other one that the result shows."""
        if not self.region.has_confidence:
            return (None,)
        return (None, tuning.FIRM) if self.confidence is None else (self.confidence, None)

    @property
    def remaining(self) -> int:
        """The rows that a method may still send. Some are held back for the gate."""
        return max(0, self.budget - self._held_back - self.rows)

    def size(self, changes: np.ndarray) -> np.ndarray:
        """The size of changes before repair, for choosing among many at no cost."""
        return size(*measure(changes, self.nearest))

    def draft(self, changes: np.ndarray, donor: np.ndarray | int = -1) -> Drafts:
        """Repair, cast, measure and judge changes. This asks nothing of the model."""
        windows, allowed = self._repair(changes * self.scale)
        kept = np.flatnonzero(allowed)
        donors = np.broadcast_to(donor, allowed.shape)[kept]
        return replace(self.judge(windows[kept]), proposal=kept, donor=donors)

    def judge(self, windows: np.ndarray) -> Drafts:
        """Measure and judge raw windows as they are, without repair."""
        turned = self.reference.regimes.directions.beside(windows, self.raw)
        changes = ((turned - self.raw.astype(float)) / self.scale).astype(np.float32)
        strain = self.reference.plausibility.strain(self.window, changes, self._allowance)
        fault = np.where(strain.max(1) > 1, strain.argmax(1), -1)
        handicap = self.reference.plausibility.handicap(strain)
        rows = np.arange(len(windows))
        measures = measure(changes, self.nearest)
        return Drafts(rows, np.full_like(rows, -1), changes, windows, *measures, fault, handicap)

    def ask(self, drafts: Drafts) -> Trials:
        """Send the first drafts that the budget allows to the model, in one call."""
        if len(drafts) > self.remaining:
            drafts = drafts[: self.remaining]
        trials = self.grade(drafts)
        self.archive.add(trials)
        return trials

    def progress(self, trials: Trials, confidence: float | None) -> np.ndarray:
        """0 at the window as it is, and 1 or more where an aim is met with a margin."""
        start, now, needed = self.start_lead, trials.lead, self.region.safe_lead
        if confidence is not None:
            start, now = (
                logit(np.clip(p, 1e-3, 1 - 1e-12))
                for p in (self.start_confidence, trials.confidence)
            )
            needed = logit(confidence) + self.region.safe_lead / 2
        progress = (now - start) / max(needed - start, 1e-9)
        return np.where(trials.lead >= self.region.safe_lead, progress, progress.clip(max=0.999))

    def sound(self, trials: Trials) -> np.ndarray:
        """Which trials are plausible and meet what was asked for."""
        return trials.plausible & (self.progress(trials, self.confidence) >= 1)

    def grade(self, drafts: Drafts) -> Trials:
        """Ask the model without remembering the trials. For the gate; methods use `ask`."""
        lead, confidence, verdict = *np.zeros((2, 0)), np.empty(len(drafts), object)
        if len(drafts):
            before = self._model.calls
            answers = self._model(drafts.windows)
            self.rows += len(drafts)
            self.calls += self._model.calls - before
            self._report("Searching", self.rows, self.budget)
            lead, confidence = self.region.lead(answers), self.region.confidence(answers)
            verdict = np.fromiter(self.region.verdicts(answers), object, len(drafts))
        return Trials(**vars(drafts.as_drafts()), lead=lead, confidence=confidence, verdict=verdict)
