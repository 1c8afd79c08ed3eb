"""The figures of a classifier's and a forecaster's audit. This module loads matplotlib."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ifonly.report.theme import AMBER, BLUE, INK, MUTED, RED, panels
from ifonly.validation.forecaster_report import PROMISED
from ifonly.validation.plots import draw_skill, side_legend

if TYPE_CHECKING:
    from ifonly.validation.classifier_report import ClassifierReport
    from ifonly.validation.forecaster_report import ForecasterReport

MOST_UNITS = 40


def _as_shares(ax: Axes, title: str) -> None:
    ax.set(title=title, ylim=(-0.03, 1.03))
    ax.yaxis.set_major_formatter(PercentFormatter(1))


def verdicts(report: "ClassifierReport", ax: Any) -> Figure:
    """Alarms as failure nears and skill over time, as far as the windows allow."""
    table, due, timed = report.predictions, report.fails_within, len(report.over_time) > 0
    with panels(1, 1 + timed, ax=ax, height=2.8) as (figure, axes):
        if due is None:
            axes[0].bar([str(name)[:16] for name in report.recall.index], report.recall, 0.6)
            _as_shares(axes[0], "Windows of each class that it gets right")
        else:
            near = table[table["steps_left"] <= 4 * due + 10]
            alarms = (near["predicted"] != report.healthy).groupby(near["steps_left"]).mean()
            axes[0].axvspan(0, due, color=AMBER, alpha=0.15, lw=0, label="alarm due")
            axes[0].plot(alarms, color=RED)
            axes[0].set(xlabel="steps before failure", xlim=(alarms.index.max(), 0))
            _as_shares(axes[0], "Units in alarm")
            side_legend(axes[0])
        if timed:
            draw_skill(axes[1], report.over_time, report.baseline)
            axes[1].set_xlabel("time")
    return figure


def calibration(table: pd.DataFrame) -> Figure:
    """Stated probability against observed frequency; a dot's area grows with its windows."""
    with panels(height=2.6) as (figure, (ax,)):
        ax.plot([0, 1], [0, 1], color=MUTED, lw=0.8, ls="--")
        sizes = 15 + 200 * np.sqrt(table["windows"] / table["windows"].max())
        ax.scatter(table["stated"], table["observed"], sizes, BLUE, alpha=0.8, clip_on=False)
        ax.set_xlabel("stated probability")
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        _as_shares(ax, "How often it happened")
    return figure


def units(table: pd.DataFrame) -> Figure:
    """The first units of `table`: their balanced accuracy, and their warning time."""
    shown, warned = table.head(MOST_UNITS), "warning" in table
    places = np.arange(len(shown))
    with panels(1 + warned, height=2 + 1.6 * warned, sharex=True) as (figure, axes):
        axes[0].bar(places, shown["balanced_accuracy"], color=BLUE)
        _as_shares(axes[0], "Balanced accuracy")
        if warned:
            axes[1].bar(places, shown["warning"], color=AMBER)
            axes[1].set_title("Steps of warning")
        names = [str(name)[:12] for name in shown.index]
        axes[-1].set_xticks(places, names, rotation=90 * (sum(map(len, names)) > 100))
    return figure


def _draw_coverage(ax: Axes, coverage: pd.Series) -> None:
    ax.axhline(PROMISED, color=INK, lw=0.8)
    ax.plot(coverage, "o-", color=AMBER, ms=4)
    _as_shares(ax, "Coverage of the 80% interval")


def origins(report: "ForecasterReport", ax: Any) -> Figure:
    """Skill and coverage at each point that was forecast from."""
    with panels(2, ax=ax, height=4, sharex=True) as (figure, (top, bottom)):
        draw_skill(top, report.over_time, report.baseline)
        _draw_coverage(bottom, report.over_time["coverage"])
    return figure


def steps(table: pd.DataFrame) -> Figure:
    """Loss and coverage at each step ahead."""
    with panels(1, 2, height=2.6, sharex=True) as (figure, (left, right)):
        left.plot(table["loss"], "o-", color=BLUE, ms=4, label="model")
        left.plot(table["naive_loss"], "o-", color=MUTED, ms=4, label="naive")
        left.set(title="Quantile loss", xlabel="steps ahead", ylim=(0, None))
        left.xaxis.set_major_locator(MaxNLocator(integer=True))
        side_legend(left)
        _draw_coverage(right, table["coverage"])
        right.set_xlabel("steps ahead")
    return figure
