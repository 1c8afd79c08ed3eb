"""What the answers about a history's series share: their tables, and their part of a page."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from ifonly.data.roles import find
from ifonly.errors import IfonlyError, listing
from ifonly.forecasting.inputs.dataset import History
from ifonly.report.blocks import Chart, Section, Table, Text, Tile
from ifonly.report.result import Result
from ifonly.storage import records
from ifonly.text import exact, number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN_ROWS = 100
_HEADINGS = {
    name: name.replace("_", " ") for name in ("chance_of_loss", "largest_placebo", "hidden_cause")
}
_ASSUMED = (
    "Whatever moved both the controls and the target is in the table: the past, the calendar or a "
    "covariate. Series take sales from each other only within a group that you name. The future "
    "responds as the past did."
)
ASSUMPTIONS = Section("What this assumes", [Text(_ASSUMED)])


@dataclass(frozen=True, repr=False, eq=False)
class SeriesResult(Result):
    """An answer about the series of one history."""

    plots_module = "ifonly.forecasting.plots"
    chart: ClassVar[Chart]
    history: History
    doubtful: Sequence[Any] = field(default=(), kw_only=True)  # controls that fail `check`
    model_notes: Sequence[str] = field(default=(), kw_only=True)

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
        """Its part of a page. The rows of the series `id` come first."""
        frame, unit = self.to_frame(), self.history.names.unit
        if id is not None and unit in frame:
            frame = frame.iloc[np.argsort(frame[unit].to_numpy() != id, kind="stable")]
        blocks: list[Text | Chart | Section] = [
            *map(Text, opening.splitlines()),
            *(Text(note, "caution") for note in notes),
            Chart(self.chart.plot, self.chart.caption, of=self, options={"id": id}),
            folded_table("The numbers", frame),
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

    def _grouped(self, by: Any) -> tuple[pd.DataFrame, Callable[[np.ndarray], np.ndarray]]:
        """The keys of the totals that `by` asks for, and what adds arrays by series up to them."""
        history = self.history
        if by is None:
            return self._keys(), lambda values: values
        if isinstance(by, str) and by == "all" and find(history.panel.table, by) is None:
            return pd.DataFrame(index=[0]), lambda values: values.sum(0, keepdims=True)
        if isinstance(by, Mapping | pd.Series):
            if missing := [name for name in history.ids if name not in by]:
                raise IfonlyError(f"Series {listing(missing, 5)} has no total to go in: give one.")
            labels = pd.DataFrame({"total": [by[name] for name in history.ids]})
        else:
            names = map(history.panel.column, by if isinstance(by, list | tuple) else [by])
            labels = pd.DataFrame({name: history.labels(name) for name in names})
        groups = labels.groupby(list(labels), observed=True, dropna=False)
        codes, keys = groups.ngroup().to_numpy(), groups.size().index.to_frame(index=False)
        order = np.argsort(codes, kind="stable")
        starts = np.searchsorted(codes[order], np.arange(len(keys)))
        return keys, lambda values: np.add.reduceat(1 * values[order], starts)

    def _which(self, row: int | None = None) -> str:
        """The series that it is about, or one of them. Empty for a table without ids."""
        if row is None and len(self.ids) > 1:
            return f"all {len(self.ids):,} series"
        if self.history.names.unit is None:
            return ""
        name = self.ids[row or 0]
        return name if isinstance(name, str) else f"series {name}"

    def _subject(self, row: int | None = None) -> str:
        """The target's name, with the series that it is about."""
        link = "over" if row is None and len(self.ids) > 1 else "of"
        target, which = self.history.names.target, self._which(row)
        return f"{target} {link} {which}" if which else str(target)

    def _warning(self) -> str:
        """What a headline ends on."""
        return " The effect may be chance." if self.doubtful else ""

    def _doubts(self) -> list[str]:
        failed = (
            f"The effect of {name} fails the placebo check, so it may be chance."
            for name in self.doubtful
        )
        return [*failed, *self.model_notes]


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


def grand_total(totals: np.ndarray) -> tuple[float, float, float]:
    """Totals (series, paths) summed over the series: the mean, and the 80% interval's ends."""
    low, high = interval(totals.sum(0, keepdims=True), 0.8)[:, 0].tolist()
    return float(totals.mean(1).sum()), low, high


def amount(totals: np.ndarray) -> str:
    """The grand total in words."""
    mean, low, high = map(number, grand_total(totals))
    return f"{mean} (80% interval {low} to {high})"


def total_tile(label: str, totals: np.ndarray) -> Tile:
    mean, low, high = map(number, grand_total(totals))
    return Tile(label, mean, f"80%: {low} to {high}")


def setting(value: float) -> str:
    """A control's value, to four digits."""
    return exact(float(f"{value:.4g}") if abs(value) < 1000 else round(value))


def support_notes(history: History, supported: np.ndarray) -> list[str]:
    if supported.all():
        return []
    series = history.ids[~supported.all(1)]
    where = f" (series {listing(series, 5)})" if len(history.ids) > 1 else ""
    return [
        f"The history does not support {(~supported).sum():,} of the {supported.size:,} "
        f"{history.step_name}s{where}: the controls were seldom or never set so "
        "in such a state. The answer there is a guess."
    ]


def worded_table(frame: pd.DataFrame) -> Table:
    cells = list(zip(*(_worded(values) for _, values in frame.items()), strict=True))
    return Table([_HEADINGS.get(name, str(name)) for name in frame], cells, frame.shape[1] - 1)


def folded_table(title: str, frame: pd.DataFrame) -> Section:
    hidden = len(frame) - _SHOWN_ROWS
    rest = Text(f"And {hidden:,} more rows.", "muted") if hidden > 0 else None
    return Section(title, [worded_table(frame.head(_SHOWN_ROWS)), rest], folded=True)


def _worded(values: pd.Series) -> pd.Series:
    if values.dtype.kind == "b":
        return values.map({True: "yes", False: "no"})
    if str(values.name).startswith("chance") or values.name == "probability":
        return values.map("{:.0%}".format) if values.dtype.kind == "f" else values.astype(str)
    return values.map(number) if values.dtype.kind == "f" else values.astype(str)
