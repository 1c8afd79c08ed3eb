"""What a worker holds, and what it sends back for one case."""

import copy
import io
import threading
from dataclasses import dataclass, field, replace
from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import cloudpickle
import numpy as np
from threadpoolctl import ThreadpoolController

from ifonly.counterfactuals.explainer import Explainer
from ifonly.counterfactuals.result.explanation import Explanation
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError
from ifonly.fleet.remedies import phrase, remedy
from ifonly.fleet.store import blobs
from ifonly.progress import Progress

if TYPE_CHECKING:
    from ifonly.causes.explainer import CauseExplainer

_ONE_AT_A_TIME = threading.Lock()  # a model need not be safe for threads, and it counts its calls
_EDIT_COLUMNS = attrgetter(
    "channel", "start", "stop", "kind", "measure", "before", "after", "share"
)
_thread_pools = cache(ThreadpoolController)
_received: dict[str, "Job"] = {}


@dataclass(frozen=True)
class FinishedCase:
    """One finished case, as the columns of the study that it fills."""

    status: str
    sentence: str
    verdict: Any = None
    remedy: str = ""
    confidence: float | None = None
    changed: float | None = None
    distance: float | None = None
    strangeness: float | None = None
    fault: str | None = None
    explanation: bytes | None = None
    edits: list[tuple[Any, ...]] = field(default_factory=list)
    clears: bool = False
    cause: str | None = None
    cause_channel: str | None = None
    diagnosis: bytes | None = None

    @classmethod
    def of(cls, result: Explanation) -> "FinishedCase":
        case, scores, spot = result.case, result.scores, result.blind_spot
        best = result.best
        edits = [(*_EDIT_COLUMNS(edit), phrase(best, edit)) for edit in best.edits] if best else []
        blind = spot is not None and not result.found and result.smallest is None
        return cls(
            status="blind spot" if blind else result.status,
            sentence=spot.sentence if spot and blind else result.sentence,
            verdict=case.goal.plain(case.verdict),
            remedy=remedy(best) if best else "",
            confidence=case.confidence,
            changed=scores.changed if scores else None,
            distance=scores.distance if scores else None,
            strangeness=scores.strangeness if scores else None,
            fault=spot.scores.fault if spot else None,
            explanation=blobs.pack_explanation(result),
            edits=edits,
            clears=bool(best and result.clearance and result.clearance.clears),
        )


@dataclass(frozen=True)
class Job:
    """An explainer, and what to ask of it for every case."""

    explainer: Explainer
    keywords: dict[str, Any]
    data_name: str
    causes: "CauseExplainer | str | None" = None  # for a detector; or why there can be none

    @classmethod
    def of(
        cls, explainer: Explainer, keywords: dict[str, Any], data_name: str, progress: Progress
    ) -> "Job":
        causes: Any = None
        if explainer.model.threshold is not None:
            from ifonly.causes.explainer import CauseExplainer  # slow to import

            try:
                causes = CauseExplainer(
                    explainer.model,
                    explainer.windows,
                    constraints=explainer.constraints,
                    progress=progress,
                )
            except IfonlyError as error:
                causes = str(error)
        return cls(explainer, keywords, data_name, causes)

    def __call__(self, window: bytes) -> FinishedCase:
        """Never raises for a case's own failure. One thread gives the same sums everywhere."""
        try:
            with _ONE_AT_A_TIME, _thread_pools().limit(limits=1):
                x = blobs.unpack_windows(window).replace(source=self.data_name)
                result = self.explainer.explain(x, **self.keywords)
                return self._diagnosed(FinishedCase.of(result), x)
        except Exception as error:
            kind = "" if isinstance(error, IfonlyError) else f"{type(error).__name__}: "
            return FinishedCase("failed", kind + " ".join(str(error).split()))

    def _diagnosed(self, finished: FinishedCase, x: Windows) -> FinishedCase:
        if self.causes is None or finished.status == "already":
            return finished
        if isinstance(self.causes, str):
            words = f"{finished.sentence} No cause was looked for. {self.causes}"
            return replace(finished, sentence=words)
        found = self.causes.explain(x, record=x.earlier or x)  # a worker has no other record
        finished = replace(finished, diagnosis=blobs.compress(found.to_json().encode()))
        # Where the cause's removal clears the alarm, a search that fell short adds only doubt.
        edit = "" if found.cleared and not finished.clears else finished.sentence
        finished = replace(finished, sentence=f"{found.sentence} {edit}".rstrip())
        if not found.causes:
            return finished
        first = found.causes[0]
        return replace(finished, cause=first.summary, cause_channel=first.channel)

    def pickled(self) -> bytes:
        """For `receive`. Workers search the standardised reference, and need no raw one."""
        raw = [self.explainer.windows, self.explainer.reference.windows]
        raw += [] if isinstance(self.causes, str | None) else [self.causes.windows]

        class Pickler(cloudpickle.Pickler):
            def reducer_override(self, part: Any) -> Any:
                if any(part is windows for windows in raw):
                    return copy.copy, (part.replace(values=np.empty((len(part), 0, part.length))),)
                return super().reducer_override(part)

        try:
            Pickler(file := io.BytesIO()).dump(self)
            return file.getvalue()
        except Exception as error:
            raise IfonlyError(
                f"The model cannot be sent to workers ({error}). Use one job, or have the model "
                "open its locks, files and connections when it is first called."
            ) from error


def receive(name: str, job: Job | bytes) -> None:
    """In a worker, once: keep the job for the cases to come."""
    _received[name] = job if isinstance(job, Job) else cloudpickle.loads(job)


def forget(name: str) -> None:
    _received.pop(name, None)


def work(name: str, window: bytes) -> FinishedCase:
    """In a worker: explain one case of a job that it has received."""
    return _received[name](window)
