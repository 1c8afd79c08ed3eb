"""`explain_forecast`: what a series' latest values would have had to be for another forecast."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ifonly.backtesting.adapters import EngineAdapter
from ifonly.backtesting.origins import Origin
from ifonly.backtesting.series import Series, series_at
from ifonly.backtesting.steps import StepIndex
from ifonly.counterfactuals.explainer import Explainer
from ifonly.counterfactuals.goals import Band, read_goal
from ifonly.counterfactuals.result.explanation import Explanation
from ifonly.data.panel import Panel
from ifonly.data.seasons import seasons
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, check_count, listing
from ifonly.models.model import Model
from ifonly.numerics.thinning import thinned
from ifonly.progress import Progress, silent

_FEWEST_WINDOWS, _MOST_WINDOWS = 30, 200  # to compare with; each costs a forecast
_SHORTEST, _MOST_MISSING = 4, 0.1


def explain_forecast(
    model: Any,
    table: pd.DataFrame | Panel,
    band: Band | str,
    *,
    horizon: int | None = None,
    target: str = "y",
    unit: str | None = None,
    time: str | None = None,
    known: Sequence[str] = (),
    id: object = None,
    at: object = None,
    length: int | None = None,
    aim: str | None = None,
    budget: int | None = 1000,
    progress: Progress = silent,
    **options: Any,
) -> Explanation:
    """Find how a series' latest values would have had to differ for its forecast to lie in a band.

    The model learns from the rows up to `at`, and then stays as it is. It sees all of the series'
    history, of which the last `length` steps are edited. Nothing after `at` is used, but `known`.

    Parameters
    ----------
    model, horizon, target, unit, time, known
        As for `audit_forecaster`.
    band
        For the forecast, or its median: a `Band`, or text such as '>=60'.
    id, at
        The series, and the last time that is known. By default that of its last value.
    length
        By default two seasons or two horizons, and at least 16 steps.
    aim, budget
        As for `Explainer.explain`.
    options
        For `Explainer`, such as `constraints`, `method` and `random_state`.
    """
    if not isinstance(goal := read_goal(band, ()) if isinstance(band, str) else band, Band):
        raise IfonlyError("Give a band for the forecast, such as '>=60', '<=5' or '40..60'.")
    panel = Panel.from_table(table, unit=unit, time=time, readings=[target]).in_hours()
    target = panel.column(target, "target column")
    if panel.repeats.any():
        raise IfonlyError(
            f"There are two rows for {panel.place(int(panel.repeats.argmax()))}. Drop one, or name "
            "the column of series ids (unit)."
        )
    adapter = EngineAdapter(model, panel, target, horizon, known)
    origin = _origin(panel, target, id, at, adapter.horizon)
    _require_future(origin, adapter.known)
    reference = _reference(origin, target, length)

    progress("Fitting", 0, 1)
    adapter.fit(origin)
    forecaster = _Rewritten(adapter, adapter.series(origin)[0])
    asked = Model(forecaster, layout="time_only", output="values", name=adapter.name)
    explainer = Explainer(asked, reference, progress=progress, **options)
    return explainer.explain(reference[-1], goal, aim=aim, budget=budget, progress=progress)


class _Rewritten:
    """A series' forecast as a function of its last steps. Its dates and earlier values stay."""

    def __init__(self, adapter: EngineAdapter, series: Series) -> None:
        self.engine, self.horizon, self.series = adapter.engine, adapter.horizon, series

    def __call__(self, windows: np.ndarray) -> np.ndarray:
        values = np.tile(self.series.values, (len(windows), 1))
        last = values[:, -windows.shape[1] :]
        np.copyto(last, windows, where=~np.isnan(last))
        with self.engine.running():
            forecasts = self.engine.variants(self.series, values, self.horizon)
        if not np.isfinite(forecasts).all():
            raise IfonlyError(
                f"{self.engine.name} failed ({self.engine.failure}). Check that it suits the data."
            )
        return forecasts


def _origin(panel: Panel, target: Any, id: object, at: object, horizon: int) -> Origin:
    """After one series' row at a time, or its last that has a value."""
    valued = np.isfinite(panel.numbers([target])[:, 0])
    ended = ~pd.Series(valued[::-1]).groupby(panel.units[::-1]).cummax().to_numpy()[::-1]
    if ended.all():
        raise IfonlyError(f"{target!r} has no value at all. Name another column.")
    pairs = Windows.from_table(panel.take(~ended), length=2, channels=[target], bridge=True)
    row: Any = pairs.pick(id, at).rows
    last, index = np.flatnonzero(panel.rows == row[0]), StepIndex.of(panel)
    ahead = index.earlier(last[:, None], -np.arange(1, horizon + 1))
    return Origin(panel, index, panel.times <= panel.times[last[0]], panel.units[last], ahead)


def _require_future(origin: Origin, known: Sequence[Any]) -> None:
    ahead, panel = origin.ahead[0], origin.panel
    if known and (
        (ahead < 0).any() or panel.table[known].iloc[panel.rows[ahead]].isna().any(axis=None)
    ):
        raise IfonlyError(
            f"The forecast needs {listing(known)} for the next {len(ahead)} steps. Add those rows "
            "with a blank target, or ask about an earlier time (at)."
        )


def _reference(origin: Origin, target: Any, length: int | None) -> Windows:
    """The series' own past stretches, the last of which ends at the origin.

    They start at the same point of the season where there are enough, as they are put in its place.
    """
    past, series = origin.past(), series_at(origin, target, ())[0]
    steps, periods = len(series.values), seasons(past, past.numbers([target])[:, 0])
    season = max((period for period in periods if steps > _FEWEST_WINDOWS * period), default=1)
    usual = max(2 * min(periods, default=1), 2 * origin.ahead.shape[1], 16)
    length = max(min(usual, steps // 3), _SHORTEST) if length is None else length
    check_count("length", length, _SHORTEST)
    if steps < 2 * length:
        raise IfonlyError(
            f"The series has {steps} steps, too few to judge an edit of the last {length}. Add "
            "history, or give a shorter length."
        )
    time, unit = past.time or "row", {} if past.unit is None else {past.unit: series.id}
    table = pd.DataFrame({**unit, time: series.times[:steps], target: series.filled().values})
    regular = Panel.from_table(table, unit=past.unit, time=time, info=past.info).on(past.clock)
    windows = Windows.from_table(regular, length=length, channels=[target])
    ends = np.arange(steps - length, -1, -season)[::-1]
    missing = np.convolve(np.isnan(series.values), np.ones(length) / length, "valid")
    ends = ends[(missing[ends] <= _MOST_MISSING) | (ends == ends[-1])]
    kept = thinned(ends[::-1], _MOST_WINDOWS)[::-1]
    return windows[kept].replace(source=origin.panel.source)
