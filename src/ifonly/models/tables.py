"""Files and tables, cut into the windows that a model's signature asks for."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import pandas as pd

from ifonly.data import roles
from ifonly.data.clock import Clock
from ifonly.data.ids import behaves_like_ids
from ifonly.data.io.archives import check_no_layout, is_archive, read_windows
from ifonly.data.io.tables import read_table
from ifonly.data.names import Role, one_or_many, plays
from ifonly.data.panel import Panel
from ifonly.data.table_info import TableInfo, explained_by
from ifonly.data.windows import Layout, Windows
from ifonly.errors import IfonlyError, listing
from ifonly.models.signature import Signature, is_unnamed
from ifonly.storage.files import PathLike

_CUTTING = ("length", "stride", "channels", "label")
_NO_IDS: tuple[Role, ...] = ("label", "quality", "remark")


class Needs(NamedTuple):
    """What a model's column names or declared input tell of its windows.

    Channels that it does not read are left out, so that a blank in one stops no verdict.
    """

    length: int | None = None
    channels_among: Callable[[Sequence[str]], set[str]] = lambda names: set()
    settings: Sequence[str] = ()
    length_for: Callable[[Sequence[str]], int | None] = lambda channels: None


def cut_for(
    own: Signature,
    table: pd.DataFrame | Panel,
    *,
    unit: str | None = None,
    time: str | None = None,
    length: int | None = None,
    stride: int | Literal["auto"] | None = None,
    channels: Sequence[str] | None = None,
    label: str | None = None,
    bridge: bool = True,
    needs: Needs | None = None,
) -> Windows:
    """As `Windows.from_table`, but for judging: no length is guessed that a verdict rests on."""
    needs = needs or Needs()
    if own.length and length not in (None, own.length):
        raise IfonlyError(f"The model takes windows of {own.length}. Leave out --length.")
    columns = table.table if isinstance(table, Panel) else roles.flattened(table)
    channels = channels or (own.channels if own.names_channels else None)
    readings = [label, *one_or_many(channels or ())]
    info = table.info if isinstance(table, Panel) else TableInfo.of(table)
    # The names of one machine's daily files are no ids, though the model's units were files.
    days = [name for name in info.other_times if name == own.unit and name in columns]
    named = _unit_and_time(own, columns.drop(columns=days) if days else columns, unit, time)
    panel = Panel.from_table(table, **named, readings=own.channels)
    if own.step and panel.info.recording and "time" not in columns:
        raise IfonlyError(
            f"The model learnt from signals at {1 / own.step:g} Hz, and this file does not state "
            "its rate. Give it with --sample-rate."
        )
    _check_roles(own, panel, unit, time, readings)
    if own.names_channels and channels == own.channels:
        _require_channels(own, panel)
    if not channels and (read := needs.channels_among(panel.channels)):
        read |= {*panel.settings, *(roles.find(panel.table, name) for name in needs.settings)}
        channels = [name for name in panel.channels if name in read]
    if not channels:
        _refuse_dead_sensors(panel, label)
    if (length := own.length or length or needs.length) is None:
        taken = channels or [name for name in panel.channels if name != panel.column(label)]
        if (length := needs.length_for(one_or_many(taken))) is None:
            raise IfonlyError("Say how many rows make a window, as in --length 30.")
    return Windows.from_table(
        _in_hours_of(own.clock, panel),
        length=length,
        stride="auto" if stride is None else stride,
        channels=channels,
        label=label,
        bridge=bridge,
    )


def cut_like(like: Windows, table: pd.DataFrame | Panel) -> Windows:
    """A table's windows for judging, with the length, channels, unit and time of `like`."""
    channels = None if is_unnamed(like.channels) else like.channels
    columns = table.table if isinstance(table, Panel) else roles.flattened(table)
    unit = None if like.unit_ids is None else roles.find(columns, like.unit_name)
    time = None if like.ends is None else roles.find(columns, like.time_name)
    panel = Panel.from_table(table, unit=unit, time=time)
    panel = _in_hours_of(like.clock, panel)
    return Windows.from_table(panel, length=like.length, channels=channels, bridge=True)


def _in_hours_of(known: Clock | None, panel: Panel) -> Panel:
    """The panel on a clock with opening hours, if its rows keep to those and it has fewer gaps."""
    if not (known and known.hours and panel.clock.dated and known.zone == panel.clock.zone):
        return panel
    counted = panel.on(known)
    fits = not counted.early.any() and (known.ticks(panel.times) % 1 != 0.5).all()
    return counted if fits and counted.gaps.sum() < panel.gaps.sum() else panel


def read_for(own: Signature, path: PathLike, layout: Layout | None, **options: Any) -> Windows:
    """As `read_windows`. A table is cut by `cut_for`."""
    of_tables = {key: options.pop(key) for key in ("bridge", "needs") if key in options}
    if is_archive(path, options.get("length")):
        return read_windows(path, layout, **options)
    check_no_layout(layout)
    named = {name: options.pop(name, None) for name in ("unit", "time")}
    cutting = {name: options.pop(name, None) for name in _CUTTING}
    options.setdefault("wide", True)
    expected = own.unit, own.time
    table = read_table(path, **named, label=cutting["label"], expected=expected, **options)
    with explained_by(notes := table.attrs["notes"]):
        windows = cut_for(own, table, **named, **cutting, **of_tables)
    return windows.replace(left_out=(*notes, *windows.left_out))


def _unit_and_time(own: Signature, table: pd.DataFrame, unit: Any, time: Any) -> dict[str, Any]:
    """Fill in what the user left out. One machine's export may well lack the unit column."""
    return {
        "unit": unit or roles.find(table, own.unit),
        "time": time or roles.find(table, own.time),
    }


def _require_channels(own: Signature, panel: Panel) -> None:
    if lacking := [name for name in own.channels if roles.find(panel.table, name) is None]:
        raise IfonlyError(
            f"The model needs {listing(lacking)}, but {panel.source} has only "
            f"{listing(panel.table.columns)}. Add or rename what is missing."
        )


def _refuse_dead_sensors(panel: Panel, label: Any) -> None:
    """A model that takes its channels by position would read the next one in their place."""
    table = panel.table
    for name in table.columns.drop([*panel.channels, roles.find(table, label)], errors="ignore"):
        spared = plays(name, "label") or plays(name, "remark")
        if not spared and table[name].dtype.kind in "iuf" and table[name].isna().all():
            raise IfonlyError(
                f"Nothing can be judged, as {name!r} has no reading at all. If the model does not "
                "take that column, name those that it takes with --channels."
            )


def _check_roles(own: Signature, panel: Panel, unit: Any, time: Any, readings: list[Any]) -> None:
    """Refuse to go on without the model's time column, or its unit column if one may be there."""
    table = panel.table
    used = {panel.unit, panel.time, *(roles.find(table, name) for name in readings)}
    spare = [name for name in table if name not in used | {*panel.info.other_times}]
    if own.time and time is None and panel.time is None:
        raise IfonlyError(
            f"The model learnt with the time column {own.time!r}, which is not among "
            f"{listing(table.columns)}. Name it with --time, or give --time none if the rows are "
            "in order and none is missing."
        )
    if own.unit and unit is None and panel.unit is None:
        times = None if panel.time is None else table[panel.time]
        for name in spare:
            column = table[name]
            coded = column.dtype.kind in "Oiu" and not any(plays(name, role) for role in _NO_IDS)
            if coded and 1 < column.nunique() <= len(table) / 3 and behaves_like_ids(column, times):
                raise IfonlyError(
                    f"The model learnt with the unit column {own.unit!r}, which this table lacks. "
                    f"If {name!r} holds the ids, give --unit {name}; for one machine, --unit none."
                )
