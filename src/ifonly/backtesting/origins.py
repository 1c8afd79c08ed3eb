"""Forecast origins: the points that part what a backtest knows from what it must forecast."""

from dataclasses import dataclass, replace

import numpy as np

from ifonly.backtesting.naive import seasonal_naive
from ifonly.backtesting.steps import StepIndex, take
from ifonly.data.panel import Panel
from ifonly.errors import IfonlyError
from ifonly.text import counted

TESTED_SHARE = 0.3


@dataclass(frozen=True)
class Origin:
    """One origin of some of a panel's series. `values` always has an entry for each row."""

    panel: Panel
    index: StepIndex
    known: np.ndarray
    """The mask of the rows up to the origin, in every series."""
    series: np.ndarray
    """The series to forecast, as positions in `panel.ids`."""
    ahead: np.ndarray
    """(series, horizon): the rows that follow, with -1 where there is none."""

    def only(self, kept: np.ndarray) -> "Origin":
        """With just those of its `series` that are in a mask."""
        return replace(self, series=self.series[kept], ahead=self.ahead[kept])

    def past(self) -> Panel:
        """The known rows of its `series`."""
        return self.panel.take(self.known & np.isin(self.panel.units, self.series))

    def actual(self, values: np.ndarray) -> np.ndarray:
        """What followed, as (series, horizon, ...), with NaN where there is no row."""
        return take(values, self.ahead)

    def naive(self, values: np.ndarray, period: int = 1) -> np.ndarray:
        """The seasonal naive forecast of `actual`. A period of 1 repeats the last value."""
        steps = np.arange(1, self.ahead.shape[1] + 1)
        forecast = seasonal_naive(self.index, values, self.ahead, steps, period)
        return np.where(self.ahead < 0, np.nan, forecast)


def last_origin(panel: Panel, horizon: int) -> Origin:
    """Holds out the last `horizon` steps of each series, wherever that series ends."""
    index = StepIndex.of(panel)
    lasts = np.flatnonzero(panel.lasts)
    known = index.keys <= index.keys[lasts][panel.units] - horizon
    ahead = index.earlier(lasts[:, None], np.arange(horizon)[::-1])
    return Origin(panel, index, known, panel.units[lasts], ahead)


def rolling_origins(
    panel: Panel, index: StepIndex, horizon: int, most: int, seen: int = 0
) -> list[Origin]:
    """Up to `most` origins in the last 30% of the times, whose horizons never overlap.

    Each has the series that were seen just before it. None lies within the first `seen` ticks.
    """
    tested = int(TESTED_SHARE * index.span)
    if tested < 2 * horizon:
        raise IfonlyError(
            f"{counted(index.span, 'time')} leave no room for two forecasts of {horizon} steps in "
            f"the last {TESTED_SHARE:.0%}: shorten the horizon, or give more data."
        )
    if (tested := min(tested, index.span - seen)) < 2 * horizon:
        raise IfonlyError(
            f"Only {counted(tested, 'time')} came after the model's training, too few for two "
            f"forecasts of {horizon} steps. Add later data, or give a model that can be refitted."
        )
    count, origins = min(most, tested // horizon), []
    for start in index.span - tested + np.arange(count) * (tested - horizon) // (count - 1):
        latest = np.flatnonzero(index.ticks == start - 1)
        latest = latest[np.diff(panel.units[latest], append=-1) != 0]
        ahead = index.earlier(latest[:, None], -np.arange(1, horizon + 1))
        origins.append(Origin(panel, index, index.ticks < start, panel.units[latest], ahead))
    return origins
