"""A log's rows in order, with what happened, how far ahead it was predicted, and what was known.

Unlike a `Panel`, a log may hold several rows for one time, and it may be very long. So its clock
and its seasons are read from a panel of its last rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data import roles
from ifonly.data.clock import Clock, show_time
from ifonly.data.panel import Panel
from ifonly.data.table_info import TableInfo
from ifonly.errors import IfonlyError, check_count, listing
from ifonly.text import counted
from ifonly.validation.checks import MOST_REPEATS, step_name

SAMPLED_ROWS = 30_000
Rows = np.ndarray | slice


@dataclass(frozen=True)
class Keys:
    """The columns that tell a log's rows apart. `horizon` is a column, or a number of steps."""

    target: Any
    unit: Any
    time: Any
    cutoff: Any
    horizon: Any

    @property
    def columns(self) -> list[Any]:
        """Those that are columns."""
        return [name for name in vars(self).values() if isinstance(name, str)]


@dataclass(frozen=True)
class Log:
    """Arrays have an entry for each of `rows`, which go by unit, then time, then horizon.

    Attributes
    ----------
    moments, times
        Each row's position among the times, and those times. Times within one step count as one.
    actual, classes
        What happened, or NaN where that is not yet known. With classes, a position among them.
    places
        Steps on a clock on which the units follow each other, far apart.
    known_places, known_values
        The same for each value of the target that is known, once.
    sample
        A panel of the last of those, whose column y holds them.
    """

    table: pd.DataFrame
    keys: Keys
    rows: Rows
    ids: pd.Index
    units: np.ndarray
    moments: np.ndarray
    times: pd.Index
    horizons: np.ndarray | int
    actual: np.ndarray
    classes: list[Any] | None
    places: np.ndarray
    stride: int
    known_places: np.ndarray
    known_values: np.ndarray
    sample: Panel

    @property
    def horizon(self) -> int:
        """The furthest."""
        return int(np.max(self.horizons))

    @property
    def step_name(self) -> str:
        """Such as "day" or "cycle"."""
        return step_name(self.sample.clock, self.keys.time)

    def numbers(self, name: Any) -> np.ndarray:
        """A column, with NaN where it is blank or infinite."""
        return _numbers(self.table[name])[self.rows]


def find_keys(table: pd.DataFrame, readings: Sequence[Any], notes: list[str], **named: Any) -> Keys:
    """The columns that were `named`, or else that look the part. `readings` play no such part."""
    target = roles.column(table, named["target"], "target column")
    cutoff = roles.column(table, named["cutoff"], "cutoff column")
    horizon = named["horizon"]
    if cutoff is not None and horizon is not None:
        raise IfonlyError("--cutoff and --horizon both say how far ahead it looked. Give one.")
    if isinstance(horizon, str):
        horizon = roles.column(table, horizon, "horizon column")
    elif horizon is not None:
        check_count("horizon", horizon, 1)
    elif cutoff is None and (cutoff := roles.find(table, "cutoff")) is None:
        horizon = roles.find(table, "horizon")
    others = [target, cutoff, horizon, *readings]
    others = [name for name in others if isinstance(name, str)]
    info = TableInfo.of(table)
    unit, time, guesses = roles.unit_and_time(table, named["unit"], named["time"], info, others)
    notes += guesses
    if target in (unit, time):
        raise IfonlyError(f"{target!r} cannot be both the target and the time or unit.")
    if time is None:
        if cutoff is not None:
            raise IfonlyError(f"{cutoff!r} needs the time that was predicted: name it with --time.")
        notes.append("No time column was named, so the rows are taken to be in time order.")
    return Keys(target, unit, time, cutoff, 1 if horizon is None else horizon)


def read_log(
    table: pd.DataFrame,
    keys: Keys,
    predicted: Any,
    actuals: Any,
    has_classes: bool,
    notes: list[str],
) -> Log:
    """`predicted` is a column of the audited model. `actuals`, if any, has more of the target."""
    whole = _with_actuals(table, keys, actuals)
    units, ids = np.zeros(len(whole), np.intp), pd.Index([0])
    if keys.unit is not None:
        units, ids = pd.factorize(whole[keys.unit], sort=True)
    stamps = pd.Series(units).groupby(units).cumcount() if keys.time is None else whole[keys.time]
    codes, distinct = _coded(stamps)
    classes = None
    if has_classes:
        labels, found = pd.factorize(whole[keys.target], sort=True)
        values, classes = np.where(labels < 0, np.nan, labels), found.tolist()
    else:
        values = _numbers(whole[keys.target])

    cells = units * len(distinct) + codes
    rows: Rows = slice(None)
    if (lost := (units < 0) | (codes < 0)).any():
        notes.append(f"Left out {counted(lost.sum(), 'row')} without a unit or time.")
        rows = np.flatnonzero(~lost)
        rows = rows[np.argsort(cells[rows], kind="stable")]
    elif (cells[1:] < cells[:-1]).any():
        rows = _order(units, codes, cells)
    units, codes, values, cells = units[rows], codes[rows], values[rows], cells[rows]
    if np.isnan(values).all():
        raise IfonlyError(f"No value of {keys.target!r} has arrived yet. Audit it when some have.")
    is_last = np.r_[cells[1:] != cells[:-1], True]
    known = mask_rows(is_last & ~np.isnan(values))
    if repeats := not is_last.all():  # one row may hold what happened for all those of its time
        latest = pd.Series(values).groupby(cells, sort=False).transform("last").to_numpy()
        values = np.where(np.isnan(values), latest, values)
        known = mask_rows(is_last & ~np.isnan(latest))
    known_values = values[known]
    last = slice(-SAMPLED_ROWS, None)
    columns = {"unique_id": units[known][last], "ds": distinct[codes[known][last]]}
    sample = Panel.from_table(pd.DataFrame(columns | {"y": known_values[last]}))

    ticks = sample.clock.ticks(distinct)
    steps = np.round((ticks - ticks[0]) / sample.clock.step).astype(np.int64)
    stride = 4 * (int(steps[-1]) + 1)
    places = units * stride + steps[codes]
    known_places = places[known]
    horizons = _horizons(whole, keys, rows, ticks, codes, sample.clock, len(table))
    if repeats or len(whole) > len(table):
        positions = np.arange(len(whole))[rows]
        asked = cells * (int(np.max(horizons)) + 1) + horizons
        kept = np.flatnonzero(positions < len(table))
        kept = kept[np.argsort(asked[kept], kind="stable")]
        outcomes = values[kept]
        if not np.diff(asked[kept]).all():
            answers = table[predicted].iloc[positions[kept]]
            stamped = distinct[codes[kept]]
            chosen, outcomes = _once_each(asked[kept], answers, outcomes, stamped, keys, notes)
            kept = kept[chosen]
        rows, units, codes, values = positions[kept], units[kept], codes[kept], outcomes
        places, horizons = places[kept], horizons if np.ndim(horizons) == 0 else horizons[kept]
    if np.ndim(horizons) and np.ptp(horizons) == 0:
        horizons = int(horizons[0])
    begins = np.r_[True, steps[1:] != steps[:-1]]
    moments, times = (
        (codes, distinct) if begins.all() else (begins.cumsum()[codes] - 1, distinct[begins])
    )
    return Log(
        table=table,
        keys=keys,
        rows=rows,
        ids=pd.Index(ids),
        units=units,
        moments=moments,
        times=times,
        horizons=horizons,
        actual=values,
        classes=classes,
        places=places,
        stride=stride,
        known_places=known_places,
        known_values=known_values,
        sample=sample,
    )


def mask_rows(mask: np.ndarray) -> Rows:
    """The rows of a mask; if that is all of them, as a slice, which copies nothing."""
    return slice(None) if mask.all() else np.flatnonzero(mask)


def _numbers(column: pd.Series) -> np.ndarray:
    if column.dtype.kind not in "biuf":
        numbers = pd.to_numeric(column, errors="coerce")
        if column.dtype.kind != "O" or (odd := column[numbers.isna() & column.notna()]).size:
            example = f", such as {listing(odd[:1])}" if column.dtype.kind == "O" else ""
            raise IfonlyError(f"{column.name!r} holds other things than numbers{example}. Mend it.")
        column = numbers
    values = column.to_numpy(float, na_value=np.nan)
    return np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values


def _coded(stamps: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Each row's position among the sorted times, or -1."""
    times = pd.Index(stamps).rename(None)
    if times.is_monotonic_increasing and not times.hasnans:  # hashing ten million times is slow
        begins = np.r_[True, times[1:] != times[:-1]]
        return begins.cumsum() - 1, times if begins.all() else times[begins]
    return pd.factorize(times, sort=True)


def _order(units: np.ndarray, codes: np.ndarray, cells: np.ndarray) -> np.ndarray:
    if (codes[1:] >= codes[:-1]).all():  # as a log is written: small integers sort in one pass
        return np.argsort(units.astype(np.min_scalar_type(units.max())), kind="stable")
    return np.argsort(cells, kind="stable")


def _with_actuals(table: pd.DataFrame, keys: Keys, actuals: Any) -> pd.DataFrame:
    if actuals is None:
        return table
    if keys.time is None:
        raise IfonlyError("--actuals are matched by time: name that column with --time.")
    more = roles.flattened(actuals)
    names = [name for name in (keys.unit, keys.time, keys.target) if name is not None]
    more = more[[roles.column(more, name, "column of the actuals") for name in names]]
    more = more.set_axis(names, axis=1)
    roles.unit_and_time(more, keys.unit or roles.NO_UNIT, keys.time, TableInfo())
    whole = pd.concat([table, more], ignore_index=True)
    if whole[keys.time].dtype.kind not in "Miuf":
        kinds = " and ".join(repr(str(part[keys.time].iloc[0])) for part in (table, more))
        raise IfonlyError(
            f"The log and the actuals hold different kinds of {keys.time!r}, such as {kinds}. "
            "Write them alike, and give both the same time zone or neither."
        )
    if keys.unit is not None and not more[keys.unit].isin(table[keys.unit].unique()).any():
        raise IfonlyError(f"The log and the actuals share no {keys.unit!r}. Spell the ids alike.")
    return whole


def _horizons(
    table: pd.DataFrame,
    keys: Keys,
    rows: Rows,
    ticks: np.ndarray,
    codes: np.ndarray,
    clock: Clock,
    logged: int,
) -> Any:
    """Steps ahead, for all rows or for each. Only the first `logged` of the table have one."""
    name = keys.horizon if keys.cutoff is None else keys.cutoff
    if not isinstance(name, str):
        return int(name)
    if keys.cutoff is None:
        ahead = _numbers(table[name])[rows]
    else:
        made = table[[name]].copy(deep=False)
        roles.unit_and_time(made, roles.NO_UNIT, name, TableInfo())
        which, cutoffs = pd.factorize(made[name])
        alike = (cutoffs.dtype.kind == "M") == clock.dated
        if not alike or (clock.dated and (cutoffs.tz is None) != (clock.zone == "None")):
            raise IfonlyError(
                f"{name!r} and {keys.time!r} hold different kinds of time. Match them."
            )
        if clock.dated and cutoffs.tz is not None:
            cutoffs = cutoffs.tz_convert(table[keys.time].dt.tz)
        ahead = (ticks[codes] - np.r_[clock.ticks(cutoffs), np.nan][which[rows]]) / clock.step
    if (odd := ~(ahead >= 0) & (np.arange(len(table))[rows] < logged)).any():
        raise IfonlyError(
            f"By {name!r}, {counted(odd.sum(), 'prediction')} had no time, or came after what "
            "they predict. Mend or remove them."
        )
    return np.ceil(np.nan_to_num(ahead) - 0.01).clip(1).astype(np.int64)


def _once_each(
    asked: np.ndarray,
    answers: pd.Series,
    outcomes: np.ndarray,
    times: pd.Index,
    keys: Keys,
    notes: list[str],
) -> tuple[np.ndarray, np.ndarray]:
    """For each of the sorted questions: the last row with an answer, and the last outcome."""
    again = np.r_[asked[1:] == asked[:-1], False]
    codes = pd.factorize(answers)[0]
    order = np.lexsort((codes >= 0, asked))
    codes = codes[order]
    replaced = again & (codes >= 0)
    differs = replaced & (codes != np.roll(codes, -1))
    differs |= again & (np.abs(outcomes - np.roll(outcomes, -1)) > 0)
    found = (
        f"{counted(again.sum(), 'row')} with a repeated time (first {show_time(times[again][0])})"
    )
    # Copies, and rows that only bring the outcome, cannot be another series, horizon or model.
    if differs.any() and (replaced | differs).mean() > MOST_REPEATS:
        unit = "--unit" if keys.unit is None else f"more than --unit {keys.unit}"
        raise IfonlyError(
            f"The log has {found}. For several series give {unit}; for several horizons, "
            "--cutoff or --horizon; and give each model a column of its own."
        )
    notes.append(f"Left out {found}: the last prediction and outcome for each count.")
    return order[~again], outcomes[~again]
