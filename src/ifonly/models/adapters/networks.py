"""Neural networks in torch and Keras."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, product
from typing import Any

import numpy as np

from ifonly.errors import IfonlyError, is_count
from ifonly.models.adapters.base import Frame, Function, in_batches, layout_for
from ifonly.models.replies import Reply

_TRIED = 5  # windows on which a way of calling is tried
_UNBOUNDED = 2**31


class Network(Function):
    """A model that may declare its input's `shape` for one window, and its batch's size."""

    shape: tuple[Any, ...] | None = None
    least = 1
    most: int | None = None

    def declared_layout(self, frame: Frame) -> str | None:
        return None if self.shape is None else layout_for(self.shape, frame)

    def __call__(self, batch: np.ndarray) -> Reply:
        if self.shape is not None and len(self.shape) == 1:
            batch = batch.reshape(len(batch), -1)
        return in_batches(self._ask, batch, self.least, self.most)

    def _ask(self, batch: np.ndarray) -> Reply:
        raise NotImplementedError

    def _declare(self, shape: tuple[Any, ...]) -> None:
        self.shape = tuple(size if is_count(size) else None for size in shape[1:])
        if is_count(shape[0]):
            self.least = self.most = shape[0]


class Torch(Network):
    """A module, script or export. It is asked in evaluation mode, and handed back as it was."""

    device: Any
    dtype: Any

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        if not hasattr(model, "parameters"):  # a traced function
            weights = []
        else:
            weights = [
                w for w in chain(model.parameters(), model.buffers()) if w.is_floating_point()
            ]
        self.device, self.dtype = (
            (weights[0].device, weights[0].dtype) if weights else ("cpu", None)
        )
        if (example := _exported_input(model)) is not None:
            self._declare(tuple(example.shape))
            self.dtype = example.dtype
            for size, bounds in (getattr(model, "range_constraints", None) or {}).items():
                if str(size) == str(example.shape[0]):
                    self.least = max(int(bounds.lower), 1)
                    self.most = int(min(bounds.upper, _UNBOUNDED))

    def settle(self, sample: np.ndarray, frame: Frame) -> None:
        """A frozen script hides its weights' type, and a trace may take just one window at once."""
        import torch

        types = [self.dtype] if self.dtype else [None, torch.float32, torch.float64, torch.float16]
        errors = []
        for self.most, self.dtype in product([self.most] if self.most else [None, 1], types):  # noqa: B020
            try:
                self(sample[:_TRIED].copy())
                return
            except Exception as error:
                errors.append(error)
        raise errors[0]

    def _ask(self, batch: np.ndarray) -> Reply:
        import torch

        with _evaluating(self.model), torch.no_grad():
            outputs = self.model(torch.from_numpy(batch).to(self.device, self.dtype))
        if self.head is None and not isinstance(outputs, tuple):  # as transformers has them
            outputs = getattr(outputs, "logits", outputs)
        if type(outputs) in (tuple, list):
            outputs = dict(enumerate(outputs))
        return Reply(self._answer_in(outputs, len(batch)))


class Keras(Network):
    """A Keras model on any backend. `predict` would draw a progress bar for every batch."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        shape = getattr(model, "input_shape", None)
        if isinstance(shape, list | dict):
            raise IfonlyError(
                "The model has several inputs. Give a function that makes them from the windows."
            )
        if shape:
            self._declare(shape)

    def _ask(self, batch: np.ndarray) -> Reply:
        outputs = self.model.predict_on_batch(batch)
        if isinstance(outputs, tuple | list):
            names = getattr(self.model, "output_names", None) or range(len(outputs))
            outputs = dict(zip(names, outputs, strict=True))
        return Reply(self._answer_in(outputs, len(batch)))


def _exported_input(model: Any) -> Any:
    """The tensor that `torch.export` recorded as a module's one input, or None."""
    import torch

    if not isinstance(model, torch.fx.GraphModule):
        return None
    inputs = [node.meta.get("val") for node in model.graph.nodes if node.op == "placeholder"]
    return inputs[0] if len(inputs) == 1 and torch.is_tensor(inputs[0]) else None


@contextmanager
def _evaluating(model: Any) -> Iterator[None]:
    modules = model.modules() if hasattr(model, "modules") else ()
    training = [module for module in modules if getattr(module, "training", False)]
    try:
        for module in training:
            module.training = False
        yield
    finally:
        for module in training:
            module.training = True
