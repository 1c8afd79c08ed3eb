"""Calling SciPy's reader of MATLAB files, in a worker process that need not load pandas."""

import faulthandler
import math
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ifonly.data import limits
from ifonly.errors import IfonlyError


def load_arrays(path: Path) -> dict[str, np.ndarray] | None:
    """A file's real arrays by name, or None if SciPy cannot read it."""
    from scipy.io import loadmat, whosmat

    faulthandler.disable()  # The caller reports a crash, in one line.
    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            limits.check_unpacked(path, sum(8 * math.prod(shape) for _, shape, _ in whosmat(file)))
            variables = loadmat(file)
    except IfonlyError:
        raise
    except Exception:  # On damaged bytes it raises errors of nearly every kind.
        return None
    arrays = dict(pair for variable in variables.items() for pair in _real_arrays(*variable))
    limits.check_unpacked(path, sum(8 * array.size for array in arrays.values()))
    return arrays


def _real_arrays(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    """A real array, or those in a single struct. Text, cells and objects are passed over."""
    if type(value) is not np.ndarray or not name or name.startswith("__"):
        return
    if value.dtype.kind in "biuf":
        yield name, value
    elif value.size == 1:
        for field in value.dtype.names or ():
            yield from _real_arrays(f"{name}.{field}", value[field].item())
