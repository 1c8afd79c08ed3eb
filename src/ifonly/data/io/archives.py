"""Files that hold windows already cut: the UCR and UEA archives' formats, and NumPy's."""

from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data import limits
from ifonly.data.io.columns import whole
from ifonly.data.io.packing import DAMAGE, check_zip
from ifonly.data.windows import Layout, Windows
from ifonly.errors import IfonlyError, listing
from ifonly.storage.files import PathLike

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


def read_windows(path: PathLike, layout: Layout | None = None) -> Windows:
    """Read windows and their labels from a .ts, .tsv, .npy or .npz file. No pickle is loaded.

    An .npz holds one array, or "X" with any of "y", "unit_ids", "channels", "physical_units"
    and "sample_rate". A 3-D NumPy array needs its `layout`, as in `Windows.from_array`.
    """
    path = Path(path)
    limits.check_file(path)
    suffix = path.suffix.lower()
    if suffix not in _SUFFIXES:
        raise IfonlyError(f"{path} is none of {listing(_SUFFIXES)}. Read a table with read_table.")
    if suffix in (".ts", ".tsv") and layout == "channels_last":
        raise IfonlyError(f"A {suffix} file fixes its own axis order. Leave out the layout.")
    try:
        if suffix in (".npy", ".npz"):
            return Windows.from_array(layout=layout, **_numpy(path))
        lines = path.read_text("utf-8-sig", errors="replace").splitlines()
        cases, labels = _ts(lines) if suffix == ".ts" else _tsv(lines)
        return _from_cases(cases, labels)
    except IfonlyError:
        raise
    except _DAMAGE as error:
        cause = "it holds pickled objects" if "pickle" in str(error) else error
        raise IfonlyError(
            f"Cannot read {path} as windows: {cause}. Save it again as plain numbers."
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


def _from_cases(cases: list[list[np.ndarray]], labels: list[str]) -> Windows:
    shapes = {(len(case), len(channel)) for case in cases for channel in case}
    if len(shapes) > 1:
        raise IfonlyError(
            f"The series differ in (channels, length): {listing(sorted(shapes), 4)}. "
            "Cut or resample them to one shape."
        )
    return Windows.from_array(np.array(cases), layout="channels_first", labels=_typed(labels))


def _typed(labels: list[str]) -> np.ndarray | None:
    if not labels:
        return None
    try:
        return whole(pd.Series(np.array(labels, float))).to_numpy()
    except ValueError:
        return np.array(labels)
