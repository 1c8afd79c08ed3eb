"""The audit of a detector on normal running alone, where every alarm is a false one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ifonly.data.clock import show_time
from ifonly.data.windows import Windows
from ifonly.errors import listing
from ifonly.report.blocks import Section, Text, Tile
from ifonly.report.result import Result
from ifonly.storage.records import public_fields
from ifonly.text import counted
from ifonly.validation.findings import Finding
from ifonly.validation.report import OVERVIEW, Gate, figures, stated

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STRETCHES = 20
_TOO_MANY = 0.05  # of the windows in alarm


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AlarmReport(Gate, Result):
    """How often a detector raises an alarm on windows that are taken for normal running.

    Attributes
    ----------
    false_alarms, episodes
        The share of windows in alarm, and the alarms that lie more than a window apart.
    over_time, by_unit
        That share in successive stretches, each dated by its start, and in each unit.
    predictions
        Each window's score, and whether it is an alarm.
    """

    json_format = "ifonly-alarm-audit"
    title = "Audit"
    plots_module = "ifonly.validation.classifiers.plots"

    false_alarms: float
    episodes: int
    over_time: pd.Series
    by_unit: pd.Series
    predictions: pd.DataFrame
    notes: Sequence[str] = ()

    @classmethod
    def of(cls, windows: Windows, scores: Any, alarms: np.ndarray, **rest: Any) -> "AlarmReport":
        times = np.arange(len(windows)) if windows.ends is None else windows.ends
        table = pd.DataFrame(stated(unit=windows.unit_ids, time=times, score=scores, alarm=alarms))
        rows = table.sort_values("time", kind="stable")
        units = rows.get("unit", pd.Series(0, rows.index))
        place = rows.groupby(units).cumcount()[rows["alarm"]]
        near = place.groupby(units).diff() <= (0 if windows.ends is None else windows.length)
        ticks = rows["time"].rank(method="dense") - 1
        stretches = rows.groupby(ticks * _STRETCHES // (ticks.max() + 1))
        return cls(
            false_alarms=float(alarms.mean()),
            episodes=int((~near).sum()),
            over_time=stretches["alarm"].mean().set_axis(pd.Index(stretches["time"].min())),
            by_unit=rows["alarm"].groupby(units).mean().sort_values(ascending=False, kind="stable"),
            predictions=table,
            **rest,
        )

    @property
    def headline(self) -> str:
        windows = counted(len(self.predictions), "window")
        if not self.episodes:
            return f"The model raises no alarm in {windows}. What it would miss was not tested."
        return (
            f"If all of this is normal running, the model raises false alarms in "
            f"{self.false_alarms:.1%} of {windows}, in {counted(self.episodes, 'episode')}. "
            "What it would miss was not tested."
        )

    @property
    def findings(self) -> list[Finding]:
        """What is wrong, worst first."""
        return list(self._findings())

    def plot(self, ax: Any = None) -> "Figure":
        """Draw the share of windows in alarm over time."""
        return self.draw(OVERVIEW, ax=ax)

    def tiles(self) -> list[Tile]:
        return [
            Tile("False alarms", f"{self.false_alarms:.1%}", "of the windows"),
            Tile("Episodes", f"{self.episodes:,}", "more than a window apart"),
        ]

    def sections(self) -> list[Section]:
        found = [Text(each.evidence, each.severity, each.advice) for each in self.findings]
        units = self.by_unit.head(200).map("{:.1%}".format).to_frame("false alarms")
        notes = [Text(note, "muted") for note in self.notes]
        sections = [
            Section("Findings", found, printed=True) if found else None,
            Section("Over time", [OVERVIEW]),
            Section("By unit", [figures(units)]) if len(units) > 1 else None,
            Section("About the data", notes, printed=True) if notes else None,
        ]
        return [section for section in sections if section]

    def _findings(self) -> Iterator[Finding]:
        shares = self.over_time
        earlier = shares.iloc[: len(shares) // 2].mean()
        raised = (shares > max(2 * _TOO_MANY, 3 * earlier))[::-1].cummin()[::-1]
        if raised.sum() >= 2:
            yield Finding(
                "more_alarms",
                "bad",
                f"From about {show_time(shares.index[raised.argmax()])} on, "
                f"{shares[raised].mean():.0%} of the windows are alarms, against "
                f"{shares[~raised].mean():.1%} before.",
                "Run 'ifonly diagnose' on one. If that is the new normal, train again.",
            )
        elif self.false_alarms > _TOO_MANY:
            yield Finding(
                "false_alarms",
                "caution",
                f"It raises an alarm on {self.false_alarms:.0%} of the windows.",
                "See whether they hold faults. If not, raise its threshold or train on more.",
            )
        usual = self.by_unit.median()
        if len(loud := self.by_unit[self.by_unit > max(_TOO_MANY, 3 * usual)]):
            yield Finding(
                "uneven",
                "caution",
                f"Some units are in alarm far more often ({listing(loud.index, 5)}): up to "
                f"{loud.max():.0%} of their windows, against {usual:.1%} for a typical one.",
                "See whether they have a fault, or run otherwise than those it learnt from.",
            )

    def _record(self) -> dict[str, Any]:
        record = public_fields(self) | {"findings": self.findings}
        del record["predictions"]
        shares = {"over_time": self.over_time, "by_unit": self.by_unit.rename_axis("unit")}
        return record | {key: part.reset_index(name="false_alarms") for key, part in shares.items()}
