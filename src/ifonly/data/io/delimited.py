"""Delimited text, from its bytes to columns of numbers and text."""

import csv
import re
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO

import chardet
import clevercsv
import pandas as pd

from ifonly.data import limits
from ifonly.data.io import cells, trimming, turbofan
from ifonly.data.io.cells import NO_READING, Decimal
from ifonly.data.io.columns import typed
from ifonly.data.io.headers import Header, find_header
from ifonly.data.io.stamps import looks_dated
from ifonly.data.names import named_for
from ifonly.data.roles import whole
from ifonly.data.table_info import Contents, TableInfo
from ifonly.errors import IfonlyError, listing
from ifonly.text import counted

# A header's few bytes cannot tell one legacy code page from another, so only one is on offer.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_HEAD_BYTES = 2**20
_HEAD_LINES = 400
_CHUNK_CELLS = 2**22
_SPARE_COLUMNS = 4  # Room for the trailing separators and commas of a footer.
_UNCLEAR_SEPARATOR = "Cannot tell what separates the cells. Give --separator, such as ';' or tab."
# Before 3.1, pandas gets the last digits of long numbers right only by a parser thrice as slow.
_ROUNDS_LONG_NUMBERS = pd.__version__.startswith(("2.", "3.0."))
_LONG_NUMBER = r"[\d.,]{17}|\d[eE][+-]?[1-9]\d"
_BLANKS = sorted({spell(word) for word in NO_READING for spell in (str, str.upper)} | {"NaN"})


def read_text(
    path: Path, encoding: str | None, separator: str | None, decimal: Decimal | None
) -> Contents:
    """Read a text file of any usual encoding and separator."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES + 1)
    found = chardet.detect(head, max_bytes=_HEAD_BYTES, include_encodings=_ENCODINGS)["encoding"]
    if not (encoding := encoding or found):
        raise IfonlyError(f"{path.name} is not text. Check its suffix, or export it as CSV.")
    try:
        with path.open(encoding=encoding) as stream:
            return read_stream(stream, separator, decimal)
    except (UnicodeError, LookupError) as error:
        raise IfonlyError(
            f"Cannot read {path.name} as {encoding} text. Give its --encoding, such as cp1252."
        ) from error


def read_stream(
    stream: IO[str], separator: str | None, decimal: Decimal | None, from_workbook: bool = False
) -> Contents:
    """Read a table from seekable text. A workbook's numbers say nothing of marks in its text."""
    lines = _opening_lines(stream)
    stated = separator is not None
    separator = _separator(lines, decimal) if separator is None else separator
    rows, line_counts = _split(lines, separator)
    if not any(map(any, rows)):
        raise IfonlyError("The file holds no table. Export it again.")
    limits.check_columns(max(map(len, rows)))
    header = find_header(rows)
    body = [row for row in rows[header.start :] if any(row)]
    if not body:
        raise IfonlyError("The file has column names but no rows. Export it again.")
    unclear = header.row is None or not header.valued
    if unclear and not stated and all(re.search(r"[;|\t]", "".join(row)) for row in body[:2]):
        raise IfonlyError(_UNCLEAR_SEPARATOR)
    samples = {place: [row[place] for row in body if place < len(row)] for place in header.valued}
    sample = pd.Series([cell for column in samples.values() for cell in column], dtype=str)
    mark = decimal or (None if from_workbook else cells.decimal_mark(sample))
    # The fast parser would take 1.234 for a decimal where it may be, or is, a thousand.
    doubtful = (mark, separator) in ((None, ";"), ("comma", ","))
    as_text = doubtful and len(cells.reads_both_ways(sample)) > 0
    precise = _ROUNDS_LONG_NUMBERS and sample.str.contains(_LONG_NUMBER).any()

    stream.seek(0)
    skipped = line_counts[header.start]
    for _ in range(skipped):
        stream.readline()
    chunks = list(_chunks(stream, separator, header, skipped, mark, as_text, precise))
    notes = _trim(chunks, rows, header)
    _check_shifts(chunks, header, skipped)

    columns, units = {}, dict(header.units)
    for place, name in enumerate(header.names):
        pieces = [chunk.pop(place) for chunk in chunks]
        if not name and not any(piece.count() for piece in pieces):
            continue
        name = name or _spare_name(place, header)
        written = "".join(samples.get(place, ()))
        column = typed(pieces, name, mark, notes).reset_index(drop=True)
        fractional = ("," if mark == "comma" else ".") in written
        columns[name] = column if fractional else whole(column)
        if signs := [sign for sign in cells.SIGNS if sign in written]:
            units.setdefault(name, signs[0])
    table = pd.DataFrame(columns, copy=False)
    if header.row is None:
        if turbofan.is_turbofan(table):
            return turbofan.named(table, notes)
        notes.append("Found no row of names, so the columns are numbered.")
    return table, TableInfo(units, notes)


def _trim(chunks: list[pd.DataFrame], rows: list[list[str]], header: Header) -> list[str]:
    """Leave only data in the chunks, and say what went."""
    notes = []
    if titles := sum(map(any, rows[: header.start if header.row is None else header.row])):
        notes.append(f"Skipped {counted(titles, 'row')} above the table.")
    if header.row is not None:
        chunks[:] = [trimming.without_header(chunk, rows[header.row]) for chunk in chunks]
    if footers := trimming.drop_footer(chunks, header.valued):
        count = counted(len(footers), "row")
        notes.append(f"Skipped {count} below the table: {listing(footers, 3)}.")
    if not chunks:
        raise IfonlyError("The file has column names but no values. Export it again.")
    # Without times, an empty row may be a lost sample, and closing it up would hide a gap.
    unnamed_times = header.row is None and len(header.names) > 2
    if (
        unnamed_times
        or named_for("time", header.names)
        or any(map(looks_dated, rows[header.start]))
    ):
        chunks[:] = map(trimming.without_empty_rows, chunks)
    return notes


def _opening_lines(stream: IO[str]) -> list[str]:
    lines, size = [], 0
    for line in islice(iter(lambda: stream.readline(_HEAD_BYTES), ""), _HEAD_LINES):
        if len(line) == _HEAD_BYTES:
            raise IfonlyError(
                f"A line has over {_HEAD_BYTES:,} characters, which is the limit. "
                "Export the table with one row for each time."
            )
        lines.append(line.replace("\0", ""))
        size += len(line)
        if size > _HEAD_BYTES and len(lines) >= 10:
            break
    return lines


def _separator(lines: list[str], decimal: Decimal | None) -> str:
    """The character between cells: a space for any run of blanks, a tab for a single column."""
    body = [line.strip() for line in lines if line.strip()]
    lone_numbers = len(body) > 1 and all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in body[1:])
    if lone_numbers and ("," not in body[0] or decimal == "comma"):
        return "\t"
    sample = "".join([line for line in lines if line.strip()[:1] not in ("", "#")][:150])[: 2**15]
    dialect = clevercsv.Detector().detect(sample, delimiters=",;\t|")
    if dialect is None:
        raise IfonlyError(_UNCLEAR_SEPARATOR)
    if dialect.delimiter:
        return dialect.delimiter
    last = body[-1].split() if body else []
    return " " if len(last) > 1 and any(map(cells.looks_numeric, last)) else "\t"


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """Rows of stripped cells, and how many lines come before each."""
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, line_counts = [], [0]
    try:
        for row in reader:
            rows.append([cell.strip() for cell in row])
            line_counts.append(reader.line_num)
    except csv.Error as error:
        raise IfonlyError(
            f"Cannot read line {reader.line_num}: {error}. Check its quotes."
        ) from error
    return rows, line_counts


def _chunks(
    stream: IO[str],
    separator: str,
    header: Header,
    skipped: int,
    mark: Decimal | None,
    as_text: bool,
    precise: bool,
) -> Iterator[pd.DataFrame]:
    """The rows in pieces, so that one odd cell turns only its own piece of a column into text."""
    spare = range(len(header.names), len(header.names) + _SPARE_COLUMNS)
    places = range(spare.stop)
    valued = {*header.valued, *spare}
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            reader = pd.read_csv(
                stream,
                sep=r"\s+" if separator == " " else separator,
                decimal="," if mark == "comma" and separator != "," else ".",
                names=places,
                index_col=False,
                dtype={place: str for place in places if as_text or place not in valued},
                keep_default_na=False,
                na_values={place: _BLANKS if place in valued else [""] for place in places},
                skipinitialspace=True,
                skip_blank_lines=False,
                float_precision="round_trip" if precise else None,
                low_memory=False,
                chunksize=_CHUNK_CELLS // len(places),
            )
            for chunk in reader:
                yield chunk.drop(columns=[place for place in spare if not chunk[place].count()])
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        line = re.search(r"fields in line (\d+)", str(error))
        if line:
            raise _too_many_cells(int(line[1]) + skipped) from error
        raise IfonlyError(
            "The rows do not line up. Look for a quote that is not closed."
        ) from error


def _check_shifts(chunks: list[pd.DataFrame], header: Header, skipped: int) -> None:
    """Refuse cells to the right of the last name: a stray separator has shifted their row."""
    named = [place for place, name in enumerate(header.names) if name]
    last = max(named, default=len(header.names) - 1)
    for chunk in chunks:
        beyond = chunk.iloc[:, last + 1 :].notna().any(axis=1)
        if beyond.any():
            raise _too_many_cells(beyond.idxmax() + skipped + 1)


def _too_many_cells(line: int) -> IfonlyError:
    return IfonlyError(
        f"Line {line} has more cells than there are column names. "
        "Name every column, quote cells that hold the separator, or give --separator."
    )


def _spare_name(place: int, header: Header) -> str:
    name = "index" if place == 0 and header.row is not None else f"column_{place + 1}"
    while name in header.names:
        name += "_"
    return name
