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
_STILL, _FROZEN = 0.8, 30.0  # of a reading that stands still for rarely long, and longer than ever
_SECOND = 1.3  # the merit of a further cause
_SUDDEN, _LEAP = 6.0, 4.0  # a surprise in one step: in its usual size, and in spreads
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
    (frozen, unheard_of), trust = judge.frozen(rows), judge.trust(standard)
    # A reading that stands still outside its range has hit a stop, which is more often an effect.
    still = (frozen > 0) & (dynamics.beyond(standard)[-1] == 0)
    stuck, evidence = still & unheard_of, judge.of(dynamics.surprises(standard), trust)
    state = _State(standard, trust, np.max([evidence, _STILL * still, _FROZEN * stuck], axis=0))
    found: list[tuple[float, Fault]] = []
    while len(found) < MOST_CAUSES and state.evidence.max() > _SUSPICIOUS:
        loudest, trials = np.argsort(-state.evidence)[:_SUSPECTS], []
        for channel in map(int, loudest[state.evidence[loudest] > _SUSPICIOUS]):
            trials += _try(judge, state, channel, int(frozen[channel]), stuck[channel])
            if still[channel] and not stuck[channel]:
                trials += _try(judge, state, channel, int(frozen[channel]), True)
        for fault, after in trials:
            after.evidence[stuck] = state.evidence[stuck]
            after.evidence[[fault.channel, *(named.channel for _, named in found)]] = 0
        trials.sort(key=lambda trial: trial[1].cost)
        sooner = 0 if found else _sooner(dynamics, state, trials)
        (fault, after), others = trials.pop(sooner), trials
        # What it explains in others speaks for it too, but cannot stand in for its own surprises.
        support = min((state.evidence - after.evidence).max(), 4 * state.evidence[fault.channel])
        if support < least:
            break
        tied = {other.channel for other, left in others if left.cost < after.cost + _NEAR_TIE}
        tied = {i for i in tied if after.evidence[i] < 1 < state.evidence[i]}
        rivals = tuple(sorted((tied | _twins(judge, fault)) - {fault.channel}))
        size = max(_size(dynamics, state.rows, after.rows), 2 * stuck[fault.channel])
        merit = np.inf if sooner else np.sqrt(support) * size
        found.append((merit, fault._replace(evidence=support, rivals=rivals)))
        state = after
    found.sort(key=lambda pair: -pair[0])
    return [fault for rank, (merit, fault) in enumerate(found) if not rank or merit > _SECOND]


def _sooner(dynamics: Dynamics, state: _State, trials: list[tuple[Fault, _State]]) -> int:
    """The place of a suspect that leapt ahead of the best one, or 0.

    A channel that hardly moves in normal running shows no links, so its fault explains nothing
    downstream. But an effect comes later than its cause, and lags make it rise more slowly.
    """
    surprises = dynamics.surprises(state.rows) / np.sqrt(state.trust.variance.T)
    leaps = np.abs(surprises) * dynamics.noise * (np.abs(surprises) > _SUDDEN)
    (best, after), *_ = trials
    start, ahead = best.shape.start, []
    for place, (other, _) in enumerate(trials):
        step, channel = other.shape.start, other.channel
        if (
            max(start - dynamics.reach, 1) <= step <= start
            and other.shape.kind in ("step", "drift")
            and after.evidence[channel] > 1
            and leaps[step, channel] > max(_LEAP, 2 * leaps[step, best.channel])
        ):
            ahead.append((step, -leaps[step, channel], place))
    return min(ahead)[2] if ahead else 0


def _twins(judge: Evidence, fault: Fault) -> set[int]:
    """The channels that followed at once, by a link that may as well run the other way."""
    moved = np.abs(fault.effect).max(0) > 2 * judge.movement
    return {j for i, j in judge.dynamics.undecided if i == fault.channel and moved[j]}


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
        yield fault, _State(restored.rows, wider, judge.of(restored.surprises, wider))
