"""One window and one goal: what a method searches, and its only way to the model."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from ifonly.counterfactuals import tuning
from ifonly.counterfactuals.constraint_arrays import ConstraintArrays
from ifonly.counterfactuals.plausibility import FAULT_NAMES
from ifonly.counterfactuals.reference import Reference
from ifonly.counterfactuals.resemblance import Homecoming
from ifonly.counterfactuals.search.aims import TURN, Aim, Gauge, Graded
from ifonly.counterfactuals.search.archive import Archive
from ifonly.counterfactuals.search.candidates import Drafts, Trials, measure, size
from ifonly.counterfactuals.search.repair import Repair
from ifonly.counterfactuals.target_region import TargetRegion
from ifonly.models.model import Model
from ifonly.models.outputs import Answers
from ifonly.progress import Progress

_ROUNDING = 1e-6  # of a value in float32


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
    asked, aims
        What the answer must achieve; and all that the result may show, the current aim first.
    progress
        For trials and an aim: 0 at the window as it is, and 1 or more where the aim is met.
    """

    def __init__(
        self,
        model: Model,
        reference: Reference,
        rules: ConstraintArrays,
        region: TargetRegion,
        raw: np.ndarray,
        answer: Answers,
        asked: Aim,
        budget: int,
        report: Progress,
    ) -> None:
        self._model, self._report, self.reference, self.region = model, report, reference, region
        self.raw, self.asked, self.budget = raw, asked, budget
        self.centre, self.scale = reference.regimes.centre_and_scale(raw)
        self.window = reference.standardise(raw)
        self._repair = Repair(rules, raw, reference, model.as_given)
        self.editable, self.bundles = self._repair.editable, rules.bundles
        self.gridded = self._repair.gridded
        counted = rules.whole | rules.on_off | ~np.isnan(reference.levels[:, 0])
        self.noise = reference.noise * ~counted  # in standard units; counts and switches have none
        self._allowance = reference.plausibility.allowance(self.window, asked.clear)
        distances = reference.distances(self.window)[region.donors]
        order = np.argsort(distances, kind="stable")
        self.donors, self.donor_distances = region.donors[order], distances[order]
        self.donor_leads = region.leads[self.donors]
        self.nearest = max(float(distances.min()), 1e-6) if len(distances) else 1.0

        self.rows = self.calls = 1  # `answer`, about the window itself
        self._held_back = min(tuning.GATE_ROWS + 2 * len(self.bundles), max(3, budget // 6))
        self._held_back *= 2 if asked.clear else 1
        self.start_lead = float(self.region.lead(answer)[0])
        self.start_confidence = float(self.region.confidence(answer)[0])
        self.progress = Gauge(region, self.start_lead, self.start_confidence)
        self.aims: tuple[Aim, ...] = (asked,)
        if asked != TURN:
            self.aims += (TURN,)
        elif region.has_confidence:
            self.aims += (Aim(confidence=tuning.FIRM),)
        self.archive = Archive(self.progress, self.aims)

    @property
    def aim(self) -> Aim:
        """What the search is after now: what was asked for, unless it has had to settle."""
        return self.aims[0]

    @property
    def solved(self) -> bool:
        """Whether some plausible edit has met that aim."""
        return self.archive.meets(self.aim)

    def settle(self) -> None:
        """If nothing has cleared the alarm, aim for nearly as much as the firmest edit did."""
        pool = self.archive.sound
        if self.aim.clear and self.aim == self.asked and pool is not None and not self.solved:
            firm = self.progress(pool, Aim(confidence=self.asked.confidence)) >= 1
            if firm.any():
                settled = self.asked.settled(self.progress(pool[firm], self.asked).max())
                self.aims = self.archive.aims = (settled, *self.aims)

    @property
    def remaining(self) -> int:
        """The rows that a method may still send. Some are held back for the gate."""
        return max(0, self.budget - self._held_back - self.rows)

    def size(self, changes: np.ndarray, aim: Aim | None = None) -> np.ndarray:
        """The size of changes before repair, for choosing among many at no cost."""
        return size(*measure(changes, self.nearest), (aim or self.asked).clear)

    @cached_property
    def likely_handicap(self) -> Callable[[np.ndarray], np.ndarray]:
        """A guess at the handicap of changes before repair, which costs far less than judging."""
        near = self.reference.standard[self.donors[: tuning.GUESSED_FROM]]
        return self.reference.plausibility.course_handicap(self.window, self._allowance, near)

    def resemblance(self, changes: np.ndarray) -> np.ndarray:
        """As in `Drafts`. There are no tests unless the aim is to clear the alarm."""
        return self._homecoming(changes) if self.asked.clear else np.zeros((len(changes), 0))

    @cached_property
    def _homecoming(self) -> Homecoming:
        return Homecoming(self.region.resemblance, self.window)

    def is_constrained(self) -> bool:
        """Whether the constraints rule out some of the nearest real windows on target."""
        return not self._repair.allows(
            self.as_recorded(self.donors[:8]).astype(self.raw.dtype)
        ).all()

    def as_recorded(self, donors: np.ndarray) -> np.ndarray:
        """Real windows in raw units, under this window's settings."""
        return self.raw + self.scale * (self.reference.standard[donors] - self.window)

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
        fault[self._unsteady(turned)] = FAULT_NAMES.index("steady")
        handicap = self.reference.plausibility.handicap(strain, self.asked.clear)
        rows = np.arange(len(windows))
        measures = measure(changes, self.nearest)
        sizes = size(*measures, self.asked.clear) * handicap
        turning = sizes
        if self.asked.clear:
            turning = size(*measures, False) * self.reference.plausibility.handicap(strain, False)
        judged = fault, handicap, sizes, turning, self.resemblance(changes)
        return Drafts(rows, np.full_like(rows, -1), changes, windows, *measures, *judged)

    def _unsteady(self, windows: np.ndarray) -> np.ndarray:
        """Which take a constant further from its value, or a setting out of its recorded range."""
        fixed = self.reference.fixed
        if not fixed.any():
            return np.zeros(len(windows), bool)
        constant = self.reference.regimes.constant[:, None]
        low, high = (np.where(constant, self.centre, end)[fixed] for end in self.reference.extremes)
        own, values = self.raw[fixed], windows[:, fixed]
        slack = _ROUNDING * np.maximum(np.abs(low), np.abs(high))
        outside = (values < np.minimum(low, own) - slack) | (values > np.maximum(high, own) + slack)
        return outside.any((1, 2))

    def ask(self, drafts: Drafts) -> Trials:
        """Send the first drafts that the budget allows to the model, in one call."""
        if len(drafts) > self.remaining:
            drafts = drafts[: self.remaining]
        trials = self.grade(drafts)
        self.archive.add(trials)
        return trials

    def sound(self, trials: Graded) -> np.ndarray:
        """Which trials are plausible and meet what was asked for."""
        return trials.plausible & (self.progress(trials, self.aim) >= 1)

    def grade(self, drafts: Drafts) -> Trials:
        """Ask the model without remembering the trials. For the gate; methods use `ask`."""
        lead, confidence, score = np.full((3, len(drafts)), np.nan)
        verdict = np.empty(len(drafts), object)
        if len(drafts):
            answers = self._answers(drafts.windows)
            lead, confidence = self.region.lead(answers), self.region.confidence(answers)
            score = score if answers.scores is None else answers.scores
            verdict = np.fromiter(self.region.verdicts(answers), object, len(drafts))
        graded = {"lead": lead, "confidence": confidence, "score": score, "verdict": verdict}
        return Trials(**vars(drafts) | graded)

    def leads(self, windows: np.ndarray) -> np.ndarray:
        """The lead of raw windows that are no candidates. For the gate too."""
        return self.region.lead(self._answers(windows))

    def _answers(self, windows: np.ndarray) -> Answers:
        before = self._model.calls
        answers = self._model(windows)
        self.rows += len(windows)
        self.calls += self._model.calls - before
        self._report("Searching", self.rows, self.budget)
        return answers
