"""A fitted model as arrays and a header, and back."""

from dataclasses import asdict, fields
from typing import Any

import msgspec
import numpy as np
import torch

from ifonly.forecasting.deepar.mixed_model import MixedModel
from ifonly.forecasting.deepar.model import DeepARModel
from ifonly.forecasting.deepar.schema import Schema
from ifonly.forecasting.responses.held_out import Misfit
from ifonly.forecasting.responses.terms import Term

# Version 1 gave every control these delays and decays, and let the first differ by series.
_FIXED_SHAPES = [(1, 0.6), (1, 0.0), (2, 0.0), (3, 0.0), (1, 0.8), (1, 0.92)]


def packed(model: DeepARModel) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    arrays = {name: values.cpu().numpy() for name, values in model.state_dict().items()}
    arrays |= {f"pool.{name}": values for name, values in asdict(model.pool).items()}
    return arrays, {
        "schema": asdict(model.schema),
        "seed": model.seed,
        "dispersion": model.dispersion,
        "widening": model.widening,
        "terms": [asdict(term) for term in model.response.terms],
        "misfits": [asdict(misfit) for misfit in model.misfits],
        "early": model.early,
    }


def unpacked(arrays: dict[str, np.ndarray], header: dict[str, Any]) -> DeepARModel:
    schema = msgspec.convert(header["schema"], Schema)
    if header["version"] == 1:
        header = header | _since_version_1(len(schema.controls))
    terms = msgspec.convert(header["terms"], list[Term])
    model = DeepARModel(schema, header["seed"], terms, header["early"])
    model.pool = MixedModel(*(arrays.pop(f"pool.{field.name}") for field in fields(MixedModel)))
    if model.pool.shared.shape != model.priors.prior_mean.shape:
        raise ValueError("its weights do not match its terms")
    model.dispersion, model.widening = header["dispersion"], header["widening"]
    model.misfits = msgspec.convert(header["misfits"], list[Misfit])
    model.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    return model


def _since_version_1(controls: int) -> dict[str, Any]:
    terms = [
        asdict(Term("dose", j, lag, decay, local=int(order == 0), hurdle=3))
        for j in range(controls)
        for order, (lag, decay) in enumerate(_FIXED_SHAPES)
    ]
    return {"terms": terms, "misfits": [{}] * controls, "widening": 0.0, "early": True}
