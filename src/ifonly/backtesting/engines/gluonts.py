"""GluonTS: an estimator, which is trained here, or a predictor."""

import copy
import tempfile
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ifonly.backtesting.engines.base import AS_IT_IS, Engine, Exposure, same_luck
from ifonly.backtesting.series import Series
from ifonly.errors import IfonlyError

_KNOWN = "feat_dynamic_real"


class GluonTS(Engine):
    takes_holes = True
    samples = True  # until its forecasts show otherwise

    def __init__(self, model: Any) -> None:
        if not hasattr(model, "prediction_length") or not (
            hasattr(model, "train") or hasattr(model, "predict")
        ):
            raise IfonlyError(f"Give an estimator or a predictor, not a {type(model).__name__}.")
        self.model, self.horizon = model, model.prediction_length
        self.learns = hasattr(model, "train")
        if getattr(model, "lead_time", 0):
            raise IfonlyError("The model skips the first steps ahead: give it lead_time=0.")
        self.predictor, network = model, getattr(model, "prediction_net", None)
        self.name = type(model if network is None else network).__name__
        for suffix in ("Estimator", "LightningModule", "Predictor"):
            self.name = self.name.removesuffix(suffix) or self.name
        if self.learns:
            self.takes_known = bool(
                getattr(model, f"num_{_KNOWN}", 0) or getattr(model, "dynamic_dims", None)
            )
            return
        steps = getattr(getattr(model, "input_transform", None), "transformations", ())
        self.takes_known = any(_KNOWN in getattr(step, "input_fields", ()) for step in steps)
        self.fitting = AS_IT_IS
        # The predictors that work on one item at a time learn nothing beforehand.
        if network is not None or not hasattr(model, "predict_item"):
            reason = "It is a predictor that was trained in advance, on rows that are not known."
            self.exposure = Exposure("bad", reason)

    @staticmethod
    def load(folder: Path) -> Any:
        return import_module("gluonts.model.predictor").Predictor.deserialize(folder)

    def fit(self, series: Sequence[Series], horizon: int) -> None:
        estimator = copy.deepcopy(self.model)
        wanted, given = getattr(estimator, f"num_{_KNOWN}", 0), len(series[0].known)
        if wanted and wanted != given:
            raise IfonlyError(
                f"{self.name} has num_{_KNOWN}={wanted}, but the columns known in advance number "
                f"{given}. Make them agree."
            )
        with tempfile.TemporaryDirectory() as checkpoints, same_luck():
            if hasattr(estimator, "trainer_kwargs"):
                silent = ("logger", "enable_progress_bar", "enable_model_summary")
                own = {"default_root_dir": checkpoints, **dict.fromkeys(silent, False)}
                estimator.trainer_kwargs = own | estimator.trainer_kwargs
            self.predictor = estimator.train([_entry(one, 0) for one in series])

    def quantiles(self, series: Sequence[Series], horizon: int, levels: np.ndarray) -> np.ndarray:
        entries = [_entry(one, self.model.prediction_length) for one in series]
        with same_luck():
            forecasts = list(self.predictor.predict(entries))
        self.samples = hasattr(forecasts[0], "samples")
        values = [[forecast.quantile(level) for level in levels.tolist()] for forecast in forecasts]
        return np.array(values, float).transpose(0, 2, 1)[:, :horizon]


def _entry(series: Series, ahead: int) -> dict[str, Any]:
    length = len(series.values)
    entry = {"start": _last_period(series) - (length - 1), "target": series.values.astype("f4")}
    if (known := series.known_numbers()) is not None:
        entry[_KNOWN] = known[np.arange(length + ahead).clip(max=len(known) - 1)].T.astype("f4")
    return entry


def _last_period(series: Series) -> pd.Period:
    clock, last = series.clock, series.times[len(series.values) - 1]
    if not clock.dated:  # GluonTS wants dates
        return pd.Period("2000-01-01", "D") + round(last / clock.step)
    step: Any = pd.Timedelta(clock.hours.pace if clock.hours else clock.step, "us")
    if unit := {"month": "M", "workday": "B", "day": "D"}.get(clock.kind):
        step = f"{round(clock.step)}{unit}"
    return pd.Period(last.tz_localize(None), {"7D": "W", "3M": "Q", "12M": "Y"}.get(step, step))
