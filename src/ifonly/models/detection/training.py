"""From windows of normal running to a detector with its card."""

import numbers
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data.clock import show_time
from ifonly.data.locating import read_time, read_until
from ifonly.data.overlap import FEWEST_GROUPS
from ifonly.data.stretches import Stretches
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, listing, match_name
from ifonly.models.detection.card import DetectorCard, SetAside
from ifonly.models.detection.hidden_faults import Suspect
from ifonly.models.detection.learning import learn
from ifonly.models.detection.trained import TrainedDetector
from ifonly.models.signature import Signature, settings_among
from ifonly.models.targets import clocks, normal_among, plain
from ifonly.progress import Progress
from ifonly.text import counted

USUAL_FALSE_ALARMS = 0.002
MOST_CHANNELS = 2000
_MOST_FALSE_ALARMS = 0.2
_FEWEST_ROWS, _FEWEST_LENGTHS = 60, 3


def train_detector(
    windows: Windows,
    *,
    false_alarms: float | None,
    since: object,
    until: object,
    settings: Sequence[str] | None,
    healthy: Any,
    progress: Progress,
) -> TrainedDetector:
    """`train` with `normal=True`."""
    rate = _checked_rate(false_alarms)
    windows = _healthy(_within(windows.measured(), since, until), healthy)
    named = windows.settings or None if settings is None else settings_among(windows, settings)
    ignored = {name: why for name, why in clocks(windows).items() if name not in (named or ())}
    read = [name for name in windows.channels if name not in ignored]
    if not 0 < len(read) <= MOST_CHANNELS:
        raise IfonlyError(
            f"There are {counted(len(read), 'channel')} that do not count time, and a detector "
            f"takes 1 to {MOST_CHANNELS:,}. Choose some with --channels."
        )
    stretches = Stretches.of(taken := windows.with_channels(read))
    if len(stretches.rows) < (fewest := max(_FEWEST_ROWS, _FEWEST_LENGTHS * windows.length)):
        raise IfonlyError(
            f"There are {len(stretches.rows):,} rows of normal running, and windows of "
            f"{windows.length} need at least {fewest:,}. Give more, or a shorter --length."
        )
    stated = None if named is None else [read.index(name) for name in named]
    monitor, threshold, test, suspects = learn(
        stretches, taken.directions(), stated, rate, progress
    )

    def names(positions: np.ndarray) -> tuple[str, ...]:
        return tuple(read[i] for i in positions)

    frame, starts, ends = monitor.frame, windows.starts, windows.ends
    varying = np.r_[frame.sensors, frame.inputs, frame.regimes.settings]
    period = None
    if starts is not None and ends is not None:
        period = show_time(starts.min()), show_time(ends.max())
    card = DetectorCard(
        **vars(replace(Signature.of(windows), settings=names(frame.regimes.settings))),
        ignored=ignored,
        regimes=len(frame.regimes),
        switches=names(frame.switches),
        constants=names(np.setdiff1d(np.arange(len(read)), varying)),
        wandering=names(np.sort(frame.wandering)),
        tied={
            name: names(frame.wandering[ties != 0])
            for name, ties in zip(read, frame.ties.T, strict=True)
            if ties.any()
        },
        rows=len(stretches.rows),
        units=1 if windows.unit_ids is None else len(pd.unique(windows.unit_ids)),
        period=period,
        set_aside=tuple(_set_aside(suspect, windows, stretches, read) for suspect in suspects),
        split="unit" if stretches.unit.max() + 1 >= FEWEST_GROUPS else "time",
        threshold=threshold,
        false_alarms=test,
    )
    return TrainedDetector(card, monitor)


def _checked_rate(rate: Any) -> float:
    if rate is None:
        return USUAL_FALSE_ALARMS
    if not isinstance(rate, numbers.Real) or not 0 < float(rate) <= _MOST_FALSE_ALARMS:
        raise IfonlyError(
            f"The false-alarm rate is {rate!r}. Give the share of normal windows that may raise "
            f"an alarm, above 0 and up to {_MOST_FALSE_ALARMS}: 0.001 is one in a thousand."
        )
    return float(rate)


def _within(windows: Windows, since: object, until: object) -> Windows:
    """The windows that lie wholly in the period."""
    if since is None and until is None:
        return windows
    starts, ends = windows.starts, windows.ends
    if starts is None or ends is None:
        raise IfonlyError("These windows have no times, so leave out --since and --until.")
    inside = np.ones(len(windows), bool)
    if since is not None:
        inside &= starts >= read_time(since, ends, windows.time_name)
    if until is not None:
        inside &= ends <= read_until(until, ends, windows.time_name)
    if not inside.any():
        raise IfonlyError(
            f"No window of {windows.length} lies in that period. The data runs from "
            f"{show_time(starts.min())} to {show_time(ends.max())}: widen --since and --until."
        )
    return windows[inside]


def _healthy(windows: Windows, named: Any) -> Windows:
    """Of labelled windows, those that hold no row at which a window of another class ends."""
    if windows.labels is None:
        if named is not None:
            raise IfonlyError("There are no labels, so no class is healthy. Add --label.")
        return windows
    codes, distinct = pd.factorize(plain(windows.labels), sort=True)
    classes = distinct.tolist()
    if named is None and (named := normal_among(classes)) is None:
        raise IfonlyError(f"Say with --healthy which of {listing(classes)} is normal running.")
    sound = codes == match_name(named, classes, "healthy class")
    ends = Stretches.of(windows).ends
    faulty = np.sort(ends[~sound])
    sound &= np.searchsorted(faulty, ends) == np.searchsorted(faulty, ends - windows.length + 1)
    if not sound.any():
        raise IfonlyError(f"No window is {named!r} throughout. Give a shorter --length.")
    return windows[sound]


def _set_aside(
    suspect: Suspect, windows: Windows, stretches: Stretches, read: list[str]
) -> SetAside:
    def place(row: int) -> tuple[Windows, str]:
        later = np.flatnonzero(stretches.ends >= row)
        position = later[stretches.ends[later].argmin()]
        window = windows[position]
        if window.times is None:
            return window, f"window {position}"
        return window, show_time(window.times[0, row - stretches.ends[position] - 1])

    (window, start), (_, end) = place(suspect.first), place(suspect.last)
    unit = None if window.unit_ids is None else str(window.unit_ids[0])
    return SetAside(unit, start, end, suspect.last - suspect.first + 1, read[suspect.channel])
