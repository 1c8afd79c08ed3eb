"""The signals in a MATLAB file."""

import re
from concurrent.futures import BrokenExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from ifonly.data.io.binary import signals
from ifonly.data.io.matlab_worker import load_arrays
from ifonly.data.table_info import Contents, TableInfo
from ifonly.errors import IfonlyError, listing

_RATE = re.compile(r"(?i)(.*\.)?(fs|sr|sampl(e|ing)_?(rate|freq(uency)?))")
_RPM = re.compile(r"(?i)(.*\.)?((shaft|motor)_?)?rpm")


@np.errstate(invalid="ignore")  # a signalling NaN is just a missing reading
def read_matlab(path: Path) -> Contents:
    """The longest numeric variables become columns, and a scalar such as `fs` the sample rate.

    A scalar `RPM` is the shaft's speed.
    """
    variables = {name: array.squeeze().astype(float) for name, array in _load(path).items()}
    # The Case Western Reserve records put each file's own number before its names.
    bare = {re.sub(r"^X\d+_?", "", name) or name: array for name, array in variables.items()}
    if len(bare) == len(variables) and all(name[0].isalpha() for name in bare):
        variables = bare
    flat = {name: array for name, array in variables.items() if array.size and array.ndim <= 2}
    longest = max((size for array in flat.values() for size in array.shape), default=0)
    if longest < 2:
        raise IfonlyError(f"{path.name} holds no numeric vector or matrix. Save the signal as one.")
    columns: dict[str, np.ndarray] = {}
    info = TableInfo(recording=True)
    others = []
    for name, array in variables.items():
        if name in flat and longest in array.shape:
            columns.update(signals(name, array if len(array) == longest else array.T))
        elif array.size == 1 and _RATE.fullmatch(name):
            info.sample_rate = array.item()
        elif array.size == 1 and _RPM.fullmatch(name):
            info.rpm = {path.stem: array.item()}
        else:
            others.append(name)
    if others:
        info.notes.append(f"Left out variables of another size: {listing(others)}.")
    return pd.DataFrame(columns), info


def _load(path: Path) -> dict[str, np.ndarray]:
    """SciPy follows a file's tags unchecked, so one damaged byte can crash its process."""
    from joblib import Parallel, delayed

    try:  # With one job, joblib would stay in this process.
        (arrays,) = Parallel(n_jobs=2, backend="loky")([delayed(load_arrays)(path.resolve())])
    except BrokenExecutor:
        arrays = None
    if arrays is None:
        raise IfonlyError(
            f"Cannot read {path.name}: it is damaged, or of version 7.3. "
            "Save it again in MATLAB, with -v7."
        )
    return arrays
