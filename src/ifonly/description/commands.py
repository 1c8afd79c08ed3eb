"""The commands that suit a table, judged by its columns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ifonly.data.cutting import SIGNAL_LENGTH, USUAL_LENGTH
from ifonly.data.names import named_for
from ifonly.data.panel import Panel
from ifonly.report.result import Provenance
from ifonly.storage.files import PathLike
from ifonly.text import as_option, command_line


@dataclass
class FileOptions:
    """A file with its reading options, which every suggested command repeats."""

    path: PathLike
    options: dict[str, Any]

    @property
    def provenance(self) -> Provenance:
        given = {name: value for name, value in self.options.items() if value is not None}
        return Provenance(data=Path(self.path).absolute().name, options=given)

    def command(self, name: str, **more: object) -> str:
        words = ["ifonly", name, str(self.path)]
        for option, value in (self.options | more).items():
            if value is not None and option != "wide":
                words.append(as_option(option))
                words += [] if value is True else [_as_typed(value)]
        return command_line(words)


def _as_typed(value: object) -> str:
    if isinstance(value, dict):
        value = [f"{name}={rate}" for name, rate in value.items()]
    return (",".join(map(str, value)) or "none") if isinstance(value, list | tuple) else str(value)


def suggest(panel: Panel, keys: list[Any], rows: int, file: FileOptions) -> dict[str, str]:
    """`keys` are the columns that tell units apart, and `rows` is a typical unit's count."""
    unit, time, odd = panel.unit, panel.time, panel.info.rate_in_doubt
    if odd or (panel.info.recording and time is None):
        command = file.command("describe", sample_rate=f"HZ,{odd}=HZ" if odd else "HZ")
        return {"First give the sample rate, which is not stated": command}
    others = panel.table.drop(columns=[*keys, unit, time, *panel.info.other_times], errors="ignore")
    levels = others.head(10**6).nunique()
    varying = [name for name in others.select_dtypes("number") if levels[name] > 1]
    sampled = (panel.sample_rate or 0) >= 100
    length = max(min(SIGNAL_LENGTH if sampled else USUAL_LENGTH, rows // 4), 2)
    cutting = {"unit": unit, "time": time, "length": length}
    labels = [name for name in named_for("label", others) if 1 < levels[name] <= 20]
    if unit == "file":
        labels.append("file")
    # Other labels would give the answer away, and a patchy column would cost most windows.
    readings = [name for name in varying if name not in labels]
    sound = [name for name in readings if others[name].isna().mean() < 0.3]
    if sound and (len(sound) < len(readings) or len(labels) > 1):
        cutting["channels"] = ",".join(f'"{name}"' if "," in name else name for name in sound)
    targets, controls = named_for("target", readings), named_for("control", readings)
    commands = {}
    if labels:
        commands[f"To train a model that predicts {labels[0]!r}"] = file.command(
            "train", **cutting, label=labels[0], out="model.ifonly"
        )
    elif unit and readings and not (controls or sampled):
        commands[f"To train a model, if each {unit} runs until it fails"] = file.command(
            "train", **cutting, fails_within=min(30, length), out="model.ifonly"
        )
    trainable = bool(commands)
    if readings and not (labels or controls):
        commands["To learn a detector, if all of this is normal running"] = file.command(
            "train", **cutting, normal=True, out="detector.ifonly"
        )
    if readings and time is not None and not sampled and not panel.settings:
        measured = [name for name in readings if not others[name].is_monotonic_increasing]
        target = (targets or sorted(measured, key=lambda name: -levels[name]) or readings)[0]
        series = {"unit": unit, "time": time, "target": target}
        if controls and controls[0] != target:
            commands[f"To forecast what {controls[0]!r} does to {target!r}"] = file.command(
                "forecast", **series, control=controls[0], horizon=max(min(14, rows // 8), 1)
            )
        commands[f"To test how well {target!r} can be forecast"] = file.command("audit", **series)
    if readings and not trainable:
        commands["To explain a verdict of your own model"] = file.command(
            "explain", **cutting, model="MODEL", id=unit and "ID"
        )
    return commands
