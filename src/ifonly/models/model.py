"""Any model as one thing: what it is, what it takes, and its answers, with every row counted."""

import copy
import os
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from ifonly.data.panel import Panel
from ifonly.data.windows import BATCH_SAMPLES, Layout, Windows
from ifonly.errors import IfonlyError, match_name
from ifonly.models import sampling
from ifonly.models.adapters import adapt
from ifonly.models.adapters.base import Frame, blaming_the_model
from ifonly.models.adapters.columns import channels_named, length_named
from ifonly.models.adapters.onnx_files import OnnxFile
from ifonly.models.card import ModelCard
from ifonly.models.detector import Detector, checked_threshold
from ifonly.models.inputs import LAYOUTS, as_window, to_layout
from ifonly.models.loading import load_model
from ifonly.models.outputs import (
    OUTPUTS,
    VERDICTS,
    Answers,
    DetectorMeaning,
    Meaning,
    Reply,
    check_repeatable,
    checked,
)
from ifonly.models.signature import Signature, is_unnamed, settings_among, values_of
from ifonly.models.tables import Needs, cut_for, read_for
from ifonly.models.targets import healthy_among
from ifonly.progress import Progress, silent
from ifonly.storage.files import PathLike

ModelKind = Literal["classes", "number", "forecast", "score"]

_ROWS_PER_CALL = 4096
_ROWS_TO_SETTLE, _ROWS_ASKED_TWICE = 512, 48


class Model:
    """A model with all that must be known to ask it. Every explainer takes one.

    What its outputs mean is read off the first windows that it is asked about.

    Parameters
    ----------
    model
        A function of a batch of windows, a scikit-learn estimator or pipeline (on 3-D windows or
        a table of them), a detector, a booster, a torch or Keras network, the path of an ONNX file,
        or a model from `train`.
    layout
        The axis order of its input and of your arrays: "channels_first", "channels_last", or
        "time_only" for one channel as (n, time). By default the one that it declares, or the first.
    classes
        Names for its classes, in the order of its outputs.
    output
        "probabilities", "logits", "labels" or "values". By default read off its answers.
    head
        The name or position of the output that is its answer, where it has several.
    threshold
        Makes it a detector: its one number is a score, and above this an alarm.
    healthy
        The class that is no alarm. By default the one that it learnt, or one named like "ok".
    settings
        The channels that set the operating regime. By default its own, else those of the windows.
    name
        What results call it.

    Attributes
    ----------
    signature
        The channels, length and step that it takes, as far as it says.
    card
        How it was trained and how well it did, for a model from `train`; else None.
    rows, calls
        How many windows it has been asked about, and in how many batches.
    """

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
        known = model if isinstance(model, Model) else None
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

    def _adapted(self, known: "Model | None") -> Any:
        # Whoever says what its classes or outputs are takes it for a classifier.
        ordinary = self._given["output"] or self._given["classes"] not in (None, list(VERDICTS))
        detects = not ordinary or self._given["threshold"] is not None
        if known and (detects or known.threshold is None):
            adapter = copy.copy(known._adapter)
        else:
            adapter = adapt(self.wrapped, detects)
        adapter.head = self._given["head"]
        return adapter

    @classmethod
    def of(cls, model: Any, **options: Any) -> "Model":
        """A new Model, even of a Model: it keeps that one's options, and shares no state."""
        return cls(model, **options)

    @classmethod
    def load(cls, spec: PathLike, trust: bool = False, **options: Any) -> "Model":
        """Open a model as `load_model` does, under the name of its file."""
        return cls(load_model(spec, trust), **{"name": Path(spec).name} | options)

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
                if isinstance(known, float) and label == f"{known:g}":
                    return position
        return match_name(label, self.classes, what)

    def cut(self, table: pd.DataFrame | Panel, **options: Any) -> Windows:
        """As `Windows.from_table` with `bridge`. Options that you leave out are the model's."""
        return self._arranged(cut_for(self.signature, table, needs=self._needs, **options))

    def read(self, path: PathLike, layout: Layout | None = None, **options: Any) -> Windows:
        """As `read_windows`, but a table is cut by `cut`."""
        return self._arranged(read_for(self.signature, path, layout, needs=self._needs, **options))

    def reference(self, reference: Any, channels: Sequence[str] | None = None) -> Windows:
        """Windows or an array, as Windows with the model's channels, order and settings.

        `channels` names those of an array, or picks some of Windows. Windows with bridged readings
        are left out, as it is there to learn from.
        """
        return self._arranged(reference, channels).measured()

    @property
    def _needs(self) -> Needs:
        settings = self._given["settings"] or ()
        settings = [settings] if isinstance(settings, str) else settings
        features = self._adapter.features
        return Needs(length_named(features), partial(channels_named, features), settings)

    def _arranged(self, reference: Any, channels: Sequence[str] | None = None) -> Windows:
        if isinstance(reference, pd.DataFrame | Panel):
            raise IfonlyError(
                "The reference is a table. Cut it first with ifonly.Windows.from_table."
            )
        layout = self._given["layout"]
        if not isinstance(reference, Windows):
            stated = None if layout == "time_only" else layout
            if isinstance(self.wrapped, Detector) and np.ndim(reference[0]) == 2:
                stated = stated or LAYOUTS[0]
            windows = Windows.from_array(reference, layout=stated, channels=channels)
            layout = "time_only" if np.ndim(reference[0]) == 1 else layout
        elif not len(reference):
            raise IfonlyError("The reference is empty. Give real windows to compare with.")
        else:
            windows = reference if channels is None else reference.with_channels(channels)
        windows = self.signature.arrange(windows)
        if layout == "time_only" and len(windows.channels) > 1:
            raise IfonlyError(
                "The layout 'time_only' is for one channel. Pick one, or another layout."
            )
        frame = self._frame_of(windows)
        self._given["layout"] = layout or self._adapter.declared_layout(frame)
        self._frame = self._frame if self._meaning else frame
        names = self._given["settings"]
        return (
            windows if names is None else windows.replace(settings=settings_among(windows, names))
        )

    def require_layout(self, windows: Windows) -> None:
        """Refuse to assume the axis order: a wrong one can give wrong answers and no error."""
        _, channels, length = windows.shape
        if channels > 1 and not (self.card or self._given["layout"]):
            raise IfonlyError(
                f"{self.name} does not declare its axis order. Give --model-layout channels_first "
                f"for (n, {channels}, {length}), or channels_last for (n, {length}, {channels}); "
                "for flattened windows, the order before flattening."
            )

    def notes(self, windows: Windows) -> list[str]:
        """What a user should know of how the model reads such windows."""
        if not self._adapter.reads_last_row(self._frame_of(windows)):
            return []
        return [f"{self.name} judges one row at a time, so a window's verdict is its last row's."]

    def as_file(self) -> tuple[str, bytes] | None:
        """The suffix and content of one file that holds it whole and opens without running code."""
        if isinstance(onnx := self._adapter.model, OnnxFile):
            return ".onnx", onnx.content
        if not (self.signature.channels and hasattr(self.wrapped, "save")):
            return None
        with tempfile.TemporaryDirectory() as folder:
            self.wrapped.save(path := Path(folder, "model.ifonly"))
            return path.suffix, path.read_bytes()

    def window(self, x: Any, like: Windows) -> tuple[Windows, np.ndarray]:
        """One window with the names and units of `like`, and the array that the user holds."""
        return as_window(x, like, self.layout)

    def matched(self, windows: Windows, like: Windows) -> Windows:
        """Windows with the channels of `like`, in its order. Other lengths or units are refused."""
        as_window(windows[0], like, "channels_first")
        if not (is_unnamed(windows.channels) or is_unnamed(like.channels)):
            windows = windows.with_channels(like.channels)
        windows = self.signature.arrange(windows)
        return windows.replace(channels=like.channels, settings=like.settings)

    def survey(self, windows: Windows, progress: Progress = silent) -> sampling.Survey:
        """`windows` with the model's answers; of very many, a sample that keeps rare verdicts."""
        return sampling.survey(windows, lambda some: self(some, progress))

    def __call__(self, windows: Windows | np.ndarray, progress: Progress = silent) -> Answers:
        """Answers for Windows, or for an array of (n, channels, time), a batch at a time."""
        if isinstance(windows, Windows) and self.signature.channels:
            windows = self.signature.in_order(windows)
        if self._meaning and self._frame and self._frame.names and self._adapter.features:
            named = isinstance(windows, Windows) and not is_unnamed(windows.channels)
            windows = windows.with_channels(self._frame.names) if named else windows  # type: ignore[union-attr]
        if self._meaning:
            return self._meaning.read(self._ask(windows, progress))
        spread = np.unique(np.linspace(0, len(windows) - 1, _ROWS_TO_SETTLE).astype(int))
        self.dtype = values_of(windows[:1]).dtype
        self._frame = self._frame_of(windows)
        if not self.card:
            sample = self.as_given(values_of(windows[spread]))
            with blaming_the_model(sample):
                self._adapter.settle(sample, self._frame)
        reply = self._ask(windows, progress)
        own, names = self._adapter.classes, self._given["classes"]
        if self.threshold is None:
            meaning = Meaning(reply, self._given["output"] or self._adapter.output, own, names)
        else:
            meaning = DetectorMeaning(reply, self.threshold, own or list(VERDICTS), names)
        answers = meaning.read(reply)
        again = spread[:: -(-len(spread) // _ROWS_ASKED_TWICE)][::-1][:-1]
        if len(again):
            check_repeatable(reply.outputs, again, self._ask(windows[again], silent).outputs)
        self._meaning = meaning
        return answers

    def as_given(self, windows: np.ndarray) -> np.ndarray:
        """A copy of (..., channels, time) in the axis order and dtype that the model takes."""
        return np.array(to_layout(windows, self.layout), self.dtype, order="C")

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
        for start in range(0, count, size):
            batch = self.as_given(values_of(windows[start : start + size]))
            self.rows, self.calls = self.rows + len(batch), self.calls + 1
            with blaming_the_model(batch):
                outputs, labels = self._adapter(batch)
                outputs = checked(outputs, len(batch))
            replies.append(Reply(outputs, labels if self._given["threshold"] is None else None))
            progress("Asking the model", start + len(batch), count)
        return Reply.joined(replies)
