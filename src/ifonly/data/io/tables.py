"""Reading a table from whatever a historian, logger or spreadsheet wrote."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from ifonly.data import limits
from ifonly.data.io import binary, matlab, packing, resampling, signals, tags, turbofan
from ifonly.data.io.cells import Decimal
from ifonly.data.io.dates import read_dates, set_zone
from ifonly.data.io.delimited import read_text
from ifonly.data.io.missing import blank_codes
from ifonly.data.io.stamps import DateOrder
from ifonly.data.io.suffixes import NOT_DATA
from ifonly.data.names import named_for
from ifonly.data.roles import column
from ifonly.data.sampling import Sampling, unit_and_time_or_likely
from ifonly.errors import IfonlyError, listing
from ifonly.storage.files import PathLike

_READERS = {".parquet": binary.read_parquet, ".mat": matlab.read_matlab, ".wav": binary.read_wav}


def read_table(
    path: PathLike,
    *,
    unit: str | None = None,
    time: str | None = None,
    dates: DateOrder | None = None,
    decimal: Decimal | None = None,
    missing: Sequence[float | str] | None = None,
    wide: bool = False,
    resample: str | float | None = None,
    max_gap: str | float | None = None,
    timezone: str | None = None,
    sample_rate: signals.SampleRate | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read an export, with numbers as numbers and times as times.

    It reads delimited text, workbooks, Parquet, C-MAPSS, MATLAB and WAV files, compressed or
    not. A folder's files are stacked, with their names in a column "file". What a file leaves
    ambiguous is refused, never guessed.

    Parameters
    ----------
    unit, time
        The columns of machine or series ids and of times, for resampling. A `unit` such as
        "store,brand" joins several columns into one of that name.
    dates
        "day-first", "month-first" or "year-first", for dates such as 01/02/03.
    decimal
        "point" or "comma", for numbers such as 1,234.
    missing
        The numbers that stand for a missing reading, or [] for none. By default, codes such as
        -200 or 9999 are found where they lie far from all other readings. They become NaN.
    wide
        Give each tag of a tag/time/value table its own column. Resampling implies it.
    resample
        Put each unit on a regular grid with this step: "10min", "12kHz", or 1 for cycle numbers.
    max_gap
        The longest time between two readings that resampling fills. By default three steps,
        or three times a slower column's own interval.
    timezone
        The zone of the file's clock, such as "Europe/Berlin".
    sample_rate
        In hertz, for a signal without times. It adds a column "time", in seconds. Files
        with different rates take a mapping from names, such as {"*": 12000, "Normal*": 48000},
        and are brought down to the lowest.
    sheet
        The sheet of a workbook, or the file in a zip archive.
    separator
        The character between cells, or "tab" or "space", where it is not found.
    encoding
        For text that is neither Unicode nor Windows-1252.

    Returns
    -------
    pandas.DataFrame
        Its `attrs` hold "physical_units" by column and "notes" on all that was done, and where
        they are known "unit", "time", "settings" and "sample_rate".
    """
    for name, value, choices in (("dates", dates, DateOrder), ("decimal", decimal, Decimal)):
        if value not in (None, *get_args(choices)):
            raise IfonlyError(f"{name} is {value!r}. Choose from {listing(get_args(choices))}.")
    if max_gap is not None and resample is None:
        raise IfonlyError("--max-gap applies to resampling. Give --resample too.")
    separator = {"tab": "\t", "space": " "}.get(separator or "", separator)
    if separator is not None and not re.fullmatch(r"[\t !#-/:-@^|~]", separator):
        raise IfonlyError(f"Cannot part cells by {separator!r}. Give one sign, tab or space.")
    read = partial(_read_file, sheet=sheet, encoding=encoding, separator=separator, decimal=decimal)
    path = Path(path)
    files = {file.stem: read(file) for file in (_files_in(path) if path.is_dir() else [path])}
    stated = {name: each.attrs.get("sample_rate") for name, each in files.items()}
    rates = signals.rates_of(stated, sample_rate)
    table = _stack(path, files) if path.is_dir() else files[path.stem]
    unstated = len(files) > 1 and not any(stated.values()) and not isinstance(sample_rate, Mapping)
    if unstated and (rates or table.attrs.get("recording")):
        lengths = {name: len(each) for name, each in files.items()}
        odd = signals.odd_one(lengths) if table.attrs.get("recording") else None
        table.attrs["notes"].append(signals.shared_rate_note(odd))
        table.attrs |= {"rate_in_doubt": odd} if odd else {}
    del files
    unit = _unit_column(table, unit)
    row_rates = signals.add_seconds(table, unit, time, rates, given=sample_rate is not None)
    read_dates(table, dates, unit, column(table, time, "time column"))
    unit, time, _ = unit_and_time_or_likely(table, unit, time)
    in_seconds = signals.to_seconds(table, time)
    long_form = tags.find_tags(table, unit)
    if timezone is not None:
        set_zone(table, timezone, [name for name in (unit, long_form and long_form[0]) if name])
    if long_form:
        table.attrs["tags"] = long_form
        if wide or resample is not None:
            table = tags.widen(table, unit, time)
    blank_codes(table, missing, spared=[unit, time, *named_for("unit", table.columns)])
    if row_rates is not None and len(row_rates) == len(table):
        wanted = signals.hertz(resample) if max_gap is None else None
        wanted, resample = (wanted, None) if wanted else (row_rates.min(), resample)
        if (row_rates != wanted).any():
            table = signals.decimate(table, unit, row_rates, float(wanted))
    if resample is not None:
        table = resampling.resample(table, unit, time, resample, max_gap)
    if in_seconds and (resample is not None or "sample_rate" not in table.attrs):
        table.attrs.update(time=time, sample_rate=Sampling.of(table, unit, time).rate())
    units = table.attrs["physical_units"]
    numeric = [name for name, dtype in table.dtypes.items() if dtype.kind in "iuf"]
    table.attrs["physical_units"] = {name: units[name] for name in numeric if name in units}
    return table


def _read_file(
    path: Path,
    sheet: str | None,
    encoding: str | None,
    separator: str | None,
    decimal: Decimal | None,
) -> pd.DataFrame:
    limits.check_file(path)
    suffix = path.suffix.lower()
    if suffix in packing.PACKED:
        with packing.unpacked(path, sheet) as inner:
            if inner.suffix.lower() in packing.PACKED:
                raise IfonlyError(f"{path} holds another compressed file. Unpack it first.")
            return _read_file(
                inner, None if suffix == ".zip" else sheet, encoding, separator, decimal
            )
    if suffix in (".ts", ".npy", ".npz"):
        raise IfonlyError(f"{path.name} holds windows, not a table. Read it with read_windows.")
    is_workbook = suffix in binary.WORKBOOKS
    is_text = not is_workbook and suffix not in _READERS
    for option, value, applies in (
        ("sheet", sheet, is_workbook),
        ("encoding", encoding, is_text),
        ("separator", separator, is_text),
        ("decimal", decimal, suffix not in _READERS),
    ):
        if value is not None and not applies:
            raise IfonlyError(f"--{option} does not apply to {path.name}. Leave it out.")
    if suffix in _READERS:
        table = _READERS[suffix](path)
    elif is_workbook:
        table = binary.read_workbook(path, sheet, decimal)
    else:
        table = read_text(path, encoding, separator, decimal)
    if table.empty:
        raise IfonlyError(f"{path.name} has no rows. Export it again.")
    if table.attrs.pop("headless", False):
        if turbofan.is_turbofan(table):
            turbofan.name_turbofan(table)
        else:
            table.attrs["notes"].append("Found no row of names, so the columns are numbered.")
    return table


def _files_in(path: Path) -> list[Path]:
    files = sorted(file for file in path.glob("[!.~]*") if file.is_file())
    files = [file for file in files if file.suffix.lower() not in NOT_DATA]
    if len(kinds := {file.suffix.lower() for file in files}) != 1:
        raise IfonlyError(
            f"The folder {path} holds {listing(sorted(kinds)) or 'no'} files. "
            "Name one file, or a folder with files of one kind."
        )
    limits.check_size(sum(file.stat().st_size for file in files), f"{path} holds")
    return files


def _stack(path: Path, tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    first, *others = tables.values()
    shared = [name for name in first if all(name in other for other in others)]
    units = {name: first.attrs["physical_units"].get(name) for name in shared}
    for file, other in tables.items():
        own = {name: other.attrs["physical_units"].get(name) for name in shared}
        if not shared or "file" in shared or own != units:
            raise IfonlyError(
                f"Cannot stack {file!r} with the other files in {path}: they need columns in "
                "common (none called 'file') and the same physical units."
            )
    table = pd.concat({file: each[shared] for file, each in tables.items()}, names=["file"])
    table = table.reset_index(level="file").reset_index(drop=True)
    noted: dict[str, list[str]] = {}
    for file, each in tables.items():
        for note in each.attrs["notes"]:
            noted.setdefault(note, []).append(file)
    notes = [
        note if len(files) == len(tables) else f"{listing(files, 3)}: {note}"
        for note, files in noted.items()
    ]
    if dropped := sorted({name for each in tables.values() for name in each} - {*shared}):
        notes.append(f"Left out columns that not every file has: {listing(dropped)}.")
    table.attrs = {"unit": "file"} | first.attrs | {"notes": notes}
    return table


def _unit_column(table: pd.DataFrame, unit: str | None) -> Any:
    if not isinstance(unit, str) or "," not in unit or unit in table:
        return column(table, table.attrs.get("unit") if unit is None else unit, "unit column")
    parts = [column(table, part, "unit column") for part in unit.split(",")]
    for name in parts:
        table[name] = table[name].convert_dtypes().astype(str)
    table[unit] = table[parts[0]].str.cat(table[parts[1:]], sep="/")
    table.attrs["unit"] = unit
    return unit
