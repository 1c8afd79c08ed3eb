"""Any model as one thing, with the reading and arranging of the windows that it takes."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data.cutting import USUAL_LENGTH
from ifonly.data.names import one_or_many
from ifonly.data.panel import Panel
from ifonly.data.windows import Layout, Windows
from ifonly.errors import IfonlyError, is_count
from ifonly.models import sampling
from ifonly.models.adapters.base import Frame
from ifonly.models.adapters.columns import channels_named, length_named
from ifonly.models.black_box import BlackBox
from ifonly.models.detector import Detector
from ifonly.models.inputs import LAYOUTS, as_window
from ifonly.models.loading import load_model
from ifonly.models.signature import is_unnamed, settings_among
from ifonly.models.tables import Needs, cut_for, read_for
from ifonly.progress import Progress, silent
from ifonly.storage.files import PathLike


class Model(BlackBox):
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

    @classmethod
    def of(cls, model: Any, **options: Any) -> "Model":
        """A new Model, even of a Model: it keeps that one's options, and shares no state."""
        return cls(model, **options)

    @classmethod
    def load(cls, spec: PathLike, trust: bool = False, **options: Any) -> "Model":
        """Open a model as `load_model` does, under the name of its file."""
        options = {"name": Path(spec).name} | options
        return cls(load_model(spec, trust), **options)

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
        settings = one_or_many(self._given["settings"] or ())
        features = self._adapter.features
        named = partial(channels_named, features)
        return Needs(length_named(features), named, settings, self._length_for)

    def _length_for(self, channels: Sequence[str]) -> int | None:
        """What its input's shape leaves for time; any length, if it judges single rows."""
        shape = list(getattr(self._adapter, "shape", None) or ())
        if len(shape) == 2 and len(channels) in shape:
            shape.remove(len(channels))
            return shape[0] if is_count(shape[0]) else None
        with suppress(IfonlyError):  # it takes windows of some other length
            frame = Frame(len(channels), USUAL_LENGTH, tuple(map(str, channels)), LAYOUTS[0])
            return USUAL_LENGTH if self._adapter.reads_last_row(frame) else None
        return None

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
        windows = self._as_first_asked(self.signature.arrange(windows))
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
