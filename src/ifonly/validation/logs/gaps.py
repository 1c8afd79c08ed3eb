"""What a log leaves unscored, and whether that hides how its model does now."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data.clock import show_time
from ifonly.text import counted, joined, percent
from ifonly.validation.findings import Finding
from ifonly.validation.logs.columns import is_cross_validation
from ifonly.validation.logs.log import Log, mask_rows
from ifonly.validation.logs.report import WholeLogGap
from ifonly.validation.logs.rivals import OWN_MEAN, POOLED_MEAN
from ifonly.validation.logs.scoring import Scoring

LATELY = 30  # times
NOTABLE_BLANKS = 0.25  # of the rows


def gaps_in(scoring: Scoring) -> tuple[list[str], list[Finding]]:
    """Notes on the rows that were not scored, and findings where they hide the present."""
    log, model, track = scoring.log, scoring.model, scoring.track
    notes, findings = [], list[Finding]()
    said, known = ~np.isnan(model.predicted), ~np.isnan(scoring.task.actual)
    if (pending := said & ~known).any():
        notes.append(
            f"The outcome of {counted(pending.sum(), 'prediction')} is not known, so they are not "
            f"scored. The latest known outcome is for {show_time(track.times[-1])}."
        )
        findings += _stale(scoring, pending)
    unpredicted = list(_silence(scoring, said))
    if (unsaid := ~said & (log.moments >= track.ticks[0])).any():
        notes.append(f"{model.name} is blank in {counted(unsaid.sum(), 'row')} since its first.")
        unpredicted = unpredicted or list(_more_blanks(scoring, said, known))
    alone = np.isnan(scoring.task.naive.loss[scoring.rows]).mean()
    if alone > 0.05 or scoring.task.naive.name in (OWN_MEAN, POOLED_MEAN):
        notes.append(
            f"The log holds no earlier {log.keys.target} for "
            f"{percent(alone) if alone else 'most'} of the predictions, so "
            f"{'the skill leaves those out' if alone else 'the rival is a mean'}. "
            "Give the history with --actuals."
        )
    if scoring.by_series:
        notes.append(
            "The log spans few forecasts, so the intervals are over its series and hold for these "
            "dates only."
        )
    return notes, findings + unpredicted


def _stale(scoring: Scoring, pending: np.ndarray) -> Iterator[Finding]:
    log, track, alarms = scoring.log, scoring.track, scoring.task.alarms
    allowed = max(log.horizon, alarms.span if alarms else 0)
    waiting = log.moments[pending].max() - track.ticks[-1]
    short, long = sorted((max(0.1 * len(track), 3), LATELY))
    if waiting > allowed + short:
        yield WholeLogGap(
            "stale",
            "bad" if waiting > allowed + long else "caution",
            f"No outcome is known after {show_time(track.times[-1])}, though predictions go on for "
            f"{counted(waiting, log.step_name)}: this audit says nothing of those.",
            f"Check the feed of {log.keys.target}. If outcomes take that long, give --horizon.",
        )
    elif len(log.ids) > 1:
        unscored = pd.Series(log.moments[pending]).groupby(log.units[pending]).agg(["min", "max"])
        last = np.searchsorted(scoring.units, unscored.index, "right") - 1
        has_any = scoring.units[last] == unscored.index
        since = np.where(has_any, log.moments[scoring.rows][last], unscored["min"])
        if len(late := np.flatnonzero(unscored["max"] - since > allowed + long)):
            yield Finding(
                "stale",
                "caution",
                f"No outcome is known for {_dated(log, unscored.index[late], since[late])}, though "
                "predictions go on: this audit says nothing of those.",
                f"Check the feed of {log.keys.target}.",
            )


def _dated(log: Log, units: Any, moments: np.ndarray) -> str:
    """Such as "store 007 since 2024-05-01"."""
    pairs = zip(log.ids[units], log.times[moments], strict=True)
    return joined((f"{log.keys.unit} {name} since {show_time(at)}" for name, at in pairs), most=5)


def _silence(scoring: Scoring, said: np.ndarray) -> Iterator[Finding]:
    """Outcomes, in the log or the actuals, that go on after the last prediction of their series."""
    log, rows = scoring.log, mask_rows(said)
    places, moments = log.places[rows], log.moments[rows]
    edges = places.searchsorted(np.arange(len(log.ids) + 1) * log.stride)
    units = np.flatnonzero(np.diff(edges))
    firsts, lasts = edges[units], edges[units + 1] - 1
    ends = log.known_places.searchsorted((units + 1) * log.stride)
    waits = np.r_[-1, log.known_places][ends] - places[lasts]
    silent = [
        at
        for at in np.flatnonzero(waits > 2)
        if waits[at] > 2 * _usual_pause(places[firsts[at] : lasts[at] + 1])
    ]
    if not silent:
        return
    stopped, target = moments[lasts], log.keys.target
    if is_whole := np.isin(np.flatnonzero(stopped == stopped.max()), silent).all():
        wait = counted(waits[stopped.argmax()], log.step_name)
        since = show_time(log.times[stopped.max()])
        evidence = f"It has predicted nothing since {since}, though {target} goes on for {wait}."
    else:
        dated = _dated(log, units[silent], stopped[silent])
        evidence = f"It has predicted nothing for {dated}, though {target} goes on."
    is_backtest = said.all() and is_cross_validation(log.table)  # which may well end early
    yield (WholeLogGap if is_whole else Finding)(
        "unpredicted", "caution" if is_backtest else "bad", evidence, "Check that it still runs."
    )


def _usual_pause(places: np.ndarray) -> int:
    """The second longest, so that one outage does not excuse the next."""
    return int(np.sort(np.r_[1, 1, np.diff(places)])[-2])


def _more_blanks(scoring: Scoring, said: np.ndarray, known: np.ndarray) -> Iterator[Finding]:
    log = scoring.log
    asked = known & (log.moments >= scoring.track.ticks[0])
    moments, blank = log.moments[asked], ~said[asked]
    distinct = np.flatnonzero(np.bincount(moments))
    if len(distinct) < 2:
        return
    start = distinct[-min(LATELY, len(distinct) // 2)]
    lately, before = blank[moments >= start].mean(), blank[moments < start].mean()
    if lately > before + NOTABLE_BLANKS:
        yield Finding(
            "unpredicted",
            "bad" if lately > 0.5 else "caution",
            f"It is blank in {percent(lately)} of the rows since {show_time(log.times[start])}, "
            f"against {percent(before)} before.",
            "Find why it gives no answer there. The scores are of the other rows only.",
        )
