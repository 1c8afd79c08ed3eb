"""The figures of a classifier's audit."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ifonly.report.theme import AMBER, BLUE, RED, figure_width, panels
from ifonly.validation import plots
from ifonly.validation.classifiers.alarms import AlarmReport
from ifonly.validation.classifiers.report import ClassifierReport
from ifonly.validation.plots import as_shares, draw_skill, side_legend

UNITS_TO_THE_INCH = 4.2


def overview(report: ClassifierReport | AlarmReport, ax: Any = None) -> Figure:
    """Alarms as failure nears and skill over time, as far as the windows allow."""
    if isinstance(report, AlarmReport):
        return _false_alarms(report, ax)
    table, due, timed = report.predictions, report.fails_within, len(report.over_time) > 0
    with panels(1, 1 + timed, ax=ax, height=2.8) as (figure, axes):
        if due is None:
            axes[0].bar([str(name)[:16] for name in report.recall.index], report.recall, 0.6)
            as_shares(axes[0], "Windows of each class that it gets right")
        else:
            near = table[table["steps_left"] <= 4 * due + 10]
            alarms = (near["predicted"] != report.healthy).groupby(near["steps_left"]).mean()
            axes[0].axvspan(0, due, color=AMBER, alpha=0.15, lw=0, label="alarm due")
            axes[0].plot(alarms, color=RED)
            axes[0].set(xlabel=f"{report.step}s before failure", xlim=(alarms.index.max(), 0))
            as_shares(axes[0], "Units in alarm")
            side_legend(axes[0])
        if timed:
            draw_skill(axes[1], report.over_time, report.baseline)
            axes[1].set_xlabel("time")
    return figure


def _false_alarms(report: AlarmReport, ax: Any) -> Figure:
    shares = report.over_time
    with panels(ax=ax, height=2.6) as (figure, (ax,)):
        edges = pd.Index([*shares.index, report.predictions["time"].max()])
        ax.fill_between(edges, [*shares, shares.iloc[-1]], step="post", color=RED, alpha=0.7, lw=0)
        as_shares(ax, "Windows in alarm")
        ax.set_ylim(0, min(max(1.2 * shares.max(), 0.05), 1.02))
    return figure


def calibration(table: pd.DataFrame) -> Figure:
    """Stated against observed."""
    return plots.calibration(table)


def units(table: pd.DataFrame, step: str) -> Figure:
    """The first units of `table`: their balanced accuracy, and their warning time."""
    shown, warned = table.head(int(UNITS_TO_THE_INCH * figure_width())), "warning" in table
    places = np.arange(len(shown))
    with panels(1 + warned, height=2 + 1.6 * warned, sharex=True) as (figure, axes):
        axes[0].bar(places, shown["balanced_accuracy"], color=BLUE)
        as_shares(axes[0], "Balanced accuracy")
        if warned:
            axes[1].bar(places, shown["warning"], color=AMBER)
            axes[1].set(title=f"Warning, in {step}s", ylim=(0, None))
        names = [str(name)[:12] for name in shown.index]
        crowded = sum(len(name) + 1 for name in names) > 10 * figure_width()
        axes[-1].set_xticks(places, names, rotation=90 * crowded)
    return figure
