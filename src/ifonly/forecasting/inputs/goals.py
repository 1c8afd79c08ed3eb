"""What a plan must reach."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ifonly.errors import IfonlyError, listing
from ifonly.forecasting.inputs.dataset import History


@dataclass(frozen=True)
class PlanGoal:
    """A least `total`, or else a band for every step."""

    total: float | None
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def read(cls, goal: Any, steps: int) -> "PlanGoal":
        edges = (goal.low, goal.high) if hasattr(goal, "low") else goal
        try:
            if isinstance(edges, tuple):
                low, high = (
                    np.broadcast_to(np.asarray(open_ if edge is None else edge, float), steps)
                    for edge, open_ in zip(edges, (-np.inf, np.inf), strict=True)
                )
                if (low <= high).all() and np.isfinite([low, high]).any():
                    return cls(None, low, high)
            elif np.isfinite(total := float(goal)):
                return cls(total, np.full(steps, -np.inf), np.full(steps, np.inf))
        except (TypeError, ValueError):
            pass
        raise IfonlyError(
            "A goal is a number, the least total, or a band (low, high) with low below high, whose "
            f"edges are None, one number or {steps} of them."
        )

    def misses(self, samples: np.ndarray, rise: Any = 0.0) -> np.ndarray:
        """How far each path (paths, steps) falls outside, if it rose by `rise` (..., 1, steps)."""
        if self.total is not None:
            return np.maximum(self.total - samples.sum(-1) - np.atleast_1d(rise).sum(-1), 0)
        moved = samples + rise
        return np.abs(moved - np.clip(moved, self.low, self.high)).sum(-1)


def read_goals(goal: Any, history: History, steps: int) -> list[PlanGoal]:
    """One for each series, from one for all or from a mapping by id."""
    if not isinstance(goal, Mapping | pd.Series):
        return [PlanGoal.read(goal, steps)] * len(history.ids)
    if missing := [name for name in history.ids if name not in goal]:
        raise IfonlyError(f"Series {listing(missing)} has no goal: give one, or leave it out.")
    return [PlanGoal.read(goal[name], steps) for name in history.ids]
