"""A long table that has been understood once. Every question takes its data through it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data import roles
from ifonly.data.clock import Clock, show_time
from ifonly.data.table_info import TableInfo
from ifonly.errors import IfonlyError, listing
from ifonly.text import counted

LONGEST_HOLIDAY = 2  # working days


@dataclass(frozen=True, eq=False, repr=False)
class Panel:
    """A table's rows in the order of unit, then time. Build it with `from_table`.

    Arrays have an entry for each of `rows`. Rows that lack a unit or a time are absent.

    Attributes
    ----------
    table
        The table, in its own order, with any ids and times from its index as columns.
    unit, time
        The names of those columns, or None.
    rows
        Positions in `table`.
    ids, units
        The units' ids, sorted, and each row's position among them. Without a column, one id: 0.
    times
        Dates or numbers. Without a column, each row's count within its unit.
    clock
        The calendar and the usual step.
    steps
        The time since the unit's previous row, in usual steps; NaN at its first row.
    channels, physical_units
        The other columns that hold numbers, and their units where known.
    settings
        The channels that set the operating regime, where the file's format defines them.
    sample_rate
        In hertz, for a sampled signal.
    notes
        What was guessed or left out.
    info
        All that the file told, with the notes on reading it.
    guessed
        Those of `unit` and `time` that nobody named.
    """

    table: pd.DataFrame
    unit: Any
    time: Any
    rows: np.ndarray
    ids: pd.Index
    units: np.ndarray
    times: pd.Index
    clock: Clock
    steps: np.ndarray
    channels: tuple[Any, ...]
    physical_units: dict[str, str]
    settings: tuple[str, ...]
    sample_rate: float | None
    notes: tuple[str, ...]
    info: TableInfo
    guessed: tuple[Any, ...] = ()

    @classmethod
    def from_table(
        cls,
        table: "pd.DataFrame | Panel",
        *,
        unit: Any = None,
        time: Any = None,
        info: TableInfo | None = None,
        readings: Sequence[Any] = (),
    ) -> "Panel":
        """Find a table's units and clock. A panel comes back as it is, unless others are named.

        Parameters
        ----------
        unit
            The column of machine or series ids, or "none". By default the one that the file's
            format defines, else one with a name such as "engine", "store" or "unique_id"
            whose values behave like ids.
        time
            The column of times or cycle numbers, or "none". By default the one that the format
            defines, else the column of dates or one named like "cycle", else the rows' order.
        info
            What the file told. By default what `read_table` left in the table's `attrs`.
        readings
            Columns that have another part, such as a target: never guessed as unit or time.
        """
        if isinstance(table, Panel):
            own = roles.NO_UNIT if table.unit is None else table.unit
            claimed = set(table.guessed) & {roles.find(table.table, name) for name in readings}
            if unit in (None, own) and time in (None, table.time) and not claimed:
                return table
            unit = unit or (None if own in claimed else own)
            time = time or (None if table.time in claimed else table.time)
            table, info = table.table.iloc[np.sort(table.rows)], table.info
        given, table = table, roles.flattened(table)
        indexed = [name for name in table if name not in given]
        info, table.attrs = info or TableInfo.of(table), {}
        named = unit, time
        unit, time, notes = roles.unit_and_time(table, unit, time, info, readings, indexed)
        found = zip((unit, time), named, strict=True)
        guessed = tuple(name for name, stated in found if stated is None and name is not None)
        rows, ids, units, times = _ordered(table, unit, time)
        if len(rows) < len(table):
            notes.append(
                f"Left out {counted(len(table) - len(rows), 'row')} without a unit or time."
            )
        clock = Clock.infer(times, np.diff(units) == 0)
        if clock.hours:
            zone = f" in {clock.local}" if clock.local else ""
            notes.append(f"The rows keep to {clock.hours}{zone}, so the time between is no gap.")
        keys = {unit, time, *indexed, *info.other_times}
        numeric = roles.of_kind(table, "biuf")
        channels = tuple(name for name in numeric if name not in keys and table[name].notna().any())
        return cls(
            table=table,
            unit=unit,
            time=time,
            rows=rows,
            ids=ids,
            units=units,
            times=times,
            clock=clock,
            steps=_steps(clock, times, units),
            channels=channels,
            physical_units={k: v for k, v in info.physical_units.items() if k in table},
            settings=tuple(name for name in info.settings if name in channels),
            sample_rate=info.sample_rate,
            notes=tuple(notes),
            info=info,
            guessed=guessed,
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        sizes = counted(len(self), "row"), counted(len(self.ids), "unit")
        return f"Panel({', '.join(sizes)}, {counted(len(self.channels), 'channel')})"

    @property
    def source(self) -> str:
        """The file's name, or else a description."""
        return self.info.source or f"a table of {counted(len(self.table), 'row')}"

    def on(self, clock: Clock) -> "Panel":
        """The same rows, counted on a clock that is already known, such as a fitted model's."""
        if clock.dated != self.clock.dated or clock.zone != self.clock.zone:
            fitted = f"dates with the time zone {clock.zone}" if clock.dated else "numbers"
            raise IfonlyError(f"The model was fitted on {fitted}: convert {self.time!r} to match.")
        return replace(self, clock=clock, steps=_steps(clock, self.times, self.units))

    def take(self, kept: np.ndarray) -> "Panel":
        """Only the rows in a mask, on the same clock. Units that have none left are gone."""
        left, units = np.unique(self.units[kept], return_inverse=True)
        times = self.times[kept]
        parts = {"rows": self.rows[kept], "ids": self.ids[left], "units": units, "times": times}
        return replace(self, **parts, steps=_steps(self.clock, times, units))

    def column(self, name: object, what: str = "column") -> Any:
        """The table's own spelling of a column's name, or None for None."""
        return roles.column(self.table, name, what)

    def series(self, name: object) -> pd.Series:
        """One column, in the panel's order."""
        return self.table[self.column(name)].iloc[self.rows].reset_index(drop=True)

    def numbers(self, names: Sequence[Any]) -> np.ndarray:
        """Columns as (rows, columns) floats, in the panel's order, with NaN where blank."""
        values = np.empty((len(self), len(names)))
        for start in range(0, len(names), 8):  # a few at a time, so there is no second full copy
            part = self.table[list(names[start : start + 8])]
            if texts := [name for name in part if part[name].dtype.kind not in "biuf"]:
                raise IfonlyError(f"{listing(texts)} must hold numbers: convert or encode it.")
            values[:, start : start + 8] = part.to_numpy(float, na_value=np.nan)[self.rows]
        return values

    @cached_property
    def local_times(self) -> np.ndarray:
        """`times` as plain numbers, or as the local clock showed them."""
        return (self.times.tz_localize(None) if self.clock.dated else self.times).to_numpy()

    def place(self, position: int) -> str:
        """How a person would find one row, such as "engine 7, cycle 20"."""
        when = f"{self.time or 'row'} {show_time(self.times[position])}"
        unit = self.ids[self.units[position]]
        return when if self.unit is None else f"{self.unit} {unit}, {when}"

    @property
    def firsts(self) -> np.ndarray:
        """Rows that begin a unit."""
        return np.isnan(self.steps)

    @property
    def lasts(self) -> np.ndarray:
        """Rows that end a unit."""
        return np.roll(self.firsts, -1)

    @property
    def repeats(self) -> np.ndarray:
        """Rows with the same time as the row before."""
        return self.steps == 0

    @property
    def early(self) -> np.ndarray:
        """Rows that come half a step after the row before, or sooner."""
        return (self.steps > 0) & (self.steps <= 0.5)

    @cached_property
    def holidays(self) -> np.ndarray:
        """Those of the `gaps` that are an open day or two on which no unit has a row."""
        hours = self.clock.hours
        if not hours and (self.clock.kind, self.clock.step) != ("workday", 1):
            return np.zeros(len(self), bool)
        days, times = (hours.per_day, self.times) if hours else (np.ones(1), self.times.normalize())
        skipped = np.diff(pd.factorize(times, sort=True)[0], prepend=0) > 1
        whole = (self.steps > days.min()) & (self.steps <= 1 + LONGEST_HOLIDAY * days.max())
        return self.gaps & whole & ~skipped

    def in_hours(self) -> "Panel":
        """Without the odd rows outside the opening hours, which have no place among the steps."""
        if not self.clock.hours:
            return self
        ticks = self.clock.ticks(self.times)
        twice = pd.DataFrame({"unit": self.units, "tick": ticks}).duplicated().to_numpy()
        if not (odd := (ticks % 1 == 0.5) | (twice & ~self.repeats)).any():
            return self
        note = (
            f"Left out {counted(odd.sum(), 'row')} outside the usual hours, the first at "
            f"{self.place(int(odd.argmax()))}."
        )
        return replace(self.take(~odd), notes=(*self.notes, note))

    @property
    def gaps(self) -> np.ndarray:
        """Rows that come late enough for a sample to be missing."""
        return self.steps >= 1.5

    def measured_rate(self) -> float | None:
        """Samples per unit of numeric time. The mean step evens out rounded times."""
        regular = self.steps[np.abs(self.steps - 1) < 0.5] * self.clock.step
        return float(f"{1 / regular.mean():.6g}") if len(regular) else None


def _ordered(
    table: pd.DataFrame, unit: Any, time: Any
) -> tuple[np.ndarray, pd.Index, np.ndarray, pd.Index]:
    """The usable rows' positions, the ids, and each of those rows' unit and time."""
    owners = pd.Series(0, table.index) if unit is None else table[unit]
    stamps = owners.groupby(owners, observed=True).cumcount() if time is None else table[time]
    known = stamps.notna() if stamps.dtype.kind == "M" else np.isfinite(stamps.astype(float))
    rows = np.flatnonzero(known & owners.notna())
    units, ids = pd.factorize(np.asarray(owners.iloc[rows]), sort=True)
    stamps = stamps.iloc[rows]
    if stamps.dtype.kind == "M":
        times = pd.DatetimeIndex(stamps)
    else:
        times = pd.Index(stamps.to_numpy(int if stamps.dtype.kind in "iu" else float))
    order = np.lexsort((times.asi8 if stamps.dtype.kind == "M" else times, units))
    return rows[order], pd.Index(ids), units[order], times[order].rename(None)


def _steps(clock: Clock, times: pd.Index, units: np.ndarray) -> np.ndarray:
    steps = np.r_[np.nan, clock.steps(times)][: len(times)]
    return np.where(np.diff(units, prepend=-1) == 0, steps, np.nan)
