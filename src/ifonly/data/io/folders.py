"""A folder as one table: the parts of a dataset, one machine's days, or a file for each unit."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd

from ifonly.data import limits, roles
from ifonly.data.io import ids
from ifonly.data.io.cells import as_text
from ifonly.data.io.columns import typed
from ifonly.data.io.records import Extent, join_files, row_hashes
from ifonly.data.io.suffixes import is_data
from ifonly.data.names import natural_order
from ifonly.data.table_info import Contents, TableInfo
from ifonly.errors import IfonlyError, listing
from ifonly.text import counted

FILE, RECORD = "file", "record"
_COPY = re.compile(r"(.+?)(?: - \w+| copy| ?\(\d+\))+")  # as Windows, macOS and browsers name one
_DATED = re.compile(r"(?:19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d|\d\d?[-_.]\d\d?[-_.](?:19|20)\d\d")
_MOST_LACKING = 0.2  # of dated files, for a column of readings to stay
_ROTATED = (".gz", ".bz2", ".xz")
# As Spark, Dask, Arrow, DuckDB and Polars name the parts of one table.
_PART = re.compile(r"part-\d{5}.*|(part[-.]\d+|[0-9a-f]{32}-\d+|0{7}\d)(\.\w+)?\.(parquet|pq)")


def files_in(folder: Path) -> dict[str, Path]:
    """A folder's data by name, "day 9" before "day 10". Without any, that of its subfolders."""
    files = [path for path in folder.glob("*") if path.is_file() and is_data(path)]
    files = files or [
        path
        for path in folder.rglob("*")
        if path.is_file()
        and is_data(path)
        and not any(
            part[0] in "._" and "=" not in part for part in path.relative_to(folder).parts[:-1]
        )
    ]
    kinds, plain = {file.suffix.lower() for file in files}, files
    if len(kinds) > 1:  # A logger may compress its older files.
        plain = [
            file.with_suffix("") if file.suffix.lower() in _ROTATED else file for file in files
        ]
    pairs = zip(plain, files, strict=True)
    names = {own.relative_to(folder).with_suffix("").as_posix(): path for own, path in pairs}
    if len({file.suffix.lower() for file in plain}) != 1 or (
        len(kinds) > 1 and len(names) < len(files)
    ):
        raise IfonlyError(
            f"The folder {folder} holds {listing(sorted(kinds)) or 'no'} files. "
            "Name one file, or a folder with files of one kind."
        )
    return {name: names[name] for name in sorted(names, key=natural_order)}


def is_dataset(folder: Path) -> bool:
    """Whether a folder is one table in parts, as Spark and Dask write it."""
    files = [path for path in folder.rglob("*") if path.is_file() and is_data(path)]
    partitioned = all("=" in path.relative_to(folder).parent.name for path in files)
    marked = any((folder / marker).exists() for marker in ("_SUCCESS", "_metadata"))
    return bool(files) and (marked or partitioned or all(_PART.fullmatch(f.name) for f in files))


def stack(folder: Path, files: dict[str, Contents], stated: ids.Stated) -> Contents:
    """The files' rows, with a column for each key of a dataset, or else for the files' names."""
    dataset = is_dataset(folder)
    blank = [name for name, (table, _) in files.items() if table.empty]
    if len(blank) == len(files):
        raise IfonlyError(f"The files in {folder} have no rows. Export them again.")
    copies = [name for name in files if _is_a_copy(name, files) and name not in blank]
    for name in (*blank, *copies):
        del files[name]
    first, usual = next(iter(files.values()))
    spelling = {name.casefold(): name for name in first}
    tables = {
        file: table.rename(columns=lambda n: n if n in first else spelling.get(n.casefold(), n))
        for file, (table, _) in files.items()
    }
    lapses = _lapses(tables)
    for name, lacking in lapses.items():
        for file in lacking:
            tables[file][name] = float("nan")
    shared = [name for name in first if all(name in other for other in tables.values())]
    shared += [name for name in lapses if name not in shared]
    noted: dict[str, list[str]] = {}
    units = dict(usual.physical_units)
    for file, (_, info) in files.items():
        alike = all(units.setdefault(n, unit) == unit for n, unit in info.physical_units.items())
        if not shared or (FILE in shared and not dataset) or not alike:
            raise IfonlyError(
                f"Cannot stack {file!r} with the other files in {folder}: they need columns in "
                "common (none called 'file') and the same physical units."
            )
        for note in info.notes:
            noted.setdefault(note, []).append(file)
    notes = [
        note if len(where) == len(files) else f"{listing(where, 3)}: {note}"
        for note, where in noted.items()
    ]
    if blank and not dataset:
        notes.append(f"Left out files without rows: {listing(blank, 4)}.")
    if copies:
        notes.append(f"Left out copies of other files: {listing(copies, 4)}.")
    for name, lacking in lapses.items():
        notes.append(f"{name!r} has no readings in {listing(lacking, 4)}, for lack of the column.")
    if dropped := sorted({name for each in tables.values() for name in each} - {*shared}):
        notes.append(f"Left out columns that not every file has: {listing(dropped)}.")
    limits.check_size(8 * len(shared) * sum(map(len, tables.values())), f"{folder} unpacks to")
    table = pd.concat(tables, join="inner", names=[FILE]).reset_index(level=FILE)
    table = table.reset_index(drop=True)
    for name in shared:  # One file may hold only words where the others hold numbers.
        if len({own[name].dtype.kind == "O" for own in tables.values()}) > 1:
            cells = as_text(table[name].map(lambda cell: str(cell).removesuffix(".0"), "ignore"))
            table[name] = typed([cells], name, "point", notes, ids.naming(name, stated))
    rpm = {file: speed for file, (_, own) in files.items() for speed in own.rpm.values()}
    info = replace(usual, physical_units=units, notes=notes, rpm=rpm)
    if dataset:
        _add_keys(table, info, stated)
    return table, info


def _is_a_copy(name: str, files: dict[str, Contents]) -> bool:
    named = _COPY.fullmatch(name)
    return bool(named and named[1] in files and files[named[1]][0].equals(files[name][0]))


def _lapses(tables: dict[str, pd.DataFrame]) -> dict[str, list[str]]:
    """The files that lack each column of readings, where those are a few days' exports.

    One bad day must not take a sensor out of months of records.
    """
    floats = Counter(name for table in tables.values() for name in roles.of_kind(table, "f"))
    lacking = {
        name: [file for file, table in tables.items() if name not in table]
        for name, count in floats.items()
        if (1 - _MOST_LACKING) * len(tables) <= count < len(tables)
    }
    return {name: own for name, own in lacking.items() if own and all(map(_DATED.search, own))}


def _add_keys(table: pd.DataFrame, info: TableInfo, stated: ids.Stated) -> None:
    """Hive's folders, such as "store=7", each give a column its value."""
    codes, parts = pd.factorize(table.pop(FILE))
    keys = pd.DataFrame([dict(re.findall(r"([^/=]+)=([^/]*)/", part)) for part in parts])
    for name in [name for name in keys if name not in table]:
        text = keys[name].map(unquote, "ignore").replace("__HIVE_DEFAULT_PARTITION__", None)
        calendar = name.lower() in ("year", "month", "day", "hour")
        values = typed([text], name, "point", info.notes, None if calendar else "id")
        table[name] = roles.whole(values).to_numpy()[codes]
        if calendar:
            info.other_times.append(name)


def counts_rows(table: pd.DataFrame, unit: Any, time: Any) -> bool:
    """Whether what looks like a column of ids only numbers the rows of each file anew."""
    if unit is None or time is None or table[unit].dtype.kind not in "iu":
        return False
    return not (table.duplicated([FILE, unit]).any() or table.duplicated([FILE, time]).any())


def find_units(table: pd.DataFrame, info: TableInfo, unit: Any, time: Any, tag: Any) -> Any:
    """The column that tells the folder's machines apart, added if need be, or None for one.

    `unit` is the files' own column of ids, if they have one.
    """
    if unit is not None:
        if time is not None and not _disagree(table, [n for n in (unit, tag, time) if n]):
            return unit
        if time is None and table.groupby(unit)[FILE].nunique().max() == 1:
            return unit
    parts = table.groupby(FILE, sort=False)
    records = join_files({name: Extent.of(own.drop(columns=FILE), time) for name, own in parts})
    owner: Any = FILE
    if len(records) < parts.ngroups:
        info.notes.append(
            f"The {parts.ngroups:,} files continue each other in time, and were read as "
            + ("one record" if len(records) == 1 else f"the records {listing(records, 4)}")
            + ". If each is a machine of its own, give --unit file."
        )
        if len(records) == 1:
            return unit
        owner = RECORD if RECORD not in table else f"{FILE}_{RECORD}"
        owners = {file: record for record, files in records.items() for file in files}
        table.insert(0, owner, table[FILE].map(owners))
    if unit is None or table.groupby(owner)[unit].nunique().max() == 1:
        return owner
    table[both := f"{owner},{unit}"] = table[owner] + "/" + as_text(table[unit].convert_dtypes())
    table[unit] = as_text(table[unit].convert_dtypes())
    return both


def without_overlaps(table: pd.DataFrame, info: TableInfo, keys: list[Any]) -> pd.DataFrame:
    """Where a file repeats the last rows of the one before, only its own copy stays."""
    *series, time = keys
    twice = table[table.duplicated(keys, keep=False)].dropna(subset=keys)
    if twice.empty:
        return table
    starts = table.groupby([FILE, *series])[time].transform("min")[twice.index]
    twice = twice.loc[starts.sort_values(kind="stable").index]
    later = twice.groupby(keys)[FILE].transform("last")
    ends = table.groupby([FILE, *series])[time].transform("max")[twice.index]
    hashes = pd.Series(row_hashes(twice.drop(columns=FILE)), twice.index)
    copied = hashes.duplicated(keep="last") | ((twice[time] == ends) & (starts[twice.index] < ends))
    gone = twice.index[(twice[FILE] != later) & copied]
    if len(gone):
        info.notes.append(f"Left out {counted(len(gone), 'row')} that the next file has again.")
    return table.drop(gone).reset_index(drop=True)


def _disagree(table: pd.DataFrame, keys: list[Any]) -> bool:
    """Whether many a unit and time has different rows in different files."""
    distinct = table[~pd.Series(row_hashes(table.drop(columns=FILE))).duplicated().to_numpy()]
    return distinct.drop_duplicates([FILE, *keys]).duplicated(keys).mean() > 0.1
