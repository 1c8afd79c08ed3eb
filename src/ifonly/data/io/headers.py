"""Finding the column names, their units and the first row of data among a file's opening rows."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Literal

from ifonly.data.io.cells import NO_READING, is_no_reading, looks_numeric
from ifonly.data.io.stamps import looks_dated
from ifonly.data.names import is_unit, split_unit

Kind = Literal["blank", "value", "text"]
_CLEAN_RUN = 3


@dataclass(frozen=True)
class Header:
    """What lies above the data. Rows are counted from 0."""

    row: int | None
    """The row of names, or None if there is none."""
    start: int
    """The first row of data."""
    names: list[str]
    """A distinct name for each column, or "" where the file gives none."""
    units: dict[str, str]
    valued: list[int]
    """The columns that hold numbers or dates."""


def find_header(rows: list[list[str]]) -> Header:
    """Make sense of rows whose cells are stripped."""
    width = max(map(len, rows))
    rows = [row + [""] * (width - len(row)) for row in rows]
    kinds = [[_kind(cell) for cell in row] for row in rows]
    filled = [index for index, row in enumerate(rows) if any(row)]
    body = [index for index in filled if "value" in kinds[index]] or filled
    body = body[len(body) // 2 :]
    tallies = [Counter(kinds[index][place] for index in body) for place in range(width)]
    valued = [place for place, tally in enumerate(tallies) if tally["value"] > tally["text"] / 2]
    used = sum(tally["blank"] < len(body) / 2 for tally in tallies)

    by_row = [Counter(row[place] for place in valued) for row in kinds]

    def count(index: int, kind: Kind) -> int:
        return by_row[index][kind]

    def is_full(index: int) -> bool:
        return 2 * sum(map(bool, rows[index])) > used

    if rows[0][0] == "TOA5" and len(rows) > 3:  # Campbell: station, names, units, processing
        return Header(1, 4, *name_columns(rows[1], rows[2]), valued)
    clean = [is_full(i) and count(i, "value") > 0 and not count(i, "text") for i in filled]
    run = next((i for i in range(len(clean)) if all(clean[i : i + _CLEAN_RUN])), len(clean))
    # A word that recurs further down its column is a reading, not a name.
    data = [rows[i] for i in filled[run:] if count(i, "value")]
    later = [{row[place] for row in data} for place in range(width)]

    def merit(index: int) -> tuple[int, bool, int]:
        row = rows[index]
        words = {cell for place, cell in enumerate(row) if _kind(cell) == "text"}
        words -= {cell for cell, seen in zip(row, later, strict=True) if cell in seen}
        return len(words), not _are_units(row), index

    named = [i for i in filled[:run] if is_full(i) and count(i, "text")]
    if _numbers_the_columns(rows[filled[0]]):
        named = filled[:1]
    elif not valued:
        named = [next(filter(is_full, filled), filled[0])]
    if not named:
        start = next((i for i in filled if rows[i][0][:1] != "#" and is_full(i)), filled[0])
        start = next((i for i in filled[: filled.index(start)] if count(i, "value")), start)
        return Header(None, start, [""] * width, {}, valued)
    top = rows.index(rows[max(named, key=merit)])

    def is_more_header(index: int) -> bool:
        dashes = "-" in rows[index] and set(rows[index]) <= {"", "-"}
        return dashes or count(index, "text") > count(index, "value")

    below = [index for index in filled if index > top]
    start = next((index for index in below if not is_more_header(index)), len(rows))
    unit_rows = [rows[index] for index in below if index < start]
    unit_row = next(filter(_are_units, unit_rows), [""] * width)
    if levels := _levels(rows, filled, start):
        top, start, names, unit_row = levels
        return Header(top, start, *name_columns(names, unit_row), valued)
    return Header(top, start, *name_columns(rows[top], unit_row), valued)


def _levels(
    rows: list[list[str]], filled: list[int], start: int
) -> tuple[int, int, list[str], list[str]] | None:
    """A header of several levels: its first row, the first of data, joined names and units.

    pandas writes a row for each level, and then one that names only the index. A spreadsheet
    writes each group's name once, over the first of its columns.
    """
    width = len(rows[0])
    index = next((i for i in filled[2:5] if _names_the_index(rows, filled, i)), None)
    if index is not None:
        keys, top, start = sum(map(bool, rows[index])), filled[0], index + 1
        levels = [[""] * keys + rows[i][keys:] for i in filled if i < index]
        named = len(set(zip(*(level[keys:] for level in levels[:-1]), strict=True)))
        units = [levels.pop()] if named == width - keys and _are_units(levels[-1]) else []
        levels.append(rows[index])
    else:
        places = [i for i in filled if i < start]
        units = [rows[places.pop()]] if len(places) > 2 and _are_units(rows[places[-1]]) else []
        if len(places) < 2 or places[-1] - places[-2] > 1:
            return None
        top, upper, lower = places[-2], rows[places[-2]], rows[places[-1]]
        if "value" in map(_kind, upper) or not any(upper[1:]) or _are_units(lower):
            return None
        used = [place for place in range(width) if upper[place] or lower[place]]
        as_pandas = not (upper[0] or lower[0]) and all(upper[1:]) and all(lower[1:])
        for row in () if as_pandas else (upper, lower):
            cells = [row[place] for place in used]
            if all(cells) and len(set(cells)) == len(cells):
                return None  # A row that names the columns by itself needs no other.
        spread = list(accumulate(upper, _or_before))
        levels = [[group if place in used else "" for place, group in enumerate(spread)], lower]
    names = [join_levels(parts) for parts in zip(*levels, strict=True)]
    return top, start, names, units[0] if units else [""] * width


def _or_before(before: str, cell: str) -> str:
    return cell or before


def _names_the_index(rows: list[list[str]], filled: list[int], index: int) -> bool:
    """Whether a row has names in its first cells alone, under rows that are full from there on."""
    keys, above = sum(map(bool, rows[index])), [rows[i] for i in filled if i < index]
    if keys == len(rows[index]) or any(_kind(cell) != "text" for cell in rows[index][:keys]):
        return False
    worded = all(not row[0] or "value" not in map(_kind, row) for row in above)
    repeats = any(not row[0] or len(set(row[keys:])) < len(row) - keys for row in above)
    return worded and repeats and all(all(row[keys:]) for row in above)


def join_levels(parts: Iterable[object]) -> str:
    """Such as "temp_mean"."""
    return "_".join(filter(None, dict.fromkeys(map(str, parts))))


def name_columns(cells: list[str], unit_row: list[str]) -> tuple[list[str], dict[str, str]]:
    """Distinct names, and their units from brackets in the names or from a row of units."""
    cells = [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in cells]
    parts = [split_unit(cell) for cell in cells]
    stems = Counter(stem for stem, _ in parts)
    names: dict[str, str] = {}
    ordered = []
    for cell, (stem, unit), below in zip(cells, parts, unit_row, strict=True):
        name = first = stem if stems[stem] == 1 else cell
        copy = 1
        while name and name in names:
            copy += 1
            name = f"{first}_{copy}"
        below = below.strip("[]() ")
        names[name] = unit or ("" if below.casefold() in NO_READING else below)
        ordered.append(name)
    return ordered, {name: unit for name, unit in names.items() if name and unit}


@lru_cache(maxsize=4096)
def _kind(cell: str) -> Kind:
    if looks_numeric(cell):
        return "value"
    if is_no_reading(cell):
        return "blank"
    return "value" if looks_dated(cell) else "text"


def _are_units(row: list[str]) -> bool:
    cells = [cell for cell in row if cell]
    return 2 * sum(is_unit(cell) or cell[0] in "[(-" for cell in cells) >= len(cells)


def _numbers_the_columns(row: list[str]) -> bool:
    """As pandas heads a table whose columns have no names."""
    numbers = row[1:] if row[0] == "" else row
    return len(row) > (1 if row[0] == "" else 3) and numbers == [
        str(place) for place in range(len(numbers))
    ]
