"""What all adapters share: a plain function's, and the handling of inputs and outputs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ifonly.errors import IfonlyError, cause, is_count, match_name
from ifonly.models.detector import Detector
from ifonly.models.outputs import VERDICTS
from ifonly.models.replies import Reply, checked
from ifonly.text import counted

RECIPE = (
    "If it needs a scaler, or features of a window, put that step in front of it: "
    "make_pipeline(scaler, model), or lambda windows: model.predict_proba(features(windows))."
)


class Frame(NamedTuple):
    """The windows that a model is given. `names` is None where their channels have none."""

    channels: int
    length: int
    names: tuple[str, ...] | None
    layout: str

    def __str__(self) -> str:
        return f"{counted(self.channels, 'channel')} × {counted(self.length, 'step')}"


@dataclass
class Function:
    """Any callable from a batch to its outputs. The other adapters refine it."""

    model: Any
    classes: list[Any] | None = None
    output: str | None = None  # what the outputs are, where the model's interface tells
    threshold: float | None = None  # a detector's
    cut: float = 0.0  # the log-odds of the second of two classes at which its verdict turns
    head: str | int | None = None  # which of several outputs is the answer
    features: tuple[str, ...] = ()  # the names of the columns that it was fitted on
    _lists_heads: bool | None = None

    def __call__(self, batch: np.ndarray) -> Reply:
        return Reply(self._answer_in(self.model(batch), len(batch)))

    def settle(self, sample: np.ndarray, frame: Frame) -> None:
        """Learn from real windows whatever the model's interface does not tell."""

    def declared_layout(self, frame: Frame) -> str | None:
        """The axis order of such windows, if the model itself leaves only one possible."""
        return None

    def reads_last_row(self, frame: Frame) -> bool:
        """Whether it judges one row at a time, and so a window by its last."""
        return False

    def _answer_in(self, outputs: Any, rows: int) -> Any:
        """The one of a dict, tuple or list of outputs that `head` names."""
        if hasattr(outputs, "_asdict"):
            outputs = outputs._asdict()
        if isinstance(outputs, tuple | list):
            if self._lists_heads is None:  # decided once: a list may as well hold a row a window
                whole = bool(outputs) and getattr(outputs[0], "shape", ())[:1] == (rows,)
                self._lists_heads = whole and (isinstance(outputs, tuple) or len(outputs) != rows)
            if self._lists_heads:
                outputs = dict(enumerate(outputs))
        if not isinstance(outputs, Mapping):
            outputs = {0: outputs}
        shapes = {name: getattr(part, "shape", ())[1:] for name, part in outputs.items()}
        return outputs[chosen_head(shapes, self.head)]


class Scorer(Function):
    """A `Detector`."""

    def __init__(self, detector: Detector) -> None:
        super().__init__(detector, list(VERDICTS), threshold=detector.threshold)

    def __call__(self, batch: np.ndarray) -> Reply:
        return Reply(self.model.score(batch))

    def declared_layout(self, frame: Frame) -> str | None:
        return "channels_first"


def chosen_head(shapes: Mapping[Any, Sequence[Any]], head: str | int | None) -> Any:
    """The key of the output that `head` names or counts to. `shapes` are those for one window."""
    names = list(shapes)
    if head is None and len(names) != 1:
        shown = ", ".join(f"{name!r} of shape {('n', *shapes[name])}" for name in names)
        raise IfonlyError(
            f"The model has {len(names)} outputs: {shown}. Say which is its answer, with "
            "--model-head NAME, or ifonly.Model(model, head=NAME) in Python."
        )
    if head not in names and str(head or 0).isdecimal() and int(head or 0) < len(names):
        return names[int(head or 0)]
    return names[match_name(head, names, "output of the model")]


def layout_for(shape: Sequence[Any], frame: Frame) -> str | None:
    """The one axis order in which windows fit a declared input, whose free sizes are no ints."""
    sizes = {
        "channels_first": (frame.channels, frame.length),
        "channels_last": (frame.length, frame.channels),
        "flattened": (frame.channels * frame.length,),  # so the order does not show
    }
    fitting = [
        layout
        for layout, given in sizes.items()
        if len(shape) == len(given)
        and all(own == size or not is_count(own) for own, size in zip(shape, given, strict=True))
    ]
    if not fitting:
        raise IfonlyError(
            f"The model takes {tuple(shape)} for each window, but these have {frame}. "
            f"Set --channels and --length as it was trained. {RECIPE}"
        )
    return fitting[0] if len(shape) == 2 and len(fitting) == 1 else None


def in_batches(
    ask: Callable[[np.ndarray], Reply], batch: np.ndarray, least: int, most: int | None
) -> Reply:
    """Ask a model that takes only from `least` to `most` windows at once."""
    replies, size = [], most or len(batch)
    for start in range(0, len(batch), size):
        part = batch[start : start + size]
        padded = part if len(part) >= least else np.resize(part, (least, *part.shape[1:]))
        outputs, labels = ask(padded)
        outputs = checked(outputs, len(padded))[: len(part)]
        replies.append(Reply(outputs, None if labels is None else labels[: len(part)]))
    return Reply.joined(replies)


def comes_from(model: Any, *packages: str) -> bool:
    """Whether its class, or one that it extends, is of one of these. Nothing gets imported."""
    return any(kind.__module__.partition(".")[0] in packages for kind in type(model).__mro__)


@contextmanager
def blaming_the_model(batch: np.ndarray) -> Iterator[None]:
    try:
        yield
    except IfonlyError:
        raise
    except Exception as error:
        raise IfonlyError(
            f"The model failed on a batch of shape {batch.shape} ({cause(error)}). Check that it "
            f"takes batches, and their layout, channels and window length. {RECIPE}"
        ) from error
