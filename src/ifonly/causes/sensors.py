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


def hear_witnesses(
    dynamics: Dynamics, channel: int, shape: Shape, surprises: np.ndarray, weights: np.ndarray
) -> tuple[bool | None, list[int]]:
    """Whether the reading is false, or None if that is open, and the channels that can tell.

    A controller obeys any reading, so following says nothing of a channel in a loop with it.
    `weights` are (channels, steps).
    """
    equations, change = dynamics.equations, dynamics.alone(channel, shape.fault)
    odds, witnesses = 0.0, []
    for other in np.setdiff1d(equations.driven_by(channel), equations.drivers[channel]):
        sign = lfilter(equations.response(channel, other), 1, change) / dynamics.noise[other]
        size = weights[other] @ sign**2 + 1e-9
        ignored = np.clip((weights[other] * sign) @ surprises[:, other] / size, -0.3, 1.3)
        says = (ignored**2 - (1 - ignored) ** 2) / (1 / size + _LINK_ERROR**2)
        if says > 0 or dynamics.loops[other] != dynamics.loops[channel]:
            odds += says
            witnesses.append(int(other))
    if shape.kind == "stuck":
        return True, witnesses
    if odds > 0 and shape.kind == "step":
        odds += np.clip(shape.abruptness, -30, min(odds, _CONVINCING))
    return None if abs(odds) < _CONVINCING else bool(odds > 0), witnesses


def accounts_for_all(dynamics: Dynamics, channel: int, evidence: np.ndarray) -> bool:
    """Whether correcting a reading leaves the channels around it calm, as it should."""
    drivers = dynamics.equations.drivers[channel]
    around = np.r_[channel, dynamics.equations.driven_by(channel), drivers[drivers >= 0]]
    return bool(evidence[around].max() < _CALM)


def reading_error(
    dynamics: Dynamics, judges: list[int], shape: Shape, surprises: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The error in the first of `judges` that leaves the least surprise in all of them."""
    length, channel = len(surprises), judges[0]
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
