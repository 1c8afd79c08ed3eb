"""What tells a file's rows apart: its units, its times, and in a long form its tags."""

from typing import Any

import pandas as pd

from ifonly.data import roles
from ifonly.data.io import folders, tags
from ifonly.data.io.cells import as_text
from ifonly.data.io.dates import pass_midnights
from ifonly.data.io.folders import FILE
from ifonly.data.names import named_for
from ifonly.data.table_info import TableInfo
from ifonly.errors import IfonlyError

_SWITCHES = dict.fromkeys(["on", "yes", "run", "running", "ein"], 1.0)
_SWITCHES |= dict.fromkeys(["off", "no", "stop", "stopped", "aus"], 0.0)


class UnknownUnitError(IfonlyError):
    """A file lacks the column of ids that was named, as one machine's export may."""


def stated_unit(
    table: pd.DataFrame, info: TableInfo, unit: str | None, expected: str | None, stacked: bool
) -> Any:
    """The column that the user named, or else a model's if it is there. Several become one."""
    if unit is None and expected is not None:
        found = [roles.find(table, part) for part in [expected, *expected.split(",")]]
        there = found[0] is not None or None not in found[1:]
        # Whether a folder's files are its units is for each folder to show.
        unit = expected if there and not (stacked and FILE in found) else None
    if stacked and str(unit).split(",")[0] == folders.RECORD and folders.RECORD not in table:
        return None  # `find_keys` adds it
    if roles.is_no_unit(table, unit):
        return roles.NO_UNIT
    if not isinstance(unit, str) or "," not in unit or unit in table:
        try:
            return roles.column(table, unit, "unit column")
        except IfonlyError as error:
            raise UnknownUnitError(str(error)) from error
    parts = [roles.column(table, part, "unit column") for part in unit.split(",")]
    for name in parts:
        table[name] = as_text(table[name].convert_dtypes())
    table[unit] = table[parts[0]].str.cat(table[parts[1:]], sep="/")
    info.unit = unit
    return unit


def find_keys(
    table: pd.DataFrame, info: TableInfo, stated: Any, time: Any, of_day: bool, stacked: bool
) -> tuple[pd.DataFrame, Any, Any]:
    """The table, its unit and its time. `info` takes the tags.

    `of_day` says that the times have no dates, and `stacked` that the rows are a folder's.
    """
    own = table.drop(columns=[FILE] if stacked and stated != FILE else [])
    unit, found, _ = roles.unit_and_time(own, stated, time, info)
    if found is None and stacked:  # Each file may count its times anew.
        found = roles.unit_and_time(table, unit or FILE, time, info)[1]
    elif found is not None:
        table[found] = own[found]
    time = found
    info.tags = tags.find_tags(own, stated or info.unit, time)
    if info.tags:
        info.time = time
        unit = _unit_beside_tags(own, info) if stated is None else unit
    tag = info.tags[0] if info.tags else None
    if stacked and stated is None and folders.counts_rows(table, unit, time):
        info.notes.append(f"Left out {unit!r}, which only numbers each file's rows.")
        table, unit = table.drop(columns=unit), None
    if of_day:
        series = dict.fromkeys(name for name in (unit, tag, FILE if stacked else None) if name)
        pass_midnights(table, info, list(series), stacked)
    if stacked and stated is None:
        unit = info.unit = folders.find_units(table, info, unit, time, tag)
    if stacked and time is not None and unit != FILE:
        info.other_times = [*info.other_times, FILE]
        table = folders.without_overlaps(table, info, [name for name in (unit, tag, time) if name])
    return table, unit, time


def _unit_beside_tags(table: pd.DataFrame, info: TableInfo) -> Any:
    """Neither the tags nor their physical units are the machines."""
    names = [
        name
        for name in named_for("unit", table.columns)
        if name not in (info.tags or ())
        and not (tags.is_unit_column(name) and tags.holds_units(table[name]))
    ]
    timed = [] if info.time is None else [info.time]
    unit = roles.unit_and_time(table[names + timed], None, None, info)[0]
    if unit is None and timed and info.tags:
        tag, value = info.tags
        parting = roles.parting_columns(table.drop(columns=value), tag, info.time, kinds="O")
        if len(parting) == 1:
            unit = info.unit = parting[0]
            info.notes.append(f"Took {unit!r} as the column of units; --unit names another.")
    return unit


def read_switches(table: pd.DataFrame, spared: list[Any]) -> None:
    """A "pump" of on and off that is not the unit is a channel of 1 and 0."""
    for name in named_for("unit", table.columns.drop(spared, errors="ignore")):
        if table[name].dtype.kind == "O" and table[name].nunique() <= 2 * len(_SWITCHES):
            states = as_text(table[name]).str.lower().map(_SWITCHES)
            if states.count() == table[name].count() > 0:
                table[name] = roles.whole(states)
