"""Reasons to doubt an effect: placebos, and the hidden cause that would cancel it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from ifonly.forecasting.inputs.controls import varied_controls
from ifonly.forecasting.questions.answer import SeriesResult
from ifonly.forecasting.simulator import Simulation
from ifonly.report.blocks import Chart

_SHIFTS = np.r_[0, np.linspace(0.1, 0.9, 39)]  # as shares of a series' length
_MOST_LAGS = 26
_LATE_RISK = 0.025  # of finding a late effect where there is none


@dataclass(frozen=True, repr=False, eq=False)
class PlaceboChecks(SeriesResult):
    """How well each control's effect, averaged over all series, stands up.

    Attributes
    ----------
    controls : the names of those that varied
    lags : (controls,), the steps after which the effect shows most; 0 unless a late one stands out
    real : (controls,), the correlation of surprises in the control and, that late, in the target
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
    lags: np.ndarray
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
        span = self.history.clock.span
        return " ".join(
            f"The effect of {name}{f', {span(lag)} later,' if lag else ''} beats all "
            f"{self.placebos.shape[1]} placebos; to cancel it, a hidden cause would have to drive "
            f"{share:.0%} of what is unexplained in both {name} "
            f"and {self.history.names.target}."
            if passed
            else f"The effect of {name} does not stand out from its placebos, and may be chance."
            for name, lag, passed, share in zip(
                self.controls, self.lags.tolist(), self.passed, self.hidden_cause, strict=True
            )
        )

    def to_frame(self) -> pd.DataFrame:
        """One row per control."""
        return pd.DataFrame(
            {
                "control": self.controls,
                "lag": self.lags,
                "correlation": self.real,
                "largest_placebo": np.abs(self.placebos).max(1),
                "passed": self.passed,
                "hidden_cause": self.hidden_cause,
            }
        )


def check(run: Simulation) -> PlaceboChecks:
    varied = varied_controls(run.simulator.controls)
    lags = np.arange(1, 1 + min(int(np.median(run.history.lengths)) // 11, _MOST_LAGS))
    sums = np.zeros((3, len(varied), len(_SHIFTS) + len(lags)))
    for state in run.states(1):
        for order, j in enumerate(varied):
            control, target, weight = state.surprises(j)
            control, length = control * (weight > 0), weight.shape[1]
            shifts = np.r_[np.round(_SHIFTS * length).astype(int), lags] % length
            # Of the products, and of each side's squares, at every shift at once.
            earlier = np.fft.rfft([control, control**2, control != 0]).conj()
            later = np.fft.rfft([weight**2 * target, weight**2, (weight * target) ** 2])
            sums[:, order] += np.fft.irfft((earlier * later).sum(1), length)[:, shifts]
    sizes = np.sqrt(np.maximum(sums[1] * sums[2], 0))
    correlations = sums[0] / np.where(sizes > 1e-9 * sizes.max(1, keepdims=True), sizes, np.inf)
    now, placebos, late = np.split(correlations, [1, len(_SHIFTS)], axis=1)
    # Many lags are tried, so one must stand far out to count.
    bar = stats.t.isf(_LATE_RISK / 2 / max(len(lags), 1), placebos.shape[1])
    clear = np.abs(late) > bar * np.sqrt((placebos**2).mean(1, keepdims=True))
    found = np.abs(np.c_[now, late * clear]).argmax(1)
    real = np.c_[now, late][np.arange(len(varied)), found]
    names = [run.history.names.controls[j] for j in varied]
    return PlaceboChecks(run.history, names, found, real, placebos, provenance=run.provenance)
