"""Every small step from one graft: to all its patches at once, and to each alone."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from ifonly.counterfactuals import tuning
from ifonly.counterfactuals.methods.graft.patch_kernels import (
    BAND,
    BANDS,
    BUNDLE,
    DONOR,
    FIELDS,
    LEVEL,
    LEVELS,
    SHIFT,
    START,
    STOP,
    STRENGTH,
    TAPER,
)
from ifonly.counterfactuals.methods.graft.patches import Patches

_MOST_ADDED = 8  # bundles that are tried in one round; the others wait their turn
_RESIZINGS = np.array(  # the growth in length, whether at the front, and the factor on the strength
    list(product((0, -0.03, 0.03, 0.07, 0.15, 0.3), (0, 1), (0.94, 0.97, 1, 1.02, 1.05, 1.1)))
)


class Steps:
    """`edits` are the neighbours of `edit`. `reach` is a step's share of a patch.

    `turn` counts the rounds, and `order` ranks the bundles.
    """

    def __init__(
        self, patches: Patches, edit: np.ndarray, reach: float, turn: int, order: np.ndarray
    ) -> None:
        self._patches, self._edit, self._reach = patches, edit, reach
        used = np.flatnonzero(edit[:, STOP] > edit[:, START])
        donors = np.arange(len(patches.donors))
        shared = np.concatenate(
            [
                _varied(edit[used], reach),
                self._lent(edit[used], _in_turn(donors, tuning.SHARED_DONORS, turn)),
            ]
        )
        parts = [_placed(edit, shared, used[None])]
        some = _in_turn(used, tuning.VARIED_PATCHES, turn)
        if len(used) > 1:
            dropped = edit[None, some] * (np.arange(FIELDS) != STOP)
            lenders = _in_turn(donors, tuning.OWN_DONORS // len(some), turn)
            own = np.concatenate(
                [dropped, _varied(edit[some], reach), self._lent(edit[some], lenders)]
            )
            parts.append(
                _placed(edit, own.reshape(-1, 1, FIELDS), np.tile(some, len(own))[:, None])
            )
        parts += self._added(used, _in_turn(order[~np.isin(order, used)], _MOST_ADDED, turn))
        parts += self._split(some)
        self.edits = patches.tidy(np.concatenate(parts))

    @staticmethod
    def clash(touched: np.ndarray, taken: np.ndarray) -> np.ndarray:
        """Which steps, as the genes that each touches, cannot be added to one that was taken."""
        return (touched & taken).any(1)

    @staticmethod
    def resized(patches: Patches, edit: np.ndarray) -> np.ndarray:
        """The edit a little longer or shorter at either end, and a little stronger or weaker."""
        used = np.flatnonzero(edit[:, STOP] > edit[:, START])
        growth, front, factor = _RESIZINGS.T[..., None]
        totals = (edit[used, STOP] - edit[used, START]).cumsum()
        added = np.diff(np.ceil(totals * growth), prepend=0)
        options = edit[None, used].repeat(len(_RESIZINGS), 0)
        options[..., START] -= added * front
        options[..., STOP] += added * (1 - front)
        options[..., STRENGTH] *= factor
        return patches.tidy(_placed(edit, options, used[None]))

    def _lent(self, patches: np.ndarray, donors: np.ndarray) -> np.ndarray:
        """The patches from each donor, as it lies and as it is best aligned."""
        shifts = np.c_[np.zeros(len(donors)), self._patches.shifts[donors, 0]]
        lent = patches[None].repeat(shifts.size, 0)
        lent[..., DONOR], lent[..., SHIFT] = donors.repeat(2)[:, None], shifts.reshape(-1, 1)
        return lent

    def _added(self, used: np.ndarray, bundles: np.ndarray) -> Iterator[np.ndarray]:
        """The longest patch copied to each of these bundles, and the shortest moved there."""
        edit = self._edit
        by_length = used[np.argsort(edit[used, STOP] - edit[used, START], kind="stable")]
        for slot, moved in ((by_length[-1], False), (by_length[0], True)):
            copies = edit[None, None, slot].repeat(len(bundles), 0)
            copies[:, 0, BUNDLE] = bundles
            edits = _placed(edit, copies, bundles[:, None])
            edits[:, slot, STOP] *= not moved
            yield edits

    def _split(self, slots: np.ndarray) -> Iterator[np.ndarray]:
        """Each patch with a gap in it, where a slot is spare for its second part."""
        edit, first_spare = self._edit, self._patches.bundles
        spare = first_spare + np.flatnonzero(edit[first_spare:, STOP] <= edit[first_spare:, START])
        for place in (0.3, 0.5, 0.7) if len(spare) else ():
            parts = edit[slots, None].repeat(2, 1)
            length = parts[:, 0, STOP] - parts[:, 0, START]
            cut, gap = parts[:, 0, START] + place * length, length * max(self._reach, 0.2) / 2
            parts[:, 0, STOP], parts[:, 1, START] = cut - gap, cut + gap
            yield _placed(edit, parts, np.c_[slots, np.full(len(slots), spare[0])])


def _varied(patches: np.ndarray, reach: float) -> np.ndarray:
    """Each way to alter (n, FIELDS) patches a little, as (ways, n, FIELDS)."""
    step = np.ceil(reach * (patches[:, STOP] - patches[:, START]))
    ways: list[dict[int, np.ndarray | float]] = [{START: 2 * step}, {STOP: -2 * step}]
    for sign in (1, -1):
        move = sign * step
        ways += [{START: move}, {STOP: move}, {START: move, STOP: move}]
        ways += [{SHIFT: sign * np.ceil(step / 2)}, {SHIFT: sign}]
        ways += [{STRENGTH: sign * reach * patches[:, STRENGTH]}, {TAPER: sign * reach / 2}]
    for field, options in ((BAND, BANDS), (LEVEL, LEVELS)):
        now = patches[:, field]
        ways += [{field: (now + other) % options - now} for other in range(1, options)]
    varied = patches[None].repeat(len(ways), 0)
    for option, way in zip(varied, ways, strict=True):
        for field, change in way.items():
            option[:, field] += change
    return varied


def _placed(edit: np.ndarray, patches: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """A copy of the edit for each row of (n, k, FIELDS) patches, which take these slots."""
    edits = edit[None].repeat(len(patches), 0)
    edits[np.arange(len(edits))[:, None], slots] = patches
    return edits


def _in_turn(items: np.ndarray, count: int, turn: int) -> np.ndarray:
    return np.roll(items, -turn * count)[:count] if len(items) > count else items
