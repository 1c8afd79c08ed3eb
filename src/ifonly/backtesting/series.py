"""What is known of each series at an origin, on the regular grid that other libraries expect."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ifonly.backtesting.origins import Origin
from ifonly.data.clock import Clock
from ifonly.errors import IfonlyError, listing

_MOST_STEPS_PER_ROW, _ALWAYS_ALLOWED_STEPS = 50, 10_000


@dataclass(frozen=True)
class Series:
    """One series up to an origin. It holds no later value of the target, so none can leak."""

    id: Any
    values: np.ndarray
    """One for each step, from its first value on; NaN where there is none."""
    times: pd.Index
    """Those of `values`, and then of the horizon."""
    known: dict[Any, np.ndarray]
    """The columns that are known in advance, at all of `times`. Blanks hold the value before."""
    clock: Clock

    def filled(self) -> "Series":
        """With the last value carried over each hole."""
        return replace(self, values=self.values[_latest(~np.isnan(self.values))])

    def known_numbers(self) -> np.ndarray | None:
        """`known` as (times, columns), or None if there is no such column."""
        if texts := [name for name, part in self.known.items() if part.dtype.kind not in "biuf"]:
            raise IfonlyError(f"This model takes only numbers: encode {listing(texts)}.")
        return np.column_stack(list(self.known.values())).astype(float) if self.known else None


def series_at(origin: Origin, target: Any, known: Sequence[Any]) -> dict[int, Series]:
    """Those of the origin's series that have a value by then, by their place in `origin.series`."""
    panel, keys, horizon = origin.panel, origin.index.keys, origin.ahead.shape[1]
    values = panel.numbers([target])[:, 0]
    values = np.where(origin.known & np.isfinite(values), values, np.nan)
    columns = {name: _plain(panel.series(name)) for name in known}
    bounds = np.searchsorted(panel.units, np.arange(len(panel.ids) + 1))
    found = {}
    for place, (unit, ahead) in enumerate(zip(origin.series, origin.ahead, strict=True)):
        rows = bounds[unit] + np.flatnonzero(origin.known[bounds[unit] : bounds[unit + 1]])
        if np.isnan(values[rows]).all():
            continue
        rows = rows[np.isnan(values[rows]).argmin() :]
        steps = keys[rows] - keys[rows[0]]
        if (length := steps[-1] + 1) > max(_MOST_STEPS_PER_ROW * len(rows), _ALWAYS_ALLOWED_STEPS):
            raise IfonlyError(
                f"The {len(rows):,} rows up to {panel.place(rows[-1])} span {length:,} steps of "
                f"{panel.clock}. Resample them, or leave out those before a long pause."
            )
        grid = np.r_[np.full(length, -1), ahead]
        grid[steps] = rows
        times = panel.clock.around(panel.times[rows[-1:]], np.arange(1 - length, horizon + 1))[0]
        found[place] = Series(
            panel.ids[unit],
            np.where(grid < 0, np.nan, values[grid])[:length],
            pd.Index(times),
            {name: _carried(column, grid, name) for name, column in columns.items()},
            panel.clock,
        )
    return found


def _plain(column: pd.Series) -> np.ndarray:
    is_number = column.dtype.kind in "biuf"
    return column.to_numpy(float, na_value=np.nan) if is_number else column.to_numpy(object)


def _carried(column: np.ndarray, grid: np.ndarray, name: Any) -> np.ndarray:
    present = (grid >= 0) & pd.notna(column[grid])
    if not present.any():
        raise IfonlyError(f"{name!r} is blank throughout a series: fill it, or leave it out.")
    return column[grid[_latest(present)]]


def _latest(present: np.ndarray) -> np.ndarray:
    """For each place, the last one so far that is present; before any, the first that is."""
    return np.maximum.accumulate(np.where(present, np.arange(len(present)), present.argmax()))
