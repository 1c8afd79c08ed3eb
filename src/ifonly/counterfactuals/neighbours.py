"""Distances to the nearest of many real points, skipping the work that cannot change the answer."""

import numpy as np

from ifonly.counterfactuals import neighbour_kernels
from ifonly.counterfactuals.neighbour_kernels import NO_GROUP, WIDTH

_FEW = 128  # points that tell which of the others are rare
_CELLS = 2**17  # distances worked out at once; they stay in cache


class NeighbourIndex:
    """At most `size` real points, each with the group of windows that it is from.

    Give them in random order. Of more, it keeps a part and then those that this covers worst: a
    random sample alone has holes where the signal is rare, just where limits are decided.
    """

    def __init__(self, points: np.ndarray, groups: np.ndarray, size: int) -> None:
        kept: np.ndarray = np.arange(len(points))
        if len(points) > size:
            common = size // 4
            gaps = nearest(points[common:], points[:_FEW])
            kept = np.r_[
                :common, common + np.argpartition(-gaps, size - common - 1)[: size - common]
            ]
        sample = points[:_FEW] - points[:_FEW].mean(0)
        axis = np.linalg.svd(sample, full_matrices=False)[2][0].astype(np.float32)
        kept = np.resize(kept, -(-len(kept) // WIDTH) * WIDTH)
        kept = kept[np.argsort(points[kept] @ axis, kind="stable")].reshape(-1, WIDTH)
        blocks = np.ascontiguousarray(points[kept].swapaxes(1, 2), np.float32)
        self.points = blocks, groups[kept].astype(np.int32), axis, blocks[:, :, 0] @ axis

    def distances(self, signal: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """From the stretch of one signal at each of `starts` to its nearest point."""
        return self._search(signal[None], starts, None, True)[0]

    def farthest(
        self, signals: np.ndarray, starts: np.ndarray, groups: np.ndarray | None = None
    ) -> np.ndarray:
        """For (n, time), the largest such distance of each, to points outside its own group."""
        return self._search(signals, starts, groups, False).max(1)

    def around(self, point: np.ndarray, count: int) -> np.ndarray:
        """The points that lie nearest to one, as (count, size)."""
        away = np.square(self.points[0] - point[:, None]).sum(1).ravel()
        blocks, places = np.divmod(np.argsort(away)[:count], WIDTH)
        return self.points[0][blocks, :, places]

    def _search(
        self, signals: np.ndarray, starts: np.ndarray, groups: np.ndarray | None, exact: bool
    ) -> np.ndarray:
        own = np.full(len(signals), NO_GROUP) if groups is None else groups.astype(np.int64)
        signals = np.ascontiguousarray(signals, np.float32)
        return neighbour_kernels.farthest(signals, starts, self.points, own, exact)


def nearest(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    """From each of many queries to the nearest of a few points."""
    squares, norms = np.empty(len(queries), np.float32), np.square(points).sum(1)[:, None]
    size = max(1, _CELLS // len(points))
    for start in range(0, len(queries), size):
        products = points @ (-2 * queries[start : start + size].T)
        squares[start : start + size] = np.add(products, norms, out=products).min(0)
    return np.sqrt(np.maximum(squares + np.einsum("ij,ij->i", queries, queries), 0))
