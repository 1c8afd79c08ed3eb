"""The fitted parts.

    location = controls' effect × gain + calendar and covariates + running averages + shift

The network gives the gain and the shift. The rest is linear in weights that differ by series.
"""

import numpy as np
import torch

from ifonly.forecasting.deepar.distributions import Distribution, distribution_of
from ifonly.forecasting.deepar.lags import lag_filters
from ifonly.forecasting.deepar.layout import Layout
from ifonly.forecasting.deepar.mixed_model import MixedModel, Priors
from ifonly.forecasting.deepar.networks import ControlNetwork, TargetNetwork
from ifonly.forecasting.deepar.schema import Schema
from ifonly.forecasting.responses.held_out import Misfit
from ifonly.forecasting.responses.response import Response
from ifonly.forecasting.responses.terms import Term


class DeepARModel(torch.nn.Module):
    """A new one predicts by exponential smoothing, and expects nothing of the controls.

    An `early` one is from a file of version 1. Its series share one memory and no luck, and its
    paths draw no weights but those of effects.
    """

    def __init__(self, schema: Schema, seed: int, terms: list[Term], early: bool = False) -> None:
        super().__init__()
        self.schema, self.seed, self.early = schema, seed, early
        self.layout, self.lags = Layout(schema, terms, not early), lag_filters(schema.seasons)
        inputs = len(self.lags) + 3 + schema.known_width + schema.static_width
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.target_network = TargetNetwork(inputs)
            self.control_network = ControlNetwork(inputs, schema.controls)
        self.pool = MixedModel.prior(self.priors, schema.static_width)
        self.dispersion = 0.1  # of a usual series
        self.widening = 0.0  # how its log rises with the controls' effect
        self.misfits = [Misfit()] * len(schema.controls)
        self.to("cuda" if torch.cuda.is_available() else "cpu")

    @property
    def distribution(self) -> Distribution:
        return distribution_of(self.schema, self.target_network.freedom.item())

    @property
    def response(self) -> Response:
        return self.layout.response

    @property
    def priors(self) -> Priors:
        return self.layout.priors

    def tensor(self, values: np.ndarray) -> torch.Tensor:
        values = np.require(values, np.float32, ["C", "W"])
        return torch.from_numpy(values).to(self.target_network.tail.device)

    def reform(self, terms: list[Term]) -> tuple[np.ndarray, np.ndarray]:
        """Take other terms, keeping what is known of the rest. Gives `Layout.inherited`."""
        earlier, self.layout = self.layout, Layout(self.schema, terms, not self.early)
        sources, factors = self.layout.inherited(earlier)
        self.pool = self.pool.rearranged(earlier.priors, self.priors, sources, factors)
        return sources, factors
