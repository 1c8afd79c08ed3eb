"""A file's units, times and columns, as they were understood."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data import roles
from ifonly.data.clock import show_duration, show_time
from ifonly.data.io.archives import is_archive, read_windows
from ifonly.data.io.tables import read_panel
from ifonly.data.panel import Panel
from ifonly.data.windows import Layout, Windows
from ifonly.description.commands import FileOptions, suggest
from ifonly.errors import listing
from ifonly.report.blocks import Section, Table, Text
from ifonly.report.result import Result
from ifonly.storage.files import PathLike
from ifonly.text import counted, rounded

_KINDS = {"M": "time", "b": "true/false", "i": "whole", "u": "whole", "f": "number"}
_MOST_LISTED = 60


@dataclass(frozen=True)
class ColumnSummary:
    """One column or channel, with its extremes or commonest values as text."""

    name: str
    kind: str
    physical_unit: str
    values: str
    missing: int
    constant: bool


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Description(Result):
    """`facts` are for programs and `lines` say the same to people. `commands` is keyed by aim."""

    json_format = "ifonly-description"

    facts: dict[str, Any]
    lines: list[str]
    columns: list[ColumnSummary]
    commands: dict[str, str]

    @property
    def headline(self) -> str:
        return self.lines[0]

    @property
    def title(self) -> str:
        return f"What is in {self.provenance.data}"

    def sections(self) -> list[Section]:
        rows = [
            (c.name, c.kind, c.physical_unit, f"{c.missing:,}" if c.missing else "", c.values)
            for c in self.columns[:_MOST_LISTED]
        ]
        columns: list[Table | Text] = [Table(("column", "kind", "unit", "missing", "values"), rows)]
        if more := len(self.columns) - len(rows):
            columns.append(Text(f"  and {more:,} more; --json lists them all"))
        if constant := [column.name for column in self.columns if column.constant]:
            columns.append(Text(f"Constant: {listing(constant)}."))
        commands = [Text(f"{aim}:\n  {command}") for aim, command in self.commands.items()]
        sections = [
            Section("Units and times", list(map(Text, self.lines[1:])), printed=True),
            Section("Columns", columns, printed=True),
            Section("What to run next", commands, printed=True),
            Section("Notes on reading", list(map(Text, self.facts.get("notes", ())))),
        ]
        return [section for section in sections if section.blocks]

    def _record(self) -> dict[str, Any]:
        return self.facts | {"columns": self.columns, "commands": list(self.commands.values())}

    def __str__(self) -> str:
        """A header's control characters do not reach the terminal."""
        return "".join(c if c.isprintable() or c == "\n" else " " for c in super().__str__())


def describe(
    path: PathLike,
    *,
    unit: str | None = None,
    time: str | None = None,
    layout: Layout | None = None,
    **options: Any,
) -> Description:
    """What was understood of a file or folder. It takes the options of `read_table`."""
    given = {name: value for name, value in options.items() if value is not None}
    if layout is not None or is_archive(path):
        windows = read_windows(path, layout, unit=unit, time=time, **given)
        return _describe_windows(windows, FileOptions(path, given | {"layout": layout}))
    return _describe_panel(
        read_panel(path, unit=unit, time=time, **given), FileOptions(path, given)
    )


def _describe_panel(panel: Panel, file: FileOptions) -> Description:
    table, time = panel.table, panel.time
    keys = [] if panel.unit is None else [panel.unit]
    if time is not None and (more := roles.parting_columns(table, panel.unit, time, kinds="Oiu")):
        keys += more
        keyed = table.assign(**{",".join(keys): table.groupby(keys).ngroup()})
        panel = Panel.from_table(keyed, unit=",".join(keys), time=time, info=panel.info)
    sizes = np.bincount(panel.units, minlength=1)
    facts = {"rows": len(table), "unit": panel.unit, "units": len(sizes), "time": time}
    facts |= {"step": time and str(panel.clock), "sample_rate": panel.sample_rate}
    facts |= {name: int(getattr(panel, name).sum()) for name in ("gaps", "repeats", "early")}
    facts["notes"] = panel.info.notes

    lines = [f"{counted(len(table), 'row')}, {counted(table.shape[1], 'column')}."]
    if keys:
        rows = f"{sizes.min():,}" + (f" to {sizes.max():,}" if np.ptp(sizes) else "")
        lines.append(f"Units: {len(sizes):,} in {panel.unit!r}, with {rows} rows each.")
    provenance = file.provenance
    uneven = panel.early | panel.repeats | (panel.gaps & (panel.steps <= 3))
    if step := _staggered_step(panel):
        file.options.setdefault("resample", step)
    if panel.clock.kind in ("instant", "day") and uneven.sum() > 0.02 * len(table):
        file.options.setdefault("resample", str(panel.clock))
    return Description(
        facts=facts,
        lines=lines + _on_time(panel),
        columns=[_column(table[name], panel.physical_units.get(name, "")) for name in table],
        commands=suggest(panel, keys, int(np.median(sizes)), file),
        provenance=provenance,
    )


def _staggered_step(panel: Panel) -> str | None:
    """A step for a log of changes, or for channels that are seldom read at the same moment."""
    if panel.time is None or not panel.channels or len(panel) < 3:
        return None
    read = panel.table[list(panel.channels)].iloc[panel.rows[:100_000]].notna().to_numpy()
    if not panel.info.held and (read.all(axis=1).mean() > 0.5 or read.mean(axis=0).max() > 0.9):
        return None
    times = pd.Series(panel.times[: len(read)])
    moves = [times[own].diff().abs().median() for own in read.T if own.sum() > 2]
    step = pd.Series(moves).median()
    if not moves or not step:
        return None
    if not panel.clock.dated:
        return f"{step:.2g}"
    coarse = next(
        (unit for unit in ("h", "min", "s") if step >= 0.95 * pd.Timedelta(1, unit)), "us"
    )
    return show_duration(step.round(coarse))


def _describe_windows(windows: Windows, file: FileOptions) -> Description:
    count, width, length = windows.shape
    columns = [
        _column(pd.Series(windows.values[:, place].ravel(), name=name), unit)
        for place, (name, unit) in enumerate(
            zip(windows.channels, windows.physical_units, strict=True)
        )
    ]
    commands = {"To explain your model's verdict": file.command("explain", model="MODEL", at=0)}
    if windows.labels is not None:
        columns.append(_column(pd.Series(windows.labels, name="label"), ""))
        commands = {"To train a model on these labels": file.command("train", out="model.ifonly")}
    return Description(
        facts={"windows": count, "length": length, "sample_rate": windows.sample_rate},
        lines=[f"{counted(count, 'window')} of {counted(width, 'channel')} by {length:,} samples."],
        columns=columns,
        commands=commands,
        provenance=file.provenance,
    )


def _on_time(panel: Panel) -> list[str]:
    if panel.time is None or not len(panel):
        return ["Time: the order of the rows. Name a column with --time, or give --sample-rate."]
    times = panel.local_times
    span = f"from {show_time(times.min())} to {show_time(times.max())}"
    pace = f"at {panel.sample_rate:g} Hz" if panel.sample_rate else f"in steps of {panel.clock}"
    pace += f", open {panel.clock.hours}" if panel.clock.hours else ""
    lines = [f"Time: {panel.time!r}, {span}, {pace}."]
    if panel.gaps.any():
        longest = int(np.nanargmax(panel.steps))
        lines.append(
            f"Gaps: {panel.gaps.sum():,}. The longest, after "
            f"{show_time(times[longest - 1])}, is {panel.steps[longest]:,.0f} steps."
        )
    else:
        lines.append("Gaps: none.")
    for what, rows in (("Repeated times", panel.repeats), ("Short steps", panel.early)):
        if rows.any():
            lines.append(f"{what}: {rows.sum():,}, first at {show_time(times[rows][0])}.")
    return lines


def _column(cells: pd.Series, physical_unit: str) -> ColumnSummary:
    kind = _KINDS.get(cells.dtype.kind, "text")
    present = cells.dropna()
    if not len(present):
        values, constant = "", False
    elif kind in ("text", "true/false"):
        common = present.astype(str).value_counts().index
        values, constant = listing([text[:30] for text in common], 4), len(common) == 1
    else:
        ends = dict.fromkeys([present.min(), present.max()])
        values = " to ".join(show_time(end) if kind != "number" else rounded(end) for end in ends)
        constant = len(ends) == 1
    return ColumnSummary(
        str(cells.name), kind, physical_unit, values, len(cells) - len(present), constant
    )
