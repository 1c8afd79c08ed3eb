"""Cutting a panel into windows that span no two units, no gap and no lasting hole."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ifonly.data import limits
from ifonly.data.grid import LONGEST_BRIDGE, Grid
from ifonly.data.names import one_or_many
from ifonly.data.panel import Panel
from ifonly.data.roles import whole
from ifonly.data.shaft_speed import shaft_speeds
from ifonly.data.unjudged import NoWindows, unjudged_units
from ifonly.data.views import View
from ifonly.errors import IfonlyError, check_count, listing
from ifonly.text import counted

USUAL_LENGTH, SIGNAL_LENGTH, LONGEST_RECORD = 30, 1024, 4096
_LONG_WINDOW, _STRIDES_PER_LONG_WINDOW = 256, 8


def usual_length(panel: Panel, label: Any = None) -> int:
    """A whole record where each has one label, or else well under a typical unbroken stretch."""
    label = panel.column(label, "label column")
    stretch = np.cumsum(panel.firsts | panel.gaps)
    rows = np.bincount(stretch)[stretch] if len(stretch) else np.array([0])
    alike = None not in (panel.unit, label) and 2 <= rows.min() == rows.max() <= LONGEST_RECORD
    if alike and panel.series(label).groupby(panel.units).nunique().max() == 1:
        return int(rows.max())
    longest = SIGNAL_LENGTH if panel.sample_rate else USUAL_LENGTH
    return int(np.clip(np.median(rows) // 3, 2, longest))


def usual_stride(length: int) -> int:
    """Long windows that lie one sample apart tell nothing new."""
    return 1 if length < _LONG_WINDOW else length // _STRIDES_PER_LONG_WINDOW


class Cut(NamedTuple):
    """The fields of `Windows` for every window that can be judged, and for those asked for."""

    every: dict[str, Any]
    chosen: np.ndarray  # positions in `every`
    told: dict[str, Any]  # the fields that say what the chosen ones leave out
    strided: np.ndarray  # the positions that would be chosen for judging


def cut(
    panel: Panel, length: int, stride: int, channels: Sequence[str] | None, label: Any, bridge: bool
) -> Cut:
    """Every window, with brief holes bridged. Without `bridge`, only whole ones are chosen."""
    _check(panel, length, stride)
    notes, label = list(panel.notes), panel.column(label, "label column")
    names = _channels(panel, channels, label, notes)
    grid = Grid.of(panel, names)
    labels = None if label is None else panel.series(label).iloc[grid.source]
    ids = [None] if panel.unit is None else whole(pd.Series(panel.ids)).to_numpy()
    ends, strided, judged = _choose(grid, ids, length, stride, notes, None, True)
    chosen, told = strided, judged
    if labels is not None or (not bridge and grid.missing.any()):
        _, chosen, told = _choose(grid, ids, length, stride, notes, labels, bridge)
    if not len(chosen):
        stopped = " ".join(map(str, told["unjudged"][:3]))
        longest = counted(grid.runs(bridge)[0].max(initial=0), "row")
        raise NoWindows(
            f"No window of {length} fits: the longest unbroken stretch has {longest}. "
            f"{' '.join(told['left_out'])} {stopped} "
            "Shorten --length, choose --channels or use --resample.",
            told["unjudged"],
        )
    in_seconds = panel.sample_rate and panel.time is not None and panel.time == panel.info.time
    starts, units = ends - (length - 1), panel.units[grid.source[ends]]
    chosen, strided = np.searchsorted(ends, chosen), np.searchsorted(ends, strided)
    every = judged | {
        "values": View(grid.values, starts, length),
        "filled": View(grid.missing, starts, length) if grid.missing.any() else None,
        "channels": grid.channels,
        "unit_ids": None if panel.unit is None else np.asarray(ids)[units],
        "times": View(grid.times, starts, length),
        "unit_name": "unit" if panel.unit is None else str(panel.unit),
        "time_name": "row" if panel.time is None else str(panel.time),
        "time_unit": "s" if in_seconds else "",
        "sample_rate": panel.sample_rate,
        "rpm": shaft_speeds(panel, grid.source[ends], length),
        "labels": None if labels is None else whole(labels.iloc[ends]).to_numpy(),
        "rows": panel.rows[grid.source[ends]],
        "last_times": panel.local_times[np.searchsorted(panel.units, units, "right") - 1],
        "settings": tuple(name for name in panel.settings if name in names),
        "source": panel.source,
        "clock": None if panel.time is None else panel.clock,
    }
    if labels is not None:
        told = told | {"labels": whole(labels.iloc[ends[chosen]]).to_numpy()}
    return Cut(every, chosen, told if bridge else told | {"filled": None}, strided)


def _choose(
    grid: Grid,
    ids: Any,
    length: int,
    stride: int,
    notes: list[str],
    labels: pd.Series | None,
    bridge: bool,
) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
    """The rows that end a window, those of them on the stride, and what is left out."""
    panel, (upto, after) = grid.panel, grid.runs(bridge)
    notes, holes = notes + _repeat_notes(panel), _hole_notes(grid, bridge)
    is_end = (upto >= length) & ~grid.absent
    on_stride = after % stride == 0
    if labels is not None and (bare := is_end & labels.isna().to_numpy()).any():
        lost = counted((bare & on_stride).sum(), "window")
        holes.append(f"Left out {lost} without a {labels.name!r}.")
        is_end &= ~bare
    ends = np.flatnonzero(is_end)
    unjudged = unjudged_units(grid, ids, ends, length, bridge)
    if len(ends):
        if short := int(((upto > 0) & (upto + after < length) & ~grid.absent).sum()):
            holes.append(f"Left out {counted(short, 'row')} in stretches shorter than {length}.")
        if none := [unit.unit_id for unit in unjudged if unit.last_judged is None]:
            holes.append(f"No window fits in {panel.unit} {listing(none)}.")
    told = {"left_out": (*notes, *holes), "holes": tuple(holes), "unjudged": unjudged}
    return ends, ends[on_stride[ends]], told


def _check(panel: Panel, length: int, stride: int) -> None:
    table, info = panel.table, panel.info
    if (odd := info.rate_in_doubt) and "file" in table and table["file"].nunique() > 1:
        raise IfonlyError(
            f"The files state no sample rates, and {odd!r} is far from the others' length, so its "
            f"rate may differ. Give both, equal or not: --sample-rate HZ,{odd}=HZ, or in Python "
            f"sample_rate={{'*': HZ, {odd!r}: HZ}}."
        )
    tag = info.tags[0] if info.tags else None
    if tag in table and tag != panel.unit and table[tag].nunique() > 1:
        raise IfonlyError(f"The table has a row for each {tag!r}. Read it with wide=True.")
    check_count("The length", length, 2)
    check_count("The stride", stride, 1)
    limits.check_length(length)


def _channels(panel: Panel, asked: Sequence[str] | None, label: Any, notes: list[str]) -> list[Any]:
    table = panel.table
    if asked is None:
        names = [name for name in panel.channels if name != label]
        used = {*names, panel.unit, panel.time, label, *panel.info.other_times}
        if others := [name for name in table if name not in used]:
            notes.append(f"Not channels, as they hold no numbers: {listing(others)}.")
    else:
        names = [panel.column(name, "channel") for name in one_or_many(asked)]
        if wrong := [name for name in names if table[name].dtype.kind not in "biuf"]:
            raise IfonlyError(f"The channel {listing(wrong)} is not numeric. Leave it out.")
        if wrong := [name for name in names if name == label or names.count(name) > 1]:
            raise IfonlyError(f"{wrong[0]!r} is a channel twice, or also the label. Name it once.")
    if not names:
        raise IfonlyError(
            f"There is no numeric column to use as a channel among {listing(table.columns)}. "
            "See what was read with 'ifonly describe'."
        )
    return names


def _repeat_notes(panel: Panel) -> list[str]:
    if not (repeats := panel.repeats).any():
        return []
    return [
        f"{counted(repeats.sum(), 'row')} with a repeated time, first at "
        f"{panel.place(int(repeats.argmax()))}: exact copies count once, and a time whose rows "
        "differ has no readings."
    ]


def _hole_notes(grid: Grid, bridge: bool) -> list[str]:
    panel, notes = grid.panel, []
    rows = np.flatnonzero(grid.missing.any(axis=1))
    lost = grid.missing[rows]
    gaps, early = panel.gaps, panel.early
    if bridge:
        held = lost & ~np.isnan(grid.values[rows])
        lost = lost & ~held
        gaps = gaps & (np.round(panel.steps) > LONGEST_BRIDGE + 1)
        if held.any():
            notes.append(
                f"Bridged brief holes in {counted(held.any(axis=1).sum(), 'row')} with the "
                f"reading before ({_worst(held, grid.channels)})."
            )
    if (lost := lost[~(grid.absent | grid.disputed)[rows]]).any():
        notes.append(
            f"No window covers {counted(lost.any(axis=1).sum(), 'row')} with missing values "
            f"({_worst(lost, grid.channels)})."
        )
    if gaps.any():
        notes.append(
            f"No window spans a gap: {gaps.sum():,} found, the first after "
            f"{panel.place(int(gaps.argmax()) - 1)} (the usual step is {panel.clock})."
        )
    if early.any():
        notes.append(
            f"No window spans a step far shorter than the usual {panel.clock}: "
            f"{early.sum():,} found, the first at {panel.place(int(early.argmax()))}."
        )
    return notes


def _worst(cells: np.ndarray, channels: Sequence[str]) -> str:
    counts = pd.Series(cells.sum(axis=0), channels).sort_values(ascending=False, kind="stable")
    return ", ".join(f"{name}: {count:,}" for name, count in counts[counts > 0][:3].items())
