"""`audit_forecaster`: quantile loss and coverage over time, for models that sample futures."""

import numpy as np
import pandas as pd

from ifonly.backtesting.adapters import Forecaster, SamplingAdapter
from ifonly.backtesting.origins import Origin, rolling_origins
from ifonly.data.panel import Panel
from ifonly.errors import IfonlyError, check_count
from ifonly.progress import Progress, silent
from ifonly.report.result import Provenance
from ifonly.validation.checks import indexed, target_values
from ifonly.validation.forecasters.report import ForecasterReport, forecaster_findings
from ifonly.validation.forecasters.scores import LEVELS, score_forecasts
from ifonly.validation.report import stated


def audit_forecaster(
    model: Forecaster,
    table: pd.DataFrame | Panel,
    *,
    origins: int = 12,
    progress: Progress = silent,
) -> ForecasterReport:
    """Fit a copy of a forecaster on the first 70% of the times, and forecast from points after.

    Its rival is the best naive forecast, with the quantiles of that forecast's own past errors.

    Parameters
    ----------
    model
        A `CausalDeepAR` or another `Forecaster`. Only its settings count, not what it has learnt.
    origins
        The most points to forecast from. Their horizons never overlap.
    """
    check_count("origins", origins, 2)
    adapter = SamplingAdapter(model)
    # The usual names are looked for in any case, and a table may have others.
    unit = None if model.unit == "unique_id" else model.unit
    time = None if model.time == "ds" else model.time
    # A forecaster's horizon counts holidays as steps.
    readings = [model.target, *np.atleast_1d(getattr(model, "control", []))]
    panel, index = indexed(table, unit, time, readings, skip_holidays=False)
    target = panel.column(model.target, "target column")
    values = target_values(panel, target)
    starts = rolling_origins(panel, index, model.horizon, origins)

    progress("Fitting on the early data", 0, 1)
    adapter.fit(starts[0])
    parts = {}
    for done, origin in enumerate(starts):
        progress("Forecasting", done, len(starts))
        if len(part := _forecast(adapter, origin, values)):
            parts[done] = part
    if len(parts) < 2:
        raise IfonlyError("Too few forecasts met a real value: check the gaps in the latest data.")
    forecasts = pd.concat(parts, names=["origin", None]).reset_index(0).reset_index(drop=True)

    name = type(model).__name__
    options = stated(
        target=str(target), time=panel.time, unit=panel.unit, horizon=model.horizon, origins=origins
    )
    report = ForecasterReport(
        **score_forecasts(forecasts, starts[0], values),
        model=name,
        target=str(target),
        notes=list(panel.notes),
        provenance=Provenance(panel.source, name, options),
    )
    return report.with_findings(forecaster_findings(report))


def _forecast(adapter: SamplingAdapter, origin: Origin, values: np.ndarray) -> pd.DataFrame:
    """The quantiles for each row that follows the origin and has a value, with its step ahead."""
    started = np.isin(origin.series, origin.panel.units[origin.known & ~np.isnan(values)])
    origin = origin.only(started & adapter.can_forecast(origin))
    real = ~np.isnan(origin.actual(values))
    if not real.any():
        return pd.DataFrame()
    quantiles = pd.DataFrame(adapter.quantiles(origin, LEVELS)[real], columns=LEVELS)
    return quantiles.assign(row=origin.ahead[real], step=np.nonzero(real)[1] + 1)
