"""One explanation: its front, edits and scores, or why nothing was found."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ifonly.counterfactuals.result import json_format
from ifonly.counterfactuals.result.case import Case
from ifonly.counterfactuals.result.clearance import Clearance
from ifonly.counterfactuals.result.counterfactual import FAULTS, Counterfactual, Scores
from ifonly.counterfactuals.result.edits import Edit
from ifonly.report.blocks import Chart, Section, Table, Text, Tile
from ifonly.report.result import Result
from ifonly.storage.files import PathLike
from ifonly.storage.records import public_fields
from ifonly.text import counted, number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PANELS = 6
_LISTED_CHANNELS = 5
_CHECK_NAMES = {
    "seams": "Steps and kinks between samples",
    "shapes": "Short shapes within each channel",
    "agreement": "Agreement between channels",
    "course": "Course of the whole window",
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
        return self.best.sentence if self.best else str(self.reason)

    def plot(self, ax: Any = None) -> "Figure":
        """Original against counterfactual, with the edits shaded and the normal range behind."""
        return self.draw(Chart("plot_answer"), ax=ax)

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
        if self.best is None:
            return []
        case, scores = self.case, self.best.scores
        where = f"in {len(self.best.channels)} of {counted(len(case.channels), 'channel')}"
        recorded = f"of real windows; as recorded, {case.strangeness:.0%}"
        nearest = "of that to the nearest real window on target"
        return [
            Tile("After the edit", self.best.says, "the model was asked again", "good"),
            Tile("Samples changed", f"{scores.changed:.1%}", where),
            Tile("Distance", f"{scores.distance:.0%}", nearest),
            Tile("Stranger than", f"{scores.strangeness:.0%}", recorded),
        ]

    def sections(self) -> list[Section]:
        sections = [self._change(), self._alternatives(), self._blind_spot(), self._donor()]
        if self.best:
            sections += [self._front(), self._believability(self.best.scores)]
        search = Text(
            f"Method {self.method}; {counted(self.rows, 'model row')} in "
            f"{counted(self.calls, 'call')}. A counterfactual shows what the model responds to. "
            "It does not prove a physical cause.",
            "muted",
        )
        return [*filter(None, sections), Section("The search", [search])]

    def _change(self) -> Section:
        case, best = self.case, self.best
        caption = "The grey range holds 90% of the real windows on target."
        caption = "" if case.normal is None else caption
        if best is None:
            return Section("The window", [Chart("plot_answer", caption)])
        if (hidden := len(best.channels) - MOST_PANELS) > 0:
            caption += f" The table has {counted(hidden, 'more edited channel')}."
        forecast = not case.goal.is_class and len(case.verdict) > 1
        charts = [Chart("plot_answer", caption), Chart("plot_outputs") if forecast else None]
        words = [Text(words, "note") for words in best.words]
        return Section("The change", [*charts, best.edit_table(), *words], printed=True)

    def _alternatives(self) -> Section | None:
        blocks: list[Text | Chart] = []
        for title, member in (("The smallest edit", self.smallest), ("A firmer edit", self.firm)):
            if member and member is not self.best:
                caption = (
                    f"It changes {member.scores.changed:.1%} of the samples, "
                    f"at a distance of {member.scores.distance:.0%}."
                )
                blocks += (
                    Text(f"{title}: {member.sentence}"),
                    Chart("plot_edit", caption, of=member),
                )
        return Section("An alternative", blocks, printed=True) if blocks else None

    def _blind_spot(self) -> Section | None:
        if (spot := self.blind_spot) is None:
            return None
        warning = (
            f"Blind spot: this edit turns the verdict, but {FAULTS[str(spot.scores.fault)]}. "
            "It tells of the model, not of the machine."
        )
        blocks = Text(warning, "caution"), Text(spot.sentence), Chart("plot_edit", of=spot)
        return Section("A blind spot of the model", blocks, printed=True)

    def _donor(self) -> Section | None:
        if self.donor is None:
            return None
        caption = (
            f"{self.donor_name}, drawn on this window's time axis. "
            "A borrowed stretch may be shifted, filtered or weakened to fit."
        )
        return Section("The real window that it borrowed most from", [Chart("plot_donor", caption)])

    def _front(self) -> Section:
        rows = []
        for place, member in enumerate(self.members, start=1):
            scores, channels = member.scores, member.channels
            rows.append(
                (
                    Text(f"{place} answer", "good") if member is self.best else place,
                    ", ".join(channels[:_LISTED_CHANNELS])
                    + " …" * (len(channels) > _LISTED_CHANNELS),
                    member.says,
                    f"{scores.changed:.1%}",
                    f"{scores.distance:.0%}",
                    scores.segments,
                    f"{scores.strangeness:.0%}",
                )
            )
        figures = "Changed", "Distance", "Segments", "Stranger than"
        table = Table(("", "Channels", "The model says", *figures), rows, len(figures))
        caption = "Changing more buys a shorter distance or a firmer verdict. Blue is the answer."
        return Section("Other edits that work", [Chart("plot_front", caption), table])

    def _believability(self, scores: Scores) -> Section:
        about = (
            "Each check ranks the edited window among real ones that were held out from the "
            "comparison. No edited place is stranger than 99% of them, unless it already was."
        )
        rows = [
            (_CHECK_NAMES[k], f"{rank:.0%} of real windows") for k, rank in scores.checks.items()
        ]
        for name, value in scores.extra.items():
            rows.append((f"{name.replace('_', ' ').capitalize()} ({self.method})", number(value)))
        table = Table(("Check", "Stranger than"), rows, 1)
        return Section("How believable it is", [Text(about, "muted"), table])
