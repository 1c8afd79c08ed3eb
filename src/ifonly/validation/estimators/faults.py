"""Faults of the data that would mislead any model: leaks and jumps."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d
from scipy.stats import rankdata

from ifonly.validation.estimators.design import Design
from ifonly.validation.estimators.series import AuditedSeries
from ifonly.validation.inference import LeastSquares

RANKED_ROWS = 20_000
JUMP_SIZE = 5  # times a large step nearby: ten standard deviations of normal noise
BLOCK = 100
RARE = 0.005  # steps that come more often are the series' nature, as with occasional sales


@dataclass(frozen=True)
class Leak:
    """An input that removes `share` of the error that the target's own past leaves."""

    column: str
    feature: str
    share: float


def find_leaks(design: Design, fit: LeastSquares) -> list[Leak]:
    """Inputs that all but fix the target, alone or as parts of a sum, or are noisy copies of it."""
    sources = np.array([feature.source for feature in design.features])
    own = sources == design.series.name
    if own.all() or fit.spare_rows < 20:
        return []
    # Ranks see through a logarithm, or any other bend.
    sample = slice(None, None, len(fit.centred) // RANKED_ROWS + 1)
    ranked = LeastSquares(rankdata(fit.standard[sample], axis=0), rankdata(fit.centred[sample]))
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
    return sorted(leaks, key=lambda leak: -leak.share)


@dataclass(frozen=True)
class Jump:
    """A step `size` times the large ones near it. `returns` if the next step undoes it."""

    column: str
    time: Any
    unit: Any
    before: float
    after: float
    size: float
    returns: bool


def find_jumps(series: AuditedSeries) -> list[Jump]:
    """The jumps of the target, then of the inputs; within a column, the largest first."""
    columns = {series.name: series.readings} | {
        name: values.to_numpy() for name, values in series.inputs.items()
    }
    return [jump for name, values in columns.items() for jump in _jumps(series, name, values)]


def _jumps(series: AuditedSeries, name: str, values: np.ndarray) -> list[Jump]:
    rows = np.flatnonzero((np.diff(series.keys) == 1) & ~np.isnan(np.diff(values))) + 1
    if len(rows) < BLOCK // 2:
        return []
    steps = values[rows] - values[rows - 1]
    sizes = pd.Series(np.abs(steps))
    sizes = (sizes / sizes.groupby(series.units[rows]).transform("mean")).fillna(0).to_numpy()
    blocks = np.resize(sizes, (-(-len(sizes) // BLOCK), BLOCK))
    large = maximum_filter1d(np.quantile(blocks, 0.95, axis=1), 3).repeat(BLOCK)[: len(sizes)]
    familiar = np.sort(sizes)[-max(int(RARE * len(sizes)), 10)]
    found = np.flatnonzero((sizes > JUMP_SIZE * np.maximum(large, familiar / 2)) & (large > 0))
    undone = np.abs(steps + np.append(steps[1:], 0)) < 0.3 * np.abs(steps)
    jumps = [
        Jump(
            name,
            series.times[row],
            None if series.panel.unit is None else series.panel.ids[series.units[row]],
            float(values[row - 1]),
            float(values[row]),
            float(sizes[place] / large[place]),
            bool(undone[place]),
        )
        for place, row in zip(found, rows[found], strict=True)
        if not (place and undone[place - 1])
    ]
    return sorted(jumps, key=lambda jump: -jump.size)
