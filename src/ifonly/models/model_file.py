"""The file of a trained model: safetensors arrays, with its card as JSON in the header."""

from pathlib import Path

import msgspec
import numpy as np

from ifonly.data.regimes import MOST_REGIMES, Regimes
from ifonly.models.card import ModelCard
from ifonly.models.trained import LEARNERS, TrainedModel, sensors_of
from ifonly.storage.files import PathLike
from ifonly.storage.tensor_file import TensorFile

_FILE = TensorFile(
    "ifonly-model",
    1,
    holds="a model from 'ifonly train'",
    fix="Train it again, or give an .onnx file, module:function, or with --trust a .pkl, .joblib, "
    ".pt or .pt2 file.",
)


def write_model(model: TrainedModel, path: PathLike) -> None:
    """Write `model` atomically."""
    parts = {"regimes": model.regimes.state(), "learner": vars(model.learner)}
    arrays = {
        f"{part}.{name}": array for part, named in parts.items() for name, array in named.items()
    }
    _FILE.write(path, arrays, card=model.card.to_json())


def read_model(path: Path) -> TrainedModel:
    """Open a file from `write_model`, having checked that its parts fit each other."""
    with _FILE.opened(path) as (arrays, header):
        card = msgspec.json.decode(header["card"], type=ModelCard)
        parts: dict[str, dict[str, np.ndarray]] = {"regimes": {}, "learner": {}}
        for key, array in arrays.items():
            part, name = key.split(".")
            parts[part][name] = array
        regimes, learner = Regimes(**parts["regimes"]), LEARNERS[card.kind](**parts["learner"])
        model = TrainedModel.of(card, regimes, learner)
        if not _is_sound(model):
            raise ValueError("its parts do not fit each other")
    return model


def _is_sound(model: TrainedModel) -> bool:
    card, regimes = model.card, model.regimes
    read = [name for name in card.channels if name not in card.ignored]
    count, settings, channels = card.regimes, len(card.settings), len(read)
    numbers = [regimes.seen, regimes.centres, regimes.slopes, regimes.scales]
    return bool(
        len(set(card.channels)) == len(card.channels) == len(card.physical_units)
        and len(set(card.classes)) == len(card.classes) == len(card.recall) != 1
        and card.healthy in (None, *card.classes)
        and 1 <= count <= MOST_REGIMES
        and (regimes.settings.dtype, regimes.constant.dtype) == (np.int64, bool)
        and regimes.settings.tolist() == [read.index(name) for name in card.settings]
        and regimes.constant.shape == (channels,)
        and regimes.boxes.shape == regimes.seen.shape == (count, 2, settings)
        and regimes.centres.shape == regimes.scales.shape == (count, channels)
        and regimes.slopes.shape == (count, settings, channels)
        and all(array.dtype == np.float64 for array in numbers)
        and all(np.isfinite(array).all() for array in [*numbers, *vars(model.learner).values()])
        and (regimes.scales > 0).all()
        and len(sensors := sensors_of(regimes))
        and model.learner.is_sound(len(sensors), card.length, len(card.classes) or 1)
    )
