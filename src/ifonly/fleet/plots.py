"""A fleet's groups by their patterns, and its edits against time."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ifonly.errors import IfonlyError
from ifonly.fleet.grouping.departures import NOISE
from ifonly.fleet.grouping.modes import compressed
from ifonly.fleet.overview import FleetOverview
from ifonly.report import theme

_MOST_CHANNELS, _MOST_COLUMNS, _PERIODS = 16, 256, 20
_MOST_PANELS, _FEATURES = 6, ("", " swings", " noise")
_SHADES = LinearSegmentedColormap.from_list("edits", ["#f7fafc", theme.SKY, theme.BLUE, "#003a5c"])


def plot_patterns(fleet: FleetOverview, ax: Any = None) -> Figure:
    """A panel for each of the largest groups, with a bar for each feature that departs."""
    groups = fleet.groups[:_MOST_PANELS]
    if not groups or fleet.manifest is None:
        raise IfonlyError("This study has no alarm, so there is nothing to plot.")
    patterns = np.array([group.departure[:, : NOISE + 1].ravel() for group in groups])
    names = [f"{name}{part}" for name in fleet.manifest.channels for part in _FEATURES]
    sizes = np.abs(compressed(patterns))
    notable = (sizes / sizes.max(1, keepdims=True).clip(min=0.7)).max(0)
    count = np.clip((notable > 0.25).sum(), 3, _MOST_CHANNELS)
    shown = np.sort(np.argsort(-notable, kind="stable")[:count])
    columns = len(groups) if len(groups) < 4 else -(-len(groups) // 2)
    rows, height = -(-len(groups) // columns), 1 + 0.2 * count
    with theme.panels(rows, columns, ax=ax, height=rows * height, sharey=True) as (figure, axes):
        for group, pattern, panel in zip(groups, patterns[:, shown], axes, strict=False):
            panel.barh(range(count), pattern, color=np.where(pattern > 0, theme.RED, theme.BLUE))
            panel.axvline(0, color=theme.MUTED, linewidth=0.8)
            if np.abs(pattern).max() > 50:  # or one channel would hide the rest
                panel.set_xscale("symlog", linthresh=10)
            panel.set_xlim(np.array([-1.1, 1.1]) * max(np.abs(pattern).max(), 4))
            panel.set_title(textwrap.fill(group.name, 90 // columns, max_lines=2, placeholder=" …"))
            panel.tick_params(axis="y", length=0)
        for panel in axes[len(groups) :]:
            panel.set_visible(False)
        axes[0].set_yticks(range(count), [names[feature] for feature in shown])
        axes[0].set_ylim(count - 0.4, -0.6)
    return figure


def plot_channels(fleet: FleetOverview, ax: Any = None) -> Figure:
    """Where in the window each channel is edited, and when the alarms that it leads come."""
    edits = fleet.edits
    if edits.empty or fleet.manifest is None:
        raise IfonlyError("No case of this study has an edit, so there is nothing to plot.")
    shape, length = fleet.manifest.shape, fleet.manifest.shape.length
    ranked = edits.groupby("channel")["share"].sum().sort_values(ascending=False, kind="stable")
    channels = ranked.index[:_MOST_CHANNELS]
    leads = edits[(edits["rank"] == 0) & edits["channel"].isin(channels)]
    times = leads["case"].map(fleet.cases["time"])
    timed = times.dtype.kind in "Miuf" and times.nunique() > 1
    height = 1.5 + 0.27 * len(channels)
    with theme.panels(1, 1 + timed, ax=ax, height=height, sharey=True) as (figure, axes):
        steps = np.linspace(0, length, min(length, _MOST_COLUMNS) + 1).astype(int)
        touched = np.zeros((len(channels), length + 1))
        known = edits[edits["channel"].isin(channels)]
        for end, sign in (("start", 1), ("stop", -1)):
            np.add.at(touched, (channels.get_indexer(known["channel"]), known[end]), sign)
        shares = np.maximum.reduceat(touched.cumsum(1), steps[:-1], axis=1) / fleet.counts["found"]
        _shade(axes[0], steps - length + 0.5, shares, "cases that edit it", PercentFormatter(1, 0))
        axes[0].set(title="Within the window", xlabel=f"{shape.step}s from the window's end")
        axes[0].xaxis.set_major_locator(MaxNLocator(integer=True))
        axes[0].set_yticks(np.arange(len(channels)) + 0.5, channels)
        axes[0].set_ylim(len(channels), 0)
        if timed:
            periods, edges = pd.cut(times, _PERIODS, labels=False, retbins=True)
            counts = pd.crosstab(leads["channel"], periods)
            counts = counts.reindex(index=channels, columns=range(_PERIODS), fill_value=0)
            _shade(axes[1], np.asarray(edges), counts.to_numpy(), "cases that it leads", None)
            axes[1].set(title="Across the fleet's alarms", xlabel=f"{shape.time} of the alarm")
    return figure


def _shade(ax: Axes, edges: np.ndarray, values: np.ndarray, label: str, form: Any) -> None:
    mesh = ax.pcolormesh(edges, np.arange(len(values) + 1), values, cmap=_SHADES, vmin=0)
    mesh.set_edgecolor("face")
    ax.hlines(np.arange(1, len(values)), edges[0], edges[-1], "white")
    ax.grid(False)
    ax.tick_params(axis="y", length=0)
    ticks = MaxNLocator(4, integer=form is None)
    bar = ax.figure.colorbar(
        mesh, ax=ax, label=label, format=form, ticks=ticks, pad=0.02, aspect=35
    )
    bar.outline.set_visible(False)  # type: ignore[operator]
