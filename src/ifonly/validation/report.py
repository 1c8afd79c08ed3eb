"""What the results of all audits share: a skill, findings and notes."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from ifonly.report.blocks import Chart, Section, Table, Text, Tile, Tone
from ifonly.report.result import Result
from ifonly.storage.records import public_fields
from ifonly.validation.findings import SEVERITIES, Finding
from ifonly.validation.skill import Skill, signed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OVERVIEW = Chart("overview")
MOST_ROWS_SHOWN = 8


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AuditResult(Result):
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
        The skill in moving stretches, with the columns skill, low and high.
    predictions
        One row for each thing that was predicted.
    findings
        What is wrong, worst first.
    notes
        What was left out or assumed.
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

    def _skill_tile(self, doubted: bool = False) -> Tile:
        """The skill with its interval, in green only if it is proven and not `doubted`."""
        test = self.test
        tone: Tone = "bad" if test.high < 0 else "caution" if doubted or not test.proven else "good"
        return Tile("Skill", signed(test.value), f"{signed(test.low)} to {signed(test.high)}", tone)

    def _record(self) -> dict[str, Any]:
        """Every attribute but those that have a row for each prediction."""
        test = asdict(self.test) | {"proven": self.test.proven}
        record = {"skill": self.skill} | public_fields(self) | {"test": test}
        by_row = ("predictions", "naive", "lag_pairs")
        return {name: value for name, value in record.items() if name not in by_row}


def figures(cells: pd.DataFrame) -> Table | Section:
    """A table of worded cells, folded away if it is long."""
    table = Table.of(cells)
    return Section("The figures", [table], folded=True) if len(cells) > MOST_ROWS_SHOWN else table


def stated(**values: Any) -> dict[str, Any]:
    """Those that are not None."""
    return {name: value for name, value in values.items() if value is not None}
