"""The figures of an estimator's audit."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ifonly.report.theme import AMBER, BLUE, INK, MUTED, RED, SKY, panels
from ifonly.validation.estimators.report import AuditReport
from ifonly.validation.plots import draw_folds, draw_present, draw_skill, side_legend

MOST_POINTS = 1500
MOST_BARS = 14


def _extremes(values: pd.Series) -> pd.Series:
    """Few enough points to draw, with every peak kept."""
    if len(values) <= MOST_POINTS:
        return values
    runs = values.reset_index(drop=True).groupby(
        np.arange(len(values)) * MOST_POINTS // 2 // len(values)
    )
    return values.iloc[np.union1d(runs.idxmin(), runs.idxmax())]


def overview(report: AuditReport, ax: Any = None) -> Figure:
    """Predictions, errors and skill on one time axis. Several series show as their mean."""
    table = report.predictions
    means = table.groupby("time")[["actual", "predicted"]].mean()
    several = ", mean of the series" if len(means) < len(table) else ""
    grid: dict[str, Any] = {"sharex": True, "height_ratios": [3, 2, 3]}
    with panels(3, ax=ax, height=5.6, **grid) as (figure, (top, middle, bottom)):
        top.plot(_extremes(means["actual"]), color=INK, lw=0.9, label="actual")
        top.plot(_extremes(means["predicted"]), color=SKY, lw=0.9, label="predicted")
        top.set_title(f"{report.subject}{several}".removeprefix("the "))
        side_legend(top)
        middle.plot(_extremes(means["predicted"] - means["actual"]), color=MUTED, lw=0.6)
        middle.set_title("Predicted minus actual")
        draw_skill(bottom, report.over_time, report.baseline)
        draw_present(bottom, report.present)
        for panel in (top, middle, bottom):
            for found in report.breaks:
                panel.axvline(found.time, color=RED, ls="--", lw=1)
    return figure


def _draw_intervals(ax: Axes, table: pd.DataFrame) -> None:
    """A dot with an interval for each row; grey where the interval holds zero."""
    places = np.arange(len(table))
    colours = np.where((table["low"] > 0) | (table["high"] < 0), BLUE, MUTED)
    bounded = table.replace([np.inf, -np.inf], np.nan)
    ax.hlines(places, bounded["low"], bounded["high"], list(colours), lw=2, alpha=0.5)
    ax.scatter(table["estimate"], places, 22, colours, zorder=3)
    ax.axvline(0, color=INK, lw=0.8)
    ax.set_yticks(places, [str(name)[:40] for name in table.index])
    ax.set_ylim(len(table) - 0.5, -0.5)


def reliance(report: AuditReport) -> Figure:
    """Coefficients and their path across folds, or else permutation importance."""
    linear = not report.coefficients.empty
    table = report.coefficients if linear else report.importance
    certainty = (table["estimate"].abs() / (table["high"] - table["low"])).fillna(0)
    ranked = (certainty if linear else table["estimate"]).sort_values(ascending=False).index
    shown = table[table.index.isin(ranked[:MOST_BARS])]
    some = f", the {len(shown)} clearest of {len(table)}" if len(shown) < len(table) else ""
    with panels(1, 1 + linear, height=max(0.22 * len(shown) + 0.8, 2.2)) as (figure, axes):
        if len(shown):
            _draw_intervals(axes[0], shown)
        axes[0].set_title(f"{'Coefficients' if linear else 'Growth of the error'}{some}")
        if not linear:
            axes[0].xaxis.set_major_formatter(PercentFormatter(1))
            return figure
        path = report.coefficient_path[ranked[:5]]
        lines = axes[1].plot(path, marker="o" if len(path) <= 20 else "", ms=3)
        axes[1].legend(
            lines, [name[:30] for name in path], loc="center left", bbox_to_anchor=(1, 0.5)
        )
        axes[1].xaxis.set_major_locator(MaxNLocator(integer=True))
        axes[1].set(title="From fold to fold", xlabel="fold")
    return figure


def memory(report: AuditReport) -> Figure:
    """Lag plots, and the autocorrelation of the target and of the errors."""
    pairs, table = report.lag_pairs, report.autocorrelation
    with panels(1, 3, height=2.6, width_ratios=[1, 1, 2]) as (figure, (*scatters, bars)):
        for panel, lag in zip(scatters, pairs.columns[1:], strict=True):
            panel.plot(pairs[lag], pairs[0], ".", color=BLUE, ms=3, alpha=0.45, mew=0)
            panel.set(title=f"Lag {lag}", xlabel="then", ylabel="now")
        bars.bar(table.index - 0.2, table["target"], 0.4, color=BLUE, label="target")
        bars.bar(table.index + 0.2, table["errors"], 0.4, color=AMBER, label="errors")
        bars.set(title="Autocorrelation", xlabel="lag")
        side_legend(bars)
    return figure


def folds(report: AuditReport) -> Figure:
    """Where each fold trained and tested."""
    rows = report.folds.itertuples()
    return draw_folds([[(f.train_start, f.train_end), (f.test_start, f.test_end)] for f in rows])
