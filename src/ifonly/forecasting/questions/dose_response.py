"""The horizon's total, level by level of one control."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ifonly.forecasting.questions.answer import (
    SeriesResult,
    amount,
    interval,
    setting,
    with_columns,
)
from ifonly.forecasting.questions.forecast import forecast_rows
from ifonly.forecasting.simulator import Simulation
from ifonly.report.blocks import Chart


@dataclass(frozen=True, repr=False, eq=False)
class DoseResponse(SeriesResult):
    """The horizon's total while one control is held at each of several levels.

    Attributes
    ----------
    levels, supported : (series, levels)
    totals : (series, paths, levels), with the same luck at every level
    """

    title = "Dose and response"
    json_format = "ifonly.doseresponse"
    chart = Chart(
        "dose_response",
        "The total gained over the lowest supported level, with the control held for the whole "
        "horizon. Hollow points are settings that the history does not support.",
    )
    control: str
    levels: np.ndarray
    totals: np.ndarray
    supported: np.ndarray
    steps: int

    @property
    def gains(self) -> np.ndarray:
        """`totals`, less the total at the lowest level that the history supports."""
        return self.totals - self._totals_at(self.supported.argmax(1))[..., None]

    @property
    def notes(self) -> list[str]:
        return super().notes + self._doubts()

    @property
    def headline(self) -> str:
        span = self.history.clock.span(self.steps)
        if not (known := self.supported.sum(1) > 1).any():
            return f"The history supports no two levels of {self.control} held for {span}."
        ends = self.supported.argmax(1), -1 - self.supported[:, ::-1].argmax(1)
        low, high = (self.levels[np.arange(len(known)), end][known] for end in ends)
        gains = amount((self._totals_at(ends[1]) - self._totals_at(ends[0]))[known])
        rise = "from its lowest supported level to its highest"
        if np.ptp(low) == np.ptp(high) == 0:
            unit = self.history.unit_of(self.control)
            rise = f"from {setting(low[0])}{unit} to {setting(high[0])}{unit}"
        subject = self._subject()
        if not known.all():
            subject = f"{self.history.names.target} over {known.sum():,} of the series"
        sentence = f"Raising {self.control} {rise} for {span} changes {subject} by {gains}."
        return sentence + self._warning()

    def to_frame(self, level: float = 0.8) -> pd.DataFrame:
        """By series and level: the `total`, the `effect` as in `gains`, its interval."""
        low, high = interval(self.gains, level)
        return with_columns(
            self._keys(each=self.levels.shape[1]),
            {self.control: self.levels},
            {"total": self.totals.mean(1), "effect": self.gains.mean(1), "low": low, "high": high},
            {"supported": self.supported},
        )

    def _totals_at(self, places: np.ndarray) -> np.ndarray:
        return self.totals[np.arange(len(places)), :, places]


def dose_response(
    run: Simulation, j: int, levels: np.ndarray, others: np.ndarray, covariates: np.ndarray
) -> DoseResponse:
    """Hold control `j` at each of `levels` (series, levels), and the rest as in `others`."""
    totals = np.empty((len(levels), run.paths, levels.shape[1]))
    supported = np.empty(levels.shape, bool)
    plans = [others.copy() for _ in levels.T]
    for plan, level in zip(plans, levels.T, strict=True):
        plan[..., j] = level[:, None]
    for rows, outcomes in forecast_rows(run, plans, covariates):
        for k, (samples, _, fine) in enumerate(outcomes):
            totals[rows, :, k], supported[rows, k] = samples.sum(2), fine.all(1)
    parts = run.history.names.controls[j], levels, totals, supported, others.shape[1]
    return DoseResponse(run.history, *parts, provenance=run.provenance)
