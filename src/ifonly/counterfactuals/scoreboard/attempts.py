"""One attempt at one case, by a built-in method or by a function from outside."""

import inspect
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ifonly.counterfactuals.explainer import Explainer
from ifonly.counterfactuals.result.case import Case
from ifonly.counterfactuals.result.counterfactual import FAULTS, Counterfactual
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, cause
from ifonly.models.inputs import from_layout

_ROUNDING = 1e-4  # in standard deviations: what scaling a window there and back may leave


@dataclass(frozen=True)
class Attempt:
    """What a method returned for a case. It failed if there is a `failure`, which says why."""

    edit: Counterfactual | None
    valid: bool
    failure: str | None
    rows: int | None  # None where the method asks the model by a way of its own
    seconds: float

    @property
    def answer(self) -> Counterfactual | None:
        """The edit, unless it failed."""
        return None if self.failure else self.edit


def built_in(explainer: Explainer, window: Windows, case: Case, seed: int, **asked: Any) -> Attempt:
    """Search with the explainer's own method."""
    explainer, start = explainer.replace(random_state=seed), time.perf_counter()
    result = explainer.explain(window, case.target, **asked)
    seconds = time.perf_counter() - start
    return Attempt(result.best, result.found, result.reason, result.rows, seconds)


@dataclass
class Outside:
    """Holds a function to what the gate asks of built-in methods, but never repairs its answer."""

    function: Callable[..., Any]
    explainer: Explainer
    budget: int | None
    confidence: float | None

    def __post_init__(self) -> None:
        signature = inspect.signature(self.function)
        self._wanted = [name for name in ("predict", "seed") if name in signature.parameters]
        try:
            signature.bind("x", "target", **dict.fromkeys(self._wanted))
        except TypeError as error:
            raise IfonlyError(
                f"An outside method takes (x, target), and may also take predict and seed; this "
                f"one takes {signature}."
            ) from error

    def __call__(self, window: Windows, case: Case, seed: int) -> Attempt:
        model, edit, valid = self.explainer.model, None, False
        offered, before = {"predict": self._predict, "seed": seed}, model.rows
        start, failure = time.perf_counter(), "It returned no answer."
        try:
            keywords = {name: offered[name] for name in self._wanted}
            edited = self.function(case.original.copy(), case.target, **keywords)
        except Exception as error:
            edited, failure = None, f"It raised {cause(error)}"
        seconds = time.perf_counter() - start
        rows = model.rows - before if "predict" in self._wanted else None
        if edited is None:
            return Attempt(None, False, failure, rows, seconds)
        try:
            edited = _without_rounding(case, edited)
            edit = self.explainer.assess(window, edited, case.target)
        except (TypeError, ValueError) as error:
            return Attempt(None, False, f"Its answer is unusable. {error}", rows, seconds)
        scores = edit.scores
        fault: str | None
        if not scores.valid or (scores.confidence or 0) < (self.confidence or 0):
            fault = "The model's answer for its edit does not reach the goal."
        elif not self.explainer.allows(window, edited):
            fault = "Its edit breaks the constraints."
        elif (rows or 0) > (self.budget or np.inf):
            fault = f"It sent the model more than the budget of {self.budget:,} rows."
        else:
            valid = True
            fault = scores.fault and f"Its edit is implausible: {FAULTS[scores.fault]}."
        return Attempt(edit, valid, fault, rows, seconds)

    def _predict(self, windows: np.ndarray) -> np.ndarray:
        model = self.explainer.model
        answers = model(from_layout(np.asarray(windows), model.layout))
        if answers.probabilities is not None:
            return answers.probabilities
        if answers.verdicts is not None:
            return np.eye(len(model.classes))[answers.verdicts]
        return np.asarray(answers.values)


def _without_rounding(case: Case, edited: Any) -> np.ndarray:
    edited = np.asarray(edited, float)
    if edited.shape not in (case.original.shape, (1, *case.original.shape)):
        raise IfonlyError(f"It has shape {edited.shape}, and the window {case.original.shape}.")
    tolerance = case.as_given(np.broadcast_to(_ROUNDING * case.scales[:, None], case.window.shape))
    edited = edited.reshape(case.original.shape)
    return np.where(np.abs(edited - case.original) <= tolerance, case.original, edited)
