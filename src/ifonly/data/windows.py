"""Equally long stretches of a signal, with the names, units and times that go with them."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ifonly.data import arrays, cutting, locating, views
from ifonly.data.angles import Directions
from ifonly.data.clock import Clock, show_time
from ifonly.data.history import covering
from ifonly.data.names import one_or_many, plays
from ifonly.data.overlap import FEWEST_GROUPS, overlap_groups, time_blocks
from ifonly.data.panel import Panel
from ifonly.data.unjudged import Unjudged
from ifonly.errors import IfonlyError, listing, match_name
from ifonly.text import counted

Layout = arrays.Layout

BATCH_SAMPLES = 2**21
_FEWEST_WHOLE = 0.1  # of the windows, for a reference to do without the bridged ones
_ONE_EACH = ("values", "unit_ids", "times", "labels", "rows", "last_times", "filled", "rpm")


@dataclass(frozen=True, eq=False, repr=False)
class Windows:
    """Windows of one length. Build them with `from_table`, `from_array` or `read_windows`.

    Indexing by a number, slice, mask or list of positions gives Windows again. Those cut from a
    table are views of its rows: reading `values` copies them all, and `batches` a few at a time.

    Attributes
    ----------
    values
        The readings, as (n, channels, time).
    channels, physical_units
        A name and a unit ("" where unknown) for each channel.
    unit_ids
        The machine or series of each window, or None.
    times
        The time of each sample, as (n, time) numbers or local clock times, or None.
    unit_name, time_name
        What the ids and times are called, such as "engine" and "cycle".
    time_unit, sample_rate
        "s" and the rate in hertz for a sampled signal, else "" and None.
    labels
        The label of each window, or None.
    rows
        The position in the source table of each window's last row, or None.
    left_out
        Sentences on whatever in the source became no window.
    last_times
        For each window, the time of its unit's last row in the source table, or None.
    settings
        The channels that set the operating regime, where the file's format defines them.
    source
        The name of the file that they came from, or a description.
    holes
        Those sentences of `left_out` that tell of missing values, gaps and short stretches.
    filled
        Which readings were missing and hold the one before, as (n, channels, time), or None.
    unjudged
        An `Unjudged` for each unit of the source table whose latest row ends no window.
    clock
        The source table's calendar and step, or None.
    rpm
        The shaft's speed during each window of a sampled signal, NaN where unknown; or None.
    earlier
        For a window from `pick`, a few that cover its unit's time before it; else None.
    """

    values: np.ndarray = views.copied_on_use()  # noqa: RUF009
    channels: tuple[str, ...] = ()
    physical_units: tuple[str, ...] = ()
    unit_ids: np.ndarray | None = None
    times: np.ndarray | None = views.copied_on_use(optional=True)  # noqa: RUF009
    unit_name: str = "unit"
    time_name: str = "step"
    time_unit: str = ""
    sample_rate: float | None = None
    labels: np.ndarray | None = None
    rows: np.ndarray | None = None
    left_out: tuple[str, ...] = ()
    last_times: np.ndarray | None = None
    settings: tuple[str, ...] = ()
    source: str = ""
    holes: tuple[str, ...] = ()
    filled: np.ndarray | None = views.copied_on_use(optional=True)  # noqa: RUF009
    unjudged: tuple[Unjudged, ...] = ()
    clock: Clock | None = None
    rpm: np.ndarray | None = None
    earlier: "Windows | None" = None
    # All that the table has to judge, and the positions on the stride. A subset has neither.
    _every: "Windows | None" = field(default=None, init=False)
    _strided: np.ndarray | None = field(default=None, init=False)

    @classmethod
    def from_table(
        cls,
        table: pd.DataFrame | Panel,
        *,
        unit: str | None = None,
        time: str | None = None,
        length: int | None = None,
        stride: int | Literal["auto"] = 1,
        channels: Sequence[str] | None = None,
        label: str | None = None,
        physical_units: arrays.PhysicalUnits | None = None,
        bridge: bool = False,
    ) -> "Windows":
        """Cut a table into windows, ordered by unit and then by time.

        No window spans two units, a gap, a missing value or a time with conflicting rows.
        `left_out` says what that cost, and `unjudged` whose latest rows it cost.

        Parameters
        ----------
        unit, time
            The columns of ids and of times, as `Panel.from_table` takes and finds them.
        length
            Samples in a window. By default 30, or 1,024 for a sampled signal; fewer for short
            records; and the whole record where each is equally long and has one label.
        stride
            Samples between windows. "auto", which the commands use, is 1, or an eighth of a
            length from 256 up. Strides count back from the end of each unbroken stretch, so its
            last row always ends a window.
        channels
            By default every numeric column other than unit, time and label.
        label
            A column whose value at a window's last row is the window's label.
        physical_units
            By channel name, or in the channels' order. They add to those read from the file.
        bridge
            Cut for judging and not for learning: a reading stands in for up to two missing ones
            after it. `pick` and `judged` do so in any case, and need no label.
        """
        readings = [] if plays(label, "unit") else [label]  # each machine may be its own class
        panel = Panel.from_table(table, unit=unit, time=time, readings=readings)
        length = cutting.usual_length(panel, label) if length is None else length
        stride = cutting.usual_stride(length) if stride == "auto" else stride
        cut = cutting.cut(panel, length, stride, channels, label, bridge)
        units = arrays.physical_units(cut.every["channels"], physical_units, panel.physical_units)
        every = cls(physical_units=units, **cut.every)
        chosen = every if len(cut.chosen) == len(every) else every[cut.chosen]
        return chosen.replace(**cut.told)._within(every, cut.strided)

    @classmethod
    def from_array(
        cls,
        values: ArrayLike,
        *,
        layout: Layout | None = None,
        channels: Sequence[str] | None = None,
        physical_units: arrays.PhysicalUnits | None = None,
        sample_rate: float | None = None,
        unit_ids: ArrayLike | None = None,
        labels: ArrayLike | None = None,
    ) -> "Windows":
        """Wrap windows that are already cut. A floating-point dtype is kept.

        A 2-D array is (n, time) with one channel. A 3-D array needs its `layout`:
        "channels_first" for (n, channels, time) or "channels_last" for (n, time, channels).
        """
        array = arrays.channels_first(values, layout)
        count, width, _ = array.shape
        channels = arrays.unnamed_channels(width) if channels is None else channels
        names = tuple(map(str, one_or_many(channels)))
        if len(names) != width or len(set(names)) != width:
            raise IfonlyError(
                f"The windows have {width} channels, but channels is {listing(names)}. "
                "Give each one name of its own, and check the layout."
            )
        if sample_rate is not None and not 0 < sample_rate < np.inf:
            raise IfonlyError(f"The sample rate is {sample_rate}. Give it in hertz, above 0.")
        return cls(
            array,
            names,
            arrays.physical_units(names, physical_units, {}),
            unit_ids=arrays.one_each(unit_ids, count, "unit_ids"),
            labels=arrays.one_each(labels, count, "labels"),
            sample_rate=sample_rate,
            time_name="time" if sample_rate else "step",
            time_unit="s" if sample_rate else "",
            source=f"an array of {counted(count, 'window')}",
        )

    @property
    def shape(self) -> tuple[int, int, int]:
        """(n, channels, time), without copying `values`."""
        return vars(self)["values"].shape

    @property
    def length(self) -> int:
        """The samples in each window."""
        return self.shape[2]

    @property
    def starts(self) -> np.ndarray | None:
        """The time of each window's first sample, or None."""
        return None if vars(self)["times"] is None else views.at_step(vars(self)["times"], 0)

    @property
    def ends(self) -> np.ndarray | None:
        """The time of each window's last sample, or None."""
        return None if vars(self)["times"] is None else views.at_step(vars(self)["times"], -1)

    @property
    def timed(self) -> bool:
        """Whether they have times of their own, and not only the order of their rows."""
        return vars(self)["times"] is not None and self.time_name != "row"

    @property
    def last_values(self) -> np.ndarray:
        """Each window's last readings, as (n, channels)."""
        return views.at_step(vars(self)["values"], -1)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, which: Any) -> "Windows":
        if isinstance(which, int | np.integer):
            which = [which]
        held = {name: vars(self)[name] for name in _ONE_EACH}
        return self.replace(**{name: of[which] for name, of in held.items() if of is not None})

    def __repr__(self) -> str:
        count, width, length = self.shape
        return f"Windows({count:,} × {width} channels × {length:,} samples)"

    def replace(self, **fields: Any) -> "Windows":
        """The same windows with other attributes. Unlike `dataclasses.replace`, it copies none."""
        other = copy.copy(self)
        for name in fields.keys() - vars(self).keys():
            raise TypeError(f"Windows have no attribute {name!r}.")
        if "values" in fields:
            rpm = self.rpm if np.shape(fields["values"])[0] == len(self) else None
            fields = {"filled": None, "earlier": None, "rpm": rpm} | fields
        vars(other).update(fields)
        if self._every is None or fields.keys() & _ONE_EACH:
            return other._within(None, None)
        return other._within(self._every.replace(**fields), self._strided)

    def _within(self, every: "Windows | None", strided: np.ndarray | None) -> "Windows":
        vars(self).update(_every=every, _strided=strided)
        return self

    def judged(self) -> "Windows":
        """The windows of the same table for judging, with brief holes bridged.

        A subset, or windows that came from no table, come back as they are.
        """
        if (every := self._every) is None or self._strided is None:
            return self
        notes = [note for note in self.left_out if note not in self.holes]
        chosen = every if len(self._strided) == len(every) else every[self._strided]
        return chosen.replace(left_out=(*notes, *every.holes))._within(every, self._strided)

    def measured(self) -> "Windows":
        """The windows to learn from: those with no bridged reading, unless hardly any are left."""
        whole = ~self.bridged
        if whole.all() or whole.mean() < _FEWEST_WHOLE:
            return self
        return self[whole].replace(filled=None)._within(self._every, self._strided)

    @property
    def bridged(self) -> np.ndarray:
        """Whether each window has a `filled` reading."""
        filled = vars(self)["filled"]
        return np.zeros(len(self), bool) if filled is None else views.has_any(filled)

    @property
    def caveat(self) -> str:
        """For one window, a sentence on its bridged readings; empty if it has none."""
        filled = self[0].filled
        if filled is None or not filled.any():
            return ""
        counts = filled[0].sum(axis=1)
        names = [name for name, count in zip(self.channels, counts, strict=True) if count]
        whose = "every channel" if 1 < len(names) == len(counts) else listing(names, 5)
        latest = ", the latest among them" if filled[0, :, -1].any() else ""
        return (
            f"Missing readings of {whose} were bridged with the one before, at "
            f"{filled[0].any(axis=0).sum():,} of {counted(self.length, 'step')}{latest}."
        )

    @property
    def overtaken(self) -> Unjudged | None:
        """If the last window is its unit's last, and newer rows end none: what stops them."""
        if not self.unjudged or not len(self) or (ends := self[-1].ends) is None:
            return None
        own = locating.unjudged(self, None if self.unit_ids is None else self.unit_ids[-1])
        return own if own and own.last_judged is not None and own.last_judged == ends[0] else None

    def with_channels(self, names: Sequence[str], what: str = "channel") -> "Windows":
        """Only these channels, in this order. `what` names them in a refusal."""
        order = [match_name(name, self.channels, what) for name in names]
        if order == list(range(len(self.channels))):
            return self
        channels = tuple(self.channels[i] for i in order)
        filled = vars(self)["filled"]
        chosen = self.replace(
            values=views.of_channels(vars(self)["values"], order),
            filled=None if filled is None else views.of_channels(filled, order),
            channels=channels,
            earlier=self.earlier,
            physical_units=tuple(self.physical_units[i] for i in order),
            settings=tuple(name for name in self.settings if name in channels),
        )
        return chosen._within(self._every and self._every.with_channels(names), self._strided)

    def directions(self, *others: "Windows") -> Directions:
        """Its channels that are directions, going by a sample of it and of `others` like it."""
        alike = [self, *(one for one in others if set(one.channels) == set(self.channels))]
        samples = [
            one[:: math.prod(one.shape) // BATCH_SAMPLES + 1].with_channels(self.channels).values
            for one in alike
            if one.length == self.length
        ]
        return Directions.find(self.channels, self.physical_units, np.concatenate(samples))

    def batches(self, size: int | None = None) -> Iterator["Windows"]:
        """The windows in order, `size` at a time. By default about two million samples' worth."""
        size = size or max(BATCH_SAMPLES // (self.shape[1] * self.length), 1)
        for start in range(0, len(self), size):
            yield self[start : start + size]

    def locate(self, unit_id: object = None, at: object = None) -> int:
        """The position of the window of one unit that ends at time `at`; see `pick`."""
        return locating.locate(self, self._every, unit_id, at)

    def pick(self, unit_id: object = None, at: object = None) -> "Windows":
        """The window of one unit that ends at time `at`, by default at the unit's last row.

        Both may be text, as typed on a command line. `unit_id` is needed only where there are
        several units. For windows without times, `at` is a position that counts from 0. Windows
        as `from_table` gave them reach any row, whatever their stride, and bridge brief holes.
        If the last row ends no window, the refusal says what stops it.
        """
        every = self._every or self
        window = every[locating.locate(every, self._every, unit_id, at)]
        if at is None and (stopped := window.overtaken):
            raise IfonlyError(
                f"{stopped} Mend the record, or ask about the last window before that with "
                f"--at {show_time(stopped.last_judged).replace(' ', 'T')}."
            )
        return window.replace(unjudged=(), earlier=every[every.leading_to(window)])

    def of_unit(self, window: "Windows") -> np.ndarray:
        """A mask of those that have the id of one window, or like it have none."""
        if self.unit_ids is None or window.unit_ids is None:
            return np.full(len(self), self.unit_ids is window.unit_ids)
        return self.unit_ids == window.unit_ids[0]

    def leading_to(self, window: "Windows", most: int = 20) -> np.ndarray:
        """The positions of up to `most` that cover the time before one window of the same unit."""
        starts, ends, own = self.starts, self.ends, np.flatnonzero(self.of_unit(window))
        if starts is None or ends is None or window.starts is None:
            return own[:0]
        return own[covering(starts[own], ends[own], window.starts[0], most)]

    def groups(self) -> np.ndarray:
        """A group number for each window, such that different groups share no raw sample.

        Groups are units where there are at least five. Otherwise they are blocks of time within
        each unit, and a window that straddles two blocks gets -1. Windows with neither ids nor
        times are grouped by the samples that they have in common.
        """
        starts, ends = self.starts, self.ends
        if self.unit_ids is None and ends is None:
            return overlap_groups(self.values)
        units = np.zeros(len(self), int)
        if self.unit_ids is not None:
            units = pd.factorize(self.unit_ids)[0]
        if starts is None or ends is None or units.max(initial=0) + 1 >= FEWEST_GROUPS:
            return units
        groups = np.full(len(self), -1)
        for unit in np.unique(units):
            own = units == unit
            blocks = time_blocks(starts[own], ends[own])
            groups[own] = np.where(blocks < 0, -1, blocks + groups.max() + 1)
        return groups


def check_windows(given: object, taker: str) -> None:
    """Refuse anything but `Windows`, in the name of the function `taker`."""
    if not isinstance(given, Windows):
        raise IfonlyError(
            f"{taker} takes Windows, not a {type(given).__name__}. "
            "Make them with Windows.from_table or Windows.from_array."
        )
