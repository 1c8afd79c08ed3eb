"""Experts' verdicts as labels, and a model that is trained again with them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data.holdout import holdout
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, listing, match_name
from ifonly.fleet.digests import window_digests
from ifonly.fleet.manifest import Manifest
from ifonly.fleet.store.cases import CaseStore
from ifonly.fleet.study import Study
from ifonly.models.card import ModelCard, score_classes
from ifonly.models.signature import is_unnamed
from ifonly.models.targets import Targets, plain
from ifonly.models.trained import TrainedModel
from ifonly.models.training import train
from ifonly.report.blocks import Section, Table, Text
from ifonly.report.result import Provenance, Result
from ifonly.review.session import ReviewSession
from ifonly.storage.files import PathLike
from ifonly.storage.records import public_fields
from ifonly.text import counted


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Retraining(Result):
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

    @property
    def headline(self) -> str:
        return (
            f"The verdicts on {counted(self.cases, 'case')} corrected "
            f"{counted(self.corrected, 'training label')} and {self.corrected_held_out:,} held-out "
            f"ones, and added {counted(self.added, 'window')}."
        )

    def sections(self) -> list[Section]:
        rows = [
            (name.replace("_", " "), f"{score:.1%}", f"{self.after[name]:.1%}")
            for name, score in self.before.items()
        ]
        left_out = Text(f"Left out {counted(self.left_out, 'window')} from held-out data.")
        scores = [
            left_out if self.left_out else None,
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
    """Train with and without the verdicts in a study, and compare the two on held-out units.

    A reviewed window is found in `windows` by its readings, so ids that another file reuses do no
    harm. One that is not there is added to the training side. `options` are those of `train`.
    """
    session = ReviewSession(study)
    verdicts, name = session.store.labels(), session.study.path.name
    if not session.manifest.goal.is_class or options.get("remaining_life"):
        raise IfonlyError("Feedback gives classes, so it cannot train a model that gives numbers.")
    if verdicts.empty:
        raise IfonlyError(f"{name} holds no verdict yet. Give some with 'ifonly review'.")
    order = _channels(session.manifest, windows)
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
    digests = window_digests(windows.with_channels([windows.channels[i] for i in order]))
    relabel = {row: known[digest] for row, digest in enumerate(digests) if digest in known}

    targets = Targets.of(windows, options.get("fails_within"), False, None)
    split = holdout(windows, targets.values, random_state=options.get("random_state", 0))
    new = verdicts[(verdicts["shown"] == 1) & ~verdicts["digest"].isin(digests)]
    extra = _extra(session.store, new, windows, order, card, windows[split.test])
    after = train(windows, relabel=relabel, extra=extra, **options)

    answers = targets.corrected(relabel)
    changed, added = answers != targets.values, 0 if extra is None else len(extra)
    said = before.outputs(windows[split.test]).argmax(1)
    scores, _ = score_classes(answers[split.test], said, answers[split.train], len(card.classes))
    given = {key: value for key, value in options.items() if value and key != "progress"}
    return Retraining(
        model=after,
        before={name: score.model for name, score in scores.items()},
        after={name: score.model for name, score in after.card.scores.items()},
        cases=verdicts["case"].nunique(),
        corrected=int(changed[split.train].sum()),
        corrected_held_out=int(changed[split.test].sum()),
        added=added,
        left_out=len(new) - added,
        provenance=Provenance(windows.source, card.kind, given | {"feedback": name}),
    )


def _channels(manifest: Manifest, windows: Windows) -> list[int]:
    """Where the study's channels are among those of the training data."""
    names, length = tuple(manifest.channels), manifest.shape.length
    if windows.length != length:
        raise IfonlyError(
            f"The study's windows hold {length} samples. Train with --length {length}."
        )
    if len(names) == len(windows.channels) and (is_unnamed(names) or is_unnamed(windows.channels)):
        return list(range(len(names)))
    return [match_name(name, windows.channels, "channel of the study") for name in names]


def _extra(
    store: CaseStore,
    new: pd.DataFrame,
    like: Windows,
    order: list[int],
    card: ModelCard,
    test: Windows,
) -> Windows | None:
    """The reviewed windows that the data lacks, but for any that could overlap held-out ones."""
    kept, starts, ends = {}, test.starts, test.ends
    for case, label in zip(new["case"].tolist(), new["label"].tolist(), strict=True):
        window, near = store.window(case), np.ones(len(test), bool)
        if window.unit_ids is not None and test.unit_ids is not None:
            near = plain(test.unit_ids).astype(str) == str(window.unit_ids[0])
        elif ends is None or card.split != "time":
            near[:] = False
        if card.split == "time" and window.times is not None and ends is not None:
            first, last = window.times[0, [0, -1]]
            near &= (starts <= last) & (ends >= first)
        if not near.any():
            kept[case] = window.values[0], label
    if not kept:
        return None
    read = {name for name in like.channels if name not in card.ignored}
    if missing := sorted(read - {like.channels[i] for i in order}):
        raise IfonlyError(f"The study's windows lack {listing(missing)}. Choose --channels.")
    values = np.zeros((len(kept), *like.shape[1:]))
    values[:, order] = [window for window, _ in kept.values()]
    names = np.array([label for _, label in kept.values()], object)
    return Windows(values, like.channels, like.physical_units, labels=names)
