"""The compiled loop that turns patches into changes."""

import numpy as np

from ifonly.numerics.compiling import compiled

Array = np.ndarray

# A batch of edits is an array (n, slots, FIELDS). A patch is in use while stop > start.
BUNDLE, START, STOP, DONOR, SHIFT, STRENGTH, TAPER, BAND, LEVEL = range(9)
FIELDS = 9
BANDS = 4  # all frequencies, the slow part, the fast part, the band in which donors differ most
LEVELS = 3  # the donor's own level, the window's mean, a line through the window's two ends


@compiled(fastmath=True)
def changes_of(edits: Array, sources: Array, own: Array, members: Array, edges: Array) -> Array:
    """What tidy edits add to the window, as (n, channels, time).

    `sources` is (bands, donors, channels, time) and `own` the window's (bands, channels, time).
    Bundle b holds the channels `members[edges[b] : edges[b + 1]]`.
    """
    length = own.shape[2]
    changes = np.zeros((len(edits), own.shape[1], length), np.float32)
    for row in range(len(edits)):
        for slot in range(edits.shape[1]):
            patch = edits[row, slot]
            start, stop = int(patch[START]), int(patch[STOP])
            if stop <= start:
                continue
            bundle, band, shift = int(patch[BUNDLE]), int(patch[BAND]), int(patch[SHIFT])
            for channel in members[edges[bundle] : edges[bundle + 1]]:
                theirs = sources[band, int(patch[DONOR]), channel, start + shift : stop + shift]
                mine, gap = own[band, channel, start:stop], changes[row, channel, start:stop]
                _blend(theirs, mine, patch, start == 0, stop == length, gap)
    return changes


@compiled(fastmath=True, inline="always")
def _blend(theirs: Array, mine: Array, patch: Array, first: bool, last: bool, gap: Array) -> None:
    count, offset, slope = len(gap), np.float32(0), np.float32(0)
    if patch[LEVEL] == 1:
        for step in range(count):
            offset += theirs[step] - mine[step]
        offset = np.float32(offset / count)
    elif patch[LEVEL] == 2:
        offset = theirs[0] - mine[0]
        slope = np.float32((theirs[-1] - mine[-1] - offset) / max(count - 1, 1))
    # A patch fades in and out, except where the window itself begins or ends.
    ramp, strength = np.float32(1 / (1 + patch[TAPER] * count)), np.float32(patch[STRENGTH])
    lead, tail = np.float32(1 + first * count), np.float32(count + last * count)
    for step in range(count):
        place = np.float32(step)
        fade = min(min(place + lead, tail - place) * ramp, np.float32(1))
        weight = strength * fade * fade * (np.float32(3) - np.float32(2) * fade)
        change = (theirs[step] - mine[step] - offset - slope * place) * weight
        # What is left of rounding where the two agree is no change.
        gap[step] = change if abs(change) >= np.float32(1e-5) else np.float32(0)
