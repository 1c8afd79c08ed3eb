"""Windows and explanations as a study holds them: compressed bytes that carry no code."""

import io
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow

from ifonly.counterfactuals.result.explanation import Explanation
from ifonly.data.clock import Clock
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError
from ifonly.fleet.digests import plain_ids
from ifonly.storage.records import to_json

_NAMES = (
    "channels",
    "physical_units",
    "unit_name",
    "time_name",
    "time_unit",
    "sample_rate",
    "clock",
)
_MOST_BYTES = 2**30


def pack_explanation(result: Explanation) -> bytes:
    return compress(result.to_json().encode())


def unpack_explanation(blob: bytes) -> Explanation:
    return Explanation.from_json(decompress(blob).decode())


def pack_windows(windows: Windows) -> bytes:
    """Time runs before channels here, so that what sliding windows share is stored once."""
    arrays: dict[str, Any] = {"values": np.ascontiguousarray(windows.values.swapaxes(1, 2))}
    if windows.unit_ids is not None:
        arrays["unit_ids"] = plain_ids(windows.unit_ids)
    if windows.times is not None:
        arrays["times"] = windows.times
    if windows.filled is not None and windows.filled.any():
        arrays["filled"] = windows.filled
    if windows.rpm is not None:
        arrays["rpm"] = windows.rpm
    if windows.earlier:
        arrays["earlier"] = np.frombuffer(pack_windows(windows.earlier), np.uint8)
    file = io.BytesIO()
    np.savez(file, names=to_json({name: getattr(windows, name) for name in _NAMES}), **arrays)
    return compress(file.getvalue())


def unpack_windows(blob: bytes) -> Windows:
    with np.load(io.BytesIO(decompress(blob)), allow_pickle=False) as file:
        fields: dict[str, Any] = dict(file)
    fields |= msgspec.json.decode(fields.pop("names").item())
    fields |= {name: tuple(fields[name]) for name in ("channels", "physical_units")}
    if "earlier" in fields:
        fields["earlier"] = unpack_windows(fields["earlier"].tobytes())
    fields["clock"] = msgspec.convert(fields.get("clock"), Clock | None)
    return Windows(np.ascontiguousarray(fields.pop("values").swapaxes(1, 2)), **fields)


def join(parts: Sequence[Windows]) -> Windows:
    """Windows of the same channels, end to end. Ids and times stay if every part has them."""
    joined: dict[str, Any] = dict.fromkeys(("labels", "rows", "last_times", "filled"))
    for name in ("values", "unit_ids", "times", "rpm"):
        arrays = [getattr(part, name) for part in parts]
        joined[name] = None if any(array is None for array in arrays) else np.concatenate(arrays)
    return parts[0].replace(**joined)


def compress(data: bytes) -> bytes:
    return len(data).to_bytes(8) + pyarrow.compress(data, "zstd", asbytes=True)


def decompress(blob: bytes) -> bytes:
    size = int.from_bytes(blob[:8])
    try:
        return pyarrow.decompress(blob[8:], size if size < _MOST_BYTES else 0, "zstd", asbytes=True)
    except (OSError, ValueError) as error:
        raise IfonlyError("The study is damaged. Restore it, or run the fleet anew.") from error
