"""Pictures of a diagnosis: the order of events, the path, the signals and the score."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ifonly.causes.diagnosis import Diagnosis
from ifonly.causes.diagram import draw_links
from ifonly.causes.record import Record
from ifonly.causes.what_if import WhatIf
from ifonly.report import theme
from ifonly.text import with_unit

_MOST_PANELS, _MOST_STRIPS, _MOST_BOXES = 6, 16, 12
_SHADES = [(0, theme.BLUE), (0.42, "#f4f6f8"), (0.58, "#f4f6f8"), (1, theme.RED)]


def plot_signals(result: Diagnosis, ax: Any = None) -> Figure:
    starts = {cause.channel: cause.start for cause in result.causes}
    moved = _by_deviation(result.record, _reached(result) or result.record.channels)
    shown = list(dict.fromkeys([*starts, *moved]))
    return _signals(result.record, result.restored, "restored", shown, starts, ax)


def plot_what_if(result: WhatIf, ax: Any = None) -> Figure:
    shown = [*result.do, *(one.channel for one in result.followers)]
    starts = dict.fromkeys(result.do, result.start)
    return _signals(result.record, result.restored, "what if", shown, starts, ax)


def _signals(
    record: Record,
    other: np.ndarray | None,
    label: str,
    names: Sequence[str],
    starts: Mapping[str, int],
    ax: Any,
) -> Figure:
    names, times = names[:_MOST_PANELS], record.times
    columns = 2 if len(names) > 3 else 1
    rows = -(-len(names) // columns)
    with theme.panels(rows, columns, ax=ax, height=0.9 + 1.5 * rows, sharex=True) as (figure, axes):
        for panel, name in zip(axes, names, strict=False):
            channel, unit = record.channels.index(name), record.unit(name)
            low, high = np.broadcast_to(record.usual[:, channel], (2, len(times)))
            panel.fill_between(times, low, high, color=theme.FAINT, lw=0, label="usual")
            if other is not None:
                panel.plot(times, other[channel], color=theme.BLUE, lw=1.8, label=label)
            panel.plot(times, record.values[channel], color=theme.INK, label="as recorded")
            if name in starts:
                panel.axvline(times[record.lead + starts[name]], color=theme.RED, ls="--", lw=1)
            panel.set_title(with_unit(name, unit))
            panel.margins(x=0.005)
        for unused in axes[len(names) :]:
            unused.set_visible(False)
        for panel in axes[len(names) - columns : len(names)]:
            panel.tick_params(labelbottom=True)
            _label_time(panel, record)
        handles, labels = axes[0].get_legend_handles_labels()
        if ax is None:
            figure.legend(handles, labels, loc="outside upper right", ncols=len(labels))
        else:
            axes[0].legend(handles, labels, fontsize="small")
    return figure


def plot_order(result: Diagnosis, ax: Any = None) -> Figure:
    record, reached = result.record, _reached(result)
    causes = [cause.channel for cause in result.causes]
    names = list(dict.fromkeys([*causes, *_by_deviation(record, list(reached))]))[:_MOST_STRIPS]
    names.sort(key=lambda name: (reached[name], name not in causes))
    places = [record.channels.index(name) for name in names]
    shades = LinearSegmentedColormap.from_list("deviation", _SHADES)
    with theme.panels(ax=ax, height=1.0 + 0.28 * len(names)) as (figure, (panel,)):
        deviations = _deviations(record)[places].clip(-4, 4)
        mesh = panel.pcolormesh(
            record.times,
            np.arange(len(names)),
            deviations,
            cmap=shades,
            vmin=-4,
            vmax=4,
            shading="nearest",
            rasterized=True,
        )
        for row, name in enumerate(names):
            time = record.times[min(record.lead + reached[name], len(record.times) - 1)]
            size, face = (9, theme.INK) if name in causes else (6, "white")
            panel.plot(time, row, "o", ms=size, mfc=face, mec=theme.INK, clip_on=False)
            panel.axhline(row + 0.5, color="white", lw=3)
        panel.set_yticks(range(len(names)), names, color=theme.INK)
        for tick, name in zip(panel.get_yticklabels(), names, strict=True):
            tick.set_fontweight("bold" if name in causes else "normal")
        panel.set_ylim(len(names) - 0.5, -0.5)
        panel.grid(False)
        _label_time(panel, record)
        key = figure.colorbar(mesh, ax=panel, ticks=[-4, 0, 4], pad=0.015, aspect=2 + len(names))
        key.set_ticklabels(["far below", "usual", "far above"])
    return figure


def plot_path(result: Diagnosis, ax: Any = None) -> Figure:
    record, colours = result.record, {cause.channel: theme.RED for cause in result.causes}
    through = {one.channel: one.driver for cause in result.causes[::-1] for one in cause.followers}
    for name in _by_deviation(record, list(through)):
        while name not in colours and name in through and len(colours) < _MOST_BOXES:
            colours[name], name = theme.AMBER, through[name]
    causes = [cause.channel for cause in result.causes]
    inner = [link for link in result.links if link.driven in colours]
    path = [link for link in inner if through.get(link.driven) == link.driver]
    path = sorted(path[: 2 * _MOST_BOXES], key=lambda link: link.driver not in causes)
    around = [link for link in inner if link.driven in causes][:4]
    links = {link: record.after(link.delay) for link in path}
    links |= {link: "" for link in around if link not in links}
    return draw_links(links, colours, path, ax)


def plot_scores(result: Diagnosis, ax: Any = None) -> Figure:
    """Over time where the record holds earlier windows, and else for this window alone."""
    assert result.scores is not None
    (steps, *traces), record, limit = result.scores, result.record, result.threshold
    lines = list(zip(traces, ("as recorded", "restored"), (theme.INK, theme.BLUE), strict=False))
    title = "the chance of an alarm" if limit is None else "the detector's score"
    timed = len(steps) > 3
    with theme.panels(ax=ax, height=2.4 if timed else 1.5) as (figure, (panel,)):
        for trace, label, colour in lines[::-1]:
            if timed:
                panel.plot(
                    record.times[record.lead + steps.astype(int)], trace, color=colour, label=label
                )
            else:
                panel.barh(label, trace[-1], 0.6, color=colour)
        if limit is not None:
            (panel.axhline if timed else panel.axvline)(
                limit, color=theme.RED, ls="--", label="threshold"
            )
            if limit > 0 and np.min(traces) > 0 and np.max(traces) > 10 * limit:
                panel.set(**{"yscale" if timed else "xscale": "log"})
        if timed:
            _label_time(panel, record)
            panel.margins(x=0.005)
        if timed or limit is not None:
            panel.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3)
        panel.set_title(title)
    return figure


def _reached(result: Diagnosis) -> dict[str, int]:
    """The step at which a cause first reached each channel."""
    pairs = [
        (cause.start + one.delay, one.channel) for cause in result.causes for one in cause.followers
    ]
    reached = {name: step for step, name in sorted(pairs, reverse=True)}
    return reached | {cause.channel: cause.start for cause in result.causes}


def _deviations(record: Record) -> np.ndarray:
    """(channels, steps), where the usual range runs from -1 to 1."""
    low, high = record.usual
    return (2 * record.values - low - high) / np.maximum(high - low, 1e-9 * np.abs(high) + 1e-30)


def _by_deviation(record: Record, names: Sequence[str] | Mapping[str, int]) -> list[str]:
    sizes = dict(zip(record.channels, np.square(_deviations(record)).mean(1), strict=True))
    return sorted(names, key=lambda name: -sizes[name])


def _label_time(ax: Axes, record: Record) -> None:
    if record.times.dtype.kind != "M":
        name, unit = record.time_name, record.time_unit
        ax.set_xlabel(with_unit(name, unit))
    if record.times.dtype.kind in "iu":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
