"""Sampled paths under a scenario."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ifonly.errors import IfonlyError
from ifonly.forecasting.inputs.controls import returns_to_rest
from ifonly.forecasting.inputs.scenarios import percent_notes
from ifonly.forecasting.questions.answer import (
    SeriesResult,
    amount,
    interval,
    setting,
    support_notes,
    with_columns,
)
from ifonly.forecasting.rivals import cut, rivals_under
from ifonly.forecasting.simulator import Simulated, Simulation
from ifonly.report.blocks import Chart


@dataclass(frozen=True, repr=False, eq=False)
class Forecast(SeriesResult):
    """Sampled paths of the target under one scenario.

    Attributes
    ----------
    samples : (series, paths, steps)
    control_samples : (series, paths, steps), and one more axis if there are several controls
    times : (series, steps)
    supported : (series, steps), false where the history does not support the controls that were set
    """

    title = "Forecast"
    json_format = "ifonly.forecast"
    chart = Chart("forecast", "The line is the median; the bands hold 50% and 80% of the paths.")
    steps: np.ndarray  # after each series' end; zero or less in a replay
    plan: np.ndarray  # (series, steps, controls), NaN where they were not set
    samples: np.ndarray
    controls: np.ndarray  # (series, paths, steps, controls), with one path if none is sampled
    supported: np.ndarray

    @classmethod
    def blank(cls, run: Simulation, plan: np.ndarray) -> "Forecast":
        """To `fill`, some series at a time."""
        count, steps, _ = plan.shape
        return cls(
            run.history,
            steps=np.arange(1, steps + 1),
            plan=plan,
            samples=np.empty((count, run.paths, steps)),
            controls=plan[:, None].repeat(run.paths if np.isnan(plan).any() else 1, 1),
            supported=np.empty((count, steps), bool),
            provenance=run.provenance,
        )

    def fill(self, rows: np.ndarray, outcome: Simulated) -> None:
        _, paths, steps, _ = self.controls.shape
        self.samples[rows] = outcome.samples[..., :steps]
        self.supported[rows] = outcome.supported[:, :steps]
        self.controls[rows] = outcome.controls[:, :paths, :steps]

    def only(self, id: object) -> "Forecast":
        """The part for one series."""
        row = self.history.position(id)
        parts = ("plan", "samples", "controls", "supported")
        arrays: dict[str, Any] = {name: getattr(self, name)[[row]] for name in parts}
        return replace(self, history=self.history.only(row), **arrays)

    @property
    def times(self) -> np.ndarray:
        return self.history.clock.around(self.history.last, self.steps)

    @property
    def control_samples(self) -> np.ndarray:
        controls = np.broadcast_to(self.controls, (*self.samples.shape, self.plan.shape[-1]))
        return controls[..., 0] if controls.shape[-1] == 1 else controls

    @property
    def expected(self) -> float:
        """The mean total of all series over the horizon."""
        return float(self.samples.mean(1).sum())

    @property
    def notes(self) -> list[str]:
        notes = super().notes + percent_notes(self.history, self.plan)
        return notes + support_notes(self.history, self.supported)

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
            unit = self.history.unit_of(name)
            if np.isnan(values[0]):
                continue
            if len(values) == 1:
                parts.append(f"{name} at {setting(values[0])}{unit}")
            elif len(used) == 1 and (plan == plan[0]).all():
                span = self.history.clock.span(int((plan[0] != 0).sum()))
                parts.append(f"{name} at {setting(used[0])}{unit} for {span}")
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
            self.history.names.by_control(controls),
            {"supported": self.supported},
        )

    def totals(self, level: float = 0.8, by: Any = None) -> pd.DataFrame:
        """The horizon's `mean` total, its `low` and `high`, and `supported`, for each series.

        `by` adds series up path by path: by a column or a list of them, by a mapping from ids, or
        "all".
        """
        keys, add = self._grouped(by)
        low, high = interval(totals := add(self.samples.sum(2)), level)
        values = {"mean": totals.mean(1), "low": low, "high": high}
        return with_columns(keys, values, {"supported": add((~self.supported).sum(1)) == 0})


def forecast_rows(
    run: Simulation, plans: Sequence[np.ndarray], covariates: np.ndarray, draw: int = 0
) -> Iterator[tuple[np.ndarray, list[Simulated]]]:
    """Some series at a time, and each plan's outcome for them, all with the same luck."""
    cases = [(plan, rivals_under(run, plan), returns_to_rest(run.history, plan)) for plan in plans]
    for state in run.states(run.paths * covariates.shape[1]):
        rollout = state.rollout(covariates[rows := state.rows], run.paths, draw)
        outcomes = []
        for plan, rivals, returns in cases:
            outcome = rollout.simulate(plan[rows], cut(rivals, rows))
            outcomes.append(outcome._replace(supported=outcome.supported | returns[rows]))
        yield rows, outcomes


def forecast(
    run: Simulation, plans: Sequence[np.ndarray], covariates: np.ndarray, draw: int = 0
) -> list[Forecast]:
    """One forecast for each plan, all with the same luck."""
    forecasts = [Forecast.blank(run, plan) for plan in plans]
    for rows, outcomes in forecast_rows(run, plans, covariates, draw):
        for result, outcome in zip(forecasts, outcomes, strict=True):
            result.fill(rows, outcome)
    return forecasts
