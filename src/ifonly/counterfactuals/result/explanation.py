"""The record of one explanation: its front, edits and scores, or why nothing was found."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ifonly.counterfactuals.goals import Band
from ifonly.counterfactuals.result.case import Case
from ifonly.counterfactuals.result.edits import Edit, find_edits
from ifonly.storage.files import PathLike, delivered

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_CLAUSES = 3
_ENOUGH_SHARE = 0.8
FAULTS = {
    "seams": "it jumps or bends more sharply than real signals do",
    "shapes": "it has a shape that the sensor never made",
    "agreement": "its channels contradict each other",
    "course": "its course over the window is unlike any real one",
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

    @property
    def plausible(self) -> bool:
        return self.fault is None


@dataclass(frozen=True, eq=False, repr=False)
class Counterfactual:
    """One edited window: a member of the front, or a blind spot."""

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
        return find_edits(self.case, self.window, self.weights)

    @property
    def sentence(self) -> str:
        """The edit in words, led by the few stretches that matter."""
        shares = np.cumsum([edit.share for edit in self.edits])
        told = min(_MOST_CLAUSES, int(np.searchsorted(shares, _ENOUGH_SHARE)) + 1)
        told += len(self.edits) == told + 1 and told < _MOST_CLAUSES
        *firsts, last = [edit.clause for edit in self.edits[:told]] or ["nothing changed"]
        change = f"{', '.join(firsts)} and {last}" if firsts else last
        if rest := self.edits[told:]:
            names = list(dict.fromkeys(edit.channel for edit in rest))
            where = " and ".join(names) if len(names) < 3 else f"{len(names)} channels"
            change += f", with {len(rest)} lesser edit{'s' * (len(rest) > 1)} in {where}"
        answer = self.case.says(self.verdict, self.scores.confidence if self.scores.valid else None)
        if isinstance(self.case.target, Band):
            answer += f" instead of {self.case.says(self.case.verdict, None)}"
        return f"Had {change}, the model would have said {answer}."

    def table(self) -> pd.DataFrame:
        """The edits, one to a row."""
        columns = [name for name in Edit.__dataclass_fields__ if name not in ("clause", "shown")]
        return pd.DataFrame([vars(edit) for edit in self.edits], columns=columns)

    def plot(self, ax: Any = None) -> "Figure":
        """Original against counterfactual, with the edits shaded and the normal range behind."""
        from ifonly.counterfactuals.result.plots import plot_signals

        return plot_signals(self.case, self, ax)

    def __repr__(self) -> str:
        return self.sentence


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """What `Explainer.explain` returns. "Not found" is a result too: see `found` and `reason`.

    Attributes
    ----------
    best
        The pick from the front: the smallest edit that meets what was asked for.
    front
        Edits that trade the share changed against distance and confidence, smallest first. Each
        is plausible, obeys the constraints and meets what was asked for.
    smallest, firm
        The smallest edit that turns the verdict at all, and the smallest with a confidence of 0.9
        or the one asked for. `best` is one of the two.
    blind_spot
        A much smaller edit that turns the verdict but that no real signal would show.
    donor, donor_name
        The real window that `best` borrowed most from, as (channels, time).
    status
        "found", "not found", or "already" where the window needs no edit.
    rows, calls
        What the search asked of the model.
    """

    case: Case
    method: str
    rows: int
    calls: int
    status: str
    reason: str | None = None
    best: Counterfactual | None = None
    front: tuple[Counterfactual, ...] = ()
    smallest: Counterfactual | None = None
    firm: Counterfactual | None = None
    blind_spot: Counterfactual | None = None
    donor: np.ndarray | None = None
    donor_name: str = ""

    @property
    def found(self) -> bool:
        """Whether there is an answer. If not, `reason` says why."""
        return self.best is not None

    @property
    def counterfactual(self) -> np.ndarray | None:
        """The answer in the shape, layout and dtype of the window; other samples are untouched."""
        return self.best.counterfactual if self.best else None

    @property
    def edits(self) -> tuple[Edit, ...]:
        """The answer's changed stretches, most important first."""
        return self.best.edits if self.best else ()

    @property
    def scores(self) -> Scores | None:
        """The answer's scores."""
        return self.best.scores if self.best else None

    @property
    def sentence(self) -> str:
        """The answer in words, or why there is none."""
        return self.best.sentence if self.best else str(self.reason)

    def plot(self, ax: Any = None) -> "Figure":
        """Original against counterfactual, with the edits shaded and the normal range behind."""
        from ifonly.counterfactuals.result.plots import plot_signals

        return plot_signals(self.case, self.best, ax)

    def to_html(self, path: PathLike | None = None) -> str:
        """One offline page, also written to `path` if one is given."""
        from ifonly.counterfactuals.result.presentation import page

        return page(self, path)

    def to_json(self, path: PathLike | None = None) -> str:
        """Versioned JSON that `from_json` loads back, also written to `path` if one is given."""
        from ifonly.counterfactuals.result.storage import dump

        return delivered(dump(self), path)

    @staticmethod
    def from_json(source: PathLike) -> "Explanation":
        """Load what `to_json` gave: the text itself, or the path of a file."""
        from ifonly.counterfactuals.result.storage import load

        return load(source)

    def __str__(self) -> str:
        from ifonly.counterfactuals.result.presentation import text

        return text(self)

    def __repr__(self) -> str:
        return f"Explanation({self.sentence!r})"

    def _repr_html_(self) -> str:
        from ifonly.report.html import notebook_frame

        return notebook_frame(self.to_html(), height=1000)
