"""The front door: a model and real windows in, explanations out."""

import copy
import numbers
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from ifonly.counterfactuals import methods
from ifonly.counterfactuals.constraints import Constraints
from ifonly.counterfactuals.destination import Destination
from ifonly.counterfactuals.goals import Band
from ifonly.counterfactuals.reference import Reference, window_name
from ifonly.counterfactuals.result.case import Case
from ifonly.counterfactuals.result.explanation import Counterfactual, Explanation
from ifonly.counterfactuals.rules import Rules
from ifonly.counterfactuals.search import outcome
from ifonly.counterfactuals.search.problem import Problem
from ifonly.counterfactuals.search.repair import Repair
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, check_count, listing
from ifonly.models.black_box import BlackBox
from ifonly.models.inputs import as_reference, as_window
from ifonly.models.outputs import Answers
from ifonly.progress import Progress, silent
from ifonly.storage.files import PathLike

_REMEMBERED_TARGETS = 8
_thread_pools = cache(ThreadpoolController)


class Explainer:
    """Finds the smallest believable change to a window that turns a model's verdict.

    Parameters
    ----------
    model
        A function of a batch of windows, a scikit-learn estimator or pipeline (on 3-D or
        flattened windows), a torch module, or the path of an ONNX file.
    reference
        Real windows of every class: `Windows`, or an array. They need no labels.
    layout
        "channels_first" or "channels_last": the axis order of the model's input and of arrays.
        Required with a 3-D array; with `Windows` it is channels first unless given, and
        "time_only" gives the model one channel as (n, time).
    channels
        Names for an array's channels, or the channels of `Windows` that the model takes.
    classes
        Names for the model's classes, in the order of its outputs.
    output
        "probabilities", "logits", "labels" or "values". By default it is read off the model's
        answers on the reference.
    settings
        Channels that set the operating regime. They stay frozen, and windows are compared
        within regimes. A model from `ifonly.train` brings its own.
    method
        The search: a name, or a method's options such as `Graft(donors=16)`.
    constraints
        `Constraints`, or the path of a TOML file of them.
    random_state
        The same seed gives the same explanation, whatever was explained before.
    progress
        Called with a stage, the steps done and the steps in all.
    """

    def __init__(
        self,
        model: Any,
        reference: Any,
        *,
        layout: str | None = None,
        channels: Sequence[str] | None = None,
        classes: Sequence[Any] | None = None,
        output: str | None = None,
        settings: Sequence[str] | None = None,
        method: Any = "graft",
        constraints: Constraints | PathLike | None = None,
        random_state: int | None = 0,
        progress: Progress = silent,
    ) -> None:
        given = as_reference(reference, layout, channels, model)
        self.model, self.windows = model, given.windows
        self.layout, self.channels = given.layout, given.windows.channels
        progress("Learning what is normal", 0, 1)
        self.reference = Reference(given.windows, given.settings if settings is None else settings)
        self._constrain(constraints)
        self.box = BlackBox(
            model,
            given.windows.values,
            layout=given.layout,
            classes=classes,
            output=output,
            progress=progress,
        )
        self._destinations: dict[Any, Destination] = {}
        self._seed(random_state)
        self._prepare(method, progress)

    def __repr__(self) -> str:
        return f"Explainer({self.method_name}, {len(self.reference.standard):,} reference windows)"

    @property
    def classes(self) -> list[Any]:
        """The model's labels."""
        return list(self.box.classes)

    def explain(
        self,
        x: Any,
        target: Any = None,
        *,
        budget: int | None = None,
        confidence: float | None = None,
        progress: Progress = silent,
    ) -> Explanation:
        """Explain one window.

        Parameters
        ----------
        x
            `Windows` of one, or an array laid out like one window of the reference.
        target
            The class that the model should give, or a `Band` for its numeric output. By default
            the model's second choice.
        budget
            The most rows to send to the model: 3,000 unless the method needs more.
        confidence
            The least probability that the model must give the target. Without it, the answer is
            the smallest edit that safely turns the verdict.
        """
        # Our matrices are small, and idle BLAS threads would spin against the model's own.
        with _thread_pools().limit(limits=1, user_api="blas"):
            problem, case = self._pose(x, target, budget, confidence, progress)
            if result := outcome.obstacle(problem, case, self.method_name):
                return result
            remarker = self._search.search(problem, np.random.default_rng([self.random_state, 1]))
            return outcome.conclude(problem, case, self.method_name, remarker)

    def assess(self, x: Any, edited: Any, target: Any = None) -> Counterfactual:
        """Score an edit of your own as it is: the model's verdict, its size and plausibility."""
        problem, case = self._pose(x, target, None, None, silent)
        windows = as_window(edited, self.reference.example, self.layout)[0].values
        trials = problem.grade(problem.judge(windows.astype(case.original.dtype)))
        return outcome.counterfactuals(problem, case, trials)[0]

    def allows(self, x: Any, edited: Any) -> bool:
        """Whether an edit of your own obeys the constraints exactly as it is."""
        raw, window = (
            as_window(part, self.reference.example, self.layout)[0].values for part in (x, edited)
        )
        repair = Repair(self.rules, raw[0], self.reference, self.box.as_given)
        return bool(repair.allows(window.astype(raw.dtype))[0])

    def replace(
        self,
        *,
        method: Any = None,
        constraints: Constraints | PathLike | None = None,
        random_state: int | None = None,
        progress: Progress = silent,
    ) -> "Explainer":
        """A copy with other options that shares this one's set-up. A new seed reseeds searches."""
        other = copy.copy(self)
        if constraints is not None:
            other._constrain(constraints)
        if random_state is not None:
            other._seed(random_state)
        if method is not None:
            other._prepare(method, progress)
        return other

    def destination(self, target: Any) -> Destination:
        """The goal that `target` names, with the real windows that reach it."""
        if not isinstance(target, Band | str | numbers.Real | np.generic):
            raise IfonlyError(f"The target is one class or a Band, not {target!r}.")
        if target not in self._destinations:
            if len(self._destinations) >= _REMEMBERED_TARGETS:
                self._destinations = {}
            self._destinations[target] = Destination(self.box, self.reference, target)
        return self._destinations[target]

    def _constrain(self, constraints: Constraints | PathLike | None) -> None:
        if isinstance(constraints, dict):
            raise IfonlyError("constraints is a dict. Pass ifonly.Constraints(**that_dict).")
        if not isinstance(constraints, Constraints):
            constraints = (
                Constraints() if constraints is None else Constraints.from_toml(constraints)
            )
        length = self.reference.standard.shape[2]
        self.constraints = constraints
        self.rules = Rules(constraints, self.channels, length, self.reference.fixed)

    def _seed(self, random_state: int | None) -> None:
        if random_state is None:
            random_state = int(np.random.default_rng().integers(2**32))
        check_count("The seed", random_state, 0)
        self.random_state: int = int(random_state)

    def _prepare(self, method: Any, progress: Progress) -> None:
        self.method_name, self.method = methods.choose(method)
        rng = np.random.default_rng([self.random_state, 0])
        self._search = self.method.prepare(self.reference, rng, progress)

    def _pose(
        self, x: Any, target: Any, budget: int | None, confidence: float | None, report: Progress
    ) -> tuple[Problem, Case]:
        budget = self.method.budget if budget is None else budget
        check_count("The budget", budget, 1)
        window, original = as_window(x, self.reference.example, self.layout)
        raw, answer = window.values[0], self.box(window.values)
        destination = self.destination(self._second_choice(answer) if target is None else target)
        goal = destination.goal
        if confidence is not None and not goal.has_confidence:
            raise IfonlyError(
                "confidence needs a class target and a model that gives probabilities. "
                "Leave it out."
            )
        if confidence is not None and not 0 < confidence < 1:
            raise IfonlyError(
                f"confidence is {confidence}. Give a probability below 1, such as 0.9."
            )
        problem = Problem(
            self.box,
            self.reference,
            self.rules,
            destination,
            raw,
            answer,
            confidence,
            budget,
            report,
        )
        times, time_name, time_unit = _time_axis(window)
        unit = None if window.unit_ids is None else window.unit_ids[0]
        sure = None
        if goal.has_confidence and answer.probabilities is not None and answer.verdicts is not None:
            sure = float(answer.probabilities[0, answer.verdicts[0]])
        normal = destination.normal
        return problem, Case(
            name=window_name(window, unit, None if window.times is None else window.times[0, -1]),
            original=original,
            layout=self.layout,
            channels=self.channels,
            physical_units=window.physical_units,
            times=times,
            time_name=time_name,
            time_unit=time_unit,
            scales=problem.scale.mean(1),
            normal=None if normal is None else problem.centre + problem.scale * normal,
            target=goal.target,
            verdict=goal.verdicts(answer)[0],
            confidence=sure,
            strangeness=float(self.reference.plausibility.rank(problem.window[None])[0][0]),
        )

    def _second_choice(self, answer: Answers) -> Any:
        self.box.meaning.require_classes()
        assert answer.verdicts is not None
        others = [i for i in range(len(self.classes)) if i != answer.verdicts[0]]
        if answer.probabilities is not None:
            others = sorted(others, key=answer.probabilities[0].__getitem__)[-1:]
        if len(others) != 1:
            raise IfonlyError(f"Give a target: the model's classes are {listing(self.classes)}.")
        return self.classes[others[0]]


def _time_axis(window: Windows) -> tuple[np.ndarray, str, str]:
    """One window's times, with their name and unit. Without times, it counts from its start."""
    if window.times is not None:
        return window.times[0].copy(), window.time_name, window.time_unit
    steps = np.arange(window.values.shape[2])
    if window.sample_rate:
        return steps / window.sample_rate, "time", window.time_unit
    return steps, "step", ""
