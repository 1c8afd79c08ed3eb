"""By how many per cent the target moves with a series' own control, and with its rivals'."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ifonly.errors import IfonlyError
from ifonly.forecasting.inputs.controls import regular_levels, resting_levels
from ifonly.forecasting.questions.answer import SeriesResult, interval, with_columns
from ifonly.forecasting.rivals import cut, rivals_under
from ifonly.forecasting.simulator import Simulation
from ifonly.report.blocks import Chart
from ifonly.storage import records
from ifonly.text import exact, number


@dataclass(frozen=True, repr=False, eq=False)
class Elasticities(SeriesResult):
    """How the horizon's total answers when one control is moved for the whole horizon.

    For a control that is never zero, such as a price, they are the per cent that the target moves
    for 1% more of it. For one that rests at zero, such as a discount, they are the per cent for one
    `unit` of it. Both are measured between the control's rest and its typical promotion.

    Attributes
    ----------
    totals_at : (series, paths, 2 or 3), expected at rest, with its own control moved, and rivals'
    move : its size, as a change in the logarithm, or a number of units
    """

    title = "Elasticities"
    json_format = "ifonly.elasticities"
    chart = Chart("elasticities", "Each line is an 80% interval.")
    control: Any
    unit: float | None  # None for 1% more
    totals_at: np.ndarray
    move: float

    @property
    def kinds(self) -> list[str]:
        return ["own", "cross"][: self.totals_at.shape[2] - 1]

    @property
    def change(self) -> str:
        """What each figure is for, such as "1% more price"."""
        if self.unit is None:
            return f"1% more {self.control}"
        return f"{exact(self.unit)}{self.history.unit_of(self.control)} more {self.control}"

    @property
    def notes(self) -> list[str]:
        return super().notes + self._doubts()

    @property
    def headline(self) -> str:
        row = self.to_frame(by="all").iloc[0]

        def told(kind: str) -> str:
            mean, low, high = (number(row[kind + end]) for end in ("", "_low", "_high"))
            return f"by {mean}% (80% interval {low} to {high})"

        sentence = f"{self.change} changes {self._subject()} {told('own')}"
        if "cross" in self.kinds:
            sentence += f"; the same in all of a series' rivals changes it {told('cross')}"
        return f"{sentence}.{self._warning()}"

    def to_frame(self, level: float = 0.8, by: Any = None) -> pd.DataFrame:
        """By series, or as `Forecast.totals`: `own`, and with groups `cross`, with intervals."""
        keys, add = self._grouped(by)
        totals = np.maximum(add(self.totals_at), 1e-300)
        figures = np.log(totals[..., 1:] / totals[..., :1]) / self.move
        figures = np.array([figures.mean(1), *interval(figures, level)])
        figures *= 1 if self.unit is None else 100
        columns = {
            kind + end: figures[place, :, k]
            for k, kind in enumerate(self.kinds)
            for place, end in enumerate(("", "_low", "_high"))
        }
        return with_columns(keys, columns)

    def _record(self) -> dict[str, Any]:
        overall = records.rows(self.to_frame(by="all"))[0]
        return super()._record() | {"change": self.change, "overall": overall}


def elasticities(run: Simulation, j: int, covariates: np.ndarray) -> Elasticities:
    history, steps = run.history, covariates.shape[1]
    name, rest = history.names.controls[j], regular_levels(history)
    if history.target.min() < 0:
        raise IfonlyError(
            f"{history.names.target!r} can be negative, so it has no per cents: use effect."
        )
    values, rest[:, j] = history.table[name], resting_levels(history)[:, j]
    relative, control = values.min() > 0, run.simulator.controls[j]
    away = (
        np.log(values / rest[history.series, j]) if relative else values - rest[history.series, j]
    )
    # One move for all, so that a cross figure is for the same move in every rival.
    away = away[away != 0]
    move = away[np.sign(away) == np.sign(away.sum())].median() if len(away) else control.deviation
    still = rest[:, None].repeat(steps, 1)
    moved = still.copy()
    moved[..., j] = still[..., j] * np.exp(move) if relative else still[..., j] + move
    calm, stirred = (rivals_under(run, plan) for plan in (still, moved))
    cases = [(still, calm), (moved, calm), (still, stirred)][: 2 if calm is None else 3]
    totals = np.empty((len(still), run.paths, len(cases)))
    for rows, rollout in run.rollouts(covariates):
        for k, (plan, rivals) in enumerate(cases):
            totals[rows, :, k] = rollout.expectations(plan[rows, None], cut(rivals, rows)).sum(2)
    unit = None if relative else 0.01 if 0 < abs(move) < 1 else 1
    return Elasticities(history, name, unit, totals, move / (unit or 1), provenance=run.provenance)
