"""Pictures of a comparison: the trade-offs, and one case under all methods."""

from itertools import cycle, product
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from ifonly.counterfactuals.result.case import Case
from ifonly.counterfactuals.result.plots import MOST_STEPS, draw_channel, label_time
from ifonly.counterfactuals.scoreboard.board import Scoreboard
from ifonly.report import theme
from ifonly.text import with_unit

_MOST_CHANNELS = 3


def plot_trade_offs(board: Scoreboard, ax: Any = None) -> Figure:
    scores = board.scores
    methods, shares = scores.index.unique("method"), scores["value"].xs("changed", level="score")
    sides = {
        "distance": "distance (1 = the nearest real window)",
        "seconds": "seconds for an answer",
    }
    with theme.panels(1, 2, ax=ax, height=3.4) as (figure, axes):
        for panel, (score, title) in zip(axes, sides.items(), strict=True):
            looks = zip(methods, cycle(theme.SERIES), cycle("osD^vP<>X"))
            for method, colour, marker in looks:
                x, y = (scores.loc[(method, name)].to_numpy() for name in ("changed", score))
                if np.isfinite(y[0]):
                    panel.plot(x[1:], y[[0, 0]], x[[0, 0]], y[1:], color=colour, alpha=0.45, lw=1.2)
                    panel.plot(
                        x[0], y[0], marker, color=colour, ms=8, mec="white", label=method, zorder=3
                    )
            panel.set(title=title, xlabel="share of samples changed", ylim=(0, None))
            if shares.max() > 10 * shares.min():
                panel.set_xscale("log")
                panel.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
                panel.xaxis.set_minor_formatter(NullFormatter())
            panel.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
        handles, labels = axes[0].get_legend_handles_labels()
        if ax is None:
            figure.legend(handles, labels, loc="outside right center")
        else:
            axes[0].legend(handles, labels, fontsize="small")
    return figure


def plot_case(board: Scoreboard, index: int, ax: Any = None) -> Figure:
    """A row for each method, and a column for each of the channels that they edit most."""
    case = board.cases[index]
    attempts = {method: runs[index].attempt for method, runs in board.entries.items()}
    channels, steps = _most_edited(case, [a.edit.window for a in attempts.values() if a.edit])
    grid, height = (len(attempts), len(channels)), 0.8 + 0.95 * len(attempts)
    with theme.panels(*grid, ax=ax, height=height, sharex=True, sharey="col") as (figure, axes):
        for panel, (attempt, channel) in zip(
            axes, product(attempts.values(), channels), strict=True
        ):
            colour = theme.RED if attempt.failure else theme.BLUE
            draw_channel(panel, case, attempt.edit, channel, steps, colour=colour)
            panel.yaxis.set_major_locator(MaxNLocator(3))
        for panel, (method, attempt) in zip(axes[:: len(channels)], attempts.items(), strict=True):
            answer = attempt.answer
            label = f"{method}\n{answer.scores.changed:.1%}" if answer else f"{method}\nfailed"
            panel.set_ylabel(label, rotation=0, ha="right", va="center", color=theme.INK)
        for top, bottom, channel in zip(axes, axes[-len(channels) :], channels, strict=False):
            top.set_title(with_unit(case.channels[channel], case.physical_units[channel]))
            label_time(bottom, case)
            if case.times.dtype.kind != "M":
                bottom.xaxis.set_major_locator(MaxNLocator(5, integer=case.times.dtype.kind != "f"))
    return figure


def _most_edited(case: Case, windows: list[np.ndarray]) -> tuple[list[int], slice]:
    """The channels and steps to show, with the same say for each method."""
    effort = np.zeros(case.window.shape)
    for window in windows:
        squares = np.square(case.offsets(window))
        effort += squares / (squares.sum() or 1)
    count = np.clip(effort.any(1).sum(), 1, _MOST_CHANNELS)
    channels = np.argsort(-effort.sum(1), kind="stable")[:count]
    width = min(MOST_STEPS, len(case.times))
    start = int(np.convolve(effort[channels].sum(0), np.ones(width), "valid").argmax())
    return channels.tolist(), slice(start, start + width)
