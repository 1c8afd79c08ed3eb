"""The hours of the week at which a table has rows: nights, Sundays and lunch are then no gaps.

Times here are microseconds from 1970 on the wall clock.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

DAY = 86_400e6
WEEK = 7 * DAY
_MONDAY = 4 * DAY  # 1970 began on a Thursday
_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_SHORTEST_PACE = 1e6
# More or shorter stretches than these are a logger's snapshots, which no window may join.
_MOST_SPANS, _LEAST_OPEN = 28, 0.05
_RARE, _MOST_EXTRA = 0.2, 0.03  # the share of times that a closed hour may have rows; of all rows
_BY_CHANCE = 0.002


@dataclass(frozen=True)
class OpeningHours:
    """A week's open steps. Saved models hold these fields."""

    pace: float  # from one step to the next while it is open
    spans: tuple[tuple[float, int], ...]  # each one's first step since Monday 00:00, and its steps

    @classmethod
    def infer(cls, wall: np.ndarray, pace: float) -> "OpeningHours | None":
        """The hours that these times show, if they close more regularly than chance would."""
        wall = np.unique(wall) - _MONDAY
        if len(wall) < 4 or pace < _SHORTEST_PACE or DAY % pace:
            return None
        # An afternoon may begin at half past, when the morning's hours begin on the hour.
        for grain in (pace / 4, pace) if 60e6 <= pace < DAY else (pace,):
            phase = np.angle(np.exp(2j * np.pi * (wall % grain) / grain).sum()) / (2 * np.pi)
            phase = np.round(phase * grain, -6) % grain
            places = (wall - phase) / grain
            slack = 0.25 if grain == pace else 1e-6
            if np.mean(np.abs(places - places.round()) <= slack) < 0.95:
                continue
            per_day, per_step = int(DAY / grain), int(pace / grain)
            is_open = _open_places(np.unique(places.round().astype(np.int64)), per_day, per_step)
            opened = np.flatnonzero(is_open)
            apart = np.diff(opened, append=opened[:1] + len(is_open))
            if len(opened) and apart.min() >= per_step:
                runs = np.split(opened, np.flatnonzero(apart[:-1] > per_step) + 1)
                spans = tuple((float(phase + run[0] * grain), len(run)) for run in runs)
                share = len(opened) * pace / WEEK
                return (
                    cls(pace, spans)
                    if _LEAST_OPEN <= share < 1 and len(runs) <= _MOST_SPANS
                    else None
                )
        return None

    @cached_property
    def _steps(self) -> np.ndarray:
        return np.concatenate([start + self.pace * np.arange(n) for start, n in self.spans])

    @property
    def per_day(self) -> np.ndarray:
        """The steps of each day that has any."""
        return np.unique(self._steps // DAY, return_counts=True)[1]

    def ticks(self, wall: np.ndarray) -> np.ndarray:
        """Open steps since 1970. A closed time lies half way between two."""
        weeks, within = np.divmod(wall - _MONDAY - self._steps[0] + self.pace / 2, WEEK)
        steps = self._steps - self._steps[0]
        nearest = np.searchsorted(steps, within, "right") - 1
        late = np.minimum((within - steps[nearest]) / self.pace - 0.5, 0.5)
        return weeks * len(steps) + nearest + late

    def wall(self, ticks: np.ndarray) -> np.ndarray:
        """The times of whole `ticks`."""
        weeks, within = np.divmod(ticks.astype(np.int64), len(self._steps))
        return _MONDAY + weeks * WEEK + self._steps[within]

    def __str__(self) -> str:
        """Such as "Mon–Fri 08:00–17:00; Sat 09:00–13:00", by the first and last steps."""
        days = []
        for day in range(7):
            steps = self._steps[self._steps // DAY == day] % DAY
            runs = np.split(steps, np.flatnonzero(np.diff(steps) > self.pace) + 1)
            hours = ", ".join(f"{_hour(run[0])}–{_hour(run[-1])}" for run in runs if len(run))
            days.append(None if not len(steps) else "" if len(steps) * self.pace == DAY else hours)
        parts = []
        for same, group in groupby(range(7), days.__getitem__):
            first, *rest = (_DAYS[day] for day in group)
            if same is not None:
                parts.append(f"{'–'.join([first, *rest[-1:]])} {same}".strip())
        return "; ".join(parts)


def _open_places(places: np.ndarray, per_day: int, per_step: int) -> np.ndarray:
    """For each place in the week, whether it is open. `places` are those that have a row."""
    daily = ~_closed(*_attendance(places, per_day), per_step)
    seen, chances, lately = _attendance(places, 7 * per_day)
    usual = np.tile(daily, 7)
    closed = _closed(seen, chances, lately, per_step, 2 if per_day > 1 else 3)
    weekend = np.arange(7 * per_day) >= 5 * per_day
    full = seen[usual & ~weekend].sum() > 0.9 * chances[usual & ~weekend].sum()
    if full and (per_day == 1 or daily.sum() * per_step < 0.9 * per_day):
        # One weekend is enough for a place that closes at night, and two for any other.
        closed |= weekend & (seen == 0) & (chances > (per_day == 1))
    # A Saturday may have hours that no other day has.
    own = (seen > np.maximum(chances / 2, 1)) | (seen == chances) & (seen > 0) & (per_step > 1)
    return (usual & ~closed) | own


def _attendance(places: np.ndarray, period: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each place in a day or week: its rows, its chances, and if it had both of its latest.

    Days or weeks without any row are left out, so that a shutdown has no say.
    """
    turns, within = np.divmod(places, period)
    turns = np.unique(turns, return_inverse=True)[1]
    every = np.arange(period)
    chances = turns[-1] + 1 - (every < within[0]) - (every > within[-1])
    counted = turns * period + within
    lately = np.bincount(within[counted > counted[-1] - 2 * period], minlength=period) == 2
    return np.bincount(within, minlength=period), chances, lately


def _closed(
    seen: np.ndarray, chances: np.ndarray, lately: np.ndarray, per_step: int, fewest: int = 2
) -> np.ndarray:
    rare = (seen <= _RARE * chances) & ~lately
    attended = seen[~rare].sum() / max(chances[~rare].sum(), 1)
    if attended < 1 - _RARE or seen[rare].sum() > _MOST_EXTRA * seen.sum():
        rare = seen == 0
    if attended < 0.5 and chances.max() < 10:
        return np.zeros(len(seen), bool)
    absent = 1 - (seen[~rare].sum() + 0.5) / (chances[~rare].sum() + 1)
    runs = np.cumsum(~rare)
    steps = np.bincount(runs, rare)[runs] // per_step
    # Rows go missing in bursts, so a long closure is little more proof than a short one.
    by_chance = len(seen) / per_step * absent ** ((chances - seen) * np.minimum(steps, 3))
    between = steps == 0  # places that lie between two steps
    return rare & (between | (chances >= fewest) & (by_chance < _BY_CHANCE))


def _hour(since_midnight: float) -> str:
    return "{:02}:{:02}".format(*divmod(int(since_midnight // 60e6), 60))
