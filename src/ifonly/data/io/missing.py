"""Numbers that a logger writes where it has no reading, such as -200 or 9999."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, takewhile
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data.names import names_in
from ifonly.data.roles import of_kind
from ifonly.data.table_info import TableInfo
from ifonly.errors import IfonlyError, listing

_NINES = re.compile(r"-?9{3,}(\.(0|9+|25))?|-99\.9+|-?[67]999\.0|-?8{4,}\.0")
_USUAL_CODES = {-999.0, -9999.0}
_REGISTER_ENDS = {32767, -32767, -32768, 65535, 2**31 - 1, -(2**31), 2**32 - 1}
_WEAK_CODES = {-1, -99, -127, -200}  # Quantities reach these too.
_MONEY = re.compile(r"(?i)price|preis|cost|fee|fare|amount|revenue|sales|msrp|[$€£¥]|usd|eur\b")
_SIGNED = re.compile(
    r"(?i)power|leistung|current|torque|balance|profit|offset|delta|position|setpoint|batt"
    r"|(?<![a-z])(net|[km]w|[km]var)(?![a-z])| (w|a|nm)$"
)


def blank_codes(
    table: pd.DataFrame,
    info: TableInfo,
    given: Sequence[float | str] | str | None,
    spared: list[Any],
) -> None:
    """Replace codes with NaN: the `given` ones, or by default those with strong evidence."""
    notes = info.notes
    columns = [name for name in of_kind(table, "iuf") if name not in spared]
    if given is None:
        if blanked := _blank(table, _find(table, columns, info)):
            notes.append(
                f"{blanked}: it looks like a logger's code. "
                "If these are real readings, give --missing none."
            )
        return
    try:
        codes = (
            np.array(names_in(given) if isinstance(given, str) else given, float).ravel().tolist()
        )
    except (TypeError, ValueError) as error:
        raise IfonlyError(f"--missing takes numbers, as in -200,9999, not {given!r}.") from error
    if codes:
        blanked = _blank(table, dict.fromkeys(columns, codes))
        notes.append(f"{blanked or 'No cell holds a code given by --missing'}.")
        found = _find(table, columns, replace(info, codes=[]))
        if others := sorted(set().union(*found.values())):
            notes.append(f"Kept as readings, though they look like codes: {listing(others)}.")


def _blank(table: pd.DataFrame, codes: dict[Any, list[float]]) -> str:
    cells, names, met = 0, [], set()
    for name, own in codes.items():
        # A float32 column holds -999.9 as the nearest float32.
        coded = table[name].isin(np.array(own, np.float32 if table[name].dtype == "f4" else float))
        if coded.any():
            met |= set(table[name][coded].unique())
            table[name] = table[name].mask(coded)
            cells += coded.sum()
            names.append(name)
    shown = " and ".join(f"{code:.7g}" for code in sorted(met))
    return f"Read {shown} as missing in {listing(names, 4)} ({cells:,} in all)" if names else ""


@dataclass(frozen=True)
class _Outlier:
    """A value that could be a code, with the span of the column's other readings."""

    column: Any
    unit: str
    level: float
    count: int
    share: float
    low: float
    high: float
    spacing: float  # usual between neighbouring readings; 0 for a dead or two-valued column
    priced: bool

    @property
    def gap(self) -> float:
        return max(self.low - self.level, self.level - self.high)

    @property
    def is_apart(self) -> bool:
        return not self.spacing or self.gap > 5 * self.spacing

    @property
    def is_code(self) -> bool:
        """By this column alone: a conventional code, far from all readings."""
        level, spread = self.level, self.high - self.low
        if abs(level) >= 1e30:
            return True
        if not self.spacing:
            return _is_conventional(level) and (level < -99 or (level > 9000 and not self.priced))
        if not self.is_apart:
            return False
        if not _is_conventional(level):
            usual = level in _WEAK_CODES and not _SIGNED.search(f"{self.column} {self.unit}")
            impossible = level < -1 < 0 <= self.low and self.share < 0.25
            far = self.gap > 3 * spread and (self.count > 1 or level < -1)
            return usual and (far or impossible)
        far = self.gap > (spread / 4 if self.count > 1 else 2 * spread)
        if level < 0:
            return far or self.low >= 0
        times = 20 if self.priced else 1 if level in _REGISTER_ENDS else 2.5
        return far and level > times * self.high

    def is_unrelated_to(self, other: "_Outlier") -> bool:
        """Whether two columns have no reason to reach the same value."""
        words = [set(re.findall("[a-z]{2,}", str(o.column).lower())) for o in (self, other)]
        if all(o.priced or _SIGNED.search(f"{o.column} {o.unit}") for o in (self, other)):
            return False
        if self.unit and other.unit:
            return self.unit != other.unit
        shared = min(self.high, other.high) - max(self.low, other.low)
        spanned = max(self.high, other.high) - min(self.low, other.low)
        return shared < spanned / 2 and not words[0] & words[1]


def _find(table: pd.DataFrame, columns: list[Any], info: TableInfo) -> dict[Any, list[float]]:
    """Each column's codes: those that it shows itself, and those that the table shows."""
    outliers, ends = [], {}
    for name in columns:
        values = table[name].to_numpy(float, na_value=np.nan)
        ends[name] = np.fmin.reduce(values), np.fmax.reduce(values)
        if any(map(_could_be_code, ends[name])):
            outliers += _outliers(values, name, info.physical_units.get(name, ""))
    known = {each.level for each in outliers if each.is_code}
    apart = [each for each in outliers if each.spacing and each.is_apart and not each.priced]
    for level in {each.level for each in apart} - known:
        alike = [each for each in apart if each.level == level][:50]
        if any(one.is_unrelated_to(other) for one, other in combinations(alike, 2)):
            known.add(level)
    known -= {-1}
    found = {name: list(info.codes) for name in columns}
    for each in outliers:
        shown = each.level in known and each.is_apart and not (each.priced and each.level > 0)
        if each.is_code or shown:
            found[each.column].append(each.level)
    for name in columns:
        for code in [code for code in known | _USUAL_CODES if ends[name][0] < code < ends[name][1]]:
            if _is_heap(table[name].to_numpy(float, na_value=np.nan), code):
                found[name].append(code)
    return {name: codes for name, codes in found.items() if codes}


def _is_heap(values: np.ndarray, code: float) -> bool:
    """Whether a value within the readings' range is far more common than its neighbours."""
    if (count := np.count_nonzero(values == code)) < 5:
        return False
    levels, counts = np.unique(values, return_counts=True)
    place = np.searchsorted(levels, code)
    return count >= 5 * np.delete(counts, place)[max(place - 5, 0) : place + 5].max()


def _outliers(values: np.ndarray, name: Any, unit: str) -> list[_Outlier]:
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    below = list(takewhile(lambda level: level < 0 and _could_be_code(level), levels[:3]))
    above = list(takewhile(lambda level: level > 0 and _could_be_code(level), levels[:-4:-1]))
    rest = levels[len(below) : len(levels) - len(above)]
    low, high = (rest[0], rest[-1]) if len(rest) else (0.0, 0.0)
    spacing = float(np.median(np.diff(rest))) if len(rest) > 1 else 0.0
    nines = len(rest) > 1 and np.mean(np.floor(rest) % 10 == 9) > 0.6
    priced = bool(nines or _MONEY.search(f"{name} {unit}"))
    outliers = []
    # Work outward: a candidate that is not apart joins the readings.
    for level in sorted(map(float, below + above), key=abs):
        count = int(counts[np.searchsorted(levels, level)])
        outliers.append(
            each := _Outlier(
                name, unit, level, count, count / counts.sum(), low, high, spacing, priced
            )
        )
        if not each.is_apart:
            low, high = min(low, level), max(high, level)
    return outliers


def _could_be_code(level: float) -> bool:
    return level == -1 or _is_conventional(level) or (level <= -99 and level % 1 == 0)


def _is_conventional(level: float) -> bool:
    if abs(level) >= 1e30:
        return True
    nines = _NINES.fullmatch(str(level)) or _NINES.fullmatch(str(np.float32(level)))
    return bool(nines) or level in _REGISTER_ENDS
