"""The compiled loops of dynamic time warping.

The recurrence is serial within one pair of series, so each sweep warps LANES series at once against
a single other one. All arithmetic is float64 on differences, so offsets cost no accuracy.

Series arrive as in `series.Series`: `steps` (all steps, channels), with `starts` and `lengths`.
"""

import numpy as np

from ifonly.numerics.compiling import compiled
from ifonly.numerics.simd import LANES, add, add_squared_gap, below, least, load, spread, store

Array = np.ndarray


@compiled
def _vectors(rows: int) -> Array:
    """A (rows, LANES) array that starts on a cache line."""
    spare = np.empty(rows * LANES + 8)
    skip = np.intp(-spare.ctypes.data % 64) // 8
    return spare[skip : skip + rows * LANES].reshape(rows, LANES)


@compiled
def _fill(block: Array, steps: Array, starts: Array, lengths: Array) -> None:
    """Put up to LANES series side by side. Spare lanes and steps are computed but never read."""
    channels, flat = steps.shape[1], steps.ravel()
    for lane in range(len(starts)):
        series = flat[starts[lane] * channels :]
        for value in range(lengths[lane] * channels):
            block[value, lane] = series[value]


@compiled
def _band(walls: Array, lengths: Array, m: int, radius: int) -> tuple[int, int]:
    """Mark each lane's band, and return how far any reaches before and after the diagonal.

    Row `after - (j - i)` of `walls` is 0 where a lane may match its step i to step j, and infinite
    elsewhere. The band widens by the difference in length, so that a path always exists.
    """
    n, shortest = lengths[0], lengths[0]
    for length in lengths:
        n, shortest = max(n, length), min(shortest, length)
    before, after = min(radius + max(n - m, 0), n - 1), min(radius + max(m - shortest, 0), m - 1)
    for row in range(before + after + 1):
        store(walls, row, spread(0.0))
        if shortest < n:
            for lane in range(len(lengths)):
                longer = m - lengths[lane]
                if not min(longer, 0) - radius <= after - row <= max(longer, 0) + radius:
                    walls[row, lane] = np.inf
    return before, after


@compiled
def _sweep(
    block: Array,
    lengths: Array,
    other: Array,
    walls: Array,
    reach: tuple[int, int],
    totals: Array,
    costs: Array,
    moves: Array | None,
) -> None:
    """Warp each lane of `block` against `other`, and put the summed squares in `costs`.

    `lengths` ascend. `totals` is one row of the table, shifted right by one. `moves` records two
    bits for each cell and lane: whether up beat the diagonal, and whether left beat both.
    """
    (m, channels), (before, after) = other.shape, reach
    flat, far = other.ravel(), spread(np.inf)
    for j in range(m + 1):
        store(totals, j, far)
    store(totals, 0, spread(0.0))
    finished = 0
    for i in range(lengths[-1]):
        low, high = max(i - before, 0), min(i + after + 1, m)
        left, diagonal = far, load(totals, low)
        store(totals, low, far)
        for j in range(low, high):
            cost = load(walls, after + i - j)
            if channels == 1:  # spares the loop, which costs more than one channel's work
                cost = add_squared_gap(cost, load(block, i), spread(flat[np.uintp(j)]))
            else:
                for channel in range(channels):
                    value = spread(flat[np.uintp(j * channels + channel)])
                    cost = add_squared_gap(cost, load(block, i * channels + channel), value)
            up = load(totals, j + 1)
            best = least(up, diagonal)
            if moves is not None:
                moves[i, j - low, 0] = below(up, diagonal)
                moves[i, j - low, 1] = below(left, best)
            left, diagonal = add(cost, least(left, best)), up
            store(totals, j + 1, left)
        while finished < len(lengths) and lengths[finished] == i + 1:
            costs[finished] = totals[m, finished]
            finished += 1


@compiled
def _workspace(n: int, m: int, channels: int) -> tuple[Array, Array, Array]:
    block = _vectors(n * channels)
    for row in range(len(block)):
        store(block, row, spread(0.0))  # stale memory may hold subnormal numbers, which are slow
    return block, _vectors(n + m), _vectors(m + 1)


@compiled
def cross_costs(
    steps: Array,
    starts: Array,
    lengths: Array,
    other_steps: Array,
    other_starts: Array,
    other_lengths: Array,
    radius: int,
) -> Array:
    """Summed squares as (others, series). Both sets are in ascending order of length."""
    costs = np.empty((len(other_starts), len(starts)))
    block, walls, totals = _workspace(lengths[-1], other_lengths[-1], steps.shape[1])
    for first in range(0, len(starts), LANES):
        these = lengths[first : first + LANES]
        _fill(block, steps, starts[first : first + LANES], these)
        m, reach = 0, (0, 0)
        for row in range(len(other_starts)):
            if other_lengths[row] != m:
                m = other_lengths[row]
                reach = _band(walls, these, m, radius)
            other = other_steps[other_starts[row] : other_starts[row] + m]
            _sweep(block, these, other, walls, reach, totals, costs[row, first:], None)
    return costs


@compiled
def align(
    steps: Array, starts: Array, lengths: Array, other: Array, radius: int, width: int
) -> tuple[Array, Array, Array, Array]:
    """Warp series, in ascending order of length, onto `other`; no band is wider than `width`.

    Returns each one's summed squares, the sum and the count of the steps that were matched to each
    step of `other`, and the last series' path from its end to its start.
    """
    (m, channels), n = other.shape, lengths[-1]
    costs, sums, counts = np.empty(len(starts)), np.zeros((m, channels)), np.zeros((m, 1))
    block, walls, totals = _workspace(n, m, channels)
    moves = np.empty((n, width, 2), np.uint16)
    path, taken = np.empty((n + m, 2), np.intp), 0
    for first in range(0, len(starts), LANES):
        these = lengths[first : first + LANES]
        _fill(block, steps, starts[first : first + LANES], these)
        reach = _band(walls, these, m, radius)
        _sweep(block, these, other, walls, reach, totals, costs[first:], moves)
        for lane in range(len(these)):
            start, i, j, taken = starts[first + lane], these[lane] - 1, m - 1, 0
            while i >= 0:
                path[taken, 0], path[taken, 1], taken = i, j, taken + 1
                counts[j, 0] += 1
                for channel in range(channels):
                    sums[np.uintp(j), channel] += steps[np.uintp(start + i), channel]
                cell = j - max(i - reach[0], 0)
                up, left = moves[i, cell, 0] >> lane & 1, moves[i, cell, 1] >> lane & 1
                i, j = i - 1 + left, j - (left | 1 - up)
    return costs, sums, counts, path[:taken]
