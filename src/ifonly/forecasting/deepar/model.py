"""The fitted parts, and where each weight of the regression sits.

    location = controls' effect × gain + calendar and covariates + running averages + shift

The network gives the gain and the shift. The rest is linear in weights that differ by series.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from ifonly.forecasting.deepar.distributions import Distribution, distribution_of
from ifonly.forecasting.deepar.lags import LagFilter, lag_filters
from ifonly.forecasting.deepar.mixed_model import MixedModel, Priors
from ifonly.forecasting.deepar.networks import ControlNetwork, TargetNetwork
from ifonly.forecasting.deepar.response import CARRY_OVER, ControlResponse
from ifonly.forecasting.deepar.schema import Schema

_MOST_LOCAL_COVARIATES = 8


@dataclass(frozen=True)
class WeightSlices:
    """The parts of a vector of weights, in order."""

    effects: slice
    known: slice
    expected: slice
    habit: slice
    drift: int
    averages: slice


class DeepARModel(torch.nn.Module):
    """A new one predicts by exponential smoothing, and expects nothing of the controls."""

    def __init__(self, schema: Schema, seed: int) -> None:
        super().__init__()
        self.schema, self.seed = schema, seed
        self.response = ControlResponse(schema.controls)
        self.lags: list[LagFilter] = lag_filters(schema.seasons)
        effects = self.response.width
        known = effects + schema.known_width
        expected = known + len(schema.controls)
        drift = expected + len(schema.controls)
        self.slices = WeightSlices(
            slice(0, effects),
            slice(effects, known),
            slice(known, expected),
            slice(expected, drift),
            drift,
            slice(drift + 1, drift + len(self.lags)),
        )
        inputs = len(self.lags) + 3 + schema.known_width + schema.static_width
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.target_network = TargetNetwork(inputs)
            self.control_network = ControlNetwork(inputs, schema.controls)
        self.pool = MixedModel.prior(self.priors, schema.static_width)
        self.dispersion = 0.1  # of a usual series
        self.to("cuda" if torch.cuda.is_available() else "cpu")

    @property
    def distribution(self) -> Distribution:
        return distribution_of(self.schema, self.target_network.freedom.item())

    def tensor(self, values: np.ndarray) -> torch.Tensor:
        values = np.require(values, np.float32, ["C", "W"])
        return torch.from_numpy(values).to(self.target_network.tail.device)

    @cached_property
    def priors(self) -> Priors:
        slices, response, count = self.slices, self.response, self.slices.averages.stop
        mean, deviation, hurdle = np.zeros(count), np.ones(count), np.zeros(count)
        same_step, expected, confounders = np.zeros((3, count), bool)
        mean[slices.averages.start + 2 : slices.averages.start + 4] = 0.3
        confounders[slices.expected] = confounders[slices.habit] = True
        deviation[slices.averages], deviation[confounders] = 0.25, 0.15
        hurdle[: slices.known.stop] = hurdle[slices.drift] = 3
        same_step[slices.effects] = expected[slices.expected] = True
        local = []
        for curve, tail in zip(response.curves, response.tails, strict=True):
            hurdle[curve.start], same_step[tail] = 0, False
            # Slow carry-over looks much like a drifting level, so it needs stronger evidence.
            hurdle[tail] = [9 if lag.decay > 0.7 else 3 for lag in CARRY_OVER]
            local += [curve.start, tail.start]
        waves = 2 * len(self.schema.frequencies)
        local += range(slices.known.start, slices.known.start + min(waves, 4))
        local += range(slices.known.start + waves, slices.known.stop)[:_MOST_LOCAL_COVARIATES]
        return Priors(mean, deviation, np.array(local), hurdle, same_step, expected, confounders)
