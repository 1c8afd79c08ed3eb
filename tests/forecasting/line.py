"""A simulator whose answers are known, which needs no torch."""

from dataclasses import dataclass

import numpy as np

from ifonly.forecasting.forecaster import WhatIfForecaster
from ifonly.forecasting.inputs.controls import Control
from ifonly.forecasting.simulator import Simulated


class Line:
    """y = a series' level + 10 × control + the covariates + normal noise. Unset controls are 1."""

    season, reach, notes = 1, 0, ()

    def __init__(self, history):
        self.names, self.clock = history.names, history.clock
        self.controls = [Control.learn(history, "control")]

    def rivals(self, history, plan, steps):
        return None

    def states(self, history, most):
        for row in reversed(range(len(history.ids))):
            yield LineState(row, history.table[history.series == row].fillna(0))


class LineState:
    def __init__(self, row, table):
        self.rows, self.table = np.array([row]), table
        self.level = np.median(table.y - 10 * table.control - table.get("rain", 0))

    def rollout(self, covariates, paths, draw=0):
        luck = np.random.default_rng(draw).normal(size=(1, paths, covariates.shape[1]))
        return LineRollout(self.level + covariates.astype(float).sum(-1)[:, None], luck)

    def replay(self, plan, actual, paths, rivals=None):
        change = np.nan_to_num(plan[..., 0] - self.table.control.to_numpy()[-plan.shape[1] :])
        return (actual + 10 * change)[:, None].repeat(paths, 1), np.ones(actual.shape, bool)

    def surprises(self, control):
        dose, y = (self.table[["control", "y"]] - self.table[["control", "y"]].mean()).T.to_numpy()
        return dose[None], y[None], np.ones((1, len(y)))


@dataclass
class LineRollout:
    base: np.ndarray
    luck: np.ndarray

    def means(self, controls, rivals=None):
        return self.base + 10 * controls[..., 0]

    def samples(self, controls, rivals=None):
        return self.means(controls) + self.luck

    def simulate(self, plan, rivals=None):
        controls = np.nan_to_num(plan, nan=1)[:, None].repeat(self.luck.shape[1], 1)
        return Simulated(self.samples(controls), controls, ~(plan[..., 0] > 2))


@dataclass
class LineForecaster(WhatIfForecaster):
    horizon: int = 3
    target: str = "y"
    control: str = "control"
    time: str = "ds"
    unit: str | None = "unique_id"
    covariates: tuple = ()
    static: tuple = ()
    paths: int = 2000
    group: str | None = None
    gaps: str = "auto"

    def _learn(self, history, progress):
        return Line(history)
