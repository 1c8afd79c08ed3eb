"""The times from which a model's errors were of another size, or leant another way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ifonly.text import joined
from ifonly.validation.inference import MOST_BINS
from ifonly.validation.reasons import Circumstances, Reason, find_reasons
from ifonly.validation.shifts import STEP_PRICE, best_step, find_steps, late_rise, smallest_step
from ifonly.validation.track import ALL, LARGEST, Track

SMALLEST_RATIO = 1.25  # in a million rows, trifles are significant too
SMALLEST_LEAN = 0.3  # of the usual error
FEWEST_ROWS, FEWEST_TIMES = 8, 3
LATE = 30  # times
# Spells of volatility seldom make errors this much larger for good, so less evidence will do.
STEEP_RATIO, STEEP_DISCOUNT = 2.5, 6.0
LATE_GROWTH, LATE_LEAN = 3.4, 3.8  # standard errors
SURGE = 0.33  # in strain: errors that triple add about 0.5
_ZOOM = 16
_FACTORS = np.geomspace(SMALLEST_RATIO, 20, 60)


class Cut(NamedTuple):
    """The first position after a break, and what changed: the "level", a "slope" or "spread"."""

    place: int
    kind: str


@dataclass(frozen=True)
class Break:
    """A time from which the "level", a "slope" or the "spread" of the errors was another.

    `before` and `after` are the model's mean absolute errors up to the neighbouring breaks, or
    NaN where it was not yet tested. `reasons` say why, as far as the data shows.
    """

    time: Any
    kind: str
    before: float
    after: float
    reasons: Sequence[Reason] = ()


@dataclass(frozen=True)
class Sensitivity:
    """The smallest breaks that would most likely have been found, or infinity for none.

    `midway` and `late` are factors on the errors, from half way and for the last `late_steps`.
    `bias` is a shift from half way, as a multiple of the mean absolute error.
    """

    midway: float
    late: float
    late_steps: int
    bias: float

    def sentence(self, step: str = "step") -> str:
        if np.isinf(self.midway):
            return "The record is too short or too unsteady for any break to show."
        seen = [f"errors {self.midway:.1f} times as large from half way"]
        if np.isfinite(self.late):
            seen.append(f"{self.late:.1f} times in the last {self.late_steps} {step}s")
        if np.isfinite(self.bias):
            seen.append(f"a bias of {self.bias:.1f} times the mean error")
        return f"The smallest break that it could have seen: {joined(seen, 'or')}."

    def __str__(self) -> str:
        return self.sentence()


def size_cuts(track: Track, price: float = STEP_PRICE, eager: bool = True) -> list[Cut]:
    """Where the errors grew or shrank. If `eager`, less evidence will do near the end."""

    def strain(span: slice) -> np.ndarray:
        return track.means("strain", span)

    def ratio(before: slice, after: slice) -> float:
        return growth(track, before, after)

    def matters(before: slice, after: slice) -> bool:
        return bool(abs(np.log(ratio(before, after))) > np.log(SMALLEST_RATIO))

    places = _search(track, strain, matters, price)
    if len(places) == 1 and ratio(slice(places[0]), slice(places[0], None)) < 1:
        places = _search(track, strain, matters, price + STEEP_DISCOUNT)  # good news can wait
    if not places:
        likely = _search(track, strain, matters, price - STEEP_DISCOUNT)[-1:]
        places = [at for at in likely if ratio(slice(at), slice(at, None)) > STEEP_RATIO]
    start = max(places, default=0)
    if eager:
        late = _late(track, start, "strain", 1, LATE_GROWTH) or _surge(track, start)
        places += [late] if late and matters(slice(start, late), slice(late, None)) else []
    return [Cut(place, "spread") for place in places]


def skill_cuts(track: Track, price: float = STEP_PRICE) -> list[Cut]:
    """Where the errors grew and the naive forecast's did not. Spells that hit both cancel."""

    def lag(span: slice) -> np.ndarray:
        return track.means("strain", span) - track.means("naive_strain", span)

    def matters(before: slice, after: slice) -> bool:
        grown = growth(track, before, after)
        return grown > SMALLEST_RATIO * max(growth(track, before, after, "naive_scaled"), 1)

    return [
        Cut(place, "spread") for place in _search(track, lag, matters, price - STEEP_DISCOUNT / 2)
    ]


def with_bias(track: Track, sized: Sequence[Cut]) -> list[Cut]:
    """The cuts `sized`, and those between them at which the bias moved.

    Where it moved along with the errors' size, that is the better description of the two.
    """
    if "lean" not in track.sums:
        return list(sized)
    spans = [slice(*pair) for pair in pairwise([0, *(cut.place for cut in sized), len(track)])]
    cuts = [
        cut._replace(kind="level") if _leans(track, before, after, 2 * SMALLEST_LEAN) else cut
        for cut, (before, after) in zip(sized, pairwise(spans), strict=True)
    ]
    for span in spans:
        part = track.during(span)
        found = _search(part, partial(part.means, "lean"), partial(_leans, part), STEP_PRICE)
        cuts = merged(track, cuts, [Cut(span.start + place, "level") for place in found])
    start = max((cut.place for cut in cuts), default=0)
    for sign in (1, -1):
        late = _late(track, start, "lean", sign, LATE_LEAN)
        if late and _leans(track, slice(start, late), slice(late, None)):
            return [*cuts, Cut(late, "level")]
    return cuts


def _late(track: Track, start: int, name: str, sign: int, limit: float) -> int | None:
    """A step in the latest times, measured against those since `start`."""
    span = slice(max(start, len(track) - MOST_BINS), None)
    place = late_rise(sign * track.means(name, span), _shortest(track, span), limit)
    return place and span.start + place


def _surge(track: Track, start: int) -> int | None:
    """Where the latest errors doubled, if they are now larger than in any spell since `start`."""
    span = slice(max(start, len(track) - MOST_BINS), None)
    sizes = track.means("scaled", span)
    if len(sizes) < 3 * LATE:
        return None
    if "lean" in track.sums and track.sums["rows"][span].max() == 1:
        # Errors that linger make spells, but what is new in each has none.
        errors = track.means("lean", span)
        early = errors[:-LATE]
        if (memory := early[1:] @ early[:-1] / (early @ early + 1e-300)) > 0.3:
            sizes = np.abs(errors - memory * np.r_[errors[0], errors[:-1]])
    strain = np.log1p(np.minimum(sizes / (sizes.mean() + 1e-300), LARGEST))
    for late in (LATE, 2 * LATE)[: 1 + (len(sizes) >= 12 * LATE)]:
        now, spells = strain[-late:].mean(), np.convolve(strain[:-late], np.ones(late), "valid")
        is_new = now > max(spells.max() / late + 0.04, strain[:-late].mean() + SURGE)
        if is_new and sizes[-late:].mean() > 2 * sizes[:-late].mean():
            return len(track) - 3 * late + best_step(strain[-3 * late :], FEWEST_ROWS)
    return None


def _leans(track: Track, before: slice, after: slice, least: float = SMALLEST_LEAN) -> bool:
    size = min(max(track.mean("scaled", before), track.mean("scaled", after)), LARGEST)
    return abs(track.mean("lean", after) - track.mean("lean", before)) > least * size


def growth(track: Track, before: slice, after: slice, name: str = "scaled") -> float:
    """By what factor the errors grew."""
    return (track.mean(name, after) + 1e-9) / (track.mean(name, before) + 1e-9)


def merged(track: Track, *lists: Sequence[Cut]) -> list[Cut]:
    """In time order. Of cuts that lie close together, that from the earliest list stands."""
    kept: list[Cut] = []
    for cuts in lists:
        kept += [cut for cut in cuts if not any(near(track, cut.place, k.place) for k in kept)]
    return sorted(kept)


def near(track: Track, first: int, second: int) -> bool:
    """Whether two positions may be two datings of one break."""
    left = len(track) - min(first, second)
    return abs(first - second) <= min(max(0.03 * len(track), 15), left / 2)


def described(
    track: Track, dated: Sequence[tuple[int, Any, str]], circumstances: Circumstances
) -> list[Break]:
    """Breaks with their errors and reasons, from the tick, time and kind of each, in order."""
    ticks = [-1, *(tick for tick, _, _ in dated), np.iinfo(np.int64).max]
    spans = [slice(*pair) for pair in pairwise(np.searchsorted(track.ticks, ticks))]
    means = [
        track.mean("size", span) if track.sums["rows"][span].sum() >= FEWEST_ROWS else np.nan
        for span in spans
    ]
    breaks = []
    for at, (_, time, kind) in enumerate(dated):
        reasons = find_reasons(circumstances, *ticks[at : at + 3])
        if kind != "slope":  # a target that leaps also seems to follow its own past differently
            own = "relation", circumstances.target
            reasons = [reason for reason in reasons if (reason.kind, reason.column) != own]
        breaks.append(Break(time, kind, means[at], means[at + 1], reasons))
    return breaks


def sensitivity(track: Track, price: float = STEP_PRICE) -> Sensitivity:
    """How small a break the search could have seen, given how unsteady these errors are."""
    late = min(LATE, len(track) // 3)
    if len(track) < 4 * _shortest(track, ALL):
        return Sensitivity(np.inf, np.inf, late, np.inf)
    every = slice(None, None, len(track) // 500 + 1)
    sizes = np.minimum(track.sums["scaled"][every] / track.sums["rows"][every], LARGEST)
    shifts = np.log1p(np.minimum(np.outer(_FACTORS, sizes), LARGEST)).mean(axis=1)
    shifts -= np.log1p(sizes).mean()

    def smallest(name: str, span: slice, after: int | None = None) -> float:
        values = track.means(name, span)
        found = find_steps(values, _shortest(track, span))
        return smallest_step(values, found, len(values) - (after or len(values) // 2), price)

    midway, lately = (
        float(np.interp(shift, shifts, _FACTORS, right=np.inf))
        for shift in (smallest("strain", ALL), smallest("strain", slice(-MOST_BINS, None), late))
    )
    bias = np.inf
    if "lean" in track.sums:  # in the units of typical errors, whatever a break did to the mean
        typical = np.median(track.means("scaled", most=10))
        bias = max(smallest("lean", ALL) / max(typical, 1e-9), SMALLEST_LEAN)
    return Sensitivity(midway, lately, late, bias)


def _shortest(track: Track, span: slice) -> int:
    """The fewest bins between two breaks. Forecasts that overlap count as one."""
    rows, starts = track.sums["rows"][span], track.starts(span)
    by_rows = FEWEST_ROWS * len(starts) / rows.sum()
    by_horizon = min(track.horizon * len(starts) / len(rows), len(starts) / 8)
    return int(np.ceil(max(FEWEST_TIMES, by_rows, by_horizon)))


def _search(
    track: Track,
    series: Callable[[slice], np.ndarray],
    matters: Callable[[slice, slice], bool],
    price: float,
) -> list[int]:
    """Steps in the whole track, then in ever shorter ends of it, down to single times."""
    places: list[int] = []
    start, earliest = 0, 0
    while True:
        span = slice(start, None)
        starts = track.starts(span)
        for step in find_steps(series(span), _shortest(track, span), price):
            place = int(starts[step])
            if len(starts) < len(track) - start:  # date it within its bins
                around = slice(int(starts[step - 2]), int(starts[min(step + 2, len(starts) - 1)]))
                place = int(track.starts(around)[best_step(series(around), 1)])
            if place >= earliest and not any(near(track, place, other) for other in places):
                places.append(place)
        if len(track) - start <= MOST_BINS:
            break
        # Bins are too coarse only for what lies in the last few of them.
        earliest = len(track) - max((len(track) - start) // 100, 2 * LATE)
        start = len(track) - max((len(track) - start) // _ZOOM, MOST_BINS)
    edges = [0, *sorted(places), len(track)]
    return [
        place
        for earlier, place, later in zip(edges, edges[1:], edges[2:], strict=False)
        if matters(slice(earlier, place), slice(place, later))
    ]
