"""A classifier's verdicts on windows, as alarms before failures."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data.windows import Windows
from ifonly.models.lives import steps_until
from ifonly.validation.alarms import AlarmRecord, Alarms, Costs, judge_alarms
from ifonly.validation.checks import step_name
from ifonly.validation.thresholds import round_between


def judge_windows(
    windows: Windows,
    table: pd.DataFrame,
    sound: int,
    scores: Any,
    steps_left: np.ndarray | None,
    fails_within: int | None,
    costs: Costs | None,
) -> Alarms:
    """`table` has the verdicts, which turn on `scores`. `sound` is the healthy class."""
    units, ids = pd.factorize(table.get("unit", pd.Series(0, table.index)), sort=True)
    ends: Any = windows.ends
    if steps_left is None:
        steps_left = steps_until(windows, np.full(len(ends), ends.max()))
    steps = -steps_left
    stride = 2 * (np.abs(steps).max() + (fails_within or 0) + 1)
    order = np.lexsort((steps, units))
    units, due = units[order], (table["actual"] != sound).to_numpy(float)[order]
    record = AlarmRecord.of(units * stride + steps[order], units, due, None)
    if fails_within is not None:
        failures = np.ceil(record.failures / stride) * stride
        span = max(fails_within, 1)
        record = replace(record, failures=failures, span=span, early=span)
    else:  # windows that overlap are one call, however short the faults are
        record = replace(record, span=max(record.span, windows.length))
    raised = (table["predicted"] != sound).to_numpy()[order]
    scores = np.asarray(raised if scores is None else np.asarray(scores)[order], float)
    quiet, loud = scores[~raised].max(initial=scores.min() - 1), scores[raised].min(initial=np.inf)
    # With several kinds of fault, no one probability parts the verdicts.
    threshold = round_between(quiet, loud) if quiet < loud and not quiet <= 0.5 < loud else 0.5
    times = pd.Index(table["time"])[order]
    step = step_name(windows.clock, windows.time_name)
    return judge_alarms(record, scores, threshold, costs, windows.clock, step, times, pd.Index(ids))
