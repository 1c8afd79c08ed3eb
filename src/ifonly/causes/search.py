"""Finds the fewest faults that account for a window's surprises.

Each suspect is tried: its fault is taken out, the plant is replayed, and the other channels'
surprises are forgiven as far as an error in the links would explain them. The suspect that leaves
the least to explain is a cause, and the search goes on in the window that it restored.
"""

from itertools import product

import numpy as np

from ifonly.causes.evidence import Evidence
from ifonly.causes.past import LONGEST_PAST
from ifonly.causes.suspects import Fault, State, try_suspect
from ifonly.causes.together import failed_together
from ifonly.models.dynamics.plant import Dynamics

MOST_CAUSES = 3
_SUSPECTS = 8
# Evidence, as a share of what normal running reaches at the most.
_SUSPICIOUS = 0.6
_PROMPTED, _UNPROMPTED, _FURTHER_BACK = 0.9, 3.0, 2.0  # to be named with an alarm, and without
_STILL, _FROZEN = 0.8, 30.0  # of a reading that stands still for rarely long, and longer than ever
_SECOND = 1.3  # the merit of a further cause
_SUDDEN, _LEAP = 6.0, 4.0  # a surprise in one step: in its usual size, and in spreads
_REFITS = 2
_NEAR_TIE = 0.25  # in cost


def trace_back(judge: Evidence, rows: np.ndarray, length: int, alarm: bool) -> list[Fault]:
    """The faults that act in the last `length` of some physical rows.

    The search reaches further back while a fault's start is not in sight, or an alarm has no cause.
    """
    span = min(len(rows), length + judge.dynamics.reach)
    best = faults = find_faults(judge, rows[-span:], _PROMPTED if alarm else _UNPROMPTED)
    while span < min(len(rows), LONGEST_PAST) and (
        any(fault.earlier for fault in faults) or (alarm and not best)
    ):
        span = min(len(rows), 2 * span, LONGEST_PAST)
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
    state = State(standard, trust, np.max([evidence, _STILL * still, _FROZEN * stuck], axis=0))
    found: list[tuple[float, Fault]] = []
    while len(found) < MOST_CAUSES and state.evidence.max() > _SUSPICIOUS:
        loudest = np.argsort(-state.evidence)[:_SUSPECTS]
        trials: list[tuple[Fault, State]] = []
        for channel in map(int, loudest[state.evidence[loudest] > _SUSPICIOUS]):
            trials += try_suspect(judge, state, channel, int(frozen[channel]), stuck[channel])
            if still[channel] and not stuck[channel]:
                trials += try_suspect(judge, state, channel, int(frozen[channel]), True)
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
    if failed := failed_together(judge, standard, trust, [f for _, f in found], MOST_CAUSES):
        return failed
    faults = [fault for rank, (merit, fault) in enumerate(found) if not rank or merit > _SECOND]
    # Each was fitted while those found after it still acted, so each is fitted again without them.
    refits = _REFITS if len(faults) > 1 else 0
    for _, place in product(range(refits), range(len(faults))):
        old = faults[place]
        alone = standard - sum(other.effect for other in faults if other is not old)
        state = State(alone, trust, judge.of(dynamics.surprises(alone), trust))
        again = try_suspect(
            judge, state, old.channel, int(frozen[old.channel]), old.shape.kind == "stuck"
        )
        new = min(again, key=lambda trial: trial[1].cost)[0]
        faults[place] = new._replace(evidence=old.evidence, rivals=old.rivals)
    return faults


def _sooner(dynamics: Dynamics, state: State, trials: list[tuple[Fault, State]]) -> int:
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
    """The channels that followed at once, by a close link that may as well run the other way."""
    dynamics, moved = judge.dynamics, np.abs(fault.effect).max(0) > 2 * judge.movement
    return {
        j
        for i, j in dynamics.undecided
        if i == fault.channel
        and moved[j]
        and abs(dynamics.equations.response(i, j)[0]) * dynamics.noise[i] > dynamics.noise[j] / 2
    }


def _size(dynamics: Dynamics, rows: np.ndarray, restored: np.ndarray) -> float:
    """How far a fault took the plant from normal, in spreads. Later steps count for more."""
    gain = (rows**2 - restored**2) @ (1 - dynamics.wander)
    return float(np.sqrt(np.clip(np.average(gain, weights=np.arange(len(rows)) + 1), 0.1, 100)))
