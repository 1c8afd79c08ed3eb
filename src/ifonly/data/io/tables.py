"""Reading a table from whatever a historian, logger or spreadsheet wrote."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from ifonly.data import limits, roles
from ifonly.data.io import (
    binary,
    folders,
    ids,
    keys,
    labview,
    matlab,
    packing,
    resampling,
    signals,
)
from ifonly.data.io.aggregates import Aggregates
from ifonly.data.io.cells import Decimal
from ifonly.data.io.dates import read_dates, set_zone
from ifonly.data.io.delimited import NoRowsError, read_text
from ifonly.data.io.missing import blank_codes
from ifonly.data.io.stamps import DateOrder
from ifonly.data.io.suffixes import PARQUET
from ifonly.data.io.time_numbers import clock_parts, join_calendar
from ifonly.data.io.widening import widen
from ifonly.data.names import named_for
from ifonly.data.panel import Panel
from ifonly.data.table_info import Contents, TableInfo, explained_by
from ifonly.errors import IfonlyError, listing
from ifonly.storage.files import PathLike

Reader = tuple[Callable[..., Contents], tuple[str, ...]]
"""A format's function, and the options that it takes."""

_TEXT: Reader = (read_text, ("encoding", "separator", "decimal", "stated"))
_READERS: dict[str, Reader] = {
    ".lvm": (labview.read_labview, ("encoding", "stated")),
    ".mat": (matlab.read_matlab, ()),
    ".wav": (binary.read_wav, ()),
}
_READERS |= dict.fromkeys(PARQUET, (binary.read_parquet, ()))
_READERS |= dict.fromkeys(binary.WORKBOOKS, (binary.read_workbook, ("sheet", "decimal", "stated")))


def read_table(
    path: PathLike,
    *,
    unit: str | None = None,
    time: str | None = None,
    label: str | None = None,
    expected: tuple[str | None, str | None] = (None, None),
    dates: DateOrder | None = None,
    decimal: Decimal | None = None,
    missing: Sequence[float | str] | str | None = None,
    wide: bool = False,
    resample: str | float | None = None,
    max_gap: str | float | None = None,
    aggregate: Aggregates | None = None,
    timezone: str | None = None,
    sample_rate: signals.Rates | str | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read an export, with numbers as numbers and times as times.

    It reads delimited text, workbooks, Parquet, C-MAPSS, LabVIEW, MATLAB and WAV files, compressed
    or not. A folder's files are stacked, with their names in a column "file". Each is a unit,
    unless they have ids of their own or continue each other in time. What a file leaves
    ambiguous is refused, never guessed.

    Parameters
    ----------
    unit, time
        The columns of machine or series ids and of times, for resampling. A `unit` such as
        "store,brand" joins several columns into one of that name.
    label
        The column of labels. Like ids, they stay as written unless all are plain numbers.
    expected
        The unit and time columns that a model learnt with. Each is taken if the file has it.
    dates
        "day-first", "month-first" or "year-first", for dates such as 01/02/03.
    decimal
        "point" or "comma", for numbers such as 1,234.
    missing
        The numbers that stand for a missing reading, or [] for none. By default, codes such as
        -200 or 9999 are found where they lie very far from all other readings. They become NaN.
    wide
        Give each tag of a tag/time/value table its own column. Resampling implies it.
    resample
        Put each unit on a regular grid with this step: "10min", "12kHz", or 1 for cycle numbers.
    max_gap
        The longest time between two readings that resampling fills. By default three steps,
        or three times a slower column's own interval.
    aggregate
        What resampling keeps of a step's readings: "mean", "sum", "max", "min" or "last", for all
        numeric columns or by name, as in {"sales": "sum"}. By default readings and counts are
        averaged, a flag keeps any departure from its usual value, and a state its last value.
    timezone
        The zone of the file's clock, such as "Europe/Berlin".
    sample_rate
        In hertz, for a signal without times. It adds a column "time", in seconds. Files
        with different rates take a mapping from names, such as {"*": 12000, "Normal*": 48000},
        or the text "12kHz,Normal*=48000", and are brought down to the lowest.
    sheet
        The sheet of a workbook, or the file in a zip or tar archive.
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
    for name, option in (("--max-gap", max_gap), ("--aggregate", aggregate)):
        if option is not None and resample is None:
            raise IfonlyError(f"{name} applies to resampling. Give --resample too.")
    separator = {"tab": "\t", "space": " "}.get(separator or "", separator)
    if separator is not None and not re.fullmatch(r"[\t !#-/:-@^|~]", separator):
        raise IfonlyError(f"Cannot part cells by {separator!r}. Give one sign, tab or space.")
    path, sample_rate = Path(path), signals.parse_rates(sample_rate)
    given = {"sheet": sheet, "encoding": encoding, "separator": separator, "decimal": decimal}
    stated: dict[str, ids.Naming] = {label: "label"} if isinstance(label, str) else {}
    if isinstance(owners := unit or expected[0], str):
        stated |= dict.fromkeys([owners, *owners.split(",")], "id")
    table, info, rates = _read_path(path, stated, sample_rate, given)
    stacked = path.is_dir() and not folders.is_dataset(path)

    with explained_by(info.notes):
        unit = keys.stated_unit(table, info, unit, expected[0], stacked)
        by_record = unit or info.unit or (folders.FILE if stacked else None)
        by_record = None if roles.is_no_unit(table, by_record) else by_record
        row_rates = signals.add_seconds(table, info, by_record, time, rates, bool(sample_rate))
        if time == "date" and roles.find(table, time) is None:
            join_calendar(table, info)
        if time == "time" and roles.find(table, time) is None and len(clock_parts(table)[0]) > 1:
            time = None  # `read_dates` adds it
        if not roles.is_no_unit(table, time):
            time = roles.column(table, time, "time column") or roles.find(table, expected[1])
        labels = [name for name in table if ids.naming(name, stated) == "label"]
        if stacked and unit is None and (rates or folders.FILE in labels):
            unit = info.unit = info.unit or folders.FILE
        undated = [unit, *labels, folders.FILE] if stacked else [unit, *labels]
        of_day = read_dates(table, info, dates, undated, time)
        table, unit, time = keys.find_keys(table, info, unit, time, of_day, stacked)
        in_seconds = signals.to_seconds(table, info, time)
        if timezone is not None:
            set_zone(table, info, timezone, unit)
        if wide or resample is not None:
            table = widen(table, info, unit, time)
        keys.read_switches(table, [unit, *labels, *(info.tags or ())])
        spared = [unit, time, *labels, *named_for("unit", table.columns)]
        blank_codes(table, info, missing, spared)
        if row_rates is not None and len(row_rates) == len(table):
            wanted = signals.hertz(resample) if max_gap is None and aggregate is None else None
            wanted, resample = (wanted, None) if wanted else (row_rates.min(), resample)
            if (row_rates != wanted).any():
                table = signals.decimate(table, info, unit, row_rates, float(wanted))
        if resample is not None:
            table = resampling.resample(table, info, unit, time, resample, max_gap, aggregate)
    if in_seconds and (resample is not None or info.sample_rate is None):
        panel = Panel.from_table(table, unit=unit or roles.NO_UNIT, time=time)
        info.time, info.sample_rate = time, panel.measured_rate()
    numeric, units = roles.of_kind(table, "iuf"), info.physical_units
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


def _read_path(
    path: Path, stated: ids.Stated, sample_rate: signals.Rates | None, given: dict[str, Any]
) -> tuple[pd.DataFrame, TableInfo, dict[str, float]]:
    """A file's or folder's rows, and each file's sample rate."""
    if path.is_dir():
        paths = folders.files_in(path)
        limits.check_size(sum(file.stat().st_size for file in paths.values()), f"{path} holds")
        files = {name: _read_member(name, file, stated, given) for name, file in paths.items()}
        table, info = folders.stack(path, files, stated)
    else:
        table, info = _read_file(path, stated, given)
        files = {path.stem: (table, info)}
    if table.empty:
        raise IfonlyError(f"{path.name} has no rows. Export it again.")
    info.source = path.resolve().name if path.is_dir() else path.name
    return table, info, signals.file_rates(files, sample_rate, info)


def _read_member(name: str, path: Path, stated: ids.Stated, given: dict[str, Any]) -> Contents:
    """One of a folder's files. A day on which nothing was logged is a gap."""
    try:
        return (
            _read_file(path, stated, given)
            if path.stat().st_size
            else (pd.DataFrame(), TableInfo())
        )
    except NoRowsError:
        return pd.DataFrame(), TableInfo()
    except IfonlyError as error:
        raise IfonlyError(f"{name}{path.suffix}: {error}") from error


def _read_file(path: Path, stated: ids.Stated, given: dict[str, Any]) -> Contents:
    """`given` are the options that only some formats take."""
    limits.check_file(path)
    suffix = path.suffix.lower()
    if suffix in packing.PACKED:
        with packing.unpacked(path, given["sheet"]) as inner:
            if inner.suffix.lower() in packing.PACKED:
                raise IfonlyError(f"{path} holds another compressed file. Unpack it first.")
            left = {"sheet": None} if packing.has_members(path) else {}
            return _read_file(inner, stated, given | left)
    if suffix in (".ts", ".npy", ".npz"):
        raise IfonlyError(f"{path.name} holds windows, not a table. Read it with read_windows.")
    reader, takes = _READERS.get(suffix, _TEXT)
    for option, value in given.items():
        if value is not None and option not in takes:
            raise IfonlyError(f"--{option} does not apply to {path.name}. Leave it out.")
    return reader(path, **{option: (given | {"stated": stated})[option] for option in takes})
