"""The regular grid that a table's times lie on: its calendar, its step and how it continues."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from ifonly.text import counted

Calendar = Literal["number", "instant", "day", "workday", "month"]
DAY = 86_400e6  # in microseconds
_ROUNDING = 0.01  # of a step, by which written times may miss the grid
_CYCLES: dict[Calendar, tuple[float, ...]] = {
    "number": (),
    "instant": (DAY, 7 * DAY, 365.25 * DAY),
    "day": (7, 365.25),
    "workday": (5, 365.25 * 5 / 7),
    "month": (12,),
}
_STEP_NAMES: dict[tuple[Calendar, float], str] = {
    ("instant", DAY / 24): "hour",
    ("day", 1): "day",
    ("day", 7): "week",
    ("workday", 1): "working day",
    ("month", 1): "month",
    ("month", 3): "quarter",
}


@dataclass(frozen=True)
class Clock:
    """Counts times in ticks of its `kind`: plain numbers, microseconds, days or months.

    Saved forecasters hold these fields.
    """

    kind: Calendar
    step: float = 1.0  # in ticks
    zone: str = "None"
    day_of_month: int = 1  # 31 means the last

    @classmethod
    def infer(cls, times: pd.Index, same_unit: np.ndarray) -> "Clock":
        """From times sorted within units; `same_unit` marks the neighbours that share one."""
        clock = cls("number")
        if isinstance(times, pd.DatetimeIndex):
            clock = cls._calendar(times, same_unit & (times[1:] != times[:-1]))
        moves = np.diff(clock.ticks(times))[same_unit]
        return replace(clock, step=_usual_step(moves[moves > 0]))

    @classmethod
    def _calendar(cls, times: pd.DatetimeIndex, onward: np.ndarray) -> "Clock":
        wall, zone = times.tz_localize(None), str(times.tz)
        days = np.diff(_microseconds(wall))[onward] / DAY
        if (days % 1).any() or not days.all() or not len(wall):
            return cls("instant", zone=zone)
        day = 31 if wall.is_month_end.all() else int(wall.day.max())
        if (wall.day == np.minimum(day, wall.days_in_month)).all():
            return cls("month", zone=zone, day_of_month=day)
        # Markets and offices close at weekends, which is no gap.
        closes = (days == 1).any() and (days >= 3).any() and wall.day_of_week.max() < 5
        return cls("workday" if closes else "day", zone=zone)

    @property
    def dated(self) -> bool:
        return self.kind != "number"

    def __str__(self) -> str:
        """The step, such as "10min", "1 working day" or "0.5"."""
        if self.kind in ("workday", "month"):
            return counted(round(self.step), _STEP_NAMES[self.kind, 1])
        if self.dated:
            return show_duration(pd.Timedelta(self.step, "D" if self.kind == "day" else "us"))
        return f"{self.step:.6g}"

    def span(self, steps: int) -> str:
        """Such as "14 days"."""
        return counted(steps, _STEP_NAMES.get((self.kind, self.step), "step"))

    def cycles(self) -> list[float]:
        """The lengths of the calendar's cycles (day, week, year), in steps."""
        return [ticks / self.step for ticks in _CYCLES[self.kind] if ticks >= 2 * self.step]

    def ticks(self, times: pd.Index) -> np.ndarray:
        """Each time as a count from 1970. A weekend lies half way between two working days."""
        if self.kind == "number":
            return times.to_numpy(float)
        if self.kind == "instant":
            return _microseconds(times)
        wall = times.tz_localize(None)
        if self.kind == "workday":
            dates = wall.to_numpy("M8[D]")
            return np.busday_count("1970-01-01", dates) - 0.5 * ~np.is_busday(dates)
        return wall.to_period("M" if self.kind == "month" else "D").asi8.astype(float)

    def around(self, last: pd.Index, steps: np.ndarray) -> np.ndarray:
        """The times that lie `steps` after each of `last`, as (len(last), len(steps))."""
        start, ahead = last.repeat(len(steps)), np.tile(steps, len(last)) * self.step
        if self.kind == "number":
            moved = start + ahead.astype(start.dtype)
        elif self.kind == "instant":
            moved = start + pd.to_timedelta(ahead, "us")
        else:
            wall = start.tz_localize(None)
            moved = self._dates(wall, ahead.astype(int)) + (wall - wall.normalize())
            summer = np.ones(len(wall), bool)
            moved = moved.tz_localize(last.tz, ambiguous=summer, nonexistent="shift_forward")
        return moved.astype(last.dtype).to_numpy().reshape(len(last), len(steps))

    def _dates(self, wall: pd.DatetimeIndex, ahead: np.ndarray) -> pd.DatetimeIndex:
        if self.kind == "workday":
            return pd.DatetimeIndex(np.busday_offset(wall.to_numpy("M8[D]"), ahead, "backward"))
        if self.kind == "day":
            return wall.normalize() + pd.to_timedelta(ahead, "D")
        months = wall.to_period("M") + ahead
        days = np.minimum(self.day_of_month, months.days_in_month) - 1
        return months.to_timestamp() + pd.to_timedelta(days, "D")

    def phases(self, last: pd.Index, steps: np.ndarray) -> np.ndarray:
        """As `around`, but in steps since a fixed origin on the wall clock."""
        ticks = self.ticks(last)[:, None] + steps * self.step
        if self.kind == "instant" and last.tz is not None:
            local = pd.to_datetime(ticks.ravel(), unit="us", utc=True).tz_convert(last.tz)
            ticks = _microseconds(local.tz_localize(None)).reshape(ticks.shape)
        return ticks / self.step


def off_grid(steps: np.ndarray) -> np.ndarray:
    """Which of these spans, counted in steps, are no whole number of them."""
    return np.abs(steps - steps.round()) > _ROUNDING


def _usual_step(moves: np.ndarray) -> float:
    """The typical move or, where most rows are absent, the one that all are multiples of."""
    if not len(moves):
        return 1.0

    def evened(step: float) -> float:
        alike = moves[np.abs(moves / step - 1) < _ROUNDING / 10]  # decimals that were rounded
        return float(step if step % 1 == 0 else alike.mean())

    typical, shortest = evened(np.quantile(moves, 0.5, method="lower")), evened(moves.min())
    sparse = np.mean(np.abs(moves / typical - 1) < _ROUNDING) <= 0.5
    return shortest if sparse and not off_grid(moves / shortest).any() else typical


def _microseconds(times: pd.DatetimeIndex) -> np.ndarray:
    whole = times.as_unit("us").asi8.astype(float)
    return whole + times.nanosecond.to_numpy() / 1000 if times.unit == "ns" else whole


def show_duration(span: pd.Timedelta) -> str:
    """Such as "10min", which `resample` accepts."""
    for unit in ("D", "h", "min", "s", "ms"):
        if span % pd.Timedelta(1, unit) == pd.Timedelta(0):
            return f"{span // pd.Timedelta(1, unit)}{unit}"
    return f"{span / pd.Timedelta(1, 'ms'):.6g}ms"


def show_time(time: Any) -> str:
    """A number, date or time on the local clock, without idle zeros."""
    if isinstance(time, np.datetime64 | pd.Timestamp):
        return str(pd.Timestamp(time).tz_localize(None)).removesuffix(" 00:00:00")
    time = round(time, 6) if abs(time) >= 0.1 else float(f"{time:.6g}")
    return f"{time:.16g}"
