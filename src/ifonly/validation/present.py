"""How a model does now, which may be far from how it did on average."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import pandas as pd

from ifonly.validation.breaks import FEWEST_ROWS, SMALLEST_RATIO, Cut, growth, near
from ifonly.validation.shifts import best_step
from ifonly.validation.skill import Skill
from ifonly.validation.track import Track

STOPPED_RATIO = 2.0
State = Literal["steady", "worse", "stopped", "recovered"]


@dataclass(frozen=True)
class Present:
    """How the model has done from `since` to `until`, the last time that could be scored.

    Attributes
    ----------
    state
        "stopped" if it had skill and lost it, or its errors have doubled; "worse" if they have
        grown by less, but more than the naive forecast's; "recovered" if it has skill now but
        not on the whole; else "steady".
    since
        When that began. For a steady model, the start of the latest stretch.
    skill, before
        The skill since then, and until then.
    error, error_before
        The same for the mean absolute error.
    growth, naive_growth
        The factor by which its errors have grown, and that for the naive forecast.
    """

    state: State
    since: Any
    until: Any
    skill: Skill
    before: Skill
    error: float
    error_before: float
    growth: float
    naive_growth: float

    @property
    def has_declined(self) -> bool:
        """Whether it has stopped working or become worse."""
        return self.state in ("stopped", "worse")

    @property
    def is_harder(self) -> bool:
        """Whether the naive forecast suffered about as much, so that the series is the cause."""
        return self.growth < SMALLEST_RATIO * self.naive_growth


def ends_below_rival(test: Skill, over_time: pd.DataFrame) -> bool:
    """Whether a model that clearly had skill is clearly worse than its rival at the end."""
    if not len(over_time) or not (over_time["skill"] > 0).any():
        return False
    worked = test.proven or (over_time["low"] > 0).mean() >= 0.25
    return bool(worked and over_time["high"].iloc[-1] < 0)


def present_state(
    track: Track,
    cuts: Sequence[Cut],
    over_time: pd.DataFrame | None = None,
    *,
    noise_counts: bool = True,
) -> tuple[Present, int]:
    """The present state after these `cuts`, and the position in the track from which it holds.

    With `over_time`, a decline too slow to make a break is found too. `noise_counts` says whether
    a model has stopped when its errors double along with the naive forecast's.
    """
    places = [cut.place for cut in cuts if 0 < cut.place < len(track)]
    edges = [0, *places, len(track)]
    levels = np.array([track.mean("scaled", slice(*pair)) for pair in pairwise(edges)]) + 1e-9
    found = None
    for at, start, rise in _rises(levels, np.diff(edges)):
        # Errors that were as large in an earlier spell are part of the series' nature.
        is_new = levels[:at].max() * SMALLEST_RATIO < levels[-1]
        now = _declined(
            track, slice(edges[start], edges[at]), edges[-2], rise, noise_counts and is_new
        )
        if now and now.state == "stopped":
            return now, edges[at]
        if now and not found:
            found = now, edges[at]
    latest, whole = track.latest.start, track.skill()
    if over_time is not None and latest:
        lately = state_from(track, "steady", latest)
        lost = (1 - lately.skill.value) / max(1 - lately.before.value, 1e-12)
        slid = lately.skill.high < lately.before.low and _has_grown(track, latest)
        if ends_below_rival(whole, over_time) or (slid and lost > STOPPED_RATIO**2):
            onset = _onset(track, places)
            return state_from(track, "stopped", onset), onset
        if slid and lost > STOPPED_RATIO and not found:
            onset = _onset(track, places)
            found = state_from(track, "worse", onset), onset
    if found:
        return found
    if not whole.proven:
        for place in [*places[-1:], len(track) // 2]:
            now = state_from(track, "recovered", place)
            if now.skill.proven and now.skill.p_value < 0.005 and now.before.value < 0:
                return now, place
    return state_from(track, "steady", latest), latest


def state_from(track: Track, state: State, place: int, start: int = 0) -> Present:
    """The figures of a `state` that began at a position, against those from `start` until then."""
    before, after = slice(start, max(place, 1)), slice(place, None)
    return Present(
        state,
        track.times[place],
        track.times[-1],
        track.skill(after),
        track.skill(before),
        track.mean("size", after),
        track.mean("size", before),
        growth(track, before, after),
        growth(track, before, after, "naive_scaled"),
    )


def _rises(levels: np.ndarray, lengths: np.ndarray) -> list[tuple[int, int, float]]:
    """Stretches from which the errors stayed higher, the likeliest start of a decline first.

    With each come the first stretch that it is measured against, and the factor.
    """
    doubled, others = [], []
    for at in range(1, len(levels)):
        least = levels[at:].min()
        usual, previous = least / _median(levels[:at], lengths[:at]), least / levels[at - 1]
        if usual >= STOPPED_RATIO and previous > 1:
            doubled.append((at, 0, usual))
        elif usual >= SMALLEST_RATIO and previous > 1.1:
            others.append((at, at - 1, previous) if previous > usual else (at, 0, usual))
    return doubled + others[::-1]


def _declined(
    track: Track, before: slice, last: int, rise: float, noise_counts: bool
) -> Present | None:
    """The state that follows `before`, unless the series alone is to blame, and not by much.

    It is judged by the stretch from `last` too, as the model may have caught up with its rival.
    """
    now = state_from(track, "worse", before.stop, before.start)
    now = replace(now, growth=float(max(rise, now.growth)))
    own, naive = (growth(track, before, slice(last, None), n) for n in ("scaled", "naive_scaled"))
    is_own = not now.is_harder and own >= SMALLEST_RATIO * naive
    if noise_counts and "level" in track.sums:  # errors grow with sales, and that is no fault
        noise_counts = rise > 1.5 * growth(track, before, slice(before.stop, None), "level")
    doubled = rise >= STOPPED_RATIO and (is_own or (noise_counts and now.before.high > 0))
    lost = now.before.proven and all(  # a constant answer leaves a skill of 0, but not less
        skill.value < 0 or skill.high < now.before.value / 5
        for skill in (now.skill, track.skill(slice(last, None)))
    )
    if doubled or (lost and (is_own or now.skill.high < 0)):
        return replace(now, state="stopped")
    return now if is_own else None


def _has_grown(track: Track, place: int) -> bool:
    """Whether most errors are larger from there on, and not just a wild one."""
    before, after = slice(place), slice(place, None)
    margin = np.hypot(track.margin("strain", before), track.margin("strain", after))
    return track.mean("strain", after) - track.mean("strain", before) > max(1.5 * margin, 0.1)


def _onset(track: Track, places: Sequence[int]) -> int:
    """The best date for a decline against the naive forecast: a break, if one lies near."""
    lag = track.means("strain") - track.means("naive_strain")
    starts, start = track.starts(), 0
    while start + 2 < len(lag):  # the best step may be an early one, for the better
        step = start + best_step(lag[start:], FEWEST_ROWS)
        if lag[step:].mean() > lag[start:step].mean():
            place = int(starts[step])
            return next((other for other in places if near(track, place, other)), place)
        start = step
    return track.latest.start


def _median(values: np.ndarray, weights: np.ndarray) -> float:
    order = np.argsort(values)
    return float(values[order][np.searchsorted(weights[order].cumsum(), weights.sum() / 2)])
