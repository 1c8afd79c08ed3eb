"""Cutting a panel into windows that span no two units, no gap and no missing value."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data import limits
from ifonly.data.panel import Panel
from ifonly.data.roles import whole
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


def cut(
    panel: Panel, length: int, stride: int, channels: Sequence[str] | None, label: Any
) -> tuple[dict[str, Any], np.ndarray]:
    """The fields of `Windows` for every window that fits, and a mask of those on the stride."""
    _check(panel, length, stride)
    notes, label = list(panel.notes), panel.column(label, "label column")
    names = _channels(panel, channels, label, notes)
    values = panel.numbers(names)
    holes: list[str] = []
    usable = _complete(values, names, holes) & _agreeing(panel, values, notes)
    holes += _break_notes(panel)
    notes += holes
    kept = np.flatnonzero(usable & ~panel.repeats)
    stretch = np.cumsum(panel.firsts | panel.gaps | panel.early | ~usable)[kept]

    position = np.arange(len(kept))
    before = position - np.searchsorted(stretch, stretch)
    after = np.searchsorted(stretch, stretch, "right") - 1 - position
    is_end = before >= length - 1
    labels = None if label is None else panel.series(label).iloc[kept]
    if labels is not None and (bare := is_end & labels.isna().to_numpy()).any():
        lost = counted((bare & (after % stride == 0)).sum(), "window")
        notes.append(f"Left out {lost} without a {label!r}.")
        is_end &= ~bare
    ends = np.flatnonzero(is_end)
    on_stride = after[ends] % stride == 0
    if not on_stride.any():
        raise IfonlyError(
            f"No window of {length} fits: the longest unbroken stretch has "
            f"{counted(before.max(initial=-1) + 1, 'row')}. {' '.join(notes)} "
            "Shorten --length, choose --channels or use --resample."
        )
    if short := int((before + after + 1 < length).sum()):
        notes.append(f"Left out {counted(short, 'row')} in stretches shorter than {length}.")
    units = panel.units[kept[ends]]
    if len(lost := panel.ids.delete(np.unique(units))):
        notes.append(f"No window fits in {panel.unit} {listing(lost)}.")

    in_seconds = panel.sample_rate and panel.time is not None and panel.time == panel.info.time
    starts, times = ends - (length - 1), panel.local_times
    fields = {
        "values": View(values if len(kept) == len(values) else values[kept], starts, length),
        "channels": tuple(map(str, names)),
        "unit_ids": None if panel.unit is None else whole(pd.Series(panel.ids)).to_numpy()[units],
        "times": View(times[kept], starts, length),
        "unit_name": "unit" if panel.unit is None else str(panel.unit),
        "time_name": "row" if panel.time is None else str(panel.time),
        "time_unit": "s" if in_seconds else "",
        "sample_rate": panel.sample_rate,
        "labels": None if labels is None else whole(labels.iloc[ends]).to_numpy(),
        "rows": panel.rows[kept[ends]],
        "last_times": times[np.searchsorted(panel.units, units, "right") - 1],
        "left_out": tuple(notes),
        "holes": tuple(holes),
        "settings": tuple(name for name in panel.settings if name in names),
        "source": panel.source,
    }
    return fields, on_stride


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
        if others := [n for n in table if n not in (*names, panel.unit, panel.time, label)]:
            notes.append(f"Not channels, as they hold no numbers: {listing(others)}.")
    else:
        asked = [asked] if isinstance(asked, str) else asked
        names = [panel.column(name, "channel") for name in asked]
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


def _complete(values: np.ndarray, names: list[Any], notes: list[str]) -> np.ndarray:
    """Rows that have every reading."""
    known = np.isfinite(values)
    complete = known.all(axis=1)
    if not complete.all():
        holes = pd.Series((~known).sum(axis=0), names).sort_values(ascending=False)
        worst = ", ".join(f"{name}: {count:,}" for name, count in holes[holes > 0][:3].items())
        notes.append(
            f"No window covers {counted((~complete).sum(), 'row')} with missing values ({worst})."
        )
    return complete


def _agreeing(panel: Panel, values: np.ndarray, notes: list[str]) -> np.ndarray:
    """All rows but those of a time that has different readings."""
    repeats = panel.repeats
    if not repeats.any():
        return ~repeats
    later, earlier = values[repeats], values[np.flatnonzero(repeats) - 1]
    same = ((later == earlier) | (np.isnan(later) & np.isnan(earlier))).all(axis=1)
    moment = np.cumsum(~repeats)
    conflicts, first = np.isin(moment, moment[repeats][~same]), panel.place(int(repeats.argmax()))
    if conflicts.mean() > 0.5:
        raise IfonlyError(
            f"Most values of {panel.time!r} occur in several different rows, first at {first}. "
            "Name the column that tells the series apart with --unit, "
            "or average them with --resample."
        )
    notes.append(
        f"{counted(repeats.sum(), 'row')} with a repeated time, first at {first}: "
        "exact copies count once, and no window covers a time whose rows differ."
    )
    return ~conflicts


def _break_notes(panel: Panel) -> list[str]:
    notes, gaps, early = [], panel.gaps, panel.early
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
