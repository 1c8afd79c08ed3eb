"""The signs of a fault that a window can show, each in standard deviations of normal running.

Every sensor has a shift (the mean of its latest surprises) over several spans, a roughness (their
mean square), and the steps for which it has been frozen. Every channel has a level. The latest
surprise alone is a brief sign. Joint signs add up slight shifts or levels over all the channels.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ifonly.models.detection.frame import Frame

_SPANS_IN_HISTORY = 24  # with fewer, the history cannot say what is usual over such a span
_LOUDEST = 6.0  # surprises are cut off here, so that one wild reading is no lasting sign
_FROZEN_STEPS = 2.0  # the least that counts as one standard deviation
_KNEE = 10.0  # beyond it a score grows with the logarithm
BRIEF, SHIFT, ROUGHNESS, FROZEN, LEVEL = range(5)  # the families, which the joint ones follow


def spans_for(longest: int, rows: int) -> np.ndarray:
    """1, 4, 16 and so on, up to what the window and the history allow."""
    longest = max(min(longest, rows // _SPANS_IN_HISTORY), 1)
    powers = 4 ** np.arange(10, dtype=np.int64)
    return np.r_[powers[powers * 1.5 <= longest], longest]


def measure(
    frame: Frame, spans: np.ndarray, surprises: np.ndarray, levels: np.ndarray, moved: np.ndarray
) -> np.ndarray:
    """The signs of windows, as (n, signs).

    `surprises` and `moved` are (n, longest span, sensors), and `levels` (n, up to 3, channels).
    """
    means = (np.arange(-spans[-1], 0) >= -spans[:, None]) / spans[:, None]
    means = means.astype(surprises.dtype)
    tame = surprises.clip(-_LOUDEST, _LOUDEST)
    shifts = means @ tame
    shifts[:, 0] = surprises[:, -1]
    # A step in a wandering channel is a single change, and a glitch's two changes cancel.
    free = np.searchsorted(frame.sensors, frame.wandering)
    shifts[:, :, free] = means @ surprises[:, :, free]
    roughness = np.cbrt(means[-2:] @ np.square(tame, out=tame))
    frozen = spans[-1] - (moved * np.arange(1, spans[-1] + 1, dtype=np.int16)[:, None]).max(axis=1)
    first, middle, last = (levels[:, step] for step in (0, levels.shape[1] // 2, -1))
    level = middle.clip(np.minimum(first, last), np.maximum(first, last))
    parts = [shifts, roughness, frozen, level]
    return np.hstack([part.reshape(len(level), -1) for part in parts], dtype=surprises.dtype)


@dataclass(frozen=True)
class Layout:
    """What each of the signs is, and how it would vary if the surprises were Gaussian noise."""

    channel: np.ndarray
    usual: np.ndarray
    family: np.ndarray  # rising
    least_scale: np.ndarray

    @classmethod
    def of(cls, frame: Frame, spans: np.ndarray, rows: int = 1) -> "Layout":
        """The more `rows` of history, the less a shift's scale is held to that of white noise."""
        sensors, channels = len(frame.sensors), len(frame.scale)
        rough = 2 / 9 / spans[-2:]  # the cube root of a mean square is nearly Gaussian
        shift = spans**-0.5 * np.sqrt(_SPANS_IN_HISTORY * spans[-1] / rows).clip(0.3, 1)
        shift[0] = 1
        families = [BRIEF, *[SHIFT] * (len(spans) - 1), *[ROUGHNESS] * len(rough), FROZEN, LEVEL]
        counts = [sensors] * (len(families) - 1) + [channels]
        return cls(
            channel=np.r_[np.tile(frame.sensors, len(counts) - 1), np.arange(channels)],
            usual=np.repeat(np.r_[0 * shift, 1 - rough, 0, 0], counts),
            family=np.repeat(families, counts),
            least_scale=np.repeat(np.r_[shift, rough**0.5, _FROZEN_STEPS, 1], counts),
        )

    def sizes(self, signs: np.ndarray) -> np.ndarray:
        """How far each sign is from its usual value. Only a rise in roughness counts."""
        away = np.abs(signs)
        rough = slice(*np.searchsorted(self.family, [ROUGHNESS, ROUGHNESS + 1]))
        away[:, rough] = (signs[:, rough] - self.usual[rough]).clip(0)
        return away

    def scale(self, fourth_power: np.ndarray) -> np.ndarray:
        """From the mean fourth power of the sizes, so that a sign with a heavy tail counts less."""
        gaussian = np.where(self.family == ROUGHNESS, 1.5, 3)
        return np.maximum((fourth_power / gaussian) ** 0.25, self.least_scale)

    def strongest(self, standard: np.ndarray) -> np.ndarray:
        """The strongest of each family, from (n, signs) in standard deviations."""
        edges = np.searchsorted(self.family, np.arange(LEVEL + 2))
        parts = [standard[:, first:last] for first, last in pairwise(edges)]
        longest_shifts = standard[:, edges[SHIFT + 1] - edges[SHIFT] : edges[SHIFT + 1]]
        sensors_levels = parts[LEVEL][:, self.channel[: edges[BRIEF + 1]]]
        each = [part.max(axis=1, initial=0) for part in parts]
        return np.stack([*each, _joint(longest_shifts), _joint(sensors_levels)], axis=1)


def _joint(standard: np.ndarray) -> np.ndarray:
    """The mean square over channels, in standard deviations (Wilson and Hilferty's cube root)."""
    variance = 2 / 9 / standard.shape[1]
    return (np.cbrt(np.square(standard).mean(axis=1)) - 1 + variance) / np.sqrt(variance)


def score_of(families: np.ndarray) -> np.ndarray:
    """Each window's strongest sign, from (n, families) in standard deviations."""
    strongest = families.max(axis=1)
    return np.minimum(strongest, _KNEE) + _KNEE * np.log(np.maximum(strongest / _KNEE, 1))
