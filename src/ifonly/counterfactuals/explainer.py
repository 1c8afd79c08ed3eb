"""The front door: a model and real windows in, explanations out."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from ifonly.counterfactuals import methods
from ifonly.counterfactuals.constraint_arrays import ConstraintArrays
from ifonly.counterfactuals.goals import Goal, read_aim, read_goal
from ifonly.counterfactuals.reference import Reference
from ifonly.counterfactuals.result import builder
from ifonly.counterfactuals.result.case import Case
from ifonly.counterfactuals.result.counterfactual import Counterfactual
from ifonly.counterfactuals.result.explanation import Explanation
from ifonly.counterfactuals.result.shaft import ShaftOptions
from ifonly.counterfactuals.search.aims import TURN, Aim
from ifonly.counterfactuals.search.problem import Problem
from ifonly.counterfactuals.search.repair import Repair
from ifonly.counterfactuals.target_region import BandRegion, ClassRegion, TargetRegion
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, check_count, listing
from ifonly.models.constraints import Constraints
from ifonly.models.model import Model
from ifonly.models.outputs import Answers
from ifonly.progress import Progress, silent
from ifonly.report.result import Provenance
from ifonly.storage.files import PathLike

_REMEMBERED_TARGETS = 8
_thread_pools = cache(ThreadpoolController)


class Explainer:
    """Finds the smallest believable change to a window that turns a model's verdict.

    Parameters
    ----------
    model
        A function of a batch of windows, a scikit-learn estimator or pipeline (on 3-D or
        flattened windows), a torch module, the path of an ONNX file, or a `Model`.
    reference
        Real windows of every class: `Windows`, or an array. They need no labels. Of very many,
        it learns from a sample that keeps rare verdicts.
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
        within regimes. By default those of a model from `ifonly.train`, or of the file's format.
    method
        The search: a name, or a method's options such as `Graft(donors=16)`.
    constraints
        `Constraints`, or the path of a TOML file of them.
    rpm
        The shaft's speed, or the channel that holds it. By default what the data tells.
    orders
        Events per revolution by name, such as `{"BPFI": 5.415}`. They name a vibration's lines.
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
        rpm: float | str | None = None,
        orders: Mapping[str, float] | str | None = None,
        random_state: int | None = 0,
        progress: Progress = silent,
    ) -> None:
        self.model = Model.of(
            model, layout=layout, classes=classes, output=output, settings=settings
        )
        self.windows = self.model.reference(reference, channels)
        self.layout, self.channels = self.model.layout, self.windows.channels
        self._shaft = ShaftOptions(rpm, orders, self.windows)
        self.reference = Reference(self.model, self.windows, progress)
        self._regions: dict[Goal, TargetRegion] = {}
        self._constrain(constraints)
        self._seed(random_state)
        self._prepare(method, progress)

    def __repr__(self) -> str:
        return f"Explainer({self.method_name}, {len(self.windows):,} reference windows)"

    @property
    def classes(self) -> list[Any]:
        """The model's labels."""
        return list(self.model.classes)

    def explain(
        self,
        x: Any,
        target: Any = None,
        *,
        aim: str | None = None,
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
            The class that the model should give, or a band for its numeric output: a `Band`, or
            text such as '>=60'. By default the healthy class, if the model or the class's name
            tells which that is, or else the model's second choice.
        aim
            "clear", the default, gives the smallest edit after which the window is an ordinary
            member of the target. "smallest" gives the one that only just turns the verdict.
        budget
            The most rows to send to the model: 3,000 unless the method needs more.
        confidence
            The least probability that the model must give the target, in place of what is usual
            for real windows.
        """
        aim = read_aim(aim)
        # Our matrices are small, and idle BLAS threads would spin against the model's own.
        with _thread_pools().limit(limits=1, user_api="blas"):
            window, original = self.model.window(x, self.reference.example)
            wanted = Aim(aim == "clear", confidence)
            problem, case = self._pose(window, original, target, budget, wanted, progress)
            found = builder.obstacle(problem, case)
            if found is None:
                remarker = self._search(problem, np.random.default_rng([self.random_state, 1]))
                found = builder.conclude(problem, case, remarker)
        asked: dict[str, Any] = {"target": str(case.goal), "aim": aim}
        asked |= {"budget": problem.budget, "confidence": confidence}
        sources = self.provenance(
            window.source if isinstance(x, Windows) else "an array",
            {"method": self.method_name, **self.method.options, **asked},
        )
        spent = problem.rows, problem.calls
        return Explanation(case, self.method_name, *spent, **found, aim=aim, provenance=sources)

    def assess(self, x: Any, edited: Any, target: Any = None) -> Counterfactual:
        """Score an edit of your own as it is: the model's verdict, its size and plausibility."""
        problem, case = self._pose(*self.model.window(x, self.reference.example), target)
        trials = problem.grade(problem.judge(self._values(edited).astype(case.original.dtype)))
        return builder.counterfactuals(problem, case, trials)[0]

    def allows(self, x: Any, edited: Any) -> bool:
        """Whether an edit of your own obeys the constraints exactly as it is."""
        raw = self._values(x)[0]
        repair = Repair(self.rules, raw, self.reference, self.model.as_given)
        return bool(repair.allows(self._values(edited).astype(raw.dtype))[0])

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

    def destination(self, target: Any = None) -> TargetRegion:
        """The goal that `target` names, with the real windows that reach it."""
        target = self.model.healthy if target is None else target
        if target is None:
            self.model.meaning.require_classes()
            choice = f"one of {listing(self.classes)}" if self.classes else "a band such as '>=60'"
            raise IfonlyError(f"Nothing tells which answer is healthy. Give a target: {choice}.")
        goal = read_goal(target, self.classes)
        if (region := self._regions.get(goal)) is None:
            if len(self._regions) >= _REMEMBERED_TARGETS:
                self._regions = {}
            kind = ClassRegion if goal.is_class else BandRegion
            region = self._regions[goal] = kind(self.model, self.reference, goal.target)
        return region

    def provenance(self, data: str, options: dict[str, Any]) -> Provenance:
        """The sources of an answer about `data`: this explainer's own, after `options`."""
        constraints = self.constraints.to_dict()
        if (predicate := self.constraints.predicate) is not None:
            constraints["predicate"] = getattr(predicate, "__name__", type(predicate).__name__)
        options = options | {
            "seed": self.random_state,
            "constraints": constraints or None,
            "settings": list(self.windows.settings) or None,
            "rpm": self._shaft.rpm,
            "orders": self._shaft.orders or None,
            "reference": self.windows.source or None,
        }
        given = {name: value for name, value in options.items() if value is not None}
        return Provenance(data, self.model.name, given)

    def _values(self, x: Any) -> np.ndarray:
        return self.model.window(x, self.reference.example)[0].values

    def _constrain(self, constraints: Constraints | PathLike | None) -> None:
        if isinstance(constraints, dict):
            raise IfonlyError("constraints is a dict. Pass ifonly.Constraints(**that_dict).")
        if not isinstance(constraints, Constraints):
            constraints = (
                Constraints() if constraints is None else Constraints.from_toml(constraints)
            )
        self.constraints, length = constraints, self.windows.length
        self.rules = ConstraintArrays(constraints, self.channels, length, self.reference.fixed)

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
        self,
        window: Windows,
        original: np.ndarray,
        target: Any,
        budget: int | None = None,
        aim: Aim = TURN,
        progress: Progress = silent,
    ) -> tuple[Problem, Case]:
        confidence = aim.confidence
        budget = self.method.budget if budget is None else budget
        check_count("The budget", budget, 1)
        shaft, answer = self._shaft.of(window), self.model(window.values)
        if target is None and self.model.healthy is None:
            target = self._second_choice(answer)
        region = self.destination(target)
        if confidence is not None and not region.has_confidence:
            raise IfonlyError(
                "confidence needs a class target and a model that gives probabilities. "
                "Leave it out."
            )
        if confidence is not None and not 0 < confidence < 1:
            raise IfonlyError(
                f"confidence is {confidence}. Give a probability below 1, such as 0.9."
            )
        shared = self.model, self.reference, self.rules, region
        problem = Problem(*shared, window.values[0], answer, aim, budget, progress)
        case = builder.describe(problem, window, original, self.layout, answer)
        return problem, replace(case, threshold=self.model.threshold, shaft=shaft)

    def _second_choice(self, answer: Answers) -> Any:
        self.model.meaning.require_classes()
        if answer.verdicts is None:
            return None
        others = [i for i in range(len(self.classes)) if i != answer.verdicts[0]]
        if answer.probabilities is not None:
            others = sorted(others, key=answer.probabilities[0].__getitem__)[-1:]
        if len(others) != 1:
            raise IfonlyError(f"Give a target: the model's classes are {listing(self.classes)}.")
        return self.classes[others[0]]
