"""A simulator that is told the truth about a market, so that the best plan can be worked out."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from forecasting.line import LineForecaster
from scipy.signal import lfilter

from ifonly.forecasting.inputs.controls import Control
from ifonly.forecasting.simulator import Simulated


@dataclass
class MarketForecaster(LineForecaster):
    """log y = log size + pattern + the controls' lift, by `kernel`, + `cross` × the rivals' mean.

    A series' size is its column of that name. Unset controls are 0.
    """

    paths: int = 400
    lifts: tuple = (2.0,)
    kernel: tuple = (1.0,)
    pattern: tuple = (0.0,)
    cross: float = 0.0
    doubt: float = 0.0  # of the lift, shared by all series
    noise: float = 0.05  # of each series, and as much again that they share
    odd_step: int = -1  # at which the history supports no promotion

    def _learn(self, history, progress):
        return Market(self, history)

    def expected(self, sizes, controls, rivals=0, gain=1):
        lift = lfilter(self.kernel, 1, controls @ self.lifts) * gain
        pattern = np.resize(self.pattern, controls.shape[-2])
        return sizes * np.exp(pattern + lift + self.cross * rivals)


class Market:
    season, notes = 1, ()

    def __init__(self, truth, history):
        self.truth, self.reach = truth, len(truth.kernel) - 1
        self.names, self.clock = history.names, history.clock
        self.controls = [Control.learn(history, name) for name in history.names.controls]

    def rivals(self, history, plan, steps):
        if history.groups is None:
            return None
        others = (history.groups[:, None] == history.groups) & ~np.eye(len(plan), dtype=bool)
        return np.tensordot(others / others.sum(1, keepdims=True).clip(1), np.nan_to_num(plan), 1)

    def states(self, history, most):
        for start in range(0, len(history.ids), most):
            yield State(self.truth, history, np.arange(len(history.ids))[start : start + most])


class State:
    def __init__(self, truth, history, rows):
        self.truth, self.history, self.rows = truth, history, rows
        self.sizes = history.labels("size").to_numpy()[rows, None, None]

    def rollout(self, covariates, paths, draw=0):
        shape = paths, covariates.shape[1]
        shared = np.random.default_rng(draw)
        own = [np.random.default_rng([draw, 1, row]).normal(size=shape) for row in self.rows]
        luck = np.exp(self.truth.noise * (shared.normal(size=shape) + own) - self.truth.noise**2)
        return Rollout(self, luck, 1 + self.truth.doubt * shared.normal(size=(paths, 1)))

    def replay(self, plan, actual, paths, rivals=None):
        real = self.history.recent(self.history.controls, plan.shape[1])[self.rows]
        ratio = self.truth.expected(1, np.nan_to_num(plan - real)) / self.truth.expected(
            1, 0 * real
        )
        return (actual * ratio)[:, None].repeat(paths, 1), np.ones(actual.shape, bool)

    def surprises(self, control):
        history = self.history
        columns = history.controls.iloc[:, control], np.log(history.target)
        dose, y = (history.recent(part, history.lengths.min())[self.rows] for part in columns)
        return dose - dose.mean(1, keepdims=True), y - y.mean(1, keepdims=True), np.ones_like(y)


@dataclass
class Rollout:
    state: State
    luck: np.ndarray
    gain: np.ndarray

    def means(self, controls, rivals=None, gain=1):
        rivals = 0 if rivals is None else (rivals[:, None] if rivals.ndim == 3 else rivals)[..., 0]
        return self.state.truth.expected(self.state.sizes, controls, rivals, gain)

    def samples(self, controls, rivals=None):
        return self.means(controls, rivals, self.gain) * self.luck

    expectations = samples

    def simulate(self, plan, rivals=None):
        controls = np.nan_to_num(plan)[:, None].repeat(self.luck.shape[1], 1)
        odd = (plan[..., 0] > 0) & (np.arange(plan.shape[1]) == self.state.truth.odd_step)
        return Simulated(self.samples(controls, rivals), controls, ~odd)


def sales(model, sizes=(100,), steps=120, seed=0, levels=(0, 0, 0, 0.1, 0.2, 0.3), **columns):
    """A history of `model`'s market, which ends without a promotion. `columns` are by series."""
    rng, names = np.random.default_rng(seed), np.atleast_1d(model.control).tolist()
    controls = rng.choice(levels, (len(sizes), steps, len(names)))
    controls[:, -5:] = levels[0]
    luck = np.exp(model.noise * (rng.normal(size=steps) + rng.normal(size=controls.shape[:2])))
    y = model.expected(np.array(sizes)[:, None], controls) * luck
    by_series = {"unique_id": range(len(sizes)), "size": sizes} | columns
    return pd.DataFrame(
        {name: np.repeat(values, steps) for name, values in by_series.items()}
        | {"ds": np.tile(pd.date_range("2022-01-03", periods=steps, freq="7D"), len(sizes))}
        | {"y": y.ravel(), **dict(zip(names, controls.reshape(-1, len(names)).T, strict=True))}
    )


def fitted(sizes=(100,), columns=None, history=None, **truth):
    model = MarketForecaster(**truth)
    table = sales(model, sizes, **(history or {}), **(columns or {}))
    return model.fit(table), table
