"""The plot of a splitter's folds, and what the figures of all audits share."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ifonly.data.clock import show_time
from ifonly.data.splits import UnitSplit
from ifonly.report.theme import AMBER, BLUE, GREEN, INK, MUTED, RED, SKY, panels
from ifonly.validation.alarms import Alarms
from ifonly.validation.present import Present
from ifonly.validation.skill import signed


def draw_skill(ax: Axes, over_time: pd.DataFrame, baseline: str) -> None:
    """Skill over time with its band. One ruinous stretch does not flatten the rest."""
    floor = min(-1.0, 1.3 * over_time["skill"].clip(lower=-10).quantile(0.1))
    shown = over_time.clip(lower=floor)
    ax.fill_between(shown.index, shown["low"], shown["high"], color=BLUE, alpha=0.15, lw=0)
    ax.plot(shown.index, shown["skill"], color=BLUE)
    ax.axhline(0, color=INK, lw=0.8)
    cut = f" (cut off at {floor:.1f})" if (over_time["low"] < floor).any() else ""
    ax.set_title(f"Skill against {baseline}{cut}")


def draw_present(ax: Axes, present: Present) -> None:
    """The skill since a change of state, which the moving stretches mix with that before."""
    if present.state != "steady":
        level = max(present.skill.value, ax.get_ylim()[0])
        label = f"since {show_time(present.since)}: {signed(present.skill.value)}"
        colour = RED if present.has_declined else GREEN
        ax.plot([present.since, present.until], [level, level], color=colour, lw=3, label=label)
        side_legend(ax)


def side_legend(ax: Axes) -> None:
    """A legend in the title's row, clear of the lines."""
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=6, borderaxespad=0, borderpad=0.2)


def as_shares(ax: Axes, title: str) -> None:
    """An axis from 0 to 100%."""
    ax.set(title=title, ylim=(-0.03, 1.03))
    ax.yaxis.set_major_formatter(PercentFormatter(1))


def calibration(table: pd.DataFrame) -> Figure:
    """Stated probability against observed frequency; a dot's area grows with its cases."""
    cases = table.iloc[:, -1]
    with panels(height=2.6) as (figure, (ax,)):
        ax.plot([0, 1], [0, 1], color=MUTED, lw=0.8, ls="--")
        sizes = 15 + 200 * np.sqrt(cases / cases.max())
        ax.scatter(table["stated"], table["observed"], sizes, BLUE, alpha=0.8, clip_on=False)
        ax.set_xlabel("stated probability")
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        as_shares(ax, "How often it happened")
    return figure


def trade_off(alarms: Alarms) -> Figure:
    """Failures caught, false calls, and the cost or else the warning, against the threshold."""
    table = alarms.trade_off
    last = ("cost", "Cost") if "cost" in table else ("warning", f"Warning, in {alarms.step}s")
    shown = [("caught", "Failures caught"), ("false_rate", f"False calls per {alarms.per}"), last]
    with panels(1, 3, height=2.6, sharex=True) as (figure, axes):
        for panel, (name, title), colour in zip(axes, shown, (BLUE, RED, AMBER), strict=True):
            panel.plot(table[name], color=colour)
            panel.axvline(alarms.threshold, color=INK, lw=0.8, label="now")
            if alarms.best_threshold is not None:
                panel.axvline(alarms.best_threshold, color=GREEN, ls="--", label="best")
            panel.set(title=title, xlabel="threshold", ylim=(0, None))
        if alarms.cost or alarms.best_cost:  # missing every failure would flatten the rest
            axes[2].set_ylim(
                0, min(table["cost"].max(), 5 * max(alarms.cost or 0, alarms.best_cost or 0))
            )
        axes[0].yaxis.set_major_locator(MaxNLocator(integer=True))
        axes[0].legend(loc="lower left")
    return figure


def plot_folds(splitter: Any, groups: Any, ax: Any = None) -> Figure:
    """Draw where each fold of a scikit-learn splitter trains and tests.

    `groups` holds each row's time, or its unit for `UnitSplit`.
    """
    codes, labels = pd.factorize(pd.Index(groups), sort=True)
    places = np.arange(len(labels)) if isinstance(splitter, UnitSplit) else labels

    def spans(rows: np.ndarray) -> tuple[Any, Any]:
        inside = np.isin(np.arange(len(labels)), codes[rows])
        first, after = np.flatnonzero(np.diff(inside, prepend=0, append=0)).reshape(-1, 2).T
        return places[first], places[after - 1]

    return draw_folds([[*map(spans, fold)] for fold in splitter.split(codes, groups=groups)], ax)


def draw_folds(folds: list[Any], ax: Any = None) -> Figure:
    """Each fold holds the starts and ends of its training spans, then those of its test spans."""
    with panels(ax=ax, height=min(0.2 * len(folds) + 0.8, 4)) as (figure, (panel,)):
        for number, fold in enumerate(folds, 1):
            for (starts, ends), side in zip(fold, ("train", "test"), strict=True):
                panel.hlines(
                    np.full(np.size(starts), number),
                    starts,
                    ends,
                    SKY if side == "train" else AMBER,
                    lw=min(9, 150 / len(folds)),
                    label=side if number == 1 else "",
                    capstyle="projecting" if np.any(starts == ends) else "butt",
                )
        panel.set(ylim=(len(folds) + 0.6, 0.4), ylabel="fold", title="Folds")
        panel.yaxis.set_major_locator(MaxNLocator(integer=True))
        side_legend(panel)
    return figure
