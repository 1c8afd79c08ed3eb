"""Tells a failed sensor from a real change, by whether the channels that it drives followed."""

import numpy as np
from scipy import sparse
from scipy.signal import lfilter
from scipy.sparse.linalg import spsolve

from ifonly.causes.shapes import Shape
from ifonly.models.dynamics.plant import Dynamics

_LINK_ERROR = 0.3  # of a learnt link's strength
_CONVINCING = 5.0  # χ²
CALM, _LEFT_OVER = 1.5, 0.1  # evidence, and a share of what there was
_REFITS = 4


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


def accounts_for_all(
    dynamics: Dynamics, channel: int, before: np.ndarray, after: np.ndarray
) -> bool:
    """Whether correcting a reading calms the channels around it, given the evidence of each."""
    drivers = dynamics.equations.drivers[channel]
    around = np.r_[channel, dynamics.equations.driven_by(channel), drivers[drivers >= 0]]
    return bool(after[around].max() < max(CALM, _LEFT_OVER * before[around].max()))


def reading_error(
    dynamics: Dynamics, judges: list[int], shape: Shape, rows: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, Shape]:
    """The error in the first of `judges` that leaves the least surprise in all, and its shape."""
    length, channel = len(rows), judges[0]
    blocks, roots = [], np.sqrt(weights[judges])
    for judge, root in zip(judges, roots, strict=True):
        taps = dynamics.equations.response(channel, judge) / dynamics.noise[judge]
        steps, lags = np.repeat(np.arange(length), len(taps)), np.tile(np.arange(len(taps)), length)
        entries = taps[lags] * root[steps], (steps, np.maximum(steps - lags, 0))
        blocks.append(sparse.csr_array(entries, (length, length)))
    design, error, true = sparse.vstack(blocks), np.zeros(length), rows.copy()
    for refit in range(_REFITS):  # the design is that of straight links, and these may bend
        true[:, channel] = rows[:, channel] - error
        left = dynamics.surprises(true)[:, judges].T * roots
        # A judge that stays surprised has a fault of its own, and gets less say.
        say = 1 / np.square(left).mean(1).clip(1) if refit else np.ones(len(judges))
        weighted = design.T * np.repeat(say, length)
        gram = weighted @ design
        moments = weighted @ left.ravel() + gram @ error
        if shape.kind in ("step", "drift") and shape.start:
            shape = _step_or_drift(shape, gram, moments)
        basis = _basis(shape, length)
        inner = basis.T @ gram @ basis + 1e-3 * sparse.eye_array(basis.shape[1])
        error = basis @ np.atleast_1d(spsolve(inner.tocsc(), basis.T @ moments))
    return error, shape


def _step_or_drift(shape: Shape, gram: sparse.sparray, moments: np.ndarray) -> Shape:
    """The kind and start that suit all the judges, who see more than the channel alone."""
    time = np.arange(len(moments))[:, None]
    starts = np.unique(np.clip(shape.start + np.arange(-32, 33), 1, shape.stop - 1))
    age = (time - starts + 1.0).clip(0) * (time < shape.stop)
    courses = np.c_[age > 0, age]
    gains = (moments @ courses) ** 2 / ((courses * (gram @ courses)).sum(0) + 1e-9)
    drifts, start = divmod(int(gains.argmax()), len(starts))
    return shape._replace(kind="drift" if drifts else "step", start=int(starts[start]))


def _basis(shape: Shape, length: int) -> sparse.sparray:
    """(steps, parameters) of the errors that have this shape."""
    age = np.arange(length) - shape.start + 1.0
    during = (age > 0) & (np.arange(length) < shape.stop)
    if shape.kind == "step":
        return sparse.csc_array(1.0 * during[:, None])
    if shape.kind == "drift":
        return sparse.csc_array(np.c_[during * age, during * (shape.start == 0)])
    return sparse.eye_array(length, format="csc")[:, np.flatnonzero(during)]
