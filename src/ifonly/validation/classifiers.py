"""`audit_classifier`: how a fitted window classifier does, by unit and over time."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, check_count, listing, match_name
from ifonly.models.black_box import LAYOUTS, BlackBox
from ifonly.models.health import healthy_position
from ifonly.models.targets import Targets, steps_to_failure
from ifonly.models.trained import TrainedModel
from ifonly.models.training import split_windows
from ifonly.progress import Progress, silent
from ifonly.text import counted
from ifonly.validation.classifier_report import ClassifierReport, classifier_findings
from ifonly.validation.classifier_scores import score_verdicts
from ifonly.validation.report import worst_first


def audit_classifier(
    model: Any,
    windows: Windows,
    *,
    fails_within: int | None = None,
    healthy: Any = None,
    new_data: bool = False,
    layout: str | None = None,
    classes: Sequence[Any] | None = None,
    output: str | None = None,
    progress: Progress = silent,
) -> ClassifierReport:
    """Score a fitted classifier: balanced accuracy, calibration, false alarms and warning time.

    Parameters
    ----------
    model
        Anything that `Explainer` takes. A model from `train` is scored only on what it held out.
        Give any other model only windows that it has never seen.
    windows
        With labels, or of units that each run until they fail.
    fails_within
        An alarm is due when at most this many steps are left. By default as the model was trained.
    healthy
        The class that is no alarm. By default one named like "ok" or "healthy", or 0 beside 1.
    new_data
        The model from `train` has seen none of these windows, so score them all.
    layout, classes, output
        As for `Explainer`. The layout is by default "channels_first".
    """
    if not isinstance(windows, Windows):
        raise IfonlyError(
            f"audit_classifier takes Windows, not a {type(windows).__name__}. "
            "Make them with Windows.from_table or Windows.from_array."
        )
    notes = ["The scores hold only if the model was trained on none of these windows."]
    if isinstance(model, TrainedModel):
        card, windows = model.card, model.arrange(windows)
        if not card.classes:
            raise IfonlyError("This model predicts a number, not a class. Audit a classifier.")
        if fails_within is None and windows.labels is None:
            fails_within = card.fails_within
        if not new_data:
            windows, note = _held_out(model, windows, by_labels=fails_within is None)
            notes = [note]
    lives = None
    if fails_within is not None:
        check_count("fails_within", fails_within, 0)
        lives = steps_to_failure(windows)
        notes.append("Each unit is taken to fail on its last row.")
    elif windows.labels is None:
        raise IfonlyError("The right answers are unknown: give labels, or fails_within.")

    layouts = (*LAYOUTS, "time_only") if len(windows.channels) == 1 else LAYOUTS
    layout = layouts[match_name(layout or LAYOUTS[0], layouts, "layout")]
    box = BlackBox(
        model, windows.values, layout=layout, classes=classes, output=output, progress=progress
    )
    predicted, chances = box.on_reference.verdicts, box.on_reference.probabilities
    if predicted is None:
        raise IfonlyError("This model predicts a number, not a class. Audit a classifier.")
    names = list(box.classes)
    if lives is None:
        actual = _class_numbers(box, np.asarray(windows.labels), names)
    sound = _healthy_class(model, names, healthy)
    if lives is not None:
        if sound is None:
            raise IfonlyError(f"Say which of {listing(names)} is healthy, with healthy.")
        actual, predicted = (lives <= fails_within).astype(int), (predicted != sound).astype(int)
        if chances is not None:
            chances = np.column_stack([chances[:, sound], 1 - chances[:, sound]])
        names, sound = ["healthy", "failing"], 0
    if len(np.unique(actual)) < 2:
        raise IfonlyError(
            f"Every window is {listing([names[actual[0]]])}, so no skill shows. Add another class."
        )

    table = pd.DataFrame({"actual": actual, "predicted": predicted, "group": windows.groups()})
    if windows.unit_ids is not None:
        table["unit"] = windows.unit_ids
    if windows.times is not None:
        table["time"] = windows.times[:, -1]
    if lives is not None:
        table["steps_left"] = lives
    if chances is not None and box.meaning.kind != "scores":
        # With a healthy class, the chance of an alarm; else that of the verdict.
        table["probability"] = chances.max(axis=1) if sound is None else 1 - chances[:, sound]
    report = score_verdicts(table, names, sound, fails_within, notes)
    return replace(report, findings=worst_first(classifier_findings(report)))


def _held_out(model: TrainedModel, windows: Windows, by_labels: bool) -> tuple[Windows, str]:
    """The windows that training never saw, and a note that says so."""
    card, ids = model.card, pd.Index([] if windows.unit_ids is None else windows.unit_ids)
    if (unseen := ids.isin(card.held_out)).any():
        units = counted(ids[unseen].nunique(), "unit")
        return windows[unseen], f"Scored only the {units} whose ids were held out from training."
    if card.split == "time" and by_labels and windows.labels is not None:
        # A split by time has no chance in it, so the same windows part the same way again.
        with suppress(IfonlyError):
            train, test, by = split_windows(windows, Targets.of(windows, None, False, None), 0)
            if (by, len(train), len(test)) == ("time", card.training_windows, card.test_windows):
                return windows[test], "Scored only the stretches that were held out from training."
    raise IfonlyError(
        "No unit here was held out when the model was trained, so it may have seen these "
        "windows. If it has not, add --new-data (new_data=True in Python)."
    )


def _class_numbers(box: BlackBox, labels: np.ndarray, names: list[Any]) -> np.ndarray:
    """Where each label stands in `names`, which gains those that a bare labeller never gave."""
    codes, labels = pd.factorize(labels)
    if not box.meaning.declared:
        names += [label for label in labels.tolist() if label not in names]
    known = [str(name) for name in names]
    places = [
        names.index(label) if label in names else match_name(str(label), known, "label")
        for label in labels.tolist()
    ]
    return np.array(places)[codes]


def _healthy_class(model: Any, names: list[Any], healthy: Any) -> int | None:
    if healthy is not None:
        return match_name(healthy, names, "healthy class")
    sound = healthy_position(model, names)
    return names.index(0) if sound is None and set(names) == {0, 1} else sound
