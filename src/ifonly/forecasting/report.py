"""Everything that a planner asks of one table, on one page."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data.panel import Panel
from ifonly.errors import IfonlyError, listing, match_name
from ifonly.forecasting.forecaster import LongTable, WhatIfForecaster
from ifonly.forecasting.inputs.controls import varied_controls
from ifonly.forecasting.inputs.dataset import History, read_numbers
from ifonly.forecasting.inputs.scenarios import Scenario, read_scenario
from ifonly.forecasting.questions.answer import (
    ASSUMPTIONS,
    SeriesResult,
    folded_table,
    total_tile,
    with_columns,
    worded_table,
)
from ifonly.forecasting.questions.backtest import ForecastBacktest
from ifonly.forecasting.questions.best_plan import BestPlan
from ifonly.forecasting.questions.effect import Effect
from ifonly.forecasting.questions.forecast import Forecast
from ifonly.progress import Progress, silent
from ifonly.report.blocks import Section, Text, Tile, Tone
from ifonly.report.result import Result
from ifonly.storage import records
from ifonly.text import joined, text_table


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
    best: BestPlan | None = None  # whose two scenarios `overall` then holds
    by: Any = None  # the totals to show, beside each series' own

    @property
    def headline(self) -> str:
        return (self.best or self.focus).headline

    def __str__(self) -> str:
        first = [self.best] if self.best else [self.overall, self.focus]
        lines = [result.headline for result in (*first, *self.more)]
        if self.best:
            lines.insert(1, self.best.summary)
        if self.by is not None:
            header, rows, numeric = worded_table(self.totals(self.by))
            lines.append(
                "\n".join(text_table([header, *rows], range(len(header) - numeric, len(header))))
            )
        return "\n".join(dict.fromkeys(lines))

    @property
    def all_notes(self) -> list[str]:
        first = (self.best or self.overall).notes
        further = [note for result in self.more for note in _own_notes(result)]
        return list(dict.fromkeys(first + further + self.notes))

    def totals(self, by: Any = None) -> pd.DataFrame:
        """Over the horizon: the gain of a best plan, the effect of a scenario, or the forecast."""
        return (self.best or self.overall).totals(by=by)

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
        tiles = self.best.tiles() if self.best else self._scenario_tiles()
        for result in self.more:
            if isinstance(result, ForecastBacktest):
                errors = {"the naive forecast": result.naive_error, **result.rival_errors}
                if least := errors[name := min(errors, key=errors.__getitem__)]:
                    ratio = result.error / least
                    tone: Tone = "good" if ratio < 1 else "caution" if ratio < 1.2 else "bad"
                    tiles.append(Tile("Backtest error", f"{ratio:,.0%}", f"of {name}'s", tone))
        return tiles

    def sections(self) -> list[Section]:
        shown, first = self.focus.ids[0], self.best or self.focus
        told = [*self.notes, *self.overall.history.told]
        told += [note for note in first.notes if note not in told]
        sections = [first.section(told, id=shown)]
        if self.by is not None:
            title = f"Totals by {joined(np.atleast_1d(self.by).astype(str))}"
            sections.append(Section(title, [worded_table(self.totals(self.by))]))
        for result in self.more:
            notes = [note for note in _own_notes(result) if note not in told]
            opening, id = result.headline, None
            if isinstance(result, ForecastBacktest) and shown in result.history.ids:
                opening, id = "\n".join(dict.fromkeys([result.sentence(shown), opening])), shown
            sections.append(result.section(notes, opening, id))
            told += notes
        if len(self.overall.ids) > 1 and not self.best:
            totals = self.overall.totals()
            totals = totals.sort_values(totals.columns[1], ascending=False, kind="stable")
            table = folded_table("Totals over the horizon, largest first", totals)
            sections.append(Section("Every series", [Text(self.overall.headline), table]))
        return [*sections, ASSUMPTIONS]

    def _scenario_tiles(self) -> list[Tile]:
        focus, fine = self.focus, self.focus.supported
        totals: dict[str, Forecast | Effect] = {"Total": focus}
        if isinstance(focus, Effect):
            totals = {"Total if done": focus.do, "Total otherwise": focus.versus, "Effect": focus}
        tiles = [total_tile(label, result.samples.sum(2)) for label, result in totals.items()]
        tone: Tone = "good" if fine.all() else "caution"
        label = f"Supported {focus.history.step_name}s"
        return [*tiles, Tile(label, f"{fine.sum()} of {fine.size}", "by the history", tone)]

    def _record(self) -> dict[str, Any]:
        parts = [part for part in (self.best, self.overall, *self.more) if part]
        named = {part.json_format.removeprefix("ifonly."): part.to_dict() for part in parts}
        totals = {} if self.by is None else {"totals": records.rows(self.totals(self.by))}
        return {"notes": self.notes} | totals | named


def make_report(
    model: WhatIfForecaster,
    table: LongTable,
    do: Scenario = None,
    versus: Scenario = None,
    *,
    horizon: int | None = None,
    id: object = None,
    planning: Mapping[str, Any] | None = None,
    optimizing: Mapping[str, Any] | None = None,
    by: Any = None,
    rivals: Mapping[str, Any] | None = None,
    progress: Progress = silent,
) -> ForecastReport:
    """Ask `model` everything, having fitted it if it is new.

    Last rows without a target are the future: they hold the covariates, and the controls that both
    scenarios leave unset. The model's horizon becomes `horizon`, or else their length.
    `id` is the series to look at, by default the largest. `planning` and `optimizing` hold the
    options of `plan` and `optimize`, `by` is as for `Forecast.totals`, and `rivals` as for
    `backtest`.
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
    past = model.read_history(panel)
    row = _shown(past, id, model.horizon)
    steps = np.arange(1, model.horizon + 1)
    planned, *plans = (read_scenario(scenario, past, steps) for scenario in (future, do, versus))
    named = np.flatnonzero(~np.isnan(plans).all((0, 1, 2)))
    plans = [np.where(np.isnan(plan), planned, plan) for plan in plans]
    if not named.size and not optimizing:  # the table's own plan, against none
        plans = [planned] if np.isnan(planned).all() else [planned, np.full_like(planned, np.nan)]
    given: dict[str, Any] = {"future": future if names.covariates else None, "progress": progress}

    best = None
    if optimizing:
        # The table's own plan is the one to beat, and binds only the controls that are not planned.
        wanted = np.atleast_1d(optimizing.get("control") or names.controls).tolist()
        free = [match_name(name, names.controls, "control") for name in wanted]
        plans[0][..., free] = read_scenario(do, past, steps)[..., free]
        fixed, otherwise = map(names.by_control, plans)
        best = model.optimize(panel, **optimizing, do=fixed, versus=otherwise, **given)
        overall = Effect(best.history, best.forecast, best.versus, provenance=best.provenance)
    else:
        ask: Any = model.effect if len(plans) == 2 else model.forecast
        overall = ask(panel, *map(names.by_control, plans), **given)
    overall.totals(by=by)  # refuses a wrong column before the slow part
    if best and id is None and best.promoted.any():
        row = int(np.where(best.promoted.any(1), best.gains.mean(1), -np.inf).argmax())
    focus = overall.only(past.ids[row])
    one = focus.history.panel
    more: list[SeriesResult] = []
    varied = varied_controls(model.simulator_.controls)
    if varied or planning:
        lead = names.controls[next(iter([*named, *varied]), 0)]
        j = match_name((planning or {}).get("control") or lead, names.controls, "control")
        others = names.by_control(
            np.where(np.arange(len(names.controls)) == j, np.nan, plans[0][row])
        )
        if planning:
            options = {**planning, "control": names.controls[j]}
            more.append(model.plan(one, do=others, **options, **given))
        more.append(model.dose_response(one, names.controls[j], do=others, **given))
        if past.target.min() >= 0 and (
            names.group is not None or past.controls.iloc[:, j].min() > 0
        ):
            more.append(model.elasticities(panel, names.controls[j], **given))
        more.append(model.check(panel, progress=progress))
    try:
        more.append(backtest := model.backtest(panel, rivals=rivals, progress=progress))
        if past.ids[row] not in backtest.history.ids:
            notes.append(
                f"{listing(focus.history.ids)} is too short for the backtest, which shows another."
            )
    except IfonlyError as refusal:
        notes.append(f"No backtest. {refusal}")
    return ForecastReport(overall, focus, more, notes, best, by, provenance=overall.provenance)


def _own_notes(result: SeriesResult) -> list[str]:
    """Without those on the history, which the first part has given."""
    given = result.history.notes
    return [note for note in result.notes if note not in given]


def _shown(history: History, id: object, horizon: int) -> int:
    """The series with this id, or else the largest of those long enough for a backtest."""
    if id is None:
        sizes = history.target.abs().groupby(history.series).mean()
        return int(np.lexsort((-sizes, history.lengths < 2 * horizon + 2))[0])
    if str(id) in history.ended.astype(str):
        raise IfonlyError(f"Series {listing([id])} ended before the rest: choose another.")
    return history.position(id)


def _future_rows(panel: Panel, target: str) -> np.ndarray:
    """The mask of the rows after the history, which have no target yet."""
    times = pd.Series(panel.clock.ticks(panel.times))
    ends = times.where(read_numbers(panel, target).notna()).groupby(panel.units).transform("max")
    ahead = times > ends
    if not ahead.groupby(panel.units).any().all():  # then a blank at the end of one is only missing
        ahead = times > ends.max()
    return ahead.to_numpy()
