"""Directions, for which 355° and 5° lie ten degrees apart."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

_DEGREES = re.compile(r"[°º]|deg(ree)?s?\.?( ?(true|north|[tnm]))?|[°º] ?[tnm]|grad", re.IGNORECASE)
_RADIANS = re.compile(r"rad(ian)?s?", re.IGNORECASE)
_TURNS = {360.0: _DEGREES, 2 * np.pi: _RADIANS}
_DIRECTION = re.compile(
    r"\b(\w*(direction|richtung|angle|winkel)|w?dir|winddir|wd|azimuth?|heading|hdg|bearing deg"
    r"|yaw|vane|compass|cog|theta|phi|longitude|lon|nacelle pos\w*|deg(rees?)?)\b"
)
_COMPASS = re.compile(r"\b(wind ?(dir|direction|richtung)|wdir|azimuth?|heading|compass)\b")
_OTHER = re.compile(r"\b(\w*temp\w*|celsius|fahrenheit|kelvin|deg(rees?)? ?[cfk]|std|sd|stddev)\b")
_SECTORS = 36
_SLACK = 1.003  # 2π written as 6.29, or a vane that reads 360.5


def full_turn(name: object, unit: str, values: np.ndarray) -> float | None:
    """360 or 2π if a column is a direction whose scale starts over, else None.

    It must be named like a direction or be in degrees or radians, and stay within one turn. All
    but compass directions must also come near both ends of it: a blade's pitch never does.
    """
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+", " ", str(name)).lower()
    unit = unit.strip()
    turns = [turn for turn, form in _TURNS.items() if form.fullmatch(unit)]
    named = _DIRECTION.search(words) or (turns and re.search(r"\b(phase|course)\b", words))
    if _OTHER.search(words) or not (turns or (named and not unit)):
        return None
    values = np.asarray(values, float)
    known = values[np.isfinite(values)]
    if not len(known):
        return None
    low, high = known.min(), known.max()
    for turn in turns or _TURNS:
        start = scale_start(low, turn)
        inside = start - turn * (_SLACK - 1) <= low and high <= start + turn * _SLACK
        if inside and _COMPASS.search(words) and (turns or high > 36):
            return turn
        # Few whole numbers up to 6 are codes, as of a phase or a direction of travel.
        if inside and high - low > 0.75 * turn and (turn == 360 or (known % 1).any()):
            # A bare degree sign may be a temperature's, but none leaps by most of a turn both ways.
            moves = np.diff(values) / turn
            leaps = int((moves > 0.75).any()) + int((moves < -0.75).any())
            return turn if leaps + bool(named) + bool(named and turns) >= 2 else None
    return None


@dataclass(frozen=True, eq=False)
class Directions:
    """The channels of windows that are directions. Windows are (..., channels, time)."""

    table: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))
    """For each: its channel, its turn, where its scale begins, and the middle of its readings."""

    @classmethod
    def find(
        cls, channels: Sequence[str], units: Sequence[str], values: np.ndarray
    ) -> "Directions":
        rows = []
        for channel, (name, unit) in enumerate(zip(channels, units, strict=True)):
            if turn := full_turn(name, unit, readings := values[:, channel]):
                low = scale_start(readings.min(), turn)
                rows.append((channel, turn, low, _opposite_the_rarest(readings, turn, low)))
        return cls(np.array(rows, float).reshape(-1, 4))

    def __bool__(self) -> bool:
        return bool(len(self.table))

    def __iter__(self) -> Iterator[tuple[int, float, float, float]]:
        return ((int(at), turn, low, middle) for at, turn, low, middle in self.table.tolist())

    def without(self, channels: Sequence[int] | np.ndarray) -> "Directions":
        return Directions(self.table[~np.isin(self.table[:, 0], channels)])

    def unwrapped(self, values: np.ndarray) -> np.ndarray:
        """With whole turns added, so that no window leaps and like windows have like numbers."""
        if not self:
            return values
        values = values.astype(float)
        for channel, turn, _, middle in self:
            row = values[..., channel, :]
            own = np.angle(np.exp(2j * np.pi * (row - middle) / turn).sum(-1, keepdims=True))
            row -= turn * np.round((row - middle) / turn - own / (2 * np.pi))
        return values

    def beside(self, values: np.ndarray, others: np.ndarray) -> np.ndarray:
        """With whole turns added, so that each lies within half a turn of that in `others`."""
        if not self:
            return values
        values = values.astype(float)
        for channel, turn, _, _ in self:
            row = values[..., channel, :]
            row -= turn * np.round((row - others[..., channel, :]) / turn)
        return values

    def wrapped(self, values: np.ndarray) -> np.ndarray:
        """With those that lie beyond their scale brought back onto it."""
        if not self:
            return values
        values = values.copy()
        for channel, turn, low, _ in self:
            row = values[..., channel, :]
            beyond = (row < low) | (row > low + turn)
            row[beyond] = wrapped(row[beyond], turn, low)
        return values


def _opposite_the_rarest(readings: np.ndarray, turn: float, low: float) -> float:
    """Unwrapped windows must part somewhere, and do least harm where fewest readings lie."""
    sectors = np.floor((readings.ravel() - low) / turn * _SECTORS).astype(int) % _SECTORS
    counts, around = np.bincount(sectors, minlength=_SECTORS), np.arange(_SECTORS)
    apart = np.abs((around[:, None] - around + _SECTORS / 2) % _SECTORS - _SECTORS / 2)
    rarest = (np.exp(-apart) @ counts).argmin()
    return low + turn * ((rarest + 0.5) / _SECTORS + 0.5) % turn


def scale_start(lowest: float, turn: float) -> float:
    """Where a direction's scale begins, given its lowest reading: 0, or half a turn below."""
    return -turn / 2 if lowest < -turn * (_SLACK - 1) else 0.0


def wrapped(values: np.ndarray, turn: float | np.ndarray, low: float | np.ndarray) -> np.ndarray:
    """The same directions, from `low` up to a turn above it."""
    return (values - low) % turn + low
