"""`audit_classifier`: how a fitted window classifier does, by unit and over time."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data.events import count_events
from ifonly.data.holdout import holdout
from ifonly.data.windows import Windows, check_windows
from ifonly.errors import IfonlyError, check_count, listing, match_name
from ifonly.models.card import ModelCard
from ifonly.models.lives import Marks, steps_to_last_row
from ifonly.models.model import Model
from ifonly.models.sampling import is_small
from ifonly.models.targets import Targets, healthy_among, lives_of, normal_among
from ifonly.progress import Progress, silent
from ifonly.report.result import Provenance
from ifonly.text import counted, plain_label
from ifonly.validation.alarms import Costs
from ifonly.validation.checks import step_name
from ifonly.validation.classifiers.alarms import AlarmReport
from ifonly.validation.classifiers.events import judge_windows
from ifonly.validation.classifiers.report import ClassifierReport, classifier_findings
from ifonly.validation.classifiers.scores import score_verdicts
from ifonly.validation.report import stated

NO_CLASSIFIER = "This model predicts a number, not a class. Audit a classifier."


def audit_classifier(
    model: Any,
    windows: Windows,
    *,
    fails_within: int | None = None,
    running: Marks = None,
    failed: Marks = None,
    healthy: Any = None,
    new_data: bool = False,
    miss_cost: float | None = None,
    false_alarm_cost: float | None = None,
    layout: str | None = None,
    classes: Sequence[Any] | None = None,
    output: str | None = None,
    progress: Progress = silent,
) -> ClassifierReport | AlarmReport:
    """Score a fitted classifier: balanced accuracy, calibration, false alarms and warning time.

    A detector is also audited on normal running alone, which shows only its false alarms.

    Parameters
    ----------
    model
        Anything that `Explainer` takes. A model from `train` is scored only on what it held out.
        Give any other model only windows that it has never seen.
    windows
        With labels, or of units that each run until they fail.
    fails_within
        An alarm is due when at most this many steps are left. By default as the model was trained.
    running, failed
        The units that still ran on their last row, or else those that failed, as for `train`.
    healthy
        The class that is no alarm. By default one named like "ok" or "healthy", or 0 beside 1.
        For a detector it is the label of normal running, and any other is due an alarm.
    new_data
        The model from `train` has seen none of these windows, so score them all.
    miss_cost, false_alarm_cost
        What a failure without an alarm and a false call cost. They give the best threshold.
    layout, classes, output
        As for `Model`.
    """
    check_windows(windows, "audit_classifier")
    costs = Costs.of(miss_cost, false_alarm_cost)
    model = Model.of(model, layout=layout, classes=classes, output=output)
    given, windows = windows, model.reference(windows)
    notes = ["The scores hold only if the model was trained on none of these windows."]
    is_marked = running is not None or failed is not None
    if card := model.card:
        if not card.classes:
            raise IfonlyError(NO_CLASSIFIER)
        if fails_within is None and (windows.labels is None or is_marked):
            fails_within = card.fails_within
        if not new_data:
            windows, notes[0] = _held_out(card, windows, by_labels=fails_within is None)
    lives = steps = None
    if fails_within is not None:
        check_count("fails_within", fails_within, 0)
        # The model may not read the column that marks the units, nor be scored on all of them.
        settings = tuple(name for name in windows.settings if name in given.channels)
        every = lives_of(given.replace(settings=settings), running, failed)
        runs = pd.Index(windows.unit_ids).isin(np.asarray(given.unit_ids)[every.running])
        own = replace(every, steps=steps_to_last_row(windows), running=runs)
        if not (known := own.known(fails_within)).any():
            raise IfonlyError(f"No unit failed, or ran for {fails_within} steps more. Add some.")
        windows, lives = windows[known], np.where(runs, np.inf, own.steps)[known]
        steps = own.steps[known]
        notes.append(own.note)
    elif is_marked:
        raise IfonlyError("--running and --failed go with --fails-within. Add that.")

    answers = model(windows, progress)
    if lives is None and model.kind == "score" and not _alarms_due(windows, healthy).any():
        notes.append("Every window was taken for normal running. Labels would show what it misses.")
        source = Provenance(windows.source, model.name, stated(healthy=healthy))
        return _false_alarms(windows, answers.scores, answers.verdicts != 0, costs, notes, source)
    if lives is None and windows.labels is None:
        raise IfonlyError("The right answers are unknown: give labels, or fails_within.")
    if not model.has_classes:
        raise IfonlyError(NO_CLASSIFIER)
    names = list(model.classes)
    sound: int | None
    if lives is None and model.kind == "score":
        actual, sound = _alarms_due(windows, healthy), 0
    else:
        actual = _class_numbers(model, windows, names) if lives is None else lives <= fails_within
        sound = _healthy_class(model, names, healthy)
    table = pd.DataFrame({"actual": actual.astype(int), "predicted": answers.verdicts})
    table = table.assign(**stated(unit=windows.unit_ids, time=windows.ends, steps_left=lives))
    if (chances := answers.probabilities) is not None and model.meaning.kind != "scores":
        # With a healthy class, the chance of an alarm; else that of the verdict.
        table["probability"] = chances.max(axis=1) if sound is None else 1 - chances[:, sound]
    if lives is not None:
        if sound is None:
            raise IfonlyError(f"Say which of {listing(names)} is healthy, with healthy.")
        table["predicted"] = (table["predicted"] != sound).astype(int)
        names, sound = ["healthy", "failing"], 0
    options = stated(fails_within=fails_within, healthy=healthy, new_data=new_data, costs=costs)
    source = Provenance(windows.source, model.name, options)
    if lives is not None and np.isinf(lives).all():
        notes.append("Every unit still runs. To see what it misses, add units that failed.")
        raised = table["predicted"].to_numpy() == 1
        return _false_alarms(windows, table.get("probability"), raised, costs, notes, source)
    if table["actual"].nunique() < 2:
        only = listing([names[int(actual[0])]])
        raise IfonlyError(f"Every window is {only}, so no skill shows. Add another class.")

    alarms = None
    if sound is not None and windows.ends is not None:
        scores = table.get("probability") if answers.scores is None else answers.scores
        alarms = judge_windows(windows, table, sound, scores, steps, fails_within, costs)
    elif costs:
        raise IfonlyError("Costs need windows with times, and a --healthy class. Leave them out.")
    report = ClassifierReport(
        **score_verdicts(table, windows.groups(), names, sound),
        fails_within=fails_within,
        alarms=alarms,
        step=step_name(windows.clock, windows.time_name),
        notes=notes,
        provenance=source,
    )
    events = {}
    if windows.ends is not None:
        in_time = table.sort_values("time", kind="stable")
        counts = count_events(in_time["actual"], in_time.get("unit"))
        events = {names[number]: count for number, count in counts.items() if number != sound}
    return report.with_findings(classifier_findings(report, events))


def _false_alarms(
    windows: Windows,
    scores: Any,
    alarms: np.ndarray,
    costs: Costs | None,
    notes: list[str],
    source: Provenance,
) -> AlarmReport:
    if costs:
        raise IfonlyError("There is no failure to weigh the costs by. Add some, or leave them out.")
    return AlarmReport.of(windows, scores, alarms, notes=notes, provenance=source)


def _held_out(card: ModelCard, windows: Windows, by_labels: bool) -> tuple[Windows, str]:
    """The windows that training never saw, and a note that says so."""
    ids = pd.Index([] if windows.unit_ids is None else windows.unit_ids)
    if not any(isinstance(name, str) for name in card.held_out):  # version 1 has 007 as 7
        ids = pd.Index(pd.to_numeric(ids, errors="coerce"))
    if (unseen := ids.isin(card.held_out)).any():
        units = counted(ids[unseen].nunique(), "unit")
        note = f"Scored only the {units} whose ids were held out from training."
        if not unseen.all():
            note += " To score others that it never saw, give those alone with --new-data."
        return windows[unseen], note
    if card.split == "time" and not card.refitted and by_labels and windows.labels is not None:
        # A split by time has no chance in it, so the same windows part the same way again.
        with suppress(IfonlyError):
            train, test, by = holdout(windows, Targets.of(windows, None, False, None).values)
            # Of very many windows, the card counts only the sample that was learnt from.
            alike = len(train) == card.training_windows or not is_small(windows)
            if alike and (by, len(test)) == ("time", card.test_windows):
                return windows[test], "Scored only the stretches that were held out from training."
    raise IfonlyError(
        "No unit here was held out when the model was trained, so it may have seen these "
        "windows. If it has not, add --new-data (new_data=True in Python)."
    )


def _class_numbers(model: Model, windows: Windows, names: list[Any]) -> np.ndarray:
    """Where each label stands in `names`, which gains those that a bare labeller never gave."""
    codes, labels = pd.factorize(np.asarray(windows.labels))
    if not any(isinstance(name, str) for name in names):  # it may have learnt 01 as 1
        numbers = pd.to_numeric(pd.Series(labels), errors="coerce")
        labels = numbers.to_numpy() if numbers.isin(names).all() else labels
    if not model.meaning.declared:
        names += [label for label in labels.tolist() if label not in names]
    known = [str(name) for name in names]
    places = [
        names.index(label) if label in names else match_name(str(label), known, "label")
        for label in labels.tolist()
    ]
    return np.array(places)[codes]


def _alarms_due(windows: Windows, healthy: Any) -> np.ndarray:
    """Whether each label is another than that of normal running."""
    if windows.labels is None:
        return np.zeros(len(windows), bool)
    codes, distinct = pd.factorize(np.asarray(windows.labels))
    labels = distinct.tolist()
    if healthy is None and (healthy := normal_among(labels)) is None:
        raise IfonlyError(f"Say which of {listing(labels)} is normal running, with healthy.")
    if healthy in labels:
        return codes != labels.index(healthy)
    return codes != match_name(str(healthy), map(plain_label, labels), "healthy label")


def _healthy_class(model: Model, names: list[Any], healthy: Any) -> int | None:
    if healthy is not None:
        return match_name(healthy, names, "healthy class")
    likely = model.healthy, "healthy", healthy_among(names), 0 if set(names) == {0, 1} else None
    return next((names.index(label) for label in likely if label in names), None)
