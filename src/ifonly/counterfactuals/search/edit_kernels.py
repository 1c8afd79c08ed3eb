"""The compiled loops that every edit goes through."""

import numpy as np

from ifonly.numerics.compiling import compiled

Array = np.ndarray


@compiled(fastmath=True)
def tally(changes: Array) -> Array:
    """For (n, channels, time): the samples changed, their sum of squares, and their runs."""
    totals = np.zeros((3, len(changes)))
    for edit in range(len(changes)):
        changed, joined, squares = 0, 0, np.float32(0)
        for channel in range(changes.shape[1]):
            row = changes[edit, channel]
            for step in range(len(row)):
                changed += row[step] != 0
                squares += row[step] * row[step]
            for step in range(len(row) - 1):
                joined += (row[step] != 0) & (row[step + 1] != 0)
        totals[0, edit], totals[1, edit], totals[2, edit] = changed, squares, changed - joined
    return totals
