"""How each kind of model is called on a batch that is already in its own axis order."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ifonly.errors import IfonlyError, cause, require
from ifonly.models.detector import Detector
from ifonly.models.outputs import ALARM, NORMAL, Reply

_ONNX_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64}


@dataclass
class Function:
    """Any callable from a batch to its outputs. The other adapters refine it."""

    model: Any
    classes: list[Any] | None = None
    output: str | None = None  # what the outputs are, where the model's interface tells
    threshold: float | None = None  # a detector's

    def __call__(self, batch: np.ndarray) -> Reply:
        outputs = self.model(batch)
        return Reply(outputs.detach().cpu().numpy() if hasattr(outputs, "detach") else outputs)

    def settle(self, sample: np.ndarray) -> None:
        """Learn from real windows whatever the model's interface does not tell."""

    def declared_layout(self, channels: int, length: int) -> str | None:
        """The axis order of such windows, if the model itself leaves only one possible."""
        return None


class Scorer(Function):
    """A `Detector`."""

    def __init__(self, detector: Detector) -> None:
        super().__init__(detector, [NORMAL, ALARM], threshold=detector.threshold)

    def __call__(self, batch: np.ndarray) -> Reply:
        return Reply(self.model.score(batch))

    def declared_layout(self, channels: int, length: int) -> str | None:
        return "channels_first"


class Estimator(Function):
    """A scikit-learn estimator or pipeline, on windows as they are or flattened."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.method, self.flat = "predict", False
        self.asks_labels = False
        if hasattr(model, "classes_"):
            self.classes, self.output = np.asarray(model.classes_).tolist(), "labels"
        elif getattr(getattr(model, "__sklearn_tags__", dict)(), "regressor_tags", None):
            self.output = "values"
        if hasattr(model, "predict_proba"):
            self.method, self.output = "predict_proba", "probabilities"
        elif self.classes and hasattr(model, "decision_function"):
            self.method, self.output = "decision_function", "scores"

    def settle(self, sample: np.ndarray) -> None:
        """Learn the input's form, and whether `predict` is more than the largest output."""
        self.flat = getattr(self.model, "n_features_in_", None) == sample[0].size
        try:
            outputs = np.asarray(self(sample).outputs)
        except (ValueError, IndexError) as error:
            # A pipeline that starts with a function does not say which form it takes.
            self.flat = not self.flat
            try:
                outputs = np.asarray(self(sample).outputs)
            except (ValueError, IndexError):
                raise error from None
        if self.classes and self.method != "predict" and hasattr(self.model, "predict"):
            largest = outputs.argmax(1) if outputs.ndim == 2 else (outputs > 0).astype(int)
            labels = self.model.predict(self._shaped(sample))
            tuned = any(hasattr(self.model, name) for name in ("threshold", "best_threshold_"))
            self.asks_labels = tuned or bool((np.asarray(self.classes)[largest] != labels).any())

    def declared_layout(self, channels: int, length: int) -> str | None:
        from_aeon = any(kind.__module__.startswith("aeon.") for kind in type(self.model).__mro__)
        return "channels_first" if from_aeon else None  # all of aeon takes this order

    def _shaped(self, batch: np.ndarray) -> Any:
        if not self.flat:
            return batch
        rows = batch.reshape(len(batch), -1)
        if hasattr(self.model, "feature_names_in_"):
            import pandas as pd

            return pd.DataFrame(rows, columns=self.model.feature_names_in_)
        return rows

    def __call__(self, batch: np.ndarray) -> Reply:
        labels = self.model.predict(self._shaped(batch.copy())) if self.asks_labels else None
        return Reply(getattr(self.model, self.method)(self._shaped(batch)), labels)


class Network(Function):
    """A torch module, asked in evaluation mode and handed back in the mode that it had."""

    def __call__(self, batch: np.ndarray) -> Reply:
        import torch

        inputs = torch.from_numpy(batch)
        weights = next((p for p in self.model.parameters() if p.is_floating_point()), None)
        if weights is not None:
            inputs = inputs.to(weights.device, weights.dtype)
        training = [module for module in self.model.modules() if module.training]
        try:
            for module in training:
                module.training = False
            with torch.no_grad():
                outputs = self.model(inputs)
        finally:
            for module in training:
                module.training = True
        outputs = getattr(outputs, "logits", outputs)
        if not torch.is_tensor(outputs):
            raise TypeError(f"it returned a {type(outputs).__name__}, not one tensor")
        return Reply(
            (outputs.float() if outputs.dtype == torch.bfloat16 else outputs).numpy(force=True)
        )


class Onnx(Function):
    """An ONNX file with one input: a network, or a converted scikit-learn model."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise IfonlyError(f"There is no ONNX file at {path}. Check the model's path.")
        super().__init__(path.read_bytes())
        self.name = path.name
        self._open()

    def _open(self) -> None:
        runtime = require("onnxruntime", "onnx", "An ONNX model")
        options = runtime.SessionOptions()
        options.log_severity_level = 4
        try:
            self.session = runtime.InferenceSession(self.model, options, ["CPUExecutionProvider"])
        except Exception as error:
            raise IfonlyError(
                f"{self.name} is not a self-contained ONNX model ({error}). Export it as one "
                "file, or open other kinds with ifonly.load_model."
            ) from error
        if len(self.session.get_inputs()) != 1:
            raise IfonlyError(f"{self.name} has several inputs. Export it with the window alone.")

    def declared_layout(self, channels: int, length: int) -> str | None:
        shape = self.session.get_inputs()[0].shape[1:]
        if len(shape) == 1:  # flattened, so the order does not show
            layouts = {"channels_first": [channels * length]}
        else:
            layouts = {"channels_first": [channels, length], "channels_last": [length, channels]}
        fitting = [
            layout
            for layout, sizes in layouts.items()
            if all(
                own == size or not isinstance(own, int)
                for own, size in zip(shape, sizes, strict=False)
            )
        ]
        if not fitting:
            raise IfonlyError(
                f"{self.name} takes {tuple(shape)} for each window, but these have {channels} "
                f"channels of {length} samples. Set --channels and --length as it was trained."
            )
        return fitting[0] if len(shape) == 2 and len(fitting) == 1 else None

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "session"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open()

    def __call__(self, batch: np.ndarray) -> Reply:
        wanted = self.session.get_inputs()[0]
        batch = batch.astype(_ONNX_TYPES.get(wanted.type, batch.dtype), copy=False)
        if len(wanted.shape) == 2:
            batch = batch.reshape(len(batch), -1)
        size = wanted.shape[0] if wanted.shape and isinstance(wanted.shape[0], int) else len(batch)
        padded = np.resize(batch, (-(-len(batch) // size) * size, *batch.shape[1:]))
        runs = [
            self.session.run(None, {wanted.name: part})
            for part in np.split(padded, len(padded) // size)
        ]
        outputs = [np.concatenate(parts)[: len(batch)] for parts in zip(*runs, strict=True)]
        if len(outputs) < 2 or outputs[0].dtype.kind == "f":
            return Reply(outputs[0])
        labels, scores = outputs[:2]  # as skl2onnx writes a classifier
        if scores.dtype == object:
            self.classes = list(scores[0])
            scores = np.array([list(row.values()) for row in scores])
        return Reply(scores, labels.ravel())


def adapt(model: Any) -> Function:
    """The adapter that suits `model`."""
    if isinstance(model, str | os.PathLike):
        return Onnx(Path(model))
    if isinstance(model, Detector):
        return Scorer(model)
    if "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module):
        return Network(model)
    if hasattr(model, "predict") or hasattr(model, "predict_proba"):
        return Estimator(model)
    if callable(model):
        return Function(model)
    raise IfonlyError(
        f"A {type(model).__name__} is not a model. Give a function, a scikit-learn estimator, "
        "a torch module or the path of an ONNX file."
    )


@contextmanager
def blaming_the_model(batch: np.ndarray) -> Iterator[None]:
    try:
        yield
    except IfonlyError:
        raise
    except Exception as error:
        raise IfonlyError(
            f"The model failed on a batch of shape {batch.shape} ({cause(error)})"
            ". Check that it takes batches, and their layout, channels and window length."
        ) from error
