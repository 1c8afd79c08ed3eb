"""The horizon's total, level by level of one control."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ifonly.forecasting.questions.answer import SeriesResult, amount, interval, with_columns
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
        "The total gained over the lowest level, with the control held for the whole horizon. "
        "Hollow points are settings that the history does not support.",
    )
    control: str
    levels: np.ndarray
    totals: np.ndarray
    supported: np.ndarray

    @property
    def gains(self) -> np.ndarray:
        """`totals`, less the total at the lowest level."""
        return self.totals - self.totals[..., :1]

    @property
    def headline(self) -> str:
        low, high = (
            f"{level:.4g}{self.history.unit_of(self.control)}"
            for level in (self.levels.min(), self.levels.max())
        )
        return (
            f"Raising {self.control} from {low} to {high} "
            f"changes {self._subject()} by {amount(self.gains[..., -1])}."
        )

    def to_frame(self, level: float = 0.8) -> pd.DataFrame:
        """By series and level: the `total`, the `effect` over the lowest level, its interval."""
        low, high = interval(self.gains, level)
        return with_columns(
            self._keys(each=self.levels.shape[1]),
            {self.control: self.levels},
            {"total": self.totals.mean(1), "effect": self.gains.mean(1), "low": low, "high": high},
            {"supported": self.supported},
        )


def dose_response(
    run: Simulation, j: int, levels: np.ndarray, others: np.ndarray, covariates: np.ndarray
) -> DoseResponse:
    """Hold control `j` at each of `levels` (series, levels), and the rest as in `others`."""
    totals = np.empty((len(levels), run.paths, levels.shape[1]))
    supported = np.empty(levels.shape, bool)
    for rows, rollout in run.rollouts(covariates):
        plan = others[rows]
        for k in range(levels.shape[1]):
            plan[..., j] = levels[rows, k, None]
            samples, _, fine = rollout.simulate(plan)
            totals[rows, :, k], supported[rows, k] = samples.sum(2), fine.all(1)
    name = run.history.names.controls[j]
    return DoseResponse(run.history, name, levels, totals, supported, provenance=run.provenance)
