"""Experts' verdicts as labels, and a model that is trained again with them."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, listing, match_name
from ifonly.fleet import packing
from ifonly.fleet.study import Study
from ifonly.models.card import ModelCard, score_classes
from ifonly.models.targets import Targets, plain
from ifonly.models.trained import TrainedModel, is_unnamed
from ifonly.models.training import split_windows, train
from ifonly.review.desk import Desk
from ifonly.storage.files import PathLike
from ifonly.text import counted, text_table

_LABELS = """
WITH standing AS (
    SELECT case_id, record, max(id) FROM answers
    WHERE kind IN ('agreed', 'wrong') AND NOT undone GROUP BY case_id
)
SELECT cases.id AS "case", alarms.source, alarms.position, unit, alarms.time, verdict, answer,
    iif(answer = 'wrong', json_extract(record, '$.label'), verdict) AS label, digest,
    alarms.source = cases.source AND alarms.position = cases.position AS shown
FROM standing JOIN cases ON cases.id = standing.case_id JOIN alarms ON alarms.case_id = cases.id
WHERE shown OR json_extract(record, '$.scope') = 'episode' ORDER BY cases.id, alarms.id
"""


@dataclass(frozen=True)
class Retraining:
    """A model trained with a study's verdicts, beside one trained without them.

    Attributes
    ----------
    before, after
        Scores on the same held-out windows, against labels that include the corrections.
    corrected, corrected_held_out
        Training and held-out windows whose label the experts changed.
    added, left_out
        Reviewed windows that the data lacks: those added to training, and those that would
        have given away a held-out unit or stretch.
    """

    model: TrainedModel
    before: dict[str, float]
    after: dict[str, float]
    cases: int
    corrected: int
    corrected_held_out: int
    added: int
    left_out: int

    def __str__(self) -> str:
        lines = [
            str(self.model.card),
            "",
            f"The verdicts on {counted(self.cases, 'case')} corrected "
            f"{counted(self.corrected, 'training label')} and {self.corrected_held_out:,} held-out "
            f"ones, and added {counted(self.added, 'window')}.",
        ]
        if self.left_out:
            lines.append(f"Left out {counted(self.left_out, 'window')} from held-out data.")
        rows = [("held out", "before", "after")] + [
            (name.replace("_", " "), f"{score:.1%}", f"{self.after[name]:.1%}")
            for name, score in self.before.items()
        ]
        return "\n".join([*lines, "", *text_table(rows, right=[1, 2])])

    def to_json(self) -> str:
        """The model's card, with the comparison under "feedback"."""
        comparison = {name: value for name, value in vars(self).items() if name != "model"}
        return json.dumps(
            json.loads(self.model.card.to_json()) | {"feedback": comparison}, indent=2
        )


def labels(study: Study) -> pd.DataFrame:
    """One row for each window on which an expert's verdict stands, with the label that it gives."""
    return study.query(_LABELS).drop(columns=["digest", "shown"])


def retrain(windows: Windows, study: Study | PathLike, **options: Any) -> Retraining:
    """Train with and without the verdicts in a study, and compare the two on held-out units.

    A reviewed window is found in `windows` by its readings, so ids that another file reuses do no
    harm. One that is not there is added to the training side. `options` are those of `train`.
    """
    desk = Desk(study.path if isinstance(study, Study) else study)
    verdicts = desk.study.query(_LABELS)
    if isinstance(desk.plan.search["target"], dict) or options.get("remaining_life"):
        raise IfonlyError("Feedback gives classes, so it cannot train a model that gives numbers.")
    if verdicts.empty:
        raise IfonlyError(f"{desk.path.name} holds no verdict yet. Give some with 'ifonly review'.")
    order = _channels(desk, windows)
    before = train(windows, **options)
    card = before.card
    if not card.classes:
        raise IfonlyError("Feedback gives classes, but these labels are a quantity.")
    verdicts["label"] = [
        card.classes[match_name(label, card.classes, "class in the feedback")]
        for label in verdicts["label"].tolist()
    ]
    # Where two cases hold the same readings, a correction outweighs an agreement.
    verdicts = verdicts.sort_values("answer", kind="stable").drop_duplicates("digest", keep="last")
    known = dict(zip(verdicts["digest"].tolist(), verdicts["label"].tolist(), strict=True))
    digests = packing.window_digests(window[order] for window in windows.values)
    relabel = {row: known[digest] for row, digest in enumerate(digests) if digest in known}

    targets = Targets.of(windows, options.get("fails_within"), False, None)
    split = split_windows(windows, targets, options.get("random_state", 0))
    new = verdicts[(verdicts["shown"] == 1) & ~verdicts["digest"].isin(digests)]
    extra = _extra(desk, new, windows, order, card, windows[split.test])
    after = train(windows, relabel=relabel, extra=extra, **options)

    answers = targets.corrected(relabel)
    changed, added = answers != targets.values, 0 if extra is None else len(extra)
    said = before.outputs(windows.values[split.test]).argmax(1)
    scores, _ = score_classes(answers[split.test], said, answers[split.train], len(card.classes))
    return Retraining(
        model=after,
        before={name: score.model for name, score in scores.items()},
        after={name: score.model for name, score in after.card.scores.items()},
        cases=verdicts["case"].nunique(),
        corrected=int(changed[split.train].sum()),
        corrected_held_out=int(changed[split.test].sum()),
        added=added,
        left_out=len(new) - added,
    )


def _channels(desk: Desk, windows: Windows) -> list[int]:
    """Where the study's channels are among those of the training data."""
    names, length = tuple(desk.plan.explainer["channels"]), desk.plan.shape["length"]
    if windows.values.shape[2] != length:
        raise IfonlyError(
            f"The study's windows hold {length} samples. Train with --length {length}."
        )
    if len(names) == len(windows.channels) and (is_unnamed(names) or is_unnamed(windows.channels)):
        return list(range(len(names)))
    return [match_name(name, windows.channels, "channel of the study") for name in names]


def _extra(
    desk: Desk, new: pd.DataFrame, like: Windows, order: list[int], card: ModelCard, test: Windows
) -> Windows | None:
    """The reviewed windows that the data lacks, but for any that could overlap held-out ones."""
    kept = {}
    for case, label in zip(new["case"].tolist(), new["label"].tolist(), strict=True):
        window, near = desk.window(case), np.ones(len(test), bool)
        if window.unit_ids is not None and test.unit_ids is not None:
            near = plain(test.unit_ids).astype(str) == str(window.unit_ids[0])
        elif test.times is None or card.split != "time":
            near[:] = False
        if card.split == "time" and window.times is not None and test.times is not None:
            first, last = window.times[0, [0, -1]]
            near &= (test.times[:, 0] <= last) & (test.times[:, -1] >= first)
        if not near.any():
            kept[case] = window.values[0], label
    if not kept:
        return None
    read = {name for name in like.channels if name not in card.ignored}
    if missing := sorted(read - {like.channels[i] for i in order}):
        raise IfonlyError(f"The study's windows lack {listing(missing)}. Choose --channels.")
    values = np.zeros((len(kept), *like.values.shape[1:]))
    values[:, order] = [window for window, _ in kept.values()]
    names = np.array([label for _, label in kept.values()], object)
    return Windows(values, like.channels, like.physical_units, labels=names)
