"""The compiled loops that look for near points, and stop once the answer is settled.

Points lie in `blocks` of shape (blocks, size, WIDTH), so that one block is a few vector operations.
They are sorted along an `axis`, on which block b starts at `edges[b]`. The distance along it alone
rules out most blocks.
"""

import numpy as np

from ifonly.numerics.compiling import compiled

Array = np.ndarray
Points = tuple[Array, Array, Array, Array]  # blocks, their points' groups, axis, edges
WIDTH = 64
NO_GROUP = -(2**31)
_ZERO, _FAR = np.float32(0), np.float32(1e30)


@compiled(fastmath=True)
def _nearest(
    query: Array, points: Points, own: int, enough: float, hint: int, squares: Array
) -> tuple[float, int]:
    """The distance to the nearest point outside group `own`, or to any within `enough`.

    It tries block `hint` first, if there is one, and gives the block in which it found that point.
    """
    blocks, groups, axis, edges = points
    along, above = _ZERO, 0
    for step in range(len(query)):
        along += query[step] * axis[step]
    for block in range(len(edges)):
        above += edges[block] <= along
    best, found, block, below = _FAR, hint, hint, above - 1
    while True:
        if block >= 0:
            for point in range(WIDTH):
                squares[point] = _FAR if groups[block, point] == own else _ZERO
            for step in range(len(query)):
                value = query[step]
                for point in range(WIDTH):
                    gap = blocks[block, step, point] - value
                    squares[point] += gap * gap
            # Floats that are not negative sort as their bits do, and integer minima vectorise.
            bits = np.int32(2**31 - 1)
            for point in range(WIDTH):
                bits = min(bits, np.float32(squares[point]).view(np.int32))
            least = np.int32(bits).view(np.float32)
            if least < best:
                best, found = least, block
            if best <= enough * enough:
                break
        if below < 0 and above == len(edges):
            break
        up = edges[above] - along if above < len(edges) else _FAR
        down = _FAR if below < 0 else along - edges[min(below + 1, len(edges) - 1)]
        down = _ZERO if below + 1 == len(edges) or down < 0 else down
        if down <= up:
            block, below, gap = below, below - 1, down
        else:
            block, above, gap = above, above + 1, up
        if gap * gap >= best:
            break
    return np.sqrt(best), found


@compiled(fastmath=True)
def farthest(signals: Array, starts: Array, points: Points, own: Array, exact: bool) -> Array:
    """From each stretch of (n, time) signals to its nearest point, as (n, starts).

    Unless `exact`, only each row's largest is; the others are upper bounds below it.
    """
    distances = np.empty((len(signals), len(starts)), np.float32)
    squares, query = np.empty(WIDTH, np.float32), np.empty(len(points[2]), np.float32)
    for row in range(len(signals)):
        worst = 0.0
        for place, start in enumerate(starts):
            for step in range(len(query)):
                query[step] = signals[row, start + step]
            distance = _nearest(query, points, own[row], worst, -1, squares)[0]
            distances[row, place] = distance
            worst = 0.0 if exact else max(worst, distance)
    return distances


@compiled(fastmath=True)
def strain_of(
    signal: Array,
    changes: Array,
    starts: Array,
    points: Points,
    levels: Array,
    homeward: float,
    served: Array,
    strain: Array,
) -> None:
    """Raise each `strain` of up to 1 to that of the worst stretch that (n, time) changes touch.

    `levels` is (3, starts): each stretch's distance as recorded, within the margin, and at most.
    Edits are much alike, so `served` remembers where each stretch last found a near point, and a
    stretch that is as in the edit before is not looked up again.
    """
    squares, size = np.empty(WIDTH, np.float32), len(points[2])
    query, last = np.empty(size, np.float32), np.full(len(starts), -1)
    for edit in range(len(changes)):
        for place, start in enumerate(starts):
            if strain[edit] > 1:
                break
            moved, other, before = _ZERO, False, max(last[place], 0)
            for step in range(size):
                change = changes[edit, np.uint64(start + step)]
                moved += change * change
                other |= change != changes[before, np.uint64(start + step)]
                query[step] = signal[np.uint64(start + step)] + change
            if moved == 0 or (last[place] >= 0 and not other):
                continue
            easy = max(levels[1, place], levels[0, place] - homeward * np.sqrt(moved))
            room = max(levels[2, place] - easy, 1e-9)
            enough = easy + strain[edit] * room
            distance, served[place] = _nearest(
                query, points, NO_GROUP, enough, served[place], squares
            )
            strain[edit] = max(strain[edit], (distance - easy) / room)
            last[place] = edit if distance <= easy else last[place]
