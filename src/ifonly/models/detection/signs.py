"""The signs of a fault that a window can show, each in standard deviations of normal running.

Every sensor has a shift (the mean of its latest surprises) over several spans, a roughness (their
mean square), and the steps for which it has been frozen. Every channel has a level.
"""

from dataclasses import dataclass

import numpy as np

from ifonly.models.detection.frame import Frame

_SPANS_IN_HISTORY = 24  # with fewer, the history cannot say what is usual over such a span
_LOUDEST = 4.0  # surprises are cut off here, so that one wild reading is no lasting sign
_FROZEN_STEPS = 2.0  # the least that counts as one standard deviation
_KNEE, _BRIEF_KNEE = 10.0, 4.0  # beyond them a sign grows with the logarithm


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
    least_scale: np.ndarray
    is_rough: np.ndarray  # only a rise counts
    is_brief: np.ndarray  # rests on one reading

    @classmethod
    def of(cls, frame: Frame, spans: np.ndarray) -> "Layout":
        sensors, channels = len(frame.sensors), len(frame.scale)
        rough = 2 / 9 / spans[-2:]  # the cube root of a mean square is nearly Gaussian
        counts = [sensors] * (len(spans) + len(rough) + 1) + [channels]
        calm = np.zeros(len(spans))
        usual = np.repeat(np.r_[calm, 1 - rough, 0, 0], counts)
        return cls(
            channel=np.r_[np.tile(frame.sensors, len(counts) - 1), np.arange(channels)],
            usual=usual,
            least_scale=np.repeat(np.r_[spans**-0.5, rough**0.5, _FROZEN_STEPS, 1], counts),
            is_rough=usual > 0,
            is_brief=np.arange(len(usual)) < sensors,
        )

    def sizes(self, signs: np.ndarray) -> np.ndarray:
        """How far each sign is from its usual value, on the side that counts."""
        away = signs - self.usual.astype(signs.dtype)
        return np.abs(away, out=away) * ~(self.is_rough & (signs < self.usual))

    def scale(self, fourth_power: np.ndarray) -> np.ndarray:
        """From the mean fourth power of the sizes, so that a sign with a heavy tail counts less."""
        gaussian = np.where(self.is_rough, 1.5, 3)
        return np.maximum((fourth_power / gaussian) ** 0.25, self.least_scale)

    def scores(self, sizes: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """Each window's strongest sign."""
        standard, brief = sizes / scale.astype(sizes.dtype), int(self.is_brief.sum())
        return np.maximum(
            _bent(standard[:, :brief].max(axis=1), _BRIEF_KNEE),
            _bent(standard[:, brief:].max(axis=1), _KNEE),
        )


def _bent(sizes: np.ndarray, knee: float) -> np.ndarray:
    return np.minimum(sizes, knee) + knee / 2 * np.log1p((sizes - knee).clip(0) / (knee / 2))
