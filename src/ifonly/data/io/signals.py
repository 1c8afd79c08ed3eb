"""Sampled signals: their rates, their times in seconds, and going down to a lower rate."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from ifonly.errors import IfonlyError, listing

SampleRate = float | Mapping[str, float]
"""One rate in hertz, or a rate for each pattern of file names."""

_PER_SECOND = {"s": 1, "sec": 1, "ms": 1e3, "us": 1e6, "µs": 1e6}
_MOST_THINNING = 1000
_MOST_STATES = 12


def hertz(text: object) -> float | None:
    """The number in a rate such as "12kHz"; None for anything else."""
    rate = re.fullmatch(r"(?i)(\d+\.?\d*|\.\d+) ?(k?)hz", str(text).strip())
    return float(rate[1]) * (1000 if rate[2] else 1) if rate else None


def rates_of(stated: dict[str, float | None], given: SampleRate | None) -> dict[str, float]:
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


def odd_one(lengths: dict[str, int]) -> str | None:
    """The record whose length hints at another rate, which would pass for another machine."""
    usual = np.median(list(lengths.values()))
    odd = max(lengths, key=lambda file: abs(np.log(lengths[file] / usual)))
    return None if 2 / 3 < lengths[odd] / usual < 3 / 2 else odd


def shared_rate_note(odd: str | None = None) -> str:
    """For files that state no sample rates."""
    doubt = f" {odd!r} is far from the others' length, so check its rate." if odd else ""
    return (
        f"The files do not state their sample rates, and were read as sharing one.{doubt} "
        f"Where one differs, write --sample-rate HZ,{odd or 'NAME'}=HZ."
    )


def add_seconds(
    table: pd.DataFrame, unit: Any, time: str | None, rates: dict[str, float], given: bool
) -> pd.Series | None:
    """Add the column "time" to a signal that has rates and no times. Gives each row's rate."""
    table.attrs.pop("sample_rate", None)
    if not rates:
        return None
    if "time" in table or "time" in table.attrs or (time or "time").strip().lower() != "time":
        if given:
            raise IfonlyError("The table has its own times. Leave out --sample-rate.")
        return None
    slowest = min(rates.values())
    mixed = slowest < max(rates.values())
    by_row = table["file"].map(rates) if mixed else pd.Series(slowest, table.index)
    count = np.arange(len(table)) if unit is None else table.groupby(unit).cumcount()
    table.insert(0, "time", count / by_row)
    table.attrs["physical_units"]["time"] = "s"
    table.attrs.update(time="time", sample_rate=slowest)
    return by_row


def to_seconds(table: pd.DataFrame, time: Any) -> bool:
    """Whether the times are in seconds, once any fraction of a second is converted."""
    stated = table.attrs["physical_units"].get(time)
    if stated not in _PER_SECOND or table[time].dtype.kind not in "iuf":
        return False
    if _PER_SECOND[stated] != 1:
        table[time] = table[time] / _PER_SECOND[stated]
        table.attrs["notes"].append(f"Converted {time!r} from {stated} to seconds.")
    table.attrs["physical_units"][time] = "s"
    return True


def decimate(table: pd.DataFrame, unit: Any, rates: pd.Series, wanted: float) -> pd.DataFrame:
    """Bring each record down to `wanted` hertz, filtering out what would otherwise alias."""
    from scipy.signal import resample_poly

    if not rates.max() / _MOST_THINNING <= wanted <= rates.min():
        raise IfonlyError(
            f"Cannot resample to {wanted:g} Hz. Give a rate from "
            f"{rates.max() / _MOST_THINNING:g} to {rates.min():g} Hz, or a span such as 1s."
        )
    readings = [name for name in table if name not in (unit, "time") and is_continuous(table[name])]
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
    result = pd.concat(parts, ignore_index=True)
    result.attrs = table.attrs | {"sample_rate": wanted}
    faster = table[rates > wanted]
    which = listing(faster["file"].unique()) if "file" in table else "the signal"
    result.attrs["notes"].append(
        f"Brought {which} down to {wanted:g} Hz, after filtering out what lay above "
        f"{wanted / 2:g} Hz."
    )
    return result


def is_continuous(cells: pd.Series) -> bool:
    """Whether these are readings, and not text or states such as on and off."""
    if cells.dtype.kind not in "iuf":
        return False
    return bool((cells.dropna() % 1 != 0).any()) or cells.nunique() > _MOST_STATES
