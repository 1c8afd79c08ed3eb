"""The regular grid that a table's times lie on, and how it continues."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from ifonly.errors import IfonlyError
from ifonly.text import counted

Kind = Literal["number", "instant", "day", "workday", "month"]
DAY = 86_400e6  # in microseconds
_CYCLES: dict[Kind, tuple[float, ...]] = {
    "number": (),
    "instant": (DAY, 7 * DAY, 365.25 * DAY),
    "day": (7, 365.25),
    "workday": (5, 365.25 * 5 / 7),
    "month": (12,),
}
_STEP_NAMES: dict[tuple[Kind, float], str] = {
    ("instant", DAY / 24): "hour",
    ("day", 1): "day",
    ("day", 7): "week",
    ("workday", 1): "working day",
    ("month", 1): "month",
    ("month", 3): "quarter",
}


@dataclass(frozen=True)
class Clock:
    """Counts times in ticks of its `kind`: plain numbers, microseconds, days or months."""

    kind: Kind
    step: float = 1.0  # in ticks
    zone: str = "None"
    day_of_month: int = 1  # 31 means the last

    @classmethod
    def infer(cls, times: pd.Index, same_series: np.ndarray) -> "Clock":
        """From times sorted within series; `same_series` marks neighbours that share one."""
        kind, zone, day = "number", "None", 1
        if isinstance(times, pd.DatetimeIndex):
            wall, zone = times.tz_localize(None), str(times.tz)
            days = np.diff(_microseconds(wall))[same_series] / DAY
            day = 31 if wall.is_month_end.all() else int(wall.day.max())
            if (days % 1).any() or not days.all():
                kind = "instant"
            elif (wall.day == np.minimum(day, wall.days_in_month)).all():
                kind = "month"
            elif (days == 1).any() and (days == 3).any() and wall.day_of_week.max() < 5:
                kind = "workday"
            else:
                kind = "day"
        steps = np.diff(cls(kind).ticks(times))[same_series]  # type: ignore[arg-type]
        if not steps.size:
            raise IfonlyError("No series has two rows, so the time step is unknown: add history.")
        shortest = steps[steps < 1.001 * steps.min()].mean()  # evens out rounded decimals
        return cls(kind, float(shortest), zone, day)  # type: ignore[arg-type]

    def ticks(self, times: pd.Index) -> np.ndarray:
        if self.kind == "number":
            return times.to_numpy(float)
        if self.kind == "instant":
            return _microseconds(times)
        wall = times.tz_localize(None).to_numpy()
        if self.kind == "workday":
            dates = wall.astype("M8[D]")
            return np.busday_count("1970-01-01", dates) - 0.5 * ~np.is_busday(dates)
        return wall.astype("M8[M]" if self.kind == "month" else "M8[D]").astype(float)

    def around(self, last: pd.Index, steps: np.ndarray) -> np.ndarray:
        """The times that lie `steps` after each of `last`, as (len(last), len(steps))."""
        start, ahead = last.repeat(len(steps)), np.tile(steps, len(last)) * self.step
        if self.kind == "number":
            moved = start + ahead.astype(start.dtype)
        elif self.kind == "instant":
            moved = start + pd.to_timedelta(ahead, "us")
        else:
            wall = start.tz_localize(None)
            dates = self._dates(wall.to_numpy(), ahead.astype(int))
            moved = (pd.DatetimeIndex(dates) + (wall - wall.normalize())).tz_localize(
                last.tz, ambiguous=np.ones(len(wall), bool), nonexistent="shift_forward"
            )
        return moved.astype(last.dtype).to_numpy().reshape(len(last), len(steps))

    def _dates(self, wall: np.ndarray, ahead: np.ndarray) -> np.ndarray:
        if self.kind == "day":
            return wall.astype("M8[D]") + ahead
        if self.kind == "workday":
            return np.busday_offset(wall.astype("M8[D]"), ahead, roll="backward")
        month = wall.astype("M8[M]") + ahead
        ends = (month + 1).astype("M8[D]") - 1
        return np.minimum(month.astype("M8[D]") + self.day_of_month - 1, ends)

    def phases(self, last: pd.Index, steps: np.ndarray) -> np.ndarray:
        """As `around`, but in steps since a fixed origin on the wall clock."""
        ticks = self.ticks(last)[:, None] + steps * self.step
        if self.kind == "instant" and last.tz is not None:
            local = pd.to_datetime(ticks.ravel(), unit="us", utc=True).tz_convert(last.tz)
            ticks = _microseconds(local.tz_localize(None)).reshape(ticks.shape)
        return ticks / self.step

    def span(self, steps: int) -> str:
        """Such as "14 days"."""
        return counted(steps, _STEP_NAMES.get((self.kind, self.step), "step"))

    def cycles(self) -> list[float]:
        """The lengths of the calendar's cycles (day, week, year), in steps."""
        return [ticks / self.step for ticks in _CYCLES[self.kind] if ticks >= 2 * self.step]


def _microseconds(times: pd.DatetimeIndex) -> np.ndarray:
    return times.as_unit("us").asi8.astype(float)
