"""Which few of a unit's windows cover the time before a given one."""

from typing import Any

import numpy as np


def covering(starts: np.ndarray, ends: np.ndarray, until: Any, most: int) -> np.ndarray:
    """Positions in order of time, of windows that overlap as little as they can."""
    order = np.argsort(starts, kind="stable")
    starts, ends = starts[order], ends[order]
    chosen: list[int] = []
    while len(chosen) < most and (before := int(np.searchsorted(starts, until))):
        # The first that reaches what is covered already or, across a gap, the last before it.
        chosen.append(min(int(np.searchsorted(ends, until)), before - 1))
        until = starts[chosen[-1]]
    return order[chosen[::-1]]
