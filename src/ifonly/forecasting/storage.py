"""A fitted forecaster as one safetensors file with a JSON header. Loading runs no code."""

from dataclasses import asdict, fields
from typing import Any

import torch

from ifonly.forecasting.model import Model
from ifonly.forecasting.pooling import Pool
from ifonly.forecasting.schema import Schema
from ifonly.storage.files import PathLike
from ifonly.storage.tensor_file import TensorFile

_FILE = TensorFile(
    "ifonly.forecaster", 1, "a saved forecaster", "Write one with CausalDeepAR.save.", "ifonly"
)


def write_model(path: PathLike, model: Model, options: dict[str, Any]) -> None:
    header = {
        "options": options,
        "schema": asdict(model.schema),
        "seed": model.seed,
        "dispersion": model.dispersion,
    }
    arrays = {name: values.cpu().numpy() for name, values in model.state_dict().items()}
    arrays |= {f"pool.{name}": values for name, values in asdict(model.pool).items()}
    _FILE.write(path, arrays, **header)


def read_model(path: PathLike) -> tuple[Model, dict[str, Any]]:
    """The model, and the options that it was fitted with."""
    with _FILE.opened(path) as (arrays, header):
        model = Model(Schema.from_dict(header["schema"]), header["seed"])
        model.pool = Pool(*(arrays.pop(f"pool.{field.name}") for field in fields(Pool)))
        model.dispersion = header["dispersion"]
        model.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return model, header["options"]
