"""Inputs that give the target away: copies, parts of a sum, and means of what is not yet known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from ifonly.backtesting.steps import take
from ifonly.numerics.thinning import thinned
from ifonly.validation.estimators.design import Design
from ifonly.validation.inference import LeastSquares

RANKED_ROWS = 20_000
SAMPLED_ROWS = 1500
NEAR, FAR = 16, 400  # steps: every offset up to the first is fitted, and a few up to the second
MOST_FAR = 6
OWN_LAGS = 3  # with its own past, a mean of any length needs the target only at its ends
UNEXPLAINED = 0.02


@dataclass(frozen=True)
class Leak:
    """An input that removes `share` of the error that the target's own past leaves.

    If it is `derived`, it was computed from values of the target that are not yet known, which
    explain that share of its moves.
    """

    column: str
    feature: str
    share: float
    derived: bool = False


def find_leaks(design: Design, fit: LeastSquares) -> list[Leak]:
    """The leaks of both kinds, the plainest first."""
    leaks = {leak.column: leak for leak in _giveaways(design, fit)}
    leaks |= {leak.column: leak for leak in _derived(design)}
    return sorted(leaks.values(), key=lambda leak: -leak.share)


def _giveaways(design: Design, fit: LeastSquares) -> list[Leak]:
    """Inputs that all but fix the target, alone or as parts of a sum, or are noisy copies of it."""
    sources = np.array([feature.source for feature in design.features])
    own = sources == design.series.name
    if own.all() or fit.spare_rows < 20:
        return []
    # Ranks see through a logarithm, or any other bend.
    features, target = (thinned(part, RANKED_ROWS) for part in (fit.standard, fit.centred))
    ranked = LeastSquares(rankdata(features, axis=0), rankdata(target))
    by_past, by_all = fit.unexplained(own), fit.unexplained(np.ones_like(own))
    by_past_ranks = ranked.unexplained(own)
    # What each feature holds beyond the target's past, and shares with the target.
    undo = fit.gram[:, own] @ np.linalg.pinv(fit.gram[np.ix_(own, own)], 1e-12, hermitian=True)
    spread = np.diag(fit.gram) - (undo * fit.gram[:, own]).sum(axis=1) + 1e-9 * len(fit.centred)
    shared = fit.moments - undo @ fit.moments[own]
    leaks = []
    for name in dict.fromkeys(sources[~own]):
        mine = sources == name
        best = np.flatnonzero(mine)[(shared**2 / spread)[mine].argmax()]
        share = 1 - fit.unexplained(own | mine) / by_past
        # A copy moves one for one with the target's surprises. A cause moves by less than they do.
        slope = shared[best] * fit.scale[best] / len(fit.centred) / by_past if share > 0.5 else 0
        if by_past_ranks > 1e-4 * ranked.centred.var():
            share = max(share, 1 - ranked.unexplained(own | mine) / by_past_ranks)
        if by_all < 0.01 * by_past and by_all < 0.01 * (without := fit.unexplained(~mine)):
            share = max(share, 1 - by_all / without)
        if share > 0.95 or abs(slope - 1) < 0.1:
            leaks.append(Leak(str(name), design.features[best].name, float(share)))
    return leaks


def _derived(design: Design) -> list[Leak]:
    """Inputs that follow from the target's present or future, as no cause of it does.

    A cause has moves of its own, which the target repeats only with noise.
    """
    series = design.series
    columns = {**series.inputs, **series.known}
    longest = int(np.bincount(series.units).max())
    rows = thinned(design.rows, SAMPLED_ROWS)
    if not columns or len(rows) < 40:
        return []
    reach = min(FAR, longest // 3)
    offsets = np.arange(-reach, reach + 1)
    around = take(series.readings, series.earlier(rows[:, None], -offsets))
    near = np.abs(offsets) <= min(NEAR, len(rows) // 10, longest // 6)
    own_rows = series.earlier(rows[:, None], np.arange(OWN_LAGS + 1))
    leaks = []
    for name, column in columns.items():
        values = column.to_numpy()
        feature = next((one for one in design.features if one.source == name), None)
        if feature is None:
            continue
        unknown = offsets > feature.lag - design.horizon
        share = max(
            _filtered(take(values, own_rows), around, near, unknown),
            _picked(values[rows], around[:, near], unknown[near]),
            _pooled(values, series.readings, series.units),
        )
        if share:
            leaks.append(Leak(name, feature.name, share, derived=True))
    return leaks


def _filtered(own: np.ndarray, around: np.ndarray, near: np.ndarray, unknown: np.ndarray) -> float:
    """How much of what the past leaves of an input the `unknown` offsets explain, if nearly all.

    `own` holds the input and its lags, and `around` the target at each offset from them.
    """
    whole = np.isfinite(own).all(axis=1) & np.isfinite(around[:, near]).all(axis=1)
    if whole.sum() < 2 * (near.sum() + OWN_LAGS) or not own[whole, 0].std():
        return 0.0
    own, around, used = own[whole], around[whole], near.copy()
    there = np.isfinite(around)
    moves = np.nan_to_num(np.diff(around, axis=1, prepend=np.nan))  # unlike levels, they differ
    squares, counts = np.einsum("ij,ij->j", moves, moves) + 1e-300, there.sum(axis=0)

    def fitted(rows: np.ndarray, offsets: np.ndarray) -> LeastSquares:
        return LeastSquares(np.hstack([own[rows, 1:], around[:, offsets][rows]]), own[rows, 0])

    rows = np.arange(len(own))
    fit = fitted(rows, used)
    for _ in range(MOST_FAR):
        shares = (np.bincount(rows, fit.residuals, len(own)) @ moves) ** 2 / squares
        shares[used | (counts < 2 * (used.sum() + OWN_LAGS))] = 0
        best = int(shares.argmax())
        if shares[best] <= 0.04 * fit.residuals @ fit.residuals:
            break
        used[max(best - 1, 0) : best + 2] = True
        kept = np.flatnonzero(there[:, used].all(axis=1))
        if len(kept) < used.sum() + 20:
            return 0.0
        rows, fit = kept, fitted(kept, used)
    # Near the ends of a series, a rolling mean may be of fewer values.
    rows = rows[np.abs(fit.residuals) <= np.quantile(np.abs(fit.residuals), 0.97)]
    fit = fitted(rows, used)
    if fit.spare_rows < 10 or not fit.centred.any():
        return 0.0
    left = fit.residuals @ fit.residuals / fit.spare_rows
    past = fitted(rows, used & ~unknown)
    by_past = past.residuals @ past.residuals / past.spare_rows
    # A long mean that was rounded moves by little more than its last digit.
    digit = np.diff(np.unique(own[rows, 0])).min()
    alike = abs(own[rows, 0].mean() - np.nanmean(around[rows][:, near])) < own[rows, 0].std()
    rounded = alike and left < digit**2 / 3 and own[rows, 0].std() > 5 * digit
    explained = left < by_past * (0.5 if rounded else UNEXPLAINED)
    return float(1 - left / by_past) if explained and by_past > 1e-9 * fit.centred.var() else 0.0


def _picked(values: np.ndarray, around: np.ndarray, unknown: np.ndarray) -> float:
    """1 if the input is always one of the target's values nearby, as a median or maximum is."""
    equal = around == values[:, None]
    matched, by_chance = equal.any(axis=1), (around == values[::-1, None]).any(axis=1)
    early = matched & ~equal[:, ~unknown].any(axis=1)
    always = matched.sum() > 0.95 * np.isfinite(values).sum()
    return float(always and by_chance.mean() < 0.3 and early.mean() > 0.03)


def _pooled(values: np.ndarray, target: np.ndarray, units: np.ndarray) -> float:
    """1 if the input stays at the target's mean or sum for each week, month or such period."""
    begins = (np.diff(values, prepend=np.nan) != 0) | (np.diff(units, prepend=-1) != 0)
    if not max(3, units.max() + 1) < begins.sum() <= len(values) / 2:
        return 0.0
    periods = pd.Series(target).groupby(begins.cumsum()).agg(["mean", "sum", "sem"])
    close = [
        (periods[how] - values[begins]).abs() < 0.1 * periods["sem"] for how in ("mean", "sum")
    ]
    return float(max(part.mean() for part in close) >= 0.75)
