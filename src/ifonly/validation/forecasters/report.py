"""The result of auditing a forecaster."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ifonly.backtesting.engines.base import Exposure
from ifonly.report.blocks import Chart, Section, Text, Tile
from ifonly.text import number
from ifonly.validation.calibration import coverage_findings
from ifonly.validation.findings import Finding, skill_findings
from ifonly.validation.report import OVERVIEW, AuditResult
from ifonly.validation.skill import signed

PROMISED = 0.8


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ForecasterReport(AuditResult):
    """What `audit_forecaster` found. Its loss is twice the mean pinball loss of the nine deciles.

    `over_time` has a row for each origin, with the coverage of the 80% interval as well, and a
    band where there are at least five series. For a point forecast the loss is the absolute error,
    and there is no coverage.

    Attributes
    ----------
    by_step
        The loss, the naive loss and the coverage at each step ahead.
    """

    plots_module = "ifonly.validation.forecasters.plots"

    model: str
    fitting: str
    target: str
    by_step: pd.DataFrame

    @property
    def is_point(self) -> bool:
        """Whether the model gave one number for each step, and no interval."""
        return "coverage" not in self.scores

    @property
    def headline(self) -> str:
        leaks = any(found.kind == "leak" and found.severity == "bad" for found in self.findings)
        return self._verdict + (" It may have seen what it was tested on." if leaks else "")

    @property
    def _verdict(self) -> str:
        if self._has_stopped:
            return (
                f"{self.model} has stopped working at forecasting {self.target}: its skill against "
                f"{self.baseline} ends at {signed(self.over_time['skill'].iloc[-1])}."
            )
        said = (
            f"{self.model} {self.test.verdict(self.baseline)} at forecasting {self.target}: its "
            f"skill is {self.test}"
        )
        if self.is_point:
            return f"{said}."
        return f"{said}, and its 80% intervals hold {self.scores['coverage']:.0%} of what happened."

    def tiles(self) -> list[Tile]:
        scores = self.scores
        if self.is_point:
            naive = f"naive {number(scores['naive_MAE'])}"
            return [self._skill_tile(), Tile("MAE", number(scores["MAE"]), naive)]
        naive = f"naive {number(scores['naive_quantile_loss'])}"
        return [
            self._skill_tile(),
            Tile("Quantile loss", number(scores["quantile_loss"]), naive),
            Tile("Coverage", f"{scores['coverage']:.0%}", "of the 80% interval"),
            Tile("MAE", number(scores["MAE"]), "of the median"),
        ]

    def _evidence(self) -> Iterator[Section]:
        text = (
            f"The model {self.fitting} forecast {len(self.by_step)} {self.step}s "
            f"from each of {len(self.over_time)} later points. Skill is the share of the "
            f"naive forecast's {'error' if self.is_point else 'quantile loss'} that it removes."
        )
        yield Section("When it worked", [Text(text), OVERVIEW])
        text = f"Loss usually grows with each {self.step} ahead."
        text += "" if self.is_point else " Coverage should stay near 80%."
        yield Section("How far ahead it works", [Text(text), Chart("steps")])


def forecaster_findings(
    report: ForecasterReport, exposure: Exposure | None, unanswered: str
) -> Iterator[Finding]:
    """All that is wrong with a forecaster."""
    if exposure:
        yield Finding(
            "leak" if exposure.severity != "note" else "pretrained",
            exposure.severity,
            f"{report.model} could not be refitted. {exposure.reason}",
            "Say when its training data ended (--trained-until), and only later times are tested.",
        )
    if unanswered:
        advice = "The scores leave those out. Give it a fallback for such series."
        yield Finding("unpredicted", "caution", unanswered, advice)
    advice = f"Use {report.baseline} instead, or test on a longer history."
    yield from skill_findings(report.test, report.over_time, report.baseline, advice)
    if report.is_point:
        return
    shares = report.over_time["coverage"]
    margin = stdtrit(len(shares) - 1, 0.975) * shares.std() / np.sqrt(len(shares))
    coverage, strict = report.scores["coverage"], report.scores["strict_coverage"]
    held = f"Its 80% intervals hold {coverage:.0%} of what happened"
    yield from coverage_findings(held, PROMISED, coverage, strict, margin)
