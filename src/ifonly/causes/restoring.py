"""Takes one channel's fault out of some rows, and lets the effects follow."""

from typing import NamedTuple

import numpy as np

from ifonly.causes.shapes import Shape
from ifonly.models.dynamics.plant import Dynamics

_LINK_ERROR = 0.4  # of a link's strength, for a change as large as a fault's
_UNEVEN = 0.15  # the part of that error which differs from step to step
_FOOLED = 1.0  # the share by which a correction adds to the surprises of a channel that obeyed
_RUN_UPS = (0, 4, 16, 64, 256)  # steps for which a fault may have acted before the first row


class Removal(NamedTuple):
    """A fault taken out, before its effects have followed. Arrays are (steps, channels)."""

    rows: np.ndarray  # of which the first is as it would have been
    surprises: np.ndarray
    own: np.ndarray  # (steps,) what it added to its channel, had the drivers stayed as they were
    spreads: bool = True  # False for a false reading that no channel acted on


class Restored(NamedTuple):
    rows: np.ndarray
    surprises: np.ndarray  # that are still to be explained
    leeway: np.ndarray  # (channels, steps) the variance to allow them
    strain: float = 0.0  # the errors that it assumes in links: 1 for each that is wholly wrong


def without_a_push(
    dynamics: Dynamics, rows: np.ndarray, surprises: np.ndarray, channel: int, shape: Shape
) -> Removal:
    """For a real change. One from before the rows has acted for as long as fits them best."""
    tried = []
    for steps in _RUN_UPS if shape.start == 0 else ():
        longer = np.r_[np.repeat(rows[:1], steps + 1, axis=0), rows]
        calm = dynamics.surprises(longer)
        lasting = shape.pattern[0] if shape.kind in ("step", "drift") else 0
        calm[:, channel] -= np.r_[np.full(steps + 1, lasting), shape.fault]
        tried.append(dynamics.replay(longer, calm)[steps + 1 :])
    own = dynamics.alone(channel, shape.fault)
    if tried:
        start = min(tried, key=lambda restored: np.square(restored).sum())
        return Removal(start, dynamics.surprises(start), own)
    return Removal(rows, surprises - _in_channel(shape.fault, channel, rows), own)


def without_an_error(
    dynamics: Dynamics,
    rows: np.ndarray,
    surprises: np.ndarray,
    weights: np.ndarray,
    channel: int,
    error: np.ndarray,
) -> Removal:
    """For a false reading. Of the channels in a loop with it, some saw that and some the truth."""
    true = rows - _in_channel(error, channel, rows)
    corrected = dynamics.surprises(true)
    fooled = np.isin(np.arange(len(weights)), dynamics.equations.drivers[channel])
    fooled |= (dynamics.loops == dynamics.loops[channel]) & (np.arange(len(weights)) != channel)
    gain = ((corrected**2 - surprises**2).T * weights).sum(1)
    fooled &= gain > _FOOLED * (surprises.T**2 * weights).sum(1)
    return Removal(true, np.where(fooled, surprises, corrected), error, bool(fooled.any()))


def follow(
    dynamics: Dynamics, rows: np.ndarray, removal: Removal, weights: np.ndarray, cause: int
) -> Restored:
    """Replay without a fault, and without the surprises that came from misjudging its effects.

    Links are learnt from small movements and noisy readings, so they are somewhat wrong for a
    fault. Each may prove stronger, weaker, sooner, later or saturating, by up to its own strength.
    """
    restored, surprises = dynamics.replay(removal.rows, removal.surprises), removal.surprises.T
    for _ in range(3):
        pulls = dynamics.equations.pulls(rows - restored) / dynamics.noise[:, None, None]
        pulls[cause] = 0
        joint, size = pulls.sum(2, keepdims=True), np.square(pulls).sum(2)
        ceiling = np.abs(joint).max(1, keepdims=True) / 2
        timing = np.diff(pulls, axis=1, prepend=pulls[:, :1])
        errors = np.dstack([pulls, timing, joint.clip(-ceiling, ceiling)])
        weighted = errors.swapaxes(1, 2) * (weights / (1 + weights * size * _UNEVEN**2))[:, None]
        gram = weighted @ errors + np.eye(errors.shape[2]) / _LINK_ERROR**2
        shares = np.linalg.solve(gram, weighted @ surprises[..., None])
        shares /= np.abs(shares).max(1, keepdims=True).clip(1)
        left = surprises - (errors @ shares)[..., 0]
        # Where what is left still grows with the pull, only a share of it is the channel's own.
        allowed = 1 + size * np.square([0, _UNEVEN / 3, _UNEVEN, 3 * _UNEVEN])[:, None, None]
        misfit = (np.log(allowed) + weights * left**2 / allowed).sum(2)
        misfit[1:] += 6
        own = left / allowed[misfit.argmin(0), np.arange(len(size))]
        restored = dynamics.replay(removal.rows, own.T)
    if not removal.spreads:
        return Restored(removal.rows, removal.surprises, size * _UNEVEN**2)
    strain = float(np.square(shares).max(1).sum())
    # Taking a fault out leads nowhere that neither the history nor these rows have been.
    low, high = np.minimum(dynamics.seen[0], rows.min(0)), np.maximum(dynamics.seen[1], rows.max(0))
    return Restored(restored.clip(low, high), left.T, size * _UNEVEN**2, strain)


def _in_channel(course: np.ndarray, channel: int, like: np.ndarray) -> np.ndarray:
    return np.outer(course, np.arange(like.shape[1]) == channel)
