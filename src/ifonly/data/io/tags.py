"""Historians' long form, which has one row for each tag and time."""

from typing import Any

import pandas as pd

from ifonly.data import limits
from ifonly.data.io.cells import as_text
from ifonly.data.names import named_for
from ifonly.data.table_info import TableInfo
from ifonly.errors import IfonlyError, listing
from ifonly.text import counted


def find_tags(table: pd.DataFrame, unit: Any) -> tuple[Any, Any] | None:
    """The columns of tags and of values, if the table is in long form."""
    tags = [name for name in named_for("tag", table.columns) if name != unit]
    values = [name for name in named_for("value", table.columns) if table[name].dtype.kind in "iuf"]
    if len(values) == 1 and tags and 2 * table[tags[0]].nunique() <= len(table):
        return tags[0], values[0]
    return None


def widen(table: pd.DataFrame, info: TableInfo, unit: Any, time: Any) -> pd.DataFrame:
    """A column for each tag. Readings of bad quality become missing."""
    if info.tags is None:
        return table
    (tag, value), info.tags = info.tags, None
    if time is None:
        raise IfonlyError(f"To give each {tag!r} a column, name the column of times with --time.")
    keys = [name for name in (unit, time) if name is not None]
    names = as_text(table[tag])
    readings = table[value].astype(float)
    for quality in named_for("quality", table.columns):
        bad = table[quality].astype(str).str.lower().str.startswith("bad", na=False)
        if bad.any():
            readings = readings.mask(bad)
            info.notes.append(f"Read {counted(bad.sum(), 'value')} of bad quality as missing.")
    long = pd.DataFrame({key: table[key] for key in keys} | {tag: names, value: readings})
    # WinCC logs its own starts and stops as tags such as $RT_OFF$.
    long = long[~names.str.startswith("$RT_", na=False)].dropna(subset=[*keys, tag])
    count = long[tag].nunique()
    limits.check_columns(count)
    limits.check_size(8 * count * len(long[keys].drop_duplicates()), "A column per tag takes")
    if clash := set(keys) & set(long[tag].unique()):
        raise IfonlyError(f"A tag has the name of the column {listing(clash)}. Rename the column.")
    repeat = long.groupby([*keys, tag]).cumcount()
    wide = long.set_index([*keys, repeat, tag])[value].unstack().droplevel(-1).reset_index()
    wide.columns.name = None
    for name in [name for name in table if str(name).lower() in ("unit", "units", "uom")]:
        if name != unit:
            stated = table[name].dropna().astype(str).groupby(names).first()
            info.physical_units |= stated.to_dict()
    dropped = [name for name in table if name not in long]
    info.notes.append(
        f"Gave each of {counted(count, 'tag')} in {tag!r} a column"
        + (f", and left out {listing(dropped)}." if dropped else ".")
    )
    return wide
