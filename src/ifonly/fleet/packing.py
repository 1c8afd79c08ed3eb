"""Windows and explanations as compressed bytes that hold no code, and digests of readings."""

import hashlib
import io
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow

from ifonly.counterfactuals.result.explanation import Explanation
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError

_NAMES = ("channels", "physical_units", "unit_name", "time_name", "time_unit", "sample_rate")
_ARRAYS = ("values", "unit_ids", "times")
_MOST_BYTES = 2**30


def plain(ids: np.ndarray) -> np.ndarray:
    """Unit ids as numbers or as text, which need no pickle."""
    return ids if ids.dtype.kind in "biuf" else ids.astype(str)


def compress(data: bytes) -> bytes:
    return len(data).to_bytes(8) + pyarrow.compress(data, "zstd", asbytes=True)


def decompress(blob: bytes) -> bytes:
    size = int.from_bytes(blob[:8])
    try:
        return pyarrow.decompress(blob[8:], size if size < _MOST_BYTES else 0, "zstd", asbytes=True)
    except (OSError, ValueError) as error:
        raise IfonlyError("The study is damaged. Restore it, or run the fleet anew.") from error


def pack_explanation(result: Explanation) -> bytes:
    return compress(result.to_json().encode())


def unpack_explanation(blob: bytes) -> Explanation:
    return Explanation.from_json(decompress(blob).decode())


def pack_windows(windows: Windows) -> bytes:
    """Time runs before channels here, so that what sliding windows share is stored once."""
    arrays: dict[str, Any] = {"values": np.ascontiguousarray(windows.values.swapaxes(1, 2))}
    if windows.unit_ids is not None:
        arrays["unit_ids"] = plain(windows.unit_ids)
    if windows.times is not None:
        arrays["times"] = windows.times
    names = json.dumps({name: getattr(windows, name) for name in _NAMES}, default=float)
    file = io.BytesIO()
    np.savez(file, names=names, **arrays)
    return compress(file.getvalue())


def unpack_windows(blob: bytes) -> Windows:
    with np.load(io.BytesIO(decompress(blob)), allow_pickle=False) as file:
        fields: dict[str, Any] = dict(file)
    fields |= json.loads(fields.pop("names").item())
    fields |= {name: tuple(fields[name]) for name in ("channels", "physical_units")}
    return Windows(np.ascontiguousarray(fields.pop("values").swapaxes(1, 2)), **fields)


def join(parts: Sequence[Windows]) -> Windows:
    """Windows of the same channels, end to end. Ids and times stay if every part has them."""
    columns = {name: [getattr(part, name) for part in parts] for name in _ARRAYS}
    joined: dict[str, Any] = {
        name: None if any(array is None for array in arrays) else np.concatenate(arrays)
        for name, arrays in columns.items()
    }
    return replace(parts[0], labels=None, rows=None, last_times=None, **joined)


def window_digests(values: Iterable[np.ndarray]) -> list[int]:
    """A number for each (channels, time), the same whatever file or dtype held it."""
    hashes = (hashlib.sha256((window + 0.0).astype("<f4").tobytes()) for window in values)
    return [int.from_bytes(hashed.digest()[:8], signed=True) for hashed in hashes]


def digest(windows: Windows) -> str:
    """Changes with any reading, unit id or time."""
    hashed = hashlib.sha256(f"{windows.values.shape} {windows.values.dtype}".encode())
    ids = None if windows.unit_ids is None else plain(windows.unit_ids)
    for array in (windows.values, windows.times, ids):
        if array is not None:
            hashed.update(np.ascontiguousarray(array).view(np.uint8).data)
    return hashed.hexdigest()
