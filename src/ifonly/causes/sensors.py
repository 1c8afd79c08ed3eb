"""Tells a failed sensor from a real change, by whether the channels that it drives followed."""

import numpy as np
from scipy import sparse
from scipy.signal import lfilter
from scipy.sparse.linalg import spsolve

from ifonly.causes.shapes import Shape
from ifonly.models.dynamics.plant import Dynamics

_LINK_ERROR = 0.3  # of a learnt link's strength
_CONVINCING = 5.0  # χ²
_CALM = 1.5  # evidence


def witnesses(dynamics: Dynamics, channel: int) -> np.ndarray:
    """What a channel drives, but for what drives it back: a controller obeys any reading."""
    equations = dynamics.equations
    return np.setdiff1d(equations.driven_by(channel), equations.drivers[channel])


def is_false_reading(
    dynamics: Dynamics, channel: int, shape: Shape, surprises: np.ndarray, weights: np.ndarray
) -> bool | None:
    """None where the witnesses leave it open. `weights` are (channels, steps)."""
    change, odds = dynamics.alone(channel, shape.fault), 0.0
    for other in witnesses(dynamics, channel):
        sign = (
            lfilter(dynamics.equations.response(channel, other), 1, change) / dynamics.noise[other]
        )
        size = weights[other] @ sign**2 + 1e-9
        ignored = np.clip((weights[other] * sign) @ surprises[:, other] / size, -0.3, 1.3)
        odds += (ignored**2 - (1 - ignored) ** 2) / (1 / size + _LINK_ERROR**2)
    if odds > 0 and shape.kind == "step":
        odds += np.clip(shape.abruptness, -30, min(odds, _CONVINCING))
    if shape.kind == "stuck":
        return bool(odds > -_CONVINCING)
    return None if abs(odds) < _CONVINCING else bool(odds > 0)


def accounts_for_all(dynamics: Dynamics, channel: int, evidence: np.ndarray) -> bool:
    """Whether correcting a reading leaves the channels around it calm, as it should."""
    drivers = dynamics.equations.drivers[channel]
    around = np.r_[channel, dynamics.equations.driven_by(channel), drivers[drivers >= 0]]
    return bool(evidence[around].max() < _CALM)


def reading_error(
    dynamics: Dynamics, channel: int, shape: Shape, surprises: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The error that leaves the least surprise in the channel and its witnesses."""
    length, judges = len(surprises), [channel, *witnesses(dynamics, channel)]
    age = np.arange(length) - shape.start + 1.0
    during = (age > 0) & (np.arange(length) < shape.stop)
    if shape.kind in ("step", "drift"):
        basis = sparse.csc_array((during * (age if shape.kind == "drift" else 1.0))[:, None])
    else:
        basis = sparse.eye_array(length, format="csc")[:, np.flatnonzero(during)]
    blocks = []
    for judge in judges:
        taps = dynamics.equations.response(channel, judge) / dynamics.noise[judge]
        rows, lags = np.repeat(np.arange(length), len(taps)), np.tile(np.arange(len(taps)), length)
        entries = taps[lags] * np.sqrt(weights[judge, rows]), (rows, np.maximum(rows - lags, 0))
        blocks.append(sparse.csr_array(entries, (length, length)))
    design = sparse.vstack(blocks) @ basis
    wanted = (surprises[:, judges].T * np.sqrt(weights[judges])).ravel()
    gram = design.T @ design + 1e-3 * sparse.eye_array(design.shape[1])
    return basis @ np.atleast_1d(spsolve(gram.tocsc(), design.T @ wanted))
