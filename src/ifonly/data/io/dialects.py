"""The opening lines of delimited text: what separates their cells, and the cells themselves."""

import csv
import re
from itertools import islice
from typing import IO

from ifonly.data.io import cells
from ifonly.data.io.cells import Decimal
from ifonly.errors import IfonlyError

HEAD_BYTES = 2**20
UNCLEAR_SEPARATOR = "Cannot tell what separates the cells. Give --separator, such as ';' or tab."
_HEAD_LINES = 400
_SEPARATORS = ",;\t|"


def opening_lines(stream: IO[str]) -> list[str]:
    lines, size = [], 0
    for line in islice(iter(lambda: stream.readline(HEAD_BYTES), ""), _HEAD_LINES):
        if len(line) == HEAD_BYTES:
            raise IfonlyError(
                f"A line has over {HEAD_BYTES:,} characters, which is the limit. "
                "Export the table with one row for each time."
            )
        lines.append(line.replace("\0", ""))
        size += len(line)
        if size > HEAD_BYTES and len(lines) >= 10:
            break
    return lines


def find_separator(lines: list[str], decimal: Decimal | None) -> str:
    """The character between cells: a space for any run of blanks, a tab for a single column."""
    body = [line.strip() for line in lines if line.strip()]
    lone_numbers = len(body) > 1 and all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in body[1:])
    if lone_numbers and ("," not in body[0] or decimal == "comma"):
        return "\t"
    sample = "".join([line for line in lines if line.strip()[:1] not in ("", "#")][:150])[: 2**15]
    present = [sign for sign in _SEPARATORS if sign in sample]
    if len(present) == 1 and all(present[0] in line for line in body[:1] + body[-3:]):
        return present[0]
    import clevercsv  # It takes longer to load than most files take to read.

    dialect = clevercsv.Detector().detect(sample, delimiters=_SEPARATORS)
    if dialect is None:
        raise IfonlyError(UNCLEAR_SEPARATOR)
    if dialect.delimiter:
        return dialect.delimiter
    last = body[-1].split() if body else []
    return " " if len(last) > 1 and any(map(cells.looks_numeric, last)) else "\t"


def split_lines(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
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
