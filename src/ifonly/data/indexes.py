"""The ids and times that a user keeps in a DataFrame's index."""

from contextlib import suppress
from typing import Any

import pandas as pd

_DATES = ("datetime64", "datetime", "date", "period", "timedelta64")


def index_columns(table: pd.DataFrame) -> dict[Any, pd.Index]:
    """The levels that say something, by their own names or else as "time" and "unit"."""
    columns: dict[Any, pd.Index] = {}
    for level, name in enumerate(table.index.names):
        values = table.index.get_level_values(level)
        if (dated := _are_dates(values)) and values.dtype.kind == "O":
            with suppress(ValueError, TypeError):  # periods, or several time zones
                values = pd.to_datetime(values, format="ISO8601")
        if name is None and dated:
            name = "time"
        elif name is None and _are_ids(values, level, table.index):
            name = "unit" if "unit" not in columns else f"level_{level}"
        if name is not None and name not in table:
            columns.setdefault(name, values)
    return columns


def indexed_time(table: pd.DataFrame, keys: list[Any]) -> Any:
    """Of the columns that came from the index, the one that counts steps, or None."""
    counts = {name: table[name].nunique() for name in keys if table[name].dtype.kind in "iuf"}
    if not counts or table.duplicated(keys).mean() > 0.25:
        return None
    name = max(reversed(counts), key=counts.__getitem__)
    others = [table[other] for other in keys if other != name]
    steps = (table[name].groupby(others, observed=True) if others else table[name]).diff().abs()
    return name if others or (steps / steps.median()).between(0.9, 1.1).mean() > 0.8 else None


def indexed_unit(table: pd.DataFrame, keys: list[Any]) -> Any:
    """The one that holds ids, or None. Several are joined into a new column, as in "2/1"."""
    keys = [name for name in keys if 1 < table[name].nunique() <= len(table) / 2]
    if len(keys) < 2:
        return keys[0] if keys else None
    first, *others = (table[name].astype(str) for name in keys)
    table[name := ",".join(map(str, keys))] = first.str.cat(others, sep="/")
    return name


def _are_dates(values: pd.Index) -> bool:
    if values.inferred_type == "string":
        return bool(values[:100].str.match(r"\d{4}-\d\d-\d\d").all())
    return values.inferred_type in _DATES


def _are_ids(values: pd.Index, level: int, index: pd.Index) -> bool:
    """`pandas.concat` puts its keys first, and each part's row numbers last."""
    if level < index.nlevels - 1:
        return True
    if values.is_unique or values.nunique() > len(values) / 3:
        return False
    dated = any(_are_dates(index.get_level_values(other)) for other in range(level))
    return dated or values.dtype.kind not in "iuf" or values.is_monotonic_increasing
