"""The detector that `train` makes, and its file."""

from dataclasses import fields, is_dataclass
from typing import Any, get_type_hints

import msgspec
import numpy as np

from ifonly.data.windows import Windows
from ifonly.models.card import channels_read, without_ignored
from ifonly.models.detection.card import DetectorCard
from ifonly.models.detection.monitor import Monitor
from ifonly.models.detector import Detector
from ifonly.models.model_file import MODEL_FILE
from ifonly.models.signature import check_finite
from ifonly.storage.files import PathLike


class TrainedDetector(Detector):
    """A detector from `train`. `card` says what it learnt and how often it errs; print it."""

    def __init__(self, card: DetectorCard, monitor: Monitor) -> None:
        super().__init__(self._scores, card.threshold)
        self.card, self.monitor, self.signature = card, monitor, card.signature
        self._read = channels_read(card)

    def __repr__(self) -> str:
        return str(self.card)

    def save(self, path: PathLike) -> None:
        """Write one file, which `load_model` opens without running any code."""
        MODEL_FILE.write(path, _arrays(self.monitor), detector=self.card.to_json())

    def trimmed(self) -> "TrainedDetector":
        """The same detector, for windows that lack the channels that it ignores."""
        return TrainedDetector(without_ignored(self.card), self.monitor)

    def arrange(self, windows: Windows) -> Windows:
        """`windows` with this detector's channels in its order. Other kinds are refused."""
        return self.signature.arrange(windows)

    def _scores(self, windows: np.ndarray) -> np.ndarray:
        if len(self._read) < windows.shape[1]:
            windows = windows.take(self._read, axis=1)
        check_finite(windows)
        return self.monitor(windows)

    @classmethod
    def from_file(cls, arrays: dict[str, np.ndarray], card: str) -> "TrainedDetector":
        """Raises ValueError, or fails on an array, where the parts do not fit each other."""
        detector = cls(msgspec.json.decode(card, type=DetectorCard), _record(Monitor, arrays))
        monitor, length = detector.monitor, detector.card.length
        scales = monitor.scale, monitor.divisors, monitor.frame.scale
        with np.errstate(all="ignore"):
            is_sound = (
                len(set(detector.card.channels)) == len(detector.card.physical_units)
                and 1 <= monitor.spans.min() <= monitor.spans[-1] == monitor.spans.max() <= length
                and all(0 < part.min() <= part.max() < np.inf for part in scales)
                and np.isfinite(monitor(np.zeros((1, len(detector._read), length)))).all()
            )
        if not is_sound:
            raise ValueError("its parts do not fit each other")
        return detector


def _arrays(record: Any, prefix: str = "") -> dict[str, np.ndarray]:
    """The arrays of nested dataclasses, under dotted names."""
    arrays: dict[str, np.ndarray] = {}
    for part in fields(record):
        value, name = getattr(record, part.name), prefix + part.name
        arrays |= _arrays(value, f"{name}.") if is_dataclass(value) else {name: value}
    return arrays


def _record(kind: Any, arrays: dict[str, np.ndarray], prefix: str = "") -> Any:
    parts = {}
    for name, of in get_type_hints(kind).items():
        if is_dataclass(of):
            parts[name] = _record(of, arrays, f"{prefix}{name}.")
        elif prefix + name in arrays:
            parts[name] = arrays[prefix + name]
    return kind(**parts)
