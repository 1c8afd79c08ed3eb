"""What a user says of the steps in question: settings of the controls, and known covariates."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ifonly.data.clock import show_time
from ifonly.data.roles import NO_UNIT
from ifonly.errors import IfonlyError, listing, match_name
from ifonly.forecasting.inputs.dataset import (
    History,
    has_column,
    read_feature,
    read_numbers,
    whole_panel,
)

Setting = float | str | Sequence[float | str] | np.ndarray  # text such as "20%"
Scenario: TypeAlias = Setting | Mapping[str, Setting] | pd.DataFrame | None


class ScenarioTable:
    """A plan or future table beside a history. Without ids, each row holds for every series.

    Each of `rows` in its `panel` is for one of `series` (-1 if unknown), `offsets` after its end.
    """

    def __init__(self, table: pd.DataFrame, history: History) -> None:
        names, clock = history.names, history.clock
        by_series = names.unit is not None and has_column(table, names.unit)
        self.panel = whole_panel(table, names.unit if by_series else NO_UNIT, names.time).on(clock)
        if by_series:
            rows = np.arange(len(self.panel))
            series = _positions(self.panel.ids, history.ids)[self.panel.units]
        else:
            series, rows = np.indices((len(history.ids), len(self.panel))).reshape(2, -1)
        if (self.panel.repeats[rows] & (series >= 0)).any():
            raise IfonlyError(
                "A plan or future table has two rows for one series and time: keep one."
            )
        ticks = clock.ticks(self.panel.times)[rows] - clock.ticks(history.last)[series]
        self.rows, self.series, self.offsets = rows, series, np.round(ticks / clock.step, 2)
        self.count = len(history.ids)

    def spread(self, columns: list[pd.Series], steps: np.ndarray, dtype: type) -> np.ndarray:
        """Columns of its panel as (series, steps, columns), with NaN where it has no row."""
        dense: np.ndarray = np.full((self.count, len(steps), len(columns)), np.nan, dtype)
        kept = (self.series >= 0) & np.isin(self.offsets, steps)
        cells = self.series[kept], self.offsets[kept].astype(int) - steps[0]
        dense[cells] = pd.concat(columns, axis=1).to_numpy(dtype)[self.rows[kept]]
        return dense


def read_scenario(do: Scenario, history: History, steps: np.ndarray) -> np.ndarray:
    """The controls at `steps` after each series' end: (series, steps, controls), NaN if unset."""
    controls = history.names.controls
    plan = np.full((len(history.ids), len(steps), len(controls)), np.nan)
    if isinstance(do, pd.DataFrame):
        named = [j for j, name in enumerate(controls) if has_column(do, name)]
        if not named:
            raise IfonlyError(f"The plan sets no control: give it a column {listing(controls)}.")
        table = ScenarioTable(do, history)
        _refuse_strays(table, history, steps)
        columns = [read_numbers(table.panel, controls[j]) for j in named]
        for place, j in enumerate(named):
            if table.panel.physical_units.get(table.panel.column(controls[j])) == "%":
                columns[place] = columns[place] / _per_cent(history, controls[j])
        plan[..., named] = table.spread(columns, steps, float)
    elif isinstance(do, Mapping):
        for name, setting in do.items():
            j = match_name(name, controls, "control")
            plan[..., j] = _by_step(setting, plan.shape[:2], history, controls[j])
    elif do is not None:
        if len(controls) > 1:
            raise IfonlyError(f"Say which control is meant: {listing(controls)}, with its value.")
        plan[..., 0] = _by_step(do, plan.shape[:2], history, controls[0])
    return plan


def read_covariates(
    future: pd.DataFrame | None, scenarios: Sequence[Scenario], history: History, steps: np.ndarray
) -> np.ndarray:
    """As (series, steps, covariates), from `future` or else the first scenario that has them."""
    wanted = history.names.covariates
    if not wanted:
        if future is not None:
            raise IfonlyError("The model has no covariates, so it takes no future: leave that out.")
        return np.empty((len(history.ids), len(steps), 0))
    if future is None:
        future = next((scenario for scenario in scenarios if has_column(scenario, wanted[0])), None)
    if future is None:
        raise IfonlyError(f"The forecast needs {listing(wanted)} ahead: give a future table.")
    table = ScenarioTable(future, history)
    values = table.spread([read_feature(table.panel, name) for name in wanted], steps, object)
    blank = pd.isna(values).any(-1)
    if (short := np.flatnonzero(blank.any(1))).size:
        times = history.times(short[0], steps[blank[short[0]]]).astype(str)
        others = f" (and {len(short) - 1} more series)" if len(short) > 1 else ""
        raise IfonlyError(
            f"Series {listing(history.ids[short[:1]])}{others} lacks {listing(wanted)} at "
            f"{listing(times, 6)}: extend the future table to the horizon."
        )
    return values


def read_stretch(first: Any, last: Any, history: History) -> tuple[int, int]:
    """The first and last step between two times, counted from the table's end, which is 0."""
    end, steps = history.last.max(), np.arange(1 - (history.lengths + history.behind).max(), 1)
    times = history.times(int(history.last.argmax()), steps)
    try:
        if history.clock.dated:
            times = times.tz_localize(None)
            # A day, or a month, counts to its end.
            texts = [
                str(time).removesuffix(" 00:00:00") for time in (first, last or show_time(end))
            ]
            pd.to_datetime(texts, format="ISO8601")
            low, high = pd.Period(texts[0]).start_time, pd.Period(texts[1]).end_time
        else:
            low, high = float(first), float(end if last is None else last)
    except (TypeError, ValueError):
        form = "year first, as in 2024-03-01" if history.clock.dated else "as numbers"
        raise IfonlyError(
            f"Cannot read the campaign's first and last time: write them {form}."
        ) from None
    if not len(within := steps[(low <= times) & (times <= high)]) or within[0] == steps[0]:
        raise IfonlyError(
            f"A campaign must begin after the history does, at {show_time(times[0])}, and by its "
            f"end, at {show_time(end)}; give its first time before its last."
        )
    return int(within[0]), int(within[-1])


def differing(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Which controls two plans set differently."""
    return ((one != other) & ~(np.isnan(one) & np.isnan(other))).any((0, 1))


def percent_notes(history: History, plan: np.ndarray) -> list[str]:
    """Where a control is in per cent, and the plan looks as if it were a share."""
    notes = []
    for j, name in enumerate(history.names.controls):
        size = np.nan_to_num(np.abs(plan[..., j])).max()
        if history.unit_of(name) == "%" and 0 < size < 1 < history.table[name].abs().max():
            notes.append(
                f"{name} is in per cent, so {size:g} is {size:g}%. "
                f"For {100 * size:g}%, write {100 * size:g}%."
            )
    return notes


def _positions(ids: pd.Index, known: pd.Index) -> np.ndarray:
    """Or -1. One table may hold as numbers the ids that another holds as text."""
    if (ids.dtype.kind == "O") != (known.dtype.kind == "O"):
        return known.astype(str).get_indexer(ids.astype(str))
    return known.get_indexer(ids)


def _per_cent(history: History, name: str) -> float:
    """How many per cent make 1 in a control's own numbers."""
    if history.unit_of(name) == "%":
        return 1
    if history.unit_of(name) or history.table[name].abs().max() > 1:
        raise IfonlyError(f"{name!r} is no percentage or share in the history. Leave out the %.")
    return 100


def _by_step(setting: Setting, shape: tuple[int, ...], history: History, name: str) -> np.ndarray:
    items = [setting] if isinstance(setting, str) else setting
    if isinstance(items, list | tuple):
        shares = [re.fullmatch(r"(-?\d*\.?\d+) ?%", str(item)) for item in items]
        setting = [
            float(share[1]) / _per_cent(history, name) if share else item
            for item, share in zip(items, shares, strict=True)
        ]
    try:
        values = np.broadcast_to(np.asarray(setting, float), shape)
    except (TypeError, ValueError) as error:
        raise IfonlyError(
            f"A control is set to one number, or to one for each of the {shape[1]} steps."
        ) from error
    if np.isinf(values).any():
        raise IfonlyError("A control cannot be set to infinity: give a finite number.")
    return values


def _refuse_strays(table: ScenarioTable, history: History, steps: np.ndarray) -> None:
    if (table.series < 0).any():
        unknown = table.panel.ids[_positions(table.panel.ids, history.ids) < 0]
        if len(unknown := unknown[_positions(unknown, history.ended) < 0]):
            raise IfonlyError(f"The plan has series without history: drop {listing(unknown)}.")
    if (stray := np.flatnonzero(~np.isin(table.offsets, steps) & (table.series >= 0))).size:
        first, last = history.times(table.series[stray[0]], steps[[0, -1]]).astype(str)
        raise IfonlyError(
            f"The plan has a row at {table.panel.times[table.rows[stray[0]]]}, which is none of "
            f"the {len(steps)} steps from {first} to {last}: drop it, or ask about more steps."
        )
