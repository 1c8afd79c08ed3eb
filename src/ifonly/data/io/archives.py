"""Files that hold windows already cut: the UCR and UEA archives' formats, and NumPy's."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tokenize import TokenError
from typing import Any, Literal

import numpy as np
import pandas as pd

from ifonly.data import limits
from ifonly.data.io.ids import stays_text
from ifonly.data.io.packing import DAMAGE, check_zip
from ifonly.data.io.signals import Rates, parse_rates
from ifonly.data.io.tables import read_panel
from ifonly.data.roles import whole
from ifonly.data.table_info import explained_by
from ifonly.data.windows import Layout, Windows
from ifonly.errors import IfonlyError, listing
from ifonly.storage.files import PathLike
from ifonly.text import as_option

_SUFFIXES = (".ts", ".tsv", ".npy", ".npz")
_KEYS = {
    "values": ("X", "x", "values"),
    "labels": ("y", "labels"),
    "unit_ids": ("unit_ids",),
    "channels": ("channels",),
    "physical_units": ("physical_units",),
    "sample_rate": ("sample_rate",),
}
_DAMAGE = (*DAMAGE, ValueError, TypeError, SyntaxError, TokenError, MemoryError)


def is_archive(path: PathLike, length: int | None = None) -> bool:
    """Whether a file holds windows.

    A .tsv is a table if it has a header, or if `length` asks for windows other than its rows.
    """
    path = Path(path)
    if path.suffix.lower() != ".tsv":
        return path.suffix.lower() in _SUFFIXES
    limits.check_file(path)
    with path.open("rb") as file:
        cells = file.readline(2**22).rstrip().split(b"\t")
    try:
        return len([float(cell) for cell in cells]) > 2 and length in (None, len(cells) - 1)
    except ValueError:
        return False


def read_windows(
    path: PathLike,
    layout: Layout | None = None,
    *,
    length: int | None = None,
    stride: int | Literal["auto"] | None = None,
    channels: Sequence[str] | None = None,
    label: str | None = None,
    sample_rate: Rates | str | None = None,
    **options: Any,
) -> Windows:
    """Read windows as the commands do: from an archive, or cut from any other file's table.

    Archives are .ts, .tsv, .npy and .npz files. An .npz holds one array, or "X" with any of "y",
    "unit_ids", "channels", "physical_units" and "sample_rate". No pickle is loaded.

    Parameters
    ----------
    layout
        The axis order of a 3-D NumPy array, as in `Windows.from_array`.
    length, stride, channels, label
        As in `Windows.from_table`, with "auto" as the usual stride. For an archive, `channels`
        gives them their names.
    sample_rate, options
        As in `read_table`. The notes on reading come first in the windows' `left_out`.
    """
    path = Path(path)
    if not is_archive(path, length):
        check_no_layout(layout)
        panel = read_panel(path, label=label, sample_rate=sample_rate, **options)
        stride = "auto" if stride is None else stride
        with explained_by(panel.info.notes):
            cut = Windows.from_table(
                panel, length=length, stride=stride, channels=channels, label=label
            )
        return cut.replace(left_out=(*panel.info.notes, *cut.left_out))
    if isinstance(rate := parse_rates(sample_rate), Mapping):
        raise IfonlyError(f"The windows in {path} share one --sample-rate. Give one number.")
    named = {"channels": channels or None, "sample_rate": rate}
    windows = _read_archive(path, layout, {k: v for k, v in named.items() if v is not None})
    options |= {"length": length not in (None, windows.length), "stride": stride, "label": label}
    if given := [as_option(name) for name in sorted(options) if options[name]]:
        raise IfonlyError(
            f"{path} holds windows that are already cut. Leave out {', '.join(given)}."
        )
    return windows.replace(source=path.name)


def check_no_layout(layout: Layout | None) -> None:
    if layout is not None:
        raise IfonlyError("--layout is for arrays, and this file is a table. Leave it out.")


def _read_archive(path: Path, layout: Layout | None, named: dict[str, Any]) -> Windows:
    limits.check_file(path)
    suffix = path.suffix.lower()
    if suffix in (".ts", ".tsv") and layout == "channels_last":
        raise IfonlyError(f"A {suffix} file fixes its own axis order. Leave out the layout.")
    try:
        if suffix in (".npy", ".npz"):
            return Windows.from_array(layout=layout, **_numpy(path) | named)
        lines = path.read_text("utf-8-sig", errors="replace").splitlines()
        cases, labels = _ts(lines) if suffix == ".ts" else _tsv(lines)
        named["labels"] = _typed(labels)
        return Windows.from_array(_stacked(cases), layout="channels_first", **named)
    except IfonlyError:
        raise
    except _DAMAGE as error:
        raise IfonlyError(
            f"Cannot read {path} as windows: {str(error).rstrip('.')}. Save plain numbers."
        ) from error


def _numpy(path: Path) -> dict[str, Any]:
    if path.suffix.lower() == ".npy":
        # Mapping checks the declared shape against the file before any memory is taken.
        return {"values": np.array(np.lib.format.open_memmap(path, mode="r"))}
    check_zip(path)
    with np.load(path) as arrays:
        if len(arrays) == 1:
            return {"values": arrays[arrays.files[0]]}
        found = {
            field: arrays[key] for field, keys in _KEYS.items() for key in keys if key in arrays
        }
        if "values" not in found:
            raise IfonlyError(f"{path} holds {listing(arrays)}. Save the windows as 'X'.")
    for field in found.keys() & {"channels", "physical_units", "sample_rate"}:
        found[field] = found[field].tolist()
    return found


def _tsv(lines: list[str]) -> tuple[list[list[np.ndarray]], list[str]]:
    rows = [line.rstrip().split("\t") for line in lines if line.strip()]
    return [[np.array(row[1:], float)] for row in rows], [row[0].strip() for row in rows]


def _ts(lines: list[str]) -> tuple[list[list[np.ndarray]], list[str]]:
    lines = [line for line in map(str.strip, lines) if line and line[0] not in "#%"]
    flags = {tuple(line.lower().split()[:2]) for line in lines if line[0] == "@"}
    if ("@timestamps", "true") in flags:
        raise IfonlyError("A .ts file with time stamps cannot be read. Export it as a table.")
    labelled = bool(flags & {("@classlabel", "true"), ("@targetlabel", "true")})
    cases, labels = [], []
    for parts in (line.split(":") for line in lines if line[0] != "@"):
        if labelled:
            labels.append(parts.pop().strip())
        cases.append([np.array(part.replace("?", "nan").split(","), float) for part in parts])
    return cases, labels


def _stacked(cases: list[list[np.ndarray]]) -> np.ndarray:
    shapes = {(len(case), len(channel)) for case in cases for channel in case}
    if len(shapes) > 1:
        raise IfonlyError(
            f"The series differ in (channels, length): {listing(sorted(shapes), 4)}. "
            "Cut or resample them to one shape."
        )
    return np.array(cases)


def _typed(labels: list[str]) -> np.ndarray | None:
    if not labels:
        return None
    with suppress(ValueError):
        numbers = whole(pd.Series(np.array(labels, float)))
        # The archives write their classes in any form of number, 1.0000000e+00 included.
        spelt = pd.Series([label for label in labels if "e+" not in label], dtype=str)
        if not stays_text(spelt, "label"):
            return numbers.to_numpy()
    return np.array(labels)
