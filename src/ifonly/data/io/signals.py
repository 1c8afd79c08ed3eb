"""Sampled signals: their rates, their times in seconds, and going down to a lower rate."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data.io.aggregates import is_continuous, turn_of
from ifonly.data.names import pairs_in
from ifonly.data.table_info import Contents, TableInfo
from ifonly.errors import IfonlyError, listing

Rates = float | Mapping[str, float]
"""One rate in hertz, or a rate for each pattern of file names."""

_PER_SECOND = {"s": 1, "sec": 1, "ms": 1e3, "us": 1e6, "µs": 1e6}
_MOST_THINNING = 1000


def hertz(text: object) -> float | None:
    """The number in a rate such as "12kHz"; None for anything else."""
    rate = re.fullmatch(r"(?i)(\d+\.?\d*|\.\d+) ?(k?)hz", str(text).strip())
    return float(rate[1]) * (1000 if rate[2] else 1) if rate else None


def parse_rates(given: Rates | str | None) -> Rates | None:
    """Rates that may be text, such as "12kHz,Normal*=48000"."""
    if not isinstance(given, str):
        return given
    parts = pairs_in(given)
    try:
        rates = {name or "*": hertz(rate) or float(rate) for name, rate in parts}
    except ValueError:
        rates = {}
    if not rates or len(rates) < len(parts):
        raise IfonlyError(
            f"--sample-rate is {given!r}. Give hertz, as in 12000, or with other "
            "rates for some files, as in 12000,Normal_0=48000."
        )
    return rates if "=" in given else rates["*"]


def file_rates(
    files: dict[str, Contents], given: Rates | None, info: TableInfo
) -> dict[str, float]:
    """Each file's rate, if any. Where several files state none, `info` takes the doubt."""
    stated = {file: own.sample_rate for file, (_, own) in files.items()}
    rates = _rates_of(stated, given)
    unstated = len(files) > 1 and not any(stated.values()) and not isinstance(given, Mapping)
    if unstated and info.recording:
        # A record's length can hint at another rate, which would pass for another machine.
        lengths = pd.Series({file: len(table) for file, (table, _) in files.items()})
        away = np.log(lengths / lengths.median()).abs()
        info.rate_in_doubt = away.idxmax() if away.max() >= np.log(3 / 2) else None
    if unstated and (rates or info.recording):
        info.notes.append(shared_rate_note(info.rate_in_doubt))
    return rates


def _rates_of(stated: dict[str, float | None], given: Rates | None) -> dict[str, float]:
    """Each file's rate: that of the first pattern that fits its name, or else its own."""
    patterns = given if isinstance(given, Mapping) else {} if given is None else {"*": given}
    unused, rates = dict.fromkeys(patterns), {}
    for file, rate in stated.items():
        for pattern in sorted(patterns, key=lambda pattern: pattern == "*"):
            if pattern == file or fnmatchcase(file.casefold(), pattern.casefold()):
                rate = patterns[pattern]
                unused.pop(pattern, None)
                break
        if rate is not None:
            if not 0 < rate < np.inf:
                raise IfonlyError(f"The sample rate is {rate}. Give it in hertz, above 0.")
            rates[file] = float(rate)
    if len(stated) > 1 and (wrong := [pattern for pattern in unused if pattern != "*"]):
        raise IfonlyError(f"--sample-rate names {listing(wrong)}. Choose from {listing(stated)}.")
    if (rates or patterns) and (lacking := [file for file in stated if file not in rates]):
        raise IfonlyError(
            f"The sample rate of {listing(lacking)} is not known. Give it as "
            f"--sample-rate {lacking[0]}=HZ."
        )
    return rates


def shared_rate_note(odd: str | None = None) -> str:
    """For files that state no sample rates."""
    doubt = f" {odd!r} is far from the others' length, so check its rate." if odd else ""
    return (
        f"The files do not state their sample rates, and were read as sharing one.{doubt} "
        f"Where one differs, write --sample-rate HZ,{odd or 'NAME'}=HZ."
    )


def add_seconds(
    table: pd.DataFrame,
    info: TableInfo,
    unit: Any,
    time: str | None,
    rates: dict[str, float],
    given: bool,
) -> pd.Series | None:
    """Add the column "time" to a signal that has rates and no times. Gives each row's rate."""
    info.sample_rate = None
    if not rates:
        return None
    if "time" in table or info.time or (time or "time").strip().lower() != "time":
        if given:
            raise IfonlyError("The table has its own times. Leave out --sample-rate.")
        return None
    slowest = min(rates.values())
    mixed = slowest < max(rates.values())
    by_row = table["file"].map(rates) if mixed else pd.Series(slowest, table.index)
    count = np.arange(len(table)) if unit is None else table.groupby(unit).cumcount()
    table.insert(0, "time", count / by_row)
    info.physical_units["time"] = "s"
    info.time, info.sample_rate = "time", slowest
    return by_row


def to_seconds(table: pd.DataFrame, info: TableInfo, time: Any) -> bool:
    """Whether the times are in seconds, once any fraction of a second is converted."""
    stated = info.physical_units.get(time)
    if stated not in _PER_SECOND or table[time].dtype.kind not in "iuf":
        return False
    if _PER_SECOND[stated] != 1:
        table[time] = table[time] / _PER_SECOND[stated]
        info.notes.append(f"Converted {time!r} from {stated} to seconds.")
    info.physical_units[time] = "s"
    return True


def decimate(
    table: pd.DataFrame, info: TableInfo, unit: Any, rates: pd.Series, wanted: float
) -> pd.DataFrame:
    """Bring each record down to `wanted` hertz, filtering out what would otherwise alias."""
    from scipy.signal import resample_poly

    if not rates.max() / _MOST_THINNING <= wanted <= rates.min():
        raise IfonlyError(
            f"Cannot resample to {wanted:g} Hz. Give a rate from "
            f"{rates.max() / _MOST_THINNING:g} to {rates.min():g} Hz, or a span such as 1s."
        )
    readings = [name for name in table if name not in (unit, "time") and is_continuous(table[name])]
    turns = {name: turn_of(table[name], info.physical_units.get(name, "")) for name in readings}
    readings = [name for name in readings if turns[name] is None]  # A filter cannot wrap.
    parts = []
    keys = [rates] if unit is None else [rates, unit]
    for (rate, *_), record in table.groupby(keys, sort=False):
        if rate != wanted:
            up, down = Fraction(wanted / rate).limit_denominator(10**4).as_integer_ratio()
            values = record[readings].to_numpy(float)
            values = resample_poly(values, up, down, window=("kaiser", 10), padtype="edge")
            places = np.arange(len(values))
            record = record.iloc[places * down // up].assign(time=places / wanted)
            record[readings] = values
        parts.append(record)
    info.sample_rate = wanted
    faster = table[rates > wanted]
    which = listing(faster["file"].unique()) if "file" in table else "the signal"
    info.notes.append(
        f"Brought {which} down to {wanted:g} Hz, after filtering out what lay above "
        f"{wanted / 2:g} Hz."
    )
    return pd.concat(parts, ignore_index=True)
