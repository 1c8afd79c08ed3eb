"""How strongly each channel's surprises speak for a change, against what normal running shows."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ifonly.data.stretches import Stretches
from ifonly.models.dynamics.plant import Dynamics

_CHANCE = np.array([22.0, 28.0, 22.0, 24.0])  # χ² that white noise seldom reaches, in each test
_MARGIN = 1.25  # over the most that normal windows reach
_WINDOWS = 240  # of normal running, on which the limits are set
_EXTRAPOLATION = 0.3  # a link's relative error where its driver is outside the range seen
_WILD = 25.0  # a squared surprise
_SHORTEST_FREEZE = 8
_WANDER = 3.0


class Trust(NamedTuple):
    """How much of the surprises is no news, in multiples of their usual variance."""

    variance: np.ndarray  # (channels, steps) of each reading; infinite where it cannot be judged
    offset: np.ndarray  # (channels,) of a constant over the window


@dataclass(frozen=True, eq=False)
class Evidence:
    """Four tests of a channel's surprises: a shift, a wave, more noise and a jolt."""

    dynamics: Dynamics
    limits: np.ndarray  # (channels, tests)
    offset: np.ndarray  # (channels,) the variance of a normal window's mean surprise
    opening: np.ndarray  # (channels, reach) the variance added where lags reach before a window
    movement: np.ndarray  # (channels,) the usual spread within one window, in standard units
    freezes: np.ndarray  # (2, channels) equal readings in a row: a rare number, and the most

    @classmethod
    def learn(cls, dynamics: Dynamics, history: Stretches, held_out: np.ndarray) -> "Evidence":
        reach, age = dynamics.reach, history.age
        length = int(min(history.length, np.quantile(age, 0.8) - reach + 1, 256))
        length = max(length, 1)
        ends = np.flatnonzero(age >= reach + length - 1)
        ends = ends[np.unique(np.linspace(0, len(ends) - 1, _WINDOWS).astype(int))]
        windows = (held_out / dynamics.noise)[ends[:, None] + np.arange(1 - length, 1)]
        offset = np.maximum((windows.mean(1) ** 2).mean(0) - 1 / length, 0)
        standard = dynamics.standard(history.rows)
        limits = np.empty((len(offset), len(_CHANCE)))
        for channel, own in enumerate(windows.transpose(2, 0, 1)):
            found = _tests(own, np.ones(own.shape), np.full(len(own), offset[channel]))
            limits[channel] = np.maximum(_MARGIN * np.quantile(found, 0.99, axis=0), _CHANCE)
        limits[:, 0] *= 1 + _WANDER * dynamics.wander
        limits += 2 * np.log(max(len(limits) / 10, 1))
        errors = [
            dynamics.surprises(standard[end - 2 * reach + 1 : end + 1])[reach:]
            - dynamics.surprises(standard[end - reach + 1 : end + 1])
            for end in ends[age[ends] >= 2 * reach - 1][::2]
        ]
        opening = np.mean(np.square(errors or [np.ones((reach, len(limits)))]), axis=0).T
        freeze = np.array([_freezes(column, age) for column in history.rows.T]).T
        freeze = np.where(dynamics.held, np.inf, freeze)
        movement = np.median([standard[end - length + 1 : end + 1].std(0) for end in ends], axis=0)
        movement = np.maximum(movement, dynamics.noise)
        return cls(dynamics, limits, offset, opening, movement, freeze)

    def trust(self, standard: np.ndarray) -> Trust:
        """For rows with no known past."""
        dynamics, noise = self.dynamics, self.dynamics.noise[:, None, None]
        pulls = dynamics.equations.pulls
        variance = 1 + np.square(_EXTRAPOLATION * pulls(dynamics.beyond(standard)) / noise).sum(2)
        opening = self.opening[:, : len(standard)]
        variance[:, : opening.shape[1]] += np.where(opening > 1, np.inf, 3 * opening)
        level = standard[:8].mean(0) * dynamics.wander
        own = level * [dynamics.equations.response(j, j).sum() for j in range(len(level))]
        lent = np.square(pulls(level[None])).sum((1, 2))
        return Trust(variance, self.offset + (own**2 + lent) / dynamics.noise**2)

    def of(self, surprises: np.ndarray, trust: Trust) -> np.ndarray:
        """For (steps, channels), each channel's best test over its limit: above 1 is a change."""
        return (_tests(surprises.T, 1 / trust.variance, trust.offset) / self.limits).max(1)

    def frozen(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many equal readings end each channel (0 if usual), and if that is unheard of."""
        count = (rows == rows[-1])[::-1].cumprod(0).sum(0)
        rare, unheard_of = count >= np.maximum(2 * self.freezes, _SHORTEST_FREEZE)
        return count * rare, unheard_of


def _freezes(readings: np.ndarray, age: np.ndarray) -> np.ndarray:
    if np.ptp(readings) == 0:
        return np.full(2, np.inf)
    changes = np.flatnonzero(np.r_[True, (np.diff(readings) != 0) | (age[1:] == 0), True])
    return np.quantile(np.diff(changes), [0.99, 1])


def _tests(surprises: np.ndarray, weights: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """For (n, steps), each test's likelihood ratio at its best start, as (n, tests)."""
    shifts, sines, cosines = _templates(surprises.shape[1])
    total = (weights.sum(1) + 1 / np.maximum(offset, 1e-12))[:, None]
    centred = surprises - (surprises * weights).sum(1, keepdims=True) / total
    weighted = centred * weights
    size = weights @ shifts**2 - (weights @ shifts) ** 2 / total
    shift = (weighted @ shifts) ** 2 / (size + 1e-6)
    wave = 2 * ((weighted @ sines) ** 2 + (weighted @ cosines) ** 2)
    wave /= weights @ (sines**2 + cosines**2) + 2
    # Real readings have heavy tails, so one wild reading counts for less than its square.
    squares = (weighted * centred).clip(max=_WILD) + _WILD * np.log(
        (weighted * centred / _WILD).clip(1)
    )
    count, energy = ((part[:, ::-1]).cumsum(1) for part in (weights > 0, squares))
    ratio = np.maximum(energy / np.maximum(count, 1), 1)
    noise = count * (ratio - 1 - np.log(ratio))
    return np.stack([part.max(1) for part in (shift, wave, noise, squares)], axis=1)


@lru_cache(8)
def _templates(length: int) -> tuple[np.ndarray, ...]:
    """Steps and ramps, and the two phases of waves, from many starts, as (steps, templates)."""
    time = np.arange(length)[:, None]
    age = time - np.unique(np.linspace(0, length - 1, 64).astype(int)) + 1
    begun = (time >= np.linspace(0, length, 5)[:-1])[:, None]
    angle = (time * np.linspace(0, np.pi, min(length, 128) + 1)[2:])[..., None]
    waves = ((wave(angle) * begun).reshape(length, -1) for wave in (np.sin, np.cos))
    return np.c_[age > 0, age.clip(0) / length], *waves
