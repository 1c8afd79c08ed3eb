"""Finding the column names, their units and the first row of data among a file's opening rows."""

import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from ifonly.data.io.cells import NO_READING, looks_numeric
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

    def count(index: int, kind: Kind) -> int:
        return sum(kinds[index][place] == kind for place in valued)

    def is_full(index: int) -> bool:
        return 2 * sum(map(bool, rows[index])) > used

    clean = [is_full(i) and count(i, "value") > 0 and not count(i, "text") for i in filled]
    run = next((i for i in range(len(clean)) if all(clean[i : i + _CLEAN_RUN])), len(clean))
    # A word that recurs further down its column is a reading, not a name.
    later = [{rows[i][place] for i in filled[run:] if count(i, "value")} for place in range(width)]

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
    return Header(top, start, *name_columns(rows[top], unit_row), valued)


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
    if cell.casefold() in NO_READING:
        return "blank"
    return "value" if looks_numeric(cell) or looks_dated(cell) else "text"


def _are_units(row: list[str]) -> bool:
    cells = [cell for cell in row if cell]
    return 2 * sum(is_unit(cell) or cell[0] in "[(-" for cell in cells) >= len(cells)


def _numbers_the_columns(row: list[str]) -> bool:
    """As pandas heads a table whose columns have no names."""
    numbers = row[1:] if row[0] == "" else row
    return len(row) > (1 if row[0] == "" else 3) and numbers == [
        str(place) for place in range(len(numbers))
    ]
