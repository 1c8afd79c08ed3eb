"""Writing tables for other programs and for spreadsheets."""

import re
from pathlib import Path

import pandas as pd

from ifonly.data.io.suffixes import PARQUET, WRITTEN_TABLES
from ifonly.errors import IfonlyError
from ifonly.storage.files import PathLike, replacing

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_table(table: pd.DataFrame, path: PathLike) -> None:
    """Write a table, without its index, as CSV or Parquet according to the suffix.

    In a CSV, text that a spreadsheet would run as a formula gets a leading apostrophe.
    Numbers keep every digit.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in WRITTEN_TABLES:
        raise IfonlyError(f"Cannot write a table as {path}. End its name with .csv or .parquet.")
    with replacing(path) as scratch:
        if suffix in PARQUET:
            table.rename(columns=str).to_parquet(scratch, index=False)
            return
        safe = table.rename(columns=_inert)
        for place, dtype in enumerate(table.dtypes):
            if dtype.kind not in "biufmM":
                safe.isetitem(place, table.iloc[:, place].astype(object).map(_inert))
        # With this line ending, a lone carriage return is quoted and cannot start a new row.
        safe.to_csv(scratch, index=False, lineterminator="\r\n")


def _inert(cell: object) -> object:
    if not isinstance(cell, str) or re.fullmatch(r"[+-]?[0-9]+(\.[0-9]+)?", cell):
        return cell
    live = cell.lstrip().startswith(_FORMULA_STARTS) or cell.startswith(("\t", "\r"))
    return f"'{cell}" if live else cell
