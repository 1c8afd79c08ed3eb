"""Reasons to doubt an effect: placebos, and the hidden cause that would cancel it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ifonly.forecasting.questions.answer import SeriesResult
from ifonly.forecasting.simulator import Simulation
from ifonly.report.blocks import Chart

_SHIFTS = np.r_[0, np.linspace(0.1, 0.9, 39)]  # as shares of a series' length


@dataclass(frozen=True, repr=False, eq=False)
class PlaceboChecks(SeriesResult):
    """How well each control's same-step effect, averaged over all series, stands up.

    Attributes
    ----------
    controls : the names of those that varied
    real : (controls,), the correlation between surprises in the control and in the target
    placebos : (controls, 39), the same with the control's surprises moved to other times
    passed : (controls,), whether the real correlation is larger than every placebo's
    hidden_cause : (controls,), the share of the unexplained variance of both the control and the
        target that an unrecorded cause must account for to cancel the effect
    """

    title = "Could it be chance, or a hidden cause?"
    json_format = "ifonly.checks"
    chart = Chart(
        "placebos",
        "A placebo moves the unpredictable part of a control to other times, where it can have no "
        "effect. A real effect lies outside the placebos.",
    )
    controls: list[str]
    real: np.ndarray
    placebos: np.ndarray

    @property
    def passed(self) -> np.ndarray:
        return np.abs(self.real) > np.abs(self.placebos).max(1)

    @property
    def hidden_cause(self) -> np.ndarray:
        # Cinelli and Hazlett's robustness value.
        odds = self.real**2 / np.maximum(1 - self.real**2, 1e-6)
        return (np.sqrt(odds**2 + 4 * odds) - odds) / 2

    @property
    def headline(self) -> str:
        return " ".join(
            f"The effect of {name} beats all {self.placebos.shape[1]} placebos; to cancel it, a "
            f"hidden cause would have to drive {share:.0%} of what is unexplained in both {name} "
            f"and {self.history.names.target}."
            if passed
            else f"The effect of {name} does not stand out from its placebos, and may be chance."
            for name, passed, share in zip(
                self.controls, self.passed, self.hidden_cause, strict=True
            )
        )

    def to_frame(self) -> pd.DataFrame:
        """One row per control."""
        return pd.DataFrame(
            {
                "control": self.controls,
                "correlation": self.real,
                "largest_placebo": np.abs(self.placebos).max(1),
                "passed": self.passed,
                "hidden_cause": self.hidden_cause,
            }
        )


def check(run: Simulation) -> PlaceboChecks:
    varied = [j for j, control in enumerate(run.simulator.controls) if control.deviation]
    sums = np.zeros((3, len(varied), len(_SHIFTS)))  # of products, and of each side's squares
    for state in run.states(1):
        for order, j in enumerate(varied):
            control, target, weight = state.surprises(j)
            for k, shift in enumerate(_SHIFTS):
                moved = weight * np.roll(control * (weight > 0), round(shift * weight.shape[1]), 1)
                met = weight * target * (moved != 0)
                sums[:, order, k] += (moved * met).sum(), (moved**2).sum(), (met**2).sum()
    correlations = sums[0] / np.maximum(np.sqrt(sums[1] * sums[2]), 1e-300)
    names = [run.history.names.controls[j] for j in varied]
    real, placebos = correlations[:, 0], correlations[:, 1:]
    return PlaceboChecks(run.history, names, real, placebos, provenance=run.provenance)
