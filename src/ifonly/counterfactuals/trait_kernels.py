"""The compiled loop that describes each channel of a window by a few dozen plain numbers."""

import numpy as np

from ifonly.numerics.compiling import compiled

Array = np.ndarray
_ZERO = np.float32(0)


@compiled(fastmath=True, error_model="numpy")
def _describe(row: Array, edges: Array, lags: Array, traits: Array) -> None:
    length, parts = len(row), len(edges) // 2
    top = bottom = row[0]
    everything = squares = _ZERO
    for part in range(parts):
        start, middle, stop = edges[2 * part], edges[2 * part + 1], edges[2 * part + 2]
        high = low = row[start]
        first = second = spread = _ZERO
        for step in range(start, middle):
            first += row[step]
        for step in range(middle, stop):
            second += row[step]
        mean = (first + second) / np.float32(stop - start)
        for step in range(start, stop):
            value = row[step]
            high, low = value if value > high else high, value if value < low else low
            spread += (value - mean) * (value - mean)
        at = np.uint64(5 * part)
        traits[at] = first / np.float32(middle - start)
        traits[at + np.uint64(1)] = second / np.float32(stop - middle)
        traits[at + np.uint64(2)] = np.sqrt(spread / np.float32(stop - start))
        traits[at + np.uint64(3)], traits[at + np.uint64(4)] = high, low
        top, bottom, everything = max(top, high), min(bottom, low), everything + first + second
    mean, whole = everything / np.float32(length), 5 * parts
    for step in range(length):
        squares += (row[step] - mean) * (row[step] - mean)
    traits[whole], traits[whole + 1] = mean, np.sqrt(squares / np.float32(length))
    traits[whole + 2], traits[whole + 3] = top, bottom
    for index in range(len(lags)):
        lag, swing = lags[index], _ZERO
        rise = fall = row[lag] - row[0]
        for later in range(lag, np.uint64(length)):
            move = row[later] - row[later - lag]
            rise, fall = move if move > rise else rise, move if move < fall else fall
            swing += abs(move)
        traits[whole + 4 + 3 * index] = swing / np.float32(length - lag)
        traits[whole + 5 + 3 * index], traits[whole + 6 + 3 * index] = rise, fall


@compiled
def traits_of(base: Array, changes: Array, edges: Array, lags: Array, traits: Array) -> None:
    """Fill the start of each row of `traits` for `base` plus each of (n, channels, time).

    `edges` bound the halves of some parts of the window; they and the `lags` are unsigned, which
    spares the loops a check. Each channel has, for each part, the means of its halves, its spread,
    highest and lowest value; then the whole window's mean, spread, highest and lowest value; then
    for each lag the mean swing, the largest rise and the largest fall.
    """
    count, channels, length = changes.shape
    width = 5 * (len(edges) // 2) + 4 + 3 * len(lags)
    row, own = np.empty(length, np.float32), np.empty(width, np.float32)
    unchanged = np.empty((channels, width), np.float32)
    for channel in range(channels):
        _describe(base[channel], edges, lags, unchanged[channel])
    for edit in range(count):
        for channel in range(channels):
            moved = False
            for step in range(length):
                row[step] = base[channel, step] + changes[edit, channel, step]
                moved |= changes[edit, channel, step] != 0
            if moved:
                _describe(row, edges, lags, own)
            for trait in range(width):
                value = own[trait] if moved else unchanged[channel, trait]
                traits[edit, np.uint64(channel * width + trait)] = value


@compiled(fastmath=True)
def joint_swings(signals: Array, swings: Array) -> None:
    """Fill (n, pairs) with each pair of channels' covariance, as its signed root.

    That makes it grow as an amplitude does. The signals are centred in place.
    """
    count, channels, length = signals.shape
    for edit in range(count):
        pair = 0
        for one in range(channels):
            total = _ZERO
            for step in range(length):
                total += signals[edit, one, step]
            for step in range(length):
                signals[edit, one, step] -= total / np.float32(length)
            for other in range(one + 1):
                total = _ZERO
                for step in range(length):
                    total += signals[edit, one, step] * signals[edit, other, step]
                swings[edit, pair] = np.copysign(np.sqrt(abs(total) / np.float32(length)), total)
                pair += 1
