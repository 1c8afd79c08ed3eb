"""What a past campaign brought, judged by the series that were left out of it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ifonly.data.clock import show_time
from ifonly.errors import IfonlyError
from ifonly.forecasting.inputs.controls import departs, refuse_unvaried, resting_levels
from ifonly.forecasting.inputs.dataset import History
from ifonly.forecasting.questions.answer import (
    SeriesResult,
    amount,
    interval,
    support_notes,
    total_tile,
    with_columns,
)
from ifonly.forecasting.questions.effect import replay
from ifonly.forecasting.simulator import Simulation
from ifonly.report.blocks import Chart, Tile
from ifonly.text import joined, number

_LOOK_BACK = 300  # steps before a campaign
_LEAST_TRIALS = 4  # stretches of the campaign's length on which the comparison is tried first


@dataclass(frozen=True, repr=False, eq=False)
class Campaign(SeriesResult):
    """What the series in a campaign gained by it, during it and in the steps after.

    Attributes
    ----------
    total : the mean of `samples`, which are (paths,)
    treated, untreated : (series,), those in the campaign and those that they are compared with
    modelled : (paths,), the total by the fitted response alone. Without `untreated`, `samples`
    taken : (paths,), what it changed for rivals that were not in it
    """

    title = "Campaign"
    json_format = "ifonly.campaign"
    chart = Chart(
        "campaign",
        "The series in the campaign together, with the effect of other promotions taken out. "
        "The campaign is shaded.",
    )
    times: pd.Index
    during: np.ndarray  # a mask of `times`, whose last ones follow the campaign
    treated: np.ndarray
    untreated: np.ndarray
    supported: np.ndarray
    actual: np.ndarray
    without: np.ndarray
    samples: np.ndarray
    modelled: np.ndarray
    taken: np.ndarray

    @property
    def total(self) -> float:
        return float(self.samples.mean())

    def interval(self, level: float = 0.8) -> tuple[float, float]:
        """Of the total."""
        low, high = interval(self.samples[None], level)[:, 0]
        return float(low), float(high)

    @property
    def notes(self) -> list[str]:
        target, notes = self.history.names.target, super().notes
        if self.untreated.any():
            notes = [*notes, f"The fitted response alone gives {number(self.modelled.mean())}."]
        else:
            notes = notes + self._doubts() + support_notes(self.history, self.supported)
            notes.append(
                "There is no untreated series with enough history to compare with, so this is what "
                "the fitted response expects of such a campaign."
            )
        if self.taken.any():
            notes.append(
                f"It also changed {target} of rivals that were not in it, by "
                f"{number(self.taken.mean())}. The total leaves that out."
            )
        return notes

    @property
    def headline(self) -> str:
        first, last = map(show_time, self.times[self.during][[0, -1]])
        after = int(self.during[::-1].argmax())
        later = f", counting the {self.history.clock.span(after)} after it" if after else ""
        where = f" in {self.treated.sum():,} series" if len(self.ids) > 1 else ""
        sentence = (
            f"The campaign from {first} to {last} changed {self.history.names.target}{where} by "
            f"{amount(self.samples[None])}{later}"
        )
        if self.untreated.any():
            return f"{sentence}, against {self.untreated.sum():,} untreated series."
        return f"{sentence}.{self._warning()}"

    def tiles(self) -> list[Tile]:
        gained, base = (
            np.nansum(part[self.during]) for part in (self.actual - self.without, self.without)
        )
        tiles = [
            total_tile("Total", self.samples[None]),
            Tile("During the campaign", number(gained), f"on top of {number(base)}"),
        ]
        return tiles if self.during[-1] else [*tiles, Tile("After it", number(self.total - gained))]

    def to_frame(self) -> pd.DataFrame:
        """By time, from the campaign's start: the treated series' sum `with` and `without` it."""
        kept = np.s_[self.during.argmax() :]
        actual, without = self.actual[kept], self.without[kept]
        values = {"with": actual, "without": without, "effect": actual - without}
        return with_columns(pd.DataFrame({self.history.names.time: self.times[kept]}), values)

    def _record(self) -> dict[str, Any]:
        low, high = self.interval()
        ids = {"treated": self.ids[self.treated], "untreated": self.ids[self.untreated]}
        return super()._record() | {"total": self.total, "low": low, "high": high} | ids


def campaign(run: Simulation, first: int, last: int, js: list[int], after: int) -> Campaign:
    """`first` and `last` count steps from the table's end, which is 0."""
    history = run.history
    after, behind = min(after, -last), history.behind
    steps = min(1 - first + _LOOK_BACK, (history.lengths + behind).max())
    by_time = np.arange(1 - steps, 1)
    own_times = by_time - behind[:, None]  # of each series' last steps
    during = (first <= own_times) & (own_times <= last)
    real, rest = history.recent(history.controls, steps), _rest(history, first)
    away = departs(real, rest[:, None])[..., js] & during[..., None]
    if not (treated := away.any((1, 2))).any():
        names = joined([str(history.names.controls[j]) for j in js], "or")
        raise IfonlyError(f"No series changed its {names} in that time: check the dates.")
    refuse_unvaried([run.simulator.controls[j] for j in js], away.any((0, 1)))

    def resting(where: np.ndarray) -> np.ndarray:
        plan = np.full_like(real, np.nan)
        plan[..., js] = np.where(where[..., None], rest[:, None, js], np.nan)
        return plan

    def aligned(values: np.ndarray) -> np.ndarray:
        places = np.arange(steps) + behind[:, None]
        values = np.take_along_axis(values, np.minimum(places, steps - 1), 1)
        return np.where(places < steps, values, np.nan)[:, : steps + last + after]

    undone = replay(run, resting(during & treated[:, None])[:, first - 1 :])
    counted = (own_times <= last + after)[:, None, first - 1 :]
    brought = -np.nan_to_num(undone.samples) * counted
    modelled, taken = (brought[part].sum((0, 2)) for part in (treated, ~treated))
    # Earlier and later promotions would blur the comparison.
    clean = aligned(_mean_replay(run, resting(~(during & treated[:, None]))))
    start, present = steps + first - 1, ~np.isnan(clean)
    untreated = ~treated & present[:, :start].any(1) & present[:, start:].any(1)
    if history.groups is not None:
        untreated &= ~np.isin(history.groups, history.groups[treated])
    actual = np.where(present[treated].any(0), np.nansum(clean[treated], 0), np.nan)
    signed = bool(history.target.min() < 0)
    if compared := _compare(clean[treated], clean[untreated], start, signed, run.paths):
        without, errors = compared
        samples = np.nansum((actual - without)[start:]) + errors
    else:
        by_step = aligned(np.pad(brought.mean(1), [(0, 0), (start, 0)]))
        without, samples = actual - np.nansum(by_step[treated], 0), modelled
        untreated[:] = False
    by_time = by_time[: len(actual)]
    times = history.times(int(behind.argmin()), by_time)
    shaded = (first <= by_time) & (by_time <= last)
    parts = treated, untreated, undone.supported, actual, without, samples, modelled, taken
    return Campaign(history, times, shaded, *parts, provenance=run.provenance)


def _rest(history: History, first: int) -> np.ndarray:
    """Where the controls rested before the campaign."""
    rest, before = resting_levels(history), history.ages + history.behind[history.series] > -first
    if before.any():
        earlier = History(history.panel.take(before), history.names)
        rows = np.unique(history.series[before])
        rest[rows] = np.where(rest[rows] == 0, 0, resting_levels(earlier))
    return rest


def _mean_replay(run: Simulation, plan: np.ndarray) -> np.ndarray:
    return replay(replace(run, paths=16), plan).do.samples.mean(1)


def _compare(
    treated: np.ndarray, untreated: np.ndarray, start: int, signed: bool, paths: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """The treated series' sum had it followed the untreated, and draws of the error in its total.

    This is a difference in differences, by ratio unless the target is `signed`. The same comparison
    is tried at every earlier time, when there was no campaign, and its errors there give the draws.
    """
    length = treated.shape[1] - start
    if not len(untreated) or np.isnan(treated[:, :start]).all(1).any():
        return None
    (own, size), (others, other_size) = (_sums(part, start) for part in (treated, untreated))
    with np.errstate(divide="ignore", invalid="ignore"):
        if signed:
            scale = (~np.isnan(treated)).sum(0)
            guide = size + scale * (others - other_size) / (~np.isnan(untreated)).sum(0)
        else:
            scale = guide = size * others / other_size
    known = np.isfinite(guide) & ~np.isnan(treated).all(0)
    gaps, weights = (np.r_[0, np.where(known, part, 0).cumsum()] for part in (own - guide, scale))
    least = max(length, 4)
    origins = np.arange(least, start - length + 1)
    if len(origins) < (_LEAST_TRIALS - 1) * length + 1 or not known[start:].any():
        return None

    def lead(origin: Any, memory: int) -> Any:
        """How far the treated ran above their guide in the steps before."""
        since = np.maximum(origin - memory, 0)
        return (gaps[origin] - gaps[since]) / np.maximum(weights[origin] - weights[since], 1e-300)

    def misses(memory: int) -> np.ndarray:
        return lead(origins + length, length) - lead(origins, memory)

    memory = min((least, 3 * least, 9 * least), key=lambda steps: (misses(steps) ** 2).mean())
    spread = np.sqrt((misses(memory) ** 2).mean()) * (weights[-1] - weights[start])
    errors = spread * stats.t.ppf((np.arange(paths) + 0.5) / paths, 1 + len(origins) / length)
    return np.where(known, guide + lead(start, memory) * scale, np.nan), errors


def _sums(values: np.ndarray, start: int) -> tuple[np.ndarray, np.ndarray]:
    """By step: the sum of the series that have a value, and the sum of their earlier means."""
    means = np.nanmean(values[:, :start], 1, keepdims=True)
    return np.nansum(values, 0), (means * ~np.isnan(values)).sum(0)
