"""Fan charts, and the other figures of a forecast."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ifonly.errors import IfonlyError
from ifonly.forecasting.inputs.dataset import History
from ifonly.forecasting.inputs.goals import PlanGoal
from ifonly.forecasting.questions.answer import setting
from ifonly.forecasting.questions.backtest import ForecastBacktest
from ifonly.forecasting.questions.best_plan import BestPlan
from ifonly.forecasting.questions.campaign import Campaign
from ifonly.forecasting.questions.dose_response import DoseResponse
from ifonly.forecasting.questions.effect import Effect
from ifonly.forecasting.questions.elasticities import Elasticities
from ifonly.forecasting.questions.forecast import Forecast
from ifonly.forecasting.questions.placebos import PlaceboChecks
from ifonly.forecasting.questions.plan import Plan
from ifonly.numerics.thinning import thinned
from ifonly.report.theme import (
    AMBER,
    BLUE,
    FAINT,
    GREEN,
    INK,
    MUTED,
    PAGE_WIDTH,
    PURPLE,
    RED,
    figure_width,
    panels,
    parted,
)
from ifonly.report.ticks import date_labels
from ifonly.text import exact

_SHOWN_SERIES = 25


def forecast(result: Forecast, ax: Any = None, id: object = None) -> Figure:
    return _scenarios([result], result.history.position(id), ax)


def effect(result: Effect, ax: Any = None, id: object = None) -> Figure:
    return _scenarios([result.do, result.versus], result.history.position(id), ax)


def plan(result: Plan, ax: Any = None, id: object = None) -> Figure:
    row = result.history.position(id)
    return _scenarios([result.forecast], row, ax, result.request.goals[row])


def best_plan(result: BestPlan, ax: Any = None, id: object = None) -> Figure:
    scenarios = [result.forecast, result.versus]
    return _scenarios(scenarios, result.history.position(id), ax, lead=["Plan: ", "Otherwise: "])


def calendar(result: BestPlan, ax: Any = None) -> Figure:
    """Promoted steps by series, each with its settings where there is room."""
    history, problem, plan = result.history, result.request.problem, result.forecast.plan
    steps, lines = result.forecast.steps, len(problem.planned)
    room = 18 if figure_width() == PAGE_WIDTH else 6  # labels abreast
    rows = np.argsort(-result.gains.mean(1), kind="stable")
    rows = rows[result.promoted[rows].any(1)][: _SHOWN_SERIES // min(lines, 2)]
    with panels(ax=ax, height=0.7 + len(rows) * (0.1 + 0.14 * lines)) as (figure, (panel,)):
        shifts = history.late[rows]
        for place, step in np.argwhere(result.promoted[rows]):
            row, along = rows[place], step - shifts[place]
            panel.barh(place, 0.94, 0.86, along - 0.47, color=BLUE, alpha=0.25, linewidth=0)
            words = [
                f"{setting(plan[row, step, j])}{history.unit_of(history.names.controls[j])}"
                if lines == 1
                else f"{history.names.controls[j]} {setting(plan[row, step, j])}"
                for j in problem.planned
                if not np.isclose(plan[row, step, j], problem.rest[row, j])
            ]
            if len(steps) <= room // min(lines, 2):
                panel.text(along, place, "\n".join(words), ha="center", va="center")
        places = thinned(np.arange(len(steps)), room // 3 + 2)
        times = history.times(int(history.behind.argmin()), places + 1)
        dated = isinstance(times, pd.DatetimeIndex)
        panel.set_xticks(places, date_labels(list(times)) if dated else list(map(exact, times)))
        panel.set_yticks(range(len(rows)), [str(name) for name in result.ids[rows]])
        panel.set(xlim=(-0.5, len(steps) - 0.5), ylim=(len(rows) - 0.5, -0.5))
        panel.grid(False, axis="x")
        names = ", ".join(history.caption(history.names.controls[j]) for j in problem.planned)
        panel.set_title(f"Promotions: {names}")
    return figure


def campaign(result: Campaign, ax: Any = None, id: object = None) -> Figure:
    if id is not None:
        raise IfonlyError("A campaign's series are drawn together: leave out the id.")
    start, end = np.flatnonzero(result.during)[[0, -1]]
    shown = np.s_[max(start - max(3 * (end - start), 26), 0) :]
    times = _plain(result.history, result.times)
    half = (times[start] - times[start - 1]) / 2
    with panels(ax=ax, height=3) as (figure, (panel,)):
        for values, colour, label in [
            (result.without, BLUE, "without it"),
            (result.actual, INK, "with it"),
        ]:
            panel.plot(*parted(times[shown], values[shown]), color=colour, label=label)
        panel.axvspan(times[start] - half, times[end] + half, color=FAINT, alpha=0.6, zorder=0)
        panel.set_ylabel(result.history.caption(result.history.names.target))
        panel.legend(ncols=2, loc="lower right", bbox_to_anchor=(1, 1))
    return figure


def elasticities(result: Elasticities, ax: Any = None, id: object = None) -> Figure:
    frame, sizes = result.to_frame(), result.totals_at[..., 0].mean(1)
    rows = np.argsort(-sizes)[:12] if id is None else np.array([result.history.position(id)])
    with panels(ax=ax, height=1.1 + 0.22 * len(rows)) as (figure, (panel,)):
        panel.axvline(0, color=MUTED, linewidth=0.8)
        for kind, colour, label in zip(
            result.kinds, (BLUE, AMBER), ("own", "rivals'"), strict=False
        ):
            part, places = frame.iloc[rows], np.arange(len(rows))
            panel.hlines(places, part[f"{kind}_low"], part[f"{kind}_high"], color=colour)
            panel.plot(part[kind], places, "o", color=colour, label=label)
        panel.set_yticks(places, [str(name) for name in result.ids[rows]])
        panel.set_ylim(len(rows) - 0.5, -0.5)
        panel.set_xlabel(f"% change in {result.history.names.target} for {result.change}")
        panel.legend(ncols=2, loc="lower right", bbox_to_anchor=(1, 1))
    return figure


def _scenarios(
    forecasts: Sequence[Forecast],
    row: int,
    ax: Any,
    goal: PlanGoal | None = None,
    lead: Sequence[str] = (),
) -> Figure:
    """A column for each forecast, with its controls beneath; two also get their difference."""
    history, steps, width = forecasts[0].history, forecasts[0].steps, len(forecasts)
    names, times = history.names, _times(history, row, steps)
    lead = lead or (["With "] if width == 1 else ["Do: ", "Versus: "])
    heights = [2.3] + [0.9] * len(names.controls) + [1.7] * (width - 1)
    grid: dict[str, Any] = {"height": sum(heights) + 0.5, "height_ratios": heights}
    with panels(len(heights), width, ax=ax, **grid) as (figure, axes):
        for k, (forecast, colour) in enumerate(zip(forecasts, (BLUE, MUTED), strict=False)):
            top, *lower = axes[k::width][: 1 + len(names.controls)]
            scenario = (
                forecast.scenario if len(forecast.scenario) <= 90 // width else "the controls below"
            )
            top.set_title(f"{lead[k]}{scenario}{_which(history, row)}")
            _past(top, history, history.target, row, steps)
            _fan(top, times, forecast.samples[row], colour)
            for j, below in enumerate(lower):
                _past(below, history, history.controls.iloc[:, j], row, steps, stepped=True)
                _fan(below, times, forecast.controls[row, ..., j], colour, stepped=True)
                below.sharex(top)
            for order, panel in enumerate([top, *lower]):
                panel.tick_params(labelbottom=order == len(lower))
                if k:
                    panel.sharey(axes[order * width])
                    panel.autoscale(axis="y")
                else:
                    panel.set_ylabel(history.caption([names.target, *names.controls][order]))
            _mark(top, times, ~forecast.supported[row])
        if goal and goal.total is None:
            for edge in (goal.low, goal.high):
                axes[0].plot(times, edge, color=GREEN, linestyle="--", drawstyle="steps-mid")
        if width == 2:
            change = forecasts[0].samples[row] - forecasts[1].samples[row]
            sums = np.nancumsum(change, 1)
            for panel, values, title in [
                (axes[-2], change, f"by {history.step_name}"),
                (axes[-1], sums, "so far"),
            ]:
                panel.axhline(0, color=MUTED, linewidth=0.8)
                _fan(panel, times, values, GREEN)
                panel.set_title(f"Effect {title}")
    return figure


def dose_response(curve: DoseResponse, ax: Any = None, id: object = None) -> Figure:
    row = curve.history.position(id)
    levels, gains, fine = curve.levels[row], curve.gains[row], curve.supported[row]
    with panels(ax=ax, height=2.7) as (figure, (panel,)):
        panel.axhline(0, color=MUTED, linewidth=0.8)
        _fan(panel, levels, gains, BLUE)
        faces = np.where(fine, BLUE, "white")
        panel.scatter(levels, np.median(gains, 0), c=faces, edgecolors=BLUE, zorder=3)
        panel.set_xlabel(curve.history.caption(curve.control))
        panel.set_ylabel(f"extra {curve.history.names.target}{_which(curve.history, row)}")
    return figure


def backtest(result: ForecastBacktest, ax: Any = None, id: object = None) -> Figure:
    history, steps, row = result.history, result.forecast.steps, result.history.position(id)
    times = _times(history, row, steps)
    with panels(ax=ax, height=2.9) as (figure, (panel,)):
        _past(panel, history, history.target, row, steps)
        _fan(panel, times, result.forecast.samples[row], BLUE, label="forecast")
        panel.plot(times, result.naive[row], color=AMBER, linestyle="--", label="naive")
        for (name, medians), colour in zip(
            result.rivals.items(), (PURPLE, GREEN, RED), strict=False
        ):
            panel.plot(times, medians[row], color=colour, linestyle="--", label=name)
        panel.plot(times, result.actual[row], ".-", color=INK, linewidth=1, label="actual")
        panel.set_ylabel(f"{history.names.target}{_which(history, row)}")
        panel.legend(ncols=6, loc="lower right", bbox_to_anchor=(1, 1))
    return figure


def placebos(checks: PlaceboChecks, ax: Any = None, id: object = None) -> Figure:
    if id is not None:
        raise IfonlyError("The checks pool all series: run them on one series' history.")
    rows = np.arange(len(checks.controls))
    with panels(ax=ax, height=1.1 + 0.35 * len(rows)) as (figure, (panel,)):
        spread = rows.repeat(checks.placebos.shape[1])
        panel.scatter(checks.placebos, spread, color=MUTED, marker="|", s=150, label="placebos")
        colours = np.where(checks.passed, BLUE, RED)
        panel.scatter(checks.real, rows, c=colours, s=60, zorder=3, label="real")
        panel.set_yticks(rows, [str(name) for name in checks.controls])
        panel.set_ylim(len(rows) - 0.5, -0.5)
        panel.set_xlabel("correlation of surprises in the control and in the target")
        panel.legend(ncols=2, loc="lower right", bbox_to_anchor=(1, 1))
    return figure


def _times(history: History, row: int, steps: np.ndarray) -> pd.Index:
    return _plain(history, history.times(row, steps))


def _plain(history: History, times: pd.Index) -> pd.Index:
    """On the wall clock. A month lies at its start, or 31 July would be read as August."""
    if not isinstance(times, pd.DatetimeIndex):
        return times
    times = times.tz_localize(None)
    return times.to_period("M").to_timestamp() if history.clock.kind == "month" else times


def _which(history: History, row: int) -> str:
    return f" ({history.ids[row]})" if len(history.ids) > 1 else ""


def _past(
    panel: Axes,
    history: History,
    values: pd.Series,
    row: int,
    steps: np.ndarray,
    stepped: bool = False,
) -> None:
    """What happened before `steps`, and during them if they are past."""
    shown = min(max(2 * len(steps), 28) + 1 - steps[0], history.lengths[row])
    panel.plot(
        *parted(_times(history, row, np.arange(1 - shown, 1)), history.recent(values, shown)[row]),
        color=INK,
        linewidth=1,
        drawstyle="steps-mid" if stepped else "default",
    )


def _fan(
    panel: Axes,
    along: Any,
    samples: np.ndarray,
    colour: str,
    stepped: bool = False,
    label: str | None = None,
) -> None:
    quantiles = np.quantile(samples, [0.1, 0.25, 0.5, 0.75, 0.9], axis=0)
    along, lowest, low, median, high, highest = parted(along, *quantiles)
    if len(along) == 1:  # a band needs two points
        panel.vlines(along, lowest, highest, color=colour, alpha=0.3, linewidth=6)
        panel.plot(along, median, "o", color=colour, label=label)
        return
    if along.dtype.kind == "i":
        panel.locator_params(axis="x", integer=True)
    step: Any = "mid" if stepped else None
    for under, over in [(lowest, highest), (low, high)]:
        panel.fill_between(along, under, over, color=colour, alpha=0.17, linewidth=0, step=step)
    panel.plot(along, median, color=colour, drawstyle=step and "steps-mid", label=label)


def _mark(panel: Axes, times: pd.Index, unsupported: np.ndarray) -> None:
    if unsupported.any():
        heights, place = np.full(unsupported.sum(), 0.97), panel.get_xaxis_transform()
        panel.plot(
            times[unsupported], heights, "v", color=AMBER, transform=place, label="not supported"
        )
        panel.legend(loc="upper left")
