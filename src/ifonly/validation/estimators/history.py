"""The breaks of a backtest, and the state that its model is in at the end."""

from typing import Any

import numpy as np
import pandas as pd

from ifonly.validation.breaks import Cut, described, merged, sensitivity, size_cuts, skill_cuts
from ifonly.validation.estimators.design import Design
from ifonly.validation.estimators.relations import relation_cuts
from ifonly.validation.estimators.scores import OutOfSample
from ifonly.validation.present import present_state, state_from
from ifonly.validation.reasons import Circumstances, Readings
from ifonly.validation.shifts import STEP_PRICE
from ifonly.validation.track import Track

SPREAD_PRICE = STEP_PRICE + 2.5  # this search shares its false alarms with that for relations


def trace(tested: OutOfSample, features: np.ndarray) -> dict[str, Any]:
    """A report's figures over time. `features` are those of all the design's rows.

    The model's own errors also change at each refit, so they add only the start of a decline.
    """
    design = tested.design
    track = _track(design, tested.rows, tested.errors, tested.naive_errors)
    dated, searched = _series_breaks(design, features)
    places = np.searchsorted(track.ticks, list(dated)).tolist()
    known = [Cut(at, kind) for at, (_, kind) in zip(places, dated.values(), strict=True)]
    over_time = track.over_time()
    # Noise that hits the rival too was sought in the series, and a second try doubles false breaks.
    own = [cut for cut in size_cuts(track) if not state_from(track, "worse", cut.place).is_harder]
    cuts = merged(track, known, own, skill_cuts(track))
    present, place = present_state(track, cuts, over_time)
    if present.has_declined:
        kind = dated.pop(list(dated)[places.index(place)])[1] if place in places else "spread"
        dated[track.ticks[place]] = present.since, kind
    found = [(tick, *dated[tick]) for tick in sorted(dated)]
    return {
        "over_time": over_time,
        "present": present,
        "breaks": described(track, found, _circumstances(tested, features)),
        "sensitivity": sensitivity(searched or track, SPREAD_PRICE),
    }


def _series_breaks(
    design: Design, features: np.ndarray
) -> tuple[dict[int, tuple[Any, str]], Track | None]:
    """The time and kind of each break by its tick, and the errors that were searched."""
    if design.horizon > 1 or design.prepare or design.lags[:3] != [1, 2, 3]:
        design = Design(design.series, sorted({1, 2, 3, *design.lags[:30]}), 1)
        if not len(design.ticks):
            return {}, None
        features = design.examples(slice(None))[0]
    cuts, errors = relation_cuts(features, design.actual, design.ticks)
    track = _track(design, np.arange(len(errors)), errors)
    cuts = [Cut(int(np.searchsorted(track.ticks, design.ticks[row])), kind) for row, kind in cuts]
    cuts = merged(track, cuts, size_cuts(track, SPREAD_PRICE))
    return {track.ticks[at]: (track.times[at], kind) for at, kind in cuts}, track


def _track(
    design: Design, rows: np.ndarray, errors: np.ndarray, naive: np.ndarray | None = None
) -> Track:
    ticks, actual = design.ticks[rows], design.actual[rows]
    firsts = np.searchsorted(ticks, np.arange(ticks[-1] + 1))
    naive = errors if naive is None else naive
    return Track.of(
        ticks,
        pd.Index(design.times[rows[firsts]]),
        design.horizon,
        loss=errors**2,
        naive_loss=naive**2,
        size=np.abs(errors),
        naive_size=np.abs(naive),
        error=None if naive is errors else errors,
        groups=(design.series.units[design.rows[rows]],),
        more={"level": actual} if actual.min() >= 0 else None,
    )


def _circumstances(tested: OutOfSample, features: np.ndarray) -> Circumstances:
    design, series = tested.design, tested.design.series
    feeds = {name: part.to_numpy() for name, part in {**series.inputs, **series.known}.items()}
    errors = np.full(len(design.rows), np.nan)
    errors[tested.rows] = tested.errors
    columns = dict(zip(design.names, features.T, strict=True))
    return Circumstances(
        series.name,
        Readings(feeds | {series.name: series.readings}, series.ticks, series.units),
        Readings(columns, design.ticks, series.units[design.rows]),
        design.actual,
        errors,
        {feature.name: feature.source for feature in design.features},
    )
