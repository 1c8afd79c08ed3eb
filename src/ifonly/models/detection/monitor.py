"""Scores windows: frame, surprises, signs, and the strongest of those."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ifonly.data.angles import Directions
from ifonly.models.detection.frame import Frame
from ifonly.models.detection.history import History
from ifonly.models.detection.predictor import Predictor
from ifonly.models.detection.signs import Layout, measure, score_of

_BLOCK = 2**16  # readings handled at once, so that they stay in the cache
_LEVEL_STEPS = 3  # the median of so many is the level


@dataclass(frozen=True, eq=False)
class Monitor:
    """All that is learnt of normal running, but for the threshold."""

    frame: Frame
    predictor: Predictor
    spans: np.ndarray
    scale: np.ndarray  # (signs,)
    divisors: np.ndarray  # (families,) above 1 for one that often stands out in normal running
    angles: np.ndarray  # the table of the channels that are `Directions`

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.frame, self.spans)

    def __call__(self, windows: np.ndarray) -> np.ndarray:
        """The score of each of (n, channels, time)."""
        span = self.spans[-1]
        steps = min(span + self.predictor.memory, windows.shape[2])
        scores, size = np.empty(len(windows)), max(_BLOCK // (steps * windows.shape[1]), 8)
        for start in range(0, len(windows), size):
            block = np.ascontiguousarray(windows[start : start + size, :, -steps:].swapaxes(1, 2))
            # One long run: the rows that see the window before theirs are not used.
            rows = unwrapped(block.reshape(-1, block.shape[2]), Directions(self.angles))
            traces = _traces(self.frame, self.predictor, rows)
            surprises, levels, moved = (trace.reshape(len(block), steps, -1) for trace in traces)
            latest = surprises[:, -span:], levels[:, -_LEVEL_STEPS:], moved[:, -span:]
            sizes = self.layout.sizes(measure(self.frame, self.spans, *latest))
            families = self.layout.strongest(sizes / self.scale)
            scores[start : start + size] = score_of(families / self.divisors)
        return scores


def unwrapped(rows: np.ndarray, directions: Directions) -> np.ndarray:
    """Rows whose directions leap only where they seldom point."""
    return directions.unwrapped(rows[:, :, None])[:, :, 0]


def held_out_signs(
    history: History, frame: Frame, predictors: list[Predictor], spans: np.ndarray
) -> np.ndarray:
    """The signs of the windows at `history.ends`, each by the predictor that did not learn it."""
    ends, length, span = history.ends, history.stretches.length, spans[-1]
    signs = np.empty((len(ends), len(Layout.of(frame, spans).usual)), np.float32)
    # A window belongs to the fold of its last row, whose predictor has seen its earlier rows only
    # at the fold's edge.
    size = max(4 * _BLOCK // history.rows.shape[1], 4 * length)
    cuts = np.flatnonzero(np.diff(history.fold[ends]) | np.diff(ends // size)) + 1
    for some in np.split(np.arange(len(ends)), cuts):
        first, predictor = ends[some[0]] - length + 1, predictors[history.fold[ends[some[0]]]]
        rows = history.rows[first : ends[some[-1]] + 1]
        surprises, levels, moved = _traces(frame, predictor, rows)
        surprises = surprises.astype(np.float32)
        for part in np.array_split(some, min(len(some) * span // size + 1, len(some))):
            steps = ends[part, None] - first + np.arange(1 - length, 1)
            latest = steps[:, -span:]
            level = levels[steps[:, -_LEVEL_STEPS:]]
            signs[part] = measure(frame, spans, surprises[latest], level, moved[latest])
    return signs


def _traces(frame: Frame, predictor: Predictor, rows: np.ndarray) -> list[np.ndarray]:
    placed = frame.place(rows)
    moved = np.ones(rows.shape, bool)
    moved[1:] = rows[1:] != rows[:-1]
    moved |= frame.resting[placed.regime]
    return [predictor.surprises(placed), placed.levels, moved.take(frame.sensors, axis=1)]
