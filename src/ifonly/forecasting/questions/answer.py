"""What the answers about a history's series share: their tables, and their part of a page."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from ifonly.errors import IfonlyError, listing
from ifonly.forecasting.inputs.dataset import History
from ifonly.report.blocks import Chart, Section, Table, Text
from ifonly.report.result import Result
from ifonly.storage import records
from ifonly.text import number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN_ROWS = 100
_ASSUMED = (
    "Whatever moved both the controls and the target is in the table: the past, the calendar or a "
    "covariate. Each series answers to its own controls only. The future responds as the past did."
)
ASSUMPTIONS = Section("What this assumes", [Text(_ASSUMED)])


@dataclass(frozen=True, repr=False, eq=False)
class SeriesResult(Result):
    """An answer about the series of one history."""

    plots_module = "ifonly.forecasting.plots"
    chart: ClassVar[Chart]
    history: History

    @property
    def ids(self) -> np.ndarray:
        """The series' ids, sorted. Every array of the result has them on its first axis."""
        return self.history.ids.to_numpy()

    @property
    def notes(self) -> list[str]:
        """What was masked, or is doubtful."""
        return self.history.notes

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """The answer as a long table."""

    def plot(self, ax: Any = None, id: object = None) -> "Figure":
        """Draw the series `id`, by default the first."""
        return self.draw(self.chart, ax=ax, id=id)

    def sections(self) -> list[Section]:
        return [self.section(self.notes), ASSUMPTIONS]

    def section(self, notes: Sequence[str], opening: str = "", id: object = None) -> Section:
        """Its part of a page."""
        blocks = [
            Text(opening) if opening else None,
            *(Text(note, "caution") for note in notes),
            Chart(self.chart.plot, self.chart.caption, of=self, options={"id": id}),
            folded_table("The numbers", self.to_frame()),
        ]
        return Section(self.title, blocks, printed=True)

    def _record(self) -> dict[str, Any]:
        return {"notes": self.notes, "rows": records.rows(self.to_frame())}

    def _keys(self, times: np.ndarray | None = None, each: int = 1) -> pd.DataFrame:
        """Each id so many times, or else beside each of its `times` (series, steps)."""
        names, each = self.history.names, each if times is None else times.shape[1]
        keys = {} if names.unit is None else {names.unit: self.ids.repeat(each)}
        keys |= {} if times is None else {names.time: pd.Index(times.ravel())}
        return pd.DataFrame(keys, index=range(len(self.ids) * each))

    def _subject(self) -> str:
        """The target's name, with the series that it is about."""
        names, count = self.history.names, len(self.ids)
        if count > 1:
            return f"{names.target} over all {count} series"
        if names.unit is None:
            return names.target
        kind = "" if isinstance(self.ids[0], str) else "series "
        return f"{names.target} of {kind}{self.ids[0]}"


def with_columns(keys: pd.DataFrame, *groups: dict[str, Any]) -> pd.DataFrame:
    """`keys` and more columns. One whose name a user's column has taken gains an underscore."""
    frame = keys.copy()
    for name, values in (item for group in groups for item in group.items()):
        frame[f"{name}_" if name in frame else name] = np.ravel(values)
    return frame


def interval(samples: np.ndarray, level: float) -> np.ndarray:
    """The central `level` of the paths (axis 1), as low and high on a new first axis."""
    if not 0 < level < 1:
        raise IfonlyError(f"An interval's level lies between 0 and 1, such as 0.8, not {level}.")
    return np.quantile(samples, [(1 - level) / 2, (1 + level) / 2], axis=1)


def amount(totals: np.ndarray) -> str:
    """The mean of totals (series, paths), summed over the series.

    Only one series gets an interval: the luck that several have in common is not modelled.
    """
    mean = number(totals.mean(1).sum())
    if len(totals) > 1:
        return mean
    low, high = interval(totals, 0.8)[:, 0]
    return f"{mean} (80% interval {number(low)} to {number(high)})"


def support_notes(history: History, supported: np.ndarray) -> list[str]:
    if supported.all():
        return []
    series = history.ids[~supported.all(1)]
    where = f" (series {listing(series, 5)})" if len(history.ids) > 1 else ""
    return [
        f"The history does not support {(~supported).sum()} of the {supported.size} steps{where}: "
        "the controls were seldom or never set so in such a state. The answer there is a guess."
    ]


def folded_table(title: str, frame: pd.DataFrame) -> Section:
    top = frame.head(_SHOWN_ROWS)
    cells = list(zip(*(_worded(values) for _, values in top.items()), strict=True))
    hidden = len(frame) - len(top)
    rest = Text(f"And {hidden} more rows.", "muted") if hidden else None
    return Section(title, [Table(list(top), cells, top.shape[1] - 1), rest], folded=True)


def _worded(values: pd.Series) -> pd.Series:
    if values.dtype.kind == "b":
        return values.map({True: "yes", False: "no"})
    return values.map(number) if values.dtype.kind == "f" else values.astype(str)
