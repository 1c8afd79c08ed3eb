"""The regular grid that a table's times lie on: its calendar, its step and how it continues."""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from ifonly.data.closures import DAY, OpeningHours
from ifonly.text import counted

Calendar = Literal["number", "instant", "day", "workday", "month", "open"]
_ROUNDING = 0.01  # of a step, by which written times may miss the grid
_CYCLES: dict[Calendar, tuple[float, ...]] = {
    "number": (),
    "instant": (DAY, 7 * DAY, 365.25 * DAY),
    "day": (7, 365.25),
    "workday": (5, 365.25 * 5 / 7),
    "month": (12,),
}
_PACE_NAMES = {DAY / 1440: "minute", DAY / 24: "hour", DAY: "day"}
_PACES = [count * unit for unit in (1e6, 60e6, 3600e6) for count in (1, 2, 5, 10, 15, 20, 30)]
# One zone for each way of changing the clocks, and then the others whose midnight may be meant.
_SUMMER_TIMES = ("Europe/Berlin", "America/New_York", "Australia/Sydney", "Pacific/Auckland")
_ZONES = (
    *_SUMMER_TIMES,
    *("Europe/London", "Europe/Helsinki", "Atlantic/Azores", "Asia/Jerusalem", "Africa/Cairo"),
    *("America/Chicago", "America/Denver", "America/Los_Angeles", "America/Anchorage"),
    *("America/Halifax", "America/St_Johns", "America/Mexico_City", "America/Santiago"),
    *("America/Sao_Paulo", "Australia/Adelaide"),
)
_MOST_ROLLED = 4  # days by which a weekend and a holiday move a monthly date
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
    """Counts times in ticks of its `kind`: plain numbers, microseconds, days, months or open steps.

    Saved forecasters hold these fields.
    """

    kind: Calendar
    step: float = 1.0  # in ticks
    zone: str = "None"
    day_of_month: int = 1  # 31 means the last
    roll: Literal["forward", "backward"] | None = None  # from there to a working day
    hours: OpeningHours | None = None  # for the kind "open"
    local: str | None = None  # the zone whose calendar it follows, for times that are kept in UTC

    @classmethod
    def infer(cls, times: pd.Index, same_unit: np.ndarray) -> "Clock":
        """From times sorted within units; `same_unit` marks the neighbours that share one."""
        if not isinstance(times, pd.DatetimeIndex):
            return cls("number")._paced(times, same_unit)
        onward = same_unit & (times[1:] != times[:-1])
        clock = cls("instant", zone=str(times.tz))._calendar(times, onward)
        in_utc = times.tz is None or times.tz.utcoffset(None) == pd.Timedelta(0)
        if in_utc and clock.kind == "instant" and clock.step > 0.9 * DAY:
            clock = clock._in_local_days(times, onward)
        return clock._with_closures(times, onward, in_utc)

    def _paced(self, times: pd.Index, onward: np.ndarray) -> "Clock":
        moves = np.diff(self.ticks(times))[onward]
        return replace(self, step=_usual_step(moves[moves > 0]))

    def _calendar(self, times: pd.DatetimeIndex, onward: np.ndarray) -> "Clock":
        wall = self._wall(times)
        days = np.diff(_microseconds(wall))[onward] / DAY
        if (days % 1).any() or not days.all() or not len(wall):
            return self._paced(times, onward)
        if monthly := _day_of_month(wall, days):
            return replace(self, kind="month", **monthly)._paced(times, onward)
        # Markets and offices close at weekends, which is no gap.
        closes = (days == 1).any() and (days >= 3).any() and wall.day_of_week.max() < 5
        return replace(self, kind="workday" if closes else "day")._paced(times, onward)

    def _in_local_days(self, times: pd.DatetimeIndex, onward: np.ndarray) -> "Clock":
        """Days that begin an hour earlier in summer, as a local midnight does in UTC."""
        distinct, fitting = times.unique(), {}
        if len(np.unique(_microseconds(distinct) % DAY)) == 2:
            for zone in _ZONES:
                hours = np.unique(_microseconds(replace(self, local=zone)._wall(distinct)) % DAY)
                if len(hours) == 1:
                    fitting[zone] = hours[0]
        if not fitting:
            return self
        return replace(self, local=min(fitting, key=fitting.__getitem__))._calendar(times, onward)

    def _with_closures(self, times: pd.DatetimeIndex, onward: np.ndarray, in_utc: bool) -> "Clock":
        daily = self.kind in ("day", "workday") and self.step < 7
        if not (daily or self.kind == "instant"):
            return self
        moves = np.diff(self.ticks(times))[onward] / self.step
        if (np.abs(moves - 1) < 0.25).all():
            return self
        distinct, pace = times.unique(), DAY if daily else self.step
        if not daily and (DAY % pace or (moves != 1).mean() > 0.5):  # a logger's jitter
            pace = min(_PACES, key=lambda usual: abs(usual / self.step - 1))
            pace = pace if abs(pace / self.step - 1) < 0.1 else self.step

        def counted_in(zone: str | None) -> "Clock":
            wall = _microseconds(replace(self, local=zone)._wall(distinct))
            hours = OpeningHours.infer(wall, pace)
            return replace(self, kind="open", step=1.0, hours=hours, local=zone) if hours else self

        def misfits(clock: Clock) -> int:
            return off_grid(clock.ticks(distinct)).sum() + (clock.steps(times)[onward] > 1.5).sum()

        found = counted_in(self.local)
        if found.hours and in_utc and not daily and misfits(found):
            found = min(
                [found, *(c for c in map(counted_in, _SUMMER_TIMES) if c.hours)], key=misfits
            )
        only_weekends = found.hours and self.kind == "workday" and len(found.hours.per_day) == 5
        return self if only_weekends else found

    def _wall(self, times: Any) -> pd.DatetimeIndex:
        if self.local:
            times = (times.tz_localize("UTC") if times.tz is None else times).tz_convert(self.local)
        return times.tz_localize(None)

    @property
    def dated(self) -> bool:
        return self.kind != "number"

    def __str__(self) -> str:
        """The step, such as "10min", "1 working day" or "0.5"."""
        if self.hours:
            return show_duration(pd.Timedelta(self.hours.pace, "us"))
        if self.kind in ("workday", "month"):
            return counted(round(self.step), _STEP_NAMES[self.kind, 1])
        if self.dated:
            return show_duration(pd.Timedelta(self.step, "D" if self.kind == "day" else "us"))
        return f"{self.step:.6g}"

    @property
    def step_name(self) -> str:
        """Such as "week", or else "step"."""
        if self.hours:
            return f"open {_PACE_NAMES.get(self.hours.pace, 'step')}"
        return _STEP_NAMES.get((self.kind, self.step), "step")

    def span(self, steps: int) -> str:
        """Such as "14 days"."""
        return counted(steps, self.step_name)

    def cycles(self) -> list[float]:
        """The lengths of the calendar's cycles (day, week, year), in steps."""
        if self.hours:
            days = self.hours.per_day.astype(float).tolist()
            cycles = [*(days[:1] if len(set(days)) == 1 else ()), sum(days), sum(days) * 365.25 / 7]
            return [cycle for cycle in dict.fromkeys(cycles) if cycle >= 2]
        return [ticks / self.step for ticks in _CYCLES[self.kind] if ticks >= 2 * self.step]

    def ticks(self, times: pd.Index) -> np.ndarray:
        """Each time as a count from 1970. A weekend lies half way between two working days."""
        if self.kind == "number":
            return times.to_numpy(float)
        if self.kind == "instant":
            return _microseconds(times)
        wall = self._wall(times)
        if self.hours:
            return self.hours.ticks(_microseconds(wall))
        if self.kind == "workday":
            dates = wall.to_numpy("M8[D]")
            return np.busday_count("1970-01-01", dates) - 0.5 * ~np.is_busday(dates)
        return wall.to_period("M" if self.kind == "month" else "D").asi8.astype(float)

    def steps(self, times: pd.Index) -> np.ndarray:
        """From each time to the next. Rows outside the usual hours follow each other, too."""
        steps = np.diff(self.ticks(times)) / self.step
        if self.hours:
            steps = np.maximum(
                steps, np.minimum(np.diff(_microseconds(times)) / self.hours.pace, 1)
            )
        return steps

    def around(self, last: pd.Index, steps: np.ndarray) -> np.ndarray:
        """The times that lie `steps` after each of `last`, as (len(last), len(steps))."""
        start, ahead = last.repeat(len(steps)), np.tile(steps, len(last)) * self.step
        if self.kind == "number":
            moved = start + ahead.astype(start.dtype)
        elif self.kind == "instant":
            moved = start + pd.to_timedelta(ahead, "us")
        else:
            wall = self._wall(start)
            if self.hours:
                ticks = np.floor(self.ticks(start) + 0.49) + ahead
                moved = pd.DatetimeIndex(self.hours.wall(ticks).astype(np.int64).astype("M8[us]"))
            else:
                moved = self._dates(wall, ahead.astype(int)) + (wall - wall.normalize())
            zone, summer = self.local or last.tz, np.ones(len(wall), bool)
            moved = moved.tz_localize(zone, ambiguous=summer, nonexistent="shift_forward")
            moved = moved.tz_convert(last.tz) if self.local else moved
        return moved.astype(last.dtype).to_numpy().reshape(len(last), len(steps))

    def _dates(self, wall: pd.DatetimeIndex, ahead: np.ndarray) -> pd.DatetimeIndex:
        if self.kind == "workday":
            return pd.DatetimeIndex(np.busday_offset(wall.to_numpy("M8[D]"), ahead, "backward"))
        if self.kind == "day":
            return wall.normalize() + pd.to_timedelta(ahead, "D")
        months = wall.to_period("M") + ahead
        days = np.minimum(self.day_of_month, months.days_in_month) - 1
        dates = months.to_timestamp() + pd.to_timedelta(days, "D")
        if self.roll is None:
            return dates
        within: Any = "modifiedfollowing" if self.roll == "forward" else "modifiedpreceding"
        return pd.DatetimeIndex(np.busday_offset(dates.to_numpy("M8[D]"), 0, within))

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


def _day_of_month(wall: pd.DatetimeIndex, apart: np.ndarray) -> dict[str, Any]:
    """A monthly clock's fields, if dates that lie so many days `apart` are monthly."""
    day = 31 if wall.is_month_end.all() else int(wall.day.max())
    if (wall.day == np.minimum(day, wall.days_in_month)).all():
        return {"day_of_month": day}
    if not len(apart) or apart.min() < 24 or not (apart % 7).any() or wall.day_of_week.max() > 4:
        return {}
    if (wall.days_in_month - wall.day <= _MOST_ROLLED).all():
        return {"day_of_month": 31, "roll": "backward"}
    if (first := int(wall.day.min())) < day - _MOST_ROLLED:
        return {}
    if day <= 1 + _MOST_ROLLED or (wall.day == first).sum() >= (wall.day == day).sum():
        return {"day_of_month": 1 if day <= 1 + _MOST_ROLLED else first, "roll": "forward"}
    return {"day_of_month": day, "roll": "backward"}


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


def read_duration(text: str) -> pd.Timedelta:
    """Such as "10min" or "2d", of which pandas takes only "2D". Raises ValueError."""
    return pd.Timedelta(re.sub(r"(?<=[\d ])[dw]$", lambda letter: letter[0].upper(), text))


def show_time(time: Any) -> str:
    """A number, date or time on the local clock, without idle zeros."""
    if isinstance(time, np.datetime64 | pd.Timestamp):
        return str(pd.Timestamp(time).tz_localize(None)).removesuffix(" 00:00:00")
    time = round(time, 6) if abs(time) >= 0.1 else float(f"{time:.6g}")
    return f"{time:.16g}"


def show_minute(time: Any) -> str:
    """As `show_time`, without seconds that are zero."""
    text = show_time(time)
    return text.removesuffix(":00") if text.count(":") == 2 else text
