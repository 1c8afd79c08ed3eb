"""The target's distributions.

Each has a `location` on the scale where effects add up (the logarithm, but for Student's t) and a
`dispersion`, the variance on that scale apart from counting noise. An outcome is a rising function
of its `luck`, a standard normal number, which is how two scenarios share their randomness.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from scipy import special
from torch import Tensor

from ifonly.errors import IfonlyError
from ifonly.forecasting.deepar.count_kernels import count_up
from ifonly.forecasting.deepar.schema import Schema

Array = np.ndarray


@dataclass(frozen=True)
class Distribution(ABC):
    schema: Schema
    freedom: float = 5.0  # of Student's t

    @abstractmethod
    def check(self, y: Array) -> None:
        """Refuse values that the distribution cannot give."""

    @abstractmethod
    def scale(self, y: Array) -> Array:
        """What each row of `y` is measured in."""

    @abstractmethod
    def linked(self, y: Array, scale: Array) -> Array:
        """`y` as the likelihood reads it."""

    @abstractmethod
    def draw(self, luck: Array, location: Array, dispersion: Array, scale: Array) -> Array:
        """The outcome, before `tidy`."""

    @abstractmethod
    def mean(self, location: Array, dispersion: Array, scale: Array) -> Array: ...

    def net(self, y: Array, offset: Array, scale: Array) -> tuple[Array, Array]:
        """`y` without the effects in `offset`, and its weight in an average."""
        return self.linked(y, scale) - offset, np.ones_like(offset)

    def link(self, average: Array) -> Array:
        """An average of net values as a location."""
        return average

    def residual(self, y: Array, location: Array, scale: Array) -> tuple[Array, Array]:
        """The surprise in `y` on the location's scale, and the variance that counting adds."""
        return self.linked(y, scale) - location, np.zeros_like(location)

    def luck(self, y: Array, location: Array, dispersion: Array, scale: Array, tie: Array) -> Array:
        """The luck that gives `y`; a uniform `tie` picks one where many do."""
        return (self.linked(y, scale) - location) / np.sqrt(dispersion)

    def tidy(self, y: Array, past: Array) -> Array:
        """Outcomes (series, paths, steps), as whole and non-negative as the target has always been.

        `past` (series, steps) may hold values that the fitted table did not.
        """
        signed = self.schema.signed | (past[:, None] < 0).any(2, keepdims=True)
        whole = self.schema.whole & ~(past[:, None] % 1 > 0).any(2, keepdims=True)
        y = np.where(signed, y, np.maximum(y, 0))
        return np.where(whole, y.round(), y)

    def loss(
        self, y: Tensor, location: Tensor, log_dispersion: Tensor, scale: Tensor, freedom: Tensor
    ) -> Tensor:
        """The negative log-likelihood of a `linked` y, up to a constant."""
        return (log_dispersion + (y - location) ** 2 * torch.exp(-log_dispersion)) / 2

    def _refuse(self, wanted: str) -> IfonlyError:
        return IfonlyError(
            f"The {self.schema.distribution} distribution needs {self.schema.names.target!r} to "
            f"be {wanted}: fit on these rows with the distribution 'auto' or 'student_t'."
        )


class LogNormal(Distribution):
    def check(self, y: Array) -> None:
        if (y < 0).any() or (not self.schema.whole and (y == 0).any()):
            raise self._refuse("positive")

    def scale(self, y: Array) -> Array:
        return np.exp(np.nanmean(self.linked(y, np.ones(1)), 1))

    def linked(self, y: Array, scale: Array) -> Array:
        return np.log(np.maximum(y, 0.5 if self.schema.whole else 1e-300) / scale)

    def draw(self, luck: Array, location: Array, dispersion: Array, scale: Array) -> Array:
        return scale * np.exp(location + np.sqrt(dispersion) * luck)

    def mean(self, location: Array, dispersion: Array, scale: Array) -> Array:
        return scale * np.exp(location + dispersion / 2)


class StudentT(Distribution):
    _LUCK = np.linspace(-6, 6, 601)

    def check(self, y: Array) -> None:
        """Any number will do."""

    def scale(self, y: Array) -> Array:
        deviation = np.nanstd(y, 1)
        known = (deviation > 1e-12 * np.nanmax(np.abs(y), 1)) & ((~np.isnan(y)).sum(1) >= 5)
        return np.where(known, deviation, self.schema.usual_deviation)

    def linked(self, y: Array, scale: Array) -> Array:
        return y / scale

    def _quantiles(self) -> Array:
        unit_variance = np.sqrt(1 - 2 / self.freedom)
        return special.stdtrit(self.freedom, special.ndtr(self._LUCK)) * unit_variance

    def draw(self, luck: Array, location: Array, dispersion: Array, scale: Array) -> Array:
        noise = np.interp(luck, self._LUCK, self._quantiles())
        return scale * (location + np.sqrt(dispersion) * noise)

    def mean(self, location: Array, dispersion: Array, scale: Array) -> Array:
        return scale * location

    def luck(self, y: Array, location: Array, dispersion: Array, scale: Array, tie: Array) -> Array:
        noise = super().luck(y, location, dispersion, scale, tie)
        return np.interp(noise, self._quantiles(), self._LUCK)

    def loss(
        self, y: Tensor, location: Tensor, log_dispersion: Tensor, scale: Tensor, freedom: Tensor
    ) -> Tensor:
        width = torch.exp(log_dispersion / 2) * torch.sqrt(1 - 2 / freedom)
        law = torch.distributions.StudentT(freedom, location, width, validate_args=False)
        return -law.log_prob(y)


class NegativeBinomial(Distribution):
    _USUAL_DISPERSION = 0.05  # only weighs averages, so it need not be right

    def check(self, y: Array) -> None:
        if (y < 0).any() or (y % 1).any():
            raise self._refuse("whole and not negative")

    def scale(self, y: Array) -> Array:
        return (np.nansum(y, 1) + 0.5) / (~np.isnan(y)).sum(1)

    def linked(self, y: Array, scale: Array) -> Array:
        return y

    def mean(self, location: Array, dispersion: Array, scale: Array) -> Array:
        return scale * np.exp(location)

    def net(self, y: Array, offset: Array, scale: Array) -> tuple[Array, Array]:
        usual = scale * np.exp(offset)
        return y / usual, usual / (usual + 1 / self._USUAL_DISPERSION)

    def link(self, average: Array) -> Array:
        return np.log(np.maximum(average, 1e-3))

    def residual(self, y: Array, location: Array, scale: Array) -> tuple[Array, Array]:
        mean = scale * np.exp(location)
        return y / mean - 1, 1 / mean

    def draw(self, luck: Array, location: Array, dispersion: Array, scale: Array) -> Array:
        luck, mean, dispersion = np.broadcast_arrays(luck, scale * np.exp(location), dispersion)
        small, counts = mean < 15, np.empty(mean.shape)
        counts[small] = count_up(special.ndtr(luck[small]), mean[small], dispersion[small])
        counts[~small] = _shifted_gamma(luck[~small], mean[~small], dispersion[~small])
        return counts

    def luck(self, y: Array, location: Array, dispersion: Array, scale: Array, tie: Array) -> Array:
        shape, chance = 1 / dispersion, 1 / (1 + dispersion * scale * np.exp(location))
        below = np.where(y > 0, special.betainc(shape, np.maximum(y, 1), chance), 0)
        through = special.betainc(shape, y + 1, chance)
        return np.clip(special.ndtri(below + tie * (through - below)), -5, 5)

    def loss(
        self, y: Tensor, location: Tensor, log_dispersion: Tensor, scale: Tensor, freedom: Tensor
    ) -> Tensor:
        # Single precision loses the differences between the log-gammas of large counts.
        logits = (location + scale.log() + log_dispersion).double()
        shape = torch.exp(-log_dispersion.double())
        law = torch.distributions.NegativeBinomial(shape, logits=logits, validate_args=False)
        return -law.log_prob(y.double())


def _shifted_gamma(luck: Array, mean: Array, dispersion: Array) -> Array:
    """Quantiles of the gamma with the same mean, variance and skew: close for large counts."""
    variance = mean * (1 + dispersion * mean)
    shape = 4 * variance / (1 + 2 * dispersion * mean) ** 2
    root = 1 - 1 / (9 * shape) + luck / (3 * np.sqrt(shape))  # Wilson-Hilferty
    gamma = shape * root * root * root
    skewed = shape < 3
    gamma[skewed] = special.gammaincinv(shape[skewed], special.ndtr(luck[skewed]))
    return np.maximum(mean + np.sqrt(variance / shape) * (gamma - shape), 0).round()


DISTRIBUTIONS: dict[str, type[Distribution]] = {
    "negative_binomial": NegativeBinomial,
    "lognormal": LogNormal,
    "student_t": StudentT,
}


def distribution_of(schema: Schema, freedom: float = 5.0) -> Distribution:
    return DISTRIBUTIONS[schema.distribution](schema, freedom)
