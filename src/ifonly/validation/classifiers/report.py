"""The result of auditing a window classifier."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ifonly.data.events import few_events
from ifonly.errors import listing
from ifonly.report.blocks import Chart, Section, Text, Tile
from ifonly.validation.alarms import Alarms
from ifonly.validation.calibration import probability_findings
from ifonly.validation.findings import Finding, skill_findings
from ifonly.validation.report import OVERVIEW, AuditResult, figures

MOST_UNITS_SHOWN = 200


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ClassifierReport(AuditResult):
    """What `audit_classifier` found. Its loss is the balanced error.

    Attributes
    ----------
    recall
        The share of each class's windows that the model gets right.
    calibration
        For each tenth of stated probability, how often the thing happened.
    by_unit
        Each unit's balanced accuracy, share of false alarms, and warning: the steps before failure
        from which the alarm stays on.
    alarms
        With a healthy class and times: failures caught, warning and false calls, their `trade_off`
        with the threshold, and the `best_threshold` for given costs.
    """

    plots_module = "ifonly.validation.classifiers.plots"

    recall: pd.Series
    calibration: pd.DataFrame
    by_unit: pd.DataFrame
    healthy: Any
    fails_within: int | None
    alarms: Alarms | None = None

    @property
    def headline(self) -> str:
        verdict = f"{self.test.verdict(self.baseline)}:"
        if self._has_stopped:
            verdict = f"has stopped working, and ends worse than {self.baseline}. Overall"
        accuracy = self.scores["balanced_accuracy"]
        answer = f"The model {verdict} its balanced accuracy is {accuracy:.1%}"
        if "warning" in self.scores:
            warning = f"{self.scores['warning']:.0f} {self.step}s"
            answer += f", and it typically warns {warning} before failure"
        if not self.alarms:
            return f"{answer}."
        return f"{answer}. It {self.alarms.summary(warning=self.fails_within is None)}."

    def tiles(self) -> list[Tile]:
        shares = {
            "balanced_accuracy": ("Balanced accuracy", f"{1 / len(self.recall):.0%} by chance"),
            "false_alarms": ("False alarms", "of healthy windows"),
            "missed": ("Missed", "of the other windows"),
            "calibration_error": ("Calibration error", "in its probabilities"),
        }
        return [self._skill_tile()] + [
            Tile(label, _share(self.scores[key]), note)
            for key, (label, note) in shares.items()
            if key in self.scores
        ]

    def _evidence(self) -> Iterator[Section]:
        text = "Skill is 0 for a model that always gives one answer, and 1 for a perfect one."
        recall = self.recall.map(_share).rename_axis("class").to_frame("found")
        yield Section("When it is right", [Text(text), OVERVIEW, figures(recall)])
        if self.alarms:
            yield self.alarms.section()
        if len(self.calibration):
            what = "its verdict" if self.healthy is None else "an alarm"
            text = f"On the diagonal, the probability that it states for {what} can be trusted."
            yield Section("Calibration", [Text(text), Chart("calibration", of=self.calibration)])
        if len(self.by_unit) > 1:
            table = self.by_unit.nsmallest(MOST_UNITS_SHOWN, "balanced_accuracy")
            counts = [name for name in ("windows", "warning") if name in table]
            cells = table.map(_share).assign(**table[counts].map("{:,.0f}".format, "ignore"))
            cells = cells.fillna("–")  # a unit that still runs has no warning
            cells = cells.rename(columns=lambda name: name.replace("_", " "))
            text = "The worst come first."
            if "warning" in table:
                text += f" The warning counts the {self.step}s of unbroken alarm before failure."
            yield Section(
                "By unit",
                [Text(text), Chart("units", of=table, options={"step": self.step}), figures(cells)],
            )

    def _record(self) -> dict[str, Any]:
        return super()._record() | {"recall": self.recall.to_dict()}


def _share(value: float) -> str:
    return "–" if pd.isna(value) else f"{value:.1%}"


def classifier_findings(report: ClassifierReport, events: dict[Any, int]) -> Iterator[Finding]:
    """All that is wrong with a classifier that was tested on so many `events` of each class."""
    scores, units = report.scores, report.by_unit
    advice = "Check its labels and inputs, or test it on more units."
    yield from skill_findings(report.test, report.over_time, report.baseline, advice)
    if warning := few_events(events):
        yield Finding("few_events", "caution", warning, "Test it on more units or a longer record.")
    if "warning" in units and len(silent := units.index[units["warning"] == 0]):
        yield Finding(
            "no_warning",
            "bad",
            f"{len(silent)} of {len(units)} units failed with no alarm on before their last step: "
            f"{listing(silent, 5)}.",
            "See whether they failed in a way that the training data lacks.",
        )
    if report.test.proven and len(missed := report.recall[report.recall < 0.5]):
        yield Finding(
            "missed_class",
            "caution",
            f"It gets fewer than half of the windows of {listing(missed.index, 5)} right.",
            "Add examples of them, or weight them more in training.",
        )
    if scores.get("false_alarms", 0) > 0.1:
        yield Finding(
            "false_alarms",
            "caution",
            f"It raises an alarm on {scores['false_alarms']:.0%} of healthy windows.",
            "Raise its threshold, or wait for several alarms in a row.",
        )
    if len(units) > 2:
        accuracy = units.loc[units["windows"] >= 20, "balanced_accuracy"]
        if len(poor := accuracy[accuracy < accuracy.median() - 0.2].sort_values()):
            yield Finding(
                "uneven",
                "caution",
                f"Some units fare much worse ({listing(poor.index, 5)}): a balanced accuracy as "
                f"low as {poor.min():.0%}, against {accuracy.median():.0%} for a typical one.",
                "Find what sets them apart, such as their sensors or their duty.",
            )
    yield from probability_findings(scores.get("calibration_error", 0), len(report.predictions))
    if report.alarms:
        yield from report.alarms.threshold_findings()
