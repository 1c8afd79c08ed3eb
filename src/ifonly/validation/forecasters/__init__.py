"""`audit_forecaster`: quantile loss and coverage over time, for any forecaster."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ifonly.backtesting.adapters import Adapter, EngineAdapter, SamplingAdapter, names_its_columns
from ifonly.backtesting.origins import Origin, rolling_origins
from ifonly.backtesting.steps import StepIndex
from ifonly.data.absent_rows import with_zeros
from ifonly.data.locating import read_until
from ifonly.data.names import one_or_many
from ifonly.data.panel import Panel
from ifonly.errors import IfonlyError, check_count
from ifonly.progress import Progress, silent
from ifonly.report.result import Provenance
from ifonly.validation.checks import finite, indexed, step_name, target_values, without_repeats
from ifonly.validation.estimators.design import Design
from ifonly.validation.estimators.findings import leak_finding
from ifonly.validation.estimators.leaks import find_leaks
from ifonly.validation.estimators.series import assign_roles
from ifonly.validation.findings import Finding
from ifonly.validation.forecasters.report import ForecasterReport, forecaster_findings
from ifonly.validation.forecasters.scores import LEVELS, score_forecasts
from ifonly.validation.inference import LeastSquares
from ifonly.validation.report import stated


def audit_forecaster(
    model: Any,
    table: pd.DataFrame | Panel,
    *,
    horizon: int | None = None,
    target: str | None = None,
    unit: str | None = None,
    time: str | None = None,
    known: Sequence[str] = (),
    gaps: str | None = None,
    trained_until: object = None,
    origins: int = 12,
    progress: Progress = silent,
) -> ForecasterReport:
    """Fit a copy of a forecaster on the first 70% of the times, and forecast from points after.

    Its rival is the best naive forecast, with the quantiles of that forecast's own past errors.
    A point forecast is judged by its absolute error.

    Parameters
    ----------
    model
        A function of (history, horizon); a model of statsforecast, mlforecast or GluonTS; a Chronos
        model's name, folder or pipeline; or a `CausalDeepAR` or another `Forecaster`, which names
        its own horizon and columns. Where it can be refitted, what it has learnt does not count.
    horizon
        The steps to forecast. By default those that the model was built for.
    target, unit, time
        The columns. By default y, and the ids and times that are found.
    known
        Columns that are known in advance. By default those of a fitted `MLForecast`.
    gaps
        What a step without a row means: "zero" or "missing". By default what the model says, or
        else zero for counts that come near it but never show it.
    trained_until
        The last time that a model which cannot be refitted learnt from. Only later ones are tested.
    origins
        The most points to forecast from. Their horizons never overlap.
    """
    check_count("origins", origins, 2)
    sampling = None
    if names_its_columns(model):
        if any([horizon, target, unit, time, known]):
            raise IfonlyError(f"{type(model).__name__} has its own horizon and columns: set those.")
        sampling = SamplingAdapter(model)
        if gaps and hasattr(model, "gaps"):
            raise IfonlyError(f"{sampling.name} has its own option gaps: set that.")
        target = model.target
        # The usual names are looked for in any case, and a table may have others.
        unit = None if model.unit == "unique_id" else model.unit
        time = None if model.time == "ds" else model.time
    controls = one_or_many(getattr(model, "control", []))
    readings = [target or "y", *controls]
    panel = without_repeats(table, unit, time, readings, known)
    target = panel.column(target or "y", "target column")
    meaning = gaps or getattr(model, "gaps", "auto")
    in_advance = controls + sampling.covariates if sampling else one_or_many(known)
    panel = _with_zeros(panel, target, meaning, in_advance)
    # A forecaster's horizon counts holidays as steps.
    panel, index = indexed(panel, skip_holidays=False)
    values = target_values(panel, target)
    adapter: Adapter = sampling or EngineAdapter(model, panel, target, horizon, known)
    seen = 0 if trained_until is None else _ticks_until(trained_until, panel, index)
    starts = rolling_origins(panel, index, adapter.horizon, origins, seen)

    progress("Fitting on the early data", 0, 1)
    adapter.fit(starts[0])
    parts = {}
    for done, origin in enumerate(starts):
        progress("Forecasting", done, len(starts))
        if len(part := _forecast(adapter, origin, values)):
            parts[done] = part
    if len(parts) < 2:
        if adapter.unanswered:
            raise IfonlyError(f"{adapter.unanswered} Check that it suits this table.")
        raise IfonlyError("Too few forecasts met a real value: check the gaps in the latest data.")
    forecasts = pd.concat(parts, names=["origin", None]).reset_index(0).reset_index(drop=True)

    known = adapter.known if isinstance(adapter, EngineAdapter) else []
    options = stated(
        target=str(target),
        time=panel.time,
        unit=panel.unit,
        known=known or None,
        horizon=adapter.horizon,
        gaps=gaps,
        origins=origins,
        trained_until=None if trained_until is None else str(trained_until),
    )
    report = ForecasterReport(
        **score_forecasts(forecasts, starts[0], values),
        model=adapter.name,
        fitting=adapter.fitting,
        step=step_name(panel.clock, panel.time),
        target=str(target),
        notes=[*panel.notes, *adapter.notes],
        provenance=Provenance(panel.source, adapter.name, options),
    )
    exposure = adapter.exposure if trained_until is None else None
    leaks = _leaking_columns(panel, index, target, known, adapter.horizon)
    return report.with_findings(
        [*leaks, *forecaster_findings(report, exposure, adapter.unanswered)]
    )


def _with_zeros(panel: Panel, target: Any, gaps: str, known: Sequence[Any]) -> Panel:
    """So that a forecast is also scored where nothing was sold."""
    columns = [panel.column(name, "known column") for name in known]
    values = finite(panel, [target]).to_numpy()[:, 0]
    panel, notes = with_zeros(panel, target, values, gaps, columns, ask=True)
    return replace(panel, notes=(*panel.notes, *notes))


def _leaking_columns(
    panel: Panel, index: StepIndex, target: Any, known: Sequence[Any], horizon: int
) -> list[Finding]:
    """Those that are given as known in advance, and are made from what is to be forecast."""
    if not (numeric := [name for name in known if name in panel.channels]):
        return []
    design = Design(assign_roles(panel, index, target, (), numeric), [horizon], horizon)
    if not len(design.rows):
        return []
    leaks = find_leaks(design, LeastSquares(*design.examples(slice(None))))
    return [leak_finding(leak) for leak in leaks if leak.derived or leak.share > 0.999]


def _ticks_until(time: Any, panel: Panel, index: StepIndex) -> int:
    """How many of the index's ticks reach up to a time, which may be text."""
    last = read_until(time, panel.local_times, "time for --trained-until")
    return int(index.ticks[panel.local_times <= last].max(initial=-1)) + 1


def _forecast(adapter: Adapter, origin: Origin, values: np.ndarray) -> pd.DataFrame:
    """The quantiles for each row that follows the origin and has a value, with its step ahead."""
    started = np.isin(origin.series, origin.panel.units[origin.known & ~np.isnan(values)])
    origin = origin.only(started & adapter.can_forecast(origin))
    real = ~np.isnan(origin.actual(values))
    if not real.any():
        return pd.DataFrame()
    forecast = adapter.quantiles(origin, LEVELS)
    real &= ~np.isnan(forecast[..., 0])
    quantiles = pd.DataFrame(forecast[real], columns=LEVELS)
    return quantiles.assign(row=origin.ahead[real], step=np.nonzero(real)[1] + 1)
