"""Where alarms come from: windows in memory, or a folder that is read one file at a time."""

import hashlib
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ifonly.counterfactuals.explainer import Explainer
from ifonly.data.cutting import usual_stride
from ifonly.data.io.archives import is_archive, read_windows
from ifonly.data.io.signals import parse_rates, shared_rate_note
from ifonly.data.io.suffixes import NOT_DATA
from ifonly.data.io.tables import read_panel
from ifonly.data.panel import Panel
from ifonly.data.roles import NO_UNIT
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError
from ifonly.fleet.digests import digest
from ifonly.fleet.store.blobs import join
from ifonly.models.inputs import from_layout, to_layout
from ifonly.models.model import Model
from ifonly.models.signature import is_unnamed
from ifonly.progress import Progress, silent
from ifonly.storage.files import PathLike
from ifonly.text import counted

Files = Iterator[tuple[str, Windows | IfonlyError]]  # each one's windows, or why it has none
_CUTTING = ("unit", "time", "length", "stride", "channels", "label", "layout")
_FILE = "file"  # the unit of a reference whose files have no column of ids
_SAMPLED_FILES, _SAMPLED_SAMPLES = 40, 2**24


class Folder:
    """Exports for `explain_fleet`, read one at a time in the order of their names.

    Where a unit's times run on from an earlier file, so do its windows.

    Parameters
    ----------
    notify
        Called with the notes on reading, each note once.
    options
        As for `read_windows`. Files of different sample rates are brought down to the lowest.
    """

    usual_pick = "first"

    def __init__(
        self, path: PathLike, *, notify: Callable[[list[str]], Any] | None = None, **options: Any
    ) -> None:
        path = Path(path)
        self.name = path.resolve().name
        self._files = {path.name: path} if path.is_file() else _files_in(path)
        self._cutting = {name: options.pop(name, None) for name in _CUTTING}
        self._reading, self._notify = options, notify
        self._told: set[str] = set()
        rates = parse_rates(options.get("sample_rate"))
        if isinstance(rates, dict) and not options.get("resample"):
            options["resample"] = f"{min(rates.values()):.12g}Hz"
        elif isinstance(rates, int | float) and len(self._files) > 1:
            self._tell([shared_rate_note()])

    def reference(self, model: Any, path: PathLike | None = None) -> Windows:
        """Windows for an explainer: a sample of up to 40 files, or those of the file `path`."""
        model = model if isinstance(model, Model) else Model(model)
        largest = max(self._files.values(), key=lambda file: file.stat().st_size)
        like = model.read(path or largest, **self._cutting, **self._reading)
        self._tell(like.left_out)
        if path:
            return like
        names = list(self._files)[:: -(-len(self._files) // _SAMPLED_FILES)]
        share, parts = max(1, _SAMPLED_SAMPLES // len(names) // like[0].values.size), []
        for name, windows in self._read(names, model, like, silent):
            if isinstance(windows, Windows):
                if like.unit_ids is None and windows.ends is not None:
                    windows = windows.replace(unit_ids=np.full(len(windows), name), unit_name=_FILE)
                kept = windows[:: -(-len(windows) // share)]
                parts.append(kept.replace(values=kept.values.copy()))  # and let go of the file
        return join(parts).replace(source=self.name) if parts else like

    def windows(self, model: Model, like: Windows, progress: Progress = silent) -> Files:
        """Each file's name, with its windows cut like `like` or the reason why it has none."""
        return self._read(list(self._files), model, like, progress)

    def cutting(self, length: int) -> dict[str, Any]:
        """The options that a resume must repeat."""
        return self._reading | {"stride": self._stride(length)}

    def digests(self) -> dict[str, str]:
        """One for each file, by which a resume knows the data."""
        digests = {}
        for name, path in self._files.items():
            try:
                with path.open("rb") as file:
                    digests[name] = hashlib.file_digest(file, "sha256").hexdigest()
            except OSError as error:
                raise IfonlyError(f"Cannot read {path}: {error.strerror}. Move it away.") from error
        return digests

    def _read(self, names: list[str], model: Model, like: Windows, progress: Progress) -> Files:
        tails, length = None, like.length
        channels = None if is_unnamed(like.channels) else like.channels
        for done, name in enumerate(names):
            progress("Finding the alarms", done, len(names))
            try:
                if is_archive(path := self._files[name], length):
                    windows = read_windows(path, **self._cutting, **self._reading)
                else:
                    panel = self._panel(path, like)
                    if panel.time is not None:
                        panel, tails = _run_on(panel, tails, length - 1)
                        if np.bincount(panel.units, minlength=1).max() < length:
                            continue  # its rows wait for the next file
                    stride = self._stride(length)
                    windows = Windows.from_table(
                        panel, length=length, stride=stride, channels=channels
                    )
                yield name, model.matched(windows, like)
            except IfonlyError as error:
                yield name, error

    def _panel(self, path: Path, like: Windows) -> Panel:
        """A file's table, by the reference's unit and time columns where it has them."""
        unit, time = self._cutting["unit"], self._cutting["time"]
        if self._reading.get("resample"):
            has_ids = like.unit_ids is not None and like.unit_name != _FILE
            unit, time = like.unit_name if has_ids else unit, like.time_name
        panel = read_panel(path, unit=unit, time=time, **self._reading)
        self._tell(panel.info.notes)
        own, usual = panel.sample_rate, like.sample_rate
        if own and usual and not math.isclose(own, usual, rel_tol=0.01):
            raise IfonlyError(
                f"It is at {own:g} Hz and the reference at {usual:g} Hz. "
                f"Give --resample {min(own, usual):g}Hz."
            )
        unit, time = (n if n in panel.table else None for n in (like.unit_name, like.time_name))
        return Panel.from_table(panel, unit=unit, time=time)

    def _stride(self, length: int) -> int:
        stride = self._cutting["stride"]
        return usual_stride(length) if stride in (None, "auto") else stride

    def _tell(self, notes: Any) -> None:
        if self._notify:
            self._notify([note for note in notes if note not in self._told])
            self._told.update(notes)


@dataclass(frozen=True)
class InMemory:
    """Windows that the user holds, as a source like a `Folder`."""

    alarms: Windows

    @property
    def name(self) -> str:
        return self.alarms.source

    @property
    def usual_pick(self) -> str:
        return "windows" if self.alarms.ends is None else "first"

    def windows(self, model: Model, like: Windows, progress: Progress) -> Files:
        progress("Finding the alarms", 0, 1)
        yield "", self.alarms

    def cutting(self, length: int) -> dict[str, Any]:
        return {}

    def digests(self) -> dict[str, str]:
        return {"the windows": digest(self.alarms)}


def as_source(alarms: Any, explainer: Explainer) -> InMemory | Folder:
    """Whatever `explain_fleet` takes. An array's bad rows pass here, and fail as single cases."""
    like, layout = explainer.reference.example, explainer.model.layout
    if isinstance(alarms, Folder):
        return alarms
    if isinstance(alarms, str | Path):
        return Folder(alarms, layout=layout if layout == "channels_last" else "channels_first")
    if isinstance(alarms, Windows):
        return InMemory(explainer.model.matched(alarms, like) if len(alarms) else alarms)
    if isinstance(alarms, pd.DataFrame | Panel):
        raise IfonlyError("The alarms are a table. Cut it first with ifonly.Windows.from_table.")
    wanted = to_layout(like.values[0], layout).shape
    refusal = IfonlyError(
        "Give the alarms as Windows, as a folder's path, or as one array of numbers with shape "
        f"(n, {', '.join(map(str, wanted))}) like the reference."
    )
    try:
        array = np.asarray(alarms)
    except ValueError as error:
        raise refusal from error
    if array.shape[1:] != wanted or array.dtype.kind not in "fiu":
        raise refusal
    unknown: dict[str, Any] = dict.fromkeys(("unit_ids", "times", "labels", "rows", "last_times"))
    source = f"an array of {counted(len(array), 'window')}"
    return InMemory(like.replace(values=from_layout(array, layout), source=source, **unknown))


def _files_in(folder: Path) -> dict[str, Path]:
    """The files under a folder by relative name, with "day 9" before "day 10"."""
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    names = [
        name
        for name, path in files.items()
        if path.is_file() and "/." not in f"/{name}" and path.suffix.lower() not in NOT_DATA
    ]
    if not names:
        raise IfonlyError(f"There is no folder with data files at {folder}. Check the path.")
    names.sort(key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name))
    return {name: files[name] for name in names}


def _run_on(panel: Panel, tails: pd.DataFrame | None, rows: int) -> tuple[Panel, pd.DataFrame]:
    """The panel led by the last rows of the units that it continues, and the new last rows."""
    table, unit, time, others = panel.table, panel.unit, panel.time, None

    def owners(part: pd.DataFrame) -> pd.Series:
        return pd.Series(0, part.index) if unit is None else part[unit]

    alike = tails is not None and time in tails and (unit is None or unit in tails)
    if tails is not None and alike and (tails[time].dtype.kind == "M") == panel.clock.dated:
        seen = owners(tails).isin(panel.ids)
        known, others = tails[seen], tails[~seen]
        starts = table[time].groupby(owners(table)).min()
        ends = known[time].groupby(owners(known)).transform("max")
        if len(known) and len(leading := known[ends < owners(known).map(starts)]):
            table = pd.concat([leading, table], ignore_index=True)
            panel = Panel.from_table(table, unit=unit or NO_UNIT, time=time, info=panel.info)
    ordered = table.iloc[panel.rows]
    return panel, pd.concat([others, ordered.groupby(panel.units).tail(rows)], ignore_index=True)
