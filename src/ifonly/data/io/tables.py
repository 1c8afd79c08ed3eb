"""Reading a table from whatever a historian, logger or spreadsheet wrote."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from ifonly.data import limits, roles
from ifonly.data.io import binary, matlab, packing, resampling, signals, tags
from ifonly.data.io.cells import Decimal, as_text
from ifonly.data.io.dates import read_dates, set_zone
from ifonly.data.io.delimited import read_text
from ifonly.data.io.missing import blank_codes
from ifonly.data.io.stamps import DateOrder
from ifonly.data.io.suffixes import NOT_DATA
from ifonly.data.names import named_for
from ifonly.data.panel import Panel
from ifonly.data.table_info import Contents, TableInfo
from ifonly.errors import IfonlyError, listing
from ifonly.storage.files import PathLike

# The reader of each suffix, and the options that it takes. Any other file is delimited text.
_READERS: dict[str, tuple[Callable[..., Contents], tuple[str, ...]]] = {
    ".parquet": (binary.read_parquet, ()),
    ".mat": (matlab.read_matlab, ()),
    ".wav": (binary.read_wav, ()),
}
_READERS |= dict.fromkeys(binary.WORKBOOKS, (binary.read_workbook, ("sheet", "decimal")))


def read_table(
    path: PathLike,
    *,
    unit: str | None = None,
    time: str | None = None,
    dates: DateOrder | None = None,
    decimal: Decimal | None = None,
    missing: Sequence[float | str] | str | None = None,
    wide: bool = False,
    resample: str | float | None = None,
    max_gap: str | float | None = None,
    timezone: str | None = None,
    sample_rate: signals.Rates | str | None = None,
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
        or the text "12kHz,Normal*=48000", and are brought down to the lowest.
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
        they are known "unit", "time", "settings", "sample_rate" and "source".
    """
    for name, value, choices in (("dates", dates, DateOrder), ("decimal", decimal, Decimal)):
        if value not in (None, *get_args(choices)):
            raise IfonlyError(f"{name} is {value!r}. Choose from {listing(get_args(choices))}.")
    if max_gap is not None and resample is None:
        raise IfonlyError("--max-gap applies to resampling. Give --resample too.")
    separator = {"tab": "\t", "space": " "}.get(separator or "", separator)
    if separator is not None and not re.fullmatch(r"[\t !#-/:-@^|~]", separator):
        raise IfonlyError(f"Cannot part cells by {separator!r}. Give one sign, tab or space.")
    path, sample_rate = Path(path), signals.parse_rates(sample_rate)
    given = {"sheet": sheet, "encoding": encoding, "separator": separator, "decimal": decimal}
    files = {file.stem: _read_file(file, **given) for file in _files_in(path)}
    table, info = _stack(path, files) if path.is_dir() else files[path.stem]
    info.source = path.resolve().name if path.is_dir() else path.name
    rates = signals.file_rates(files, sample_rate, info)
    del files

    single = roles.is_no_unit(table, unit)
    unit = None if single else _unit_column(table, info, unit)
    row_rates = signals.add_seconds(table, info, unit, time, rates, given=sample_rate is not None)
    read_dates(table, info, dates, unit, roles.column(table, time, "time column"))
    unit, time, _ = roles.unit_and_time(table, roles.NO_UNIT if single else unit, time, info)
    in_seconds = signals.to_seconds(table, info, time)
    info.tags = tags.find_tags(table, unit)
    if timezone is not None:
        set_zone(table, info, timezone, unit)
    if wide or resample is not None:
        table = tags.widen(table, info, unit, time)
    blank_codes(table, info, missing, spared=[unit, time, *named_for("unit", table.columns)])
    if row_rates is not None and len(row_rates) == len(table):
        wanted = signals.hertz(resample) if max_gap is None else None
        wanted, resample = (wanted, None) if wanted else (row_rates.min(), resample)
        if (row_rates != wanted).any():
            table = signals.decimate(table, info, unit, row_rates, float(wanted))
    if resample is not None:
        table = resampling.resample(table, info, unit, time, resample, max_gap)
    if in_seconds and (resample is not None or info.sample_rate is None):
        panel = Panel.from_table(table, unit=unit or roles.NO_UNIT, time=time)
        info.time, info.sample_rate = time, panel.measured_rate()
    numeric = [name for name, dtype in table.dtypes.items() if dtype.kind in "iuf"]
    units = info.physical_units
    info.physical_units = {name: units[name] for name in numeric if name in units}
    return info.shown_on(table)


def read_panel(
    path: PathLike, *, unit: str | None = None, time: str | None = None, **options: Any
) -> Panel:
    """Read an export as the commands do, and find its units and clock.

    It takes the options of `read_table`. Each tag of a tag/time/value table gets a column.
    """
    options.setdefault("wide", True)
    table = read_table(path, unit=unit, time=time, **options)
    return Panel.from_table(table, unit=unit, time=time)


def _read_file(path: Path, **given: Any) -> Contents:
    """`given` are the options that only some formats take."""
    limits.check_file(path)
    suffix = path.suffix.lower()
    if suffix in packing.PACKED:
        with packing.unpacked(path, given["sheet"]) as inner:
            if inner.suffix.lower() in packing.PACKED:
                raise IfonlyError(f"{path} holds another compressed file. Unpack it first.")
            return _read_file(inner, **given | ({"sheet": None} if suffix == ".zip" else {}))
    if suffix in (".ts", ".npy", ".npz"):
        raise IfonlyError(f"{path.name} holds windows, not a table. Read it with read_windows.")
    reader, takes = _READERS.get(suffix, (read_text, ("encoding", "separator", "decimal")))
    for option, value in given.items():
        if value is not None and option not in takes:
            raise IfonlyError(f"--{option} does not apply to {path.name}. Leave it out.")
    table, info = reader(path, **{option: given[option] for option in takes})
    if table.empty:
        raise IfonlyError(f"{path.name} has no rows. Export it again.")
    return table, info


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.glob("[!.~]*") if file.is_file())
    files = [file for file in files if file.suffix.lower() not in NOT_DATA]
    if len(kinds := {file.suffix.lower() for file in files}) != 1:
        raise IfonlyError(
            f"The folder {path} holds {listing(sorted(kinds)) or 'no'} files. "
            "Name one file, or a folder with files of one kind."
        )
    limits.check_size(sum(file.stat().st_size for file in files), f"{path} holds")
    return files


def _stack(path: Path, files: dict[str, Contents]) -> Contents:
    tables = {file: table for file, (table, _) in files.items()}
    first, usual = next(iter(files.values()))
    shared = [name for name in first if all(name in other for other in tables.values())]
    noted: dict[str, list[str]] = {}
    for file, (_, info) in files.items():
        alike = all(info.physical_units.get(n) == usual.physical_units.get(n) for n in shared)
        if not shared or "file" in shared or not alike:
            raise IfonlyError(
                f"Cannot stack {file!r} with the other files in {path}: they need columns in "
                "common (none called 'file') and the same physical units."
            )
        for note in info.notes:
            noted.setdefault(note, []).append(file)
    notes = [
        note if len(where) == len(files) else f"{listing(where, 3)}: {note}"
        for note, where in noted.items()
    ]
    if dropped := sorted({name for each in tables.values() for name in each} - {*shared}):
        notes.append(f"Left out columns that not every file has: {listing(dropped)}.")
    table = pd.concat(tables, join="inner", names=["file"]).reset_index(level="file")
    return table.reset_index(drop=True), replace(usual, unit=usual.unit or "file", notes=notes)


def _unit_column(table: pd.DataFrame, info: TableInfo, unit: str | None) -> Any:
    if not isinstance(unit, str) or "," not in unit or unit in table:
        return roles.column(table, info.unit if unit is None else unit, "unit column")
    parts = [roles.column(table, part, "unit column") for part in unit.split(",")]
    for name in parts:
        table[name] = as_text(table[name].convert_dtypes())
    table[unit] = table[parts[0]].str.cat(table[parts[1:]], sep="/")
    info.unit = unit
    return unit
