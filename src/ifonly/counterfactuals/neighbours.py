"""Distances to the nearest of many real points, skipping the work that cannot change the answer."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

_FEW = 256  # points that give a first bound on a distance
_STAGES = 0, 256, 1024  # ranges of points that rule out most places before a full search
_CELLS = 2**17  # distances worked out at once; they stay in cache


class NeighbourIndex:
    """Real points in random order, each with the group of windows that it came from."""

    def __init__(self, points: np.ndarray, groups: np.ndarray) -> None:
        self.groups = groups
        self.table = np.c_[-2 * points, np.einsum("ij,ij->i", points, points)]

    @classmethod
    def covering(cls, points: np.ndarray, groups: np.ndarray, size: int) -> "NeighbourIndex":
        """At most `size` of the points: a random part, and then those that it covers worst.

        A random sample alone has holes where the signal is rare, just where limits are decided.
        """
        if len(points) > size:
            common = size // 4
            gaps = cls(points[:_FEW], groups[:_FEW]).distances(points[common:])
            rare = np.sort(np.argpartition(-gaps, size - common - 1)[: size - common])
            kept = np.random.default_rng(0).permutation(np.r_[:common, common + rare])
            points, groups = points[kept], groups[kept]
        return cls(points, groups)

    def distances(
        self, queries: np.ndarray, groups: np.ndarray | None = None, among: slice = slice(None)
    ) -> np.ndarray:
        """From each query to the nearest of the points `among` that is outside its group."""
        nearest, table = np.empty(len(queries), np.float32), self.table[among]
        if groups is not None:
            # With a group's points side by side, a slice hides them at a fraction of a mask's cost.
            order = np.argsort(self.groups[among], kind="stable")
            table = table[order]
            own = np.searchsorted(self.groups[among][order], np.stack([groups, groups + 1], 1))
        for rows, squares in _squares(queries, table):
            if groups is not None:
                changes = np.flatnonzero(np.diff(groups[rows])) + 1
                for start, stop in pairwise([0, *changes.tolist(), len(squares)]):
                    squares[start:stop, slice(*own[rows.start + start])] = np.inf
            nearest[rows] = squares.min(1)
        return _completed(nearest, queries)

    def farthest(self, queries: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
        """For (n, places, size), the largest distance over each row's places.

        A place is dropped as soon as some point lies nearer to it than the worst distance known.
        """
        bounds = np.full(queries.shape[:2], np.inf, np.float32)
        worst = np.zeros(len(queries), np.float32)
        for start, stop in pairwise(edge for edge in _STAGES if edge < len(self.table)):
            rows, places = np.nonzero(bounds > worst[:, None])
            own = None if groups is None else groups[rows]
            nearest = self.distances(queries[rows, places], own, slice(start, stop))
            bounds[rows, places] = np.minimum(bounds[rows, places], nearest)
            likeliest = np.arange(len(queries)), bounds.argmax(1)
            bounds[likeliest] = self.distances(queries[likeliest], groups)
            worst = np.maximum(worst, bounds[likeliest])
        rows, places = np.nonzero(bounds > worst[:, None])
        own = None if groups is None else groups[rows]
        np.maximum.at(worst, rows, self.distances(queries[rows, places], own))
        return worst


class NeighbourCache:
    """One search's way into an index. Its queries recur, so it first tries the points that served.

    Where all queries are edits of one `origin`, points too far from that need no look at all.
    """

    def __init__(self, index: NeighbourIndex, origin: np.ndarray | None = None) -> None:
        self._table, self._origin = index.table, origin
        if origin is not None:
            away = np.linalg.norm(origin + index.table[:, :-1] / 2, axis=1)
            self._table, self._away = index.table[np.argsort(away)], np.sort(away)
        self._served = self._table[: _FEW // 4]

    def bounds(self, queries: np.ndarray, radii: np.ndarray, limit: float) -> np.ndarray:
        """Distances that are exact between the radius and `limit`, and upper bounds elsewhere."""
        nearest = np.concatenate([squares.min(1) for _, squares in _squares(queries, self._served)])
        distances = _completed(nearest, queries)
        doubtful = np.flatnonzero(distances > radii)
        if not len(doubtful):
            return distances
        # Variations of one edit share most of their stretches, so look each up once.
        _, distinct, same = np.unique(
            distances[doubtful] + 1j * queries[doubtful].sum(1), True, True
        )
        queries = queries[doubtful[distinct]]
        table = self._table
        if self._origin is not None:
            reach = limit + np.linalg.norm(queries - self._origin, axis=1).max()
            table = table[: np.searchsorted(self._away, reach) + 1]
        winners = np.concatenate([squares.argmin(1) for _, squares in _squares(queries, table)])
        points = self._table[winners]
        distances[doubtful] = np.linalg.norm(queries + points[:, :-1] / 2, axis=1)[same]
        useful = set(winners[same][distances[doubtful] <= radii[doubtful]].tolist())
        self._served = np.concatenate([self._table[sorted(useful)], self._served])[: _FEW // 2]
        return distances


def _squares(queries: np.ndarray, table: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Blocks of squared distances as (queries, points), each short of its query's own square."""
    padded = np.ones((table.shape[1], len(queries)), table.dtype)
    padded[:-1] = queries.T
    size = max(1, _CELLS // len(table))
    for start in range(0, len(queries), size):
        part = padded[:, start : start + size]
        # NumPy finds minima fastest when the longer axis lies along memory.
        yield (
            slice(start, start + size),
            (table @ part).T if len(table) <= _FEW else part.T @ table.T,
        )


def _completed(partial: np.ndarray, queries: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(partial + np.einsum("ij,ij->i", queries, queries), 0))
