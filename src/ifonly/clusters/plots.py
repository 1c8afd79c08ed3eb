"""A window beside its clusters, and the curve from which their number was chosen."""

from collections.abc import Iterable
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ifonly.clusters.clustered import PURE, ClusteredWindows
from ifonly.clusters.explanation import ClusterExplanation
from ifonly.report.theme import BLUE, INK, MUTED, PURPLE, panels

COLOURS = {"Factual": PURPLE, "Counterfactual": BLUE}
_SENSORS = 3
_MEMBERS = 30


def telling_sensors(result: ClusterExplanation, also: Iterable = ()) -> list[int]:
    """Positions among the sensors: those in the rules, then those where the centres differ most."""
    clustered = result._clustered
    rules = [rule for rule in (result.rule, *also) if rule and rule.holds]
    cuts = [cut for rule in rules for cut in (*rule.crossings, *rule.branch.conditions)]
    named = np.searchsorted(clustered.scaler.sensors, [cut.feature.channel for cut in cuts])
    centres = clustered.centres[[cluster.number for _, cluster in result.sides]]
    apart = np.ptp(centres if len(centres) > 1 else clustered.centres, axis=0).mean(axis=1)
    return list(dict.fromkeys([*named, *np.argsort(-apart, kind="stable")]))[:_SENSORS]


def sensor_label(clustered: ClusteredWindows, sensor: int) -> str:
    channel = clustered.scaler.sensors[sensor]
    name, unit = clustered.windows.channels[channel], clustered.windows.physical_units[channel]
    return fill(f"{name} ({unit})" if unit else name, 20)


def plot_examples(result: ClusterExplanation, ax: Any = None) -> Figure:
    window, clustered = result._window, result._clustered
    sensors, scaler = telling_sensors(result), clustered.scaler
    columns, own = max(len(result.sides), 1), scaler.corrected(window.values[0])
    time = np.arange(own.shape[1]) if window.times is None else window.times[0]
    if window.times is None and window.sample_rate:
        time = time / window.sample_rate
    shape: dict[str, Any] = {"height": 0.9 + 1.5 * len(sensors), "sharex": True, "sharey": "row"}
    with panels(len(sensors), columns, ax=ax, **shape) as (figure, axes):
        for column, (role, cluster) in enumerate(result.sides):
            members = clustered.drawn(cluster.number, clustered.classes.index(cluster.verdict))
            members = members[:: len(members) // min(_MEMBERS, 20_000 // len(time) + 1) + 1]
            centre = scaler.from_standard(clustered.centres[cluster.number])
            nearest = scaler.corrected(clustered.windows.values[cluster.nearest.position])
            colour = COLOURS[role]
            for panel, sensor in zip(axes[column::columns], sensors, strict=True):
                panel.plot(time, members[:, sensor].T, color=colour, alpha=0.16, lw=0.8)
                panel.plot(time[:0], [], color=colour, alpha=0.4, lw=0.8, label="members")
                panel.plot(time, centre[sensor], color=colour, lw=2.6, label="centre")
                panel.plot(time, nearest[sensor], "--", color=colour, lw=1.2, label="nearest")
            kind = f"{'mixed ' * cluster.mixed}cluster {cluster.number}"
            axes[column].set_title(f"{role}: {cluster.verdict}, {kind}", color=colour)
        for place, panel in enumerate(axes):
            panel.plot(time, own[sensors[place // columns]], color=INK, label="this window")
        for panel, sensor in zip(axes[::columns], sensors, strict=True):
            panel.set_ylabel(sensor_label(clustered, sensor))
        for panel in axes[-columns:]:
            panel.set_xlabel(window.time_name)
            if time.dtype.kind in "iu":
                panel.locator_params(axis="x", integer=True)
            panel.legend(loc="upper center", bbox_to_anchor=(0.5, -0.34), ncols=4, fontsize=8)
    return figure


def plot_choice(clustered: ClusteredWindows, ax: Any = None) -> Figure:
    counts = [candidate.clusters for candidate in clustered.candidates]
    scores = np.array([candidate.silhouette for candidate in clustered.candidates])
    pure = np.array([candidate.purity >= PURE for candidate in clustered.candidates])
    with panels(ax=ax, height=2.2) as (figure, (panel,)):
        panel.plot(counts, scores, "o-", color=MUTED, markerfacecolor="white", lw=1)
        if pure.any():
            label = "every verdict has a pure cluster"
            panel.plot(np.array(counts)[pure], scores[pure], "o", color=BLUE, label=label)
        panel.axvline(len(clustered.centres), color=INK, ls=":", label="chosen")
        panel.set(xlabel="number of clusters", ylabel="DTW silhouette", xticks=counts)
        panel.legend()
    return figure
