"""What a model returns, and the checks that it must pass before it is read."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ifonly.errors import IfonlyError


class Reply(NamedTuple):
    """A model's raw outputs, and its own labels where it states them apart."""

    outputs: Any
    labels: Any = None

    @classmethod
    def joined(cls, replies: Sequence["Reply"]) -> "Reply":
        parts = zip(*replies, strict=True)
        return cls(*(None if part[0] is None else np.concatenate(part) for part in parts))


def checked(outputs: Any, rows: int) -> np.ndarray:
    """A batch's outputs as (rows, outputs). Any other shape, and NaN, are refused."""
    if hasattr(outputs, "detach"):  # a tensor, whose bfloat16 NumPy lacks
        outputs = (outputs.float() if "bfloat" in str(outputs.dtype) else outputs).numpy(force=True)
    outputs = np.array(outputs)
    if outputs.dtype == np.float16:
        outputs = outputs.astype(np.float32)
    if outputs.shape == () and rows == 1:  # a squeezed batch of one
        outputs = outputs[None]
    if rows == 1 and outputs.ndim == 1:
        outputs = outputs[None]
    wide_axes = sum(size > 1 for size in outputs.shape[1:])
    if outputs.shape[:1] != (rows,) or wide_axes > 1 or outputs.size == 0:
        raise IfonlyError(
            f"The model returned shape {outputs.shape} for {rows} windows. "
            f"Have it return ({rows},) or ({rows}, outputs). An autoencoder needs a score and a "
            "threshold: see ifonly.Detector."
        )
    if outputs.dtype == object:
        outputs = np.array(outputs.tolist())
    if outputs.dtype == object or (outputs.dtype.kind == "f" and np.isnan(outputs).any()):
        raise IfonlyError("The model returned NaN or None. Have it answer for every window.")
    if outputs.dtype.kind == "f" and np.isposinf(outputs).any():
        raise IfonlyError("The model returned infinity. Have it return finite numbers.")
    return outputs.reshape(rows, -1)


def check_repeatable(first: np.ndarray, rows: np.ndarray, second: np.ndarray) -> None:
    same = first.shape[1] == second.shape[1]
    if same and first.dtype.kind == second.dtype.kind == "f":
        tolerance = 1e-2 * float(np.std(first[np.isfinite(first)], dtype=float))
        same = np.allclose(first[rows], second, rtol=1e-4, atol=tolerance)
    elif same:
        same = np.array_equal(first[rows], second)
    if not same:
        raise IfonlyError(
            "The model gave different answers for the same windows. Turn off its randomness "
            "(dropout, sampling), and see that a window's answer does not depend on its batch."
        )
