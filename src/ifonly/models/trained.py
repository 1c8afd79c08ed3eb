"""The models that `train` makes. They take raw windows, as scikit-learn estimators would."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from ifonly.data.regimes import MOST_REGIMES, Regimes
from ifonly.data.windows import Windows
from ifonly.models.card import ModelCard, channels_read, without_ignored
from ifonly.models.detection.trained import TrainedDetector
from ifonly.models.forest import Forest
from ifonly.models.lstm import Lstm
from ifonly.models.model_file import MODEL_FILE
from ifonly.models.signature import check_finite, values_of
from ifonly.progress import Progress, silent
from ifonly.storage.files import PathLike

LEARNERS: dict[str, type[Forest | Lstm]] = {"forest": Forest, "lstm": Lstm}
_BLOCK = 1 << 18  # samples handled at once
_FARTHEST = 1e6  # standard deviations; float32 arithmetic stays finite within them


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel:
    """A model from `train`. `card` says what it takes and how well it did; `print` shows that."""

    card: ModelCard
    regimes: Regimes
    learner: Forest | Lstm

    @staticmethod
    def of(card: ModelCard, regimes: Regimes, learner: Forest | Lstm) -> "TrainedModel":
        return (TrainedClassifier if card.classes else TrainedModel)(card, regimes, learner)

    def __repr__(self) -> str:
        return str(self.card)

    def predict(self, windows: Windows | ArrayLike) -> np.ndarray:
        """A label or a number for each window, given as Windows or as (n, channels, time)."""
        outputs = self.outputs(windows)
        return (
            np.array(self.card.classes)[outputs.argmax(1)] if self.card.classes else outputs[:, 0]
        )

    def save(self, path: PathLike) -> None:
        """Write one file, which `load_model` opens without running any code."""
        arrays = {f"regimes.{name}": array for name, array in self.regimes.arrays().items()}
        arrays |= {f"learner.{name}": array for name, array in vars(self.learner).items()}
        MODEL_FILE.write(path, arrays, card=self.card.to_json())

    def trimmed(self) -> "TrainedModel":
        """The same model, for windows that lack the channels that it ignores."""
        return replace(self, card=without_ignored(self.card))

    def arrange(self, windows: Windows) -> Windows:
        """`windows` with this model's channels in its order. Other kinds of window are refused."""
        return self.card.signature.arrange(windows)

    def outputs(self, windows: Windows | ArrayLike, progress: Progress = silent) -> np.ndarray:
        """Probabilities as (n, classes), or a regressor's numbers as (n, 1)."""
        given = self.arrange(windows) if isinstance(windows, Windows) else np.asarray(windows)
        self.card.signature.check_shape(given.shape)
        outputs = np.empty((len(given), len(self.card.classes) or 1))
        rows, read = max(_BLOCK // (given.shape[1] * given.shape[2]), 1), channels_read(self.card)
        for start in range(0, len(given), rows):
            block = values_of(given[start : start + rows]).take(read, axis=1)
            check_finite(block)
            outputs[start : start + rows] = self.learner(learner_inputs(block, self.regimes))
            progress("Asking the model", start + len(block), len(given))
        return outputs


class TrainedClassifier(TrainedModel):
    """A model from `train` that answers with one of `classes_`."""

    @property
    def classes_(self) -> np.ndarray:
        return np.array(self.card.classes)

    def predict_proba(self, windows: Windows | ArrayLike) -> np.ndarray:
        """Probabilities as (n, classes), in the order of `classes_`."""
        return self.outputs(windows)


def sensors_of(regimes: Regimes) -> np.ndarray:
    """The channels that a learner sees: neither settings nor constants."""
    seen = ~regimes.constant
    seen[regimes.settings] = False
    return np.flatnonzero(seen)


def learner_inputs(values: np.ndarray, regimes: Regimes) -> np.ndarray:
    """The sensors of raw windows, standardised within regimes, as float32."""
    with np.errstate(over="ignore"):
        inputs = regimes.standardise(values, np.float32).take(sensors_of(regimes), axis=1)
    return inputs.clip(-_FARTHEST, _FARTHEST, out=inputs)


def read_model(path: PathLike) -> TrainedModel | TrainedDetector:
    """Open a file that either has saved, having checked that its parts fit each other."""
    with MODEL_FILE.opened(path) as (arrays, header):
        if "detector" in header:
            return TrainedDetector.from_file(arrays, header["detector"])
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
    numbers = [regimes.seen, regimes.centres, regimes.slopes, regimes.scales, regimes.angles]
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
        and all(0 <= channel < channels and turn > 0 for channel, turn, _, _ in regimes.directions)
        and len(sensors := sensors_of(regimes))
        and model.learner.is_sound(len(sensors), card.length, len(card.classes) or 1)
    )
