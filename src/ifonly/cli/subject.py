"""The options by which a command opens a model, and the data as that model needs it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from cyclopts import Parameter

from ifonly.cli.options import Trust
from ifonly.cli.reading import Reading, Table, Windowing, names_in
from ifonly.errors import IfonlyError

if TYPE_CHECKING:
    from ifonly.data.windows import Windows
    from ifonly.models.card import ModelCard


@dataclass(frozen=True)
class Subject:
    """What is to be explained: `Explainer(model, windows, **keywords)`."""

    model: Any
    windows: "Windows"
    keywords: dict[str, Any]
    healthy: Any = None  # the class of a sound machine, where the model or its name tells


@Parameter(name="*", group="The model")
@dataclass(frozen=True, kw_only=True)
class SubjectOptions:
    """A model, and how to cut the data for it.

    Parameters
    ----------
    model
        A file from 'ifonly train', an .onnx file, module:function or file.py:function; with
        --trust, a pickle, joblib or torch file.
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
    """

    model: str
    trust: Trust = False
    classes: str | None = None
    settings: str | None = None
    model_layout: Literal["channels_first", "channels_last", "time_only"] | None = None
    model_output: Literal["probabilities", "logits", "labels", "values"] | None = None
    windowing: Windowing = field(default_factory=Windowing)
    reading: Reading = field(default_factory=Reading)

    def open(self, data: Path) -> Subject:
        """Load the model, and read `data` into the windows that it takes."""
        from ifonly.models.loading import load_model
        from ifonly.models.targets import healthy_among
        from ifonly.models.trained import TrainedModel

        model = load_model(self.model, self.trust)
        classes = None if self.classes is None else names_in(self.classes)
        if isinstance(model, TrainedModel):
            card, layout = model.card, "channels_first"
            if self.model_layout or self.model_output:
                raise IfonlyError(
                    f"{self.model} knows its own input and output. "
                    "Leave out --model-layout and --model-output."
                )
            windows = model.arrange(self._windows(data, card)[0])
            settings = [windows.channels[card.channels.index(name)] for name in card.settings]
            renamed: dict[Any, str] = dict(zip(card.classes, classes or (), strict=False))
            healthy = renamed.get(card.healthy, card.healthy)
        else:
            windows, settings = self._windows(data, None)
            layout = self.model_layout or self._layout(model, windows)
            healthy = healthy_among(classes or getattr(model, "classes_", ()))
        if self.settings is not None:
            settings = names_in(self.settings)
        keywords = {"layout": layout, "classes": classes, "settings": settings}
        if self.model_output:
            keywords["output"] = self.model_output
        return Subject(model, windows, keywords, healthy)

    def _layout(self, model: Any, windows: "Windows") -> Any:
        """A wrong order can give wrong answers and no error, so it is never guessed."""
        from ifonly.models.adapters import adapt

        _, channels, length = windows.values.shape
        if layout := adapt(model).declared_layout(channels, length):
            return layout
        if channels > 1:
            raise IfonlyError(
                f"{self.model} does not declare its axis order. Give --model-layout channels_first "
                f"for (n, {channels}, {length}), or channels_last for (n, {length}, {channels}); "
                "for flattened windows, the order before flattening."
            )
        return "channels_first"

    def _windows(self, data: Path, card: "ModelCard | None") -> tuple["Windows", list[str]]:
        """The windows, and the settings that the file's format names among their channels."""
        from ifonly.data.io.archives import is_archive

        windowing = self.windowing
        if is_archive(data, windowing.length):
            return windowing.windows(data, self.reading), []
        if card and self.reading.resample:
            table = self._resampled(data, card)
        else:
            table = self.reading.table(data, windowing.unit, windowing.time)
        windows = (_as_trained(windowing, card, table) if card else windowing).cut(table)
        return windows, settings_among(table, windows)

    def _resampled(self, data: Path, card: "ModelCard") -> Table:
        """By the model's unit and time columns, or by those of them that the file has."""
        unit, time = self.windowing.unit, self.windowing.time
        try:
            return self.reading.table(data, unit or card.unit, time or card.time)
        except IfonlyError:
            plain = replace(self.reading, resample=None, max_gap=None).table(data, quiet=True)
            own = [name if name in plain else None for name in (card.unit, card.time)]
            return self.reading.table(data, unit or own[0], time or own[1])


def settings_among(table: Table, windows: "Windows") -> list[str]:
    """The setting columns that the file's format defines, if they became channels."""
    return [name for name in table.attrs.get("settings", ()) if name in windows.channels]


def _as_trained(windowing: Windowing, card: "ModelCard", table: Table) -> Windowing:
    """Fill in what the user left out. One machine's export may well lack the unit column."""
    from ifonly.models.trained import is_unnamed

    if windowing.length not in (None, card.length):
        raise IfonlyError(f"The model takes windows of {card.length}. Leave out --length.")
    if card.step and table.attrs.get("recording") and "time" not in table:
        raise IfonlyError(
            f"The model learnt from signals at {1 / card.step:g} Hz, and this file does not state "
            "its rate. Give it with --sample-rate."
        )
    quoted = ",".join('"{}"'.format(name.replace('"', '""')) for name in card.channels)
    return replace(
        windowing,
        unit=windowing.unit or (card.unit if card.unit in table else None),
        time=windowing.time or (card.time if card.time in table else None),
        channels=windowing.channels or (None if is_unnamed(card.channels) else quoted),
        length=card.length,
    )
