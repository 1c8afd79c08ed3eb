"""What a history shows of each control, and the settings that a question may try."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ifonly.errors import IfonlyError, listing
from ifonly.forecasting.inputs.dataset import History
from ifonly.text import last_digit

MOST_DISCRETE = 12  # a control with more distinct values is continuous
MOST_LEVELS = 50
_LATELY, _HELD = 26, 4  # steps
_WOBBLE = 0.02
_PRICE = re.compile("price|preis|prix|precio", re.IGNORECASE)


@dataclass(frozen=True)
class Control:
    """One control. Its values here are in sizes: see `sizes`."""

    name: Any
    mean: float
    deviation: float  # within series; 0 if it never varied
    low: float
    high: float
    levels: list[float]  # all its values if `discrete`, else those that often recur
    discrete: bool
    knots: list[float]  # where its dose-response curve may bend
    usual_size: float | None  # None unless series use it on very different scales
    sign: int = 0

    @classmethod
    def learn(cls, history: History, name: Any, sign: int = 0) -> "Control":
        values, series = history.table[name], history.series
        if values.isna().all():
            raise IfonlyError(f"The control {name!r} is empty: name a column that has values.")
        discrete = values.nunique() <= MOST_DISCRETE
        sizes = values.where(values != 0).abs().groupby(series).mean()
        usual_size = None
        if not discrete and values.min() >= 0 and sizes.quantile(0.9) > 4 * sizes.quantile(0.1):
            usual_size = float(sizes.median())
            values = values / sizes.fillna(usual_size).to_numpy()[series]
        groups = values.groupby(series)
        varied = (groups.max() > groups.min()).any()
        shares = values.value_counts(normalize=True)
        levels = sorted(shares.index if discrete else shares.index[shares >= 0.05])
        if discrete:
            knots = levels[1:-1][:: 1 + len(levels) // 7]
        else:
            knots = values[~values.isin(levels)].quantile([0.05, 0.2, 0.5, 0.8, 0.95]).dropna()
        return cls(
            name=name,
            mean=float(values.mean()),
            deviation=float((values - groups.transform("mean")).std()) if varied else 0.0,
            low=float(values.min()),
            high=float(values.max()),
            levels=[float(level) for level in levels],
            discrete=bool(discrete),
            knots=sorted({float(knot) for knot in knots}),
            usual_size=usual_size,
            sign=sign,
        )

    def sizes(self, values: np.ndarray) -> np.ndarray:
        """What each row of `values` is divided by: 1, or its own mean apart from zeros."""
        if self.usual_size is None:
            return np.ones(len(values))
        used = np.nan_to_num(np.abs(values))
        count = (used > 0).sum(1)
        return np.where(count > 0, used.sum(1) / np.maximum(count, 1), self.usual_size)

    def standardise(self, values: Any) -> np.ndarray:
        return (np.asarray(values) - self.mean) / (self.deviation or np.inf)


def varied_controls(controls: list[Control]) -> list[int]:
    """The positions of those whose effect the history can show."""
    return [j for j, control in enumerate(controls) if control.deviation]


def refuse_unvaried(controls: list[Control], changed: np.ndarray) -> None:
    """`changed` marks the controls whose effect is asked for."""
    for control, asked in zip(controls, changed, strict=True):
        if asked and not control.deviation:
            raise IfonlyError(
                f"The control {control.name!r} never varied within a series, so the history says "
                "nothing of its effect: fit on a stretch in which it was changed."
            )


def allowed_levels(
    history: History,
    control: Control,
    count: int,
    levels: Sequence[float] | None = None,
    bounds: tuple[float, float] | None = None,
) -> np.ndarray:
    """Rising, as (series, levels).

    By default: the levels that were seen, or `count` of them across each series' own range.
    """
    try:
        low, high = (-np.inf, np.inf) if bounds is None else map(float, bounds)
        given = None if levels is None else np.unique(np.array(levels, float))
        sound = bounds is None or (low <= high and np.isfinite([low, high]).all())
    except (TypeError, ValueError):
        sound = False
    if not sound:
        raise IfonlyError("Levels are a list of numbers, and bounds a finite (low, high) in order.")
    if given is None and not control.discrete:
        values = history.table[control.name].groupby(history.series)
        ends = np.array([values.min(), values.max()])
        size = 1 if control.usual_size is None else np.where(ends[1], ends[1], control.usual_size)
        pooled = np.array([[control.low], [control.high]]) * size
        ends = np.where(ends[0] < ends[1], ends, pooled)
        if bounds is not None:
            ends[:] = [[low], [high]]
        grid = np.linspace(ends[0], ends[1], count, axis=1)
        digits = np.array([last_digit(width or 1) / 10 for width in np.ptp(ends, axis=0)])[:, None]
        grid[:, 1:-1] = np.round((grid[:, 1:-1] / digits).round() * digits, 12)
        return grid
    given = np.array(control.levels) if given is None else given
    within = given[(low <= given) & (given <= high)]
    if not (0 < len(within) <= MOST_LEVELS and np.isfinite(given).all()):
        raise IfonlyError(
            f"Give 1 to {MOST_LEVELS} finite levels of {control.name!r} within the bounds; "
            f"its levels now are {listing(given.tolist())}."
        )
    return np.tile(within, (len(history.ids), 1))


def regular_levels(history: History) -> np.ndarray:
    """(series, controls): where each control has lately stood between promotions.

    That is its commonest value, or if no value is common its median, and for a price its upper
    quartile. A rise of a control that is never zero counts once it has held for a few steps.
    """
    lately = history.ages < np.maximum(history.lengths // 4, _LATELY)[history.series]
    levels = []
    for name, values in history.controls.items():
        recent = values[lately].groupby(history.series[lately])
        shares = recent.value_counts(normalize=True).groupby(level=0).head(1)
        middle = recent.quantile(0.75 if is_price(name) else 0.5, interpolation="lower")
        level = np.where(shares >= 0.4, shares.index.get_level_values(1), middle)
        last = history.recent(values, _HELD)
        risen = (last == last[:, -1:]).all(1) & (last[:, -1] > level) & (values.min() > 0)
        levels.append(np.where(risen, last[:, -1], level))
    return np.stack(levels, 1)


def resting_levels(history: History) -> np.ndarray:
    """(series, controls): no promotion. Zero for a control that is ever zero, else regular."""
    return np.where((history.controls == 0).any().to_numpy(), 0, regular_levels(history))


def is_price(name: Any) -> bool:
    return bool(_PRICE.search(str(name)))


def departs(controls: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """Whether settings are a promotion, and more than a price's wobble."""
    return np.abs(controls - rest) > _WOBBLE * np.abs(rest)


def returns_to_rest(history: History, plan: np.ndarray, first: int = 1) -> np.ndarray:
    """(series, steps): where a plan that starts `first` steps after each end closes a promotion.

    Any history supports that, though a leap back to one exact price is a rare setting to a model.
    """
    if np.isnan(plan).all():
        return np.zeros(plan.shape[:2], bool)
    rest, before = resting_levels(history)[:, None], history.recent(history.controls, 2 - first)
    promoted = departs(np.hstack([before[:, :1], plan[:, :-1]]), rest).any(-1)
    return promoted & (np.isclose(plan, rest) | np.isnan(plan)).all(-1)


def used_levels(history: History, control: Control, count: int, most: np.ndarray) -> np.ndarray:
    """(series, levels): settings that were really used, short of the extremes and up to `most`."""
    if control.discrete:
        return np.minimum(control.levels, most[:, None])
    values = np.minimum(history.table[control.name], most[history.series])
    distinct = pd.DataFrame({"series": history.series, "value": values}).drop_duplicates()
    marks = np.linspace(0.05, 0.95, count)
    levels = distinct.groupby("series").value.quantile(marks, interpolation="nearest")
    decimals = max(2, round(-np.log10(last_digit(np.ptp(levels) or 1))))
    levels = levels.to_numpy().reshape(-1, count)
    return np.where(levels == most[:, None], levels, levels.round(decimals))


def seen_range(history: History, control: Control) -> np.ndarray:
    """(2, series, 1): the lowest and highest setting that the fitted history speaks for."""
    sizes = control.sizes(history.recent(history.table[control.name], history.lengths.max()))
    slack = 0.02 * (control.high - control.low)
    return np.reshape([control.low - slack, control.high + slack], (2, 1, 1)) * sizes[:, None]
