"""Finding a table's columns of dates and times, and putting them in a time zone."""

import re
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from ifonly.data.clock import show_time
from ifonly.data.io.stamps import DateOrder, to_clock, to_stamps
from ifonly.data.names import named_for, plays
from ifonly.data.table_info import TableInfo
from ifonly.errors import IfonlyError
from ifonly.text import counted

_SPREADSHEET_DAYS = (29_221, 55_153)  # 1980 to 2050


def read_dates(
    table: pd.DataFrame, info: TableInfo, order: DateOrder | None, unit: Any, time: Any
) -> None:
    """Turn columns of dates into datetimes, and join a time of day to its date."""
    days: list[Any] = []  # Columns of dates without times.
    clocks = {}
    for name in [name for name in table if name != unit]:
        cells, stamps = table[name], None
        if cells.dtype.kind == "M":
            stamps = cells
        elif cells.dtype.kind in "if" and (name == time or plays(name, "time")):
            stamps = _from_numbers(cells, info.notes)
        elif pd.api.types.infer_dtype(cells) == "string":
            clock = to_clock(cells)
            # 10.03.04 is a date, unless the table has one already or calls this its time.
            if clock is None or not (days or plays(name, "clock")):
                stamps = to_stamps(cells, order, info.notes)
            if stamps is None and clock is not None:
                clocks[name] = clock
        if stamps is not None:
            table[name] = stamps
            if stamps.dt.tz is None and (stamps.dropna().dt.normalize() == stamps.dropna()).all():
                days.append(name)
    for day, (name, clock) in zip(days, clocks.items(), strict=False):
        kept, gone = (name, day) if name == time else (day, name)
        table[kept] = table[day] + clock
        del table[gone]
        info.notes.append(
            f"Joined the date in {day!r} and the time of day in {name!r} as {kept!r}."
        )
    if not any(dtype.kind == "M" for dtype in table.dtypes):
        for name in [name for name in clocks if name == time or plays(name, "clock")]:
            seconds = clocks[name].dt.total_seconds()
            table[name] = seconds + 86_400 * (seconds.ffill().diff() < -43_200).cumsum()
            info.physical_units[name] = "s"
            info.notes.append(f"Read {name!r} as seconds since the first midnight.")
    for day, hour in zip(days[len(clocks) :], named_for("hour", table.columns), strict=False):
        if table[hour].isin(range(24)).all() and table[day].duplicated().any():
            table[day] += pd.to_timedelta(table[hour], unit="h").dt.as_unit("us")
            info.notes.append(f"Added the hour in {hour!r} to the date in {day!r}.")


def set_zone(table: pd.DataFrame, info: TableInfo, zone: str, unit: Any) -> None:
    """Put all dates in a time zone."""
    try:
        ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise IfonlyError(f"Unknown time zone {zone!r}. Name one like Europe/Berlin.") from error
    dated = [name for name, dtype in table.dtypes.items() if dtype.kind == "M"]
    if not dated:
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


def _from_numbers(cells: pd.Series, notes: list[str]) -> pd.Series | None:
    low, high = cells.min(), cells.max()
    if not cells.count() or re.search(r"(?i)cycle|step", cells.name):
        return None
    for form, first, last in (("%Y%m%d", 19000101, 21001231), ("%Y%m", 190001, 210012)):
        if first <= low <= high <= last and (cells.dropna() % 1 == 0).all():
            stamps = pd.to_datetime(cells.astype("Int64").astype(str), format=form, errors="coerce")
            if stamps.count() == cells.count() and not re.search(r"(?i)week", cells.name):
                notes.append(f"Read {cells.name!r} as dates, with the year first.")
                return stamps.dt.as_unit("us")
    for unit, scale in (("s", 1), ("ms", 1e3)):
        if 1e9 * scale <= low <= high <= 2.5e9 * scale:
            notes.append(f"Read {cells.name!r} as Unix time, in UTC.")
            return pd.to_datetime(cells, unit=unit, utc=True).dt.round("us").dt.as_unit("us")
    first, last = _SPREADSHEET_DAYS
    if not first <= low <= high <= last:
        return None
    if re.search(r"(?i)dat[eu]|^ds$", cells.name):
        notes.append(f"Read {cells.name!r} as a spreadsheet's day numbers.")
        return pd.to_datetime(cells, unit="D", origin="1899-12-30").dt.round("s").dt.as_unit("us")
    notes.append(
        f"{cells.name!r} stays numeric. If it counts a spreadsheet's days, call it 'date'."
    )
    return None
