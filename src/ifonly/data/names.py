"""What a column's name tells: its physical unit, and the part that it plays."""

import csv
import re
from collections.abc import Iterable
from typing import Any, Literal

_SYMBOL = (
    r"(?:[GMkhdcmµμun]?(?:m|g|s|A|V|W|Wh|VA|var|Hz|Pa|bar[ag]?|N|Nm|J|l|Ω|ohms?|mol|Ah)"
    r"|[mµμ]?T|[CFK]|h|hr|min|sec|d|days?|rpm|psi[ag]?|pps|ppm|ppb|pH|deg ?[CFK]?|rad|dBA?"
    r"|mmHg|inHg|atm|ft|in|lb[mfs]?|gal|gpm|cfm|mph|kph|hp|lux|volts?|amps?|rms|pk|pcs|pu|1"
    r"|USD|EUR|GBP|[$€£¥]|[°º%‰℃℉]\w*)(?:\^?-?[1-4]|[²³])?"
)
_UNIT = re.compile(rf"(?!1$|in$|min$){_SYMBOL}(?:[ /*·.]{_SYMBOL}){{0,4}}", re.IGNORECASE)
_BRACKETED = re.compile(r"(.*\S)\s*(?:[(（]([^()]+)[)）]|[\[［]([^\[\]]*\D)[\]］])")

Role = Literal[
    "unit",
    "place",
    "time",
    "count",
    "clock",
    "hour",
    "tag",
    "value",
    "quality",
    "label",
    "target",
    "control",
    "remark",
]
_MACHINE = "engine|machine|asset|device|turbine|pump|motor|store|sku|item|product|series|unit"
_ROLES: dict[Role, str] = {
    "unit": rf"(unique)?id|({_MACHINE})(id|no|nr|number|name)?",
    "time": r"(date)?time(stamp|string|utc|inseconds|incycles)?|date|datum|zeit|ds|t"
    r"|cycles?|week|step|ts|stamp|zeitstempel|yearweek|(unix|posix|epoch)(time(stamp)?)?",
    "place": r"(line|site|station|shop|plant|serial|well|meter|customer|article|vehicle|truck|rig"
    r"|tower|mast|room|building|compressor|fan|cell|robot|equipment|location|anlage|maschine|linie)"
    r"(id|no|nr|number|name|code)?",
    "count": r"year|jahr|month|monat|quarter|period|(sample|frame|scan|tick)(no|nr|number|index)?",
    "clock": r"time|uhrzeit|zeit|heure|hora",
    "hour": r"hr|hour",
    "tag": r"(tag|var|variable|signal|sensor|channel|point|parameter|metric|node|field"
    r"|entity|topic|datapoint|messstelle)(name|id)?",
    "value": r"(var|tag)?value|val|reading|wert",
    "quality": r"quality|status",
    "label": r"label|class|(is)?(fault|failure|failed|anomaly|alarm)(type)?|condition|health"
    r"|state|changepoint",
    "target": r"y|target|sales|demand|qty|quantity|(units)?sold|units|cnt|count|(log)?move|.*power",
    "remark": r"(comment|note|remark|bemerkung|kommentar|description|event)s?|(unnamed|column)?\d*",
    "control": r"control|discount|price|promo(tion)?|deal|setpoint",
}


_TIME_UNITS = {
    "ns": "ns|nanos|nanoseconds?",
    "us": "[uµμ]s|micros|microseconds?",
    "ms": "ms|msec|millis|milliseconds?",
    "s": "s|secs?|seconds?",
    "min": "mins?|minutes?",
    "h": "h|hrs?|hours?",
    "D": "d|days?",
}
_ELAPSED = r"(?:(?:elapsed|rel|relative|unix|epoch|sim|test)? ?(?:time ?stamp|time|zeit)?|ts?)"
COUNTED_TIMES = {"step", "cycle", "row", "sample"}
COUNTED_TIMES |= {"second", "minute", "hour", "day", "week", "month"}
"""Names of a time column that also serve as the unit of a duration, as in "3 cycles"."""


def time_unit(name: object) -> str | None:
    """The unit that a name such as "time_s", "elapsedMs" or "minute" gives a time, or None."""
    text = re.sub(r"[\W_]+", " ", re.sub("(?<=[a-z])(?=[A-Z])", " ", str(name))).strip().lower()
    if text == "t min" or re.match(r"T[\W_]", str(name)):  # temperatures
        return None
    for unit, words in _TIME_UNITS.items():
        alone = len(text) > 2 and text != "min" and re.fullmatch(words, text)
        if alone or re.fullmatch(rf"{_ELAPSED} (?:in )?(?:{words})", text):
            return unit
    return None


def is_unit(text: str) -> bool:
    """Whether text is a physical unit, such as "m/s" or "[kW]"."""
    return bool(_UNIT.fullmatch(text.strip("[]() ")))


def split_unit(header: str) -> tuple[str, str]:
    """Parts "Speed (m/s)" into name and unit, and leaves "Pressure (inlet)" whole."""
    match = _BRACKETED.fullmatch(header)
    if match and (match[3] or is_unit(match[2])):
        return match[1], (match[3] or match[2]).strip()
    return header, ""


def plays(name: object, role: Role) -> bool:
    """Whether a column's name is a usual one for a role."""
    # A capital T is a temperature.
    return name != "T" and bool(re.fullmatch(_ROLES[role], re.sub(r"[\W_]", "", str(name).lower())))


def named_for(role: Role, columns: Iterable[Any]) -> list[Any]:
    """The columns whose names are usual for a role."""
    return [name for name in columns if plays(name, role)]


def names_in(text: str) -> list[str]:
    """Names separated by commas, one of which may be quoted; none for 'none'."""
    if text.lower() == "none":
        return []
    return next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True), [])


def pairs_in(text: str) -> list[tuple[str, str]]:
    """The names and values in "a=1,b=2". A value that stands alone has the name ""."""
    return [(name, value) for name, _, value in (part.rpartition("=") for part in names_in(text))]


def one_or_many(names: str | Iterable[Any]) -> list[Any]:
    """Names as a list, where one may be given alone."""
    return [names] if isinstance(names, str) else list(names)


def natural_order(name: str) -> tuple[str, str]:
    """A key by which "day 9" comes before "day 10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name
