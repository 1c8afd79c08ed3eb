"""Finds the fewest faults that account for a window's surprises.

Each suspect is tried: its fault is taken out, the plant is replayed, and the other channels'
surprises are forgiven as far as an error in the links would explain them. The suspect that leaves
the least to explain is a cause, and the search goes on in the window that it restored.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ifonly.causes import restoring, sensors
from ifonly.causes.evidence import Evidence, Trust
from ifonly.causes.shapes import Shape, fit_shape
from ifonly.models.dynamics.plant import Dynamics

MOST_CAUSES = 3
_SUSPECTS = 8
# Evidence, as a share of what normal running reaches at the most.
_SUSPICIOUS = 0.6
_PROMPTED, _UNPROMPTED, _FURTHER_BACK = 0.9, 3.0, 2.0  # to be named with an alarm, and without
_FROZEN = 30.0  # of a reading that stands still
_SECOND = 1.3  # the merit of a further cause
_NEAR_TIE = 0.25  # in cost
_LONGEST_SEARCH = 2048  # rows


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


class _State(NamedTuple):
    rows: np.ndarray
    trust: Trust
    evidence: np.ndarray  # (channels,)

    @property
    def cost(self) -> float:
        """It grows slowly, so that many surprises outweigh one loud one."""
        return float(np.log1p(self.evidence**2).sum() / 2)


def trace_back(judge: Evidence, rows: np.ndarray, length: int, alarm: bool) -> list[Fault]:
    """The faults that act in the last `length` of some physical rows.

    The search reaches further back while a fault's start is not in sight, or an alarm has no cause.
    """
    span = min(len(rows), length + judge.dynamics.reach)
    best = faults = find_faults(judge, rows[-span:], _PROMPTED if alarm else _UNPROMPTED)
    while span < min(len(rows), _LONGEST_SEARCH) and (
        any(fault.earlier for fault in faults) or (alarm and not best)
    ):
        span = min(len(rows), 2 * span, _LONGEST_SEARCH)
        faults = [
            fault
            for fault in find_faults(judge, rows[-span:], _FURTHER_BACK if alarm else _UNPROMPTED)
            if (np.abs(fault.effect[-length:]) > judge.movement).any()
            or fault.shape.kind == "stuck"
        ]
        best = faults or best
    return best


def find_faults(judge: Evidence, rows: np.ndarray, least: float = _PROMPTED) -> list[Fault]:
    """The faults in physical rows that have at least so much evidence, the weightiest first."""
    dynamics, standard = judge.dynamics, judge.dynamics.standard(rows)
    frozen, trust = judge.frozen(rows), judge.trust(standard)
    # A reading that stands still outside its range has hit a stop, which is more often an effect.
    stuck = (frozen > 0) & (dynamics.beyond(standard)[-1] == 0)
    evidence = judge.of(dynamics.surprises(standard), trust)
    state = _State(standard, trust, np.maximum(evidence, _FROZEN * stuck))
    found: list[tuple[float, Fault]] = []
    while len(found) < MOST_CAUSES and state.evidence.max() > _SUSPICIOUS:
        loudest, trials = np.argsort(-state.evidence)[:_SUSPECTS], []
        for channel in map(int, loudest[state.evidence[loudest] > _SUSPICIOUS]):
            trials += _try(judge, state, channel, int(frozen[channel]), stuck[channel])
        for fault, after in trials:
            after.evidence[stuck] = state.evidence[stuck]
            after.evidence[[fault.channel, *(named.channel for _, named in found)]] = 0
        (fault, after), *others = sorted(trials, key=lambda trial: trial[1].cost)
        # What it explains in others speaks for it too, but cannot stand in for its own surprises.
        support = min((state.evidence - after.evidence).max(), 4 * state.evidence[fault.channel])
        if support < least:
            break
        tied = {other.channel for other, left in others if left.cost < after.cost + _NEAR_TIE}
        rivals = tuple(
            i for i in sorted(tied - {fault.channel}) if after.evidence[i] < 1 < state.evidence[i]
        )
        size = max(_size(dynamics, state.rows, after.rows), 2 * stuck[fault.channel])
        found.append((np.sqrt(support) * size, fault._replace(evidence=support, rivals=rivals)))
        state = after
    found.sort(key=lambda pair: -pair[0])
    return [fault for rank, (merit, fault) in enumerate(found) if not rank or merit > _SECOND]


def _size(dynamics: Dynamics, rows: np.ndarray, restored: np.ndarray) -> float:
    """How far a fault took the plant from normal, in spreads. Later steps count for more."""
    gain = (rows**2 - restored**2) @ (1 - dynamics.wander)
    return float(np.sqrt(np.clip(np.average(gain, weights=np.arange(len(rows)) + 1), 0.1, 100)))


def _try(
    judge: Evidence, state: _State, channel: int, frozen: int, stuck: bool
) -> Iterator[tuple[Fault, _State]]:
    """One suspect as a false reading, as a real change, or as each where that is open."""
    dynamics, (rows, trust, _), length = judge.dynamics, state, len(state.rows)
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
        error = sensors.reading_error(dynamics, [channel, *witnesses], shape, surprises, weights)
        removals = [restoring.without_an_error(dynamics, rows, surprises, weights, channel, error)]
        left = judge.of(removals[0].surprises, trust)
        sensor = sensors.accounts_for_all(dynamics, channel, left) or None
    if not sensor:
        removals.append(restoring.without_a_push(dynamics, rows, surprises, channel, shape))
    for removal in removals:
        restored = restoring.follow(dynamics, rows, removal, weights, channel)
        wider = trust._replace(variance=trust.variance + restored.leeway)
        fault = Fault(channel, shape, sensor, 0.0, rows - restored.rows, removal.own)
        yield fault, _State(restored.rows, wider, judge.of(restored.surprises, wider))
