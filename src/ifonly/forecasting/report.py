"""Everything that a planner asks of one table, on one page."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ifonly.errors import IfonlyError, match_name
from ifonly.forecasting.backtest import Backtest
from ifonly.forecasting.estimator import CausalDeepAR
from ifonly.forecasting.forecasts import Effect, Forecast
from ifonly.forecasting.history import History, read_ids, read_numbers, read_times
from ifonly.forecasting.results import JSON_VERSION, Result, interval, page, with_columns
from ifonly.forecasting.scenarios import Scenario, read_scenario
from ifonly.forecasting.schema import Names
from ifonly.progress import Progress, silent
from ifonly.storage.files import PathLike
from ifonly.text import number


@dataclass(frozen=True)
class Report:
    """An answer for every series, and a closer look at one of them."""

    overall: Forecast | Effect
    focus: Forecast | Effect
    more: list[Result]
    notes: list[str]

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

    def to_json(self) -> str:
        parts = {type(item).__name__.lower(): item.to_dict() for item in (self.overall, *self.more)}
        header = {"format": "ifonly.forecast-report", "version": JSON_VERSION, "notes": self.notes}
        return json.dumps(header | parts, indent=1, allow_nan=False)

    def to_html(self, path: PathLike | None = None) -> str:
        others = None
        if len(self.overall.ids) > 1:
            totals = self.overall.totals()
            others = totals.sort_values(totals.columns[1], ascending=False, kind="stable")
        focus = replace(self.focus, notes=self.notes + self.focus.notes)
        return page([focus, *self.more], path, self._tiles(), others)

    def _tiles(self) -> list[tuple[str, str, str, str]]:
        def total(label: str, samples: np.ndarray) -> tuple[str, str, str, str]:
            low, high = interval(samples.sum(2), 0.8)[:, 0]
            return label, number(samples.sum(2).mean()), f"80%: {number(low)} to {number(high)}", ""

        focus, fine = self.focus, self.focus.supported
        shown = (
            {"Total": focus}
            if isinstance(focus, Forecast)
            else {"Total if done": focus.do, "Total otherwise": focus.versus}
        )
        tiles = [total(label, forecast.samples) for label, forecast in shown.items()]
        tiles += [total("Effect", focus.samples)] if isinstance(focus, Effect) else []
        share, tone = f"{fine.sum()} of {fine.size}", "good" if fine.all() else "caution"
        tiles.append(("Supported steps", share, "by the history", tone))
        for result in self.more:
            if isinstance(result, Backtest) and result.naive_error:
                ratio = result.error / result.naive_error
                tone = "good" if ratio < 1 else "bad"
                tiles.append(("Backtest error", f"{ratio:.0%}", "of the naive forecast's", tone))
        return tiles


def split_future(table: pd.DataFrame, names: Names) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The history, and the rows after it, which have no target yet."""
    times = pd.Series(pd.factorize(read_times(table, names, None), sort=True)[0])
    series = pd.factorize(read_ids(table, names))[0]
    ends = times.where(read_numbers(table, names.target).notna()).groupby(series).transform("max")
    ahead = times > ends
    if not ahead.groupby(series).any().all():  # then a blank at the end of one is only missing
        ahead = times > ends.max()
    return table[~ahead.to_numpy()], table[ahead.to_numpy()]


def make_report(
    model: CausalDeepAR,
    history: pd.DataFrame,
    do: Scenario = None,
    versus: Scenario = None,
    *,
    future: pd.DataFrame | None = None,
    id: object = None,
    planning: Mapping[str, Any] | None = None,
    progress: Progress = silent,
) -> Report:
    """Ask a fitted `model` everything.

    `future` has the covariates, and the controls that both scenarios leave unset. `id` is the
    series to look at, by default the largest. `planning` holds the options of `model.plan`.
    """
    schema = model.model_.schema
    names, steps = schema.names, np.arange(1, model.horizon + 1)
    past = History.read(history, names, schema.clock)
    sizes = past.target.abs().groupby(past.series).mean()
    row = int(sizes.argmax()) if id is None else past.position(id)
    one = history[read_ids(history, names) == past.ids[row]]
    planned = read_scenario(future, past, steps)
    plans = [read_scenario(scenario, past, steps) for scenario in (do, versus)]
    named = np.flatnonzero(~np.isnan(plans).all((0, 1, 2)))
    plans = [np.where(np.isnan(plan), planned, plan) for plan in plans]
    if not named.size:  # the table's own plan, against none
        plans = [planned] if np.isnan(planned).all() else [planned, np.full_like(planned, np.nan)]
    given: dict[str, Any] = {"future": future if names.covariates else None, "progress": progress}

    def by_name(plan: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(names.controls, np.moveaxis(plan, -1, 0), strict=True))

    ask: Any = model.effect if len(plans) == 2 else model.forecast
    overall = ask(history, *map(by_name, plans), **given)
    focus = ask(one, *(by_name(plan[row]) for plan in plans), **given)
    more: list[Result] = []
    notes = []
    varied = [j for j, control in enumerate(schema.controls) if control.deviation]
    if varied or planning:
        lead = names.controls[next(iter([*named, *varied]), 0)]
        j = match_name((planning or {}).get("control") or lead, names.controls, "control")
        others = by_name(np.where(np.arange(len(names.controls)) == j, np.nan, plans[0][row]))
        if planning:
            options = {**planning, "control": names.controls[j]}
            more.append(model.plan(one, do=others, **options, **given))
        more.append(model.dose_response(one, names.controls[j], do=others, **given))
        more.append(checks := model.check(history, progress=progress))
        if not checks.passed[varied.index(j)]:
            notes.append(f"The effect of {names.controls[j]} fails the placebo check.")
    try:
        backtest = model.backtest(history, progress=progress)
        shown = past.ids[row] if past.ids[row] in backtest.history.ids else None
        more.append(replace(backtest, shown=shown))
    except IfonlyError as refusal:
        notes.append(f"No backtest. {refusal}")
    return Report(overall, focus, more, notes)
