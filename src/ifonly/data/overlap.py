"""Finds which windows were cut from the same stretch of signal, by their times or readings."""

import numpy as np

FEWEST_GROUPS = 5  # with fewer, a held-out score says more about them than about the model
_BLOCKS = 10
_CHUNK_SAMPLES = 2**21


def time_blocks(first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """A block for each of one unit's windows, or -1 for those that straddle two."""
    first, last = np.minimum(first, last), np.maximum(first, last)  # clocks go back in autumn
    starts = np.sort(first)
    # Count windows that could lie side by side, to keep each block several windows long.
    overlapping = np.searchsorted(starts, last, "right") - np.searchsorted(starts, first)
    count = int(np.clip((1 / overlapping).sum() // 3, 2, _BLOCKS))
    if overlapping.max() == 1:
        count = min(len(first), _BLOCKS)
    shift = overlapping.max() - 1  # Each edge costs the windows that start just before it.
    places = np.arange(1, count) * (len(first) + shift) // count
    edges = starts[np.minimum(places, len(first) - 1)]
    block = np.searchsorted(edges, first, "right")
    return np.where(block == np.searchsorted(edges, last, "right"), block, -1)


def overlap_groups(values: np.ndarray) -> np.ndarray:
    """A group for each of (n, channels, time), shared by windows that overlap in a chain.

    Sliding windows of one machine form one chain. Where that leaves too few groups to hold any
    out, the chains are cut into blocks, and windows that overlap an earlier block get -1.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

    earlier, later = _overlaps(values)
    links = coo_array((np.ones(len(earlier), bool), (earlier, later)), (len(values),) * 2).tocsr()
    count, groups = connected_components(links, directed=False)
    if count >= min(FEWEST_GROUPS, len(values)):
        return groups
    groups[reverse_cuthill_mckee(links)] = np.arange(len(values)) * _BLOCKS // len(values)
    apart = groups[earlier] != groups[later]
    groups[np.where(groups[earlier] > groups[later], earlier, later)[apart]] = -1
    return groups


def touching(values: np.ndarray, some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Which of `some` windows begin or end within `others`, too briefly for `overlap_groups`."""
    weights = np.random.default_rng(0).uniform(1, 2, (values.shape[1], 1))
    steps = (values * weights).sum(axis=1)  # a fingerprint of each step
    return np.isin(steps[some, 0], steps[others]) | np.isin(steps[some, -1], steps[others])


def _overlaps(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of windows in which the opening stretch of the second recurs in the first."""
    span = min(values.shape[2], max(4, min(16, values.shape[2] // 4)))
    openings = values[:, :, :span]
    # A flat or on/off opening recurs by chance.
    telling = np.flatnonzero(((np.diff(openings) != 0).any(1).mean(1) > 0.5) if span > 1 else [])
    if not len(telling):
        return telling, telling
    marks = _fingerprints(openings[telling], span)[:, 0]
    order = np.argsort(marks)
    marks, telling = marks[order], telling[order]
    pairs = []
    size = max(1, _CHUNK_SAMPLES // values[0].size)
    for start in range(0, len(values), size):
        stretches = _fingerprints(values[start : start + size], span)
        found = np.searchsorted(marks, stretches).clip(max=len(marks) - 1)
        rows, places = np.nonzero(marks[found] == stretches)
        pairs.append([start + rows, telling[found[rows, places]]])
    earlier, later = np.concatenate(pairs, axis=1)
    return earlier, later


def _fingerprints(values: np.ndarray, span: int) -> np.ndarray:
    """A 64-bit hash of every stretch of `span` steps, over all channels."""
    odd = np.random.default_rng(0).integers(2**63, size=values.shape[1] + span, dtype=np.uint64) | 1
    bits = values.astype(np.float32).view(np.uint32)
    steps = np.einsum("nct,c->nt", bits, odd[span:])
    places = steps.shape[1] - span + 1
    marks = np.zeros((len(values), places), np.uint64)
    for offset in range(span):
        marks += steps[:, offset : offset + places] * odd[offset]
    return marks
