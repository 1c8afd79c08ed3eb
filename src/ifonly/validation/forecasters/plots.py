"""The figures of a forecaster's audit."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ifonly.report.theme import AMBER, BLUE, INK, MUTED, panels
from ifonly.validation.forecasters.report import PROMISED, ForecasterReport
from ifonly.validation.plots import as_shares, draw_skill, side_legend


def _draw_coverage(ax: Axes, coverage: pd.Series) -> None:
    ax.axhline(PROMISED, color=INK, lw=0.8)
    ax.plot(coverage, "o-", color=AMBER, ms=4)
    as_shares(ax, "Coverage of the 80% interval")


def overview(report: ForecasterReport, ax: Any = None) -> Figure:
    """Skill and coverage at each point that was forecast from."""
    if report.is_point:
        with panels(ax=ax, height=2.6) as (figure, (only,)):
            draw_skill(only, report.over_time, report.baseline)
        return figure
    with panels(2, ax=ax, height=4, sharex=True) as (figure, (top, bottom)):
        draw_skill(top, report.over_time, report.baseline)
        _draw_coverage(bottom, report.over_time["coverage"])
    return figure


def steps(report: ForecasterReport) -> Figure:
    """Loss and coverage at each step ahead."""
    table, is_point, ahead = report.by_step, report.is_point, f"{report.step}s ahead"
    with panels(1, 1 if is_point else 2, height=2.6, sharex=True) as (figure, (left, *others)):
        left.plot(table["loss"], "o-", color=BLUE, ms=4, label="model")
        left.plot(table["naive_loss"], "o-", color=MUTED, ms=4, label="naive")
        left.set(title="MAE" if is_point else "Quantile loss", xlabel=ahead, ylim=(0, None))
        left.xaxis.set_major_locator(MaxNLocator(integer=True))
        side_legend(left)
        for right in others:
            _draw_coverage(right, table["coverage"])
            right.set_xlabel(ahead)
    return figure
