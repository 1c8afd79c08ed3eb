"""Fading sums of past values."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter


@dataclass(frozen=True)
class LagFilter:
    """A sum of past values: the one `lag` steps back, then every `period`, fading by `decay`."""

    lag: int
    decay: float = 0.0
    period: int = 1

    def sums(self, values: np.ndarray, axis: int = 1) -> np.ndarray:
        values = values.swapaxes(axis, -1)
        steps, rest = values.shape[-1], values.shape[:-1]
        late = np.zeros((*rest, steps + -steps % self.period), values.dtype)
        late[..., self.lag : steps] = values[..., : max(steps - self.lag, 0)]
        if self.decay:
            feed, fade = np.array([1], values.dtype), np.array([1, -self.decay], values.dtype)
            late = lfilter(feed, fade, late.reshape(*rest, -1, self.period), axis=-2)
        return late.reshape(*rest, -1)[..., :steps].swapaxes(axis, -1)

    def kernel(self, steps: int) -> np.ndarray:
        """The weight of a value by how many steps back it lies."""
        return self.sums(np.eye(1, steps))[0]


def inertia(values: np.ndarray, lag: int, decay: float, orders: int = 1) -> list[np.ndarray]:
    """A first-order response to `values` (..., steps) that starts after `lag` and settles at 1.

    Further orders are its series expansion in the time constant, and settle at 0. With them, a sum
    that is linear in its weights follows any time constant near this one.
    """
    parts = [(1 - decay) * LagFilter(lag, decay).sums(values, -1) if lag or decay else values]
    for _ in range(1, orders):
        parts.append((1 - decay) * LagFilter(1, decay).sums(parts[-1], -1) - parts[-1])
    return parts
