"""A machine's rows: new ones merged with those in the study, and cut into windows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ifonly.data.grid import LONGEST_BRIDGE, Grid
from ifonly.data.panel import Panel
from ifonly.data.roles import whole
from ifonly.data.shaft_speed import shaft_speeds
from ifonly.data.unjudged import NoWindows
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, listing
from ifonly.fleet.store.machines import Machine
from ifonly.fleet.store.series import VERDICT, reading_type
from ifonly.fleet.timebase import Timebase
from ifonly.models.signature import is_unnamed

_KEPT_SAMPLES = 2**18  # of each machine, so that a late row finds its neighbours
_EARLIER_WINDOWS = 20


class Stretch(NamedTuple):
    """Rows around a change. They decide which windows end from the key `low` to the key `high`."""

    machine: Machine
    rows: np.ndarray
    low: float
    high: float


class Cut(NamedTuple):
    """Windows of several stretches. Each has a record in `verdicts`, yet without an answer."""

    windows: Windows | None
    verdicts: np.ndarray
    bounds: np.ndarray  # where each stretch's windows begin, and where the last one's end
    troubles: dict[int, str]  # why a stretch's last row ends no window


@dataclass(frozen=True)
class Cutter:
    """Cuts rows like the reference, and on the same steps however many follow."""

    like: Windows
    timebase: Timebase
    stride: int

    @property
    def reach(self) -> int:
        """The rows on either side of one that can matter to a window that holds it."""
        return self.like.length + LONGEST_BRIDGE + 2

    @property
    def kept(self) -> int:
        """How many of a machine's rows stay in the study. Recordings get no late rows."""
        usual = 0 if self.like.sample_rate else _KEPT_SAMPLES // len(self.like.channels)
        return max(usual, 3 * self.reach)

    @property
    def looks_back(self) -> int:
        """The rows before a case's end that its explanation may draw on."""
        return min(_EARLIER_WINDOWS * self.like.length, self.kept)

    def units(self, panel: Panel, source: int, sparse: bool) -> Iterator[tuple[Any, np.ndarray]]:
        """Each unit's id and rows. With `sparse`, a channel that the table lacks is blank."""
        names: list[Any] = list(panel.channels)
        if not is_unnamed(self.like.channels):
            names = [self._column(panel, name, sparse) for name in self.like.channels]
        elif len(names) != len(self.like.channels):
            raise IfonlyError(
                f"It has {len(names)} channels, and the reference {len(self.like.channels)}. "
                "Give the reference's channels their names."
            )
        for name, usual in zip(names, self.like.physical_units, strict=True):
            if usual and (own := panel.physical_units.get(name)) and own != usual:
                raise IfonlyError(f"{name!r} is in {own}, but in {usual} in the reference.")
            if name not in panel.table or panel.table[name].dtype.kind not in "biuf":
                panel.table[name] = pd.to_numeric(panel.table.get(name, np.nan), errors="coerce")
        grid = Grid.of(panel, names)
        real = grid.source[~grid.absent]
        rows = np.empty(len(real), reading_type(len(names)))
        rows["key"], rows["source"] = self.timebase.keys(panel.times)[real], source
        rows["values"] = np.where(grid.missing, np.nan, grid.values)[~grid.absent]
        speeds = shaft_speeds(panel, real, self.like.length)
        rows["rpm"] = np.nan if speeds is None else speeds
        ids = [None] if panel.unit is None else whole(pd.Series(panel.ids)).tolist()
        parts = np.split(rows, np.searchsorted(panel.units[real], np.arange(1, len(ids))))
        for unit, part in zip(ids, parts, strict=True):
            if (np.diff(part["key"]) <= 0).any():  # a zone was dropped across a clock change
                part = part[np.unique(part["key"], return_index=True)[1]]
            if len(part):
                yield unit, part

    def _column(self, panel: Panel, name: str, sparse: bool) -> Any:
        try:
            return panel.column(name, "channel")
        except IfonlyError as error:
            if sparse:
                return name
            raise IfonlyError(
                f"It lacks {name!r}, which the model reads. Export it again with that column, or "
                f"rename one of {listing(panel.table.columns)}."
            ) from error

    def around(self, machine: Machine, rows: np.ndarray, changed: np.ndarray) -> Stretch:
        """The part of `rows` that the keys `changed` bear on, with the rows that it needs."""
        first, last = np.searchsorted(rows["key"], [changed.min(), changed.max()])
        beyond = last + 2 * self.reach < len(rows) or rows["key"][-1] < machine.last
        high = rows["key"][min(last + self.reach, len(rows) - 1)] if beyond else np.inf
        # A record's last row ends a window whatever the stride, and may not once another follows.
        low = rows["key"][first - 1] if first and self.stride > 1 else changed.min()
        part = rows[max(first - self.reach - 1, 0) : last + 2 * self.reach + 1]
        return Stretch(machine, part, low, high)

    def cut(self, stretches: list[Stretch]) -> Cut:
        like, sizes = self.like, [len(stretch.rows) for stretch in stretches]
        rows = np.concatenate([stretch.rows for stretch in stretches])
        owners = np.repeat(np.arange(len(stretches)), sizes)
        table = pd.DataFrame(rows["values"], columns=list(like.channels))
        table[time := like.time_name], table[" "] = self.timebase.times(rows["key"]), owners
        panel = Panel.from_table(table, unit=" ", time=time).on(self.timebase.clock)
        try:
            every = Windows.from_table(
                panel, length=like.length, channels=like.channels, bridge=True
            )
            unjudged, ends = every.unjudged, np.asarray(every.rows)
        except NoWindows as error:
            every, unjudged, ends = None, error.unjudged, np.zeros(0, int)
        troubles = {int(unit.unit_id): unit.why for unit in unjudged}
        joined, keys, owners = np.diff(ends, prepend=-2) == 1, rows["key"][ends], owners[ends]
        lows, highs = np.array([stretch[2:] for stretch in stretches]).T
        chosen = (keys >= lows[owners]) & (keys <= highs[owners])
        if self.stride > 1:
            phases = np.array([stretch.machine.phase or 0 for stretch in stretches])
            on_stride = (self.timebase.step_numbers(keys) - phases[owners]) % self.stride == 0
            chosen &= on_stride | ~joined | ~np.r_[joined[1:], False]
        verdicts = np.zeros(chosen.sum(), VERDICT)
        verdicts["key"], verdicts["joined"] = keys[chosen], joined[chosen]
        verdicts["source"] = rows["source"][ends[chosen]]
        names = ("physical_units", "unit_name", "time_unit", "sample_rate", "settings")
        if every is not None:
            ids = np.array([str(stretch.machine.unit) for stretch in stretches])[owners[chosen]]
            rpm = rows["rpm"][ends[chosen]].astype(float) if like.sample_rate else None
            named = {name: getattr(like, name) for name in names}
            every = every[chosen].replace(unit_ids=ids, rpm=rpm, unjudged=(), **named)
        bounds = np.searchsorted(owners[chosen], np.arange(len(stretches) + 1))
        return Cut(every, verdicts, bounds, troubles)

    def earlier(self, window: Windows, rows: np.ndarray) -> Windows | None:
        """Windows side by side that cover the time before one, from the rows up to its end."""
        length, rows = window.length, rows[-self.looks_back :]
        rows = rows[np.isfinite(rows["values"]).all(1)]
        if len(rows) <= length:
            return None
        starts = np.union1d(0, np.arange(len(rows) - 2 * length, 0, -length))
        steps = starts[:, None] + np.arange(length)
        return window[np.zeros(len(starts), int)].replace(
            values=rows["values"][steps].swapaxes(1, 2),
            times=self.timebase.local(rows["key"])[steps],
        )


def merged(old: np.ndarray, new: np.ndarray, how: str) -> tuple[np.ndarray, np.ndarray]:
    """All the rows, and the keys of those that are added, changed or gone.

    `how` is that of the delivery. A "whole" file takes the place of what it held before in the
    same span. Otherwise a blank leaves a known reading alone, and a reading that is "appended" for
    a time that the same file has already is in dispute, as it would be in the whole file.
    """
    if not len(old) or new["key"][0] > old["key"][-1]:
        return np.concatenate([old, new]), new["key"]
    _, ours, theirs = np.intersect1d(old["key"], new["key"], True, return_indices=True)
    before, now = old["values"][ours], new["values"][theirs]
    own = (old["source"][ours] == new["source"][0])[:, None]
    now = np.where(np.isnan(now) & ~(own & (how == "whole")), before, now)
    if how == "appended":
        now[(own & (now != before) & ~np.isnan(before)).any(1)] = np.nan
    differs = ((now != before) & ~(np.isnan(now) & np.isnan(before))).any(1)
    rows, gone = old.copy(), np.zeros(len(old), bool)
    rows["values"][ours], rows["source"][ours[differs]] = now, new["source"][0]
    if how == "whole":
        within = (old["key"] > new["key"][0]) & (old["key"] < new["key"][-1])
        gone = within & (old["source"] == new["source"][0])
        gone[ours] = False
    added = np.delete(new, theirs)
    rows = np.concatenate([rows[~gone], added])
    changed = np.r_[added["key"], old["key"][ours[differs]], old["key"][gone]]
    return rows[np.argsort(rows["key"], kind="stable")], changed
