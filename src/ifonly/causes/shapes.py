"""The course of one channel's fault: when it began, and whether it stepped, drifted or shook."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.signal import lfilter

Kind = Literal["step", "drift", "oscillation", "noise", "spike", "stuck", "bias"]

_PARAMETER = 5.0  # the price of one more, in χ²
_EARLIER = 4.0  # the first step stands for all the starts before it
_LONGEST_SPIKE = 3
_KEPT_NOISE = 0.6  # of the usual


class Shape(NamedTuple):
    """A fault as the channel's surprises show it."""

    kind: Kind
    start: int
    stop: int
    pattern: np.ndarray  # (steps,) the part that has a form
    fault: np.ndarray  # (steps,) with the noise that it added
    cost: float
    abruptness: float = 0.0  # the χ² by which a jump of the reading beats a push on the process
    period: float | None = None


def fit_shape(
    surprises: np.ndarray, weights: np.ndarray, offset: float, memory: np.ndarray
) -> Shape:
    """The likeliest fault. `memory` turns a change in the readings into one in the surprises."""
    length, time = len(surprises), np.arange(len(surprises))
    burst = _burst(surprises, weights)
    near = burst.start + np.arange(-16, 17)
    starts = np.unique(np.r_[np.linspace(0, length - 1, 64).astype(int), near.clip(0, length - 1)])
    age = time - starts[:, None] + 1.0
    step, ramp = (age > 0).astype(float), age.clip(0) / length
    jump = lfilter(memory, 1, step)

    def fit(kind: Kind, price: float, *parts: np.ndarray, at: np.ndarray = starts) -> Shape:
        return _regress(kind, price, np.stack(parts, axis=-1), at, surprises, weights, offset)

    pushed, jumped = fit("step", 1, step), fit("step", 1.5, jump)
    found = [
        burst,
        pushed,
        jumped,
        fit("step", 2, step, jump),
        fit("step", 2.5, 1 - np.exp(-age.clip(0) / 5)),
        fit("drift", 1, ramp),
        fit("drift", 1.5, lfilter(memory, 1, ramp)),
        fit("drift", 2, ramp[:1], step[:1], at=starts[:1]),
    ]
    if burst.stop < length and burst.stop - burst.start > _LONGEST_SPIKE:
        box = ((time >= burst.start) & (time < burst.stop))[None].astype(float)
        passed = fit("step", 3, box, lfilter(memory, 1, box), at=np.array([burst.start]))
        found.append(passed._replace(stop=burst.stop))
    spectrum = np.abs(np.fft.rfft(surprises * weights, 16 * length))
    slowest = 24  # a turn and a half in the window
    if length > 8:
        turn = 2 * np.pi * (slowest + spectrum[slowest:].argmax()) / (16 * length)
        for rate in turn + np.linspace(-1, 1, 5) / length:
            wave = fit("oscillation", 3.5, step * np.sin(rate * time), step * np.cos(rate * time))
            if rate * (length - wave.start) > 2 * np.pi:
                found.append(wave._replace(period=float(2 * np.pi / rate)))
    return min(found, key=lambda shape: shape.cost)._replace(abruptness=pushed.cost - jumped.cost)


def _regress(
    kind: Kind,
    price: float,
    designs: np.ndarray,
    starts: np.ndarray,
    surprises: np.ndarray,
    weights: np.ndarray,
    offset: float,
) -> Shape:
    """The best of (starts, steps, parameters), beside an offset. The noise may grow too."""
    designs = np.concatenate([designs, np.ones((*designs.shape[:2], 1))], axis=2)
    ridge = np.r_[[1e-6] * (designs.shape[2] - 1), 1 / max(offset, 1e-9)]
    weighted = designs.swapaxes(1, 2) * weights
    sizes = np.linalg.solve(weighted @ designs + np.diag(ridge), (weighted @ surprises)[..., None])
    left = surprises - (designs @ sizes)[..., 0]
    after, squares = np.arange(len(surprises)) >= starts[:, None], left**2 * weights
    count, energy = (after & (weights > 0)).sum(1), (squares * after).sum(1)
    ratio = np.maximum(energy / np.maximum(count, 1), 1)
    relief = np.maximum(count * (ratio - 1 - np.log(ratio)) - _PARAMETER, 0)
    costs = squares.sum(1) - relief + sizes[..., 0] ** 2 @ ridge - _EARLIER * (starts == 0)
    chances = np.exp((costs.min() - costs) / 2).cumsum()
    best = int(np.searchsorted(chances, chances[-1] / 2))
    pattern = designs[best, :, :-1] @ sizes[best, :-1, 0]
    added = left[best] * after[best] * _excess(ratio[best]) * (relief[best] > 0)
    cost = float(costs.min() + _PARAMETER * price)
    return Shape(kind, int(starts[best]), len(surprises), pattern, pattern + added, cost)


def _excess(ratio: float) -> float:
    """The share to take from surprises of `ratio` times their usual variance.

    The likeliest course would keep none of the usual noise, and a detector may find that odd.
    """
    return 1 - max(1 / ratio, _KEPT_NOISE / np.sqrt(ratio))


def _burst(surprises: np.ndarray, weights: np.ndarray) -> Shape:
    """The stretch over which the surprises are likeliest to be larger than usual."""
    length, squares = len(surprises), surprises**2 * weights
    energy, count = (np.r_[0, part.cumsum()] for part in (squares, weights > 0))
    edges = np.arange(length + 1)
    if length > 256:
        loud = np.argsort(-squares)[:32]
        edges = np.unique(np.r_[np.linspace(0, length, 192).astype(int), loud, loud + 1])
    steps = np.maximum(count[edges] - count[edges, None], 1)
    ratio = np.maximum((energy[edges] - energy[edges, None]) / steps, 1)
    relief = steps * (ratio - 1 - np.log(ratio)) - 2 * _PARAMETER * (edges < length)
    relief[0] += _EARLIER
    relief[np.tril_indices(len(edges))] = -np.inf
    first, last = np.unravel_index(relief.argmax(), relief.shape)
    start, stop, fault = int(edges[first]), int(edges[last]), np.zeros(length)
    fault[start:stop] = surprises[start:stop] * _excess(ratio[first, last])
    kind: Kind = "spike" if stop - start <= _LONGEST_SPIKE and stop < length else "noise"
    cost = float(squares.sum() - relief.max() + _PARAMETER)
    return Shape(kind, start, stop, np.zeros(length), fault, cost)
