"""Dynamic time warping: distances, paths and barycentres."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from joblib import effective_n_jobs

from ifonly.errors import IfonlyError, is_count
from ifonly.numerics.series import Layout, Series, read_series, unwrapper

MOST_PAIRS = 10**9  # 8 GB of distances
MOST_PATH_CELLS = 5 * 10**8  # 2 GB of remembered moves
_TASK = 5 * 10**7  # cells times channels times pairs: some milliseconds, worth a thread

Task = TypeVar("Task")
Result = TypeVar("Result")


def dtw_distances(
    A: Any,
    B: Any = None,
    radius: int | None = None,
    n_jobs: int = -1,
    *,
    layout: Layout = "channels_first",
) -> np.ndarray:
    """The DTW distance from each series of `A` to each of `B`, as an (n, m) array.

    A distance is the root of the squared differences, summed over the channels and along the best
    warping path. All channels warp together, so put them on one scale first.

    Parameters
    ----------
    A, B
        `Windows`, arrays of (n, channels, time) or (n, time), or lists of (channels, time) arrays
        whose lengths may differ. Without `B`, `A` is compared with itself.
    radius
        The Sakoe-Chiba band: how many steps apart two matched steps may lie. It widens by the
        difference in length. 0 gives the Euclidean distance, and None sets no limit.
    n_jobs
        Threads; -1 uses every core. The result does not depend on it.
    layout
        "channels_last" for arrays of (n, time, channels), as tslearn has them.
    """
    unwrapped = unwrapper(A, B)
    first = read_series(unwrapped(A), "A", layout)
    second = first if B is None else read_series(unwrapped(B), "B", layout)
    check_options(radius, n_jobs)
    check_channels(first.channels, second.channels)
    if len(first) * len(second) > MOST_PAIRS:
        raise IfonlyError(
            f"{len(first):,} by {len(second):,} distances are more than {MOST_PAIRS:,}: "
            "compare a sample, or one part at a time."
        )
    costs = squared_distances(first, second, radius, n_jobs)
    return np.sqrt(costs, out=costs)


def dtw_path(
    a: Any, b: Any, radius: int | None = None, *, layout: Layout = "channels_first"
) -> tuple[np.ndarray, float]:
    """The best warping path between two series, and their distance.

    Each series is (channels, time) or (time,), and the options are as in `dtw_distances`. The path
    is a (matches, 2) array: a step of `a`, and the step of `b` that it is matched to.
    """
    first, second = read_series([a], "a", layout), read_series([b], "b", layout)
    check_options(radius, 1)
    check_channels(first.channels, second.channels)
    costs, _, _, path = _align(first, second.steps, radius)
    return path[::-1].copy(), float(np.sqrt(costs[0]))


def check_options(radius: object, n_jobs: object) -> None:
    """Refuse a band or a thread count that means nothing."""
    if radius is not None and not is_count(radius, least=0):
        raise IfonlyError(f"radius is {radius!r}: give a whole number of steps from 0, or None.")
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise IfonlyError(f"n_jobs is {n_jobs!r}: give a number of threads, or -1 for every core.")


def check_channels(first: int, second: int) -> None:
    """Refuse series that cannot be compared."""
    if first != second:
        raise IfonlyError(
            f"Series with {first} and with {second} channels cannot be compared: give both the "
            "same channels, and check the layout."
        )


def squared_distances(a: Series, b: Series, radius: int | None, n_jobs: int) -> np.ndarray:
    """Squared DTW distances between checked series, as (len(a), len(b))."""
    from ifonly.numerics.dtw_kernels import LANES, cross_costs

    if len(a) > len(b):  # the larger set fills the lanes
        return squared_distances(b, a, radius, n_jobs).T
    costs = np.empty((len(a), len(b)))
    rows, columns = np.argsort(a.lengths, kind="stable"), np.argsort(b.lengths, kind="stable")
    ragged = np.ptp(a.lengths) > 0 or np.ptp(b.lengths) > 0
    radius = _reach(radius, max(a.lengths.max(), b.lengths.max()))
    work = len(a) * a.lengths.mean() * min(b.lengths.mean(), 2 * radius + 1) * (a.channels + 2)
    width = LANES * int(_TASK / (work * LANES) + 1)

    def fill(first: int) -> None:
        # Against itself, a set needs only the half above the diagonal.
        across = slice(first, first + width)
        down = slice(first + width if a is b else None)
        x, y = b[columns[across]], a[rows[down]]
        tile = cross_costs(x.steps, x.starts, x.lengths, y.steps, y.starts, y.lengths, radius)
        place: Any = np.ix_(rows[down], columns[across]) if ragged else (down, across)
        costs[place] = tile
        if a is b:
            costs.T[place] = tile

    _in_threads(fill, range(0, len(b), width), n_jobs)
    return costs


def averaged(
    series: Series, labels: np.ndarray, centres: np.ndarray, radius: int | None, n_jobs: int
) -> tuple[np.ndarray, float]:
    """One step of DTW barycentre averaging (Petitjean et al., 2011) for every cluster.

    Each step of a centre, in (clusters, time, channels), moves to the mean of the members' steps
    that are matched to it. No cluster may be empty. Also gives the inertia before the move.
    """
    order = np.argsort(series.lengths, kind="stable")
    length = centres.shape[1]
    work = length * min(length, 2 * _reach(radius, length) + 1) * (series.channels + 2)
    size = 64 * (_TASK // (work * 64) + 1)
    # Tasks depend on the data alone, so sums add up in one order whatever the threads.
    tasks = [
        (cluster, members[first : first + size])
        for cluster in range(len(centres))
        for members in [order[labels[order] == cluster]]
        for first in range(0, len(members), size)
    ]
    parts = _in_threads(
        lambda task: _align(series[task[1]], centres[task[0]], radius)[:3],
        tasks,
        n_jobs if len(series) > size else 1,
    )
    sums, counts = np.zeros_like(centres), np.zeros((len(centres), length, 1))
    for (cluster, _), (_, part, count) in zip(tasks, parts, strict=True):
        sums[cluster] += part
        counts[cluster] += count
    return sums / counts, float(sum(part[0].sum() for part in parts))


def _align(series: Series, other: np.ndarray, radius: int | None) -> tuple[np.ndarray, ...]:
    from ifonly.numerics.dtw_kernels import align

    shortest, n, m = int(series.lengths[0]), int(series.lengths[-1]), len(other)
    radius = _reach(radius, max(n, m))
    width = min(m, 2 * radius + 1 + max(n - m, 0) + max(m - shortest, 0))
    if n * width > MOST_PATH_CELLS:
        raise IfonlyError(
            f"Aligning {n:,} steps with {m:,} needs more than {MOST_PATH_CELLS:,} cells: "
            "set a smaller radius, or use shorter series."
        )
    return align(series.steps, series.starts, series.lengths, other, radius, width)


def _reach(radius: int | None, longest: int) -> int:
    return int(longest if radius is None else min(radius, longest))


def _in_threads(work: Callable[[Task], Result], tasks: Sequence[Task], n_jobs: int) -> list[Result]:
    if len(tasks) == 1 or (threads := effective_n_jobs(n_jobs)) == 1:
        return [work(task) for task in tasks]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, tasks))
