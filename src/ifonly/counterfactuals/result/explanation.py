"""One explanation: its front, edits and scores, or why nothing was found."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from ifonly.counterfactuals.result import json_format
from ifonly.counterfactuals.result.case import Case
from ifonly.counterfactuals.result.clearance import Clearance
from ifonly.counterfactuals.result.counterfactual import Counterfactual, Scores
from ifonly.counterfactuals.result.edits import Edit
from ifonly.report.blocks import Chart, Section, Tile
from ifonly.report.result import Result
from ifonly.storage.files import PathLike
from ifonly.storage.records import public_fields

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PAGE = "ifonly.counterfactuals.result.page"  # named, as the plots are: it takes an Explanation
_SHORTFALLS: dict[Any, str] = {
    "constraints": "no edit within the constraints clears the alarm",
    "search": "the search found no edit that clears the alarm",
}
_BAND_SHORTFALLS: dict[Any, str] = {
    "constraints": "the constraints allow no edit that makes the window an ordinary one there",
    "search": "the search found no edit that makes the window an ordinary one there",
}


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Result):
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
    clearance
        Whether `best` clears the alarm or only turns the verdict, and why.
    blind_spot
        A much smaller edit that turns the verdict but that no real signal would show.
    donor, donor_name
        The real window that `best` borrowed most from, as (channels, time).
    status
        "found", "not found", or "already" where the window needs no edit.
    rows, calls
        What the search asked of the model.
    """

    json_version = json_format.VERSION
    json_format = json_format.FORMAT
    plots_module = Counterfactual.plots_module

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
    aim: str = "smallest"  # as asked: "clear" or "smallest"
    clearance: Clearance | None = None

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
        if self.best is None:
            return str(self.reason)
        shortfall = self.clearance and self.clearance.shortfall
        if shortfall not in _SHORTFALLS:
            return self.best.sentence
        if self.case.goal.is_class:
            return f"{self.best.sentence} That only turns the verdict: {_SHORTFALLS[shortfall]}."
        return f"{self.best.sentence} That only reaches the band: {_BAND_SHORTFALLS[shortfall]}."

    def plot(self, ax: Any = None) -> "Figure":
        """Original against counterfactual, with the edits shaded and the normal range behind."""
        return self.draw(Chart("plot_answer"), ax=ax)

    def plot_spectra(self, ax: Any = None, channel: str | None = None) -> "Figure":
        """A vibrating channel's spectrum and envelope spectrum, before and after the edit."""
        return self.draw(Chart("plot_spectra"), ax=ax, channel=channel)

    @classmethod
    def from_json(cls, source: PathLike) -> "Explanation":
        """Load what `to_json` gave: the text itself, or the path of a file."""
        return cls(**json_format.decode(source))

    def _record(self) -> dict[str, Any]:
        # These are for other programs. Loading works them out again.
        told = {name: getattr(self, name) for name in ("found", "sentence", "edits", "scores")}
        return told | json_format.encode(public_fields(self))

    @property
    def members(self) -> list[Counterfactual]:
        """The front with the smallest and the firm edit, in the order that the page numbers."""
        members = dict.fromkeys(filter(None, (*self.front, self.smallest, self.firm)))
        return sorted(members, key=lambda member: (member.scores.changed, member.scores.distance))

    @property
    def headline(self) -> str:
        return self.sentence

    @property
    def title(self) -> str:
        return self.case.name or "Counterfactual"

    @property
    def lead(self) -> str:
        told = self.status == "already" or (
            self.case.unjudged and self.case.unjudged in self.sentence
        )
        return "" if told else self.case.situation

    def tiles(self) -> list[Tile]:
        return import_module(_PAGE).tiles(self)

    def sections(self) -> list[Section]:
        return import_module(_PAGE).sections(self)
