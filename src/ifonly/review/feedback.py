"""Experts' verdicts as labels, and a model that is trained again with them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, listing
from ifonly.fleet.study import Study
from ifonly.models.supervised import Course
from ifonly.models.targets import plain
from ifonly.models.trained import TrainedModel
from ifonly.report.blocks import Section, Table, Text
from ifonly.report.result import Provenance, Result
from ifonly.review.verdicts import Verdicts
from ifonly.storage.files import PathLike
from ifonly.storage.records import public_fields
from ifonly.text import counted


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Retraining(Result):
    """A model trained with a study's verdicts, beside one trained without them.

    Attributes
    ----------
    model
        Trained on all the data and every verdict, once the scores were taken.
    before, after
        Scores on the same held-out windows, against labels that include the corrections.
        Neither model has learnt a verdict on those.
    corrected, corrected_held_out
        Training and held-out windows whose label the experts changed.
    added, left_out
        Reviewed windows that the data lacks: those that were added to it, and those that a file of
        labels only names.
    judged, agreed_before, agreed_after
        The reviewed windows, and on how many a model without the verdicts, and `model`, agree.
    """

    json_format = "ifonly-retraining"
    title = "Retraining"

    model: TrainedModel
    before: dict[str, float]
    after: dict[str, float]
    cases: int
    corrected: int
    corrected_held_out: int
    added: int
    left_out: int
    judged: int
    agreed_before: int
    agreed_after: int

    @property
    def headline(self) -> str:
        return (
            f"The verdicts on {counted(self.cases, 'case')} corrected "
            f"{counted(self.corrected + self.corrected_held_out, 'label')} and added "
            f"{counted(self.added, 'window')}. The new model agrees with {self.agreed_after:,} of "
            f"{counted(self.judged, 'judged window')}, and one without them with "
            f"{self.agreed_before:,}."
        )

    def sections(self) -> list[Section]:
        rows = [
            (name.replace("_", " "), f"{score:.1%}", f"{self.after[name]:.1%}")
            for name, score in self.before.items()
        ]
        lacking = f"Left out {counted(self.left_out, 'window')} that the data lacks."
        unseen = "Verdicts on held-out data were learnt only after these scores were taken."
        scores = [
            Text(f"{lacking} The study holds them: give it instead.") if self.left_out else None,
            Text(unseen) if self.corrected_held_out else None,
            Table(("held out", "before", "after"), rows, 2),
        ]
        card = [Text(line) for line in str(self.model.card).splitlines()]
        return [
            Section("The new model", card, printed=True),
            Section("Scores", scores, printed=True),
        ]

    def _record(self) -> dict[str, Any]:
        """The model's card, with the comparison under "feedback"."""
        comparison = public_fields(self)
        del comparison["model"], comparison["provenance"]
        return public_fields(self.model.card) | {"feedback": comparison}


def retrain(windows: Windows, study: Study | PathLike, **options: Any) -> Retraining:
    """Score models with and without the verdicts on held-out units, then learn from everything.

    `study` is a study, or the labels exported from one. A reviewed window is found in `windows` by
    its readings, so ids that another file reuses do no harm. One that is not there is added.
    `options` are those of `train` for a classifier.
    """
    if options.get("remaining_life"):
        raise IfonlyError("Feedback gives classes, so it cannot train a model that gives numbers.")
    course = Course(windows, **options)
    targets, split = course.targets, course.split
    if not targets.classes:
        raise IfonlyError("Feedback gives classes, but these labels are a quantity.")
    read = [name for name in windows.channels if name not in course.ignored]
    verdicts = Verdicts.read(study, windows, read)
    answers = targets.corrected(verdicts.labels, "class in the feedback")
    extra = _joined(verdicts.others, windows, read)
    apart = [one for one in verdicts.others if not _touches(one[0], windows[split.test], split.by)]

    before = course.scored(course.fit(split.train, targets.values), answers)
    changed = answers != targets.values
    after = before
    if apart or changed[split.train].any():
        after = course.tested(answers, _joined(apart, windows, read))
    model = course.refitted(after, answers, extra, judged := list(verdicts.labels))

    def agreed(model: TrainedModel) -> int:
        own = np.sum(model.outputs(windows[judged]).argmax(1) == answers[judged]) if judged else 0
        if extra is None:
            return int(own)
        return int(own + np.sum(model.outputs(extra).argmax(1) == course.answers_of(extra)))

    given = {key: value for key, value in options.items() if value and key != "progress"}
    held_out = int(changed[split.test].sum())
    return Retraining(
        model=model,
        before={name: score.model for name, score in before.card.scores.items()},
        after={name: score.model for name, score in after.card.scores.items()},
        cases=verdicts.cases,
        corrected=int(changed.sum()) - held_out,
        corrected_held_out=held_out,
        added=len(verdicts.others),
        left_out=verdicts.missing,
        judged=len(judged) + len(verdicts.others),
        agreed_before=agreed(before),
        agreed_after=agreed(model),
        provenance=Provenance(windows.source, course.kind, given | {"feedback": verdicts.name}),
    )


def _touches(window: Windows, test: Windows, split_by: str) -> bool:
    """Whether a window that the data lacks could overlap held-out ones."""
    near, starts, ends = np.ones(len(test), bool), test.starts, test.ends
    if window.unit_ids is not None and test.unit_ids is not None:
        near = plain(test.unit_ids).astype(str) == str(window.unit_ids[0])
    elif ends is None or split_by != "time":
        return False
    if split_by == "time" and window.times is not None and ends is not None:
        first, last = window.times[0, [0, -1]]
        near &= (starts <= last) & (ends >= first)
    return bool(near.any())


def _joined(others: list[tuple[Windows, object]], like: Windows, read: list[str]) -> Windows | None:
    """Labelled windows with the channels of `like`. Those that no model reads are 0."""
    if not others:
        return None
    names = others[0][0].channels
    if missing := [name for name in read if name not in names]:
        raise IfonlyError(f"The study's windows lack {listing(missing)}. Choose --channels.")
    values = np.zeros((len(others), *like.shape[1:]))
    values[:, [like.channels.index(name) for name in names]] = [one.values[0] for one, _ in others]
    labels = np.array([label for _, label in others], object)
    return Windows(values, like.channels, like.physical_units, labels=labels)
