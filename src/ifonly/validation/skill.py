"""How much better a model is than doing nothing, and how sure that is."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtr

from ifonly.validation.inference import Uncertainty, bin_starts

POINTS_OVER_TIME = 40


@dataclass(frozen=True)
class Skill:
    """One minus the model's loss over a naive forecast's: 0 is no better, and 1 is perfect.

    `low` and `high` bound its 95% interval. `p_value` is that of the Diebold-Mariano test of
    equal loss, two-sided.
    """

    value: float
    low: float
    high: float
    p_value: float

    @property
    def proven(self) -> bool:
        """Whether the model beats the naive forecast by more than chance would."""
        return self.low > 0

    def verdict(self, rival: str) -> str:
        """How the model stands against `rival`, as a clause."""
        if self.proven:
            return f"beats {rival}"
        return f"{'does worse' if self.high < 0 else 'is not clearly better'} than {rival}"

    def __str__(self) -> str:
        return f"{signed(self.value)} (95% interval {signed(self.low)} to {signed(self.high)})"


def signed(skill: float) -> str:
    """A skill as text, without a minus before a zero."""
    return f"{round(skill, 2) + 0:.2f}" if skill > -1000 else f"{skill:.2g}"


def pinball(actual: np.ndarray, quantiles: dict[float, np.ndarray]) -> np.ndarray:
    """Twice the mean pinball loss, which for a median is the absolute error."""
    total = np.zeros(len(actual))
    for level, values in quantiles.items():
        misses = actual - values
        total += misses * (level - (misses < 0))
    return total * (2 / len(quantiles))


def measure_skill(loss: np.ndarray, naive: np.ndarray, ticks: np.ndarray, horizon: int) -> Skill:
    """The skill of rows' losses against the naive ones; the rest is as in `Uncertainty.of_sums`."""
    own, rival = float(loss.sum()), float(naive.sum())
    if rival == 0 or own == 0:
        value = 0.0 if own == rival else 1.0 if own == 0 else -np.inf
        return Skill(value, value, value, float(own == rival))
    # The interval is of the ratio's logarithm, so it never passes a skill of 1.
    terms = np.column_stack([loss / own - naive / rival, (loss - naive) / rival])
    spread, ratio = Uncertainty.of_sums(terms, ticks, horizon), own / rival
    factor, error = np.exp(min(spread.margins[0], 50)), max(spread.errors[1], 1e-9)
    p_value = 2 * stdtr(spread.freedom, -abs(ratio - 1) / error)
    low, high = float(1 - ratio * factor), float(1 - ratio / factor)
    if p_value >= 0.05 and low > 0:
        p_value = min(p_value, 5 * _steady_lead(loss, naive, ticks, int(spread.freedom) + 1))
    # Where a few events decide the ratio, the interval and the test can disagree. The test wins.
    if p_value >= 0.05:
        low, high = min(low, 0.0), max(high, 0.0)
    elif low <= 0 <= high:
        margin = float(spread.margins[1])
        low, high = max(low, 1 - ratio - margin), min(high, 1 - ratio + margin)
    return Skill(1 - ratio, low, high, float(p_value))


def _steady_lead(loss: np.ndarray, naive: np.ndarray, ticks: np.ndarray, stretches: int) -> float:
    """The p-value of the same test, with the losses of each stretch as shares of their sum.

    One stretch in which the rival fails badly makes the plain test's variance as large as its
    mean, however steadily the model wins in the others.
    """
    starts = bin_starts(ticks, stretches)
    own, rival = np.add.reduceat(loss, starts), np.add.reduceat(naive, starts)
    leads = (rival - own) / np.maximum(rival + own, 1e-300)
    if len(leads) < 4:
        return 1.0
    error = max(leads.std(ddof=1), 1e-9) / np.sqrt(len(leads))
    return float(2 * stdtr(len(leads) - 1, -leads.mean() / error))


def moving_stretches(ticks: np.ndarray) -> list[slice]:
    """Overlapping runs of rows, each about an eighth of the times, from the first to the last."""
    edges = np.append(bin_starts(ticks), len(ticks))
    bins = len(edges) - 1
    width = min(max(bins // 8, 30), max(bins // 3, 1))
    firsts = np.unique(np.linspace(0, bins - width, POINTS_OVER_TIME).round().astype(int))
    return [slice(edges[first], edges[first + width]) for first in firsts]


def skill_over_time(
    loss: np.ndarray, naive: np.ndarray, ticks: np.ndarray, times: pd.Index, horizon: int
) -> pd.DataFrame:
    """Skill and its interval in moving stretches, each dated by its last row."""
    stretches = moving_stretches(ticks)
    skills = [measure_skill(loss[rows], naive[rows], ticks[rows], horizon) for rows in stretches]
    return pd.DataFrame(
        [(skill.value, skill.low, skill.high) for skill in skills],
        index=times[[rows.stop - 1 for rows in stretches]].rename("time"),
        columns=["skill", "low", "high"],
    )
