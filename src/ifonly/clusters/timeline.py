"""One unit's life among the real ones."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from ifonly.clusters.explanation import ClusterExplanation, moment
from ifonly.clusters.rule import Rule
from ifonly.clusters.trajectory import Onset, turns
from ifonly.data.clock import show_time
from ifonly.data.unjudged import Unjudged
from ifonly.data.windows import Windows
from ifonly.models.card import Label
from ifonly.report.blocks import Chart, Section, Table, Text, Tile
from ifonly.report.html import fragment
from ifonly.report.result import Result
from ifonly.storage import records
from ifonly.text import against_threshold, counted, joined, number, percent, quoted_class

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PHASES = 12


@dataclass(frozen=True)
class Phase:
    """The windows of a life, by position, that one rule explains. They may have gaps."""

    rule: Rule
    windows: tuple[int, ...]
    span: str


@dataclass(frozen=True, eq=False, repr=False)
class Timeline(Result):
    """What `ClusterExplainer.timeline` found.

    Attributes
    ----------
    alarm
        The position of the window at which the first lasting alarm begins, or None.
    table
        A row for each window: time, verdict, the probability of `healthy`, target, the factual and
        counterfactual cluster with its distance and purity, and its position in `rules`. A
        detector has a score in place of the probability.
    threshold
        A detector's; otherwise None.
    examined
        The positions of the windows whose target, clusters and rule were worked out: all, or a
        sample of a life of more than 5,000.
    rules
        The rules that hold at some time, in order of first use, each as at its first window.
    onset
        When the rule at the alarm came to be met, and by which cuts; None if that is not known.
    explanation, edit
        The real examples at the alarm, or else at the last window; the `Explanation` that clears
        the alarm, if `edit` was given.
    """

    json_format = "ifonly-timeline"
    plots_module = "ifonly.clusters.timeline_plot"

    healthy: Label
    alarm: int | None
    table: pd.DataFrame
    examined: np.ndarray
    rules: tuple[Rule, ...]
    explanation: ClusterExplanation
    edit: Any
    _life: Windows
    threshold: float | None = None
    onset: Onset | None = None

    @property
    def unit(self) -> str:
        """Such as "engine 24"."""
        life = self._life
        return "this unit" if life.unit_ids is None else f"{life.unit_name} {life.unit_ids[0]}"

    @cached_property
    def alarms(self) -> np.ndarray:
        """Whether the verdict on each window is other than `healthy`."""
        return (self.table["verdict"] != self.healthy).to_numpy()

    @property
    def unjudged(self) -> Unjudged | None:
        """Why the unit's latest rows end no window, if they do not."""
        return self._life.overtaken

    @property
    def coverage(self) -> str:
        """Sentences on what was bridged, and on the rows within the life that no window holds."""
        life, notes = self._life, []
        if bridged := int(life.bridged.sum()):
            notes.append(f"In {counted(bridged, 'window')}, brief holes hold the reading before.")
        starts, ends = life.starts, life.ends
        if starts is not None and ends is not None and life.holes:
            widest = (ends - starts).min() / (life.length - 1) * 1.5
            for place in (apart := np.flatnonzero(starts[1:] - ends[:-1] > widest))[:3]:
                until = show_time(starts[place + 1])
                notes.append(f"No window holds the time between {self.when(place)} and {until}.")
            if len(apart) > 3:
                notes.append(f"There are {len(apart) - 3:,} more such breaks.")
        return " ".join(notes)

    @property
    def sentence(self) -> str:
        """The answer in short."""
        if self.unjudged and self.alarm is None:
            return f"There is no all-clear. {self.unjudged} Before that, no alarm lasted."
        return " ".join(filter(None, [self._finding, str(self.unjudged or "")]))

    @property
    def _finding(self) -> str:
        healthy, brief = quoted_class(self.healthy), int(self.alarms[: self.alarm].sum())
        if self.alarm is None:
            rest = f"all but {brief:,} of its" if brief else "all its"
            windows = counted(len(self.table), "window")
            end = "" if self._life.ends is None else f", up to {self.when(len(self.table) - 1)}"
            return (
                f"No alarm lasts on {self.unit}: the model says {healthy} in {rest} {windows}{end}."
            )
        earlier = f", after {counted(brief, 'window')} of passing alarms" if brief else ""
        scored = ""
        if self.threshold is not None:
            score = self.table["score"].iloc[self.alarm]
            scored = f" ({against_threshold(score, self.threshold)})"
        return (
            f"The first lasting alarm on {self.unit} comes at {self.when(self.alarm)}{earlier}: "
            f"the model says {quoted_class(self.explanation.verdict)}{scored}."
        )

    headline = sentence

    @property
    def turn(self) -> str:
        """The rule at the first lasting alarm, and when it came to be met."""
        rule = self.explanation.rule
        if self.alarm is None or rule is None:
            return ""
        if not (rule.holds and self.onset):
            return rule.sentence
        crossed = joined(
            f"{cut.feature} {'rose above' if cut.above else 'fell to'} {cut.level} "
            f"(from {cut.reading})"
            for cut in self.onset.crossed
        )
        when = self.when(self.onset.position)
        since = (
            "came to meet this with the alarm"
            if self.onset.position == self.alarm
            else f"has met this since {when}"
        )
        return f"{rule.sentence} {self.unit[0].upper()}{self.unit[1:]} {since}, when {crossed}."

    @property
    def title(self) -> str:
        return f"Timeline of {self.unit}"

    @property
    def phases(self) -> list[Phase]:
        """The twelve rules that explain the most windows, in order of first use."""
        phases = []
        for rule in sorted(self.table["rule"].value_counts().index[:_MOST_PHASES]):
            rows = np.flatnonzero(self.table["rule"].eq(rule).fillna(False))
            last = self.when(rows[-1]).removeprefix(f"{self._life.time_name} ")
            span = self.when(rows[0]) + (f" to {last}" if len(rows) > 1 else "")
            phases.append(Phase(self.rules[rule], tuple(rows.tolist()), span))
        return phases

    def when(self, position: int) -> str:
        """The end of a window, such as "cycle 130"."""
        return moment(self._life, position)

    def plot(self, ax: Any = None) -> "Figure":
        """The life, with its verdicts, the clusters beside each stretch, and the rules."""
        return self.draw(Chart("plot_life"), ax=ax)

    def section(self) -> Markup:
        """The life and its rules as a part of a page."""
        return fragment(self, self._whole_life())

    def tiles(self) -> list[Tile]:
        label, end = "First lasting alarm", self.when(len(self.table) - 1)
        tiles = [
            Tile(label, "none", f"up to {end}", "caution" if self.unjudged else "good")
            if self.alarm is None
            else Tile(label, self.when(self.alarm), f"the last window ends at {end}", "bad"),
            Tile("Windows in alarm", f"{self.alarms.sum():,}", f"of {len(self.table):,}"),
        ]
        for _, cluster in self.explanation.sides:
            name, _, when = cluster.nearest.name.removeprefix("the window at ").partition(" at ")
            distance = f"distance {number(cluster.nearest.distance)}"
            away = f"at {when}, {distance}" if when else distance
            tiles.append(Tile(f"Near {quoted_class(cluster.verdict)} example", name, away))
        return tiles

    def sections(self) -> list[Section]:
        explanation, edit = self.explanation, self.edit
        when = self.when(len(self.table) - 1 if self.alarm is None else self.alarm)
        examples, *rule, clusters = explanation.sections(f" at {when}")
        if self.turn:  # which has said the rule's own sentence
            rule = [replace(part, blocks=part.blocks[1:]) for part in rule if part.blocks[1:]]
        tone: Any = "caution" if explanation.reason else ""
        examples = replace(examples, blocks=[Text(explanation.sentence, tone), *examples.blocks])
        sections = [self._whole_life(), *rule]
        if edit is not None:
            raw = "These readings are raw, and not corrected as above." if explanation.note else ""
            finding = Text(edit.sentence, "note" if edit.found else "caution")
            blocks = [finding, Chart("plot_edit", raw) if edit.found else None]
            sections.append(Section("The edit that would clear the alarm", blocks, printed=True))
        return [*sections, replace(examples, folded=True), clusters]

    def _whole_life(self) -> Section:
        caption = (
            "Each stretch lies over a healthy cluster and an alarm cluster: their centres, and the "
            "middle 80% of their members. One is the nearest with the model's verdict at that "
            "time, and the other the nearest that is purely of the other verdict."
        )
        phases, examined, notes = self.phases, len(self.examined), [*filter(None, [self.coverage])]
        if examined < len(self.table):
            notes.append(
                f"The model judged all {len(self.table):,} windows. Clusters and rules were worked "
                f"out for {examined:,}, spread over the life and around its changes of verdict."
            )
        if unexplained := examined - self.table["rule"].count():
            notes.append(f"No simple rule holds for {unexplained:,} of the {examined:,} windows.")
        if unlisted := len(self.rules) - len(phases):
            notes.append(f"Rarer rules ({unlisted}) are in the JSON.")
        blocks = [
            Text(self.turn, "note") if self.turn else None,
            Text(self.explanation.note, "muted") if self.explanation.note else None,
            Chart("plot_life", caption),
            _rule_changes(phases) if phases else None,
            Text(" ".join(notes), "muted") if notes else None,
        ]
        return Section("The whole life", blocks, printed=True)

    def _record(self) -> dict[str, Any]:
        """A window that is not listed has the verdict of the listed one before it."""
        listed = np.union1d(self.examined, turns(self.table["verdict"].to_numpy()))
        return {
            "unit": self.unit,
            "healthy": self.healthy,
            "threshold": self.threshold,
            "sentence": self.sentence,
            "unjudged": self.unjudged,
            "coverage": self.coverage,
            "alarm": None if self.alarm is None else np.searchsorted(listed, self.alarm),
            "windows": records.rows(self.table.iloc[listed].assign(position=listed)),
            "rules": self.rules,
            "turn": self.turn,
            "onset": self.onset,
            "explanation": self.explanation.record(),
            "edit": None if self.edit is None else json.loads(self.edit.to_json()),
        }


def _rule_changes(phases: list[Phase]) -> Section:
    rows = []
    for letter, phase in zip(ascii_uppercase, phases, strict=False):
        branch, span = phase.rule.branch, phase.span
        span = span if len(span) < 24 else span.replace(" to ", "\nto ")
        figures = f"{len(phase.windows):,}", percent(branch.agreeing / branch.unseen)
        rows.append([letter, span, phase.rule.verdict, branch.lines, *figures])
    header = ["Rule", "Used", "Verdict", "If", "Windows", "Right"]
    scope = (
        "Each rule holds among the clusters that were nearest at the time. "
        '"Right" is its record on the unseen windows there that meet it.'
    )
    blocks = Text(scope, "muted"), Table(header, rows, 2)
    return Section("How the rule changes", blocks, folded=True, printed=True)
