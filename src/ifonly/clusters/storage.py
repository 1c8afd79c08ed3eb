"""The file of a fitted explainer: safetensors arrays, with JSON in the header."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
import pandas as pd

from ifonly.clusters.clustered import Candidate, ClusteredWindows
from ifonly.clusters.scaler import SensorScaler
from ifonly.data.angles import Directions
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError
from ifonly.models.card import Label
from ifonly.models.model import Model
from ifonly.numerics.dtw import check_options
from ifonly.storage.files import PathLike
from ifonly.storage.tensor_file import TensorFile

_FILE = TensorFile(
    "ifonly-clusters", 2, "a saved ClusterExplainer", "Fit and save it again.", oldest=1
)
_CHECKED = 200  # windows on which the clusters and the model are checked
_TOLERATED = 0.02  # of them may differ, as ties do between machines


@dataclass(frozen=True)
class _Header:
    layout: Literal["channels_first", "channels_last", "time_only"]
    classes: list[Label]
    output: str | None
    channels: tuple[str, ...]
    physical_units: tuple[str, ...]
    settings: tuple[str, ...]
    unit_name: str
    unit_ids: list[Label] | None  # what the array "units" points into
    time_name: str
    time_unit: str
    date_unit: Literal["D", "s", "ms", "us", "ns"] | None  # what the array "times" counts
    sample_rate: float | None
    radius: Annotated[int, msgspec.Meta(ge=0)] | None
    candidates: tuple[Candidate, ...]


def write(path: PathLike, clustered: ClusteredWindows, model: Model) -> None:
    """Write atomically."""
    windows, unit_ids, date_unit = clustered.windows, None, None
    arrays = {name: getattr(clustered, name) for name in ("verdicts", "labels", "centres")}
    arrays["values"], arrays["angles"] = windows.values, clustered.scaler.regimes.angles
    if windows.unit_ids is not None:
        arrays["units"], distinct = pd.factorize(windows.unit_ids)
        unit_ids = pd.Index(distinct).tolist()
    if windows.times is not None:
        arrays["times"] = windows.times
        if windows.times.dtype.kind == "M":
            date_unit = np.datetime_data(windows.times.dtype)[0]
            arrays["times"] = windows.times.astype(np.int64)
    header = _Header(
        layout=model.layout,  # type: ignore[arg-type]
        classes=model.classes,
        output=model.output,
        channels=windows.channels,
        physical_units=windows.physical_units,
        settings=windows.settings,
        unit_name=windows.unit_name,
        unit_ids=unit_ids,
        time_name=windows.time_name,
        time_unit=windows.time_unit,
        date_unit=date_unit,  # type: ignore[arg-type]
        sample_rate=windows.sample_rate,
        radius=clustered.radius,
        candidates=clustered.candidates,
    )
    text = msgspec.json.encode(
        header, enc_hook=lambda value: value.item() if isinstance(value, np.generic) else str(value)
    )
    _FILE.write(path, arrays, header=text.decode())


def read(path: PathLike, model: Any, n_jobs: int) -> tuple[Model, ClusteredWindows]:
    """Open a file from `write`, and check `model` against the verdicts in it."""
    check_options(None, n_jobs)
    with _FILE.opened(path) as (arrays, stored):
        header = msgspec.json.decode(stored["header"], type=_Header)
        clustered = _clustered(header, arrays, Path(path).name, n_jobs)
    rows = np.union1d(_sample(clustered), np.unique(clustered.verdicts, return_index=True)[1])
    model = Model(model, layout=header.layout, classes=header.classes, output=header.output)
    differing = np.mean(model(clustered.windows[rows]).verdicts != clustered.verdicts[rows])
    if differing > _TOLERATED:
        raise IfonlyError(
            f"This model's verdict differs on {differing:.0%} of the windows checked in {path}. "
            "Give the model that the clusters were made for, or fit them again."
        )
    return model, replace(clustered, classes=model.classes)


def _sample(clustered: ClusteredWindows) -> np.ndarray:
    return np.arange(0, len(clustered.labels), len(clustered.labels) // _CHECKED + 1)


def _clustered(
    header: _Header, arrays: dict[str, np.ndarray], source: str, n_jobs: int
) -> ClusteredWindows:
    times = arrays.get("times")
    windows = Windows.from_array(
        arrays["values"],
        layout="channels_first",
        channels=header.channels,
        physical_units=header.physical_units,
        sample_rate=header.sample_rate,
        unit_ids=header.unit_ids and pd.Index(header.unit_ids).to_numpy()[arrays["units"]],
    ).replace(
        times=arrays["times"].astype(f"M8[{header.date_unit}]") if header.date_unit else times,
        unit_name=header.unit_name,
        time_name=header.time_name,
        time_unit=header.time_unit,
        settings=header.settings,
        source=source,
    )
    directions = Directions(arrays["angles"]) if "angles" in arrays else Directions()  # version 1
    scaler = SensorScaler.fit(windows, directions)
    verdicts, labels, centres = arrays["verdicts"], arrays["labels"], arrays["centres"]
    n, _, length = windows.shape
    clustered = ClusteredWindows(
        windows, scaler, header.classes, verdicts, labels, centres, header.radius,
        header.candidates, n_jobs,
    )  # fmt: skip
    sound = (
        verdicts.shape == labels.shape == (n,)
        and verdicts.dtype == labels.dtype == np.int64
        and (times is None or times.shape == (n, length))
        and 0 <= verdicts.min() <= verdicts.max() < len(header.classes)
        and np.array_equal(np.unique(labels), np.arange(len(centres)))
        and centres.shape[1:] == (len(scaler.sensors), length)
        and np.isfinite(centres).all()
    )
    if not sound:
        raise ValueError("its parts do not fit each other")
    rows = _sample(clustered)
    nearest = clustered.distances(windows.values[rows]).argmin(axis=1)
    if np.mean(nearest != labels[rows]) > _TOLERATED:
        raise ValueError("its windows do not fit its centres")
    return clustered
