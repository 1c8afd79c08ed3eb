"""What the results of all audits share: a skill, findings and notes."""

import textwrap
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from ifonly.data.clock import show_time
from ifonly.errors import IfonlyError, match_name
from ifonly.report.blocks import Chart, Section, Table, Text, Tile, Tone
from ifonly.report.result import Result
from ifonly.storage.records import public_fields
from ifonly.text import joined
from ifonly.validation.breaks import SMALLEST_RATIO, Break, Sensitivity
from ifonly.validation.findings import KINDS, SEVERITIES, Finding, present_break, times_as_large
from ifonly.validation.present import Present
from ifonly.validation.skill import Skill, signed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OVERVIEW = Chart("overview")
MOST_ROWS_SHOWN = 8


class Gate:
    """What any audit's findings mean to a pipeline and to a terminal."""

    if TYPE_CHECKING:

        @property
        def findings(self) -> Sequence[Finding]: ...

    def failures(
        self, fail_on: str | Iterable[str] | None = None, fail_under: float | None = None
    ) -> list[str]:
        """Why the model should not pass a gate, in sentences. Empty if it should.

        Parameters
        ----------
        fail_on
            Kinds of finding, such as "leak"; a severity, which takes in worse ones; or "none".
            By default any bad finding fails, but `fail_under` alone judges a lack of skill.
        fail_under
            The least skill that passes.
        """
        named, skill = checked_gate(fail_on, fail_under), getattr(self, "skill", None)
        if fail_under is not None and skill is None:
            raise IfonlyError(
                "Normal running alone shows no skill. Give --label, or use --fail-on."
            )
        worst = max((SEVERITIES.index(name) for name in named if name in SEVERITIES), default=-1)
        spared = "no_skill" if fail_on is None and fail_under is not None else None
        failed = [
            f"{finding.kind}: {finding.evidence}"
            for finding in self.findings
            if finding.kind in named
            or (SEVERITIES.index(finding.severity) <= worst and finding.kind != spared)
        ]
        if fail_under is not None and skill is not None and not skill >= fail_under:
            failed.append(f"The skill of {skill:.4g} is under {fail_under:g}.")
        return failed

    def wrapped(self, width: int = 100) -> str:
        """The text, with sentences broken to fit `width`. Tables stay as they are."""
        return "\n".join(
            line
            if line.startswith(" ")
            else textwrap.fill(
                line,
                width,
                subsequent_indent=" " * (line.find(" ") + 1) if line[:1].isdigit() else "",
                break_long_words=False,
                break_on_hyphens=False,
            )
            for line in str(self).splitlines()
        )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AuditResult(Gate, Result):
    """The result of an audit.

    Attributes
    ----------
    test
        The skill with its 95% interval and the Diebold-Mariano p-value.
    baseline
        The naive rule that the skill is measured against.
    scores
        Other measures of accuracy, by name.
    over_time
        The skill in moving stretches, each dated by its end, with the columns skill, low and high.
    predictions
        One row for each thing that was predicted.
    findings
        What is wrong, worst first.
    notes
        What was left out or assumed.
    step
        What a step of the data is called, such as "week".
    """

    json_format = "ifonly-audit"
    title = "Audit"

    test: Skill
    baseline: str
    scores: dict[str, float]
    over_time: pd.DataFrame
    predictions: pd.DataFrame
    findings: Sequence[Finding] = ()
    notes: Sequence[str] = ()
    step: str = "step"

    @property
    def skill(self) -> float:
        """One minus the model's loss over the best naive rule's, out of sample."""
        return self.test.value

    def plot(self, ax: Any = None) -> "Figure":
        """Draw how the model did over time: the first figure of its page."""
        return self.draw(OVERVIEW, ax=ax)

    def with_findings(self, findings: Iterable[Finding]) -> Self:
        ordered = sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))
        return replace(self, findings=ordered)

    def sections(self) -> list[Section]:
        found = [
            Text(f"{place}. {finding.evidence}", finding.severity, finding.advice)
            for place, finding in enumerate(self.findings, 1)
        ]
        notes = [Text(note, "muted") for note in self.notes]
        return [
            Section("Findings", found or [Text("Nothing wrong was found.", "good")], printed=True),
            *self._evidence(),
            *([Section("About the data", notes, printed=True)] if notes else []),
        ]

    @abstractmethod
    def _evidence(self) -> Iterable[Section]:
        """The sections that are this kind of audit's own."""

    @property
    def _has_stopped(self) -> bool:
        return any(finding.kind == "stopped" for finding in self.findings)

    def _skill_tile(self, test: Skill | None = None, label: str = "Skill") -> Tile:
        """A skill with its interval, in green only if it is proven and nothing is badly wrong."""
        test = test or self.test
        doubted = any(finding.severity == "bad" for finding in self.findings)
        tone: Tone = "bad" if test.high < 0 else "caution" if doubted or not test.proven else "good"
        return Tile(label, signed(test.value), f"{signed(test.low)} to {signed(test.high)}", tone)

    def _record(self) -> dict[str, Any]:
        """Every attribute but those that have a row for each prediction."""
        test = asdict(self.test) | {"proven": self.test.proven}
        record = {"skill": self.skill} | public_fields(self) | {"test": test}
        by_row = ("predictions", "naive", "lag_pairs")
        return {name: value for name, value in record.items() if name not in by_row}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TracedResult(AuditResult):
    """An audit that follows a model's errors through time. It has all of `AuditResult`.

    Attributes
    ----------
    present
        Its `state` at the end ("steady", "worse", "stopped" or "recovered"), `since` when, and its
        `skill` since then.
    breaks
        Each has a `time`, a `kind`, the mean error `before` and `after`, and `reasons`.
    sensitivity
        How small a break could have been seen; None if none was looked for.
    """

    present: Present
    breaks: list[Break]
    sensitivity: Sensitivity | None

    @property
    def _since(self) -> str:
        """When the present state began, as "2024-05-01" or "cycle 341"."""
        since = self.present.since
        is_count = isinstance(since, Real) and self.step != "step"
        return f"{self.step} {show_time(since)}" if is_count else show_time(since)

    def _verdict(self, model: str, task: str) -> str:
        """The present state in a sentence or two, where `task` is such as "predicting y"."""
        now, since = self.present, self._since
        if not now.has_declined:
            if now.state == "recovered":
                answer = f"now beats {self.baseline} at {task}: since {since}"
                return f"{model} {answer} its skill is {now.skill}."
            answer = f"{self.test.verdict(self.baseline)} at {task}"
            return f"{model} {answer}: its skill is {self.test}.{self._noisier()}"
        grown = f"its errors are {times_as_large(now.growth)}, and " if now.growth > 1.1 else ""
        return (
            f"{model} has {'stopped working' if now.state == 'stopped' else 'become worse'} at "
            f"{task}: since {since} {grown}its skill against {self.baseline} is "
            f"{signed(now.skill.value)}, where it was {signed(now.before.value)}."
        ) + self._why()

    def _noisier(self) -> str:
        last = self.breaks[-1] if self.breaks else None
        if last is None or not self.test.proven or not last.after > SMALLEST_RATIO * last.before:
            return ""
        larger = times_as_large(last.after / last.before)
        return f" Since {show_time(last.time)} its errors are {larger}."

    def _why(self) -> str:
        cause = present_break(self.present, self.breaks)
        why = joined(reason.summary for reason in cause.reasons) if cause else ""
        return f" The likely reason: {why}." if why else ""

    def _skill_tiles(self) -> list[Tile]:
        now = self.present
        tile = self._skill_tile(now.skill, f"Skill since {self._since}")
        whole = self._skill_tile(label="Skill overall")
        if now.state == "steady":  # a short stretch that proves nothing is no cause for alarm
            lately = tile._replace(tone="bad" if now.skill.high < 0 else "")
            return [whole, lately] if self.sensitivity else [whole]
        tones: dict[str, Tone] = {"stopped": "bad", "worse": "caution"}
        return [tile._replace(tone=tones.get(now.state, tile.tone)), whole._replace(tone="")]

    def _when_it_worked(self, loss: str) -> Section:
        text = (
            f"Skill is the share of the {loss} of {self.baseline} that the model removes: 0 is no "
            "better than doing nothing, and 1 is perfect. Each point looks back over the stretch "
            "that ends there, and the band is its 95% interval."
        )
        if dates := ", ".join(show_time(found.time) for found in self.breaks):
            text += f" Dashed lines mark breaks: {dates}."
        return Section("When it worked", [Text(text), OVERVIEW])

    def sections(self) -> list[Section]:
        found, *rest = super().sections()
        seen = Text(self.sensitivity.sentence(self.step), "muted") if self.sensitivity else None
        return [replace(found, blocks=[*found.blocks, seen]), *rest]


def checked_gate(fail_on: str | Iterable[str] | None, fail_under: float | None) -> list[str]:
    """The kinds and severities in `fail_on`, which may be one text with commas."""
    if fail_under is not None and not fail_under <= 1:
        raise IfonlyError(f"--fail-under is {fail_under}, but skill is at most 1. Give less.")
    names = "bad" if fail_on is None else fail_on
    choices = ["none", *SEVERITIES, *KINDS]
    return [
        choices[match_name(name.replace("-", "_"), choices, "finding to fail on")]
        for name in (names.split(",") if isinstance(names, str) else names)
    ]


def figures(cells: pd.DataFrame) -> Table | Section:
    """A table of worded cells, folded away if it is long."""
    table = Table.of(cells)
    return Section("The figures", [table], folded=True) if len(cells) > MOST_ROWS_SHOWN else table


def stated(**values: Any) -> dict[str, Any]:
    """Those that are not None."""
    return {name: value for name, value in values.items() if value is not None}
