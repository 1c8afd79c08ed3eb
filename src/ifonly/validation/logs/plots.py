"""The figures of a log's audit."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ifonly.report.theme import AMBER, INK, MUTED, RED, SKY, panels
from ifonly.validation import plots
from ifonly.validation.logs.report import LogReport


def overview(report: LogReport, ax: Any = None) -> Figure:
    """Predictions, errors, skill, bias and coverage on one time axis."""
    path, over_time = report.path, report.over_time
    has_values = "accuracy" not in report.scores or report.alarms is not None
    count = 2 + has_values + ("bias" in over_time) + ("coverage" in over_time)
    with panels(count, ax=ax, height=1.55 * count + 0.4, sharex=True) as (figure, axes):
        free = iter(axes)
        if has_values:
            panel = next(free)
            panel.plot(path["actual"], color=INK, lw=0.9, label="actual")
            panel.plot(path["predicted"], color=SKY, lw=0.9, label="predicted")
            means = ", averaged" if len(path) < len(report.predictions) else ""
            panel.set_title(
                f"{'Share of rows in alarm' if report.alarms else report.target}{means}"
            )
            plots.side_legend(panel)
        panel = next(free)
        panel.plot(path["error"], color=MUTED, lw=0.6)
        panel.set(title="Size of the errors", ylim=(0, None))
        panel = next(free)
        plots.draw_skill(panel, over_time, report.baseline)
        plots.draw_present(panel, report.present)
        if "bias" in over_time:
            panel = next(free)
            panel.axhline(0, color=INK, lw=0.8)
            panel.plot(over_time["bias"], color=AMBER)
            panel.set_title("Bias: predicted minus actual")
        if "coverage" in over_time:
            _draw_coverage(next(free), report, over_time["coverage"])
        for panel in axes:
            for found in report.breaks:
                panel.axvline(found.time, color=RED, ls="--", lw=1)
    return figure


def horizons(report: LogReport) -> Figure:
    """Skill, and coverage or else the error, at each step ahead."""
    table = report.by_horizon
    with panels(1, 2, height=2.6, sharex=True) as (figure, (left, right)):
        plots.draw_skill(left, table, report.baseline)
        if "coverage" in table:
            _draw_coverage(right, report, table["coverage"])
        else:
            right.plot(table["error"], color=MUTED)
            right.set(title="Mean error", ylim=(0, None))
        left.xaxis.set_major_locator(MaxNLocator(integer=True))
        for panel in (left, right):
            panel.set_xlabel(f"{report.step}s ahead")
    return figure


def calibration(report: LogReport) -> Figure:
    """Stated against observed."""
    return plots.calibration(report.calibration)


def _draw_coverage(ax: Any, report: LogReport, coverage: Any) -> None:
    ax.axhline(report.scores["promised_coverage"], color=INK, lw=0.8)
    ax.plot(coverage, color=AMBER)
    plots.as_shares(ax, f"Coverage of its {report.interval}")
