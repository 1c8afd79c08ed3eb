"""Learning a monitor and its threshold from the rows of normal running."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ifonly.data.angles import Directions
from ifonly.data.stretches import Stretches
from ifonly.errors import IfonlyError
from ifonly.models.detection.frame import Frame
from ifonly.models.detection.hidden_faults import Suspect, familiar, find_suspects, rows_of
from ifonly.models.detection.history import History
from ifonly.models.detection.monitor import Monitor, held_out_signs, unwrapped
from ifonly.models.detection.predictor import Predictor, fit_predictors
from ifonly.models.detection.roles import wild_rows
from ifonly.models.detection.signs import Layout, spans_for
from ifonly.models.detection.threshold import FalseAlarms, calibrate
from ifonly.progress import Progress

_TRIMMINGS = 2


class Learnt(NamedTuple):
    monitor: Monitor
    threshold: float
    false_alarms: FalseAlarms
    suspects: list[Suspect]


class _Fit(NamedTuple):
    frame: Frame
    predictor: Predictor
    spans: np.ndarray
    layout: Layout
    sizes: np.ndarray  # of the held-out signs of the windows at `History.ends`


def learn(
    stretches: Stretches,
    directions: Directions,
    settings: Sequence[int] | None,
    rate: float,
    progress: Progress,
) -> Learnt:
    """`settings` are positions, or None to find them. `rate` is that of false alarms."""
    stretches = replace(stretches, rows=unwrapped(stretches.rows, directions))
    history, length = History.of(stretches), stretches.length
    stage, fits = "Learning normal running", _TRIMMINGS + 2
    progress(stage, 0, fits)
    wild = wild_rows(history, settings or ())
    fit = trimmed = _fit(history.without(wild), Frame.fit(history.without(wild), settings))
    # A fault that recurs is learnt, and so hides. A fit without all that is doubtful shows it.
    suspects: list[Suspect] = []
    for number in range(_TRIMMINGS):
        progress(stage, number + 1, fits)
        doubtful = find_suspects(history, fit.frame, fit.layout, trimmed.sizes, doubtful=True)
        if not doubtful:
            break
        trimmed = _fit(history.without(wild | rows_of(doubtful, len(wild))), fit.frame)
        if not (suspects := find_suspects(history, fit.frame, fit.layout, trimmed.sizes)):
            break
    del trimmed
    history = history.without(rows_of(suspects, len(wild)))
    if suspects or wild.any():
        fit = _fit(history, Frame.fit(history, settings))
    tested = history.clean & familiar(history, fit.frame)
    ends, sizes = history.ends[tested], fit.sizes[tested]
    if len(np.unique(history.fold[ends])) < 3:
        raise IfonlyError(
            f"Too few windows of {length} are left to set a threshold on. Give more normal "
            "running, or a shorter --length."
        )
    fold = history.fold[ends]
    scale, divisors, threshold, test = calibrate(fit.layout, sizes, fold, ends, length, rate)
    progress(stage, fits, fits)
    monitor = Monitor(fit.frame, fit.predictor, fit.spans, scale, divisors, directions.table)
    return Learnt(monitor, threshold, test, suspects)


def _fit(history: History, frame: Frame) -> _Fit:
    predictors = fit_predictors(history, frame)
    spans = spans_for(history.stretches.length - predictors[-1].memory, len(history.rows))
    layout = Layout.of(frame, spans, len(history.rows))
    sizes = layout.sizes(held_out_signs(history, frame, predictors, spans))
    return _Fit(frame, predictors[-1], spans, layout, sizes)
