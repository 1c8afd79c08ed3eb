"""One unit's life among the real ones."""

import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from ifonly.clusters.atlas import Atlas
from ifonly.clusters.explanation import (
    VERSION,
    ClusterExplanation,
    clusters_section,
    moment,
)
from ifonly.clusters.rule import Rule
from ifonly.data.windows import Windows
from ifonly.models.card import Label
from ifonly.report.html import notebook_frame, render
from ifonly.storage import records
from ifonly.storage.files import PathLike
from ifonly.text import counted, quoted_class

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PHASES = 12


@dataclass(frozen=True)
class Phase:
    """The windows of a life, by position, that one rule explains. They may have gaps."""

    rule: Rule
    windows: tuple[int, ...]
    span: str


@dataclass(frozen=True, eq=False)
class Timeline:
    """What `ClusterExplainer.timeline` found.

    Attributes
    ----------
    alarm
        The position of the window at which the first lasting alarm begins, or None.
    table
        A row for each window: time, verdict, the probability of `healthy`, target, the factual and
        counterfactual cluster with its distance and purity, and its position in `rules`.
    rules
        The rules that hold at some time, in order of first use, each as at its first window.
    explanation, edit
        The real examples at the alarm, or else at the last window; the `Explanation` that clears
        the alarm, if `edit` was given.
    """

    healthy: Label
    alarm: int | None
    table: pd.DataFrame = field(repr=False)
    rules: tuple[Rule, ...] = field(repr=False)
    explanation: ClusterExplanation = field(repr=False)
    edit: Any = field(repr=False)
    _life: Windows = field(repr=False)
    _atlas: Atlas = field(repr=False)

    @property
    def unit(self) -> str:
        """Such as "engine 24"."""
        life = self._life
        return "this unit" if life.unit_ids is None else f"{life.unit_name} {life.unit_ids[0]}"

    @property
    def alarms(self) -> np.ndarray:
        """Whether the verdict on each window is other than `healthy`."""
        return (self.table["verdict"] != self.healthy).to_numpy()

    @property
    def sentence(self) -> str:
        """The answer in short."""
        healthy, brief = quoted_class(self.healthy), int(self.alarms[: self.alarm].sum())
        if self.alarm is None:
            rest = f"all but {brief:,} of its" if brief else "all its"
            windows = counted(len(self.table), "window")
            return f"No alarm lasts on {self.unit}: the model says {healthy} in {rest} {windows}."
        earlier = f", after {counted(brief, 'window')} of passing alarms" if brief else ""
        return (
            f"The first lasting alarm on {self.unit} comes at {self.when(self.alarm)}{earlier}: "
            f"the model says {quoted_class(self.explanation.verdict)}."
        )

    @property
    def phases(self) -> list[Phase]:
        """The twelve rules that explain the most windows, in order of first use."""
        phases = []
        for number in sorted(self.table["rule"].value_counts().index[:_MOST_PHASES]):
            rows = np.flatnonzero(self.table["rule"].eq(number).fillna(False))
            last = self.when(rows[-1]).removeprefix(f"{self._life.time_name} ")
            span = self.when(rows[0]) + f" to {last}" * (len(rows) > 1)
            phases.append(Phase(self.rules[number], tuple(rows.tolist()), span))
        return phases

    def when(self, position: int) -> str:
        """The end of a window, such as "cycle 130"."""
        return moment(self._life, position)

    def __str__(self) -> str:
        parts = [self.sentence, str(self.explanation)]
        if self.edit is not None:
            parts.append(self.edit.sentence)
        lines = [
            f"  {phase.span} ({counted(len(phase.windows), 'window')}): "
            f"{quoted_class(phase.rule.verdict)} with {phase.rule.branch}"
            for phase in self.phases
        ]
        return "\n\n".join(
            [*parts, "\n".join(["Rules over the life:", *lines])] if lines else parts
        )

    def plot(self, ax: Any = None) -> "Figure":
        """The life, with its verdicts, the clusters beside each stretch, and the rules."""
        from ifonly.clusters.life_plot import plot_life

        return plot_life(self, self._life, self._atlas, ax)

    def section(self) -> Markup:
        """The life and its rules as a part of a page."""
        from ifonly.report.theme import svg

        return Markup(render(__package__, "life.html", timeline=self, plot=svg(self.plot())))

    def to_html(self, path: PathLike | None = None) -> str:
        """An offline page, also written to `path` if one is given."""
        from ifonly.report.theme import svg

        edit = svg(self.edit.plot()) if self.edit is not None and self.edit.found else None
        clusters = clusters_section(self._atlas)
        return render(
            __package__, "timeline.html", path, timeline=self, edit_plot=edit, clusters=clusters
        )

    def to_json(self, path: PathLike | None = None) -> str:
        """The timeline as JSON, also written to `path` if one is given."""
        record = {
            "unit": self.unit,
            "healthy": self.healthy,
            "sentence": self.sentence,
            "alarm": self.alarm,
            "windows": records.rows(self.table),
            "rules": self.rules,
            "explanation": self.explanation.record(),
            "edit": None if self.edit is None else json.loads(self.edit.to_json()),
        }
        return records.as_json("ifonly-timeline", VERSION, record, path)

    def _repr_html_(self) -> str:
        return notebook_frame(self.to_html())
