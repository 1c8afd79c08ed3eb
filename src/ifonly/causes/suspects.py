"""Tries one channel as the cause, and tells what would be left to explain without its fault."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ifonly.causes import restoring, sensors
from ifonly.causes.evidence import Evidence, Trust
from ifonly.causes.shapes import Shape, fit_shape


class Fault(NamedTuple):
    """A cause, in standard units and steps of the rows that were searched."""

    channel: int
    shape: Shape
    sensor: bool | None
    evidence: float
    effect: np.ndarray  # (steps, channels) what it added to the readings
    own: np.ndarray  # (steps,) what it added to its channel, had the drivers stayed as they were
    rivals: tuple[int, ...] = ()

    @property
    def earlier(self) -> bool:
        """Whether it was under way when the channel could first be judged."""
        return self.shape.start == 0


class State(NamedTuple):
    rows: np.ndarray
    trust: Trust
    evidence: np.ndarray  # (channels,)
    strain: float = 0.0  # of the links, to come to it

    @property
    def cost(self) -> float:
        """It grows slowly, so that many surprises outweigh one loud one."""
        return float(np.log1p(self.evidence**2).sum() / 2) + self.strain


def try_suspect(
    judge: Evidence, state: State, channel: int, frozen: int, stuck: bool
) -> Iterator[tuple[Fault, State]]:
    """One suspect as a false reading, as a real change, or as each where that is open."""
    dynamics, (rows, trust, *_), length = judge.dynamics, state, len(state.rows)
    surprises, weights = dynamics.surprises(rows), 1 / trust.variance
    own, memory = surprises[:, channel], dynamics.equations.response(channel, channel)
    shape = fit_shape(own, weights[channel], trust.offset[channel], memory)
    if stuck or (frozen and length - frozen <= shape.start):
        # The first of the equal readings was the last true one, unless the reading leapt to it.
        start = length - frozen + (stuck and frozen < length and abs(own[length - frozen]) < 4)
        fault = own * (np.arange(length) >= start)
        shape = Shape("stuck", int(start), length, fault, fault, 0.0)
    elif shape.start <= (weights[channel] > 0).argmax():
        shape = shape._replace(start=0)
    sensor, witnesses = sensors.hear_witnesses(dynamics, channel, shape, surprises, weights)
    sensor = None if dynamics.held[channel] and sensor else sensor
    removals = []
    if sensor:
        error, seen = sensors.reading_error(dynamics, [channel, *witnesses], shape, rows, weights)
        removal = restoring.without_an_error(dynamics, rows, surprises, weights, channel, error)
        left, removals = judge.of(removal.surprises, trust), [(seen, removal)]
        sensor = sensors.accounts_for_all(dynamics, channel, state.evidence, left) or None
    if not sensor:
        removals += [(shape, restoring.without_a_push(dynamics, rows, surprises, channel, shape))]
    for shape, removal in removals:
        restored = restoring.follow(dynamics, rows, removal, weights, channel)
        wider = trust._replace(variance=trust.variance + restored.leeway)
        fault = Fault(channel, shape, sensor, 0.0, rows - restored.rows, removal.own)
        yield (
            fault,
            State(restored.rows, wider, judge.of(restored.surprises, wider), restored.strain),
        )
