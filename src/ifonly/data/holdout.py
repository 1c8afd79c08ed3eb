"""The one way to hold windows out, so that no raw step is both learnt from and tested on."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ifonly.data.overlap import FEWEST_GROUPS, overlap_groups, touching
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError


class Holdout(NamedTuple):
    """Positions of the training and test windows, and what parts them."""

    train: np.ndarray
    test: np.ndarray
    by: Literal["unit", "time", "case"]


def holdout(
    windows: Windows,
    classes: ArrayLike | None = None,
    *,
    share: float = 0.25,
    random_state: int | None = 0,
) -> Holdout:
    """Hold out about `share` of the windows, with each of their `classes` on both sides.

    Whole units are held out if there are at least five and each class can be on both sides.
    Otherwise the latest windows of each class in each unit are, and those that overlap them go
    unused. Windows without times or units are grouped by the samples that they share.
    """
    if not 0 < share < 1:
        raise IfonlyError(f"The held-out share is {share}: give a number between 0 and 1.")
    unit, kind = np.zeros((2, len(windows)), int)
    if windows.unit_ids is not None:
        unit = pd.factorize(windows.unit_ids, sort=True)[0]
    if classes is not None:
        kind = pd.factorize(pd.Index(classes))[0]
    rng, starts, ends = np.random.default_rng(random_state), windows.starts, windows.ends

    def covers(side: np.ndarray) -> bool:
        return len(np.unique(kind[side])) == kind.max() + 1

    if ends is None and not unit.any():
        splits = [_hold_cases(windows.values, kind, share, rng)]
    else:
        splits = [by_unit := _hold_units(unit, kind, share, rng)]
        enough = unit.max() + 1 >= FEWEST_GROUPS and covers(by_unit.train) and covers(by_unit.test)
        if starts is not None and ends is not None and not enough:
            splits.insert(0, _hold_latest(unit, kind, starts, ends, share))
    for split in splits:
        if covers(split.train) and len(split.test):
            return split
    raise IfonlyError(
        "Too little data to hold any out: every training window of some class would overlap a "
        "test window. Use shorter windows, or more data."
    )


def _hold_units(
    unit: np.ndarray, kind: np.ndarray, share: float, rng: np.random.Generator
) -> Holdout:
    """Units are grouped by the rarest class that they show, and each group gives its share."""
    rarity = np.argsort(np.argsort(np.bincount(kind), kind="stable"))
    rarest = pd.Series(rarity[kind]).groupby(unit).min().to_numpy()
    held = np.zeros(len(rarest), dtype=bool)
    for group in np.unique(rarest):
        members = rng.permutation(np.flatnonzero(rarest == group))
        held[members[: min(max(round(share * len(members)), 1), len(members) - 1)]] = True
    return Holdout(np.flatnonzero(~held[unit]), np.flatnonzero(held[unit]), "unit")


def _hold_cases(
    values: np.ndarray, kind: np.ndarray, share: float, rng: np.random.Generator
) -> Holdout:
    groups = overlap_groups(values)
    usable = np.flatnonzero(groups >= 0)
    case = pd.factorize(groups[usable], sort=True)[0]
    train, test = (usable[side] for side in _hold_units(case, kind[usable], share, rng)[:2])
    apart = test[~touching(values, test, train)]
    # Where most seem to touch, the readings are coarse and recur by chance.
    return Holdout(train, apart if len(apart) > len(test) / 2 else test, "case")


def _hold_latest(
    unit: np.ndarray, kind: np.ndarray, starts: np.ndarray, ends: np.ndarray, share: float
) -> Holdout:
    # Each unit gets its own stretch of one clock, so that one search finds every overlap.
    clock = np.unique(np.r_[starts, ends], return_inverse=True)[1]
    first, last = clock.reshape(2, -1) + unit * (clock.max() + 1)
    peers = pd.Series(last).groupby([unit, kind])
    held = ((peers.rank(pct=True) > 1 - share) & (peers.rank() > 1)).to_numpy()
    begun = np.searchsorted(np.sort(first[held]), last, side="right")
    over = np.searchsorted(np.sort(last[held]), first, side="left")
    return Holdout(np.flatnonzero(begun == over), np.flatnonzero(held), "time")
