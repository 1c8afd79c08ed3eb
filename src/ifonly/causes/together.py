"""Sensors that took on a bias at one moment, as when they share a supply or an input card.

Tried one at a time they bear each other out, and pass for a real change with many followers.
"""

from itertools import combinations

import numpy as np

from ifonly.causes import sensors
from ifonly.causes.evidence import Evidence, Trust
from ifonly.causes.shapes import Shape
from ifonly.causes.suspects import Fault

_CANDIDATES = 10


def failed_together(
    judge: Evidence, rows: np.ndarray, trust: Trust, found: list[Fault], most: int
) -> list[Fault]:
    """The fewest such biases that leave nothing to explain, to stand in for `found`; or none.

    Nothing is forgiven as an error in the links, so a real change does not pass for them.
    """
    stuck = any(fault.shape.kind == "stuck" for fault in found)
    if len(found) < 2 or stuck or all(fault.sensor for fault in found):
        return []
    dynamics, start = judge.dynamics, max(found, key=lambda fault: fault.evidence).shape.start
    surprises, roots = dynamics.surprises(rows), trust.variance.T**-0.5
    loudest = np.argsort(-judge.of(surprises, trust))[:_CANDIDATES]
    channels = np.union1d(loudest, [fault.channel for fault in found])
    channels = channels[~dynamics.held[channels]]
    during = np.arange(len(rows)) >= start
    steps = during[:, None] * (np.arange(rows.shape[1]) == channels[:, None, None])
    signs = np.array(
        [((surprises - dynamics.surprises(rows - step)) * roots).ravel() for step in steps]
    )
    gram = signs @ signs.T + 1e-6 * np.eye(len(signs))
    moments = signs @ (surprises * roots).ravel()
    for count in range(1, min(most, len(channels)) + 1):
        sets = np.array(list(combinations(range(len(channels)), count)))
        sizes = np.linalg.solve(gram[sets[..., None], sets[:, None]], moments[sets, None])[..., 0]
        best = (sizes * moments[sets]).sum(1).argmax()
        errors = sizes[best, :, None, None] * steps[sets[best]]
        true = rows - errors.sum(0)
        if judge.of(dynamics.surprises(true), trust).max() < sensors.CALM:
            return _confirmed(judge, true, trust, channels[sets[best]], errors, start)
    return []


def _confirmed(
    judge: Evidence,
    true: np.ndarray,
    trust: Trust,
    channels: np.ndarray,
    errors: np.ndarray,
    start: int,
) -> list[Fault]:
    """A real change and its instant followers look the same, so other channels must bear it out."""
    dynamics, faults = judge.dynamics, []
    weights = 1 / trust.variance
    weights[channels] = 0
    for channel, error in zip(channels.tolist(), errors, strict=True):
        surprises = dynamics.surprises(true + error)
        own = (surprises - dynamics.surprises(true))[:, channel]
        shape = Shape("step", start, len(true), own, own, 0.0)
        sensor, _ = sensors.hear_witnesses(dynamics, channel, shape, surprises, weights)
        evidence = float(judge.of(surprises, trust).max())
        faults.append(Fault(channel, shape, sensor, evidence, error, error[:, channel]))
    verdicts = {fault.sensor for fault in faults}
    if len(faults) < 2 or True not in verdicts or False in verdicts:
        return []
    return sorted(faults, key=lambda fault: -fault.evidence)
