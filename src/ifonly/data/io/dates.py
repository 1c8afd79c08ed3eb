"""Finding a table's columns of dates and times, and putting them in a time zone."""

import re
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from ifonly.data.clock import show_time
from ifonly.data.io import time_numbers
from ifonly.data.io.stamps import DateOrder, to_clock, to_duration, to_stamps
from ifonly.data.names import named_for, plays, time_unit
from ifonly.data.roles import of_kind
from ifonly.data.table_info import TableInfo
from ifonly.errors import IfonlyError, listing
from ifonly.text import counted

_DAY_SECONDS = 86_400
_LONGEST_SETBACK = 3600  # A clock that goes further back has passed midnight.
_DATED_NAME = r"(?<!\d)((?:19|20)\d\d)[-_.]?([01]\d)[-_.]?([0-3]\d)(?!\d)"


def read_dates(
    table: pd.DataFrame, info: TableInfo, order: DateOrder | None, spared: list[Any], time: Any
) -> bool:
    """Turn columns of dates into datetimes, join a time of day to its date, and choose the time.

    Gives whether that is a time of day alone, which `pass_midnights` must complete.
    """
    days: list[Any] = []  # Columns of dates without times.
    clocks = {}
    names = [name for name in table if name not in spared]
    timed = time is not None or bool(named_for("time", names))
    names = [name for name in names if name == time or not (timed and plays(name, "unit"))]
    dated = bool(_dated(table))
    for name in sorted(names, key=lambda name: table[name].dtype.kind in "iuf"):
        cells, stamps = table[name], None
        if cells.dtype.kind == "M":
            stamps = cells
        elif cells.dtype.kind in "iuf":
            named = name == time or plays(name, "time") or time_unit(name) is not None
            wanted = not dated and (not timed or (name == names[0] and time is None))
            if named or time_numbers.may_be_dates(cells, wanted):
                stamps = time_numbers.from_numbers(cells, info.notes, hinted=named)
        elif pd.api.types.infer_dtype(cells) == "string":
            clock = to_clock(cells)
            # 10.03.04 is a date, unless the table has one already or calls this its time.
            if clock is None or not (days or plays(name, "clock")):
                stamps = to_stamps(cells, order, info.notes)
            if stamps is None and clock is not None:
                clocks[name] = clock
            elif stamps is None and (spans := to_duration(cells)) is not None:
                table[name], info.physical_units[name] = spans.dt.total_seconds(), "s"
        if stamps is not None:
            table[name], dated = stamps, True
            if stamps.dt.tz is None and (stamps.dropna().dt.normalize() == stamps.dropna()).all():
                days.append(name)
    usual = [name for name in named_for("time", names) if name not in clocks]
    if time is None and info.time is None and not _dated(table) and not usual:
        time_numbers.join_calendar(table, info)
        if info.time == "date" and clocks:
            days.append("date")
    for day, (name, clock) in zip(days, clocks.items(), strict=False):
        kept, gone = (name, day) if name == time else (day, name)
        table[kept] = table[day] + clock
        del table[gone]
        info.notes.append(
            f"Joined the date in {day!r} and the time of day in {name!r} as {kept!r}."
        )
    parts, clock = time_numbers.clock_parts(table)
    if parts and (bare := days[len(clocks) :]) and table[bare[0]].duplicated().any():
        table[bare[0]] += clock
        info.notes.append(f"Added the time of day in {listing(parts)} to the date in {bare[0]!r}.")
        info.other_times = [*info.other_times, *parts]
    elif len(parts) > 1 and not (_dated(table) or usual or clocks) and time is None:
        table.insert(0, "time", clock)
        clocks["time"], info.other_times = clock, [*info.other_times, *parts]
    lone = [
        name for name in clocks if name == time or (time is None and ":" in _first(table, name))
    ]
    lone = named_for("clock", [name for name in clocks if time in (None, name)]) or lone
    if lone and not _dated(table) and (time or plays(lone[0], "clock") or not usual):
        table[lone[0]] = clocks[lone[0]].dt.total_seconds()
        info.time, info.physical_units[lone[0]] = lone[0], "s"
        return True
    _choose_time(table, info, time, usual, spared)
    return False


def pass_midnights(table: pd.DataFrame, info: TableInfo, series: list[Any], files: bool) -> None:
    """Count the days in each series' times of day, from the date in its file's name if any."""
    time = info.time
    owners = [table[name] for name in series] or np.zeros(len(table))
    moves = table[time].groupby(owners).ffill().groupby(owners).diff()
    around = (moves + _DAY_SECONDS / 2) % _DAY_SECONDS - _DAY_SECONDS / 2
    way = -1 if (around < 0).sum() > (around > 0).sum() else 1
    days = (way * moves < -_LONGEST_SETBACK).groupby(owners).cumsum()
    days = days if way > 0 else days.groupby(owners).transform("max") - days
    table[time] += _DAY_SECONDS * days
    if files:
        parts = table["file"].str.extract(_DATED_NAME).set_axis(["year", "month", "day"], axis=1)
        if (dates := pd.to_datetime(parts.astype(float), errors="coerce")).notna().all():
            table[time] = (dates + pd.to_timedelta(table[time], unit="s")).dt.round("us")
            del info.physical_units[time]
            info.notes.append(
                f"Joined the date in each file's name and the time of day in {time!r}."
            )
            return
    info.notes.append(f"Read {time!r} as seconds since the first midnight.")


def _dated(table: pd.DataFrame) -> list[Any]:
    return of_kind(table, "M")


def _is_clock(name: Any) -> bool:
    """As "time_s" is. Beside the time, "hours" may be a machine's running hours, a reading."""
    return bool(re.match("(?i)t|elapsed", name))


def _first(table: pd.DataFrame, name: Any) -> str:
    return str(table[name].dropna().iloc[0]) if name in table else ""


def _choose_time(
    table: pd.DataFrame, info: TableInfo, time: Any, usual: list[Any], spared: list[Any]
) -> None:
    """Among several columns of dates the finest, and without any, one that counts time."""
    dated, elapsed = _dated(table), time_numbers.elapsed_columns(table)
    if time is None and info.time is None and "ds" not in table:
        dated = named_for("time", dated) or dated
        keys = [n for n in table if n in spared or table[n].dtype.kind == "O" or plays(n, "unit")]
        finest = max((table[name].nunique() for name in usual if name in table), default=0)
        # The hour of the day rises too, but it does not tell rows apart.
        counters = [
            name
            for name in ([] if dated else elapsed)
            if table[name].nunique() > finest
            and (_is_clock(name) or not usual)
            and (_is_clock(name) or table.duplicated([name, *keys]).mean() < 0.25)
        ]
        if len(dated) > 1 or counters:
            info.time = max(dated or counters, key=lambda name: table[name].nunique())
            info.notes.append(f"Took {info.time!r} as the column of times; --time names another.")
    chosen = time or info.time
    if chosen in elapsed and time_unit(chosen) == "s" and 0 < table[chosen].diff().median() <= 0.1:
        info.physical_units.setdefault(chosen, "s")  # a sampled signal
    again = [name for name in elapsed if name != chosen and _is_clock(name)]
    info.other_times = [*info.other_times, *again]


def set_zone(table: pd.DataFrame, info: TableInfo, zone: str, unit: Any) -> None:
    """Put all dates in a time zone."""
    try:
        ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise IfonlyError(f"Unknown time zone {zone!r}. Name one like Europe/Berlin.") from error
    if not (dated := _dated(table)):
        raise IfonlyError("The table has no dates for --timezone to apply to. Leave it out.")
    series = [name for name in (unit, info.tags and info.tags[0]) if name]
    for name in dated:
        clock = table[name]
        if clock.dt.tz is not None:
            table[name] = clock.dt.tz_convert(zone)
            continue
        summer, winter = (
            clock.dt.tz_localize(zone, ambiguous=np.full(len(clock), flag), nonexistent="NaT")
            for flag in (True, False)
        )
        if len(skipped := clock[clock.notna() & summer.isna()]):
            raise IfonlyError(
                f"Clocks in {zone} skipped {show_time(skipped.iloc[0])}, which is in {name!r}. "
                "If the logger ignores summer time, leave out --timezone."
            )
        twice = table[clock.notna() & (summer != winter)]
        placed = summer.copy()
        for _, hour in twice.groupby([*series, twice[name].dt.date], dropna=False)[name]:
            hour = hour[::-1] if hour.diff().dropna().median() < pd.Timedelta(0) else hour
            if (setbacks := hour.diff() <= pd.Timedelta(0)).sum() == 1:
                later = hour.index[setbacks.cummax()]
                placed[later] = winter[later]
            else:
                placed[hour.index] = pd.NaT
                info.notes.append(
                    f"{counted(len(hour), 'row')} from {show_time(hour.min())} got no time: "
                    "clocks passed that hour twice, and the file does not show which is meant."
                )
        table[name] = placed
