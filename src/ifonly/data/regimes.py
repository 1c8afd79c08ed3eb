"""Operating regimes: what the settings explain of the sensors, so that what is left is wear.

The settings' space is cut into boxes. A cut falls where the settings leave a gap and the sensors
differ on its two sides, so noise on a setting makes no regime. Within a box a sensor may follow
the settings in a straight line, and a box is halved where that line bends.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from ifonly.data.angles import Directions
from ifonly.data.names import one_or_many
from ifonly.errors import IfonlyError, match_name

if TYPE_CHECKING:
    from ifonly.data.windows import Windows

MOST_REGIMES = 64
_SAMPLE = 20_000  # steps from which the boxes and lines are found
_FEWEST = 30  # steps in a regime
_GAP = 0.05  # of a setting's range
_EXPLAINED = 0.1  # of some sensor's variance, for a cut or a line to count
_BLOCK = 1 << 17  # samples handled at once


@dataclass(frozen=True, eq=False)
class Regimes:
    """The usual level and spread of each channel at each step, given the settings at that step.

    Make one with `fit`. Without settings there is one regime, and this is plain standardising.
    """

    settings: np.ndarray  # (settings,) channel indices
    constant: np.ndarray  # (channels,) does not vary within regimes
    boxes: np.ndarray  # (regimes, 2, settings) lower and upper limits; they tile the space
    seen: np.ndarray  # (regimes, 2, settings) the range seen, beyond which lines are not extended
    centres: np.ndarray  # (regimes, channels) at the low end of `seen`
    slopes: np.ndarray  # (regimes, settings, channels)
    scales: np.ndarray  # (regimes, channels)
    angles: np.ndarray = field(default_factory=lambda: Directions().table)

    @classmethod
    def fit(
        cls, windows: "Windows", settings: Sequence[str] = (), directions: Directions | None = None
    ) -> "Regimes":
        """Find the regimes of `windows` from the channels named in `settings`."""
        names = one_or_many(settings)
        chosen = [match_name(name, windows.channels, "channel in settings") for name in names]
        directions = windows.directions() if directions is None else directions
        return cls.from_values(windows.values, chosen, directions)

    @classmethod
    def from_values(
        cls, values: np.ndarray, settings: Sequence[int] = (), directions: Directions | None = None
    ) -> "Regimes":
        """As `fit`, for an array of (n, channels, time) and the settings' channel indices."""
        count, channels, length = values.shape
        chosen = np.unique(np.asarray(settings, dtype=np.int64))
        if len(chosen) == channels:
            raise IfonlyError("Every channel is named as a setting: leave the sensors out of it.")
        if directions and (directions := directions.without(chosen)):
            plain = cls.from_values(directions.unwrapped(values), settings)
            return replace(plain, angles=directions.table)
        drawn = np.random.default_rng(0).choice(
            count * length, min(count * length, _SAMPLE), replace=False
        )
        steps = values[drawn // length, :, drawn % length].astype(np.float64)
        precision = np.finfo(values.dtype).eps if values.dtype.kind == "f" else 0
        rounding = max(float(precision), 1e-13)
        sensors = np.setdiff1d(np.arange(channels), chosen)
        noise = rounding * np.abs(steps[:, sensors]).max(axis=0)
        boxes, seen, centres, slopes = [], [], [], []
        for box, rows in _find_boxes(steps[:, chosen], steps[:, sensors], noise):
            inside = steps[rows]
            knobs = inside[:, chosen]
            slope = np.zeros((len(chosen), channels))
            slope[:, sensors] = _line(knobs, inside[:, sensors], noise)[0]
            boxes.append(box)
            seen.append([knobs.min(axis=0), knobs.max(axis=0)])
            centres.append(inside[0] - (knobs[0] - knobs.min(axis=0)) @ slope)
            slopes.append(slope)
        rough = cls(
            settings=chosen,
            constant=np.zeros(channels, dtype=bool),
            boxes=np.array(boxes),
            seen=np.array(seen),
            centres=np.array(centres),
            slopes=np.array(slopes),
            scales=np.ones((len(boxes), channels)),
        )
        return rough._measured_on(values, rounding * np.abs(steps).max(axis=0))

    def __len__(self) -> int:
        return len(self.centres)

    @property
    def directions(self) -> Directions:
        """The sensors whose scale starts over, as a wind's direction does at 360°."""
        return Directions(self.angles)

    def arrays(self) -> dict[str, np.ndarray]:
        """The fields to store; `angles` only if there are any."""
        return {name: part for name, part in vars(self).items() if name != "angles" or len(part)}

    def assign(self, values: np.ndarray) -> np.ndarray:
        """The regime of each step: (..., channels, time) to (..., time)."""
        knobs = [values[..., setting, :].astype(np.float64) for setting in self.settings]
        regime = np.zeros(values.shape[:-2] + values.shape[-1:], dtype=np.intp)
        for index, (lower, upper) in enumerate(self.boxes[1:], start=1):
            inside = np.ones(regime.shape, dtype=bool)
            for knob, low, high in zip(knobs, lower, upper, strict=True):
                inside &= (low < knob) & (knob <= high)
            regime[inside] = index
        return regime

    def centre_and_scale(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Two float64 arrays that broadcast against `values` of (..., channels, time).

        A direction's centre is on the same turn as each reading: 361° for 355°, and 1° for 5°.
        """
        centre, scale = self.centres.T, self.scales.T
        if len(self) > 1 or self.slopes.any():
            regime = self.assign(values)
            centre = self._centre(values, regime)
            scale = self.scales.take(regime, axis=0).swapaxes(-1, -2)
        if directions := self.directions:
            centre = centre + (values - directions.unwrapped(values))
        return centre, scale

    def standardise(self, values: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        """(values - centre) / scale, worked out in float64 and stored as `dtype`."""
        windows = values.reshape(-1, *values.shape[-2:])
        standard: np.ndarray = np.empty(windows.shape, dtype=dtype)
        for rows in _blocks(windows):
            centre, scale = self.centre_and_scale(windows[rows])
            standard[rows] = (windows[rows] - centre) / scale
        return standard.reshape(values.shape)

    def _centre(self, values: np.ndarray, regime: np.ndarray) -> np.ndarray:
        centre = self.centres.take(regime, axis=0)
        for position in np.flatnonzero(self.slopes.any(axis=(0, 2))):
            low, high = self.seen[regime, 0, position], self.seen[regime, 1, position]
            knob = np.clip(values[..., self.settings[position], :], low, high) - low
            centre += knob[..., None] * self.slopes[:, position].take(regime, axis=0)
        return centre.swapaxes(-1, -2)

    def _measured_on(self, values: np.ndarray, noise: np.ndarray) -> "Regimes":
        """Exact centres and scales from all steps, so that a rare spike is not taken for none."""
        counts = np.zeros((len(self), 1))
        sums, squares = np.zeros((2, *self.centres.shape))
        for rows in _blocks(values):
            regime = self.assign(values[rows])
            left = (values[rows] - self._centre(values[rows], regime)).swapaxes(1, 2)
            left = left.reshape(regime.size, -1)
            member = np.eye(len(self)).take(regime.ravel(), axis=0).T
            counts[:, 0] += member.sum(axis=1)
            sums += member @ left
            squares += member @ (left * left)
        shift = sums / counts
        variance = np.maximum(squares / counts - shift**2, 0)
        spread, pooled = np.sqrt(variance), np.sqrt((variance * counts).sum(axis=0) / counts.sum())
        constant = (spread <= noise).all(axis=0)
        # A sensor that barely moves in one regime must not have its last digit blown up there.
        scales = np.where(spread <= noise, pooled, np.maximum(spread, pooled / 10))
        scales[:, constant] = 1
        return replace(self, constant=constant, centres=self.centres + shift, scales=scales)


def _blocks(windows: np.ndarray) -> Iterator[slice]:
    rows = max(_BLOCK // (windows.shape[1] * windows.shape[2]), 1)
    return (slice(start, start + rows) for start in range(0, len(windows), rows))


def _find_boxes(
    knobs: np.ndarray, sensors: np.ndarray, noise: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each regime's limits, and its rows in the sample of (steps, settings or sensors)."""
    everything = np.repeat([[-np.inf], [np.inf]], knobs.shape[1], axis=1)
    waiting = deque([(everything, np.arange(len(knobs)))])
    found: list[tuple[np.ndarray, np.ndarray]] = []
    while waiting:
        box, rows = waiting.popleft()
        here = knobs[rows], sensors[rows], noise
        cut = _cut_at_gaps(*here) or _cut_at_bend(*here)
        if cut is None or len(found) + len(waiting) + len(cut[1]) >= MOST_REGIMES:
            found.append((box, rows))
            continue
        setting, edges = cut
        knob = knobs[rows, setting]
        for low, high in pairwise([box[0, setting], *edges, box[1, setting]]):
            part = box.copy()
            part[:, setting] = low, high
            waiting.append((part, rows[(low < knob) & (knob <= high)]))
    return found


def _cut_at_gaps(
    knobs: np.ndarray, sensors: np.ndarray, noise: np.ndarray
) -> tuple[int, list[float]] | None:
    """The first setting whose separate levels move a sensor, and the edges between them."""
    for setting, knob in enumerate(knobs.T):
        ordered = np.sort(knob)
        # Gaps between quantiles, so that the few steps of a ramp do not join two regimes.
        marks = np.quantile(ordered, np.linspace(0.001, 0.999, 200), method="nearest")
        gaps = np.flatnonzero(np.diff(marks) > _GAP * np.ptp(marks))
        edges: list[float] = []
        taken = 0
        for edge in (marks[gaps] + marks[gaps + 1]) / 2:
            below = int(np.searchsorted(ordered, edge, side="right"))
            if min(below - taken, len(knob) - below) >= _FEWEST:
                edges.append(edge)
                taken = below
        if edges:
            level = np.searchsorted(edges, knob)
            left = sum(_squares(sensors[level == index]) for index in range(len(edges) + 1))
            if _explains(_squares(sensors), left, len(edges), len(knob), noise).any():
                return setting, edges
    return None


def _cut_at_bend(
    knobs: np.ndarray, sensors: np.ndarray, noise: np.ndarray
) -> tuple[int, list[float]] | None:
    """The first setting over whose halves two lines fit a sensor clearly better than one."""
    for setting, knob in enumerate(knobs.T):
        middle = float(np.median(knob))
        below = knob <= middle
        if min(below.sum(), (~below).sum()) >= _FEWEST:
            whole = _line(knobs, sensors, noise)[1]
            left = sum(_line(knobs[half], sensors[half], noise)[1] for half in (below, ~below))
            if _explains(whole, left, knobs.shape[1] + 1, len(knob), noise).any():
                return setting, [middle]
    return None


def _line(
    knobs: np.ndarray, sensors: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Slopes as (settings, sensors), zero where they explain little, and the squares left."""
    width = np.ptp(knobs, axis=0)
    width[width == 0] = np.inf
    inputs, outputs = (knobs - knobs.mean(axis=0)) / width, sensors - sensors[0]
    outputs -= outputs.mean(axis=0)
    slopes = np.linalg.lstsq(inputs, outputs, rcond=1e-6)[0]
    whole, left = _squares(outputs), _squares(outputs - inputs @ slopes)
    useful = _explains(whole, left, knobs.shape[1], len(knobs), noise)
    return slopes / width[:, None] * useful, np.where(useful, left, whole)


def _squares(rows: np.ndarray) -> np.ndarray:
    return (rows - rows[0]).var(axis=0) * len(rows)


def _explains(
    before: np.ndarray, after: np.ndarray | int, terms: int, steps: int, noise: np.ndarray
) -> np.ndarray:
    """Per sensor, whether `terms` more parameters remove more squares than chance would."""
    by_chance = 5 * terms / steps
    return (before > steps * noise**2) & (after < before * (1 - _EXPLAINED - by_chance))
