"""From a forecaster's quantiles to its scores: overall, at each origin and at each step ahead."""

from typing import Any

import numpy as np
import pandas as pd

from ifonly.backtesting.naive import naive_forecasts
from ifonly.backtesting.origins import Origin
from ifonly.data.seasons import seasons
from ifonly.validation.checks import step_name
from ifonly.validation.skill import measure_skill, pinball

LEVELS = np.arange(1, 10) / 10
FEWEST_SERIES = 5  # for a band around one origin's skill


def score_forecasts(forecasts: pd.DataFrame, first: Origin, values: np.ndarray) -> dict[str, Any]:
    """A report's figures. `forecasts` has the columns origin, step and row, and one per level."""
    panel, rows, origins = first.panel, forecasts["row"].to_numpy(), forecasts["origin"].to_numpy()
    actual, quantiles = values[rows], forecasts[LEVELS].to_numpy()
    is_point = not np.ptp(quantiles, axis=1).any()
    rivals = _naive_losses(forecasts, first, values, is_point)
    baseline = rivals.sum().idxmin()
    loss, naive = _pinball(actual, quantiles), rivals[baseline].to_numpy()
    low, high = quantiles[:, 0], quantiles[:, -1]
    covered = (low <= actual) & (actual <= high)
    losses = pd.DataFrame({"loss": loss, "naive_loss": naive, "coverage": covered})
    path = {}
    for part in losses.groupby(origins).indices.values():
        units = panel.units[rows[part]]
        skill = measure_skill(loss[part], naive[part], units, 0)
        band = (skill.low, skill.high) if len(set(units)) >= FEWEST_SERIES else (np.nan, np.nan)
        path[panel.times[rows[part]].min()] = skill.value, *band, covered[part].mean()
    columns = ["skill", "low", "high", "coverage"]
    predictions = pd.DataFrame({"time": panel.times[rows], "step": forecasts["step"]})
    predictions = predictions.assign(actual=actual, predicted=forecasts[0.5], low=low, high=high)
    if panel.unit is not None:
        predictions["unit"] = panel.ids[panel.units[rows]]
    scores = {
        "quantile_loss": loss.mean(),
        "naive_quantile_loss": naive.mean(),
        "coverage": covered.mean(),
        "strict_coverage": np.mean((low < actual) & (actual < high)),
    }
    tables = {
        "over_time": pd.DataFrame(path.values(), pd.Index(path, name="time"), columns),
        "by_step": losses.groupby(forecasts["step"]).mean(),
    }
    if is_point:
        scores, predictions = {"naive_MAE": naive.mean()}, predictions.drop(columns=["low", "high"])
        tables = {name: table.drop(columns="coverage") for name, table in tables.items()}
    return {
        "test": measure_skill(loss, naive, origins, 0),
        "baseline": baseline,
        "scores": scores | {"MAE": np.abs(forecasts[0.5] - actual).mean()},
        **tables,
        "predictions": predictions,
    }


def _pinball(actual: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    return pinball(actual, dict(zip(LEVELS, quantiles.T, strict=True)))


def _naive_losses(
    forecasts: pd.DataFrame, first: Origin, values: np.ndarray, is_point: bool
) -> pd.DataFrame:
    """Each naive forecast's loss: as a point, or spread by its errors before the first origin."""
    early, units = np.flatnonzero(first.known), first.panel.units
    periods, parts = seasons(first.panel, values), []
    for step, asked in forecasts.groupby("step"):
        rows, losses = asked["row"].to_numpy(), {}
        rivals = naive_forecasts(
            first.index,
            values,
            np.append(early, rows),
            step,
            periods,
            step_name(first.panel.clock, first.panel.time),
        )
        for name, naive in rivals.items():
            if is_point:
                losses[name] = np.abs(values[rows] - naive[len(early) :])
                continue
            errors = pd.Series(values[early] - naive[: len(early)])
            spread = errors.groupby(units[early]).quantile(LEVELS).unstack()
            spread = spread.reindex(units[rows]).fillna(errors.quantile(LEVELS).fillna(0))
            losses[name] = _pinball(values[rows], naive[len(early) :, None] + spread.to_numpy())
        parts.append(pd.DataFrame(losses, asked.index))
    return pd.concat(parts).sort_index()
