"""Giving each tag of a long table a column, with a type of its own."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data import limits
from ifonly.data.io.cells import as_text, is_no_reading
from ifonly.data.io.columns import MOST_STATES, typed
from ifonly.data.io.tags import is_unit_column
from ifonly.data.names import named_for
from ifonly.data.roles import parting_columns
from ifonly.data.table_info import TableInfo
from ifonly.errors import IfonlyError, listing
from ifonly.text import counted

_SWITCHES = {"true": 1.0, "false": 0.0, "on": 1.0, "off": 0.0}
_FEWEST_CHANGES = 6


def widen(table: pd.DataFrame, info: TableInfo, unit: Any, time: Any) -> pd.DataFrame:
    """A column for each tag. Readings of bad quality become missing.

    In a log of changes, each tag holds its value until it next changes.
    """
    if info.tags is None:
        return table
    (tag, value), info.tags = info.tags, None
    if time is None:
        raise IfonlyError(f"To give each {tag!r} a column, name the column of times with --time.")
    keys = [name for name in (unit, time) if name is not None]
    series = table.assign(**{tag: table.groupby([*keys[:-1], tag]).ngroup()})
    if parting := parting_columns(series.drop(columns=value), tag, time, kinds="O"):
        raise IfonlyError(
            f"Each {tag!r} has several series, which {listing(parting)} tells apart. "
            f"Give --unit {','.join([*keys[:-1], *parting])}."
        )
    names, readings = as_text(table[tag]), table[value]
    for quality in named_for("quality", table.columns):
        bad = table[quality].astype(str).str.lower().str.startswith("bad", na=False)
        if bad.any():
            readings = readings.mask(bad)
            info.notes.append(f"Read {counted(bad.sum(), 'value')} of bad quality as missing.")
    long = pd.DataFrame({key: table[key] for key in keys} | {tag: names, value: readings})
    # WinCC logs its own starts and stops as tags such as $RT_OFF$.
    long = long[~names.str.startswith("$RT_", na=False)].dropna(subset=[*keys, tag])
    long = long.sort_values(keys, kind="stable").reset_index(drop=True)
    count = long[tag].nunique()
    limits.check_columns(count)
    limits.check_size(8 * count * len(long[keys].drop_duplicates()), "A column per tag takes")
    if clash := set(keys) & set(long[tag].unique()):
        raise IfonlyError(f"A tag has the name of the column {listing(clash)}. Rename the column.")

    own = {name: _typed(cells, name, info.notes) for name, cells in long.groupby(tag)[value]}
    info.held = _logs_changes(long, own, unit, time, long[value].dtype.kind == "O")
    # Of two changes at one time, the later stands. Two samples stay, for the repeat to be seen.
    repeat = pd.Series(0, long.index) if info.held else long.groupby([*keys, tag]).cumcount()
    rows = long.groupby([*keys, repeat]).ngroup().to_numpy()
    wide = long[keys].iloc[np.unique(rows, return_index=True)[1]].reset_index(drop=True)
    columns = {}
    for name, cells in own.items():
        source = pd.Series(cells.index, rows[cells.index]).groupby(level=0).last()
        source = source.reindex(wide.index)
        if info.held:
            source = source.ffill() if unit is None else source.groupby(wide[unit]).ffill()
        columns[name] = cells.reindex(source.fillna(-1).astype(int)).set_axis(wide.index)
    wide = pd.concat([wide, pd.DataFrame(columns)], axis=1)

    for name in [name for name in table if is_unit_column(name) and name != unit]:
        info.physical_units |= table[name].dropna().astype(str).groupby(names).first().to_dict()
    dropped = [name for name in table if name not in long]
    info.notes.append(
        f"Gave each of {counted(count, 'tag')} in {tag!r} a column"
        + (f", and left out {listing(dropped)}." if dropped else ".")
        + (" The file logs changes, so each value holds until the next." if info.held else "")
    )
    return wide


def _typed(cells: pd.Series, name: Any, notes: list[str]) -> pd.Series:
    """One tag's values as numbers, where 1 is true or on, or else as text."""
    if cells.dtype.kind in "biuf":
        return cells.astype(float)
    text = as_text(cells)
    said = {word.lower() for word in text.dropna().unique() if not is_no_reading(word)}
    if said <= _SWITCHES.keys():
        return text.astype(object).map(lambda word: _SWITCHES.get(str(word).lower())).astype(float)
    return typed([text], str(name), "point", notes)


def _logs_changes(
    long: pd.DataFrame, own: dict[Any, pd.Series], unit: Any, time: Any, worded: bool
) -> bool:
    """Whether a row is written when a value changes, and not at each tick of a clock."""
    if re.search("(?i)change", str(time)):
        return True
    regular, steady, changes = [], 0, 0
    for cells in own.values():
        owners = long[unit or time][cells.index]
        same = (owners == owners.shift()) if unit else cells.index != cells.index[0]
        moves = long[time][cells.index].diff()[same]
        ticking = len(moves) > 2 and ((moves / moves.median() - 1).abs() < 0.2).mean() > 0.7
        regular.append(ticking)
        if cells.nunique() <= min(MOST_STATES, len(cells) / 2) or cells.dtype.kind == "O":
            repeated = (cells == cells.shift())[same]
            steady, changes = steady + repeated.sum(), changes + (~repeated).sum()
    # A sampled state repeats itself.
    if steady > changes / 4:
        return False
    return worded or (changes >= _FEWEST_CHANGES and not all(regular))
