"""ONNX files: networks, and estimators converted from scikit-learn and its like."""

from pathlib import Path
from typing import Any

import numpy as np

from ifonly.errors import IfonlyError, cause, is_count, listing, require
from ifonly.models.adapters.base import Frame, chosen_head, in_batches, layout_for
from ifonly.models.adapters.estimators import Tabular
from ifonly.models.replies import Reply

_TYPES = {
    "tensor(float16)": np.float16,
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
}
_EXTERNAL_WEIGHTS = b"\n\x08location"  # the key under which a tensor names the file of its data
_CONVERTERS = ("skl2onnx", "OnnxMLTools")


class OnnxFile:
    """A model with all its weights, which therefore travels whole to workers and into studies."""

    def __init__(self, content: bytes, name: str) -> None:
        self.content, self.name = content, name
        runtime = require("onnxruntime", "onnx", "An ONNX model")
        options = runtime.SessionOptions()
        options.log_severity_level = 4
        try:
            self.session = runtime.InferenceSession(content, options, ["CPUExecutionProvider"])
        except Exception as error:
            raise IfonlyError(
                f"{name} is not an ONNX model that ONNX Runtime can run ({cause(error)}). Export "
                "it again, or open other kinds with ifonly.load_model."
            ) from error

    @classmethod
    def read(cls, path: Path) -> "OnnxFile":
        if not path.is_file():
            raise IfonlyError(f"There is no ONNX file at {path}. Check the model's path.")
        if _EXTERNAL_WEIGHTS in (content := path.read_bytes()):
            onnx = require("onnx", "onnx", "An ONNX model with its weights in another file")
            try:
                content = onnx.load(path, "protobuf").SerializeToString()
            except Exception as error:
                raise IfonlyError(
                    f"Cannot read the weights of {path.name}, which lie in another file "
                    f"({cause(error)}). Keep that file in the same folder, under the name that it "
                    "was exported with. Together they may hold up to 2 GB."
                ) from error
        return cls(content, path.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return OnnxFile, (self.content, self.name)


class Onnx(Tabular):
    """It takes windows whole or flattened, or has one named input for each column of a table."""

    shape: list[Any]

    def __init__(self, path: Path, find_detectors: bool) -> None:
        super().__init__(OnnxFile.read(path))
        session = self.model.session
        inputs, self.outputs = session.get_inputs(), [own.name for own in session.get_outputs()]
        self.inputs = {own.name: _TYPES.get(own.type) for own in inputs}
        columns = all(own.shape[1:] == [1] for own in inputs)
        if not inputs or None in self.inputs.values() or (len(inputs) > 1 and not columns):
            raise IfonlyError(
                f"{path.name} takes {listing(f'{own.name}: {own.type}' for own in inputs)}. "
                "Export it with the window alone as its input, in floating point."
            )
        size, *self.shape = inputs[0].shape or [None, None, None]
        self.size = size if is_count(size) else None
        if len(inputs) > 1:
            self.features, self.width = tuple(self.inputs), len(inputs)
        elif len(self.shape) == 1 and is_count(self.shape[0]):
            self.width = self.shape[0]
        self.converted = session.get_modelmeta().producer_name in _CONVERTERS
        types = [own.type for own in session.get_outputs()]
        self.labelled = len(types) > 1 and types[0] not in _TYPES and "map" not in types[0]
        if self.converted and self.outputs == ["label", "scores"] and find_detectors:
            self.threshold, self.classes, self.rows_may_be_unnamed = 0.0, [1, -1], True
        elif self.converted and self.outputs == ["variable"]:  # their name for a regressor's
            self.output = "values"

    def declared_layout(self, frame: Frame) -> str | None:
        return super().declared_layout(frame) if self.width else layout_for(self.shape, frame)

    def settle(self, sample: np.ndarray, frame: Frame) -> None:
        super().settle(sample, frame)
        shapes = {own.name: own.shape[1:] for own in self.model.session.get_outputs()}
        # A classifier's labels and its scores are one answer.
        head = chosen_head(shapes, self.head or 0 if self.labelled else self.head)
        paired = self.labelled and head in self.outputs[:2]
        self.asked = self.outputs[:2] if paired else [head]
        if paired and self.converted:  # a decision function, too, is named "probabilities"
            scores = self(sample).outputs
            shares = scores.min() >= 0 and np.allclose(scores.sum(1), 1, atol=1e-3)
            self.output = "probabilities" if shares else "scores"

    def __call__(self, batch: np.ndarray) -> Reply:
        inputs = self.table(batch) if len(self.shape) == 1 else batch
        return in_batches(self._ask, inputs, self.size or 1, self.size)

    def _ask(self, batch: np.ndarray) -> Reply:
        parts = np.split(batch, len(self.inputs), axis=1)
        feed = {
            name: np.ascontiguousarray(part, kind)
            for (name, kind), part in zip(self.inputs.items(), parts, strict=True)
        }
        *labels, scores = self.model.session.run(self.asked, feed)
        if isinstance(scores, list) and isinstance(scores[0], dict):
            self.classes = list(scores[0])
            scores = np.array([list(row.values()) for row in scores])
        if self.rows_may_be_unnamed:  # an outlier detector of scikit-learn's, where low is odd
            scores = -scores
        return Reply(scores, *map(np.ravel, labels))
