"""Workbooks, Parquet files and WAV recordings."""

import csv
import io
import struct
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ifonly.data import limits
from ifonly.data.io.cells import Decimal, looks_numeric
from ifonly.data.io.delimited import read_stream
from ifonly.data.io.headers import join_levels, name_columns
from ifonly.data.io.ids import Stated
from ifonly.data.io.packing import DAMAGE, check_zip
from ifonly.data.table_info import Contents, TableInfo
from ifonly.errors import IfonlyError, listing, match_name

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_DASK_INDEX = "__null_dask_index__"
# SciPy does not check a damaged file, and fails on it in all these ways.
_MALFORMED = (ValueError, TypeError, IndexError, ArithmeticError, NameError, struct.error, *DAMAGE)


def read_workbook(
    path: Path, sheet: str | None, decimal: Decimal | None, stated: Stated
) -> Contents:
    """One sheet, read as its CSV export would be, so that titles and footers are found alike."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    if path.suffix.lower() != ".xls":
        check_zip(path)
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        names = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        if sheet is not None:
            names = [names[match_name(sheet, names, "sheet")]]
        merges = path.suffix.lower() != ".ods"  # whose merged cells calamine does not report
        sheets = (book.get_sheet_by_name(name, load_merged_cells=merges) for name in names)
        filled = [each for each in sheets if each.height]
        if len(filled) != 1:
            held = listing(each.name for each in filled) or "no cells there"
            raise IfonlyError(f"{path.name} holds {held}. Choose a sheet with --sheet.")
        rows = filled[0].to_python(skip_empty_area=False)
        merged = filled[0].merged_cell_ranges or ()
    except (CalamineError, OSError) as error:
        raise IfonlyError(f"Cannot read {path.name}: {error}. Save it again, or as CSV.") from error
    for (top, left), (bottom, _) in merged:  # A merged cell's value holds for each of its rows.
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    texts = {cell for row in rows for cell in row if isinstance(cell, str)}
    marked = any(("." in cell or "," in cell) and looks_numeric(cell) for cell in texts)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [_cell_text(cell, marked) for cell in row] for row in rows
    )
    text.seek(0)
    return read_stream(text, ",", decimal if marked else "point", stated, from_workbook=True)


def _cell_text(cell: Any, marked: bool) -> str:
    """`marked` says that some cells hold numbers as text, with a point or a comma."""
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        # With an exponent, 1.234 cannot be taken for thousands beside cells of text.
        return f"{text}e0" if marked and text[-4:-3] == "." and "e" not in text else text
    return " ".join(str(cell).split())


def read_parquet(path: Path) -> Contents:
    try:
        with pq.ParquetFile(path) as file:
            about = file.metadata
            limits.check_columns(about.num_columns)
            limits.check_size(8 * about.num_rows * about.num_columns, f"{path.name} unpacks to")
            groups = map(about.row_group, range(about.num_row_groups))
            limits.check_unpacked(path, sum(group.total_byte_size for group in groups))
            columns = file.read()
        for place, field in enumerate(columns.schema):
            if pa.types.is_decimal(field.type):
                columns = columns.set_column(place, field.name, columns[place].cast(pa.float64()))
            elif pa.types.is_time(field.type):
                columns = columns.set_column(place, field.name, columns[place].cast(pa.string()))
            elif pa.types.is_nested(field.type):
                raise IfonlyError(f"{field.name!r} holds lists or records. Give each its column.")
        table = columns.to_pandas(date_as_object=False)
    except IfonlyError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise IfonlyError(f"Cannot read {path.name} as Parquet. Export it again.") from error
    table.index.names = [None if name == _DASK_INDEX else name for name in table.index.names]
    keep_index = any(table.index.names) or isinstance(table.index, pd.DatetimeIndex)
    table = table.reset_index(drop=not keep_index, allow_duplicates=True)
    names = [join_levels(name if isinstance(name, tuple) else [name]) for name in table]
    table.columns, units = name_columns(names, [""] * len(names))
    for name in table.select_dtypes("timedelta"):
        table[name], units[name] = table[name].dt.total_seconds(), "s"
    return table, TableInfo(units)


def read_wav(path: Path) -> Contents:
    """Whole-number samples are scaled so that full scale is 1."""
    from scipy.io import wavfile

    try:
        with warnings.catch_warnings(action="ignore", category=wavfile.WavFileWarning):
            rate, samples = wavfile.read(path)
    except _MALFORMED as error:
        raise IfonlyError(f"Cannot read {path.name}: {error}. Save it as PCM WAV.") from error
    values = samples.astype(float)
    if samples.dtype.kind != "f":
        values = values / 2.0 ** (8 * samples.itemsize - 1) - (samples.dtype.kind == "u")
    table = pd.DataFrame(dict(signals("signal" if values.ndim == 1 else "channel", values)))
    return table, TableInfo(sample_rate=float(rate))


def signals(name: str, values: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """A vector as one column, or each column of a matrix under a numbered name."""
    if values.ndim == 1:
        yield name, values
    else:
        limits.check_columns(values.shape[1])
        yield from ((f"{name}_{place + 1}", cells) for place, cells in enumerate(values.T))
