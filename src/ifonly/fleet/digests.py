"""Digests of readings. Studies store them, so what goes into one must never change."""

import hashlib

import numpy as np

from ifonly.data.windows import Windows


def plain_ids(ids: np.ndarray) -> np.ndarray:
    """Unit ids as numbers or as text, which need no pickle."""
    return ids if ids.dtype.kind in "biuf" else ids.astype(str)


def window_digests(windows: Windows) -> list[int]:
    """A number for each window's readings, the same whatever file or dtype held them."""
    each = (window for batch in windows.batches() for window in batch.values)
    hashes = (hashlib.sha256((window + 0.0).astype("<f4").tobytes()) for window in each)
    return [int.from_bytes(hashed.digest()[:8], signed=True) for hashed in hashes]


def digest(windows: Windows) -> str:
    """Changes with any reading, unit id or time."""
    hashed = hashlib.sha256(f"{windows.shape} {windows[:1].values.dtype}".encode())
    for batch in windows.batches():
        hashed.update(batch.values.tobytes())
    for batch in windows.batches():
        hashed.update(b"" if batch.times is None else batch.times.tobytes())
    if windows.unit_ids is not None:
        hashed.update(plain_ids(windows.unit_ids).tobytes())
    return hashed.hexdigest()
