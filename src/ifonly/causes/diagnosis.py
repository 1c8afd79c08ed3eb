"""The answer to "what set this alarm off?", as text, a page and JSON that reads back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import msgspec
import numpy as np

from ifonly.causes.cause import Cause
from ifonly.causes.record import Record, Verdict
from ifonly.models.dynamics.plant import Link
from ifonly.report.blocks import Chart, Section, Table, Text, Tile
from ifonly.report.result import Result
from ifonly.storage import records
from ifonly.storage.files import PathLike
from ifonly.text import against_threshold, counted, joined, number, quantity

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NOT_PROOF = "Links learnt from records are evidence, not proof."
EVIDENCE_NOT_PROOF = (
    f"{NOT_PROOF} A cause that is not measured shows as the first measured channel that it reaches."
)
_LISTED = 12
_SOON = 10  # steps
_THIN = 1000  # rows of history


def thin_history(rows: int) -> Text | None:
    said = f"The links were learnt from only {rows:,} rows, so some are likely missing."
    advice = "Give a longer reference of normal running (--reference)."
    return Text(said, "caution", advice) if rows < _THIN else None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Diagnosis(Result):
    """What set an alarm off, what followed, and the window as it would have been without it.

    Attributes
    ----------
    causes
        The likeliest first; empty where no channel's own behaviour changed.
    verdict, restored_verdict
        What the model says of the window, and of `counterfactual`.
    needed
        The causes without which alone there is no alarm.
    threshold
        A detector's, or None.
    unusual
        The channels that end the window outside their usual range, even without the causes.
    learnt_from
        The rows of normal running from which the links were learnt.
    rows, calls
        The windows that the model was asked about, and in how many batches.
    """

    json_format: ClassVar[str] = "ifonly-diagnosis"
    plots_module: ClassVar[str] = "ifonly.causes.plots"

    causes: tuple[Cause, ...]
    verdict: Verdict
    restored_verdict: Verdict | None
    needed: tuple[str, ...]
    threshold: float | None
    unusual: tuple[str, ...]
    caveat: str
    learnt_from: int
    rows: int
    calls: int
    record: Record
    restored: np.ndarray | None  # (channels, steps) like the record's values
    links: tuple[Link, ...]  # those around the causes
    scores: np.ndarray | None  # (3, n): a step, and the score of the window that ends there, twice

    @classmethod
    def from_json(cls, source: PathLike) -> "Diagnosis":
        """Read what `to_json` wrote, given as text or as the path of a file."""
        return records.read(
            source,
            cls.json_format,
            cls.json_version,
            lambda record: msgspec.convert(record, cls, dec_hook=records.unpacked),
        )

    def _record(self) -> dict[str, Any]:
        fields = msgspec.to_builtins(records.public_fields(self), enc_hook=records.packed)
        return {"status": self.status, "cleared": self.cleared} | fields

    @property
    def status(self) -> Literal["found", "normal", "not found"]:
        """ "found" with a cause. Without one, "normal" if there is no alarm either."""
        return "found" if self.causes else "not found" if self.verdict.alarm else "normal"

    @property
    def counterfactual(self) -> np.ndarray | None:
        """The window without the causes, shaped like the one given; None if there are none."""
        return None if self.restored is None else self.record.as_given(self.restored)

    @property
    def cleared(self) -> bool:
        """Whether the model raises an alarm, and none for `counterfactual`."""
        return bool(
            self.verdict.alarm and self.restored_verdict and not self.restored_verdict.alarm
        )

    @property
    def title(self) -> str:
        return "What set this alarm off"

    @property
    def lead(self) -> str:
        said, score = str(self.verdict), self.verdict.score
        if score is not None and self.threshold is not None:
            said = f"{self.verdict.label} ({against_threshold(score, self.threshold)})"
        return f"{self.record.situation(said)} {self.caveat}".rstrip()

    @property
    def sentence(self) -> str:
        """The causes, what followed, and whether the alarm would have come without them."""
        if not self.causes:
            return self._without_a_cause()
        first, *others = self.causes
        parts = [first.sentence(self.record)]
        if first.rivals:
            parts.append(f"It could as well have begun in {joined(first.rivals, 'or')}.")
        if first.sensor and first.kind not in ("bias", "stuck"):
            parts.append("That looks like a failing sensor.")
        if others:
            parts.append(f"Also, {joined(cause.summary for cause in others)}.")
        them = "it" if len(self.causes) == 1 else "them"
        followers = {one.channel for cause in self.causes for one in cause.followers}
        if count := len(followers - {cause.channel for cause in self.causes}):
            parts.append(f"{counted(count, 'other channel')} followed from {them}.")
        if not self.verdict.alarm:
            return " ".join([*parts, "The model raises no alarm for it."])
        if not self.cleared:
            return " ".join([*parts, f"Taking {them} out does not clear the alarm."])
        if self.needed and len(self.causes) > 1:
            them = f"the change in {self.needed[0]}"
        return " ".join([*parts, f"Without {them}, there would have been no alarm."])

    headline = sentence

    def _without_a_cause(self) -> str:
        calm = "no channel behaved otherwise than its drivers and its own past explain."
        if not self.verdict.alarm:
            return f"There is no alarm, and {calm}"
        if not self.unusual:
            return f"No cause was found: {calm} The alarm may be a false one."
        return (
            f"No cause was found: {calm} {self._outside()}, as after slow wander or wear, or a "
            "change before these readings begin."
        )

    def _outside(self) -> str:
        verb = "stays" if len(self.unusual) == 1 else "stay"
        return f"{joined(self.unusual, most=3)} {verb} outside the usual range"

    def tiles(self) -> Sequence[Tile]:
        if not self.causes or self.restored_verdict is None:
            return []
        first, after = self.causes[0], self.restored_verdict
        unsure = "likely sensor" if first.abrupt else "real or sensor"
        nature = {True: "sensor", False: "real", None: unsure}[first.sensor]
        start = "or earlier" if first.earlier else "before the window" if first.start < 0 else ""
        figure = "" if after.score is None else f"score {number(after.score)}"
        return [
            Tile("Cause", first.channel, f"{first.kind}, {nature}", "bad"),
            Tile("Began", self.record.when(first.start), start),
            Tile("Stuck at" if first.kind == "stuck" else "Size", quantity(first.size, first.unit)),
            Tile("Restored", str(after.label), figure, "caution" if after.alarm else "good"),
        ]

    def sections(self) -> Sequence[Section]:
        signals = Chart("plot_signals")
        scores = None if self.scores is None else Chart("plot_scores")
        said = f"As recorded, {self.verdict}. Restored, {self.restored_verdict}."
        thin = thin_history(self.learnt_from)
        if not self.causes:
            blocks = [thin if self.verdict.alarm else None, signals, scores]
            return [Section("The channels furthest from normal", blocks, printed=True)]
        order = "Each channel against its usual range. A mark shows when the fault reached it."
        restored = "Restored keeps all else that happened, and lets the effects follow the links."
        path = "Arrows are links, with their delays. The fault's path is in colour."
        left = None
        if self.verdict.alarm and not self.cleared and self.unusual:
            why = "as with wear, a cause that is not measured, or a fault too large for the links"
            left = Text(f"Even when restored, {self._outside()}, {why}.", "caution")
        return [
            *(self._section(cause) for cause in self.causes),
            Section("The order in which channels left normal", [Chart("plot_order", order)]),
            Section(
                "The path through the plant",
                [Chart("plot_path", path), Text(EVIDENCE_NOT_PROOF, "note"), thin],
                printed=True,
            ),
            Section("Recorded and restored", [Chart("plot_signals", restored)]),
            Section("What the model says", [scores or Text(said), left], printed=bool(left)),
        ]

    def _section(self, cause: Cause) -> Section:
        record = self.record
        rows = [
            (
                one.channel,
                one.driver,
                record.after(one.delay),
                ("+" if one.change > 0 else "") + quantity(one.change, record.unit(one.channel)),
            )
            for one in cause.followers[:_LISTED]
        ]
        more = len(cause.followers) - len(rows)
        remarks, first = cause.remarks(), self.causes[0]
        if cause is not first:
            remarks.insert(0, cause.sentence(record))
        if cause is not first and 0 <= cause.start - first.start <= _SOON:
            remarks.append(
                f"It began with {first.channel} or soon after, so it may be an effect of that, "
                "through a link that normal running does not show."
            )
        blocks = [
            Text(" ".join(remarks)),
            Table(["followed", "through", "after", "by up to"], rows, 2) if rows else None,
            Text(f"And {more} more.", "muted") if more else None,
        ]
        return Section(cause.summary, blocks, printed=True)

    def plot(self, ax: Any = None) -> "Figure":
        """The recorded and restored signals of the causes and their followers."""
        return self.draw(Chart("plot_signals"), ax=ax)
