"""Delimited text, from its bytes to columns of numbers and text."""

import os
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import IO

import chardet
import pandas as pd

from ifonly.data import limits
from ifonly.data.io import cells, dialects, ids, tags, trimming, turbofan
from ifonly.data.io.cells import NO_READING, Decimal
from ifonly.data.io.columns import mixed, typed
from ifonly.data.io.headers import Header, find_header
from ifonly.data.io.stamps import looks_dated
from ifonly.data.names import named_for
from ifonly.data.roles import whole
from ifonly.data.table_info import Contents, TableInfo
from ifonly.errors import IfonlyError, listing
from ifonly.text import counted

# A header's few bytes cannot tell one legacy code page from another, so only one is on offer.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_CHUNK_CELLS = 2**22
_SPARE_COLUMNS = 4  # Room for the trailing separators and commas of a footer.
# Before 3.1, pandas gets the last digits of long numbers right only by a parser thrice as slow.
_ROUNDS_LONG_NUMBERS = pd.__version__.startswith(("2.", "3.0."))
_LONG_NUMBER = r"[\d.,]{17}|\d[eE][+-]?[1-9]\d"
_BLANKS = sorted({spell(word) for word in NO_READING for spell in (str, str.upper)} | {"NaN"})
_TAIL_BYTES = 2**16
_CAMPBELL_CODES = [-7999.0]


class NoRowsError(IfonlyError):
    """A file has nothing below its header, which in a folder is no fault."""


@contextmanager
def opened_text(path: Path, encoding: str | None) -> Iterator[IO[str]]:
    """A text file of any usual encoding."""
    with path.open("rb") as file:
        head = file.read(dialects.HEAD_BYTES + 1)
    found = chardet.detect(head, max_bytes=dialects.HEAD_BYTES, include_encodings=_ENCODINGS)
    if not (encoding := encoding or found["encoding"]):
        raise IfonlyError(f"{path.name} is not text. Check its suffix, or export it as CSV.")
    try:
        with path.open(encoding=encoding) as stream:
            yield stream
    except (UnicodeError, LookupError) as error:
        raise IfonlyError(
            f"Cannot read {path.name} as {encoding} text. Give its --encoding, such as cp1252."
        ) from error


def read_text(
    path: Path,
    encoding: str | None,
    separator: str | None,
    decimal: Decimal | None,
    stated: ids.Stated,
) -> Contents:
    with opened_text(path, encoding) as stream:
        return read_stream(stream, separator, decimal, stated)


def read_stream(
    stream: IO[str],
    separator: str | None,
    decimal: Decimal | None,
    stated: ids.Stated,
    from_workbook: bool = False,
) -> Contents:
    """Read a table from seekable text. A workbook's numbers say nothing of marks in its text."""
    lines = dialects.opening_lines(stream)
    sought = separator is None
    separator = dialects.find_separator(lines, decimal) if separator is None else separator
    rows, line_counts = dialects.split_lines(lines, separator)
    if not any(map(any, rows)):
        raise IfonlyError("The file holds no table. Export it again.")
    limits.check_columns(max(map(len, rows)))
    header = find_header(rows)
    body = [row for row in rows[header.start :] if any(row)]
    if not body:
        raise NoRowsError("The file has column names but no rows. Export it again.")
    unclear = header.row is None or not header.valued
    if unclear and sought and all(re.search(r"[;|\t]", "".join(row)) for row in body[:2]):
        raise IfonlyError(dialects.UNCLEAR_SEPARATOR)
    samples = {place: [row[place] for row in body if place < len(row)] for place in header.valued}
    namings = [ids.naming(name, stated, samples.get(p, ())) for p, name in enumerate(header.names)]
    measured = [place for place in samples if namings[place] != "id"]
    written = {cell for place in measured for cell in samples[place]}
    sample = pd.Series(list(filter(cells.looks_numeric, written)), dtype=str)
    mark = decimal or (None if from_workbook else cells.decimal_mark(sample))
    precise = _ROUNDS_LONG_NUMBERS and sample.str.contains(_LONG_NUMBER).any()
    skipped = line_counts[header.start]

    def read(numeric: Collection[int]) -> list[pd.DataFrame]:
        stream.seek(0)
        for _ in range(skipped):
            stream.readline()
        return list(_chunks(stream, separator, header, skipped, mark, numeric, precise))

    # The fast parser would take 1.234 for a decimal where it may be, or is, a thousand.
    numeric = {place for place in header.valued if not namings[place]}
    chunks = read(numeric)
    if (mark is None and separator != ",") or (mark, separator) == ("comma", ","):
        doubtful = {p for p in numeric if any(_may_be_thousands(chunk[p]) for chunk in chunks)}
        chunks = read(numeric - doubtful) if doubtful else chunks
    count = sum(map(len, chunks))
    info = TableInfo(dict(header.units), _trim(chunks, rows, header))
    if count - 1 in chunks[-1].index and _ends_midway(stream, separator, body):
        chunks[-1] = chunks[-1].iloc[:-1]
        info.notes.append("Skipped the last line, which breaks off midway.")
    _check_shifts(chunks, header, skipped)

    parts = [dict(chunks.pop(0).items()) for _ in range(len(chunks))]  # so that each piece is freed
    columns, worded = {}, {}
    lost: dict[str, list[str]] = {}
    for place, name in enumerate(header.names):
        pieces = [part.pop(place) for part in parts]
        if not name and not any(piece.count() for piece in pieces):
            continue
        name = name or _spare_name(place, header)
        own_mark = mark or _likely_mark(pieces, separator, from_workbook)
        column = typed(pieces, name, own_mark, lost.setdefault(name, []), namings[place])
        column = column.reset_index(drop=True)
        if namings[place] == "id" or (namings[place] == "likely id" and column.dtype.kind == "O"):
            column = ids.filled_down(column)
        fractional = ("," if mark == "comma" else ".") in "".join(samples.get(place, ()))
        columns[name] = column if fractional else whole(column)
        texts = [piece for piece in pieces if piece.dtype.kind == "O"]
        if (
            texts
            and len(header.names) <= tags.MOST_COLUMNS
            and namings[place] not in ("id", "label")
        ):
            worded[name] = pieces, own_mark
        if texts and column.dtype.kind == "f" and (sign := cells.sign_of(pd.concat(texts), name)):
            info.physical_units.setdefault(name, sign)
    table = pd.DataFrame(columns, copy=False)
    for name in tags.value_columns(table, worded):
        both = mixed(worded[name][0], name, worded[name][1]).reset_index(drop=True)
        if tags.typed_by_tag(table, both, name):
            table[name], lost[name] = both, []
    info.notes += [note for notes in lost.values() for note in notes]
    if header.row is None:
        if turbofan.is_turbofan(table):
            return turbofan.named(table, info.notes)
        info.notes.append("Found no row of names, so the columns are numbered.")
    if rows[0][:1] in (["TOA5"], ["TOACI1"]):
        info.codes, counter = _CAMPBELL_CODES, "RECORD"
    else:  # pandas and R write the rows' numbers under no name.
        counter = "" if header.names[0] else "index"
    if counter in table and table[counter].dtype.kind == "i" and table.shape[1] > 1:
        counts_up = (table[counter].diff().dropna() == 1).mean() > 0.8
        info.other_times = [counter] if counts_up else []
    return table, info


def _ends_midway(stream: IO[str], separator: str, body: list[list[str]]) -> bool:
    """Whether the last line has no end and too few cells, as when its logger is still writing."""
    if not isinstance(stream, TextIOWrapper) or len(body) < 3:
        return False
    size = stream.buffer.seek(0, os.SEEK_END)
    stream.buffer.seek(max(size - _TAIL_BYTES, 0))
    tail = stream.buffer.read().decode(stream.encoding, "replace")
    *earlier, last = re.split(r"[\r\n]", tail)
    if not earlier or not last.strip() or last.endswith('"'):
        return False
    return len(dialects.split_lines([last], separator)[0][0]) < min(map(len, body[:-1]))


def _may_be_thousands(piece: pd.Series) -> bool:
    if piece.dtype.kind != "f" or not piece.count():
        return False
    sizes = piece.dropna().abs()
    return bool(((sizes == 0) | sizes.between(1, 1000)).all() and (sizes.round(3) == sizes).all())


def _likely_mark(pieces: list[pd.Series], separator: str, from_workbook: bool) -> Decimal | None:
    """For a file that shows no mark. Programs write three decimals, but then on every number."""
    texts = [piece for piece in pieces if piece.dtype.kind == "O"]
    if not texts or separator == ";" or from_workbook:
        return None
    text = cells.as_text(pd.concat(texts))
    if text.str.contains(",", regex=False, na=False).any():
        return None
    return None if separator != "," and cells.mixes_thousands(text) else "point"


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


def _chunks(
    stream: IO[str],
    separator: str,
    header: Header,
    skipped: int,
    mark: Decimal | None,
    numeric: Collection[int],
    precise: bool,
) -> Iterator[pd.DataFrame]:
    """The rows in pieces, so that one odd cell turns only its own piece of a column into text."""
    spare = range(len(header.names), len(header.names) + _SPARE_COLUMNS)
    places = range(spare.stop)
    valued = {*numeric, *spare}
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            reader = pd.read_csv(
                stream,
                sep=r"\s+" if separator == " " else separator,
                decimal="," if mark == "comma" and separator != "," else ".",
                names=places,
                index_col=False,
                dtype={place: str for place in places if place not in valued},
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
