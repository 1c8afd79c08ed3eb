"""How a table's rows lie in time: their order, usual step, gaps and repeats."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data.clock import show_duration
from ifonly.data.names import named_for, split_unit
from ifonly.errors import IfonlyError, match_name
from ifonly.text import counted


def column(table: pd.DataFrame, name: object, what: str = "column") -> Any:
    """The table's own spelling of a column's name, or None for None."""
    if name is None:
        return None
    if isinstance(name, str) and name not in table:
        stem, unit = split_unit(name.strip())  # The header may be typed as the file has it.
        name = stem if unit and stem in table else name
    return table.columns[match_name(name, table.columns, what)]


def unit_and_time(table: pd.DataFrame, unit: object, time: object) -> tuple[Any, Any]:
    """The unit and time columns: those named, else those that the file made plain, else None."""
    if unit is None and table.attrs.get("unit") in table.columns:
        unit = table.attrs["unit"]
    if time is None and table.attrs.get("time") in table.columns:
        time = table.attrs["time"]
    dated = [name for name, dtype in table.dtypes.items() if dtype.kind == "M"]
    dated = named_for("time", dated) or dated
    if time is None and len(dated) == 1:
        time = dated[0]
    unit, time = column(table, unit, "unit column"), column(table, time, "time column")
    if unit is not None and unit == time:
        raise IfonlyError(f"{unit!r} cannot be both the unit and the time. Name another column.")
    if time is not None and table[time].dtype.kind not in "Miuf":
        raise IfonlyError(
            f"The time column {time!r} holds neither numbers nor dates. "
            "Name another, or convert it with pandas.to_datetime."
        )
    return unit, time


def unit_and_time_or_likely(
    table: pd.DataFrame, unit: object, time: object
) -> tuple[Any, Any, list[str]]:
    """As `unit_and_time`, or else columns with telling names, and a note on each one so taken."""
    unit, time = unit_and_time(table, unit, time)
    notes = []
    if unit is None and (unit := likely_unit(table)) is not None:
        notes.append(f"Took {unit!r} as the column of units; --unit names another.")
    if time is None and (time := likely_time(table, unit)) is not None:
        notes.append(f"Took {time!r} as the column of times; --time names another.")
    return unit, time, notes


def likely_unit(table: pd.DataFrame) -> Any:
    """A column that is named like unit ids and has several, each with several rows."""
    for name in named_for("unit", table.columns):
        whole = table[name].dtype.kind != "f" or (table[name].dropna() % 1 == 0).all()
        if whole and 1 < table[name].nunique() <= len(table) / 3:
            return name
    return None


def likely_time(table: pd.DataFrame, unit: Any) -> Any:
    """A numeric column that is named like times and mostly runs one way within each unit."""
    for name in named_for("time", table.columns):
        if name != unit and table[name].dtype.kind in "iuf":
            steps = (table[name] if unit is None else table.groupby(unit)[name]).diff().dropna()
            unique = not table.duplicated([name] if unit is None else [unit, name]).any()
            whole = (steps % 1 == 0).all()
            if (steps >= 0).mean() > 0.9 or (steps <= 0).mean() > 0.9 or (unique and whole):
                return name
    return None


def parting_columns(table: pd.DataFrame, unit: Any, time: Any, kinds: str) -> list[Any]:
    """Where many times repeat, the column or pair of these dtype kinds that tells rows apart."""
    keys = [time] if unit is None else [unit, time]
    if table.duplicated(keys).mean() <= 0.25:
        return []
    others = [name for name, dtype in table.dtypes.drop(keys).items() if dtype.kind in kinds][:8]
    others = [name for name in others if table[name].nunique() <= len(table) / 3]
    for more in [*combinations(others, 1), *combinations(others, 2)]:
        if table.duplicated([*keys, *more]).mean() < 0.05:
            return list(more)
    return []


@dataclass(frozen=True)
class Sampling:
    """A table's rows, ordered by unit and time. Rows that lack either are absent."""

    rows: np.ndarray
    """Positions in the table."""
    units: np.ndarray
    """A number for each row's unit."""
    times: np.ndarray
    """Numbers, or times on the local clock."""
    steps: np.ndarray
    """The time since the unit's previous row, in usual steps; NaN at its first row."""
    step: str
    """The usual step, in words."""

    @classmethod
    def of(cls, table: pd.DataFrame, unit: Any, time: Any) -> "Sampling":
        units = np.zeros(len(table), int)
        if unit is not None:
            units = pd.factorize(table[unit], sort=True)[0]
        if time is None:
            stamps = pd.Series(units).groupby(units).cumcount()
        else:
            stamps = table[time].replace([np.inf, -np.inf], np.nan)
        rows = np.flatnonzero((units >= 0) & stamps.notna().to_numpy())
        stamps = stamps.iloc[rows]
        dated = stamps.dtype.kind == "M"
        times = (stamps.dt.tz_localize(None) if dated else stamps).to_numpy()
        ticks, tick = _date_ticks(stamps) if dated else (times, "")
        order = np.lexsort((ticks, units[rows]))
        rows, times, ticks = rows[order], times[order], ticks[order]
        steps = np.diff(ticks, prepend=ticks[:1]).astype(float)
        steps[np.diff(units[rows], prepend=-1) != 0] = np.nan
        forward = steps[steps > 0]
        usual = np.quantile(forward, 0.5, method="lower") if len(forward) else 1.0
        if tick in ("working day", "month"):
            step = counted(int(usual), tick)
        else:
            step = show_duration(pd.Timedelta(int(usual), tick)) if dated else f"{usual:.6g}"
        return cls(rows, units[rows], times, steps / usual, step)

    def rate(self) -> float | None:
        """Samples per unit of numeric time. The mean step evens out rounded times."""
        regular = np.diff(self.times)[np.abs(self.steps[1:] - 1) < 0.5]
        return float(f"{1 / regular.mean():.6g}") if len(regular) else None

    @property
    def repeats(self) -> np.ndarray:
        """Rows with the same time as the row before."""
        return self.steps == 0

    @property
    def gaps(self) -> np.ndarray:
        """Rows that come late enough for a sample to be missing."""
        return self.steps >= 1.5

    @property
    def early(self) -> np.ndarray:
        """Rows that come half a step after the row before, or sooner."""
        return (self.steps > 0) & (self.steps <= 0.5)


def _date_ticks(stamps: pd.Series) -> tuple[np.ndarray, str]:
    clock = stamps.dt.tz_localize(None).to_numpy()
    days = clock.astype("datetime64[D]")
    if not len(days) or (days != clock).any():
        return stamps.astype("int64").to_numpy(), stamps.dt.unit
    months = days.astype("datetime64[M]")
    if (months == days).all() or ((days + 1).astype(months.dtype) != months).all():
        return months.astype(int), "month"
    # Markets and offices close at weekends, which is no gap.
    if len(np.unique(days)) > 5 and np.is_busday(days).all():
        ticks = np.busday_count(days.min(), days)
        if np.median(np.diff(np.unique(ticks))) == 1:
            return ticks, "working day"
    return days.astype(int), "D"
