"""One equation for each channel: its next reading, from its own past and its drivers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ifonly.models.dynamics import replay_kernels


@dataclass(frozen=True, eq=False)
class Equations:
    """Works on rows of (steps, channels) in standard units.

    A channel's terms are readings of `sources` at `lags` steps ago. It is expected at a weighted
    sum of them (unit 0), plus `heights` times the tanh of further sums, which bend it.
    Its surprise is what it reads beyond that.
    """

    order: np.ndarray  # (channels,) in which instant links run forward
    counts: np.ndarray  # (channels,) terms in use
    sources: np.ndarray  # (channels, terms)
    lags: np.ndarray  # (channels, terms)
    weights: np.ndarray  # (channels, units, terms)
    biases: np.ndarray  # (channels, units)
    heights: np.ndarray  # (channels, units)
    slopes: np.ndarray  # (channels, terms) of the best equation without bends

    def surprises(self, rows: np.ndarray) -> np.ndarray:
        found = np.empty(rows.shape)
        self._run(np.array(rows, float, order="C"), found, np.ones(rows.shape, bool))
        return found

    def replay(self, rows: np.ndarray, surprises: np.ndarray, given: np.ndarray) -> np.ndarray:
        """The rows that these surprises lead to. The first row, and those `given`, stay."""
        rows, given = np.array(rows, float, order="C"), np.broadcast_to(given, rows.shape).copy()
        given[0] = True
        self._run(rows, np.array(surprises, float, order="C"), given)
        return rows

    def _run(self, *arrays: np.ndarray) -> None:
        terms = self.order, self.counts, self.sources, self.lags
        replay_kernels.run(*arrays, *terms, self.weights, self.biases, self.heights)

    @cached_property
    def drivers(self) -> np.ndarray:
        """(channels, slots): the channels that drive each, then -1."""
        found = [
            np.setdiff1d(sources[:count], channel)
            for channel, (sources, count) in enumerate(zip(self.sources, self.counts, strict=True))
        ]
        slots = max(1, *map(len, found))
        return np.array([np.r_[own, [-1] * (slots - len(own))] for own in found], int)

    def driven_by(self, channel: int) -> np.ndarray:
        return np.flatnonzero((self.drivers == channel).any(1))

    def delay(self, driver: int, driven: int) -> int:
        """The steps after which a change in the driver begins to tell."""
        taps = np.abs(self.response(driver, driven))
        return int((taps >= taps.max() / 3).argmax())

    def pulls(self, change: np.ndarray) -> np.ndarray:
        """(channels, steps, slots): how far a change in each driver moves the expectation."""
        when = np.maximum(np.arange(len(change))[:, None] - self.lags[:, None], 0)
        return change[when, self.sources[:, None]] @ self._slopes_by_slot

    @cached_property
    def _slopes_by_slot(self) -> np.ndarray:
        return self.slopes[..., None] * (self.sources[..., None] == self.drivers[:, None])

    def response(self, source: int, target: int) -> np.ndarray:
        """By lag, how a change in the readings of `source` moves the surprises of `target`."""
        own = self.sources[target] == source
        taps = -np.bincount(self.lags[target][own], self.slopes[target][own], 1).astype(float)
        taps[0] += source == target
        return taps
