"""Asking any model: what it is, and its answers, with every row counted."""

import copy
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ifonly.data.windows import BATCH_SAMPLES, Windows
from ifonly.errors import IfonlyError, match_name
from ifonly.models.adapters import adapt
from ifonly.models.adapters.base import Frame, blaming_the_model
from ifonly.models.adapters.onnx_files import OnnxFile
from ifonly.models.card import ModelCard
from ifonly.models.detector import Detector, checked_threshold
from ifonly.models.inputs import LAYOUTS, to_layout
from ifonly.models.outputs import OUTPUTS, VERDICTS, Answers, DetectorMeaning, Meaning
from ifonly.models.replies import Reply, check_repeatable, checked
from ifonly.models.signature import Signature, is_unnamed, values_of
from ifonly.models.targets import healthy_among
from ifonly.numerics.thinning import thinned
from ifonly.progress import Progress, silent
from ifonly.text import plain_label

ModelKind = Literal["classes", "number", "forecast", "score"]

_ROWS_PER_CALL = 4096
_ROWS_TO_SETTLE, _ROWS_ASKED_TWICE = 512, 48


class BlackBox:
    """The part of `Model` that asks and understands. Its options are described there."""

    def __init__(
        self,
        model: Any,
        *,
        layout: str | None = None,
        classes: Sequence[Any] | None = None,
        output: str | None = None,
        head: str | int | None = None,
        threshold: float | None = None,
        healthy: Any = None,
        settings: Sequence[str] | None = None,
        name: str | None = None,
    ) -> None:
        known = model if isinstance(model, BlackBox) else None
        self.wrapped: Any = known.wrapped if known else model
        given = {
            "layout": layout and LAYOUTS[match_name(layout, LAYOUTS, "layout")],
            "classes": None if classes is None else np.asarray(classes, object).tolist(),
            "output": output and OUTPUTS[match_name(output, OUTPUTS, "output")],
            "head": head,
            "threshold": None if threshold is None else checked_threshold(threshold),
            "healthy": healthy,
            "settings": settings,
            "name": name,
        }
        self._given: dict[str, Any] = dict(known._given if known else given)
        self._given |= {option: value for option, value in given.items() if value is not None}
        self._adapter: Any = self._adapted(known)
        self._frame: Frame | None = None
        card = getattr(self.wrapped, "card", None)
        self.card = card if isinstance(card, ModelCard) else None
        self.signature = self.card.signature if self.card else Signature()
        if isinstance(self.wrapped, Detector):
            self.signature = self.wrapped.signature
        if self.card and not self.card.classes:
            self._adapter.output = "values"
        self.dtype = np.dtype(float)
        self.rows = self.calls = 0
        self._meaning: Meaning | None = None

    def _adapted(self, known: "BlackBox | None") -> Any:
        # Whoever says what its classes or outputs are takes it for a classifier.
        ordinary = self._given["output"] or self._given["classes"] not in (None, list(VERDICTS))
        detects = not ordinary or self._given["threshold"] is not None
        if known and (detects or known.threshold is None):
            adapter = copy.copy(known._adapter)
        else:
            adapter = adapt(self.wrapped, detects)
        adapter.head = self._given["head"]
        return adapter

    def __repr__(self) -> str:
        return f"Model({self.name})"

    @property
    def name(self) -> str:
        """What results call it. A file is named without its folder."""
        model = self.wrapped
        if isinstance(model, str | os.PathLike):
            return self._given["name"] or Path(model).name
        own = self.card.kind if self.card else getattr(model, "__name__", type(model).__name__)
        return self._given["name"] or own

    @property
    def layout(self) -> str:
        """The axis order of its input."""
        return self._given["layout"] or LAYOUTS[0]

    @property
    def meaning(self) -> Meaning:
        if self._meaning is None:
            raise IfonlyError("The model has answered nothing yet. Ask it about windows first.")
        return self._meaning

    @property
    def kind(self) -> ModelKind:
        """What it answers with: "classes", a "number", a "forecast" of several, or a "score"."""
        if self.threshold is not None:
            return "score"
        if self.meaning.kind != "values":
            return "classes"
        return "number" if self.meaning.width == 1 else "forecast"

    @property
    def threshold(self) -> float | None:
        """The score above which a detector raises its alarm; None for other models."""
        given = self._given["threshold"]
        return self._adapter.threshold if given is None else given

    @property
    def options(self) -> dict[str, Any]:
        """Its `head` and `threshold`, where given: with them, its file opens as this model."""
        return {
            key: self._given[key] for key in ("head", "threshold") if self._given[key] is not None
        }

    @property
    def has_classes(self) -> bool:
        """Whether its answers are verdicts, as those of classifiers and detectors are."""
        return self.kind in ("classes", "score")

    @property
    def output(self) -> str | None:
        """The `output` with which another Model of it would read its answers the same way."""
        return self.meaning.kind if self.meaning.kind in OUTPUTS else None

    @property
    def classes(self) -> list[Any]:
        """Its labels, as far as they are known. A model that gives bare labels may add to them."""
        if self._meaning:
            return self._meaning.classes
        own = self._adapter.classes if self.threshold is None else VERDICTS
        return list(self._given["classes"] or own or ())

    @property
    def healthy(self) -> Any:
        """The one of `classes` that is no alarm, or None if nothing tells."""
        classes, card = self.classes, self.card
        if (named := self._given["healthy"]) is not None:
            return classes[self.position(named, "healthy class")] if classes else named
        if self.threshold is not None:
            return classes[0]
        if card and card.healthy is not None:
            return dict(zip(card.classes, classes, strict=False)).get(card.healthy)
        return "healthy" if "healthy" in classes else healthy_among(classes)

    def position(self, label: Any, what: str = "target class") -> int:
        """Where a class stands in `classes`, given as the user has or types it."""
        label = label.item() if isinstance(label, np.generic) else label
        if self._adapter.threshold is not None:  # a detector's own labels, such as 1 and -1
            own = list(map(str, self._adapter.classes))
            label = self.classes[own.index(str(label))] if str(label) in own else label
        if isinstance(label, str) and label not in self.classes:
            for position, known in enumerate(self.classes):
                if isinstance(known, float) and label == plain_label(known):
                    return position
        return match_name(label, self.classes, what)

    def as_file(self) -> tuple[str, bytes] | None:
        """The suffix and content of one file that holds it whole and opens without running code."""
        if isinstance(onnx := self._adapter.model, OnnxFile):
            return ".onnx", onnx.content
        if not (self.signature.channels and hasattr(self.wrapped, "save")):
            return None
        with tempfile.TemporaryDirectory() as folder:
            self.wrapped.save(path := Path(folder, "model.ifonly"))
            return path.suffix, path.read_bytes()

    def __call__(self, windows: Windows | np.ndarray, progress: Progress = silent) -> Answers:
        """Answers for Windows, or for an array of (n, channels, time), a batch at a time."""
        if isinstance(windows, Windows) and self.signature.channels:
            windows = self.signature.in_order(windows)
        elif isinstance(windows, Windows):
            windows = self._as_first_asked(windows)
        if self._meaning:
            return self._meaning.read(self._ask(windows, progress))
        spread = np.unique(np.linspace(0, len(windows) - 1, _ROWS_TO_SETTLE).astype(int))
        self.dtype = values_of(windows[:1]).dtype
        self._frame = self._frame_of(windows)
        if not self.signature.channels:
            sample = self.as_given(values_of(windows[spread]))
            with blaming_the_model(sample):
                self._adapter.settle(sample, self._frame)
        reply = self._ask(windows, progress)
        own, names = self._adapter.classes, self._given["classes"]
        if self.threshold is None:
            meaning = Meaning(reply, self._given["output"] or self._adapter.output, own, names)
            meaning.find_cut(reply, self._adapter.cut)
        else:
            meaning = DetectorMeaning(reply, self.threshold, own or list(VERDICTS), names)
        answers = meaning.read(reply)
        again = thinned(spread, _ROWS_ASKED_TWICE)[:0:-1]  # in another order, and another batch
        if len(again):
            check_repeatable(reply.outputs, again, self._ask(windows[again], silent).outputs)
        self._meaning = meaning
        return answers

    def as_given(self, windows: np.ndarray) -> np.ndarray:
        """A copy of (..., channels, time) in the axis order and dtype that the model takes."""
        return np.array(to_layout(windows, self.layout), self.dtype, order="C")

    def _as_first_asked(self, windows: Windows) -> Windows:
        """`windows` with their channels in the order in which the model has answered before."""
        names = self._frame.names if self._meaning and self._frame else None
        if names is None or is_unnamed(windows.channels):
            return windows
        same = set(names) == set(windows.channels)
        return windows.with_channels(names) if same or self._adapter.features else windows

    def _frame_of(self, windows: Windows | np.ndarray) -> Frame:
        """An array's channels are those of the reference."""
        _, channels, length = windows.shape
        names = self._frame.names if self._frame else None
        if isinstance(windows, Windows) and not is_unnamed(windows.channels):
            names = windows.channels
        return Frame(
            channels, length, names if names and len(names) == channels else None, self.layout
        )

    def _ask(self, windows: Windows | np.ndarray, progress: Progress) -> Reply:
        count, channels, length = windows.shape
        size = min(max(BATCH_SAMPLES // (channels * length), 1), _ROWS_PER_CALL)
        replies = []
        own_order = bool(self.signature.channels)  # `train`'s, whatever that of the user's arrays
        for start in range(0, count, size):
            batch = values_of(windows[start : start + size])
            batch = np.array(batch, self.dtype, order="C") if own_order else self.as_given(batch)
            self.rows, self.calls = self.rows + len(batch), self.calls + 1
            with blaming_the_model(batch):
                outputs, labels = self._adapter(batch)
                outputs = checked(outputs, len(batch))
            replies.append(Reply(outputs, labels if self._given["threshold"] is None else None))
            progress("Asking the model", start + len(batch), count)
        return Reply.joined(replies)
