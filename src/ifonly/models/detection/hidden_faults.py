"""Finds the few faults in a history that was called normal, lest they be learnt as normal."""

from typing import NamedTuple

import numpy as np

from ifonly.models.detection.frame import Frame
from ifonly.models.detection.history import History
from ifonly.models.detection.signs import Layout

_FEW = 7  # what a channel does more often than this is its habit, and no fault
_MOST_ROWS = 0.2
_STIRRING = 3.0  # standard deviations, from which a channel is in an episode
_LASTING, _GLITCH = 6.0, 15.0  # the least peak of each kind of fault
_ABOVE_HABIT = {_LASTING: 1.5, _GLITCH: 3.0}
_GAUSSIAN_85 = 1.44  # the size that 85% of Gaussian noise stays within


class Suspect(NamedTuple):
    """The rows `first` to `last`, in which `channel` stood out by `peak` standard deviations."""

    peak: float
    first: int
    last: int
    channel: int


def find_suspects(
    history: History, frame: Frame, layout: Layout, sizes: np.ndarray
) -> list[Suspect]:
    """Stretches that stand far out, in order, from the held-out sizes of all windows' signs."""
    usual = np.quantile(sizes[:: len(sizes) // 4000 + 1], 0.85, axis=0) / _GAUSSIAN_85
    scale = np.maximum(usual * np.where(layout.is_rough, 1.4, 1), layout.least_scale)
    peaks, found = sizes.max(axis=0) / scale, []
    for least, kind in ((_LASTING, ~layout.is_brief), (_GLITCH, layout.is_brief)):
        for channel in np.setdiff1d(layout.channel[kind & (peaks > least)], frame.inputs):
            own = kind & (layout.channel == channel)
            found += _episodes(history, (sizes[:, own] / scale[own]).max(axis=1), channel, least)
    odd, chosen = np.zeros(len(history.rows), bool), []
    for suspect in sorted(found, reverse=True):
        rows = slice(suspect.first, suspect.last + 1)
        if odd.sum() + np.count_nonzero(~odd[rows]) <= _MOST_ROWS * len(odd):
            odd[rows] = True
            chosen.append(suspect)
    return _joined(chosen)


def rows_of(suspects: list[Suspect], count: int) -> np.ndarray:
    odd = np.zeros(count, bool)
    for suspect in suspects:
        odd[suspect.first : suspect.last + 1] = True
    return odd


def _episodes(history: History, size: np.ndarray, channel: int, least: float) -> list[Suspect]:
    length, run = history.stretches.length, history.stretches.run
    stirring = np.flatnonzero(size > (_STIRRING if least == _LASTING else least / 3))
    ends = history.ends[stirring]
    firsts = np.flatnonzero(np.r_[True, (np.diff(ends) > length) | (np.diff(run[ends]) != 0)])
    peaks, lasts = np.maximum.reduceat(size[stirring], firsts), np.r_[firsts[1:], len(ends)] - 1
    if len(peaks) > _FEW:
        limit = max(least, _ABOVE_HABIT[least] * np.sort(peaks)[-_FEW - 1])
    else:
        limit = least
    lead = length - 1 if least == _LASTING else 1
    return [
        Suspect(float(peak), int(ends[first] - lead), int(ends[last]), int(channel))
        for peak, first, last in zip(peaks, firsts, lasts, strict=True)
        if peak > limit
    ]


def _joined(suspects: list[Suspect]) -> list[Suspect]:
    """One for each set that overlaps, under the channel that stood out most."""
    joined: list[Suspect] = []
    for suspect in sorted(suspects, key=lambda suspect: suspect.first):
        if joined and suspect.first <= joined[-1].last:
            earlier = joined.pop()
            last = max(earlier.last, suspect.last)
            suspect = max(earlier, suspect)._replace(first=earlier.first, last=last)
        joined.append(suspect)
    return joined
