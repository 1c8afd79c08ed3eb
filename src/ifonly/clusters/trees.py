"""A small decision tree whose printed cuts are its real ones.

scikit-learn's trees cut in float32 and ignore differences under 1e-7, so a rule printed from one in
physical units need not select the rows that it does. This one cuts in float64, at round numbers,
and breaks ties by the widest gap and not by chance.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

DEPTH = 4
_LEAST_GAIN = 0.005  # of the root's impurity, for a cut to be worth reading
_LEAST_LEAF = 0.005  # of the rows
_ANCHORED = 0.92  # the purity at which an anchor's leaf needs no further cut


class Anchor(NamedTuple):
    """A row that the tree must get right."""

    features: np.ndarray
    answer: bool


@dataclass(frozen=True)
class TreeCut:
    """A feature's column above a threshold, or at most at it."""

    column: int
    threshold: float
    above: bool

    def holds(self, features: np.ndarray) -> np.ndarray:
        return (features[..., self.column] > self.threshold) == self.above


@dataclass(frozen=True)
class Leaf:
    """The cuts that lead to an answer, and the training rows of (no, yes) that they select."""

    cuts: tuple[TreeCut, ...]
    answer: bool
    counts: tuple[int, int]

    def holds(self, features: np.ndarray) -> np.ndarray:
        inside = np.ones(features.shape[:-1], bool)
        for cut in self.cuts:
            inside &= cut.holds(features)
        return inside


@dataclass(frozen=True)
class Tree:
    """Leaves that share all rows among them, and each column's importance.

    As in Breiman's CART, a column is credited at each cut with what its own best cut there would
    have gained. Otherwise a narrow win would hide a twin sensor, and rankings would jump about.
    """

    leaves: tuple[Leaf, ...]
    importances: np.ndarray  # 1 for a column that is the best at every cut

    def predict(self, features: np.ndarray) -> np.ndarray:
        return np.any([leaf.holds(features) & leaf.answer for leaf in self.leaves], axis=0)


def grow(features: np.ndarray, answers: np.ndarray, anchor: Anchor | None = None) -> Tree:
    """Fit yes-or-no `answers` by Gini impurity. Both must occur.

    Each cut on the way to an `anchor` leaves it on the side that is richer in its answer.
    """
    # Part of the way to equal classes: a rare verdict counts, and a common one is not given away.
    yes_weight = float((~answers).sum() / answers.sum()) ** (1 / 3)
    columns = np.ascontiguousarray(features.T)
    least_leaf = max(int(_LEAST_LEAF * len(answers)), 1)
    least_gain = _LEAST_GAIN * _impurity((~answers).sum(), answers.sum() * yes_weight)

    def branch(rows: np.ndarray, path: tuple[TreeCut, ...]) -> tuple[list[Leaf], list[np.ndarray]]:
        yes = int(answers[rows].sum())
        no = len(rows) - yes
        leaf = Leaf(_tightest(path), yes * yes_weight > no, (no, yes))
        guide = anchor if anchor and leaf.holds(anchor.features) else None
        if guide and leaf.counts[guide.answer] >= _ANCHORED * len(rows):
            return [leaf], []
        enough = 0 if guide else least_gain
        if len(path) == DEPTH or _impurity(no, yes * yes_weight) <= enough:
            return [leaf], []
        gains, column, threshold = _best_cut(
            columns[:, rows], answers[rows], yes_weight, least_leaf, guide
        )
        if gains[column] <= enough:
            return [leaf], []
        above = columns[column, rows] > threshold
        low, low_gains = branch(rows[~above], (*path, TreeCut(column, threshold, False)))
        high, high_gains = branch(rows[above], (*path, TreeCut(column, threshold, True)))
        if not guide and len({side.answer for side in low + high}) == 1:
            return [leaf], []
        return low + high, [gains, *low_gains, *high_gains]

    leaves, gains = branch(np.arange(len(answers)), ())
    table = np.reshape(gains, (-1, len(columns)))
    return Tree(tuple(leaves), table.sum(axis=0) / (table.max(axis=1).sum() or 1))


def _impurity(no: np.ndarray | float, yes: np.ndarray | float) -> np.ndarray | float:
    return no * yes / (no + yes)


def _best_cut(
    columns: np.ndarray,
    answers: np.ndarray,
    yes_weight: float,
    least_leaf: int,
    anchor: Anchor | None,
) -> tuple[np.ndarray, int, float]:
    """Each column's best gain in (columns, rows), and the column and threshold of the best cut."""
    n, yes = len(answers), answers.sum()
    whole, sizes = _impurity(n - yes, yes * yes_weight), np.arange(1, n)
    allowed = (sizes >= least_leaf) & (n - sizes >= least_leaf)
    best, found, by_column = (0.0, 0.0), (0, 0.0), np.zeros(len(columns))
    for column, values in enumerate(columns):
        order = np.argsort(values)
        ordered, low = values[order], answers[order].cumsum()[:-1]
        high = yes - low
        left = _impurity(sizes - low, low * yes_weight)
        left += _impurity(n - sizes - high, high * yes_weight)
        gains = (whole - left) * (allowed & (ordered[1:] > ordered[:-1]))
        if anchor:
            kept = anchor.features[column]
            richer_high = (high / (n - sizes) > low / sizes) == anchor.answer
            gains *= np.where(richer_high, kept >= ordered[1:], kept <= ordered[:-1])
        at = int(gains.argmax())
        by_column[column] = max(gains[at], 0)
        if gains[at] > 0 and gains[at] >= best[0]:
            gap = (ordered[at + 1] - ordered[at]) / (ordered[-1] - ordered[0])
            if (gains[at], gap) > best:
                errors = min(low[at], at + 1 - low[at]) + min(high[at], n - at - 1 - high[at])
                slack = errors // 20
                if anchor:  # rounding must not carry the cut past it
                    slack = min(slack, max(abs(int(np.searchsorted(ordered, kept)) - at) - 1, 0))
                best, found = (gains[at], gap), (column, _round_cut(ordered, at, slack))
    return by_column, *found


def _round_cut(ordered: np.ndarray, at: int, slack: int) -> float:
    """The roundest number between `ordered[at]` and the next, give or take `slack` rows."""
    low, high = float(ordered[at]), float(ordered[at + 1])
    below, beyond = ordered[max(at - slack, 0)], ordered[min(at + 1 + slack, len(ordered) - 1)]
    middle, leeway = (low + high) / 2, max((high - low) / 4, min(low - below, beyond - high))
    for digits in range(17):
        rounded = float(f"{middle:.{digits}e}")
        if abs(rounded - middle) <= leeway and below <= rounded < beyond:
            return rounded
    return low


def _tightest(path: tuple[TreeCut, ...]) -> tuple[TreeCut, ...]:
    """A later cut on the same side of the same column implies the earlier one."""
    return tuple({(cut.column, cut.above): cut for cut in path}.values())
