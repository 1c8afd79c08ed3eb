"""Which columns of a table hold its units and its times."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any

import pandas as pd

from ifonly.data.ids import behaves_like_ids
from ifonly.data.indexes import index_columns, indexed_time, indexed_unit
from ifonly.data.names import named_for, split_unit, time_unit
from ifonly.data.table_info import TableInfo
from ifonly.errors import IfonlyError, listing, match_name

NO_UNIT = "none"
"""As the unit: the table is one series, whatever its columns are called. As the time: its rows are
in order."""


def column(table: pd.DataFrame, name: object, what: str = "column") -> Any:
    """The table's own spelling of a column's name, or None for None."""
    if name is None:
        return None
    if isinstance(name, str) and name not in table:
        stem, unit = split_unit(name.strip())  # The header may be typed as the file has it.
        name = stem if unit and stem in table else name
    return table.columns[match_name(name, table.columns, what)]


def find(table: pd.DataFrame, name: object) -> Any:
    """As `column`, but None where the table has no such column."""
    try:
        return column(table, name)
    except IfonlyError:
        return None


def of_kind(table: pd.DataFrame, kinds: str) -> list[Any]:
    """The columns whose dtype is of one of these kinds: "iuf" for numbers, "M" for dates."""
    return [name for name, dtype in table.dtypes.items() if dtype.kind in kinds]


def is_no_unit(table: pd.DataFrame, unit: object) -> bool:
    return isinstance(unit, str) and unit.casefold() == NO_UNIT and unit not in table


def flattened(table: Any) -> pd.DataFrame:
    """The user's table, with ids and times from its index as columns, and periods as dates."""
    if not isinstance(table, pd.DataFrame):
        raise IfonlyError(
            f"The table is a {type(table).__name__}. Give a pandas DataFrame, as from read_table."
        )
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()]
        raise IfonlyError(f"Several columns are called {listing(twice)}. Rename them.")
    table = table.copy(deep=False)
    for name, values in reversed(index_columns(table).items()):
        table.insert(0, name, values)
    table.index = pd.RangeIndex(len(table))
    for name, dtype in table.dtypes.items():
        if isinstance(dtype, pd.PeriodDtype):
            table[name] = table[name].dt.to_timestamp()
    return table


def unit_and_time(
    table: pd.DataFrame,
    unit: object,
    time: object,
    info: TableInfo,
    readings: Sequence[Any] = (),
    keys: Sequence[Any] = (),
) -> tuple[Any, Any, list[str]]:
    """The columns that were named, else that the file defines, else that look the part.

    Either may be None. There is a note on each guess. ISO dates as text become dates in `table`.
    `readings` are never guessed, and `keys`, which came from the index, are tried first.
    """
    single, untimed = is_no_unit(table, unit), is_no_unit(table, time)
    taken = {find(table, name) for name in readings}
    free = [name for name in table if name not in taken]
    ids = [name for name in table if name in free or name == info.unit]  # a file may be a label too
    unit = None if single else _stated(table, ids, "unit column", unit, info.unit, "unique_id")
    time = None if untimed else _stated(table, free, "time column", time, info.time, "ds")
    dated = [name for name in free if table[name].dtype.kind == "M" and name != unit]
    dated = named_for("time", dated) or dated
    if time is None and not untimed and len(dated) == 1:
        time = dated[0]
    if unit is not None and unit == time:
        raise IfonlyError(f"{unit!r} cannot be both the unit and the time. Name another column.")
    stated, keys = (unit, time), [name for name in keys if name in free]
    if time is None and not untimed and not named_for("time", free):
        time = indexed_time(table, keys)
        time = None if time == unit or time in named_for("unit", keys) else time
    if unit is None and not single:
        own = time if time is not None else next(iter(named_for("time", keys)), None)
        unit = indexed_unit(table, [name for name in keys if name != own])
        unit = _likely_unit(table, free, time) if unit is None else unit
    if time is None and not untimed:
        time = _likely_time(table, free, unit)
    notes = [
        f"Took {name!r} as the column of {role}s; --{role} names another."
        for role, name, given in zip(("unit", "time"), (unit, time), stated, strict=True)
        if given is None and name is not None
    ]
    if time is not None and not _as_times(table, time):
        raise IfonlyError(
            f"The time column {time!r} holds neither numbers nor dates. Name another, read the "
            "file with ifonly.read_table, or convert it with pandas.to_datetime."
        )
    return unit, time, notes


def parting_columns(table: pd.DataFrame, unit: Any, time: Any, kinds: str) -> list[Any]:
    """Where many times repeat, the column or pair of these dtype kinds that tells rows apart."""
    keys = [time] if unit is None else [unit, time]
    if table.duplicated(keys).mean() <= 0.25:
        return []
    others = [name for name in of_kind(table, kinds) if name not in keys][:8]
    others = [name for name in others if table[name].nunique() <= len(table) / 3]
    for more in [*combinations(others, 1), *combinations(others, 2)]:
        if table.duplicated([*keys, *more]).mean() < 0.05:
            return list(more)
    return []


def whole(column: pd.Series) -> pd.Series:
    """Integers, if the column's floats all are."""
    fits = column.dtype.kind == "f" and ((column.abs() < 2**53) & (column.round() == column)).all()
    return column.astype(int) if fits else column


def _stated(table: pd.DataFrame, free: list[Any], what: str, named: object, *usual: object) -> Any:
    if named is None:
        named = next((name for name in usual if name is not None and name in free), None)
    return column(table, named, what)


def _as_times(table: pd.DataFrame, name: Any) -> bool:
    if table[name].dtype.kind == "O":
        with suppress(ValueError, TypeError):  # other text than ISO dates is ambiguous
            text = table[name].astype(object).map(str, na_action="ignore")
            table[name] = pd.to_datetime(text, format="ISO8601")
    if table[name].dtype.kind == "m":
        table[name] = table[name].dt.total_seconds()
    return table[name].dtype.kind in "Miuf"


def _likely_unit(table: pd.DataFrame, free: list[Any], time: Any) -> Any:
    """A column that is named like unit ids, has several with several rows, and behaves so."""
    for name in named_for("unit", free):
        whole = table[name].dtype.kind != "f" or (table[name].dropna() % 1 == 0).all()
        if name != time and whole and 1 < table[name].nunique() <= len(table) / 3:
            own = _likely_time(table, free, name) if time is None else time
            timed = own is not None and _as_times(table, own)
            if behaves_like_ids(table[name], table[own] if timed else None):
                return name
    # A "line" may as well be a label or a setting, so only shared times show that it is the unit.
    for name in named_for("place", free):
        own = _likely_time(table, free, name) if time is None else time
        if own not in (None, name) and parting_columns(table[[name, own]], None, own, "Oiu"):
            return name
    return None


def _likely_time(table: pd.DataFrame, free: list[Any], unit: Any) -> Any:
    """A column that is named like times, and holds dates or mostly runs one way in each unit.

    One that is named like "minute" or "sample" may be a reading, so its steps must be even too.
    """
    named = named_for("time", free)
    for name in [*named, *filter(time_unit, free), *named_for("count", free)]:
        if name == unit:
            continue
        if name in named and table[name].dtype.kind == "m":
            _as_times(table, name)
        if table[name].dtype.kind == "O" and _as_times(table, name):
            return name
        if table[name].dtype.kind in "iuf":
            steps = (table[name] if unit is None else table.groupby(unit)[name]).diff().dropna()
            unique = not table.duplicated([name] if unit is None else [unit, name]).any()
            whole = (steps % 1 == 0).all()
            if name not in named:
                if unique and (steps / steps.median()).between(0.9, 1.1).mean() > 0.8:
                    return name
            elif (steps >= 0).mean() > 0.9 or (steps <= 0).mean() > 0.9 or (unique and whole):
                return name
    return None
