"""A bounded sample of very many windows, in which rare classes and verdicts survive."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from ifonly.data.windows import Windows
from ifonly.models.outputs import Answers

WHOLE_SAMPLES = 2**26  # windows × channels × steps, up to which nothing is left out
_SURVEY_SAMPLES = 2**23
_FEWEST_KEPT = 256  # windows, however large each is
_RARE_SHARE = 0.4  # of a sample, divided among the strata as the least that each one keeps
_TAIL = 0.02  # of a model's numbers at either end, which count as rare


class Survey(NamedTuple):
    """Real windows with a model's answers, and their positions among all that were given."""

    windows: Windows
    answers: Answers
    positions: np.ndarray


def is_small(windows: Windows) -> bool:
    """Whether all of `windows` can be held and learnt from at once."""
    few = len(windows) <= 2 * _FEWEST_KEPT  # so that no survey is thinned again
    return few or np.prod(windows.shape, dtype=float) <= WHOLE_SAMPLES


def room_for(windows: Windows, samples: int) -> int:
    """How many such windows to keep, for about so many samples."""
    return max(samples // (windows.shape[1] * windows.length), _FEWEST_KEPT)


def stratified(strata: np.ndarray, size: int) -> np.ndarray:
    """About `size` positions, evenly spaced within each stratum. Rare ones keep more than most."""
    kept, names = [], np.unique(strata)
    for name in names:
        members = np.flatnonzero(strata == name)
        share = max(len(members) / len(strata), _RARE_SHARE / len(names))
        kept.append(_spread(members, int(np.ceil(share * size))))
    return np.sort(np.concatenate(kept))


def survey(windows: Windows, ask: Callable[[Windows], Answers]) -> Survey:
    """Ask about windows that lie side by side, then about more around those with rare answers."""
    if is_small(windows):
        return Survey(windows, ask(windows), np.arange(len(windows)))
    gap = _windows_per_length(windows)
    scanned = np.union1d(np.arange(len(windows) - 1, -1, -gap), _last_of_each_unit(windows))
    answers = ask(windows[scanned])
    size, strata = min(room_for(windows, _SURVEY_SAMPLES), len(scanned)), _strata(answers)
    kept = stratified(strata, size)
    positions, answers = scanned[kept], answers[kept]
    if len(more := _around_the_rare(scanned, strata, size, gap)):
        positions, answers = np.r_[positions, more], answers.followed_by(ask(windows[more]))
    order = np.argsort(positions)
    return Survey(windows[positions[order]], answers[order], positions[order])


def _around_the_rare(scanned: np.ndarray, strata: np.ndarray, size: int, gap: int) -> np.ndarray:
    """Unscanned neighbours of each stratum that has fewer members than it should keep."""
    names, counts = np.unique(strata, return_counts=True)
    least, found = int(_RARE_SHARE * size / len(names)), [scanned[:0]]
    for name, count in zip(names[counts < least], counts[counts < least], strict=True):
        near = scanned[strata == name, None] + np.arange(-(gap // 2), gap // 2 + 1)
        found.append(_spread(np.setdiff1d(near.clip(0, scanned[-1]), scanned), least - count))
    return np.unique(np.concatenate(found))


def _strata(answers: Answers) -> np.ndarray:
    """The verdicts or, where they tell nothing, the low end, middle and high end of the numbers."""
    if answers.verdicts is not None and (answers.values is None or np.ptp(answers.verdicts)):
        return answers.verdicts
    assert answers.values is not None
    numbers = answers.values[:, -1]
    low, high = np.quantile(numbers, [_TAIL, 1 - _TAIL], method="nearest")
    return (numbers >= low).astype(int) + (numbers > high)


def _windows_per_length(windows: Windows) -> int:
    """How many places apart two windows must be to share no more than a sample."""
    starts, ends = windows.starts, windows.ends
    if starts is None or ends is None or not (onward := ends[1:] > ends[:-1]).any():
        return 1
    stride = np.median(np.diff(ends)[onward]) / np.median(ends - starts) * (windows.length - 1)
    return max(int(windows.length / max(round(stride), 1)), 1)


def _last_of_each_unit(windows: Windows) -> np.ndarray:
    """A unit may be shorter than the scan's gap, and its end is where it fails."""
    if windows.unit_ids is None:
        return np.array([len(windows) - 1])
    return np.flatnonzero(~pd.Series(windows.unit_ids).duplicated(keep="last"))


def _spread(items: np.ndarray, count: int) -> np.ndarray:
    return items[np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)]
