"""The breaks of a log, and the state that its model is in at the end."""

from typing import Any

import numpy as np
from scipy.stats import binom, hypergeom

from ifonly.validation import breaks
from ifonly.validation.alarms import Alarms, count_calls
from ifonly.validation.logs.scoring import Scoring
from ifonly.validation.present import Present, State, present_state, state_from
from ifonly.validation.reasons import Circumstances, Readings
from ifonly.validation.report import stated

BY_CHANCE = 0.002  # the best of many dates is tested


def trace(scoring: Scoring, inputs: list[Any], notes: list[str]) -> dict[str, Any]:
    """A report's figures over time."""
    track, alarms = scoring.track, scoring.task.alarms
    bias = "error" if "error" in track.sums else None
    over_time = track.over_time(**stated(bias=bias, coverage=scoring.interval and "held"))
    sized = breaks.merged(track, breaks.size_cuts(track), breaks.skill_cuts(track))
    cuts = sized if alarms else breaks.with_bias(track, sized)
    sensitivity: breaks.Sensitivity | None = breaks.sensitivity(track)
    if alarms is None:
        present, place = present_state(track, cuts, over_time, noise_counts=scoring.has_numbers)
    elif _counts_age(scoring):
        notes.append("All units start together and run to failure, so time tells only their age.")
        cuts, (present, place), sensitivity = [], present_state(track, []), None
    else:
        cuts = [cut for cut in cuts if _has_more_false_calls(scoring, cut.place, alarms.span)]
        present, place = _alarm_state(scoring, alarms, cuts)
    kinds = {cut.place: cut.kind for cut in cuts}
    if present.has_declined:
        kinds.setdefault(place, "spread")
    dated = [(track.ticks[at], track.times[at], kinds[at]) for at in sorted(kinds)]
    return {
        "over_time": over_time,
        "present": present,
        "breaks": breaks.described(track, dated, _circumstances(scoring, inputs)) if dated else [],
        "sensitivity": sensitivity,
    }


def _counts_age(scoring: Scoring) -> bool:
    firsts = np.flatnonzero(np.diff(scoring.units, prepend=-1))
    starts = scoring.log.moments[scoring.rows][firsts]
    ends_due = scoring.actual[np.r_[firsts[1:], 0] - 1]
    return len(firsts) > 2 and not np.ptp(starts) and ends_due.mean() >= 0.5


def _has_more_false_calls(scoring: Scoring, place: int, span: int) -> bool:
    """Rows show a break in the false alarms only, as those of one missed failure are all alike."""
    log, rows, calm = scoring.log, scoring.rows, scoring.actual == 0
    wrong, later = scoring.model.size[rows] > 0.5, log.moments[rows] >= scoring.track.ticks[place]
    if not (calm & ~later).any():
        return False
    raised = (log.places[rows][calm & wrong & side] for side in (~later, later))
    earlier, since = (count_calls(places, np.zeros(len(places), bool), span) for places in raised)
    if binom.sf(since - 1, earlier + since, later[calm].mean()) > BY_CHANCE / 4:
        return False
    halfway = scoring.track.ticks[(place + len(scoring.track)) // 2]
    lately = wrong[calm & (log.moments[rows] >= halfway)]  # or a burst that is over would do
    return bool(lately.sum() > 2 * len(lately) * wrong[calm & ~later].mean())


def _alarm_state(scoring: Scoring, alarms: Alarms, cuts: list[breaks.Cut]) -> tuple[Present, int]:
    """Stopped if the latest failures are missed more than chance allows; else by false calls."""
    track, events = scoring.track, alarms.by_event.sort_values("time", kind="stable")
    caught, later = events["caught"].to_numpy()[::-1].cumsum(), np.arange(1, len(events) + 1)
    if len(events):
        tried = np.unique(np.geomspace(1, len(events), 200).astype(int)) - 1
        chances = hypergeom.logcdf(caught[tried], len(events), caught[-1], later[tried])
        last = tried[chances.argmin()]
        if chances.min() < np.log(BY_CHANCE):
            share = caught[last] / later[last]
            earlier = (caught[-1] - caught[last]) / (len(events) - later[last])
            first = track.times.searchsorted(events["time"].iloc[-later[last]])
            place = max(int(first) - alarms.span, 1)
            if share < 0.9 * earlier:
                state: State = "stopped" if share < earlier / 2 else "worse"
                return state_from(track, state, place), place
    present, place = present_state(track, cuts, noise_counts=False)
    if present.state == "stopped" and present.skill.value > present.before.value / 2:
        present = state_from(track, "worse", place)  # false alarms that double may still be few
    return present, place


def _circumstances(scoring: Scoring, inputs: list[Any]) -> Circumstances:
    log, model, actual = scoring.log, scoring.model, scoring.task.actual
    # Of several predictions for one time, the nearest stands for all.
    rows: Any = (
        slice(None) if isinstance(log.horizons, int) else np.diff(log.places, prepend=-1) != 0
    )
    features = {str(name): log.numbers(name)[rows] for name in inputs}
    target, ticks, units = str(log.keys.target), log.moments[rows], log.units[rows]
    feeds, last = dict(features), scoring.track.ticks[-1]
    if scoring.has_numbers:
        feeds |= {target: actual[rows], model.name: model.predicted[rows]}
    elif model.error is not None:  # probabilities; alarms may rightly stay off for long
        feeds[model.name] = model.predicted[rows]
    errors = model.error
    if errors is None:
        errors = model.predicted - actual if scoring.has_numbers else model.size
    return Circumstances(
        target,
        Readings(feeds, np.where(ticks > last, -2, ticks), units),
        Readings(features, ticks, units),
        actual[rows],
        errors[rows],
        outputs=(model.name,),
        has_slopes=scoring.has_numbers or model.error is not None,
    )
