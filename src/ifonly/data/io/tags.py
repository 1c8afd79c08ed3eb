"""Recognising the long form, which has one row for each tag and time, whatever it calls them."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data.io.cells import is_no_reading
from ifonly.data.io.stamps import looks_dated
from ifonly.data.names import is_unit, named_for, plays, time_unit

MOST_COLUMNS = 16
_SAMPLE_ROWS = 200_000
_VALUE = re.compile(
    r"(?i)[\W_]*((raw|num|numeric|new|last|mess|ist|actual|measured|sensor|data|tag|var|float)[\W_]?)?"
    r"(values?|val|v|wert|valeur|valor|valore|state|readings?|measure(ment)?|result|data|pv)"
)
_QUANTITY = re.compile(
    r"(?i)temp|press|druck|flow|speed|rpm|volt|current|strom|power|humid|vib|torque|level|energy"
    r"|co2"
)


def find_tags(table: pd.DataFrame, unit: Any, time: Any) -> tuple[Any, Any] | None:
    """The columns of tags and of values, if the table is in long form.

    A table of several units and one sensor has the same shape. So a column holds tags only where
    its name, its cells or their timing say so, and never if it is the `unit`.
    """
    if table.shape[1] > MOST_COLUMNS:
        return None
    others = [name for name in table if name not in (unit, time)]
    texts = [name for name in others if table[name].dtype.kind == "O"]
    for value in value_columns(table[others], others):
        cells = table[value]
        if (
            cells.dtype.kind == "O"
            and pd.to_numeric(cells.head(10**4), errors="coerce").isna().all()
        ):
            continue
        generic = bool(_VALUE.fullmatch(str(value)))
        named = named_for("tag", others) if generic else []
        for tag in dict.fromkeys(named + texts):
            if tag == value or not 0 < 2 * table[tag].nunique() <= len(table):
                continue
            if (tag in named and _alone(table, tag, value, others)) or (
                time is not None
                and (not _has_other_role(tag) or (generic and _names_quantities(table[tag])))
                and _alone(table, tag, value, others)
                and _behaves_as_tags(table, tag, value, unit, time, generic)
            ):
                return tag, value
    return None


def value_columns(table: pd.DataFrame, among: Iterable[Any]) -> list[Any]:
    """Those that could hold every tag's values: by their name, or as no sensor's or target's."""
    free = [name for name in among if table[name].dtype.kind in "iufO" and not _is_time(name)]
    numeric = [name for name in table.select_dtypes("number") if not _is_remark(name)]
    if named := [name for name in free if _VALUE.fullmatch(str(name))]:
        return sorted(named, key=lambda name: not plays(name, "value"))
    return [
        name
        for name in free
        if set(numeric) <= {name}
        if not (
            _QUANTITY.search(str(name)) or any(plays(name, r) for r in ("target", "unit", "tag"))
        )
    ]


def typed_by_tag(table: pd.DataFrame, cells: pd.Series, value: Any) -> bool:
    """Whether, among numbers and words, the words are all that some tag ever reads."""
    cells = cells.head(_SAMPLE_ROWS).dropna()
    words = [word for word in cells.unique() if isinstance(word, str)]
    worded = cells.isin(words)[~cells.isin(list(filter(is_no_reading, words)))]
    for tag in table.columns.drop(value):
        could_name = table[tag].dtype.kind == "O" or plays(tag, "tag")
        if (
            not could_name
            or _has_other_role(tag)
            or any(map(looks_dated, map(str, table[tag].head(9))))
        ):
            continue
        shares = worded.groupby(table[tag]).mean()
        if (shares == 1).any() and (shares < 0.5).any() and 2 * len(shares) <= len(table):
            return True
    return False


def _names_quantities(cells: pd.Series) -> bool:
    """Whether a column that is named like ids holds such as "temp_1" and "flow_1"."""
    found = [_QUANTITY.search(str(name)) for name in cells.dropna().unique()[:1000]]
    kinds = {each[0].lower() for each in found if each}
    return plays(cells.name, "unit") and len(kinds) > 1 and 2 * sum(map(bool, found)) > len(found)


def _has_other_role(name: Any) -> bool:
    return any(plays(name, role) for role in ("unit", "label", "quality"))


def _is_time(name: Any) -> bool:
    return plays(name, "time") or time_unit(name) is not None


def _is_remark(name: Any) -> bool:
    remark = re.search(r"(?i)quality|status|valid|flag|index|id$", str(name))
    return bool(remark) or _is_time(name) or plays(name, "unit") or plays(name, "tag")


def _alone(table: pd.DataFrame, tag: Any, value: Any, others: list[Any]) -> bool:
    """Whether the other columns only remark on the values, and hold no readings of their own."""
    if plays(tag, "tag") and plays(value, "value"):
        return True
    for name in others:
        measures = (
            table[name].dtype.kind in "iuf" and name not in (tag, value) and not _is_remark(name)
        )
        if measures and table[name].groupby(table[tag]).nunique().max() > 1:
            return False
    return True


def _behaves_as_tags(
    table: pd.DataFrame, tag: Any, value: Any, unit: Any, time: Any, generic: bool
) -> bool:
    rows = table.dropna(subset=[tag, time]).sort_values(time, kind="stable").head(_SAMPLE_ROWS)
    codes, names = pd.factorize(rows[tag])
    quantities = {found[0].lower() for name in names if (found := _QUANTITY.search(str(name)))}
    numbers = pd.to_numeric(rows[value], errors="coerce").astype(float)
    worded = rows[value].dtype.kind == "O" and typed_by_tag(rows[[tag, value]], rows[value], value)
    if len(names) < 2:
        return False
    if len(quantities) > 1 or _units_differ(rows, codes, tag):
        return True
    apart = numbers.groupby(codes).transform("mean").var() > 0.9 * numbers.var()
    keys = [time, *(name for name in rows if name == unit or plays(name, "unit"))]
    if rows.duplicated(time).mean() > 0.25:
        parted = rows.duplicated([*keys, tag]).mean() < rows.duplicated(keys).mean() / 2
        return bool(parted and (generic or worded))
    # A label or a shift follows the one clock of its table. Tags each have their own.
    moves = rows[time].diff().dropna()
    regular = ((moves / moves.median() - 1).abs() < 0.05).mean() > 0.7
    calendar = regular and rows[time].dtype.kind == "M" and moves.median() >= pd.Timedelta("1h")
    turns = codes[1:] != codes[:-1]
    if regular:
        return bool(not calendar and (worded or (turns.mean() > 0.9 and (generic or apart))))
    minor = codes[1:] != np.bincount(codes).argmax()
    return bool(worded or (minor.any() and turns[minor].mean() > 0.5 and (generic or apart)))


def _units_differ(rows: pd.DataFrame, codes: np.ndarray, tag: Any) -> bool:
    """Whether a column gives the tags different physical units."""
    for name in rows.columns.drop(tag):
        if rows[name].dtype.kind == "O" and is_unit_column(name):
            own = rows[name].groupby(codes).first().dropna().astype(str)
            if own.nunique() > 1 and holds_units(own):
                return True
    return False


def holds_units(cells: pd.Series) -> bool:
    """Whether a column called "unit" holds physical units, and not machines."""
    distinct = cells.dropna().unique()[:100]
    return 2 * sum(is_unit(str(cell)) for cell in distinct) > len(distinct)


def is_unit_column(name: Any) -> bool:
    """Whether a long form's column is named as if it held physical units."""
    return bool(re.fullmatch(r"(?i)(eng\w*\W?)?units?(.of.measure(ment)?)?|uom|einheit", str(name)))
