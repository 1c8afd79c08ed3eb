"""A window beside its clusters, and the curve from which their number was chosen."""

from collections.abc import Iterable
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ifonly.clusters.clustered import PURE, ClusteredWindows
from ifonly.clusters.explanation import ClusterExplanation
from ifonly.numerics.thinning import thinned
from ifonly.report.theme import BLUE, GREEN, INK, MUTED, PURPLE, RED, panels
from ifonly.text import with_unit

_SENSORS, _UNNAMED = 4, 3  # panels: a rule has at most four cuts
_MEMBERS, _MOST_POINTS = 30, 20_000  # drawn in one panel


def telling_sensors(result: ClusterExplanation, also: Iterable = ()) -> list[int]:
    """Positions among the sensors: those that the rules name, or else where the centres differ."""
    clustered = result._clustered
    rules = [rule for rule in (result.rule, *also) if rule and rule.holds]
    cuts = [cut for rule in rules for cut in (*rule.branch.conditions, *rule.crossings)]
    named = np.searchsorted(clustered.scaler.sensors, [cut.feature.channel for cut in cuts])
    if cuts:
        return list(dict.fromkeys(named.tolist()))[:_SENSORS]
    centres = clustered.centres[[cluster.number for _, cluster in result.sides]]
    apart = np.ptp(centres if len(centres) > 1 else clustered.centres, axis=0).mean(axis=1)
    return np.argsort(-apart, kind="stable")[:_UNNAMED].tolist()


def _colours(result: ClusterExplanation) -> list[str]:
    """For each side. Green is healthy and red an alarm, as on a timeline, where that is known."""
    sound = [cluster.verdict == result._healthy for _, cluster in result.sides]
    return [GREEN if one else RED for one in sound] if any(sound) else [PURPLE, BLUE]


def sensor_label(clustered: ClusteredWindows, sensor: int) -> str:
    channel = clustered.scaler.sensors[sensor]
    name, unit = clustered.windows.channels[channel], clustered.windows.physical_units[channel]
    label = fill(with_unit(name, unit), 16)
    return f"{label}\ncorrected" if clustered.scaler.corrects else label


def plot_examples(result: ClusterExplanation, ax: Any = None) -> Figure:
    window, clustered = result._window, result._clustered
    sensors, scaler = telling_sensors(result), clustered.scaler
    columns, own = max(len(result.sides), 1), scaler.corrected(window.values[0])
    time = np.arange(own.shape[1]) if window.times is None else window.times[0]
    if window.times is None and window.sample_rate:
        time = time / window.sample_rate
    shape: dict[str, Any] = {"height": 1.1 + 1.3 * len(sensors), "sharex": True, "sharey": "row"}
    with panels(len(sensors), columns, ax=ax, **shape) as (figure, axes):
        for column, (role, cluster) in enumerate(result.sides):
            members = clustered.drawn(cluster.number, clustered.classes.index(cluster.verdict))
            members = thinned(members, min(_MEMBERS, _MOST_POINTS // len(time) + 1))
            centre = scaler.from_standard(clustered.centres[cluster.number])
            nearest = scaler.corrected(clustered.windows.values[cluster.nearest.position])
            colour = _colours(result)[column]
            for panel, sensor in zip(axes[column::columns], sensors, strict=True):
                panel.plot(time, members[:, sensor].T, color=colour, alpha=0.16, lw=0.8)
                panel.plot(time[:0], [], color=colour, alpha=0.4, lw=0.8, label="members")
                panel.plot(time, centre[sensor], color=colour, lw=2.6, label="centre")
                panel.plot(time, nearest[sensor], "--", color=colour, lw=1.2, label="nearest")
            kind = "mixed cluster" if cluster.mixed else "cluster"
            title = f"{role}: {cluster.verdict}, {kind} {cluster.number}"
            axes[column].set_title(title, color=colour, pad=22)
        for place, panel in enumerate(axes):
            panel.plot(time, own[sensors[place // columns]], color=INK, label="this window")
        for panel, sensor in zip(axes[::columns], sensors, strict=True):
            panel.set_ylabel(sensor_label(clustered, sensor))
        for panel in axes[-columns:]:
            panel.set_xlabel(window.time_name)
            if time.dtype.kind in "iu":
                panel.locator_params(axis="x", integer=True)
        for panel in axes[:columns]:
            panel.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, borderaxespad=0)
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
