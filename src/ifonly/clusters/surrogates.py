"""Trees that imitate the model on a neighbourhood of clusters, tested on held-out units."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ifonly.clusters.clustered import ClusteredWindows
from ifonly.clusters.features import RuleFeatures
from ifonly.clusters.rule import Branch, Condition, Fidelity, Importance, Rule
from ifonly.clusters.trees import Anchor, Leaf, Tree, TreeCut, grow
from ifonly.data.holdout import Holdout, holdout
from ifonly.data.overlap import overlap_groups
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError

_GOOD, _GOOD_BALANCED = 0.95, 0.9  # fidelities at which the neighbourhood stops widening
_SURE = 0.8  # the purity of a leaf that is worth crossing to
_RANKED = 10  # features whose importance is given
_ROWS = 6000  # training rows beyond which a tree sees an even sample,
_RARE_ROWS = 300  # as long as the rarer verdict keeps this many
_FEWEST, _FEWEST_EACH = 8, 2  # test windows, and windows of each verdict on each side


@dataclass(frozen=True, eq=False)
class SurrogateTree:
    """A tree that answers whether a window has the second of two verdicts."""

    clusters: tuple[int, ...]
    verdicts: tuple[int, int]
    tree: Tree
    fidelity: Fidelity | None
    unseen: tuple[tuple[int, int], ...]  # the held-out windows of (no, yes) in each leaf
    spreads: np.ndarray  # of each feature, to weigh one crossing against another
    rises: np.ndarray  # whether each feature is higher with the second verdict

    @property
    def good(self) -> bool:
        fidelity = self.fidelity
        return fidelity is not None and fidelity.plain >= _GOOD and self.balanced >= _GOOD_BALANCED

    @property
    def balanced(self) -> float:
        return self.fidelity.balanced if self.fidelity else 0.0

    def direct(self, features: np.ndarray) -> bool:
        """Whether every cut on the way to this window's leaf points towards the leaf's verdict."""
        leaf = next(leaf for leaf in self.tree.leaves if leaf.holds(features))
        return all(cut.above == (self.rises[cut.column] == leaf.answer) for cut in leaf.cuts)

    def predict(self, features: np.ndarray) -> np.ndarray:
        return np.where(self.tree.predict(features), *self.verdicts[::-1])


class Surrogates:
    """Grows each neighbourhood's tree once, when it is first needed."""

    def __init__(self, clustered: ClusteredWindows) -> None:
        self.clustered = clustered
        self.features = RuleFeatures(clustered.windows, clustered.scaler)
        self._grown: dict[tuple, SurrogateTree] = {}

    def widening(self, pair: tuple[int, int], verdict: int, target: int) -> Iterator[SurrogateTree]:
        """The tree on two clusters, then on twice as many of the nearest, until all are in."""
        nearness = self.clustered.between[list(pair)].min(axis=0)
        nearness[list(pair)] = -1
        order, count = np.argsort(nearness, kind="stable"), len(set(pair))
        verdicts = min(verdict, target), max(verdict, target)
        while True:
            key = tuple(sorted(order[:count].tolist())), verdicts
            if key not in self._grown:
                self._grown[key] = self._grow(*key)
            yield self._grown[key]
            if count >= len(order):
                return
            count *= 2

    def rule(
        self,
        features: np.ndarray,
        pair: tuple[int, int],
        verdict: int,
        target: int,
        *,
        tailored: bool = False,
    ) -> Rule:
        """From the narrowest good tree whose rule holds for this window, or else from the best.

        Where a verdict turns, any tree is wrong about half the time, and is often right only by a
        detour: "heat is low, but…". If `tailored`, trees are then grown around this window. They
        must pass the same tests on held-out units.
        """
        tried = []
        for surrogate in self.widening(pair, verdict, target):
            tried.append((surrogate, self._rule(surrogate, features, pair, verdict, target)))
            if tried[-1][1].holds and surrogate.good:
                break
        best, rule = max(tried, key=lambda t: (t[1].holds, t[0].good, t[0].balanced))
        if not tailored or (rule.holds and best.direct(features)):
            return rule
        for shared in (shared for shared, _ in tried if shared.fidelity):
            own = self._grow(shared.clusters, shared.verdicts, Anchor(features, verdict > target))
            fitted = self._rule(own, features, pair, verdict, target)
            if fitted.holds and (own.direct(features) or not rule.holds):
                return replace(fitted, tailored=True)
        return rule

    def _rule(
        self,
        best: SurrogateTree,
        features: np.ndarray,
        pair: tuple[int, int],
        verdict: int,
        target: int,
    ) -> Rule:
        leaves = best.tree.leaves
        branches = tuple(
            self._branch(leaf, unseen, best, features)
            for leaf, unseen in zip(leaves, best.unseen, strict=True)
        )
        rule = Rule(
            verdict=self.clustered.classes[verdict],
            target=self.clustered.classes[target],
            branch=next(
                b for b, leaf in zip(branches, leaves, strict=True) if leaf.holds(features)
            ),
            branches=branches,
            crossings=(),
            importances=tuple(
                Importance(self.features.columns[column], float(best.tree.importances[column]))
                for column in np.argsort(-best.tree.importances, kind="stable")[:_RANKED]
                if best.tree.importances[column] > 0
            ),
            fidelity=best.fidelity,
            clusters=best.clusters,
            widened=len(best.clusters) > len(set(pair)),
        )
        if not rule.holds:
            return rule
        crossings = _nearest_way(best, features, target)
        return replace(rule, crossings=tuple(self._condition(cut, features) for cut in crossings))

    def _branch(
        self, leaf: Leaf, unseen: tuple[int, int], surrogate: SurrogateTree, features: np.ndarray
    ) -> Branch:
        return Branch(
            tuple(self._condition(cut, features) for cut in leaf.cuts),
            self.clustered.classes[surrogate.verdicts[leaf.answer]],
            sum(leaf.counts),
            leaf.counts[leaf.answer] / sum(leaf.counts),
            sum(unseen),
            unseen[leaf.answer],
        )

    def _condition(self, cut: TreeCut, features: np.ndarray) -> Condition:
        value = float(features[cut.column])
        return Condition(self.features.columns[cut.column], cut.above, cut.threshold, value)

    @cached_property
    def _table(self) -> np.ndarray:
        return self.features(self.clustered.windows.values)

    def _grow(
        self, clusters: tuple[int, ...], verdicts: tuple[int, int], anchor: Anchor | None = None
    ) -> SurrogateTree:
        clustered = self.clustered
        inside = np.isin(clustered.labels, clusters) & np.isin(clustered.verdicts, verdicts)
        rows, yes = np.flatnonzero(inside), clustered.verdicts[inside] == verdicts[1]
        windows = clustered.windows[rows]
        train, test, by = _split(windows, yes)
        sides = train[yes[train]], train[~yes[train]]
        every = max(min(len(train) // _ROWS + 1, min(map(len, sides)) // _RARE_ROWS), 1)
        train = np.concatenate([side[::every] for side in sides])
        table = self._table[rows[train]]
        tree, fidelity, tests = grow(table, yes[train], anchor), None, self._table[rows[test]]
        inside_leaves = (yes[test][leaf.holds(tests)] for leaf in tree.leaves)
        unseen = tuple((int((~said).sum()), int(said.sum())) for said in inside_leaves)
        if len(test):
            right = tree.predict(tests) == yes[test]
            balanced = (right[yes[test]].mean() + right[~yes[test]].mean()) / 2
            held = _held_out(windows[test], by)
            fidelity = Fidelity(float(right.mean()), float(balanced), len(test), *held)
        rises = table[yes[train]].mean(axis=0) > table[~yes[train]].mean(axis=0)
        return SurrogateTree(clusters, verdicts, tree, fidelity, unseen, table.std(axis=0), rises)


def _split(windows: Windows, yes: np.ndarray) -> Holdout:
    """Hold out a quarter, or else half; or none, if too few of a verdict would be left to tell."""
    for share in (0.25, 0.5):
        with suppress(IfonlyError):  # too few windows lie apart
            split = holdout(windows, yes, share=share)
            rarer = [np.bincount(yes[side], minlength=2).min() for side in split[:2]]
            if min(rarer) >= _FEWEST_EACH and len(split.test) >= _FEWEST:
                return split
    return Holdout(np.arange(len(yes)), np.arange(0), "case")


def _held_out(test: Windows, by: str) -> tuple[int, str]:
    """How many separate groups the test windows form, and what those are called."""
    if by == "case":
        return int(overlap_groups(test.values).max()) + 1, ""
    units = 1 if test.unit_ids is None else len(set(test.unit_ids))
    return units, f"{test.unit_name}s" if by == "unit" else "late stretches"


def _nearest_way(surrogate: SurrogateTree, features: np.ndarray, target: int) -> list[TreeCut]:
    """The cuts between a window and the nearest leaf of `target`.

    A leaf comes last if it is unsure, or if the way there leads away from that verdict's windows.
    """

    def effort(leaf: Leaf) -> tuple[bool, bool, float]:
        cuts = [cut for cut in leaf.cuts if not cut.holds(features)]
        return (
            any(cut.above != (surrogate.rises[cut.column] == leaf.answer) for cut in cuts),
            leaf.counts[leaf.answer] < _SURE * sum(leaf.counts),
            sum(abs(features[c.column] - c.threshold) / surrogate.spreads[c.column] for c in cuts),
        )

    leaves = [leaf for leaf in surrogate.tree.leaves if surrogate.verdicts[leaf.answer] == target]
    return [cut for cut in min(leaves, key=effort).cuts if not cut.holds(features)]
