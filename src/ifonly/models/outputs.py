"""What a model's outputs mean. It is decided once, from its answers on real windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import expit, logit, softmax

from ifonly.errors import IfonlyError, listing
from ifonly.models.replies import Reply

OUTPUTS = ("probabilities", "logits", "labels", "values")
NORMAL, ALARM = VERDICTS = "normal", "alarm"
_MOST_LABELS = 50  # more distinct whole numbers than this are a quantity, not classes
_ROUNDING = 1e-4
_LARGE_LOGIT = 50
_USUAL_MARGIN = 3.0  # of a typical normal window: the log-odds of a classifier that is 95% sure


@dataclass(frozen=True)
class Answers:
    """A model's answers to a batch of n windows.

    A detector has no probabilities. Its `margins` grade its verdicts instead: positive exactly
    where it says normal, about 3 for a typical normal window, and like log-odds they keep falling,
    as the score's logarithm, however far past the threshold it lies.
    """

    values: np.ndarray | None  # (n, outputs) as the model gave them, if they are numbers
    probabilities: np.ndarray | None  # (n, classes), unless it gives bare labels or quantities
    verdicts: np.ndarray | None  # (n,) positions in `classes`, unless it gives quantities
    margins: np.ndarray | None = None  # (n,) for a detector

    @property
    def scores(self) -> np.ndarray | None:
        """(n,) a detector's own scores, high where a window is odd; None for other models."""
        return None if self.margins is None or self.values is None else self.values[:, 0]

    def __getitem__(self, which: Any) -> "Answers":
        return Answers(*(None if part is None else part[which] for part in vars(self).values()))

    def followed_by(self, other: "Answers") -> "Answers":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Answers(*(None if pair[0] is None else np.concatenate(pair) for pair in pairs))


class Meaning:
    """Turns replies into answers.

    `kind` is one of OUTPUTS, or "scores" for a decision function, which ranks classes as logits do
    but promises no probability. `cut` is the log-odds of the second of two classes at which the
    model's verdict turns.
    """

    cut = 0.0

    def __init__(
        self, reply: Reply, kind: str | None, own: list[Any] | None, names: Sequence[Any] | None
    ) -> None:
        outputs = reply.outputs
        self.kind = kind or _guess_kind(outputs)
        self.width = outputs.shape[1]
        self.maybe_quantities = (
            kind is None and names is None and self.kind == "logits" and _unlike_logits(outputs)
        )
        if self.kind != "labels" and outputs.dtype.kind not in "fiub":
            raise IfonlyError(f"The model gives labels, not {self.kind}. Leave out `output`.")
        if self.kind == "labels" and self.width > 1:
            raise IfonlyError("The model gives several labels per window. Have it give one.")
        self.declared = own is not None or names is not None or self.kind != "labels"
        self._crossed = self.kind != "probabilities" and _are_crossed(reply, own)
        self._unnamed: list[int] = []  # columns whose label has not come up yet
        self._labels = list(own) if own is not None else self._find_labels(reply, names)
        self._renamed = names is not None
        self.classes = list(self._labels if names is None else names)
        if self.kind == "values" and names is not None:
            raise IfonlyError("The model gives quantities, so it has no classes. Leave them out.")
        if len(self.classes) != len(self._labels) or len(set(self.classes)) < len(self.classes):
            raise IfonlyError(
                f"The model has {len(self._labels)} classes, but classes names "
                f"{listing(self.classes)}. Give each one name, in the order of the outputs."
            )

    def _find_labels(self, reply: Reply, names: Sequence[Any] | None) -> list[Any]:
        if self.kind == "values":
            return []
        if self.kind == "labels":
            seen = np.unique(reply.outputs).tolist()
            for known in (names, range(len(names))) if names is not None else ():
                if set(seen) <= set(known):
                    return list(known)
            return seen
        labels: list[Any] = list(range(max(self.width, 2)))
        if reply.labels is None:
            return labels
        # Name each column after the label that comes with its highest values.
        seen, shares = np.unique(reply.labels).tolist(), self._probabilities(reply.outputs)
        usual = np.array([shares[reply.labels == label].mean(0) for label in seen])
        rows, columns = linear_sum_assignment(usual, maximize=True)
        named = {column: seen[row] for row, column in zip(rows, columns, strict=True)}
        self._unnamed = [column for column in labels if column not in named]
        return [named.get(c, f"output {c}" if c in seen else c) for c in labels]

    def find_cut(self, reply: Reply, stated: float) -> None:
        """As near to the `stated` one as the model's own labels allow."""
        if reply.labels is None or self.kind in ("labels", "values") or len(self._labels) != 2:
            return
        odds = logit(self._probabilities(reply.outputs)[:, 1].clip(1e-12, 1 - 1e-12))
        second = reply.labels == self._labels[1]
        low, high = odds[~second].max(initial=-np.inf), odds[second].min(initial=np.inf)
        self.cut = float(np.clip(stated, low, high)) if low <= high else 0.0

    def read(self, reply: Reply) -> Answers:
        outputs = reply.outputs
        if outputs.shape[1] != self.width:
            raise IfonlyError(
                f"The model gave {outputs.shape[1]} outputs per window, and {self.width} before. "
                "Have it give the same number every time."
            )
        values = outputs.astype(float) if outputs.dtype.kind in "fiub" else None
        if self.kind == "values":
            return Answers(values, None, None)
        if self.kind == "labels":
            return Answers(values, None, self._positions(outputs[:, 0]))
        probabilities = self._probabilities(outputs)
        if reply.labels is None:
            return Answers(values, probabilities, probabilities.argmax(1))
        for row in np.unique(reply.labels, return_index=True)[1] if self._unnamed else ():
            self._name_a_column(reply.labels[row : row + 1].tolist()[0], probabilities[row])
        return Answers(values, probabilities, self._positions(reply.labels))

    def _name_a_column(self, label: Any, probabilities: np.ndarray) -> None:
        named = [own for column, own in enumerate(self._labels) if column not in self._unnamed]
        if self._unnamed and label not in named:
            self._unnamed.remove(column := max(self._unnamed, key=probabilities.__getitem__))
            self._labels[column] = label
            self.classes[column] = self.classes[column] if self._renamed else label

    def _probabilities(self, outputs: np.ndarray) -> np.ndarray:
        values = (outputs[:, ::-1] if self._crossed else outputs).astype(float)
        if self.kind != "probabilities":
            values = expit(values) if self.width == 1 else softmax(values, axis=1)
        elif not _in_unit_range(values):
            raise IfonlyError(
                "The model's outputs looked like probabilities, but some lie outside 0 to 1. "
                "Say what they are: output='logits' or output='values'."
            )
        return np.clip(np.hstack([1 - values, values]) if self.width == 1 else values, 0, 1)

    def _positions(self, labels: np.ndarray) -> np.ndarray:
        distinct, inverse = np.unique(labels, return_inverse=True)
        for label in distinct.tolist():
            if label not in self._labels:  # a reference may well hold healthy windows only
                self._labels.append(label)
                self.classes.append(label)
        return np.array([self._labels.index(label) for label in distinct.tolist()])[inverse]

    def require_classes(self) -> None:
        """Before a class is chosen for the user: a regressor's numbers can pass for logits."""
        if self.maybe_quantities:
            raise IfonlyError(
                "The model's numbers could be quantities or logits. Give a target: a band such "
                "as '>=60' (ifonly.Band in Python), or a class."
            )


class DetectorMeaning(Meaning):
    """A score against its threshold. `own` are the detector's labels for normal and alarm."""

    def __init__(
        self, reply: Reply, threshold: float, own: list[Any], names: Sequence[Any] | None
    ) -> None:
        if (width := reply.outputs.shape[1]) > 1:
            raise IfonlyError(
                f"A threshold is for one score, and the model gives {width} numbers for a window. "
                "Leave it out, or give ifonly.Detector a function that makes one score of them."
            )
        super().__init__(reply, "anomaly scores", own, names or VERDICTS)
        self.threshold = threshold
        room = threshold - reply.outputs[:, 0].astype(float)
        room = room[np.isfinite(room) & (room > 0)]
        usual = float(np.median(room)) if len(room) else abs(threshold) or 1.0
        self._unit = usual / np.sinh(_USUAL_MARGIN)

    def read(self, reply: Reply) -> Answers:
        scores = reply.outputs.astype(float)
        room = np.nan_to_num(self.threshold - scores[:, 0], posinf=1e30)
        alarms = room < 0 if reply.labels is None else reply.labels == self._labels[1]
        distances = np.arcsinh(np.abs(room) / self._unit).clip(min=1e-9)
        return Answers(scores, None, alarms.astype(int), np.where(alarms, -distances, distances))


def _are_crossed(reply: Reply, own: list[Any] | None) -> bool:
    """Whether each of two scores stands in the other class's place, as in an ONNX SVC."""
    if reply.labels is None or reply.outputs.shape[1] != 2 or reply.outputs.dtype.kind != "f":
        return False
    (first, second), classes = reply.outputs.T, own or np.unique(reply.labels).tolist()
    mirrored = len(classes) == 2 and (first == -second).all()
    return bool(mirrored and np.mean((first > 0) == (reply.labels == classes[1])) > 0.5)


def _guess_kind(outputs: np.ndarray) -> str:
    if outputs.dtype.kind not in "fiub":
        return "labels"
    if outputs.shape[1] == 1 and outputs.dtype.kind != "f":
        return "labels" if len(np.unique(outputs)) <= _MOST_LABELS else "values"
    if _in_unit_range(outputs):
        return "probabilities"
    whole = outputs.shape[1] == 1 and (outputs == outputs.round()).all()
    return "labels" if whole and len(np.unique(outputs)) <= _MOST_LABELS else "logits"


def _unlike_logits(outputs: np.ndarray) -> bool:
    finite = outputs[np.isfinite(outputs)]
    return bool((finite >= 0).all() or np.abs(finite).max() > _LARGE_LOGIT)


def _in_unit_range(values: np.ndarray) -> bool:
    return bool(values.min() >= -_ROUNDING and values.max() <= 1 + _ROUNDING)
