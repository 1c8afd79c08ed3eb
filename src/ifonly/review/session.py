"""A study under review, with its model at hand if there is one."""

import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ifonly.counterfactuals.explainer import Explainer
from ifonly.counterfactuals.result.counterfactual import Counterfactual
from ifonly.data.io.export import write_table
from ifonly.errors import IfonlyError
from ifonly.fleet.manifest import Manifest
from ifonly.fleet.store.reviews import ReviewStore
from ifonly.fleet.study import Study
from ifonly.models.constraints import Constraints
from ifonly.progress import Progress, silent
from ifonly.review import answers
from ifonly.review.answers import Answer, Impossible, Note
from ifonly.review.constraints import tightened
from ifonly.storage.files import PathLike, write_text

UNJUDGED = {
    "pending": "This case is not explained yet. Wait for the run, or start it again.",
    "failed": "This case could not be explained. The next run tries it again.",
    "withdrawn": "Corrected readings have taken away this case's alarms.",
}


class StaleError(IfonlyError):
    """The case has changed since the page that answers it was drawn."""


def readings_mark(digest: int) -> str:
    """A window's digest as text that no spreadsheet takes for a number."""
    return f"w{digest % 2**64:016x}"


class ReviewSession:
    """Takes answers, and lends the model to whatever must ask it."""

    def __init__(self, study: Study | PathLike) -> None:
        self.study = study if isinstance(study, Study) else Study.open(study)
        self.store = ReviewStore(self.study.path)
        if (manifest := self.store.manifest()) is None:
            raise IfonlyError(
                f"{self.study.path} was stopped before it had any case. Run the fleet again."
            )
        self.manifest = manifest
        self.explainer: Explainer | None = None
        self._lock = threading.Lock()  # a model need not be safe for threads
        self._folder = tempfile.TemporaryDirectory()  # for an ONNX model, which is known by path

    def attach(
        self, model: Any = None, constraints: Constraints | None = None, progress: Progress = silent
    ) -> None:
        """Take the run's model or explainer, by default the model in the study if it has one."""
        if constraints is not None and not self.manifest.explainer["predicate"]:
            raise IfonlyError("The study holds all its constraints. Leave out --constraints.")
        if model is None:
            model = self.store.model(Path(self._folder.name))
        if model is not None:
            reference = self.store.reference()
            self.explainer = self.manifest.explainer_for(model, reference, constraints, progress)

    @contextmanager
    def asking(self, purpose: str) -> Iterator[Explainer]:
        """The explainer, for one thread at a time. It follows a model that takes the study over."""
        with self._lock:
            now, old = self.store.manifest() or self.manifest, self.explainer
            if _judge(now) != _judge(self.manifest):
                self.manifest, self.explainer = now, None
                self.attach(None, old.constraints if old and old.constraints.predicate else None)
            if self.explainer is None:
                raise IfonlyError(f"{purpose} needs the model. Start the review with --model.")
            yield self.explainer

    def give(self, case: int, revision: int, answer: Answer) -> int:
        """Store an answer and return its number, unless the case has changed since `revision`."""
        with self.store.transaction() as store:
            row = _unchanged(store, case, revision)
            if row["status"] in UNJUDGED and not isinstance(answer, Note):
                raise IfonlyError(UNJUDGED[row["status"]])
            answer = answers.checked(answer, self.manifest, row["verdict"])
            return store.add_answer(case, msgspec.json.encode(answer).decode())

    def undo(self, case: int, revision: int, answer: int, undone: bool = True) -> None:
        """Withdraw an answer, so that an earlier verdict stands again; or bring it back."""
        with self.store.transaction() as store:
            _unchanged(store, case, revision)
            if not store.set_undone(case, answer, undone):
                raise StaleError(f"That answer {'is undone' if undone else 'stands'} already.")

    def limits(self) -> list[Impossible]:
        """The experts' constraints that are in force."""
        return [answers.decode(row["record"]) for row in self.store.answers(kind="impossible")]

    def export_constraints(self, path: PathLike) -> None:
        """Write the run's constraints and the experts' as TOML."""
        text = tightened(self.manifest.constraints, self.limits()).to_toml()
        if self.manifest.explainer["predicate"]:
            text = f"# Add the run's predicate, which a study cannot store.\n{text}"
        write_text(path, text)

    def export_labels(self, path: PathLike) -> None:
        """Write a row for each window on which a verdict stands, with the label that it gives."""
        table = self.store.labels()
        table["readings"] = table.pop("digest").map(readings_mark)
        write_table(table.drop(columns="shown"), path)

    def assess(self, case: int, channels: Mapping[int, Sequence[float]]) -> Counterfactual:
        """The model's verdict on a case with some channels, by position, replaced."""
        window = self.store.window(case)
        values = window.values.astype(float)
        for channel, readings in channels.items():
            if channel not in range(len(window.channels)) or len(readings) != window.length:
                raise IfonlyError("The edit does not fit this case's window. Reload the page.")
            values[0, channel] = readings
        if np.abs(values).max() > np.finfo(np.float32).max ** 0.5:
            raise IfonlyError("The edit is too large to judge. Make it smaller.")
        with self.asking("Trying an edit") as explainer:
            target = self.manifest.goal.target
            return explainer.assess(window, window.replace(values=values), target)


def _judge(manifest: Manifest) -> tuple[int, str]:
    return manifest.shape.generation, manifest.reference


def _unchanged(store: ReviewStore, case: int, revision: int) -> Any:
    row = store.case(case)
    if row["revision"] != revision:
        raise StaleError(
            "This case has changed or was answered elsewhere, so nothing was saved. "
            "Look at it, then try again."
        )
    return row
