"""A panel's columns in their roles: the target, the lagged inputs and those known in advance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ifonly.backtesting.steps import UNIT_STRIDE, StepIndex, take
from ifonly.data.panel import Panel
from ifonly.errors import IfonlyError, check_count, listing
from ifonly.validation.checks import finite, target_values
from ifonly.validation.preparation import FillGaps, PercentChange, Step

FIRST_SHARE = 0.2  # of the times come before the first test
MOST_FILLED = 10_000_000


@dataclass(frozen=True)
class AuditedSeries(StepIndex):
    """Arrays and tables have an entry for each row of `panel`, and for each that fills a gap."""

    panel: Panel
    recorded: np.ndarray
    """The mask of the panel's own rows."""
    times: pd.Index
    name: str
    readings: np.ndarray
    """The target column as it was recorded."""
    target: np.ndarray
    """What is predicted: the readings, or their percent change."""
    inputs: pd.DataFrame
    known: pd.DataFrame

    def stretches(self) -> pd.MultiIndex:
        """An index by which preparation steps stay within a unit, and stop at a gap."""
        unbroken = np.cumsum(np.diff(self.keys, prepend=self.keys[0]) > 1)
        codes = [self.units, unbroken, np.zeros(len(unbroken), int)]
        return pd.MultiIndex([np.arange(code.max() + 1) for code in codes], codes)

    def for_preparation(self, steps: Sequence[Step], change: int | None) -> "AuditedSeries":
        """With empty rows wherever `FillGaps` can fill them, and the target as a percent change."""
        fills = [step for step in steps if isinstance(step, FillGaps)]
        for fill in fills:
            check_count("The limit of gap filling", fill.limit, 1)
        series = self._padded(max(fill.limit for fill in fills)) if fills else self
        if change is None:
            return series
        values = pd.DataFrame({self.name: series.readings}, series.stretches())
        for step in [*fills, PercentChange(change)]:
            values = step.transform(values)
        changes = values[self.name].to_numpy()
        return replace(series, target=np.where(np.isnan(series.readings), np.nan, changes))

    def _padded(self, limit: int) -> "AuditedSeries":
        missing = np.diff(self.keys, prepend=self.keys[0] - 1) - 1
        copies = 1 + np.where(missing <= min(limit, UNIT_STRIDE // 2), missing, 0)
        if copies.sum() > len(copies) + MOST_FILLED:
            raise IfonlyError(
                f"Filling would pass the limit of {MOST_FILLED:,} new rows: fill less."
            )
        rows = np.repeat(np.arange(len(copies)), copies)
        early = np.cumsum(copies)[rows] - 1 - np.arange(len(rows))
        real = np.where(early == 0, rows, -1)
        readings = take(self.readings, real)
        return replace(
            self,
            units=self.units[rows],
            keys=self.keys[rows] - early,
            ticks=self.ticks[rows],
            recorded=early == 0,
            times=self.times[rows],
            readings=readings,
            target=readings,
            inputs=self.inputs.reindex(real),
            known=self.known.reindex(real),
        )


def assign_roles(
    panel: Panel, index: StepIndex, target: Any, inputs: Sequence[Any] | None, known: Sequence[Any]
) -> AuditedSeries:
    """Without `inputs`, every other column that could tell something is one."""
    target, notes = panel.column(target, "target column"), list(panel.notes)
    readings, known = target_values(panel, target), _named(panel, known, "known column", {target})
    if inputs is None:
        others = panel.table.columns.drop([target, panel.unit, panel.time, *known], "ignore")
        lagged = _informative(finite(panel, [n for n in others if n in panel.channels]), index)
        if left := [name for name in others if str(name) not in lagged]:
            notes.append(
                f"Not used as inputs: {listing(left)} (text, counters, or constant or empty at "
                "first). Name the inputs to choose them yourself."
            )
    else:
        lagged = finite(panel, _named(panel, inputs, "input column", {target, *known}))
    given = finite(panel, known)
    if holes := [name for part in (lagged, given) for name in part if part[name].hasnans]:
        notes.append(f"Missing values of {listing(holes)} take the last known one.")
    return AuditedSeries(
        **vars(index),
        panel=replace(panel, notes=tuple(notes)),
        recorded=np.ones(len(panel), bool),
        times=panel.times,
        name=str(target),
        readings=readings,
        target=readings,
        inputs=lagged,
        known=given,
    )


def _named(panel: Panel, names: Sequence[Any], what: str, taken: set[Any]) -> list[Any]:
    found = list(dict.fromkeys(panel.column(name, what) for name in names))
    if both := [name for name in found if name in taken]:
        raise IfonlyError(f"{listing(both)} has two roles: remove it from the {what}s.")
    return found


def _informative(table: pd.DataFrame, index: StepIndex) -> pd.DataFrame:
    """The columns that vary, and do not merely count rows. Tested rows have no say."""
    rows = index.ticks <= FIRST_SHARE * index.ticks.max()
    early = table[rows]
    moves = early.groupby(index.units[rows]).diff()
    counts = (moves.max() == moves.min()) & (moves.max() != 0)
    return table.loc[:, (early.max() > early.min()) & ~counts]
