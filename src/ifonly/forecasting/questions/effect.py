"""The difference between two scenarios, ahead of the history or over its last steps again."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ifonly.forecasting.inputs.controls import returns_to_rest
from ifonly.forecasting.inputs.scenarios import differing, percent_notes
from ifonly.forecasting.questions.answer import (
    SeriesResult,
    amount,
    interval,
    setting,
    support_notes,
    with_columns,
)
from ifonly.forecasting.questions.forecast import Forecast
from ifonly.forecasting.rivals import cut, rivals_under
from ifonly.forecasting.simulator import Simulation
from ifonly.report.blocks import Chart
from ifonly.storage import records


@dataclass(frozen=True, repr=False, eq=False)
class Effect(SeriesResult):
    """The difference that one scenario makes against another, with the same luck in both.

    Its intervals include the luck, and the model's doubt about how each series responds.
    """

    title = "Effect"
    json_format = "ifonly.effect"
    chart = Chart(
        "effect",
        "Both scenarios share their luck, so the green panels show what the controls alone change. "
        "The bands hold 50% and 80% of the paths.",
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
    def notes(self) -> list[str]:
        plans = np.concatenate([self.do.plan, self.versus.plan])
        notes = super().notes + percent_notes(self.history, plans)
        return notes + support_notes(self.history, self.supported) + self._doubts()

    @property
    def headline(self) -> str:
        totals, past = np.nansum(self.samples, 2), self.do.steps[0] <= 0
        sign = -1 if totals.sum() < 0 else 1
        verbs = ("would have raised", "would have lowered") if past else ("raises", "lowers")
        return (
            f"{self._contrast()} {verbs[int(sign < 0)]} "
            f"{self._subject()} by {amount(sign * totals)} in the {'last' if past else 'next'} "
            f"{self.history.clock.span(len(self.do.steps))}.{self._warning()}"
        )

    def to_frame(self, level: float = 0.8) -> pd.DataFrame:
        """By series and time: both means, the `effect`, its `low` and `high`, and `supported`."""
        values = self._summary(self.do.samples, self.versus.samples, level)
        return with_columns(self._keys(self.times), values, {"supported": self.supported})

    def totals(self, level: float = 0.8, by: Any = None) -> pd.DataFrame:
        """As `to_frame`, summed over the steps: by series, or as in `Forecast.totals`."""
        keys, add = self._grouped(by)
        do, versus = (add(np.nansum(side.samples, 2)) for side in (self.do, self.versus))
        supported = add((~self.supported).sum(1)) == 0
        return with_columns(keys, self._summary(do, versus, level), {"supported": supported})

    def only(self, id: object) -> "Effect":
        """The part for one series."""
        do = self.do.only(id)
        return replace(self, history=do.history, do=do, versus=self.versus.only(id))

    def _record(self) -> dict[str, Any]:
        return super()._record() | {"totals": records.rows(self.totals())}

    def _contrast(self) -> str:
        moved = np.flatnonzero(differing(self.do.plan, self.versus.plan))
        do, versus = self.do.describe(moved), self.versus.describe(moved)
        if do != versus:
            return f"Having {do}, instead of {versus},"
        gaps, names = self.do.plan - self.versus.plan, self.history.names.controls
        if len(moved) == 1 and np.allclose(gaps[..., moved], gap := gaps[0, 0, moved[0]]):
            way = "higher" if gap > 0 else "lower"
            return f"Having {names[moved[0]]} {way} by {setting(abs(gap))}"
        return "Following the first plan, instead of the second,"

    @staticmethod
    def _summary(do: np.ndarray, versus: np.ndarray, level: float) -> dict[str, np.ndarray]:
        low, high = interval(do - versus, level)
        means = {"do": do.mean(1), "versus": versus.mean(1), "effect": (do - versus).mean(1)}
        return means | {"low": low, "high": high}


def replay(run: Simulation, plan: np.ndarray) -> Effect:
    """The last steps under `plan`, against what happened. NaN keeps the real control."""
    history, (count, steps, _) = run.history, plan.shape
    actual, real = history.recent(history.target, steps), history.recent(history.controls, steps)
    samples, supported = np.empty((count, run.paths, steps)), np.empty((count, steps), bool)
    rivals = rivals_under(run, plan, 1 - steps)
    for state in run.states(run.paths * steps):
        rows = state.rows
        samples[rows], supported[rows] = state.replay(
            plan[rows], actual[rows], run.paths, cut(rivals, rows)
        )
    supported |= returns_to_rest(history, np.where(np.isnan(plan), real, plan), 1 - steps)

    def scenario(plan: np.ndarray, outcomes: np.ndarray, supported: np.ndarray) -> Forecast:
        controls = np.where(np.isnan(plan), real, plan)[:, None]
        outcomes, past = np.broadcast_to(outcomes, samples.shape), np.arange(1 - steps, 1)
        return Forecast(
            history, past, plan, outcomes, controls, supported, provenance=run.provenance
        )

    happened = scenario(np.full_like(plan, np.nan), actual[:, None], np.ones_like(supported))
    return Effect(history, scenario(plan, samples, supported), happened, provenance=run.provenance)
