"""Steps so large that they look like faults of the data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d

from ifonly.validation.estimators.series import AuditedSeries

JUMP_SIZE = 5  # times a large step nearby: ten standard deviations of normal noise
BLOCK = 100
RARE = 0.005  # steps that come more often are the series' nature, as with occasional sales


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
