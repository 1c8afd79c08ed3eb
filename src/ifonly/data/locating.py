"""Finding a window by the id and the time that a person types."""

from typing import Any

import numpy as np
import pandas as pd

from ifonly.data.clock import show_time
from ifonly.data.unjudged import Unjudged
from ifonly.errors import IfonlyError, listing, match_name

_Windows = Any  # which import this module


def locate(windows: _Windows, every: _Windows, unit_id: object, at: object) -> int:
    """As `Windows.locate`. `every` is all of their table, unless they are a subset."""
    among = np.arange(len(windows))
    if windows.unit_ids is not None:
        unit_id = _known_id(every or windows, unit_id, whole=every is not None)
        among = np.flatnonzero(windows.unit_ids == unit_id)
        if not len(among):
            why = unjudged(windows, unit_id) or f"{windows.unit_name} {unit_id} has no window here."
            raise IfonlyError(f"{why} Mend or extend its record.")
    elif unit_id is not None:
        raise IfonlyError(
            f"These windows have no unit ids, so {unit_id!r} names none. "
            "Name the column of ids with --unit, or leave out --id."
        )
    if at is None:
        return int(among[-1])
    if (ends := windows.ends) is None:
        if not str(at).isdecimal() or int(str(at)) >= len(among):
            raise IfonlyError(
                f"These windows have no times: give --at as a position from 0 to "
                f"{len(among) - 1}, not {at!r}."
            )
        return int(among[int(str(at))])
    ends = ends[among]
    away = np.abs(ends - read_time(at, ends, windows.time_name))
    nearest = windows[among[away.argmin()]]
    if away.min() > np.abs(np.diff(nearest.times[0])).min() / 2:
        raise IfonlyError(
            f"No window ends at {windows.time_name} {at}. They end from {show_time(ends[0])} to "
            f"{show_time(ends[-1])}, and the nearest at {show_time(nearest.ends[0])}. "
            f"{nearest.overtaken or ''}".strip()
        )
    return int(among[away.argmin()])


def unjudged(windows: _Windows, unit_id: object) -> Unjudged | None:
    """What stops the latest rows of one unit, if anything does."""
    return next((unit for unit in windows.unjudged if unit.unit_id == unit_id), None)


def read_time(at: object, like: np.ndarray, time_name: object) -> Any:
    """A time as it was typed, as one like the numbers or local times `like`."""
    dated = like.dtype.kind == "M"
    try:
        if dated:
            moment = pd.to_datetime(str(at), format="ISO8601").tz_localize(None).to_datetime64()
        else:
            moment = pd.to_numeric(str(at))
    except ValueError:
        moment = None
    if pd.isna(moment):
        form = "year first, as in 2024-03-01T14:30" if dated else "as a number"
        raise IfonlyError(f"Cannot read {at!r} as a {time_name}. Write it {form}.")
    return moment


def read_until(until: object, like: np.ndarray, time_name: object) -> Any:
    """As `read_time`, for the end of a period. A date counts whole, and "2024-03" is all March."""
    last = read_time(until, like, time_name)
    if like.dtype.kind == "M" and ":" not in str(until):
        return pd.Period(str(until)).end_time.to_datetime64()
    return last


def _known_id(windows: _Windows, unit_id: object, whole: bool) -> object:
    known = list(pd.unique(windows.unit_ids))
    if whole or unit_id is not None:
        known += [unit.unit_id for unit in windows.unjudged if unit.last_judged is None]
    if unit_id is None:
        if len(known) > 1:
            raise IfonlyError(f"Choose one {windows.unit_name} with --id: {listing(known)}.")
        return known[0]
    if pd.api.types.is_numeric_dtype(windows.unit_ids):
        number = pd.to_numeric(str(unit_id), errors="coerce")
        unit_id = number if number in known else unit_id
    elif len(padded := [each for each in known if str(each).lstrip("0") == str(unit_id)]) == 1:
        unit_id = padded[0]  # 7 for 007, where no unit is called 7
    return known[match_name(unit_id, known, windows.unit_name)]
