"""One edited window, with its scores and its sentence."""

from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ifonly.counterfactuals.result.case import Case
from ifonly.counterfactuals.result.edits import Edit, find_edits
from ifonly.counterfactuals.result.story import Movement, condition, find_movement
from ifonly.counterfactuals.result.vibration import Finding, findings
from ifonly.report.blocks import Table
from ifonly.text import percent

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FAULTS = {
    "seams": "it jumps or bends more sharply than real signals do",
    "shapes": "it has a shape that the sensor never made",
    "agreement": "its channels contradict each other",
    "course": "its course over the window is unlike any real one",
    "steady": "it takes a steady channel to a value that it never had",
}


@dataclass(frozen=True)
class Scores:
    """How small, firm and believable one counterfactual is.

    Attributes
    ----------
    changed
        The share of samples changed.
    distance
        The distance moved, over the distance to the nearest real window that reaches the goal.
    segments
        Unbroken runs of changed samples, over all channels.
    confidence
        The model's probability for the target, or None where it gives none.
    valid
        Whether the model's answer reaches the goal.
    fault
        The plausibility check that the edit fails, or None.
    strangeness, checks
        The share of held-out real windows that are less strange: overall, and by check.
    extra
        What only the method knows, such as a surrogate's fidelity.
    score
        A detector's own score, or None.
    """

    changed: float
    distance: float
    segments: int
    confidence: float | None
    valid: bool
    fault: str | None
    strangeness: float
    checks: dict[str, float]
    extra: dict[str, float] = field(default_factory=dict)
    score: float | None = None

    @property
    def plausible(self) -> bool:
        return self.fault is None


@dataclass(frozen=True, eq=False, repr=False)
class Counterfactual:
    """One edited window: a member of the front, or a blind spot."""

    plots_module = "ifonly.counterfactuals.result.plots"

    case: Case
    window: np.ndarray  # (channels, time)
    verdict: Any  # the model's class; for a Band, its outputs
    scores: Scores
    weights: np.ndarray | None = None  # each channel's share of the effect, where it was measured
    words: tuple[str, ...] = ()  # the method's own account of the edit

    @property
    def counterfactual(self) -> np.ndarray:
        """The edited window in the shape, layout and dtype of the original."""
        return self.case.as_given(self.window)

    @cached_property
    def edits(self) -> tuple[Edit, ...]:
        """The changed stretches, most important first."""
        return find_edits(self.case, self.window, self.weights, self.findings)

    @cached_property
    def findings(self) -> dict[int, Finding]:
        """By channel, the train of impacts or the line that the edit is about."""
        return findings(self.case, self.window)

    @cached_property
    def movement(self) -> Movement | None:
        """The channels that shift together, if that is most of the edit."""
        return find_movement(self.case, self.window, self.edits)

    @property
    def channels(self) -> list[str]:
        """The edited channels, most important first."""
        moved = np.square(self.case.offsets(self.window)).sum(1)
        ranked = np.argsort(-(moved if self.weights is None else self.weights), kind="stable")
        return [self.case.channels[channel] for channel in ranked if moved[channel]]

    @property
    def says(self) -> str:
        """The model's answer in a few words."""
        confidence = self.scores.confidence if self.scores.valid else None
        return self.case.says(self.verdict, confidence, self.scores.score)

    @property
    def sentence(self) -> str:
        """The edit in words, led by what matters."""
        case, answer = self.case, self.says
        if not case.goal.is_class:
            answer = f"{case.goal.says(self.verdict)} instead of {case.goal.says(case.verdict)}"
        change = condition(case, self.edits, self.movement)
        return f"Had {change}, the model would have said {answer}."

    def table(self) -> pd.DataFrame:
        """The edits, one to a row."""
        columns = [name for name in Edit.__dataclass_fields__ if name not in ("clause", "shown")]
        return pd.DataFrame([vars(edit) for edit in self.edits], columns=columns)

    def edit_table(self) -> Table:
        """The edits in words, one to a row."""
        rows = []
        for edit in self.edits:
            when = edit.when.removeprefix("in ").removeprefix("at ")
            share = percent(edit.share)
            rows.append((edit.channel, when, edit.kind, edit.measure, *edit.shown, share))
        figures = "Recorded", "Counterfactual", "Share of effect"
        return Table(("Channel", "When", "Kind", "Measure", *figures), rows, len(figures))

    def plot(self, ax: Any = None) -> "Figure":
        """Original against counterfactual, with the edits shaded and the normal range behind."""
        return import_module(self.plots_module).plot_edit(self, ax)

    def __repr__(self) -> str:
        return self.sentence
