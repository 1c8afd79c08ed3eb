"""Any model as one thing: a batch of windows in, answers out, every row counted."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ifonly.errors import match_name
from ifonly.models.adapters import Estimator, Reply, adapt, blaming_the_model
from ifonly.models.inputs import LAYOUTS as LAYOUTS
from ifonly.models.inputs import from_layout as from_layout
from ifonly.models.inputs import to_layout as to_layout
from ifonly.models.outputs import OUTPUTS, Answers, Meaning, check_repeatable, checked
from ifonly.progress import Progress, silent

_SAMPLES_PER_CALL = 2**21  # keeps a network's activations within a few gigabytes
_ROWS_PER_CALL = 4096
_ROWS_ASKED_TWICE = 48


class BlackBox:
    """Alone knows the model's axis order, dtype, labels and logits.

    Building it asks the model about all of `reference`, (n, channels, time); `on_reference` keeps
    the answers. `layout` is the order that the model takes, or "time_only" for (n, time).
    """

    def __init__(
        self,
        model: Any,
        reference: np.ndarray,
        *,
        layout: str = "channels_first",
        dtype: DTypeLike | None = None,
        classes: Sequence[Any] | None = None,
        output: str | None = None,
        progress: Progress = silent,
    ) -> None:
        self.layout, self.dtype = layout, np.dtype(reference.dtype if dtype is None else dtype)
        self.rows = self.calls = 0
        self._adapter = adapt(model)
        spread = np.unique(np.linspace(0, len(reference) - 1, 512).astype(int))
        if isinstance(self._adapter, Estimator):
            sample = self.as_given(reference[spread])
            with blaming_the_model(sample):
                self._adapter.settle(sample)
        reply = self._ask(
            reference, lambda done: progress("Asking the model", done, len(reference))
        )
        kind = OUTPUTS[match_name(output, OUTPUTS, "output")] if output else self._adapter.output
        names = None if classes is None else np.asarray(classes, object).tolist()
        self.meaning = Meaning(reply, kind, self._adapter.classes, names)
        self.on_reference = self.meaning.read(reply)
        again = spread[:: -(-len(spread) // _ROWS_ASKED_TWICE)][::-1][:-1]
        if len(again):
            check_repeatable(reply.outputs, again, self._ask(reference[again]).outputs)

    @property
    def classes(self) -> list[Any]:
        """The user's own labels. A model that gives bare labels may add to them."""
        return self.meaning.classes

    def __call__(self, windows: np.ndarray) -> Answers:
        """Answers for windows of shape (n, channels, time)."""
        return self.meaning.read(self._ask(windows))

    def as_given(self, windows: np.ndarray) -> np.ndarray:
        """A copy of (..., channels, time) in the axis order and dtype that the model takes."""
        return np.array(to_layout(windows, self.layout), self.dtype, order="C")

    def _ask(self, windows: np.ndarray, report: Callable[[int], None] | None = None) -> Reply:
        size = int(np.clip(_SAMPLES_PER_CALL // windows[0].size, 1, _ROWS_PER_CALL))
        replies = []
        for start in range(0, len(windows), size):
            batch = self.as_given(windows[start : start + size])
            self.rows, self.calls = self.rows + len(batch), self.calls + 1
            with blaming_the_model(batch):
                outputs, labels = self._adapter(batch)
                outputs = np.array(outputs)
            replies.append(Reply(checked(outputs, len(batch)), labels))
            if report:
                report(start + len(batch))
        labels = None if replies[0].labels is None else np.concatenate([r.labels for r in replies])
        return Reply(np.concatenate([reply.outputs for reply in replies]), labels)
