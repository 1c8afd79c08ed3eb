"""Alarms as events: failures caught, warning time and false calls, and the threshold between them.

Nobody is called out once for each row. So alarms that follow each other closely are one call, and
one that goes on is a new call after each `span` of steps. Else an alarm that never stopped would
catch every failure for the price of one call.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ifonly.data.clock import Clock, show_time
from ifonly.data.closures import DAY
from ifonly.errors import IfonlyError, check_count
from ifonly.report.blocks import Chart, Section, Table, Text, Tile
from ifonly.text import counted, exact, number
from ifonly.validation.findings import Finding
from ifonly.validation.thresholds import safest_threshold, worth_trying

FEWEST_EVENTS = 5
_DAYS = {"instant": 1 / DAY, "day": 1, "workday": 7 / 5, "month": 365.25 / 12}


class Costs(NamedTuple):
    """Of a failure without an alarm, and of a false call, in any one currency."""

    miss: float
    false_alarm: float

    @classmethod
    def of(cls, miss: Any, false_alarm: Any) -> "Costs | None":
        """None if neither is given."""
        if miss is None and false_alarm is None:
            return None
        if not all(isinstance(c, Real) and 0 < float(c) < np.inf for c in (miss, false_alarm)):
            raise IfonlyError("Give both --miss-cost and --false-alarm-cost, as numbers above 0.")
        return cls(float(miss), float(false_alarm))


@dataclass(frozen=True)
class AlarmRecord:
    """When alarms were due. Rows go by unit and time, and `places` count their steps.

    `due` is 1, 0, or NaN where nobody knows yet. `events` numbers the failure that each due row
    belongs to, and is -1 elsewhere. Warning is counted up to each failure's place in `failures`.
    """

    places: np.ndarray
    units: np.ndarray
    due: np.ndarray
    events: np.ndarray
    failures: np.ndarray
    span: int
    usual_length: float
    early: int = 1  # steps: a call that comes at most so long before it is due is not false

    @classmethod
    def of(
        cls, places: np.ndarray, units: np.ndarray, failing: np.ndarray, within: int | None
    ) -> "AlarmRecord":
        """Each run of `failing` rows is an event.

        With `within`, it is a failure, and an alarm is due in so many steps up to its first row.
        Without, an alarm is due during the run, and the failure comes on its last row.
        """
        known = np.flatnonzero(~np.isnan(failing))
        is_on, parted = failing[known] == 1, np.diff(units[known]) != 0
        first = known[is_on & np.r_[True, ~is_on[:-1] | parted]]
        last = known[is_on & np.r_[~is_on[1:] | parted, True]]
        length = float(np.median(places[last] - places[first] + 1)) if len(first) else 1.0
        if within is None:
            begins = np.zeros(len(places), int)
            begins[first] = 1
            events = np.where(failing == 1, begins.cumsum() - 1, -1)
            return cls(places, units, failing, events, places[last], round(length), length)
        check_count("fails_within", within, 1)
        coming = np.searchsorted(first, np.arange(len(places)))
        ahead = np.r_[first, 0][coming]
        is_due = (
            (coming < len(first)) & (units[ahead] == units) & (places[ahead] - places <= within)
        )
        ends = np.full(units.max() + 1, -np.inf)
        ends[units[known]] = places[known]
        # A unit that still runs may yet fail in time, and one that is down needs no warning.
        unknown = (failing != 0) | (ends[units] - places < within)
        is_due &= (failing != 1) | (ahead == np.arange(len(places)))
        due = np.where(is_due, 1.0, np.where(unknown, np.nan, 0.0))
        return cls(
            places, units, due, np.where(is_due, coming, -1), places[first], within, length, within
        )


@dataclass(frozen=True)
class Alarms:
    """How the alarms did at `threshold`, above which a score is one.

    Attributes
    ----------
    failures, caught, false_calls
        How many there were.
    warning
        The median steps from the first alarm that was due to the failure, of those caught.
    false_rate, per
        The false calls of one machine in each "month", or in each "1,000 steps".
    by_event
        Each failure's unit and time, whether it was caught, and its warning.
    trade_off
        By threshold: caught, warning, false_calls, false_rate and, with costs, cost.
    cost, best_threshold, best_cost
        With costs: what they come to, the threshold that should keep them lowest, and what they
        would have come to there.
    """

    threshold: float
    failures: int
    caught: int
    warning: float
    false_calls: int
    false_rate: float
    per: str
    step: str
    span: int
    by_event: pd.DataFrame
    trade_off: pd.DataFrame
    cost: float | None = None
    best_threshold: float | None = None
    best_cost: float | None = None

    plots_module = "ifonly.validation.plots"

    def summary(self, warning: bool = True) -> str:
        """A clause, such as "catches 9 of 10 failures, with no false call"."""
        text = f"catches {self.caught:,} of {counted(self.failures, 'failure')}"
        if warning and self.caught and self.span > 1:
            text += f", typically {counted(round(self.warning), self.step)} ahead"
        if not self.false_calls:
            return f"{text}, with no false call"
        return f"{text}, with {self._rate} false calls per machine and {self.per}"

    @property
    def _rate(self) -> str:
        return number(self.false_rate, self.false_rate)

    def tiles(self) -> list[Tile]:
        """The figures for the top of a page."""
        rate = f"{self.false_calls:,} in all; per machine and {self.per}"
        return [
            Tile("Caught", f"{self.caught:,} of {self.failures:,}", "failures"),
            Tile(
                "Warning", f"{self.warning:,.0f}" if self.caught else "–", f"{self.step}s, median"
            ),
            Tile("False calls", self._rate, rate),
        ]

    def section(self) -> Section:
        """The trade-off, and the failures that were missed."""
        text = (
            "Alarms that follow each other are one call, and one that stays on is a new call after "
            f"every {counted(self.span, self.step)}."
        )
        if self.best_threshold is not None:
            text += (
                f" The costs come to {exact(self.cost or 0)} now, and would have been "
                f"{exact(self.best_cost or 0)} at the best threshold, {self.best_threshold:g}. "
                "It was chosen on these same failures, with a margin for weaker ones."
            )
        blocks: list[Any] = [Text(text)]
        if len(self.trade_off) > 3:
            whole = [name for name in ("caught", "false_calls", "cost") if name in self.trade_off]
            cells = self.trade_off.map(number).assign(**self.trade_off[whole].map(exact))
            cells = cells.rename(index="{:g}".format, columns=lambda name: name.replace("_", " "))
            blocks += [
                Chart("trade_off", of=self),
                Section("The figures", [Table.of(cells)], folded=True),
            ]
        if len(missed := self.by_event[~self.by_event["caught"]].head(200)):
            rows = [(unit, show_time(time)) for unit, time in missed[["unit", "time"]].to_numpy()]
            blocks.append(Section("Missed", [Table(["unit", "time"], rows)], folded=len(rows) > 8))
        return Section("Alarms as events", blocks)

    def threshold_findings(self) -> Iterator[Finding]:
        """A finding if another threshold would have cost clearly less."""
        if self.cost is None or self.best_cost is None or self.best_cost >= 0.9 * self.cost:
            return
        best = self.trade_off.loc[self.best_threshold]
        ahead = ""
        if best["caught"] and self.span > 1:
            ahead = f", typically {counted(round(best['warning']), self.step)} ahead,"
        yield Finding(
            "threshold",
            "caution",
            f"At a threshold of {self.best_threshold:g} in place of {self.threshold:g}, it would "
            f"have caught {best['caught']:,.0f} of {self.failures:,}{ahead} with "
            f"{counted(int(best['false_calls']), 'false call')}, at a cost of "
            f"{exact(self.best_cost)} in place of {exact(self.cost)}.",
            f"Set it to {self.best_threshold:g} if that is warning enough, and check it later."
            if best["caught"]
            else "At these costs, having no alarm is cheaper than having this one.",
        )


def judge_alarms(
    record: AlarmRecord,
    scores: np.ndarray,
    threshold: float | None,
    costs: Costs | None,
    clock: Clock | None,
    step: str,
    times: pd.Index,
    ids: pd.Index,
) -> Alarms:
    """`times` are those of the rows, and `ids` name the units. No threshold means the best.

    A failure that the model said nothing before, as it was not yet running, does not count.
    """
    said = ~np.isnan(scores)
    due = np.flatnonzero((record.events >= 0) & said)
    calm = np.flatnonzero((record.due == 0) & said)
    starts = np.flatnonzero(np.diff(record.events[due], prepend=-1))
    leads = record.failures[record.events[due]] - record.places[due]
    peaks = np.maximum.reduceat(scores[due], starts) if len(due) else np.empty(0)

    def warnings(limit: float) -> np.ndarray:
        ahead = np.where(scores[due] > limit, leads, np.nan)
        return np.fmax.reduceat(ahead, starts) if len(due) else np.empty(0)

    per, periods = _exposure(record, calm, clock, step)
    coming = np.r_[record.places[due[starts]], np.inf]
    beside = coming[np.searchsorted(coming, record.places)] - record.places <= record.early
    beside |= np.r_[False, record.due[:-1] != 0] & np.r_[False, np.diff(record.units) == 0]
    rows, raised = {}, calm
    for limit in worth_trying(peaks, scores[calm], threshold):
        raised, ahead = raised[scores[raised] > limit], warnings(limit)
        caught = ahead[~np.isnan(ahead)]
        calls = count_calls(record.places[raised], beside[raised], record.span)
        rows[limit] = (
            len(caught),
            np.median(caught) if len(caught) else np.nan,
            calls,
            calls / periods,
        )
    columns = ["caught", "warning", "false_calls", "false_rate"]
    table = pd.DataFrame(rows.values(), pd.Index(rows, name="threshold"), columns)
    best = {}
    if costs:
        missed = len(peaks) - table["caught"]
        table["cost"] = costs.miss * missed + costs.false_alarm * table["false_calls"]
        safest = safest_threshold(table, peaks, scores[calm], costs.miss)
        best = {"best_threshold": safest, "best_cost": table.loc[safest, "cost"]}
        threshold = best["best_threshold"] if threshold is None else threshold
        best["cost"] = table.loc[threshold, "cost"]
    assert threshold is not None
    now, ahead = table.loc[threshold], warnings(threshold)
    ends = due[np.r_[starts[1:], len(due)] - 1] if len(due) else due
    by_event = {"unit": ids[record.units[ends]], "time": times[ends], "caught": ~np.isnan(ahead)}
    return Alarms(
        float(threshold),
        len(peaks),
        int(now["caught"]),
        float(now["warning"]),
        int(now["false_calls"]),
        float(now["false_rate"]),
        per,
        step,
        record.span,
        pd.DataFrame(by_event | {"warning": ahead}),
        table,
        **best,
    )


def count_calls(places: np.ndarray, beside: np.ndarray, span: int) -> int:
    """The false calls among alarms at `places`. One `beside` an event is spared once."""
    if not len(places):
        return 0
    first = np.flatnonzero(np.r_[True, np.diff(places) >= max(span, 2)])
    last = np.r_[first[1:], len(places)] - 1
    calls = (places[last] - places[first]) // span + 1
    return int((calls - (span > 1) * (beside[first] | beside[last])).sum())


def _exposure(
    record: AlarmRecord, calm: np.ndarray, clock: Clock | None, step: str
) -> tuple[str, float]:
    """The period that false calls are counted in, and how many passed."""
    apart = np.diff(record.places)[np.diff(record.units) == 0]
    steps = max(len(calm), 1) * (max(float(np.median(apart)), 1.0) if len(apart) else 1.0)
    if clock is None or not clock.dated:
        return counted(1000, step), steps / 1000
    days = 7 / clock.hours.per_day.sum() if clock.hours else clock.step * _DAYS[clock.kind]
    return "month", steps * days / _DAYS["month"]
