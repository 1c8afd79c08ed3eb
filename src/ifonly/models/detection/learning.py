"""Learning a monitor and its threshold from the rows of normal running."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ifonly.data.stretches import Stretches
from ifonly.errors import IfonlyError
from ifonly.models.detection.frame import Frame
from ifonly.models.detection.hidden_faults import Suspect, find_suspects, rows_of
from ifonly.models.detection.history import History
from ifonly.models.detection.monitor import Monitor, held_out_signs
from ifonly.models.detection.predictor import fit_predictors
from ifonly.models.detection.roles import wild_rows
from ifonly.models.detection.signs import Layout, spans_for
from ifonly.models.detection.threshold import FalseAlarms, calibrate
from ifonly.progress import Progress

_ROUNDS = 3  # of fitting and setting faults aside
_SETTLED = 0.2  # of the rows set aside may differ between rounds


class Learnt(NamedTuple):
    monitor: Monitor
    threshold: float
    false_alarms: FalseAlarms
    suspects: list[Suspect]


def learn(
    stretches: Stretches, settings: Sequence[int] | None, rate: float, progress: Progress
) -> Learnt:
    """`settings` are positions, or None to find them. `rate` is that of false alarms."""
    history = History.of(stretches)
    odd, length = wild_rows(history), stretches.length
    suspects: list[Suspect] = []
    for number in range(_ROUNDS):
        progress("Learning normal running", number, _ROUNDS)
        history = history.without(odd)
        frame = Frame.fit(history, settings)
        predictors = fit_predictors(history, frame)
        spans = spans_for(length - predictors[-1].memory, len(history.rows))
        layout = Layout.of(frame, spans)
        sizes = layout.sizes(held_out_signs(history, frame, predictors, spans))
        if number == _ROUNDS - 1:
            break
        suspects = find_suspects(history, frame, layout, sizes)
        earlier, odd = odd, rows_of(suspects, len(odd))
        if np.count_nonzero(odd != earlier) <= number * _SETTLED * odd.sum():
            break
    history = history.without(odd)
    ends = history.ends[history.clean]
    if len(np.unique(history.fold[ends])) < 3:
        raise IfonlyError(
            f"Too few windows of {length} are left to set a threshold on. Give more normal "
            "running, or a shorter --length."
        )
    sizes = sizes[history.clean]
    scale, threshold, test = calibrate(layout, sizes, history.fold[ends], ends, length, rate)
    progress("Learning normal running", _ROUNDS, _ROUNDS)
    return Learnt(Monitor(frame, predictors[-1], spans, scale), threshold, test, suspects)
