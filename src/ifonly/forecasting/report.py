"""Everything that a planner asks of one table, on one page."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data.panel import Panel
from ifonly.errors import IfonlyError, match_name
from ifonly.forecasting.forecaster import LongTable, WhatIfForecaster
from ifonly.forecasting.inputs.dataset import History, read_numbers
from ifonly.forecasting.inputs.scenarios import Scenario, read_scenario
from ifonly.forecasting.questions.answer import (
    ASSUMPTIONS,
    SeriesResult,
    folded_table,
    interval,
    with_columns,
)
from ifonly.forecasting.questions.backtest import ForecastBacktest
from ifonly.forecasting.questions.effect import Effect
from ifonly.forecasting.questions.forecast import Forecast
from ifonly.progress import Progress, silent
from ifonly.report.blocks import Section, Tile, Tone
from ifonly.report.result import Result
from ifonly.text import number


@dataclass(frozen=True, repr=False, eq=False)
class ForecastReport(Result):
    """An answer for every series, and a closer look at one of them."""

    title = "What-if forecast"
    json_format = "ifonly.forecast-report"
    plots_module = SeriesResult.plots_module
    overall: Forecast | Effect
    focus: Forecast | Effect
    more: list[SeriesResult]
    notes: list[str]

    @property
    def headline(self) -> str:
        return self.focus.headline

    def __str__(self) -> str:
        lines = [result.headline for result in (self.overall, self.focus, *self.more)]
        return "\n".join(dict.fromkeys(lines))

    @property
    def all_notes(self) -> list[str]:
        told = self.overall.notes + self.focus.notes
        further = [f"{r.title}: {note}" for r in self.more for note in r.notes if note not in told]
        return self.overall.notes + further + self.notes

    def quantiles(self, levels: list[float]) -> pd.DataFrame:
        """Of every series, with a `scenario` column if there are two."""
        if isinstance(self.overall, Forecast):
            return self.overall.to_frame(levels)
        frames = []
        for name, forecast in [("do", self.overall.do), ("versus", self.overall.versus)]:
            frame = forecast.to_frame(levels)
            frames.append(with_columns(frame, {"scenario": [name] * len(frame)}))
        return pd.concat(frames, ignore_index=True)

    def tiles(self) -> list[Tile]:
        focus, fine = self.focus, self.focus.supported
        totals: dict[str, Forecast | Effect] = {"Total": focus}
        if isinstance(focus, Effect):
            totals = {"Total if done": focus.do, "Total otherwise": focus.versus, "Effect": focus}
        tiles = [_total_tile(label, result.samples.sum(2)) for label, result in totals.items()]
        tone: Tone = "good" if fine.all() else "caution"
        tiles.append(
            Tile("Supported steps", f"{fine.sum()} of {fine.size}", "by the history", tone)
        )
        for result in self.more:
            if isinstance(result, ForecastBacktest) and result.naive_error:
                ratio = result.error / result.naive_error
                tone = "good" if ratio < 1 else "bad"
                tiles.append(
                    Tile("Backtest error", f"{ratio:.0%}", "of the naive forecast's", tone)
                )
        return tiles

    def sections(self) -> list[Section]:
        told, shown = self.notes + self.focus.notes, self.focus.ids[0]
        sections = [self.focus.section(told)]
        for result in self.more:
            notes = [note for note in result.notes if note not in told]
            drawn = isinstance(result, ForecastBacktest) and shown in result.history.ids
            sections.append(result.section(notes, result.headline, shown if drawn else None))
            told += notes
        if len(self.overall.ids) > 1:
            totals = self.overall.totals()
            totals = totals.sort_values(totals.columns[1], ascending=False, kind="stable")
            table = folded_table("Totals over the horizon, largest first", totals)
            sections.append(Section("Every series", [table]))
        return [*sections, ASSUMPTIONS]

    def _record(self) -> dict[str, Any]:
        parts = [self.overall, *self.more]
        named = {part.json_format.removeprefix("ifonly."): part.to_dict() for part in parts}
        return {"notes": self.notes} | named


def make_report(
    model: WhatIfForecaster,
    table: LongTable,
    do: Scenario = None,
    versus: Scenario = None,
    *,
    horizon: int | None = None,
    id: object = None,
    planning: Mapping[str, Any] | None = None,
    progress: Progress = silent,
) -> ForecastReport:
    """Ask `model` everything, having fitted it if it is new.

    Last rows without a target are the future: they hold the covariates, and the controls that both
    scenarios leave unset. The model's horizon becomes `horizon`, or else their length.
    `id` is the series to look at, by default the largest. `planning` holds the options of `plan`.
    """
    fitted = hasattr(model, "simulator_")
    panel, names = model.read(table, fitted=fitted)
    ahead, future, notes = _future_rows(panel, names.target), None, []
    if ahead.any():
        future = panel.table.iloc[panel.rows[ahead]]
        model.horizon = int(np.bincount(panel.units[ahead]).max())
        notes.append(f"Rows after the last {names.target}, taken as the future: {len(future)}.")
    elif names.covariates:
        raise IfonlyError(
            f"The --known columns must run on through the horizon. Add rows with {names.target!r} "
            "left blank."
        )
    model.horizon, panel = model.horizon if horizon is None else horizon, panel.take(~ahead)
    if not fitted:
        model.fit(panel, progress=progress)
    past = History(panel, names)
    sizes = past.target.abs().groupby(past.series).mean()
    row = int(sizes.argmax()) if id is None else past.position(id)
    one, steps = panel.take(panel.units == row), np.arange(1, model.horizon + 1)
    planned, *plans = (read_scenario(scenario, past, steps) for scenario in (future, do, versus))
    named = np.flatnonzero(~np.isnan(plans).all((0, 1, 2)))
    plans = [np.where(np.isnan(plan), planned, plan) for plan in plans]
    if not named.size:  # the table's own plan, against none
        plans = [planned] if np.isnan(planned).all() else [planned, np.full_like(planned, np.nan)]
    given: dict[str, Any] = {"future": future if names.covariates else None, "progress": progress}

    def by_name(plan: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(names.controls, np.moveaxis(plan, -1, 0), strict=True))

    ask: Any = model.effect if len(plans) == 2 else model.forecast
    overall = ask(panel, *map(by_name, plans), **given)
    focus = ask(one, *(by_name(plan[row]) for plan in plans), **given)
    more: list[SeriesResult] = []
    varied = [j for j, control in enumerate(model.simulator_.controls) if control.deviation]
    if varied or planning:
        lead = names.controls[next(iter([*named, *varied]), 0)]
        j = match_name((planning or {}).get("control") or lead, names.controls, "control")
        others = by_name(np.where(np.arange(len(names.controls)) == j, np.nan, plans[0][row]))
        if planning:
            options = {**planning, "control": names.controls[j]}
            more.append(model.plan(one, do=others, **options, **given))
        more.append(model.dose_response(one, names.controls[j], do=others, **given))
        more.append(checks := model.check(panel, progress=progress))
        if not checks.passed[varied.index(j)]:
            notes.append(f"The effect of {names.controls[j]} fails the placebo check.")
    try:
        more.append(model.backtest(panel, progress=progress))
    except IfonlyError as refusal:
        notes.append(f"No backtest. {refusal}")
    return ForecastReport(overall, focus, more, notes, provenance=overall.provenance)


def _future_rows(panel: Panel, target: str) -> np.ndarray:
    """The mask of the rows after the history, which have no target yet."""
    times = pd.Series(panel.clock.ticks(panel.times))
    ends = times.where(read_numbers(panel, target).notna()).groupby(panel.units).transform("max")
    ahead = times > ends
    if not ahead.groupby(panel.units).any().all():  # then a blank at the end of one is only missing
        ahead = times > ends.max()
    return ahead.to_numpy()


def _total_tile(label: str, totals: np.ndarray) -> Tile:
    low, high = interval(totals, 0.8)[:, 0]
    return Tile(label, number(totals.mean()), f"80%: {number(low)} to {number(high)}")
