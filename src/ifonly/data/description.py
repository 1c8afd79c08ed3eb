"""What was understood of a file, and the commands that suit it."""

import json
import shlex
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data.clock import show_time
from ifonly.data.names import named_for
from ifonly.data.roles import parting_columns
from ifonly.data.sampling import Sampling, unit_and_time_or_likely
from ifonly.data.windows import Windows
from ifonly.errors import listing
from ifonly.text import counted, text_table

_KINDS = {"M": "time", "b": "true/false", "i": "whole", "u": "whole", "f": "number"}
_MOST_LISTED = 60


@dataclass(frozen=True)
class Column:
    """One column or channel, with its extremes or commonest values as text."""

    name: str
    kind: str
    physical_unit: str
    values: str
    missing: int
    constant: bool


@dataclass(frozen=True)
class Description:
    """`facts` are for programs and `lines` say the same to people. `commands` is keyed by aim."""

    facts: dict[str, Any]
    lines: list[str]
    columns: list[Column]
    commands: dict[str, str]

    def to_json(self) -> str:
        columns = [asdict(column) for column in self.columns]
        record = {**self.facts, "columns": columns, "commands": list(self.commands.values())}
        return json.dumps({"version": 1, **record}, indent=2)

    def __str__(self) -> str:
        rows = [("column", "kind", "unit", "missing", "values")] + [
            (c.name, c.kind, c.physical_unit, f"{c.missing:,}" if c.missing else "", c.values)
            for c in self.columns[:_MOST_LISTED]
        ]
        parts = [*self.lines, "", *text_table(rows)]
        if len(self.columns) > _MOST_LISTED:
            parts.append(f"  and {len(self.columns) - _MOST_LISTED:,} more; --json lists them all")
        if constant := [column.name for column in self.columns if column.constant]:
            parts += ["", f"Constant: {listing(constant)}."]
        for aim, command in self.commands.items():
            parts += ["", f"{aim}:", f"  {command}"]
        return "\n".join("".join(c if c.isprintable() else " " for c in part) for part in parts)


def describe_table(table: pd.DataFrame, unit: Any, time: Any, source: list[str]) -> Description:
    """`source` is the file and its reading options, as words of a command line."""
    unit, time, _ = unit_and_time_or_likely(table, unit, time)
    keys = [] if unit is None else [unit]
    keys += [] if time is None else parting_columns(table, unit, time, kinds="Oiu")
    unit = ",".join(keys) or None
    keyed = table.assign(**{unit: table.groupby(keys).ngroup()}) if unit and keys[1:] else table
    sampling = Sampling.of(keyed, unit, time)
    sizes = (
        np.unique(sampling.units, return_counts=True)[1] if len(sampling.rows) else np.zeros(1, int)
    )
    rate = table.attrs.get("sample_rate")
    facts = {"rows": len(table), "unit": unit, "units": len(sizes), "time": time}
    facts |= {"step": None if time is None else sampling.step, "sample_rate": rate}
    facts |= {name: int(getattr(sampling, name).sum()) for name in ("gaps", "repeats", "early")}
    facts["notes"] = table.attrs["notes"]

    lines = [f"{counted(len(table), 'row')}, {counted(table.shape[1], 'column')}."]
    if unit is not None:
        rows = f"{sizes.min():,}" + (f" to {sizes.max():,}" if np.ptp(sizes) else "")
        lines.append(f"Units: {len(sizes):,} in {unit!r}, with {rows} rows each.")
    lines += _on_time(sampling, time, rate)
    units = table.attrs["physical_units"]
    columns = [_column(table[name], units.get(name, "")) for name in table]
    uneven = sampling.early | sampling.repeats | (sampling.gaps & (sampling.steps <= 3))
    clocked = time is not None and table[time].dtype.kind == "M" and " " not in sampling.step
    if clocked and uneven.sum() > 0.02 * len(table) and "--resample" not in source:
        source = [*source, "--resample", sampling.step]
    commands = _commands(table, keys, time, int(np.median(sizes)), source)
    return Description(facts, lines, columns, commands)


def describe_windows(windows: Windows, source: list[str]) -> Description:
    count, width, length = windows.values.shape
    facts: dict[str, Any] = {"windows": count, "length": length, "sample_rate": windows.sample_rate}
    lines = [f"{counted(count, 'window')} of {counted(width, 'channel')} by {length:,} samples."]
    columns = [
        _column(
            pd.Series(windows.values[:, place].ravel(), name=name), windows.physical_units[place]
        )
        for place, name in enumerate(windows.channels)
    ]
    if windows.labels is None:
        command = _command("explain", source, model="MODEL", at=0)
        return Description(facts, lines, columns, {"To explain your model's verdict": command})
    columns.append(_column(pd.Series(windows.labels, name="label"), ""))
    command = _command("train", source, out="model.ifonly")
    return Description(facts, lines, columns, {"To train a model on these labels": command})


def _on_time(sampling: Sampling, time: Any, rate: float | None) -> list[str]:
    if time is None or not len(sampling.times):
        return ["Time: the order of the rows. Name a column with --time, or give --sample-rate."]
    span = f"from {show_time(sampling.times.min())} to {show_time(sampling.times.max())}"
    pace = f"at {rate:g} Hz" if rate else f"in steps of {sampling.step}"
    lines = [f"Time: {time!r}, {span}, {pace}."]
    if sampling.gaps.any():
        longest = int(np.nanargmax(sampling.steps))
        lines.append(
            f"Gaps: {sampling.gaps.sum():,}. The longest, after "
            f"{show_time(sampling.times[longest - 1])}, is {sampling.steps[longest]:,.0f} steps."
        )
    else:
        lines.append("Gaps: none.")
    for what, rows in (("Repeated times", sampling.repeats), ("Short steps", sampling.early)):
        if rows.any():
            lines.append(f"{what}: {rows.sum():,}, first at {show_time(sampling.times[rows][0])}.")
    return lines


def _column(cells: pd.Series, physical_unit: str) -> Column:
    kind = _KINDS.get(cells.dtype.kind, "text")
    present = cells.dropna()
    if not len(present):
        values, constant = "", False
    elif kind in ("text", "true/false"):
        common = present.astype(str).value_counts().index
        values, constant = listing([text[:30] for text in common], 4), len(common) == 1
    else:
        ends = dict.fromkeys([present.min(), present.max()])
        values = " to ".join(show_time(end) if kind != "number" else f"{end:.6g}" for end in ends)
        constant = len(ends) == 1
    return Column(str(cells.name), kind, physical_unit, values, len(cells) - len(present), constant)


def _commands(
    table: pd.DataFrame, keys: list[Any], time: Any, rows: int, source: list[str]
) -> dict[str, str]:
    if "rate_in_doubt" in table.attrs or (table.attrs.get("recording") and time is None):
        odd = table.attrs.get("rate_in_doubt")
        if "--sample-rate" in source:
            place = source.index("--sample-rate")
            source = source[:place] + source[place + 2 :]
        command = _command("describe", source, sample_rate=f"HZ,{odd}=HZ" if odd else "HZ")
        return {"First give the sample rate, which is not stated": command}
    unit = ",".join(keys) or None
    others = table.drop(columns=[name for name in (*keys, time) if name is not None])
    levels = others.head(10**6).nunique()
    varying = [name for name in others.select_dtypes("number") if levels[name] > 1]
    sampled = (table.attrs.get("sample_rate") or 0) >= 100
    length = max(min(1024 if sampled else 30, rows // 4), 2)
    cutting = {"unit": unit, "time": time, "length": length}
    labels = [name for name in named_for("label", others) if 1 < levels[name] <= 20]
    labels += ["file"] * (unit == "file")
    # Other labels would give the answer away, and a patchy column would cost most windows.
    readings = [name for name in varying if name not in labels]
    sound = [name for name in readings if others[name].isna().mean() < 0.3]
    if sound and (len(sound) < len(readings) or len(labels) > 1):
        cutting["channels"] = ",".join(f'"{name}"' if "," in name else name for name in sound)
    commands = {}
    if labels:
        commands[f"To train a model that predicts {labels[0]!r}"] = _command(
            "train", source, **cutting, label=labels[0], out="model.ifonly"
        )
    targets, controls = named_for("target", readings), named_for("control", readings)
    if unit and readings and not (labels or controls or sampled):
        commands[f"To train a model, if each {unit} runs until it fails"] = _command(
            "train", source, **cutting, fails_within=min(30, length), out="model.ifonly"
        )
    measured = [name for name in readings if not others[name].is_monotonic_increasing]
    target = next(
        iter([*targets, *sorted(measured, key=lambda name: -levels[name]), *readings]), None
    )
    if target is not None and time is not None and not sampled and not table.attrs.get("settings"):
        series = {"unit": unit, "time": time, "target": target}
        if controls and controls[0] != target:
            commands[f"To forecast what {controls[0]!r} does to {target!r}"] = _command(
                "forecast",
                source,
                **series,
                control=controls[0],
                horizon=max(min(14, rows // 8), 1),
            )
        commands[f"To test how well {target!r} can be forecast"] = _command(
            "audit", source, **series
        )
    if readings and not any(command.startswith("ifonly train") for command in commands.values()):
        commands["To explain a verdict of your own model"] = _command(
            "explain", source, **cutting, model="MODEL", id=unit and "ID"
        )
    return commands


def _command(name: str, source: list[str], **options: object) -> str:
    words = ["ifonly", name, *source]
    for option, value in options.items():
        if value is not None:
            words += [f"--{option.replace('_', '-')}", str(value)]
    return shlex.join(words)
