"""Which windows a tree learns from, and which it is tested on. They share no reading."""

import numpy as np

from ifonly.data.overlap import overlap_groups
from ifonly.data.windows import Windows

_FEWEST, _FEWEST_EACH = 8, 2  # test windows, and windows of each verdict on each side


class Holdout:
    """`groups` are units where there are enough, and `name` says what they are, if it is known."""

    def __init__(self, windows: Windows) -> None:
        units = 0 if windows.unit_ids is None else len(set(windows.unit_ids))
        self._steps = None
        if windows.times is None and units < 2:
            self.groups, self.name = overlap_groups(windows.values), ""
            weights = np.random.default_rng(0).uniform(1, 2, (len(windows.channels), 1))
            self._steps = (windows.values * weights).sum(axis=1)  # a fingerprint of each step
        else:
            self.groups = windows.groups()
            by_unit = self.groups.min() == 0 and self.groups.max() + 1 == units
            self.name = f"{windows.unit_name}s" if by_unit else "blocks of time"

    def split(self, rows: np.ndarray, yes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Hold out every fourth group, by its share of `yes`; none if too few are left to tell."""
        usable = rows[self.groups[rows] >= 0]
        group = np.unique(self.groups[usable], return_inverse=True)[1]
        rare = yes[usable] == (yes[rows].mean() < 0.5)
        share = np.bincount(group, rare) / np.bincount(group)
        rank = np.argsort(np.argsort(-share, kind="stable"))
        for every in (4, 2):
            held = rank[group] % every == 1
            train, test = usable[~held], self._untouched(usable[held], usable[~held])
            rarer = [np.bincount(yes[side], minlength=2).min() for side in (train, test)]
            if min(rarer) >= _FEWEST_EACH and len(test) >= _FEWEST:
                return train, test
        return rows, rows[:0]

    def _untouched(self, test: np.ndarray, train: np.ndarray) -> np.ndarray:
        """Without the windows whose overlap is too brief for `overlap_groups` to see."""
        if self._steps is None:
            return test
        kept = test[~np.isin(self._steps[test][:, [0, -1]], self._steps[train]).any(axis=1)]
        return kept if len(kept) > len(test) / 2 else test  # coarse readings recur by chance
