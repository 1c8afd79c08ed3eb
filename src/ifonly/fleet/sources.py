"""Where alarms come from: windows in memory, or a folder that is read one file at a time."""

import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ifonly.counterfactuals.explainer import Explainer
from ifonly.data.io.archives import is_archive, read_windows
from ifonly.data.io.suffixes import NOT_DATA
from ifonly.data.io.tables import read_table
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError
from ifonly.fleet import packing
from ifonly.models.black_box import from_layout, to_layout
from ifonly.models.inputs import matched
from ifonly.models.trained import is_unnamed

_SAMPLED_FILES, _SAMPLED_SAMPLES = 40, 2**24


class Piece(NamedTuple):
    """The windows of one file, or why it has none."""

    source: str
    windows: Windows | None
    problem: str = ""


@dataclass(frozen=True)
class Given:
    """Windows that are in memory."""

    windows: Windows
    cutting: dict[str, Any] = field(default_factory=dict)

    def digests(self) -> dict[str, str]:
        return {"the windows": packing.digest(self.windows)}

    def __iter__(self) -> Iterator[Piece]:
        yield Piece("", self.windows)


@dataclass(frozen=True)
class Folder:
    """Files in the order of their names, cut into windows such as `like`.

    Where a unit's times run on from an earlier file, so do its windows. `read` gives a file's
    table, or its windows if it holds them ready cut; `options` says how, for a resume to check.
    """

    files: dict[str, Path]
    like: Windows
    read: Callable[[Path], Any]
    stride: int = 1
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def cutting(self) -> dict[str, Any]:
        return self.options | {"stride": self.stride}

    def digests(self) -> dict[str, str]:
        digests = {}
        for name, path in self.files.items():
            try:
                with path.open("rb") as file:
                    digests[name] = hashlib.file_digest(file, "sha256").hexdigest()
            except OSError as error:
                raise IfonlyError(f"Cannot read {path}: {error.strerror}. Move it away.") from error
        return digests

    def __iter__(self) -> Iterator[Piece]:
        tails = None
        for name, path in self.files.items():
            try:
                content = self.read(path)
                if isinstance(content, Windows):
                    yield Piece(name, content)
                    continue
                unit, time = (
                    column if column in content else None
                    for column in (self.like.unit_name, self.like.time_name)
                )
                if time is not None:
                    content, tails = _run_on(content, tails, unit, time, self._length - 1)
                    if _units(content, unit).value_counts().max() < self._length:
                        continue  # its rows wait for the next file
                yield Piece(name, self._cut(content, unit, time))
            except IfonlyError as error:
                yield Piece(name, None, str(error))

    def sample(self, model: Any) -> Windows:
        """A reference that fits in memory, from files spread over the folder."""
        names = list(self.files)[:: -(-len(self.files) // _SAMPLED_FILES)]
        share = max(1, _SAMPLED_SAMPLES // len(names) // self.like.values[0].size)
        parts = []
        for source, windows, _ in replace(self, files={name: self.files[name] for name in names}):
            if windows is None:
                continue
            windows = matched(windows, self.like, model)
            if self.like.unit_ids is None and windows.times is not None:
                windows = replace(windows, unit_ids=np.full(len(windows), source), unit_name="file")
            parts.append(windows[np.arange(0, len(windows), -(-len(windows) // share))])
        return packing.join(parts or [self.like])

    @property
    def _length(self) -> int:
        return self.like.values.shape[2]

    def _cut(self, table: pd.DataFrame, unit: str | None, time: str | None) -> Windows:
        channels = None if is_unnamed(self.like.channels) else self.like.channels
        return Windows.from_table(
            table, unit=unit, time=time, length=self._length, stride=self.stride, channels=channels
        )


def files_in(folder: Path) -> dict[str, Path]:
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


def as_source(alarms: Any, explainer: Explainer) -> Given | Folder:
    """Whatever `explain_fleet` takes. An array's bad rows pass here, and fail as single cases."""
    like, layout = explainer.reference.example, explainer.layout
    if isinstance(alarms, Given | Folder):
        return alarms
    if isinstance(alarms, Windows):
        return Given(conform(alarms, explainer))
    if isinstance(alarms, pd.DataFrame):
        raise IfonlyError("The alarms are a table. Cut it first with ifonly.Windows.from_table.")
    if isinstance(alarms, str | Path):
        stated: Any = layout if layout == "channels_last" else None

        def read(path: Path) -> Any:
            if is_archive(path, like.values.shape[2]):
                return read_windows(path, stated or "channels_first")
            return read_table(path, wide=True)

        path = Path(alarms)
        return Folder({path.name: path} if path.is_file() else files_in(path), like, read)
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
    return Given(replace(like, values=from_layout(array, layout), **unknown))


def conform(windows: Windows, explainer: Explainer) -> Windows:
    """`windows` with the explainer's channels in its order. Other kinds of window are refused."""
    return (
        matched(windows, explainer.reference.example, explainer.model) if len(windows) else windows
    )


def _units(table: pd.DataFrame, unit: str | None) -> pd.Series:
    return pd.Series(0, table.index) if unit is None else table[unit]


def _run_on(
    table: pd.DataFrame, tails: pd.DataFrame | None, unit: str | None, time: str, rows: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table led by the last rows of the units that it continues, and the new last rows."""
    others = None
    if tails is not None and (unit is None or unit in tails):
        attrs, owners = table.attrs, _units(tails, unit)
        others = tails[~owners.isin(_units(table, unit))]
        starts = table[time].groupby(_units(table, unit)).min()
        if (tails[time].dtype.kind == "M") == (table[time].dtype.kind == "M"):
            known = tails[owners.isin(starts.index)]
            ends = known[time].groupby(_units(known, unit)).transform("max")
            leading = known[ends < _units(known, unit).map(starts)] if len(known) else known
            table = pd.concat([leading, table], ignore_index=True) if len(leading) else table
            table.attrs = attrs
        else:
            others = None
    ordered = table.sort_values(time, kind="stable")
    last = ordered.groupby(_units(ordered, unit)).tail(rows)
    return table, pd.concat([others, last], ignore_index=True)
