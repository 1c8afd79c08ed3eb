"""The models that `train` makes. They take raw windows, as scikit-learn estimators would."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ifonly.data.regimes import Regimes
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, listing, match_name
from ifonly.models.card import ModelCard
from ifonly.models.forest import Forest
from ifonly.models.lstm import Lstm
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
        return (TrainedClassifier if card.classes else TrainedRegressor)(card, regimes, learner)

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
        from ifonly.models.model_file import write_model

        write_model(self, path)

    def trimmed(self) -> "TrainedModel":
        """The same model, for windows that lack the channels that it ignores."""
        card = self.card
        channels = tuple(card.channels[i] for i in self._read)
        units = tuple(card.physical_units[i] for i in self._read)
        return replace(self, card=replace(card, channels=channels, physical_units=units))

    def arrange(self, windows: Windows) -> Windows:
        """`windows` with this model's channels in its order. Other kinds of window are refused."""
        card, names = self.card, windows.channels
        if len(names) == len(card.channels) and is_unnamed(names):
            windows = replace(windows, channels=card.channels, physical_units=card.physical_units)
        elif names != card.channels and not is_unnamed(card.channels):
            order = [match_name(name, names, "channel of the model") for name in card.channels]
            windows = replace(
                windows,
                values=windows.values.take(order, axis=1),
                channels=tuple(names[i] for i in order),
                physical_units=tuple(windows.physical_units[i] for i in order),
            )
        self._check_shape(windows.values)
        units = zip(windows.channels, windows.physical_units, card.physical_units, strict=True)
        for name, given, learnt in units:
            if given and learnt and given != learnt:
                raise IfonlyError(
                    f"{name!r} is in {given}, but the model learnt it in {learnt}. Convert it."
                )
        step = step_of(windows)
        if step and card.step and not 0.8 < step / card.step < 1.25:
            if rate := windows.sample_rate:
                raise IfonlyError(
                    f"This signal is at {rate:g} Hz, but the model learnt at {1 / card.step:g} Hz. "
                    "Check --sample-rate, use --resample with the model's rate, or train again."
                )
            raise IfonlyError(
                f"These samples lie {step:.3g} apart, but the model learnt from ones "
                f"{card.step:.3g} apart (seconds, for dates). Use --resample, or train again."
            )
        return windows

    @property
    def _read(self) -> list[int]:
        return [i for i, name in enumerate(self.card.channels) if name not in self.card.ignored]

    def _check_shape(self, values: np.ndarray) -> None:
        card = self.card
        if values.shape[1:] != (len(card.channels), card.length):
            raise IfonlyError(
                f"The model takes windows as (n, {len(card.channels)}, {card.length}), with "
                f"channels {listing(card.channels, 4)}, not {values.shape}. Cut them that way."
            )

    def outputs(self, windows: Windows | ArrayLike) -> np.ndarray:
        """Probabilities as (n, classes), or a regressor's numbers as (n, 1)."""
        values = np.asarray(
            self.arrange(windows).values if isinstance(windows, Windows) else windows
        )
        self._check_shape(values)
        outputs = np.empty((len(values), len(self.card.classes) or 1))
        rows = max(_BLOCK // (values.shape[1] * values.shape[2]), 1)
        for start in range(0, len(values), rows):
            block = values[start : start + rows].take(self._read, axis=1)
            if block.dtype.kind not in "fiub" or not np.isfinite(block).all():
                raise IfonlyError("The windows hold NaN, infinity or text. Give finite numbers.")
            outputs[start : start + rows] = self.learner(learner_inputs(block, self.regimes))
        return outputs


class TrainedClassifier(TrainedModel):
    """A model from `train` that answers with one of `classes_`."""

    @property
    def classes_(self) -> np.ndarray:
        return np.array(self.card.classes)

    def predict_proba(self, windows: Windows | ArrayLike) -> np.ndarray:
        """Probabilities as (n, classes), in the order of `classes_`."""
        return self.outputs(windows)


class TrainedRegressor(TrainedModel):
    """A model from `train` that answers with a number, such as remaining life."""

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags, Tags, TargetTags

        return Tags("regressor", TargetTags(required=True), regressor_tags=RegressorTags())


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


def step_of(windows: Windows) -> float | None:
    """The mean time between samples, in seconds for dates; None where rows have no time."""
    if windows.sample_rate:
        return 1 / windows.sample_rate
    if windows.times is None or windows.time_name == "row" or not len(windows):
        return None
    spans = as_numbers(windows.times[:, -1] - windows.times[:, 0])
    return float(spans.mean() / (windows.times.shape[1] - 1))


def as_numbers(spans: np.ndarray) -> np.ndarray:
    """Differences of times as floats, in seconds for dates."""
    return spans / np.timedelta64(1, "s") if spans.dtype.kind == "m" else spans.astype(float)


def is_unnamed(channels: tuple[str, ...]) -> bool:
    """Whether these are the names that an array's channels get when nobody names them."""
    return (
        channels
        == Windows.from_array(np.zeros((1, len(channels), 2)), layout="channels_first").channels
    )
