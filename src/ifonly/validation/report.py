"""What every audit's result shares: findings, and one summary shown as text, JSON or a page."""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import pandas as pd

from ifonly.storage.files import PathLike
from ifonly.storage.records import as_json
from ifonly.text import text_table
from ifonly.validation.skill import Skill, signed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
SEVERITIES = ("bad", "caution", "note")


@dataclass(frozen=True)
class Finding:
    """Something wrong, with its evidence, and what to do. `kind` is a fixed word for programs."""

    kind: str
    severity: Literal["bad", "caution", "note"]
    evidence: str
    advice: str

    def __str__(self) -> str:
        return f"{self.evidence} {self.advice}"


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """Sorted by severity, and otherwise as they came."""
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))


def verdict(skill: Skill, rival: str) -> str:
    """How a model stands against `rival`, as a clause."""
    if skill.proven:
        return f"beats {rival}"
    return f"does worse than {rival}" if skill.high < 0 else f"is not clearly better than {rival}"


class Tile(NamedTuple):
    """One figure at the top of a page."""

    label: str
    value: str
    note: str = ""
    tone: str = ""


def skill_tile(skill: Skill, doubted: bool = False) -> Tile:
    """The skill with its interval, in green only if it is proven and not `doubted`."""
    tone = "good" if skill.proven and not doubted else "bad" if skill.high < 0 else "caution"
    return Tile("Skill", signed(skill.value), f"{signed(skill.low)} to {signed(skill.high)}", tone)


class Section(NamedTuple):
    """A part of a page. The cells of `table` are text, and its index is the first column."""

    title: str
    text: str
    figure: "Figure | None" = None
    table: pd.DataFrame | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Report(ABC):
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

    @property
    @abstractmethod
    def headline(self) -> str:
        """The answer in a sentence."""

    @abstractmethod
    def plot(self, ax: Any = None) -> "Figure":
        """Draw how the model did over time."""

    @abstractmethod
    def _tiles(self) -> list[Tile]: ...

    @abstractmethod
    def _sections(self) -> list[Section]: ...

    @abstractmethod
    def _details(self) -> dict[str, Any]: ...

    def __str__(self) -> str:
        rows = text_table([tile[:3] for tile in self._tiles()], right=[1])
        found = [
            textwrap.fill(
                f"{place}. {finding}", 100, subsequent_indent="   ", break_on_hyphens=False
            )
            for place, finding in enumerate(self.findings, 1)
        ]
        headline = textwrap.fill(self.headline, 100, break_on_hyphens=False)
        parts = [[headline], rows, found or ["Nothing wrong was found."], self.notes]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.headline}>"

    def to_json(self, path: PathLike | None = None) -> str:
        """All but the single predictions as JSON, also written to `path` if one is given."""
        summary = {
            "headline": self.headline,
            "skill": self.skill,
            "test": asdict(self.test) | {"proven": self.test.proven},
            "baseline": self.baseline,
            "scores": self.scores,
            "findings": self.findings,
            "notes": self.notes,
            "over_time": self.over_time,
        }
        return as_json("ifonly-audit", FORMAT_VERSION, summary | self._details(), path, indent=2)

    def to_html(self, path: PathLike | None = None) -> str:
        """One offline page, also written to `path` if one is given."""
        from ifonly.report.html import render
        from ifonly.report.theme import svg

        parts = {"tiles": self._tiles(), "sections": self._sections(), "svg": svg}
        return render("ifonly.validation", "audit.html", path, report=self, **parts)

    def _repr_html_(self) -> str:
        from ifonly.report.html import notebook_frame

        return notebook_frame(self.to_html())
