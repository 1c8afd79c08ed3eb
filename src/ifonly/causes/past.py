"""The readings that led up to a window, where some record holds them."""

import numpy as np

from ifonly.data.windows import Windows

LONGEST_PAST = 2048  # rows


def with_its_past(
    window: Windows, record: Windows, doubtful: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Rows and times of the unbroken run that ends with the window, as far as `record` has it.

    A `doubtful` record may be of another run with the same ids and times, so it has to share
    readings with the window.
    """
    rows = window.values[0].T
    if window.times is None:
        return rows, np.arange(len(rows))
    times = window.times[0]
    if (ends := record.ends) is None or (ends.dtype.kind == "M") != (times.dtype.kind == "M"):
        return rows, times
    if not len(chosen := record.leading_to(window, LONGEST_PAST // window.length + 1)):
        return rows, times
    earlier = record[chosen].with_channels(window.channels)
    assert earlier.times is not None
    known, first = np.unique(earlier.times.ravel(), return_index=True)
    readings = earlier.values.swapaxes(1, 2).reshape(-1, rows.shape[1])[first]
    _, theirs, own = np.intersect1d(known, times, return_indices=True)
    if not np.allclose(readings[theirs], rows[own]) or (doubtful and not len(own)):
        return rows, times
    before = known < times[0]
    known, readings = np.r_[known[before], times], np.r_[readings[before], rows]
    steps = np.diff(known)
    gaps = np.flatnonzero(steps[: before.sum()] > 1.5 * steps[before.sum() :].max())
    start = gaps[-1] + 1 if len(gaps) else 0
    return readings[start:].astype(rows.dtype), known[start:]
