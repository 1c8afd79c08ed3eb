"""A study under review, with its model at hand if there is one."""

import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ifonly.counterfactuals.constraints import Constraints
from ifonly.counterfactuals.explainer import Explainer
from ifonly.counterfactuals.result.explanation import Counterfactual, Explanation
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError
from ifonly.fleet import database, packing
from ifonly.fleet.plan import Plan, stored_model, stored_reference
from ifonly.fleet.study import Study
from ifonly.progress import Progress, silent
from ifonly.review import answers, limits
from ifonly.review.answers import Answer, Impossible
from ifonly.storage.files import PathLike, write_text


class Desk:
    """Takes answers, and gives each case's explanation under the constraints that they make."""

    def __init__(self, path: PathLike) -> None:
        self.study = Study.open(path)
        self.path = self.study.path
        with database.reading(self.path) as db:
            plan = Plan.read(db)
        if plan is None:
            raise IfonlyError(f"{path} was stopped before it had any case. Run the fleet again.")
        self.plan = plan
        self.explainer: Explainer | None = None
        self.asking = threading.Lock()  # a model need not be safe for threads
        self._folder = tempfile.TemporaryDirectory()  # for an ONNX model, which is known by path

    def attach(self, model: Any = None, predicate: Any = None, progress: Progress = silent) -> None:
        """Take the run's model or explainer, by default the model in the study if it has one."""
        explainer = model
        if not isinstance(model, Explainer):
            with database.reading(self.path) as db:
                if model is None:
                    model = stored_model(db, Path(self._folder.name))
                if model is None:
                    return
                reference = stored_reference(db)
            if self.plan.explainer["predicate"] and predicate is None:
                raise IfonlyError(
                    "The study's constraints have a predicate, which it cannot store. Give their "
                    "file with --constraints and --trust, or in Python give the Explainer."
                )
            explainer = self.plan.rebuild(model, reference, predicate, progress)
        plan = self.plan
        now = Plan.of(explainer, plan.search, plan.data, plan.cutting)
        now.explainer["method options"] = plan.explainer["method options"]  # see `rebuild`
        if differences := plan.differences(now):
            raise IfonlyError(
                f"{self.path.name} was not made this way: {'; '.join(differences)}. "
                "Give the model that the fleet was explained with."
            )
        self.explainer = explainer

    def give(self, case: int, revision: int, answer: Answer) -> int:
        return answers.give(self.path, self.plan, case, revision, answer)

    def limits(self) -> list[Impossible]:
        with database.reading(self.path) as db:
            return [entry.answer for entry in answers.of_kind(db, "impossible")]

    def constraints(self, given: Sequence[Impossible] | None = None) -> Constraints:
        """Those of the run with those of the experts, but for a predicate."""
        base = Constraints(**self.plan.explainer["constraints"])
        return limits.tightened(base, self.limits() if given is None else given)

    def export_constraints(self, path: PathLike) -> None:
        lost = "# Add the run's predicate, which a study cannot store.\n"
        write_text(
            path, lost * bool(self.plan.explainer["predicate"]) + self.constraints().to_toml()
        )

    def window(self, case: int) -> Windows:
        with database.reading(self.path) as db:
            answers.case_row(db, case)
            row = db.execute("SELECT window FROM records WHERE id = ?", [case]).fetchone()
        return packing.unpack_windows(row[0])

    def explanation(self, case: int) -> tuple[Explanation | None, bool]:
        """One in which no edit breaks a constraint, and whether it differs from the run's."""
        given = self.limits()
        key = b",".join(sorted(set(map(msgspec.json.encode, given)))).decode()
        with database.reading(self.path) as db:
            answers.case_row(db, case)
            first, revised = db.execute(
                "SELECT explanation, (SELECT explanation FROM revised WHERE case_id = ?1 AND "
                "constraints = ?2) FROM records WHERE id = ?1",
                [case, key],
            ).fetchone()
        if first is None:
            return None, False
        result = packing.unpack_explanation(revised or first)
        if revised or limits.obeys(result, given):
            return result, bool(revised)
        if self.explainer is None:
            return limits.without_broken(result, given), True
        constraints = replace(
            self.constraints(given), predicate=self.explainer.constraints.predicate
        )
        with self.asking:
            explainer = self.explainer.replace(constraints=constraints)
            result = explainer.explain(self.window(case), **self.plan.keywords)
        with database.writing(self.path) as db:
            row = case, key, packing.pack_explanation(result)
            db.execute("REPLACE INTO revised VALUES (?, ?, ?)", row)
        return result, True

    def assess(self, case: int, channels: Mapping[int, Sequence[float]]) -> Counterfactual:
        """The model's verdict on a case with some channels, by position, replaced."""
        if self.explainer is None:
            raise IfonlyError("Trying an edit needs the model. Start the review with --model.")
        window = self.window(case)
        values = window.values.astype(float)
        for channel, readings in channels.items():
            if channel not in range(values.shape[1]) or len(readings) != values.shape[2]:
                raise IfonlyError("The edit does not fit this case's window. Reload the page.")
            values[0, channel] = readings
        if np.abs(values).max() > np.finfo(np.float32).max ** 0.5:
            raise IfonlyError("The edit is too large to judge. Make it smaller.")
        with self.asking:
            return self.explainer.assess(window, replace(window, values=values), self.plan.target)
