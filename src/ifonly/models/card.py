"""What a trained model knows about itself: its input, its answers and how well it did."""

from dataclasses import dataclass, field, fields, replace
from typing import Annotated, Any

import msgspec
import numpy as np

from ifonly.data.clock import Clock
from ifonly.data.limits import LONGEST_WINDOW
from ifonly.errors import listing
from ifonly.models.signature import Signature
from ifonly.storage import records
from ifonly.storage.files import PathLike
from ifonly.text import counted, text_table

Label = str | int | float | bool


class Card:
    """What the cards of a trained model and a learnt detector share. Each is a dataclass."""

    channels: tuple[str, ...]
    physical_units: tuple[str, ...]
    ignored: dict[str, str]

    @property
    def signature(self) -> Signature:
        """The part of the card that says what the model takes."""
        return Signature(**{part.name: getattr(self, part.name) for part in fields(Signature)})

    def to_json(self, path: PathLike | None = None) -> str:
        """The card as JSON, also written to `path` if one is given."""
        return records.to_json(self, path, indent=2)

    def _ignoring(self) -> list[str]:
        return [f"It ignores {name!r}, which {why}." for name, why in self.ignored.items()]


def channels_read(card: Card) -> list[int]:
    """The positions of those that it does not ignore."""
    return [i for i, name in enumerate(card.channels) if name not in card.ignored]


def without_ignored(card: Any) -> Any:
    """The card for windows that have only the channels that are read."""
    read = channels_read(card)
    return replace(
        card,
        channels=tuple(card.channels[i] for i in read),
        physical_units=tuple(card.physical_units[i] for i in read),
    )


@dataclass(frozen=True)
class HeldOutScore:
    """A figure on held-out windows, beside that of always giving the same answer."""

    model: float
    baseline: float


@dataclass(frozen=True, kw_only=True)
class ModelCard(Card):
    """The windows that a model from `train` takes, what it answers, and its held-out scores."""

    kind: str  # "forest" or "lstm"
    channels: tuple[str, ...]
    physical_units: tuple[str, ...]
    ignored: dict[str, str]  # channels that it takes but never reads, and why
    settings: tuple[str, ...]
    regimes: int
    length: Annotated[int, msgspec.Meta(ge=1, le=LONGEST_WINDOW)]
    step: float | None  # between samples, in seconds if the times were dates
    unit: str | None  # the table's columns
    time: str | None
    clock: Clock | None = None  # the table's, if it had opening hours
    classes: tuple[Label, ...]  # empty for a regressor
    healthy: Label | None
    fails_within: int | None
    life_cap: int | None
    split: Annotated[str, msgspec.Meta(pattern="^(unit|time|case)$")]
    held_out: tuple[Label, ...]  # ids of the units that training never saw
    training_windows: int
    test_windows: int
    scores: dict[str, HeldOutScore] = field(default_factory=dict)
    recall: tuple[float | None, ...] = ()  # per class; None if no held-out window has it
    refitted: bool = False  # once scored, it learnt from the held-out windows too
    notes: tuple[str, ...] = ()  # what was assumed, and why the scores may mislead

    def __str__(self) -> str:
        if self.life_cap is not None:
            task = f"remaining life in steps, capped at {self.life_cap}"
        elif not self.classes:
            task = "a number"
        elif self.fails_within is not None:
            task = f"'healthy', or 'failing' within {self.fails_within} steps"
        else:
            task = f"one of {listing(self.classes)}"
        units = f"{counted(len(self.held_out), 'held-out unit')} ({listing(self.held_out, 5)})"
        tested = {
            "unit": "held-out units" if self.refitted else units,
            "time": "the latest stretches, none overlapping the training ones",
            "case": "held-out cases",
        }[self.split]
        lines = [
            f"{'An LSTM' if self.kind == 'lstm' else 'A forest'} that reads {self.length:,} steps "
            f"of {counted(len(self.channels), 'channel')} and answers {task}.",
            f"Trained on {counted(self.training_windows, 'window')}.",
            f"Tested on {self.test_windows:,} from {tested}.",
        ]
        if self.refitted:
            lines[1:] = [
                f"Trained on all {counted(self.training_windows, 'window')}.",
                f"The scores are those of an earlier fit, on {self.test_windows:,} from {tested}.",
            ]
        if self.settings:
            regimes = counted(self.regimes, "operating regime")
            lines.append(f"Normalised within {regimes}, found from {', '.join(self.settings)}.")
        lines += self._ignoring()
        style = ".1%" if self.classes else ".4g"
        rows = [("", "model", "one fixed answer")]
        rows += [
            (name.replace("_", " "), format(score.model, style), format(score.baseline, style))
            for name, score in self.scores.items()
        ]
        rows += [
            (f"recall of {listing([label])}", "untested" if share is None else f"{share:.1%}", "")
            for label, share in zip(self.classes, self.recall, strict=True)
        ]
        table = text_table(rows, right=[1, 2])
        if not self._beats_baseline():
            table += ["", "By one score it is no better than a fixed answer: do not rely on it."]
        return "\n\n".join("\n".join(part) for part in (lines, table, self.notes) if part)

    def _beats_baseline(self) -> bool:
        sign = 1 if self.classes else -1
        return all(sign * (score.model - score.baseline) > 0 for score in self.scores.values())


def score_classes(
    actual: np.ndarray, predicted: np.ndarray, training: np.ndarray, classes: int
) -> tuple[dict[str, HeldOutScore], tuple[float | None, ...]]:
    """Scores beside always answering the commonest training class, and each class's recall."""
    seen = np.bincount(actual, minlength=classes)
    recall = np.bincount(actual[actual == predicted], minlength=classes) / np.maximum(seen, 1)
    commonest, tested = np.bincount(training).argmax(), seen > 0
    scores = {
        "accuracy": HeldOutScore(
            float(np.mean(actual == predicted)), float(np.mean(actual == commonest))
        ),
        "balanced_accuracy": HeldOutScore(
            float(recall[tested].mean()), float(tested[commonest] / tested.sum())
        ),
    }
    return scores, tuple(float(r) if has else None for r, has in zip(recall, tested, strict=True))


def score_values(
    actual: np.ndarray, predicted: np.ndarray, training: np.ndarray
) -> dict[str, HeldOutScore]:
    """Errors beside those of the training median and mean, the best fixed answers for each."""
    absolute = [np.abs(actual - guess).mean() for guess in (predicted, np.median(training))]
    squared = [np.square(actual - guess).mean() for guess in (predicted, training.mean())]
    return {
        "mean_absolute_error": HeldOutScore(*map(float, absolute)),
        "root_mean_squared_error": HeldOutScore(*map(float, np.sqrt(squared))),
    }
