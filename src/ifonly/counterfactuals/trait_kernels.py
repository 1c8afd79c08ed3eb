"""The compiled loops that describe each channel of a window by a few dozen plain numbers."""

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
            spread += abs(value - mean)  # a brief burst would inflate a sum of squares
        at = np.uint64(5 * part)
        traits[at] = first / np.float32(middle - start)
        traits[at + np.uint64(1)] = second / np.float32(stop - middle)
        traits[at + np.uint64(2)] = spread / np.float32(stop - start)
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


@compiled(inline="always")
def _differs(changes: Array, edit: int, channel: int) -> bool:
    """Whether a channel is not as in the edit before. Most are, and need no second look."""
    differs, before = edit == 0, max(edit - 1, 0)
    for step in range(changes.shape[2]):
        differs |= changes[edit, channel, step] != changes[before, channel, step]
    return differs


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
    row, own = np.empty(length, np.float32), np.empty((channels, width), np.float32)
    for edit in range(count):
        for channel in range(channels):
            if _differs(changes, edit, channel):
                for step in range(length):
                    row[step] = base[channel, step] + changes[edit, channel, step]
                _describe(row, edges, lags, own[channel])
            for trait in range(width):
                traits[edit, np.uint64(channel * width + trait)] = own[channel, trait]


@compiled(fastmath=True, error_model="numpy")
def joint_swings(base: Array, changes: Array, swings: Array) -> None:
    """Fill (n, pairs) with each pair of channels' covariance, as its signed root.

    That makes it grow as an amplitude does.
    """
    count, channels, length = changes.shape
    centred, known = np.empty_like(base), np.empty(swings.shape[1], np.float32)
    fresh = np.empty(channels, np.bool_)
    for edit in range(count):
        pair = 0
        for one in range(channels):
            fresh[one] = _differs(changes, edit, one)
            if fresh[one]:
                total = _ZERO
                for step in range(length):
                    total += base[one, step] + changes[edit, one, step]
                mean = total / np.float32(length)
                for step in range(length):
                    centred[one, step] = base[one, step] + changes[edit, one, step] - mean
            for other in range(one + 1):
                if fresh[one] or fresh[other]:
                    total = _ZERO
                    for step in range(length):
                        total += centred[one, step] * centred[other, step]
                    known[pair] = np.copysign(np.sqrt(abs(total) / np.float32(length)), total)
                swings[edit, pair] = known[pair]
                pair += 1


@compiled(fastmath=True)
def margins_of(traits: Array, terms: Array, usual: Array) -> Array:
    """Each rule's score, and last, minus the distance by which the traits leave their ranges.

    `terms` has each rule's weights and caps; `usual` the ranges' centres and inverse half widths.
    """
    margins = np.empty((len(traits), len(terms) + 1))
    for edit in range(len(traits)):
        row = traits[edit]
        for rule in range(len(terms)):
            weights, caps, total = terms[rule, 0], terms[rule, 1], _ZERO
            for trait in range(len(row)):
                term = row[trait] * weights[trait]
                total += term if term < caps[trait] else caps[trait]
            margins[edit, rule] = total
        total = _ZERO
        for trait in range(len(row)):
            excess = abs(row[trait] - usual[0, trait]) * usual[1, trait] - np.float32(1)
            total += excess * excess if excess > 0 else _ZERO
        margins[edit, -1] = -np.sqrt(total)
    return margins
