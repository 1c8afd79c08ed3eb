"""Numbers that a logger writes where it has no reading, such as -200 or 9999."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data.names import names_in
from ifonly.data.table_info import TableInfo
from ifonly.errors import IfonlyError, listing

_NINES = re.compile(r"-?9{3,}(\.(0|9+|25))?|-99\.(0|9+)")
_USUAL_CODES = {-999.0, -9999.0}
_REGISTER_ENDS = {32767, -32767, -32768, 65535, 2**31 - 1, -(2**31), 2**32 - 1}


def blank_codes(
    table: pd.DataFrame,
    info: TableInfo,
    given: Sequence[float | str] | str | None,
    spared: list[Any],
) -> None:
    """Replace codes with NaN: the `given` ones, or by default those that stand far apart."""
    notes = info.notes
    numeric = [name for name, dtype in table.dtypes.items() if dtype.kind in "iuf"]
    columns = [name for name in numeric if name not in spared]
    if given is None:
        if blanked := _blank(table, _find(table, columns)):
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
        if others := sorted(set().union(*_find(table, columns).values())):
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


def _find(table: pd.DataFrame, columns: list[Any]) -> dict[Any, list[float]]:
    """Each column's codes. One that is plain in any column needs less proof in the others."""
    found: dict[Any, list[float]] = {}
    known: set[float] = set()
    for _ in range(2):
        for name in columns:
            values = table[name].to_numpy(float, na_value=np.nan)
            ends = (np.fmin.reduce(values), np.fmax.reduce(values))
            heaps = [code for code in known | _USUAL_CODES if _is_heap(values, code, *ends)]
            outer = _outer_codes(values, known) if any(map(_could_be_code, ends)) else []
            found[name] = heaps + outer
        if not (known := set().union(*found.values()) - {-1}):
            break
    return found


def _is_heap(values: np.ndarray, code: float, low: float, high: float) -> bool:
    """Whether a value within the readings' range is far more common than its neighbours."""
    if not low < code < high or (count := np.count_nonzero(values == code)) < 5:
        return False
    levels, counts = np.unique(values, return_counts=True)
    place = np.searchsorted(levels, code)
    return count >= 5 * np.delete(counts, place)[max(place - 5, 0) : place + 5].max()


def _outer_codes(values: np.ndarray, known: set[float]) -> list[float]:
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    below = list(takewhile(lambda level: level < 0 and _could_be_code(level), levels[:3]))
    above = list(takewhile(lambda level: level > 0 and _could_be_code(level), levels[:-4:-1]))
    rest = levels[len(below) : len(levels) - len(above)]
    readings = [*rest[:1], *rest[-1:]]
    spacing = np.median(np.diff(rest)) if len(rest) > 1 else 0
    codes = []
    # Work outward: a candidate that turns out to be a reading joins the others.
    for level in sorted(map(float, below + above), key=abs):
        count = counts[np.searchsorted(levels, level)]
        if abs(level) >= 1e30 or _stands_apart(level, count, readings, spacing, level in known):
            codes.append(level)
        else:
            readings.append(level)
    return codes


def _stands_apart(
    level: float, count: int, readings: list[float], spacing: float, known: bool
) -> bool:
    """`readings` holds at least the lowest and highest; `spacing` is usual between neighbours."""
    if not spacing:  # A dead or two-valued column shows no spread to compare with.
        return known or (_is_conventional(level) and (level < -99 or level > 9000))
    low, high = min(readings), max(readings)
    gap = max(low - level, level - high)
    if gap <= 5 * spacing:
        return False
    if known or (count > 1 and gap > high - low):
        return True
    if level == -1:
        return False
    if level < 0 <= low and (count > 1 or _is_conventional(level)):
        return True
    if count > 1:
        return gap > (high - low) / 4
    return gap > 2 * (high - low) and (_is_conventional(level) or level % 100 == 0)


def _could_be_code(level: float) -> bool:
    return level == -1 or _is_conventional(level) or (level <= -99 and level % 1 == 0)


def _is_conventional(level: float) -> bool:
    if abs(level) >= 1e30:
        return True
    nines = _NINES.fullmatch(str(level)) or _NINES.fullmatch(str(np.float32(level)))
    return bool(nines) or level in _REGISTER_ENDS
