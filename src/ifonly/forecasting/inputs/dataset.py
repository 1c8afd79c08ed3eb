"""A panel as a forecaster needs it: columns by role, and series lined up at their last step."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ifonly.backtesting.origins import Origin
from ifonly.data.absent_rows import refuse_mostly_absent, steps_behind, steps_late, takes_next
from ifonly.data.clock import off_grid
from ifonly.data.panel import Panel
from ifonly.data.roles import column, flattened
from ifonly.errors import IfonlyError, listing, match_name
from ifonly.text import with_unit

MOST_CONTROLS = 8
_SPIKE = 20
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class ColumnNames:
    """The columns of a long table, by role."""

    target: Any
    controls: list[Any]
    time: Any
    unit: Any  # None for one series
    covariates: list[Any]
    static: list[Any]
    group: Any = None  # series that share its value take sales from each other

    def __post_init__(self) -> None:
        used = pd.Index([self.target, self.time, self.unit, *self.controls, *self.features])
        if used.has_duplicates:
            twice = listing(used[used.duplicated()])
            raise IfonlyError(f"{twice} is named twice: give it one role.")
        if not 1 <= len(self.controls) <= MOST_CONTROLS:
            raise IfonlyError(f"Name from 1 to {MOST_CONTROLS} controls; others can be covariates.")

    @property
    def features(self) -> list[Any]:
        return self.covariates + self.static

    def by_control(self, values: np.ndarray) -> dict[Any, np.ndarray]:
        """The parts of an array (..., controls), by name."""
        return dict(zip(self.controls, np.moveaxis(values, -1, 0), strict=True))


class History:
    """A panel whose rows lie on its clock's grid. Arrays by row follow the panel's order.

    `told` are notes on rows that were added or left out, and `ended` the ids that were.
    """

    def __init__(self, panel: Panel, names: ColumnNames, told: Sequence[str] = ()) -> None:
        self.panel, self.names, self.told, self.ended = panel, names, list(told), panel.ids[:0]
        self.ids, self.series, self.clock = panel.ids, panel.units, panel.clock
        columns = {name: read_numbers(panel, name) for name in [names.target, *names.controls]}
        self.table = pd.DataFrame(columns | {n: read_feature(panel, n) for n in names.features})
        self.blank_controls = self.table[names.controls].isna()
        if self.blank_controls.any(axis=None):
            self.table[names.controls] = _without_blanks(self.table, names, panel)
        self.target, self.controls = self.table[names.target], self.table[names.controls]
        position, ends = _grid_positions(panel), panel.lasts
        self.ages = position[ends][self.series] - position  # steps to the end of the row's series
        self.last = panel.times[ends]

    def before(self, origin: Origin) -> "History":
        """The origin's series as they stood then, even if one has a gap just there."""
        before, steps = History(origin.past(), self.names), origin.ahead.shape[1]
        before.ages = self.ages[origin.known & np.isin(self.series, origin.series)] - steps
        before.last = pd.Index(self.clock.around(self.last[origin.series], np.r_[-steps])[:, 0])
        return before

    def only(self, rows: int | np.ndarray) -> "History":
        """The series at these positions."""
        return History(self.panel.take(np.isin(self.series, rows)), self.names)

    @property
    def lengths(self) -> np.ndarray:
        """Each series' steps from first to last, gaps included."""
        return self.ages[self.panel.firsts] + 1

    @property
    def behind(self) -> np.ndarray:
        """The steps by which each series ends before the table does."""
        return steps_behind(self.clock, self.last)

    @property
    def late(self) -> np.ndarray:
        """By series, how many of the steps after its last row have already passed."""
        return steps_late(self.clock, self.last)

    @property
    def step_name(self) -> str:
        """Such as "week"."""
        return self.clock.step_name

    @cached_property
    def groups(self) -> np.ndarray | None:
        """Each series' group as a number from 0, if there are groups."""
        return None if self.names.group is None else pd.factorize(self.labels(self.names.group))[0]

    def labels(self, name: Any) -> pd.Series:
        """By series, the value of a column that is fixed within each."""
        values = self.panel.series(name).groupby(self.series)
        if (odd := values.nunique().to_numpy() != 1).any():
            raise IfonlyError(
                f"The column {name!r} must have one value for each series, and has none or "
                f"several for {listing(self.ids[odd], 5)}: name another."
            )
        return values.first()

    def recent(self, values: Any, steps: int, dtype: type = float) -> np.ndarray:
        """The last `steps` of values given by row, as (series, steps, ...), with NaN in gaps."""
        dense: np.ndarray = np.full((len(self.ids), steps, *values.shape[1:]), np.nan, dtype)
        kept = self.ages < steps
        dense[self.series[kept], -1 - self.ages[kept]] = np.asarray(values)[kept]
        return dense

    def times(self, row: int, steps: np.ndarray) -> pd.Index:
        """Those that lie `steps` after the end of one series."""
        return pd.Index(self.clock.around(self.last[[row]], steps)[0])

    def unit_of(self, name: Any) -> str:
        """A column's physical unit as it follows a number: "%", " €" or ""."""
        unit = self.panel.physical_units.get(name, "")
        return unit if unit in ("", "%") else f" {unit}"

    def caption(self, name: Any) -> str:
        """Such as "discount (%)"."""
        return with_unit(str(name), self.unit_of(name).strip())

    def position(self, id: object) -> int:
        """Of the series with this id, or of the first."""
        return 0 if id is None else match_name(id, self.ids, "series")

    @cached_property
    def spikes(self) -> pd.Series:
        """Rows whose target lies so far from the rest of its series that it must be an error."""
        usual = self.target.groupby(self.series).transform("median")
        distance = (self.target - usual).abs()
        others = distance.where(distance > 0).groupby(self.series)
        reach = others.quantile(0.95, interpolation="lower").where(others.count() >= 5)
        return distance > _SPIKE * (reach.to_numpy()[self.series] + usual.abs())

    @cached_property
    def usable_target(self) -> pd.Series:
        """The target, blank where it is an error."""
        target = self.target.mask(self.spikes | self.controls.isna().any(axis=1))
        if (empty := target.groupby(self.series).count().to_numpy() == 0).any():
            raise IfonlyError(
                f"Series {listing(self.ids[empty])} has no row with both {self.names.target!r} and "
                "the controls: fill in one, or leave the series out."
            )
        return target

    @property
    def notes(self) -> list[str]:
        """On what was added, filled in or left out."""
        name, spikes, notes = self.names.target, self.spikes, list(self.told)
        for control, blanks in self.blank_controls.sum().items():
            if blanks:
                notes.append(f"Blanks in {control}, filled in from the steps around: {blanks:,}.")
        if masked := self.lengths.sum() - self.usable_target.count() - spikes.sum():
            steps = f"{self.step_name.capitalize()}s"
            notes.append(f"{steps} masked for a gap, or a blank in {name}: {masked:,}.")
        if spikes.any():
            series = listing(self.ids[np.unique(self.series[spikes])], 5)
            notes.append(
                f"Values of {name} masked as errors, being over {_SPIKE} times the rest of their "
                f"series: {spikes.sum()} (series {series})."
            )
        return notes


def whole_panel(
    table: pd.DataFrame | Panel, unit: Any, time: Any, readings: Sequence[Any] = ()
) -> Panel:
    """A table's panel, if it has rows and each has its id and time."""
    if not isinstance(table, pd.DataFrame | Panel) or not len(table):
        raise IfonlyError("Expected a pandas DataFrame with one row per series and time step.")
    panel = Panel.from_table(table, unit=unit, time=time, readings=readings)
    for name in (panel.unit, panel.time):
        if name is not None and panel.table[name].isna().any():
            raise IfonlyError(f"The column {name!r} has blanks: fill or drop those rows.")
    return panel


def has_column(table: object, name: str) -> bool:
    """Whether this is a DataFrame with such a column, or such a level in its index."""
    try:
        return isinstance(table, pd.DataFrame) and column(flattened(table), name) is not None
    except IfonlyError:
        return False


def read_numbers(panel: Panel, name: str) -> pd.Series:
    values = panel.series(name)
    try:
        numbers = pd.Series(values.to_numpy(float, na_value=np.nan))
    except (TypeError, ValueError) as error:
        raise IfonlyError(f"The column {name!r} must hold numbers: convert or code it.") from error
    if np.isinf(numbers).any():
        raise IfonlyError(f"The column {name!r} has infinite values: leave them blank.")
    return numbers


def read_feature(panel: Panel, name: str) -> pd.Series:
    """Numbers, or else categories as text."""
    values = panel.series(name)
    if pd.api.types.is_numeric_dtype(values):
        return read_numbers(panel, name)
    return values.astype(str).where(values.notna())


def _without_blanks(table: pd.DataFrame, names: ColumnNames, panel: Panel) -> pd.DataFrame:
    """A blank keeps the last known value. Before any, it takes the first, or the other series'.

    A control that is blank only where nothing was sold is read as if those rows were absent.
    """
    controls, series, rows = table[names.controls].copy(), panel.units, np.arange(len(table))
    for name in names.controls:
        blank = controls[name].isna()
        if (table[names.target][blank] == 0).mean() > _NEARLY_ALL:
            known = pd.Series(rows).mask(blank).groupby(series)
            last, following = known.ffill(), known.bfill()
            inside = (blank & last.notna() & following.notna()).to_numpy()
            last, following = (part.to_numpy()[inside].astype(int) for part in (last, following))
            ahead = takes_next(panel, last, rows[inside] - last, following - last - 1)
            controls.loc[inside, name] = controls[name].to_numpy()[np.where(ahead, following, last)]
    return controls.groupby(series).ffill().groupby(series).bfill().fillna(controls.median())


def refuse_unclear_blanks(history: History) -> None:
    """A discount written only when there is one looks like a price written only as it changes."""
    selling = history.target.fillna(0) != 0
    for name, share in history.blank_controls[selling].mean().items():
        if 0.5 < share < 1 and (history.table[name] != 0).all():
            raise IfonlyError(
                f"The control {name!r} is blank in {share:.0%} of the rows and never zero, so a "
                "blank may mean none or unchanged: fill in 0, or the value that held."
            )


def _grid_positions(panel: Panel) -> np.ndarray:
    """A count of steps that runs through all the series."""
    steps = np.nan_to_num(panel.steps, nan=1)
    if (odd := np.flatnonzero(panel.repeats | panel.early | off_grid(steps))).size:
        row = odd[0]
        series, time = listing([panel.ids[panel.units[row]]]), panel.times[row]
        if panel.repeats[row]:
            raise IfonlyError(
                f"Series {series} has two rows at {time}: name the column that tells series apart "
                "as the unit, or merge repeated rows."
            )
        raise IfonlyError(
            f"Series {series} goes from {panel.times[row - 1]} to {time}, which is no whole number "
            "of steps: resample it."
        )
    refuse_mostly_absent(panel)
    return steps.round().astype(int).cumsum()
