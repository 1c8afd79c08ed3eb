"""Dates and times of day from text, in the forms that loggers and spreadsheets write."""

import re
from datetime import timedelta, timezone
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ifonly.data.io.time_numbers import mondays
from ifonly.data.names import plays
from ifonly.errors import IfonlyError, listing
from ifonly.text import counted

DateOrder = Literal["day-first", "month-first", "year-first"]

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_WEEKDAY = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = rf"(?P<a>\d{{1,4}}|{_MONTH})[-/. ]+(?P<b>\d\d?|{_MONTH})[-/., ]+(?P<c>\d{{1,4}})"
_CLOCK = (
    r"(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?:[.,:](?P<part>\d{1,9}))?)?"
    "[ \u202f]?(?:(?P<half>[ap])\\.?m\\.?)?"
)
_OFFSET = r"(?P<zone>(?:utc|gmt)? ?[+-]\d\d?(?::?\d\d)?|z|utc|gmt)?"
_AFTER_DAY = rf"[T_, -]+{_CLOCK} ?\(?{_OFFSET} ?[(\[]?(?P<place>[a-z]{{3,5}}|\w+/\w+)?[)\]]?"
# A zone's winter and summer names, and a place whose clocks change between them.
_ZONES = {
    "Europe/Berlin": {"CET": 60, "CEST": 120, "MEZ": 60, "MESZ": 120},
    "Europe/London": {"GMT": 0, "BST": 60},
    "Europe/Lisbon": {"WET": 0, "WEST": 60},
    "Europe/Athens": {"EET": 120, "EEST": 180},
    "America/New_York": {"EST": -300, "EDT": -240},
    "America/Chicago": {"CST": -360, "CDT": -300},
    "America/Denver": {"MST": -420, "MDT": -360},
    "America/Los_Angeles": {"PST": -480, "PDT": -420},
    "Australia/Sydney": {"AEST": 600, "AEDT": 660},
}
_NAMED_OFFSETS = {name: east for names in _ZONES.values() for name, east in names.items()}
_SHARED_NAMES = {"CST", "BST", "PST"}  # China, Bangladesh and the Philippines use them too.
# pandas' guess_datetime_format knows no two-digit year, and would settle an ambiguous order.
_FORMS: dict[DateOrder, list[str]] = {
    "day-first": ["%d %m %Y", "%d %m %y", "%d %b %Y", "%d %b %y"],
    "month-first": ["%m %d %Y", "%m %d %y", "%b %d %Y", "%b %d %y"],
    "year-first": ["%Y %m %d", "%y %m %d", "%Y %b %d", "%y %b %d"],
}
_RESPELLINGS = [
    (f"^{_WEEKDAY}", ""),
    ("([a-z]{3})[a-z]+", r"\1"),
    (r"^([12]\d{3})(\d\d)(\d\d)$", r"\1 \2 \3"),
    (r"^([12]\d{3})[-/](\d\d?)$", r"\1 \2 1"),  # A month alone stands for its first day.
    (r"^(\d\d?/|[a-z]{3}[- ])([12]\d{3})$", r"\2 \1 1"),
    ("[-/., ]+", " "),
]
_WHOLE_RESPELLINGS = [
    (r"^(\d{4})-?(\d\d)-?(\d\d)[T_ ](\d\d)(\d\d)(\d\d)", r"\1-\2-\3 \4:\5:\6"),
    (r"^(\w{3} \w{3} +\d+) ([\d:]{8}(?: [A-Z]+)?) (\d{4})$", r"\1 \3 \2"),  # as Unix's date prints
]
_PERIOD = r"([12]\d{3})[-/ ]?([WQwq])(\d\d?)"
_LOOKS_DATED = re.compile(
    rf"(?i)\d{{4}}[-/ ]?[WQ]\d|\d+[-/:]\d+|\d{{8}}[ T]\d|{_MONTH}[-. ]+\d|{_WEEKDAY}{_DAY}"
)


class AmbiguousDates(IfonlyError):
    """A file's dates fit several orders. Other files of its kind may tell which."""


def looks_dated(cell: str) -> bool:
    """Whether a cell is a date or a time of day, by a quick and lenient test."""
    return len(cell) < 60 and bool(_LOOKS_DATED.match(cell))


def to_stamps(cells: pd.Series, order: DateOrder | None, notes: list[str]) -> pd.Series | None:
    """A column of text as datetimes, or None if it is something else."""
    sample = cells.dropna().head(200)
    if len(sample) and sample.str.fullmatch(_PERIOD).all():
        return _periods(cells)
    if "week" in str(cells.name).lower() and sample.str.fullmatch(r"\d{4}[-/]\d\d?").all():
        return _periods(cells.str.replace("[-/]", "W", regex=True)) if len(sample) else None
    if len(sample) and sample.str.fullmatch(rf"(?i){_MONTH}[- ]\d\d").all():
        return _months(cells)
    for form, plain in _WHOLE_RESPELLINGS:
        if len(sample) and sample.str.match(form).all():
            cells = cells.str.replace(form, plain, regex=True)
            sample = cells.dropna().head(200)
    if 2 * sum(map(looks_dated, sample)) <= len(sample):
        return None
    try:
        iso = pa.array(cells, pa.large_string()).cast(pa.timestamp("us"))
        return pd.Series(iso.to_numpy(zero_copy_only=False), cells.index)
    except pa.ArrowInvalid:
        day_texts, clock_texts = _halves(cells)
    # Dates recur all day and clock times every day, so only the distinct ones are parsed.
    day_codes, distinct = pd.factorize(day_texts)
    days = _parse_days(pd.Series(distinct, name=cells.name), order)
    if days is None:
        return None
    clock_codes, distinct = pd.factorize(clock_texts)
    clocks = _parts(pd.Series(distinct).replace("", " 00:00"), _AFTER_DAY)
    local = (
        days.reindex(day_codes).to_numpy() + _since_midnight(clocks).reindex(clock_codes).to_numpy()
    )
    stamps = pd.Series(local, cells.index, name=cells.name)
    places = clocks["place"].where(clocks["place"] != "", clocks["zone"]).str.upper()
    named = set(places) - {""}
    # One name throughout that is unknown, or has several meanings, leaves the local clock as it is.
    known = named <= _NAMED_OFFSETS.keys() and not (len(named) == 1 and named <= _SHARED_NAMES)
    if (clocks["zone"] != "").any() or (named and known) or len(named) > 1:
        minutes = _offsets(clocks["zone"]).fillna(places.map(_NAMED_OFFSETS).astype(float))
        zone = next((zone for zone, names in _ZONES.items() if named <= names.keys()), None)
        stamps = _zoned(stamps, minutes.reindex(clock_codes).to_numpy(), zone, notes)
    if 2 * len(lost := cells[stamps.isna() & cells.notna()]) > cells.count():
        if not plays(cells.name, "time"):
            return None
        raise IfonlyError(
            f"Cannot read the time in {lost.iloc[0]!r}, in {cells.name!r}. "
            "Write it as in 2024-03-13 14:30:00."
        )
    if len(lost):
        notes.append(
            f"{cells.name!r} has {counted(len(lost), 'cell')} with no date, read as missing: "
            f"{listing(lost.unique(), 3)}."
        )
    return stamps


def to_clock(cells: pd.Series) -> pd.Series | None:
    """A column of times of day as time since midnight, or None if it is something else."""
    for sample in (cells.dropna().head(200), cells):
        codes, distinct = pd.factorize(sample)
        clock = _since_midnight(_parts(pd.Series(distinct), _CLOCK)).reindex(codes)
        if clock.count() <= 0.9 * sample.count():
            return None
    return clock.set_axis(cells.index)


def to_duration(cells: pd.Series) -> pd.Series | None:
    """Texts such as "36:00:00" and "1 days 12:00:00" as spans, or None for anything else."""
    form = r"(\d+ days?,? )?\d+:\d\d:\d\d(\.\d+)?"
    for sample in (cells.head(200), cells):
        if not (sample.count() and sample.dropna().str.fullmatch(form).all()):
            return None
    return pd.to_timedelta(cells.str.replace(",", ""), errors="coerce")


def _periods(cells: pd.Series) -> pd.Series | None:
    """Weeks such as 2023-W51 and quarters such as 2023Q4, each by its first day."""
    parts = cells.str.extract(f"^{_PERIOD}$")
    years, numbers = parts[0].astype(float), parts[2].astype(float)
    if parts[0].count() < cells.count():
        return None
    if (parts[1].dropna().str.upper() == "W").all():
        return mondays(years, numbers)
    fields = pd.DataFrame({"year": years, "month": 3 * numbers - 2, "day": 1})
    return pd.to_datetime(fields).dt.as_unit("us") if numbers.dropna().between(1, 4).all() else None


def _months(cells: pd.Series) -> pd.Series | None:
    """Months as spreadsheets show them, such as Mar-24, unless they run on as days would."""
    months = pd.to_datetime(cells.str[:3] + cells.str[-2:], format="%b%y", errors="coerce")
    steps = months.drop_duplicates().sort_values().diff().dt.days
    fits = months.count() == cells.count() and steps.median() <= 92
    leaps = months.drop_duplicates().diff().dt.days.abs().median() > 92
    return months.dt.as_unit("us") if fits and not leaps else None


def _halves(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Each text's date, and what follows it."""
    array = pa.array(cells, pa.large_string()).cast(pa.large_binary())
    cuts = pc.find_substring_regex(array, r"\d[T_, -]+\d\d?[:.]\d\d").fill_null(-1).to_numpy()
    day, rest = array, pc.binary_slice(array, 0, 0)
    for cut in np.unique(cuts[(cuts >= 0) & (cuts < 40)]) + 1:
        day = pc.if_else(cuts + 1 == cut, pc.binary_slice(array, 0, cut), day)
        rest = pc.if_else(cuts + 1 == cut, pc.binary_slice(array, cut, 2**31), rest)
    return day.cast(pa.large_string()).to_pandas(), rest.cast(pa.large_string()).to_pandas()


def _parts(texts: pd.Series, pattern: str) -> pd.DataFrame:
    """The pattern's groups, "" where one is idle, for the texts that match."""
    found = pc.extract_regex(pa.array(texts, pa.large_string()), f"(?i)^{pattern}$")
    groups = zip(found.type, found.flatten(), strict=True)
    return pd.DataFrame({field.name: part.to_pandas() for field, part in groups}).dropna()


def _parse_days(texts: pd.Series, order: DateOrder | None) -> pd.Series | None:
    """Dates in the one order that fits them all, or None if most texts fit no order."""
    spelt = texts.str.lower()
    for form, plain in _RESPELLINGS:
        spelt = spelt.str.replace(form, plain, regex=True)
    parts = _parts(spelt, _DAY)
    readings = {each: _days(spelt[parts.index], forms) for each, forms in _FORMS.items()}
    short = (parts["a"].str.len() <= 2).all() and (parts["c"].str.len() <= 2).all()
    if short and order != "year-first" and parts["a"].nunique() >= parts["c"].nunique():
        del readings["year-first"]  # A year changes less often than a day.
    best = max(readings, key=lambda each: readings[each].count())
    if readings[best].count() <= len(parts) / 2:
        return None
    fitting = [each for each, days in readings.items() if not days.hasnans]
    numbered = (parts["a"] + parts["b"]).str.isdecimal().any()
    open_order = numbered and not (parts["a"].str.len() == 4).all()
    if order is not None and (order in fitting or (order in readings and open_order)):
        fitting = [order]
    days = readings[fitting[0] if fitting else best]
    if days.hasnans:
        raise IfonlyError(
            f"{texts[days.isna().idxmax()]!r} in {texts.name!r} is no date in the order "
            f"{'given by --dates' if order else 'of the other rows'}. Use one order throughout."
        )
    for other in fitting[1:]:
        if (differ := readings[other] != days).any():
            raise AmbiguousDates(
                f"Dates in {texts.name!r}, such as {texts[differ.idxmax()]!r}, read both "
                f"{fitting[0]} and {other}. Give --dates {fitting[0]} or --dates {other} "
                f"(in Python, dates={fitting[0]!r})."
            )
    return days


def _days(texts: pd.Series, forms: list[str]) -> pd.Series:
    """Each text in the first of these forms that fits it, or NaT."""
    days = pd.Series(pd.NaT, texts.index, "M8[us]")
    for form in forms:
        days = days.fillna(pd.to_datetime(texts, format=form, errors="coerce").dt.as_unit("us"))
    return days.where(days.dt.year.between(1000, 2999))


def _since_midnight(parts: pd.DataFrame) -> pd.Series:
    """Loggers write 24:00 and leap seconds, which are no times of day to pandas."""
    hour, minute, second = (("0" + parts[p]).astype(int) for p in ("hour", "minute", "second"))
    half = parts["half"].str.lower()
    fits = (hour <= np.where(half == "", 24, 12)) & (minute < 60) & (second <= 60)
    hour = hour.where(half == "", hour % 12 + 12 * (half == "p"))
    micros = parts["part"].str.pad(6, "right", "0").str[:6].astype(int)
    micros += ((hour * 60 + minute) * 60 + second) * 10**6
    return micros.astype("timedelta64[us]").where(fits)


def _offsets(zones: pd.Series) -> pd.Series:
    """Minutes east of UTC, or NaN where no zone is given."""
    digits = zones.str.replace(r"\D", "", regex=True)
    digits = digits.where(digits.str.len() % 2 == 0, "0" + digits)
    digits = digits.str.pad(4, "right", "0").astype(int)
    minutes = (digits // 100 * 60 + digits % 100) * np.where(zones.str.contains("-"), -1, 1)
    return minutes.where((zones != "") & (minutes.abs() < 24 * 60))


def _zoned(local: pd.Series, minutes: np.ndarray, zone: str | None, notes: list[str]) -> pd.Series:
    offsets = np.unique(minutes[local.notna()])
    if np.isnan(offsets).any():
        raise IfonlyError(f"Only some times in {local.name!r} have a UTC offset. Give each one.")
    instants = (local - pd.to_timedelta(minutes, unit="min").as_unit("us")).dt.tz_localize("UTC")
    if len(offsets) == 1:
        return instants.dt.tz_convert(timezone(timedelta(minutes=int(offsets[0]))))
    if zone and instants.dt.tz_convert(zone).dt.tz_localize(None).equals(local):
        return instants.dt.tz_convert(zone)
    notes.append(f"{local.name!r} has several UTC offsets, so it is in UTC; see --timezone.")
    return instants
