"""`audit_forecaster`: quantile loss and coverage over time, for models that sample futures."""

from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import pandas as pd
from sklearn.base import clone

from ifonly.data.roles import column
from ifonly.errors import IfonlyError, check_count
from ifonly.progress import Progress, silent
from ifonly.text import counted
from ifonly.validation.forecaster_report import ForecasterReport, forecaster_findings
from ifonly.validation.naive import naive_forecasts, seasons
from ifonly.validation.panel import Panel
from ifonly.validation.report import worst_first
from ifonly.validation.series import read_series, with_clock
from ifonly.validation.skill import measure_skill

LEVELS = np.arange(1, 10) / 10
TESTED_SHARE = 0.3


class Sampled(Protocol):
    """Futures of some series."""

    ids: np.ndarray
    """(series,)"""
    samples: np.ndarray
    """(series, paths, horizon)"""


class Forecaster(Protocol):
    """What `audit_forecaster` needs of a model. `CausalDeepAR` is one.

    If it names `covariates`, `forecast` also gets `future=`: their values over the horizon.
    """

    horizon: int
    target: str
    time: str
    unit: str | None

    def fit(self, history: pd.DataFrame) -> Any:
        """Learn from a long table."""

    def forecast(self, history: pd.DataFrame) -> Sampled:
        """Sample the steps that follow each series of `history`."""


def audit_forecaster(
    model: Forecaster, table: pd.DataFrame, *, origins: int = 12, progress: Progress = silent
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
    if lacking := [
        name for name in (*Forecaster.__annotations__, "forecast") if not hasattr(model, name)
    ]:
        raise IfonlyError(f"The model has no {lacking[0]}: give a forecaster such as CausalDeepAR.")
    notes: list[str] = []
    unit = None if model.unit == "unique_id" else model.unit
    table, unit, time = with_clock(table, unit, model.time)
    series = read_series(
        table, notes, target=model.target, time=time, unit=unit, inputs=(), known=(),
        ignore_gaps=False, skip_holidays=False,  # a forecaster's horizon counts them as steps
    )  # fmt: skip
    starts = _first_steps(series, model.horizon, origins)
    keys = [name for name in (unit, time) if name is not None]
    table = table.dropna(subset=keys).drop_duplicates(keys)

    def before(tick: int) -> pd.DataFrame:
        return table[table[time] < series.times[series.ticks >= tick].min()]

    progress("Fitting on the early data", 0, 1)
    fitted = clone(model, safe=False)
    fitted.fit(before(starts[0]))
    parts = []
    for done, start in enumerate(starts):
        progress("Forecasting", done, len(starts))
        parts.append(_forecast(fitted, series, table, before(start), keys, start))
    found = pd.concat(parts, ignore_index=True).sort_values(["origin", "row"], ignore_index=True)
    if found["origin"].nunique() < 2:
        raise IfonlyError("Too few forecasts met a real value: check the gaps in the latest data.")
    report = _scored(series, found, starts[0], type(model).__name__, notes)
    return replace(report, findings=worst_first(forecaster_findings(report)))


def _first_steps(series: Panel, horizon: int, origins: int) -> np.ndarray:
    """The tick of each forecast's first step."""
    span = series.ticks.max() + 1
    tested = int(TESTED_SHARE * span)
    if tested < 2 * horizon:
        raise IfonlyError(
            f"{counted(span, 'time')} leave no room for two forecasts of {horizon} steps in the "
            f"last {TESTED_SHARE:.0%}: shorten the horizon, or give more data."
        )
    count = min(origins, tested // horizon)
    return span - tested + np.arange(count) * (tested - horizon) // (count - 1)


def _forecast(
    model: Any, series: Panel, table: pd.DataFrame, history: pd.DataFrame, keys: list, start: int
) -> pd.DataFrame:
    """Quantiles for the rows of `series` that follow `start`, from the units seen just before."""
    latest = np.flatnonzero(series.ticks == start - 1)
    latest = latest[~pd.Index(series.units[latest]).duplicated(keep="last")]
    # Rows ahead are looked up like lags, with the sign turned.
    ahead = np.column_stack([series.earlier(latest, -step) for step in range(1, model.horizon + 1)])
    covariates = getattr(model, "covariates", ())
    covariates = [covariates] if isinstance(covariates, str) else list(covariates)
    usable = ~np.isnan(series.last_known(latest, 0))
    usable &= (ahead >= 0).all(axis=1) if covariates else (ahead >= 0).any(axis=1)
    latest, ahead = latest[usable], ahead[usable]
    if not len(latest):
        return pd.DataFrame({"row": [], "origin": []}, dtype=int)
    ids = None if series.unit_ids is None else series.unit_ids[series.units[latest]]
    if ids is not None:
        history = history[history[keys[0]].isin(ids)]
    extra = {}
    if covariates:
        wanted = {keys[-1]: series.times[ahead.ravel()]}
        wanted |= {} if ids is None else {keys[0]: ids.repeat(model.horizon)}
        names = [column(table, name, "covariate") for name in covariates]
        extra["future"] = pd.DataFrame(wanted).merge(table[[*keys, *names]])
    answer = model.forecast(history, **extra)
    order = [0] if ids is None else pd.Index(answer.ids).get_indexer(ids)
    quantiles = np.quantile(answer.samples, LEVELS, axis=1).transpose(1, 2, 0)[order]
    real = (ahead >= 0) & ~np.isnan(series.target[ahead])
    return pd.DataFrame(quantiles[real], columns=LEVELS).assign(
        row=ahead[real], origin=start, step=np.nonzero(real)[1] + 1
    )


def _pinball(actual: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    misses = actual[:, None] - quantiles
    return 2 * np.maximum(LEVELS * misses, (LEVELS - 1) * misses).mean(axis=1)


def _naive_losses(series: Panel, found: pd.DataFrame, first: int) -> pd.DataFrame:
    """Each naive forecast's loss, when spread by its errors before tick `first`."""
    early, periods, parts = np.flatnonzero(series.ticks < first), seasons(series), []
    for step, asked in found.groupby("step"):
        rows, losses = asked["row"].to_numpy(), {}
        for name, values in naive_forecasts(series, np.append(early, rows), step, periods).items():
            errors = pd.Series(series.target[early] - values[: len(early)])
            spread = errors.groupby(series.units[early]).quantile(LEVELS).unstack()
            spread = spread.reindex(series.units[rows]).fillna(errors.quantile(LEVELS).fillna(0))
            quantiles = values[len(early) :, None] + spread.to_numpy()
            losses[name] = _pinball(series.target[rows], quantiles)
        parts.append(pd.DataFrame(losses, asked.index))
    return pd.concat(parts).sort_index()


def _scored(
    series: Panel, found: pd.DataFrame, first: int, model: str, notes: list[str]
) -> ForecasterReport:
    rows, origins = found["row"].to_numpy(), found["origin"].to_numpy()
    actual, quantiles = series.target[rows], found[LEVELS].to_numpy()
    naive = _naive_losses(series, found, first)
    baseline = naive.sum().idxmin()
    low, high = quantiles[:, 0], quantiles[:, -1]
    losses = pd.DataFrame(
        {
            "loss": _pinball(actual, quantiles),
            "naive_loss": naive[baseline],
            "coverage": (low <= actual) & (actual <= high),
        }
    )
    own, rival = losses["loss"].to_numpy(), losses["naive_loss"].to_numpy()
    path = {}
    for part in losses.groupby(origins).indices.values():
        skill = measure_skill(own[part], rival[part], series.units[rows[part]], 0)
        band = (skill.low, skill.high) if len(set(series.units[rows[part]])) >= 5 else (np.nan,) * 2
        path[series.times[rows[part]].min()] = skill.value, *band, losses["coverage"][part].mean()
    columns = ["skill", "low", "high", "coverage"]
    predictions = pd.DataFrame(
        {"time": series.times[rows], "step": found["step"], "actual": actual}
        | {"predicted": found[0.5], "low": low, "high": high}
    )
    if series.unit_ids is not None:
        predictions["unit"] = series.unit_ids[series.units[rows]]
    return ForecasterReport(
        model=model,
        target=series.name,
        test=measure_skill(own, rival, origins, 0),
        baseline=baseline,
        scores={
            "quantile_loss": own.mean(),
            "naive_quantile_loss": rival.mean(),
            "coverage": losses["coverage"].mean(),
            "strict_coverage": np.mean((low < actual) & (actual < high)),
            "MAE": np.abs(found[0.5] - actual).mean(),
        },
        over_time=pd.DataFrame(path.values(), pd.Index(path, name="time"), columns),
        by_step=losses.groupby(found["step"]).mean(),
        predictions=predictions,
        notes=notes,
    )
