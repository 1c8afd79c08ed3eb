"""A forecast, the difference between two, and that difference dose by dose."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ifonly.errors import IfonlyError
from ifonly.forecasting.results import Result, interval, with_columns
from ifonly.forecasting.scenarios import differing
from ifonly.storage import records
from ifonly.text import number

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Forecast(Result):
    """Sampled paths of the target under one scenario.

    Attributes
    ----------
    samples : (series, paths, steps)
    control_samples : (series, paths, steps), and one more axis if there are several controls
    times : (series, steps)
    supported : (series, steps), false where the history does not support the controls that were set
    """

    title = "Forecast"
    caption = "The line is the median; the bands hold 50% and 80% of the paths."
    steps: np.ndarray  # after each series' end; zero or less in a replay
    plan: np.ndarray  # (series, steps, controls), NaN where they were not set
    samples: np.ndarray
    controls: np.ndarray  # (series, paths, steps, controls)
    supported: np.ndarray

    @property
    def times(self) -> np.ndarray:
        return self.history.clock.around(self.history.last, self.steps)

    @property
    def control_samples(self) -> np.ndarray:
        return self.controls[..., 0] if self.controls.shape[-1] == 1 else self.controls

    @property
    def scenario(self) -> str:
        """The controls in a few words."""
        return self.describe(range(self.plan.shape[-1]))

    def describe(self, controls: Iterable[int]) -> str:
        """The same, for the controls at these positions."""
        parts = []
        for j in controls:
            name, plan = self.history.names.controls[j], self.plan[..., j]
            values, used = np.unique(plan), np.unique(plan[plan != 0])
            if np.isnan(values[0]):
                continue
            if len(values) == 1:
                parts.append(f"{name} at {values[0]:.4g}")
            elif len(used) == 1 and (plan == plan[0]).all():
                span = self.history.clock.span(int((plan[0] != 0).sum()))
                parts.append(f"{name} at {used[0]:.4g} for {span}")
            else:
                parts.append(f"{name} as planned")
        unset = "as they were" if self.steps[0] <= 0 else "as usual"
        return " and ".join(parts) or f"the controls {unset}"

    @property
    def headline(self) -> str:
        return (
            f"With {self.scenario}, {self._subject()} comes to {amount(self.samples.sum(2))} "
            f"in the next {self.history.clock.span(len(self.steps))}."
        )

    def to_frame(self, quantiles: Sequence[float] = (0.1, 0.5, 0.9)) -> pd.DataFrame:
        """By series and time: mean, quantiles (`q10`, ...), mean controls, and `supported`."""
        quantiles = np.atleast_1d(quantiles).tolist()
        if not all(0 <= share <= 1 for share in quantiles):
            raise IfonlyError("Quantiles lie between 0 and 1, such as 0.1 and 0.9.")
        values = np.quantile(self.samples, quantiles, axis=1)
        controls = np.where(np.isnan(self.plan), self.controls.mean(1), self.plan)
        return with_columns(
            self._keys(self.times),
            {"mean": self.samples.mean(1)},
            {f"q{100 * share:g}": value for share, value in zip(quantiles, values, strict=True)},
            dict(zip(self.history.names.controls, np.moveaxis(controls, -1, 0), strict=True)),
            {"supported": self.supported},
        )

    def totals(self, level: float = 0.8) -> pd.DataFrame:
        """One row per series: the horizon's `mean` total, its `low` and `high`, and `supported`."""
        low, high = interval(self.samples.sum(2), level)
        values = {"mean": self.samples.sum(2).mean(1), "low": low, "high": high}
        return with_columns(self._keys(), values, {"supported": self.supported.all(1)})

    def plot(self, ax: Any = None, id: object = None) -> "Figure":
        """A fan chart of the series `id`, with the controls beneath."""
        from ifonly.forecasting.plots import scenarios

        return scenarios([self], self.history.position(id), ax)


@dataclass(frozen=True, repr=False, eq=False)
class Effect(Result):
    """The difference that one scenario makes against another, with the same luck in both.

    Its intervals include the luck, and the model's doubt about how each series responds.
    """

    title = "Effect"
    caption = (
        "Both scenarios share their luck, so the bottom row shows what the controls alone change. "
        "The bands hold 50% and 80% of the paths."
    )
    do: Forecast
    versus: Forecast

    @property
    def samples(self) -> np.ndarray:
        """(series, paths, steps); NaN where a replayed step has no record."""
        return self.do.samples - self.versus.samples

    @property
    def times(self) -> np.ndarray:
        """(series, steps)"""
        return self.do.times

    @property
    def supported(self) -> np.ndarray:
        """(series, steps): true where the history supports both scenarios."""
        return self.do.supported & self.versus.supported

    @property
    def headline(self) -> str:
        totals, past = np.nansum(self.samples, 2), self.do.steps[0] <= 0
        sign = -1 if totals.sum() < 0 else 1
        verbs = ("would have raised", "would have lowered") if past else ("raises", "lowers")
        return (
            f"{self._contrast()} {verbs[int(sign < 0)]} "
            f"{self._subject()} by {amount(sign * totals)} in the {'last' if past else 'next'} "
            f"{self.history.clock.span(len(self.do.steps))}."
        )

    def to_frame(self, level: float = 0.8) -> pd.DataFrame:
        """By series and time: both means, the `effect`, its `low` and `high`, and `supported`."""
        values = self._summary(self.do.samples, self.versus.samples, level)
        return with_columns(self._keys(self.times), values, {"supported": self.supported})

    def totals(self, level: float = 0.8) -> pd.DataFrame:
        """As `to_frame`, summed over the steps: one row per series."""
        do, versus = np.nansum(self.do.samples, 2), np.nansum(self.versus.samples, 2)
        values = self._summary(do, versus, level)
        return with_columns(self._keys(), values, {"supported": self.supported.all(1)})

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"totals": records.rows(self.totals())}

    def plot(self, ax: Any = None, id: object = None) -> "Figure":
        """Both scenarios of the series `id` side by side, their controls, and the effect."""
        from ifonly.forecasting.plots import scenarios

        return scenarios([self.do, self.versus], self.history.position(id), ax)

    def _contrast(self) -> str:
        moved = np.flatnonzero(differing(self.do.plan, self.versus.plan))
        do, versus = self.do.describe(moved), self.versus.describe(moved)
        if do != versus:
            return f"Having {do}, instead of {versus},"
        gaps, names = self.do.plan - self.versus.plan, self.history.names.controls
        if len(moved) == 1 and np.allclose(gaps[..., moved], gap := gaps[0, 0, moved[0]]):
            return f"Having {names[moved[0]]} {'higher' if gap > 0 else 'lower'} by {abs(gap):.4g}"
        return "Following the first plan, instead of the second,"

    @staticmethod
    def _summary(do: np.ndarray, versus: np.ndarray, level: float) -> dict[str, np.ndarray]:
        low, high = interval(do - versus, level)
        means = {"do": do.mean(1), "versus": versus.mean(1), "effect": (do - versus).mean(1)}
        return means | {"low": low, "high": high}


@dataclass(frozen=True, repr=False, eq=False)
class DoseResponse(Result):
    """The horizon's total while one control is held at each of several levels.

    Attributes
    ----------
    levels, supported : (series, levels)
    totals : (series, paths, levels), with the same luck at every level
    """

    title = "Dose and response"
    caption = (
        "The total gained over the lowest level, with the control held for the whole horizon. "
        "Hollow points are settings that the history does not support."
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
        return (
            f"Raising {self.control} from {self.levels.min():.4g} to {self.levels.max():.4g} "
            f"changes {self._subject()} by {amount(self.gains[..., -1])}."
        )

    def to_frame(self, level: float = 0.8) -> pd.DataFrame:
        """By series and level: the `total`, the `effect` over the lowest level, its interval."""
        low, high = interval(self.gains, level)
        keys = self._keys()
        return with_columns(
            keys.loc[keys.index.repeat(self.levels.shape[1])].reset_index(drop=True),
            {self.control: self.levels},
            {"total": self.totals.mean(1), "effect": self.gains.mean(1), "low": low, "high": high},
            {"supported": self.supported},
        )

    def plot(self, ax: Any = None, id: object = None) -> "Figure":
        """The curve of the series `id`."""
        from ifonly.forecasting.plots import dose_response

        return dose_response(self, self.history.position(id), ax)


def amount(totals: np.ndarray) -> str:
    """The mean of totals (series, paths), summed over the series.

    Only one series gets an interval: the luck that several have in common is not modelled.
    """
    mean = number(totals.mean(1).sum())
    if len(totals) > 1:
        return mean
    low, high = interval(totals, 0.8)[:, 0]
    return f"{mean} (80% interval {number(low)} to {number(high)})"
