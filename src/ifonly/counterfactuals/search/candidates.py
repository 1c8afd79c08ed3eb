"""Batches of edits of one window, and what is known about each."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from ifonly.counterfactuals import tuning
from ifonly.counterfactuals.search.edit_kernels import tally


@dataclass(frozen=True)
class Rows:
    """Arrays that share their first axis, and are indexed and joined as one."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*[array[rows] for array in vars(self).values()])

    def __add__(self, other: Self) -> Self:
        return self.joined([self, other])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        names = vars(parts[0])
        return cls(*[np.concatenate([getattr(part, name) for part in parts]) for name in names])


@dataclass(frozen=True)
class Drafts(Rows):
    """Edits after repair. All of this is known without asking the model."""

    proposal: np.ndarray  # position in the batch that was proposed; those beyond repair are gone
    donor: np.ndarray  # the real window that each mostly borrows from, or -1
    changes: np.ndarray  # (n, channels, time) in standard units, zero where untouched
    windows: np.ndarray  # (n, channels, time) raw, exactly as they would be delivered
    changed: np.ndarray  # share of the samples
    distance: np.ndarray  # over the distance to the nearest real window that reaches the goal
    segments: np.ndarray  # unbroken runs of changed samples
    fault: np.ndarray  # the plausibility check that each fails, or -1
    handicap: np.ndarray  # on the size: 1 well within the plausibility limits, more near them
    size: np.ndarray  # by which edits are ranked, with the handicap
    turning_size: np.ndarray  # the same, as it would be if the aim were only to turn the verdict
    resemblance: np.ndarray  # (n, tests): 1 or more where it is like the real windows on target

    @property
    def plausible(self) -> np.ndarray:
        return self.fault < 0

    def as_drafts(self) -> "Drafts":
        return Drafts(**{part.name: getattr(self, part.name) for part in fields(Drafts)})


@dataclass(frozen=True)
class Trials(Drafts):
    """Drafts with the model's answers."""

    lead: np.ndarray  # positive where the goal is reached
    confidence: np.ndarray  # the target's probability, or NaN where the model gives none
    score: np.ndarray  # a detector's own, or NaN
    verdict: np.ndarray  # objects: a class, or a list of outputs


def measure(changes: np.ndarray, nearest: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The share changed, relative distance and number of segments of (n, channels, time)."""
    changed, squares, runs = tally(np.ascontiguousarray(changes, np.float32))
    return changed / np.prod(changes.shape[1:]), np.sqrt(squares) / nearest, runs.astype(int)


def size(
    changed: np.ndarray, distance: np.ndarray, segments: np.ndarray, clear: bool
) -> np.ndarray:
    """How much an edit asks of its reader, as one number. Smaller is better.

    A product weighs relative gains alike at every scale. An edit that rewrites most of the window
    explains little, and is charged extra.
    """
    extent = (changed + tuning.BRIEF_SHARE) ** tuning.CHANGED_POWER
    extent = extent * (1 + tuning.REWRITE_COST * changed**tuning.REWRITE_POWER)
    distance = distance**tuning.CLEAR_DISTANCE_POWER if clear else distance
    return extent * distance * (tuning.FREE_SEGMENTS + segments) ** tuning.SEGMENTS_POWER
