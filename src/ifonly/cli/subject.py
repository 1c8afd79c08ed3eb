"""The options by which a command opens a model, and the data as that model needs it."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from cyclopts import Parameter

from ifonly.cli.console import output_aside, tell
from ifonly.cli.options import Trust
from ifonly.cli.reading import Reading, Windowing
from ifonly.data.names import names_in
from ifonly.errors import IfonlyError

if TYPE_CHECKING:
    from ifonly.data.windows import Windows
    from ifonly.models.model import Model


@Parameter(name="*", group="The model")
@dataclass(frozen=True, kw_only=True)
class SubjectOptions:
    """A model, and how to cut the data for it.

    Parameters
    ----------
    model
        A file from 'ifonly train', an .onnx file, module:function or file.py:function; with
        --trust, a pickle, joblib, torch or Keras file; a booster's own file.
    classes
        Names for the model's output columns, in order and separated by commas.
    settings
        The columns that set the operating regime, separated by commas, or 'none'. They are never
        edited. By default those of a trained model, or of the file's format.
    model_layout
        The axis order that the model takes: (n, channels, time), (n, time, channels) or (n, time).
        For flattened windows, the order before flattening. Needed with several
        channels, unless the model declares it.
    model_output
        What the model returns, where its answers do not show it.
    model_head
        The name or position of the output that is the model's answer, where it has several.
    threshold
        Take the model's one number as an anomaly score, and any above this as an alarm.
    """

    model: str
    trust: Trust = False
    classes: str | None = None
    settings: str | None = None
    model_layout: Literal["channels_first", "channels_last", "time_only"] | None = None
    model_output: Literal["probabilities", "logits", "labels", "values"] | None = None
    model_head: str | None = None
    threshold: float | None = None
    windowing: Windowing = field(default_factory=Windowing)
    reading: Reading = field(default_factory=Reading)

    def load(self) -> "Model":
        """The model, with what the options say of it."""
        from ifonly.models.model import Model

        with output_aside():
            model = Model.load(
                self.model,
                self.trust,
                layout=self.model_layout,
                output=self.model_output,
                head=self.model_head,
                threshold=self.threshold,
                classes=None if self.classes is None else names_in(self.classes),
                settings=None if self.settings is None else names_in(self.settings),
            )
        if model.card and (self.model_layout or self.model_output):
            raise IfonlyError(
                f"{self.model} knows its own input and output. "
                "Leave out --model-layout and --model-output."
            )
        return model

    def with_reference(
        self, model: "Model", data: Path, reference: Path | None
    ) -> tuple["Windows", "Windows"]:
        """The windows to judge and those to compare with, with the same channels in one order."""
        from ifonly.models.two_files import in_one_order, read_both

        if reference is None:
            return (self.windows(model, data),) * 2
        windows, real = read_both(model, data, reference, **self.file_keywords())
        self._told(model, windows, real)
        windows, real, notes = in_one_order(model, windows, real)
        tell(notes)
        return windows, real

    def windows(self, model: "Model", data: Path) -> "Windows":
        """Read `data` as the model takes it, and tell what was done and left out."""
        return self._told(model, model.read(data, **self.file_keywords()))

    def file_keywords(self) -> dict[str, Any]:
        """The options as `Model.read` takes them."""
        return self.windowing.keywords() | asdict(self.reading)

    @staticmethod
    def _told(model: "Model", windows: "Windows", *others: "Windows") -> "Windows":
        tell(dict.fromkeys(note for each in (windows, *others) for note in each.left_out))
        model.require_layout(windows)
        tell(model.notes(windows))
        return windows
