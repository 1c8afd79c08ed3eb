"""Directions, for which 355° and 5° lie ten degrees apart."""

import re
from collections.abc import Sequence

import numpy as np

_DEGREES = re.compile(r"[°º]|deg(ree)?s?\.?( ?(true|north|[tnm]))?|[°º] ?[tnm]|grad", re.IGNORECASE)
_RADIANS = re.compile(r"rad(ian)?s?", re.IGNORECASE)
_DIRECTION = re.compile(
    r"\b(\w*(direction|richtung|angle|winkel)|w?dir|winddir|wd|azimuth?|heading|hdg|bearing deg"
    r"|yaw|vane|compass|course|cog|phase|theta|phi|longitude|lon|nacelle pos\w*|deg(rees?)?)\b"
)
_OTHER = re.compile(r"\b(\w*temp\w*|celsius|fahrenheit|kelvin|deg(rees?)? ?[cfk]|std|sd|stddev)\b")
_SLACK = 1.003  # 2π written as 6.29, or a vane that reads 360.5


def full_turn(name: object, unit: str, values: np.ndarray) -> float | None:
    """360 or 2π if a column is a direction that passes where its scale starts over, else None.

    It must be named like a direction or be in degrees or radians, stay within one turn, and come
    near both of its ends. An angle that never does so needs no special care.
    """
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+", " ", str(name)).lower()
    unit = unit.strip()
    turns = [360.0] * bool(_DEGREES.fullmatch(unit)) + [2 * np.pi] * bool(_RADIANS.fullmatch(unit))
    named = _DIRECTION.search(words)
    if _OTHER.search(words) or not (turns or (named and not unit)):
        return None
    values = np.asarray(values, float)
    known = values[np.isfinite(values)]
    if not len(known):
        return None
    low, high = known.min(), known.max()
    for turn in turns or (360.0, 2 * np.pi):
        start = scale_start(low, turn)
        inside = start - turn * (_SLACK - 1) <= low and high <= start + turn * _SLACK
        # Few whole numbers up to 6 are codes, as of a phase or a direction of travel.
        if inside and high - low > 0.75 * turn and (turn == 360 or (known % 1).any()):
            # A bare degree sign may be a temperature's, but none leaps by most of a turn.
            leaps = (np.abs(np.diff(values)) > 0.75 * turn).any()
            sure = named and turns
            return turn if leaps or sure else None
    return None


def full_turns(channels: Sequence[str], units: Sequence[str], values: np.ndarray) -> np.ndarray:
    """`full_turn` for each channel of (n, channels, time), with 0 for None."""
    named = enumerate(zip(channels, units, strict=True))
    return np.array([full_turn(name, unit, values[:, i]) or 0.0 for i, (name, unit) in named])


def scale_start(lowest: float, turn: float) -> float:
    """Where a direction's scale begins, given its lowest reading: 0, or half a turn below."""
    return -turn / 2 if lowest < -turn * (_SLACK - 1) else 0.0


def wrapped(values: np.ndarray, turn: float | np.ndarray, low: float | np.ndarray) -> np.ndarray:
    """The same directions, from `low` up to a turn above it."""
    return (values - low) % turn + low


def mean_direction(values: np.ndarray, turn: float) -> float:
    """The direction around which readings gather, within half a turn of 0."""
    return float(np.angle(np.exp(2j * np.pi * values / turn).sum()) * turn / (2 * np.pi))
