"""A unit's life: verdicts behind, the clusters beside each stretch, and the rules below."""

from functools import cache
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ifonly.clusters.clustered import ClusteredWindows
from ifonly.clusters.plots import sensor_label, telling_sensors
from ifonly.clusters.timeline import Timeline
from ifonly.data.windows import Windows
from ifonly.numerics.thinning import thinned
from ifonly.report.theme import GREEN, INK, RED, panels

_MOST_POINTS = 3000  # of each line, beyond which a long life is drawn by its windows' means
_MOST_STRIPES = 1000  # of the background, so that a brief alarm in a long life still shows
_MOST_MARKS = 500  # for each rule
_LOG_FROM = 10  # thresholds, past which a linear axis would hide the crossing
# Opaque tints, since SVG would fade the hatching with the fill.
_HEALTHY: dict[str, Any] = {"facecolor": "#e3f4ef", "linewidth": 0}
_ALARM: dict[str, Any] = {"facecolor": "#fdeae3", "edgecolor": "#f3c0ab", "hatch": "//", "lw": 0}
# A colour stands for a verdict, not for a role, as the roles change places when the verdict turns.
_SIDES: dict[str, dict[str, Any]] = {
    "healthy": {"color": GREEN, "ls": "-"},
    "alarm": {"color": RED, "ls": (0, (3, 1))},
}


def plot_edit(timeline: Timeline) -> Figure:
    return timeline.edit.plot()


def plot_life(timeline: Timeline, ax: Any = None) -> Figure:
    life, clustered, phases = timeline._life, timeline.explanation._clustered, timeline.phases
    common = [phase.rule for phase in phases if len(phase.windows) > len(timeline.examined) / 20]
    sensors = telling_sensors(timeline.explanation, common)
    ends, table = timeline.table["time"].to_numpy(), timeline.table.iloc[timeline.examined]
    sides = _sides(table, timeline.healthy)
    starts = ends + (1 / life.length - 1) if life.starts is None else life.starts
    heights = [0.8, *[1.3] * len(sensors), 1.0]
    if phases:
        heights.append(0.25 + 0.17 * len(phases))
    shape: dict[str, Any] = {"height_ratios": heights, "sharex": True}
    with panels(len(heights), ax=ax, height=sum(heights) + 0.9, **shape) as (figure, axes):
        if timeline.threshold is None:
            _draw_verdicts(axes[0], table, timeline.healthy)
        else:
            _draw_scores(axes[0], table, timeline.threshold)
        by_sensor = dict(zip(sensors, axes[1:], strict=False))
        _draw_sensors(by_sensor, table, sides, life[timeline.examined], clustered)
        distances = axes[len(sensors) + 1]
        for side, style in _SIDES.items():
            distances.plot(ends[timeline.examined], sides[side]["distance"], **style)
        distances.set(ylabel="DTW distance\nto the centre", ylim=(0, None))
        for row, phase in enumerate(phases):
            at = thinned(ends[list(phase.windows)], _MOST_MARKS)
            axes[-1].plot(at, np.full(len(at), row), "s", color=INK, markersize=3.5)
        if phases:
            axes[-1].set_yticks(range(len(phases)), list(ascii_uppercase[: len(phases)]))
            axes[-1].set(ylabel="rule", ylim=(len(phases) - 0.4, -0.6))
        for panel in axes:
            _shade(panel, timeline.alarms, starts, ends)
            if timeline.alarm is not None:
                panel.axvline(ends[timeline.alarm], color=INK, lw=1.4)
            panel.grid(False)
            panel.margins(x=0)
        axes[-1].set_xlabel("window" if life.ends is None else life.time_name)
        _add_legend(axes[0], timeline)
    return figure


def _sides(table: pd.DataFrame, healthy: Any) -> dict[str, pd.DataFrame]:
    """Each window's healthy cluster and its alarm cluster, whichever of them is the factual one."""
    factual, other = (
        table[[role, verdict, f"{role}_distance"]]
        .set_axis(["cluster", "verdict", "distance"], axis=1)
        .astype({"verdict": object})
        for role, verdict in (("factual", "verdict"), ("counterfactual", "target"))
    )
    sound = table["verdict"] == healthy
    return {
        "healthy": pd.concat([factual[sound], other[~sound]]).sort_index(),
        "alarm": pd.concat([factual[~sound], other[sound]]).sort_index(),
    }


def _draw_verdicts(panel: Axes, table: pd.DataFrame, healthy: Any) -> None:
    ends, probability = table["time"].to_numpy(), table["probability"]
    if probability.isna().all():
        panel.step(ends, table["verdict"] == healthy, color=INK)
        panel.set_yticks([0, 1], ["alarm", str(healthy)])
    else:
        panel.plot(ends, probability, color=INK)
        panel.set_ylabel(f"probability\nof {healthy}")
    panel.set_ylim(-0.08, 1.08)


def _draw_scores(panel: Axes, table: pd.DataFrame, threshold: float) -> None:
    scores = table["score"]
    panel.plot(table["time"].to_numpy(), scores, color=INK, lw=1)
    panel.axhline(threshold, color=RED, lw=1, ls=":")
    if scores.min() > 0 and scores.max() > _LOG_FROM * threshold > 0:
        panel.set_yscale("log")
        panel.minorticks_off()
    panel.set_ylabel("score and\nthreshold")


def _draw_sensors(
    axes: dict[int, Axes],
    table: pd.DataFrame,
    sides: dict[str, pd.DataFrame],
    life: Windows,
    clustered: ClusteredWindows,
) -> None:
    """Lay windows side by side, back from the last, each over its own two clusters."""
    times: Any = life.times
    if times is None:  # laid end to end
        times = table["time"].to_numpy()[:, None] + np.arange(1 - life.length, 1) / life.length
    tiles = [len(life) - 1]
    for row in range(len(life) - 2, -1, -1):
        if times[row, -1] < times[tiles[-1], 0] or row == 0:
            tiles.append(row)
    coarse = len(tiles) * times.shape[1] > _MOST_POINTS
    tiles = thinned(tiles, _MOST_POINTS)[::-1]

    @cache
    def look(cluster: int, verdict: Any) -> np.ndarray:
        """The centre, and the members' 10th and 90th percentiles, as (3, sensors, time)."""
        members = clustered.drawn(cluster, clustered.classes.index(verdict))
        centre = clustered.scaler.from_standard(clustered.centres[cluster])
        return np.array([centre, *np.percentile(members, [10, 90], axis=0)])

    def joined(parts: list[np.ndarray], apart: bool) -> tuple[np.ndarray, np.ndarray]:
        """The tiles' (..., time) arrays as one line, broken at gaps, or after every tile."""
        if coarse:
            return times[tiles, -1], np.stack([part.mean(axis=-1) for part in parts], axis=-1)
        clock, line = [], []
        for row, after, part in zip(tiles, [*tiles[1:], None], parts, strict=True):
            kept = slice(None) if after is None else times[row] < times[after, 0]
            clock.append(times[row, kept])
            line.append(part[..., kept])
            if apart or (after is not None and _is_gap(times[row, -1], *times[after, [0, -1]])):
                clock.append(clock[-1][-1:])
                line.append(np.full_like(line[-1][..., -1:], np.nan))
        return np.concatenate(clock), np.concatenate(line, axis=-1)

    unknown = np.full((3, *clustered.centres.shape[1:]), np.nan)
    for name, style in _SIDES.items():
        beside = sides[name].iloc[tiles][["cluster", "verdict"]].itertuples(index=False)
        colour = style["color"]
        parts = [unknown if pd.isna(cluster) else look(cluster, side) for cluster, side in beside]
        clock, (centre, low, high) = joined(parts, apart=True)
        for sensor, panel in axes.items():
            panel.fill_between(clock, low[sensor], high[sensor], color=colour, alpha=0.18, lw=0)
            panel.plot(clock, centre[sensor], lw=1.8, **style)
    clock, own = joined(list(clustered.scaler.corrected(life[tiles].values)), apart=False)
    for sensor, panel in axes.items():
        panel.plot(clock, own[sensor], color=INK, lw=1)
        label = sensor_label(clustered, sensor)
        panel.set_ylabel(f"{label},\nwindow means" if coarse else label)


def _shade(panel: Axes, alarms: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> None:
    """Colour the time from one window's end to the next one's by the later verdict."""
    width = max(len(alarms) // _MOST_STRIPES, 1)
    stripes = np.logical_or.reduceat(alarms, np.arange(0, len(alarms), width))
    alarms = stripes.repeat(width)[: len(alarms)]
    gaps = np.append(True, _is_gap(ends[:-1], starts[1:], ends[1:]))
    firsts = np.flatnonzero(gaps | np.diff(alarms, prepend=False))
    begin = np.where(gaps[firsts], starts[firsts], ends[firsts - 1])
    end = ends[np.append(firsts[1:], 0) - 1]
    spans, place = np.column_stack([begin, end, end]).ravel(), panel.get_xaxis_transform()
    for alarm, style in ((False, _HEALTHY), (True, _ALARM)):
        inside = np.outer(alarms[firsts] == alarm, [True, True, False]).ravel()
        panel.fill_between(spans, 0, 1, where=inside, transform=place, zorder=0, **style)


def _is_gap(last_end: Any, start: Any, end: Any) -> Any:
    """Whether more than a window's span passes unseen before the one from `start` to `end`."""
    return start - last_end > end - start


def _add_legend(panel: Axes, timeline: Timeline) -> None:
    entries = {
        f"model says {timeline.healthy}": Patch(**_HEALTHY),
        "model alarms": Patch(**_ALARM),
        timeline.unit: Line2D([], [], color=INK, lw=1),
    }
    if timeline.alarm is not None:
        entries["first lasting alarm"] = Line2D([], [], color=INK, marker="|", ms=11, mew=1.4, lw=0)
    entries[f"{timeline.healthy} cluster"] = Line2D([], [], lw=1.8, **_SIDES["healthy"])
    entries["alarm cluster"] = Line2D([], [], lw=1.8, **_SIDES["alarm"])
    panel.legend(entries.values(), entries, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
