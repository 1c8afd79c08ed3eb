"""The plan that earns most, and what it gains over business as usual."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ifonly.errors import listing
from ifonly.forecasting.optimizing.solve import Request, Solver
from ifonly.forecasting.questions.answer import (
    SeriesResult,
    amount,
    folded_table,
    grand_total,
    interval,
    total_tile,
    with_columns,
)
from ifonly.forecasting.questions.forecast import Forecast, forecast_rows
from ifonly.forecasting.simulator import Simulation
from ifonly.report.blocks import Chart, Section, Text, Tile
from ifonly.storage import records
from ifonly.text import counted, exact, joined, number, percent


@dataclass(frozen=True, repr=False, eq=False)
class BestPlan(SeriesResult):
    """The best plan found, judged on fresh paths that the search never saw.

    Attributes
    ----------
    values : (series, steps), and one more axis if several controls are planned
    gains : (series, paths), in the objective over `versus`, with what follows the horizon
    gain, chance_of_loss : of all series together
    spend : (series,), expected
    forecast, versus : the horizon under the plan, and without it
    """

    title = "Best plan"
    json_format = "ifonly.best-plan"
    chart = Chart("best_plan", "The plan beside business as usual, with the same luck in both.")
    request: Request
    forecast: Forecast
    versus: Forecast
    gains: np.ndarray
    later_gains: np.ndarray  # (series,): the part of the mean that comes after the horizon
    spend: np.ndarray
    held_back: np.ndarray

    @property
    def values(self) -> np.ndarray:
        values = self.forecast.plan[..., self.request.problem.planned]
        return values[..., 0] if values.shape[-1] == 1 else values

    @property
    def promoted(self) -> np.ndarray:
        """(series, steps): where a planned control is not at rest."""
        return self.request.problem.promoted(np.s_[:], self.forecast.plan[:, None])[:, 0]

    @property
    def gain(self) -> float:
        return float(self.gains.mean(1).sum())

    @property
    def chance_of_loss(self) -> float:
        return float((self.gains.sum(0) < 0).mean())

    @property
    def notes(self) -> list[str]:
        notes, problem = self.forecast.notes + self._doubts(), self.request.problem
        if (limited := self.held_back | ~problem.seen.all(1)).any():
            notes.append(
                f"Settings that the history does not support were ruled out for {limited.sum():,} "
                f"series: {listing(self.history.ids[limited], 5)}."
            )
        used = ~np.isclose(self.forecast.plan, problem.rest[:, None]).all((0, 1))
        if free := [j for j in self.request.objective.free if used[j]]:
            names = joined(str(self.history.names.controls[j]) for j in free)
            notes.append(
                f"The plan uses {names} at no cost. If there is one, give promotion_cost "
                "(--promotion-cost)."
            )
        return notes

    @property
    def headline(self) -> str:
        span, sign = self.history.clock.span, -1 if self.gain < 0 else 1
        whom = self._which() or "the series"
        otherwise = (
            "business as usual" if np.isnan(self.versus.plan).all() else self.versus.scenario
        )
        return (
            f"The best plan for {whom} in the next {span(self.promoted.shape[1])} "
            f"{'raises' if sign > 0 else 'lowers'} {self.request.objective.name} by "
            f"{amount(sign * self.gains)} against {otherwise}. The chance of a loss is "
            f"{self._chance()}.{self._warning()}"
        )

    @property
    def summary(self) -> str:
        """What the plan does, and how its gain is reckoned."""
        span, used = self.history.clock.span, self.promoted.any(1)
        where = f", in {used.sum():,} of the series" if len(self.ids) > 1 else ""
        does = (
            f"It has {counted(self.promoted.sum(), f'promoted {self.history.step_name}')}{where}."
        )
        sentences = [
            does if used.any() else "It has no promotion.",
            self.request.objective.explained,
        ]
        if after := self.request.problem.after.shape[1]:
            later = number(self.later_gains.sum(), self.gain / 10)
            sentences.append(f"The gain counts {later} for the {span(after)} after the plan.")
        return " ".join(sentences)

    def tiles(self) -> list[Tile]:
        request, history = self.request, self.history
        budget = "" if request.budget is None else f"of {exact(request.budget)}, "
        promoted = f"{budget}on {counted(self.promoted.sum(), f'promoted {history.step_name}')}"
        planned, usual = self.forecast.expected, self.versus.expected
        safe = self.chance_of_loss <= 0.1 and not self.doubtful
        return [
            total_tile("Gain", self.gains),
            Tile("Chance of a loss", self._chance(), "", "good" if safe else "caution"),
            Tile("Spend", number(self.spend.sum()), promoted),
            Tile(f"Total {history.names.target}", number(planned), f"against {number(usual)}"),
        ]

    def to_frame(self) -> pd.DataFrame:
        """By series and time: every control and the expected target. `do=` accepts it."""
        return with_columns(
            self._keys(self.forecast.times),
            self.history.names.by_control(self.forecast.plan),
            {"mean": self.forecast.samples.mean(1), "promoted": self.promoted},
            {"supported": self.forecast.supported},
        )

    def calendar(self) -> pd.DataFrame:
        """A row for each promotion at one setting: its series, `first`, `last` and controls."""
        plan, promoted = self.forecast.plan, self.promoted
        changes = np.pad(
            (plan[:, 1:] != plan[:, :-1]).any(-1), [(0, 0), (1, 1)], constant_values=True
        )
        firsts, lasts = promoted & changes[:, :-1], promoted & changes[:, 1:]
        times = self.forecast.times
        return with_columns(
            self._keys().iloc[np.nonzero(firsts)[0]].reset_index(drop=True),
            {"first": times[firsts], "last": times[lasts]},
            self.history.names.by_control(plan[firsts]),
        )

    def totals(self, level: float = 0.8, by: Any = None) -> pd.DataFrame:
        """By series, or as `Forecast.totals`: `gain`, its interval, `chance_of_loss`, `spend`."""
        keys, add = self._grouped(by)
        low, high = interval(gains := add(self.gains), level)
        return with_columns(
            keys,
            {"gain": gains.mean(1), "low": low, "high": high},
            {"chance_of_loss": (gains < 0).mean(1), "spend": add(self.spend)},
            {"promoted": add(self.promoted.sum(1))},
        )

    def section(self, notes: Any, opening: str = "", id: object = None) -> Section:
        totals, calendar, several = self.totals(), self.calendar(), len(self.ids) > 1
        totals = totals.iloc[np.argsort(-self.gains.mean(1), kind="stable")]
        drawn = Chart("calendar", "The series that gain most come first.", of=self)
        blocks = [
            Text(opening) if opening else None,
            Text(self.summary),
            *(Text(note, "caution") for note in notes),
            drawn if several and len(calendar) else None,
            Chart(self.chart.plot, self.chart.caption, of=self, options={"id": id}),
            folded_table("The calendar", calendar) if len(calendar) else None,
            folded_table("Gain by series", totals) if several else None,
        ]
        return Section(self.title, blocks, printed=True)

    def _chance(self) -> str:
        """No finer than the paths can tell."""
        if self.chance_of_loss < (least := max(0.01, 3 / self.gains.shape[1])) and self.gains.any():
            return f"under {least:.0%}"
        return percent(self.chance_of_loss)

    def _record(self) -> dict[str, Any]:
        gain, low, high = grand_total(self.gains)
        whole = {"gain": gain, "low": low, "high": high, "chance_of_loss": self.chance_of_loss}
        tables = {"totals": records.rows(self.totals()), "calendar": records.rows(self.calendar())}
        return super()._record() | {"objective": self.request.objective.explained} | whole | tables


def best_plan(run: Simulation, request: Request) -> BestPlan:
    solved = Solver(run, request).solve()
    plans, horizon = [request.problem.plan(solved.choice), request.otherwise], solved.horizon
    forecasts = [Forecast.blank(run, plan) for plan in (plans[0][:, :horizon], request.versus)]
    gains, later = np.zeros((len(solved.choice), run.paths)), np.zeros(len(solved.choice))
    for rows, outcomes in forecast_rows(run, plans, request.covariates, draw=1):
        for sign, result, outcome in zip((1, -1), forecasts, outcomes, strict=True):
            result.fill(rows, outcome)
            values = sign * request.objective.value(rows, outcome.samples, outcome.controls)
            gains[rows] += values.sum(2)
            later[rows] += values[..., horizon:].sum(2).mean(1)
    parts = forecasts[0], forecasts[1], gains, later, solved.spend, solved.held_back
    return BestPlan(run.history, request, *parts, provenance=run.provenance)
