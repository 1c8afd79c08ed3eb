"""Finds the few faults in a history that was called normal, lest they be learnt as normal."""

from typing import NamedTuple

import numpy as np

from ifonly.models.detection.frame import Frame
from ifonly.models.detection.history import History
from ifonly.models.detection.signs import BRIEF, ROUGHNESS, Layout
from ifonly.numerics.thinning import thinned

_FEW = 7  # what a channel does more often than this is its habit, and no fault
_SEVERAL_UNITS = 3
_MOST_ROWS = 0.2
_FAMILIAR_ROWS = 30
_USUAL_HABIT = 3.5  # standard deviations, which noise reaches that often
_GAUSSIAN_85 = 1.44  # the size that 85% of Gaussian noise stays within


class _Kind(NamedTuple):
    """A kind of episode. Sizes are in standard deviations."""

    is_brief: bool
    stirring: float  # from which a channel is in an episode
    least: float  # for its peak
    above_habit: float  # how much that rises for each by which the channel's habit is unusual


_FAULTS = _Kind(False, 3, 6, 4), _Kind(True, 3, 15, 4)
_DOUBTS = _Kind(False, 2, 3.5, 1), _Kind(True, 5, 6, 1)


class Suspect(NamedTuple):
    """The rows `first` to `last`, in which `channel` stood out by `peak` standard deviations."""

    peak: float
    first: int
    last: int
    channel: int


def find_suspects(
    history: History, frame: Frame, layout: Layout, sizes: np.ndarray, doubtful: bool = False
) -> list[Suspect]:
    """Stretches that stand far out, in order, from the held-out sizes of all windows' signs.

    With `doubtful`, also those that stand out only a little.
    """
    usual = np.quantile(thinned(sizes, 4000), 0.85, axis=0) / _GAUSSIAN_85
    scale = np.maximum(usual * np.where(layout.family == ROUGHNESS, 1.4, 1), layout.least_scale)
    peaks, found = sizes.max(axis=0) / scale, []
    telling = _settled(history, frame) & familiar(history, frame)
    for kind in _DOUBTS if doubtful else _FAULTS:
        signs = (layout.family == BRIEF) == kind.is_brief
        for channel in np.setdiff1d(layout.channel[signs & (peaks > kind.least)], frame.inputs):
            own = signs & (layout.channel == channel)
            size = (sizes[:, own] / scale[own]).max(axis=1)
            found += _episodes(history, size, telling, channel, kind)
    odd, chosen, room = np.zeros(len(history.rows), bool), [], _MOST_ROWS * len(history.rows)
    for suspect in sorted(found, reverse=True):
        rows = slice(suspect.first, suspect.last + 1)
        if (new := np.count_nonzero(~odd[rows])) <= room:
            odd[rows], room = True, room - new
            chosen.append(suspect)
    return _joined(chosen)


def rows_of(suspects: list[Suspect], count: int) -> np.ndarray:
    odd = np.zeros(count, bool)
    for suspect in suspects:
        odd[suspect.first : suspect.last + 1] = True
    return odd


def familiar(history: History, frame: Frame) -> np.ndarray:
    """The windows in a regime that other folds show too, so that a held-out fit can judge them."""
    regime, fold = frame.states(history.rows)[0], history.fold
    seen = np.zeros((len(frame.regimes), len(history.folds)), int)
    np.add.at(seen, (regime, fold), 1)
    elsewhere = seen.sum(axis=1, keepdims=True) - seen
    known = elsewhere[regime[history.ends], fold[history.ends]] >= _FAMILIAR_ROWS
    return known if known.mean() > 0.5 else np.ones_like(known)


def _settled(history: History, frame: Frame) -> np.ndarray:
    """The windows without a switch. What follows one is a start-up, however seldom it is seen.

    Where most windows hold one, the fit knows them well, and all count.
    """
    switches = np.cumsum(frame.states(history.rows)[1])
    earlier = (history.ends - history.stretches.length * 3 // 2).clip(0)
    settled = switches[history.ends] == switches[earlier]
    return settled if settled.mean() > 0.3 else np.ones_like(settled)


def _episodes(
    history: History, size: np.ndarray, telling: np.ndarray, channel: int, kind: _Kind
) -> list[Suspect]:
    """Those whose peak, among the `telling` windows, is beyond the channel's habit."""
    length, run = history.stretches.length, history.stretches.run
    stirring = np.flatnonzero(size > kind.stirring)
    ends = history.ends[stirring]
    firsts = np.flatnonzero(np.r_[True, (np.diff(ends) > length) | (np.diff(run[ends]) != 0)])
    peaks = np.maximum.reduceat((size * telling)[stirring], firsts)
    lasts = np.r_[firsts[1:], len(ends)] - 1
    habit = np.sort(peaks)[-_FEW - 1] if len(peaks) > _FEW else 0
    # What several units show from their first row is how such units are built.
    unit, first_window = history.stretches.unit[history.ends], stirring[firsts]
    inborn = np.sort(peaks[(first_window == 0) | (unit[first_window] != unit[first_window - 1])])
    if len(inborn) >= _SEVERAL_UNITS and not kind.is_brief:
        habit = max(habit, inborn[-_SEVERAL_UNITS])
    limit = kind.least + kind.above_habit * max(habit - _USUAL_HABIT, 0)
    lead = 1 if kind.is_brief else length - 1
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
