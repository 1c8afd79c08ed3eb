"""Times that a file holds as numbers: dates, weeks, Unix times, and time since a start."""

import re
from typing import Any

import pandas as pd

from ifonly.data.names import plays, time_unit
from ifonly.data.roles import of_kind
from ifonly.data.table_info import TableInfo
from ifonly.errors import listing

_SPREADSHEET_DAYS = (29_221, 55_153)  # 1980 to 2050
_UNIX_SECONDS = (1e9, 2.5e9)  # 2001 to 2049
_DIGITS = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_ELAPSED = r"(?i)elapsed(.?time)?|(time|rel|relative|test|sim).?(elapsed|time)"
_WEEK = r"(?i:week|woche)|^(?:wk|KW|CW)$"
_HINT = (
    r"(?i)(?<!run)(?<!up)(?<!down)(?<!run_)time|date|stamp|epoch|unix|period|month|yyyy"
    rf"|_at$|_ts$|changed|updated|{_WEEK}"
)


def may_be_dates(cells: pd.Series, wanted: bool) -> bool:
    """Whether a numeric column's name suggests times, or its order does where they are `wanted`."""
    name = str(cells.name)
    if plays(name, "time") or time_unit(name):
        return True
    hinted = wanted or re.search(_HINT, name)
    return bool(hinted) and not plays(name, "unit") and cells.min() >= 190_001 and _rises(cells)


def from_numbers(cells: pd.Series, notes: list[str], hinted: bool = True) -> pd.Series | None:
    """Dates, if the numbers can be nothing else."""
    name, low, high = str(cells.name), cells.min(), cells.max()
    if not cells.count() or not abs(high) < 1e19 or re.search(r"(?i)cycle|step", name):
        return None
    hinted = hinted or bool(re.search(_HINT, name))
    digits = len(str(int(high)))
    counts_time = time_unit(name) and digits < 8
    if (cells.dropna() % 1 == 0).all() and low >= 19 * 10 ** (digits - 2) and not counts_time:
        if digits == 6 and hinted and (weeks := _weeks(cells)) is not None:
            notes.append(f"Read {name!r} as years and weeks, each dated by its Monday.")
            return weeks
        if digits in _DIGITS and high < 2101 * 10 ** (digits - 4) and not re.search(_WEEK, name):
            text = cells.astype("Int64").astype(str)
            stamps = pd.to_datetime(text, format=_DIGITS[digits], errors="coerce")
            if stamps.count() == cells.count() and (hinted or digits > 6):
                notes.append(f"Read {name!r} as dates, with the year first.")
                return stamps.dt.as_unit("us")
    first, last = _UNIX_SECONDS
    first = 6e8 if "stamp" in name.lower() else first
    first = 1e8 if re.search("(?i)unix|epoch|posix", name) else first
    for unit, scale in (("s", 1), ("ms", 1e3), ("us", 1e6), ("ns", 1e9)):
        stated = time_unit(name) in (None, unit)
        if stated and first * scale <= low <= high <= last * scale and (hinted or _ticks(cells)):
            notes.append(f"Read {name!r} as Unix time, in UTC.")
            return pd.to_datetime(cells, unit=unit, utc=True).dt.round("us").dt.as_unit("us")
    first, last = _SPREADSHEET_DAYS
    if not first <= low <= high <= last or counts_time:
        return None
    if re.search(r"(?i)dat[eu]|^ds$", name):
        notes.append(f"Read {name!r} as a spreadsheet's day numbers.")
        return pd.to_datetime(cells, unit="D", origin="1899-12-30").dt.round("s").dt.as_unit("us")
    notes.append(f"{name!r} stays numeric. If it counts a spreadsheet's days, call it 'date'.")
    return None


def join_calendar(table: pd.DataFrame, info: TableInfo) -> None:
    """Add a column of dates, where year, month and day each have their own."""
    numeric = {str(name).lower(): name for name in of_kind(table, "iuf")}
    parts = {part: numeric[part] for part in _CALENDAR if part in numeric}
    if not parts.keys() >= {"year", "month"} or "date" in table or "week" in numeric:
        return
    fields = pd.DataFrame({"day": 1} | {part: table[name] for part, name in parts.items()})
    if not fields["year"].dropna().between(1700, 2200).all():
        return
    stamps = pd.to_datetime(fields, errors="coerce")
    if stamps.count() == len(fields.dropna()) > 0:
        table.insert(0, "date", stamps.dt.as_unit("us"))
        info.time, info.other_times = "date", [*info.other_times, *parts.values()]
        info.notes.append(f"Joined {listing(parts.values())} as 'date'.")


def clock_parts(table: pd.DataFrame) -> tuple[list[Any], pd.Series]:
    """The columns of the hour and any minute and second, and the time of day that they give."""
    parts, seconds = [], pd.Series(0.0, table.index)
    for form, size, most in (("hr|hour", 3600, 24), ("min(ute)?", 60, 59), ("sec(ond)?", 1, 60)):
        named = [name for name in table if re.fullmatch(form, str(name).lower())]
        if not (named and table[named[0]].isin(range(most + 1)).all()):
            break
        parts.append(named[0])
        seconds += size * table[named[0]].astype(float)
    return parts, pd.to_timedelta(seconds, unit="s").dt.as_unit("us")


def elapsed_columns(table: pd.DataFrame) -> list[Any]:
    """The numeric columns that count time, by a name such as "minute" or "time_s" and by rising."""
    numeric = of_kind(table, "iuf")
    named = [name for name in numeric if time_unit(name) or re.fullmatch(_ELAPSED, str(name))]
    return [name for name in named if _rises(table[name])]


def _rises(cells: pd.Series) -> bool:
    """Mostly, as it starts again with each unit. A file may also have its newest row first."""
    moves = cells.diff().dropna()
    moves = moves[moves != 0]
    return len(moves) > 0 and max((moves > 0).mean(), (moves < 0).mean()) >= 0.8


def _ticks(cells: pd.Series) -> bool:
    """Whether the steps are mostly equal, as a clock's are and a meter's are not."""
    moves = cells.drop_duplicates().diff().dropna()
    return bool(((moves / moves.median() - 1).abs() < 0.01).mean() > 0.8)


def _weeks(cells: pd.Series) -> pd.Series | None:
    years, weeks = divmod(cells, 100)
    named = re.search(_WEEK, str(cells.name)) or weeks.max() > 12
    return mondays(years, weeks) if named and years.max() <= 2100 else None


def mondays(years: pd.Series, weeks: pd.Series) -> pd.Series | None:
    """The first days of ISO weeks. Where a year has more weeks than ISO's, they simply run on."""
    if not weeks.dropna().between(1, 53).all():
        return None
    fourth = pd.to_datetime(pd.DataFrame({"year": years, "month": 1, "day": 4}))
    days = fourth + pd.to_timedelta(7 * (weeks - 1) - fourth.dt.day_of_week, unit="D")
    fits = (days + pd.Timedelta(days=3)).dt.year == years
    if not fits[years.notna()].all():  # a retailer's calendar
        span = range(int(years.min()), int(years.max()) + 1)
        lengths = weeks.groupby(years).max().reindex(span).fillna(0).clip(52)
        since = years.map(lengths.cumsum() - lengths) + weeks
        days = days.min() + pd.to_timedelta(7 * (since - since.min()), unit="D")
    return days.dt.as_unit("us")
