"""What a user says of the steps in question: settings of the controls, and known covariates."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from ifonly.data.roles import NO_UNIT
from ifonly.errors import IfonlyError, listing, match_name
from ifonly.forecasting.inputs.dataset import (
    History,
    has_column,
    read_feature,
    read_numbers,
    whole_panel,
)

Setting = float | Sequence[float] | np.ndarray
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
            series = history.ids.get_indexer(self.panel.ids)[self.panel.units]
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
        plan[..., named] = table.spread(columns, steps, float)
    elif isinstance(do, Mapping):
        for name, setting in do.items():
            plan[..., match_name(name, controls, "control")] = _by_step(setting, plan.shape[:2])
    elif do is not None:
        if len(controls) > 1:
            raise IfonlyError(f"Say which control is meant: {listing(controls)}, with its value.")
        plan[..., 0] = _by_step(do, plan.shape[:2])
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


def differing(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Which controls two plans set differently."""
    return ((one != other) & ~(np.isnan(one) & np.isnan(other))).any((0, 1))


def _by_step(setting: Setting, shape: tuple[int, ...]) -> np.ndarray:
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
        unknown = table.panel.ids[~table.panel.ids.isin(history.ids)]
        raise IfonlyError(f"The plan has series without history: drop {listing(unknown)}.")
    if (stray := np.flatnonzero(~np.isin(table.offsets, steps))).size:
        first, last = history.times(table.series[stray[0]], steps[[0, -1]]).astype(str)
        raise IfonlyError(
            f"The plan has a row at {table.panel.times[table.rows[stray[0]]]}, which is none of "
            f"the {len(steps)} steps from {first} to {last}: drop it, or ask about more steps."
        )
