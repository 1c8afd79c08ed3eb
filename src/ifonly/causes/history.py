"""The rows of a reference that show normal running, as many as are worth learning from."""

import numpy as np

from ifonly.data.stretches import Stretches
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, listing
from ifonly.models.model import Model
from ifonly.progress import Progress

_READINGS, _FEWEST_ROWS = 3_000_000, 10_000
_BLOCK = 2000  # rows that stay together when a long record is thinned


def normal_history(model: Model, windows: Windows, progress: Progress) -> Stretches:
    """Evenly spread blocks of the reference, without the stretches that raise an alarm."""
    whole, length = Stretches.of(windows), windows.length
    count = len(whole.rows)
    share = max(_READINGS / len(windows.channels), _FEWEST_ROWS) / count
    block = whole.ends // max(_BLOCK, 8 * length)
    sampled = np.flatnonzero(np.ceil((block + 1) * share) > np.ceil(block * share))
    sampled = sampled[np.argsort(whole.ends[sampled])]
    # The last window in each half a length is enough to cover every row.
    marks = np.c_[whole.run, whole.age // max(length // 2, 1)][whole.ends[sampled]]
    asked = sampled[np.r_[np.diff(marks, axis=0).any(1), True]]
    asked = np.union1d(asked, sampled[whole.age[whole.ends[sampled]] == length - 1])
    verdicts = np.asarray(model(windows[asked], progress).verdicts)
    if not (healthy := verdicts == healthy_position(model)).any():
        raise IfonlyError(
            "The model raises an alarm all through the reference, so there is no normal running "
            "to learn the plant from. Give a reference from a time when all was well."
        )

    def covered(which: np.ndarray) -> np.ndarray:
        after = whole.ends[which] + 1
        begun, over = (np.bincount(rows, minlength=count + 1) for rows in (after - length, after))
        return (begun - over).cumsum()[:-1] > 0

    kept = covered(asked[healthy])
    # An alarm says that something in its window is odd, not what. Where alarms are
    # frequent, dropping all of each would leave too little.
    if (strict := kept & ~covered(asked[~healthy])).sum() >= 0.7 * kept.sum():
        kept = strict
    at = np.flatnonzero(kept)
    run = np.cumsum((np.diff(at, prepend=-2) > 1) | (np.diff(whole.run[at], prepend=-1) > 0)) - 1
    return Stretches(whole.rows[at], run, whole.unit[at], at[:0], length)


def healthy_position(model: Model) -> int:
    if not model.has_classes:
        raise IfonlyError(
            f"{model.name} gives numbers, so it raises no alarm to diagnose. Wrap it as "
            "ifonly.Detector(score, threshold), or give --threshold."
        )
    if model.healthy is None:
        raise IfonlyError(
            f"Nothing tells which of the classes {listing(model.classes)} is healthy. "
            "Name it with --healthy (healthy= in Python)."
        )
    return model.position(model.healthy)
