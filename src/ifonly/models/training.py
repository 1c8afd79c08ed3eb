"""Fitting a baseline, for people who have data but no model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ifonly.data.angles import Directions
from ifonly.data.holdout import Holdout, holdout
from ifonly.data.regimes import Regimes
from ifonly.data.windows import Windows
from ifonly.errors import IfonlyError, check_count, listing, match_name
from ifonly.models import sampling
from ifonly.models.card import ModelCard, score_classes, score_values
from ifonly.models.detection.training import train_detector
from ifonly.models.signature import settings_among, step_of
from ifonly.models.targets import Targets, giveaways, plain
from ifonly.models.trained import LEARNERS, TrainedModel, learner_inputs, sensors_of
from ifonly.progress import Progress, silent
from ifonly.text import joined

_LEARNT_SAMPLES = 2**25


def train(
    windows: Windows,
    *,
    kind: str = "forest",
    normal: bool = False,
    false_alarms: float | None = None,
    since: object = None,
    until: object = None,
    fails_within: int | None = None,
    remaining_life: bool = False,
    life_cap: int | None = None,
    settings: Sequence[str] | None = None,
    healthy: Any = None,
    relabel: Mapping[int, Any] | None = None,
    extra: Windows | None = None,
    random_state: int | None = 0,
    progress: Progress = silent,
) -> Any:
    """Fit a model on about three quarters of the units, and score it on the rest.

    With `normal`, it gives a `TrainedDetector`, and otherwise a `TrainedModel`.

    It learns `windows.labels` unless `fails_within` or `remaining_life` is given. Both of those
    take each unit to fail on its last row. Channels that count time or repeat the label are
    ignored. The model takes raw windows as (n, channels, time); print it to see its scores.
    Of very many windows it learns from a sample that keeps rare classes.

    Parameters
    ----------
    kind
        "forest", on features of each window, or "lstm", which needs the torch extra to train.
    normal
        Learn a detector from normal running, which needs no labels. Of labelled windows it takes
        the healthy ones.
    false_alarms
        The share of normal windows on which the detector may raise an alarm. By default 0.002.
    since, until
        The period of normal running, as times or cycle numbers. By default all of it.
    fails_within
        Call a window "failing" if at most this many steps follow it, and otherwise "healthy".
    remaining_life
        Learn how many steps follow a window.
    life_cap
        The longest remaining life to tell apart. By default five eighths of a typical life.
    settings
        Channels that set the operating regime. The sensors are normalised within regimes, and the
        settings serve for nothing else. By default `windows.settings`.
    healthy
        The class of a sound machine. By default the one with a name such as "ok" or "normal".
    relabel
        Corrections, from a window's position to its class. They do not change the split.
    extra
        More windows to train on, labelled with class names. None may be of a held-out unit.
    """
    if not isinstance(windows, Windows):
        raise IfonlyError(
            f"train takes Windows, not a {type(windows).__name__}. "
            "Make them with Windows.from_table or Windows.from_array."
        )
    if random_state is not None:
        check_count("The seed", random_state, 0)
    if normal:
        unused = {"--kind": kind != "forest", "--remaining-life": remaining_life}
        unused |= {"--fails-within": fails_within is not None, "--life-cap": life_cap is not None}
        unused |= {"--feedback": bool(relabel) or extra is not None}
        if given := [name for name, is_given in unused.items() if is_given]:
            raise IfonlyError(f"--normal learns no labels, so leave out {joined(given)}.")
        return train_detector(
            windows,
            false_alarms=false_alarms,
            since=since,
            until=until,
            settings=settings,
            healthy=healthy,
            progress=progress,
        )
    if any(option is not None for option in (false_alarms, since, until)):
        raise IfonlyError("--false-alarms, --since and --until go with --normal. Add that.")
    kind = list(LEARNERS)[match_name(kind, LEARNERS, "kind of model")]
    targets = Targets.of(windows, fails_within, remaining_life, life_cap)
    healthy, answers = targets.healthy(healthy), targets.corrected(relabel or {})
    split = holdout(windows, targets.values if targets.classes else None, random_state=random_state)
    held_out = []
    if split.by == "unit" and windows.unit_ids is not None:
        held_out = np.unique(plain(windows.unit_ids[split.test])).tolist()
    if lost := [name for i, name in enumerate(targets.classes) if i not in answers[split.train]]:
        raise IfonlyError(f"No training window is labelled {listing(lost)}. Add some that are.")

    chosen = windows.settings if settings is None else settings_among(windows, settings)
    ignored = {name: why for name, why in giveaways(windows, targets).items() if name not in chosen}
    read = [name for name in windows.channels if name not in ignored]
    lessons = _lessons(windows, split.train, targets, answers)
    directions = windows[lessons].with_channels(read).directions()
    values, taught = windows[lessons].with_channels(read).values, answers[lessons]
    regimes = _regimes(values, [read.index(name) for name in chosen], directions)
    if extra is not None:
        taught = np.r_[taught, _extra_answers(extra, windows, targets, held_out)]
        values = np.concatenate([values, extra.with_channels(read).values])
    inputs = learner_inputs(values, regimes)
    del values  # twice the size of the inputs
    seed = int(np.random.default_rng(random_state).integers(2**31))
    learner = LEARNERS[kind].fit(inputs, taught, len(targets.classes), seed, progress)

    card = ModelCard(
        kind=kind,
        channels=windows.channels,
        physical_units=windows.physical_units,
        ignored=ignored,
        settings=tuple(name for name in read if name in chosen),
        regimes=len(regimes),
        length=windows.length,
        step=step_of(windows),
        clock=windows.clock if windows.clock and windows.clock.hours else None,
        unit=None if windows.unit_ids is None else windows.unit_name,
        time=None if windows.ends is None or windows.time_name == "row" else windows.time_name,
        classes=targets.classes,
        healthy=healthy,
        fails_within=None if fails_within is None else int(fails_within),
        life_cap=targets.life_cap,
        split=split.by,
        held_out=tuple(held_out),
        training_windows=len(taught),
        test_windows=len(split.test),
    )
    return _scored(TrainedModel.of(card, regimes, learner), windows, answers, split, progress)


def _lessons(
    windows: Windows, allowed: np.ndarray, targets: Targets, answers: np.ndarray
) -> np.ndarray:
    """All the `allowed` windows or, of very many, a sample and every one that was corrected."""
    if sampling.is_small(windows):
        return allowed
    strata = answers[allowed] if targets.classes else np.zeros(len(allowed))
    kept = allowed[sampling.stratified(strata, sampling.room_for(windows, _LEARNT_SAMPLES))]
    return np.union1d(kept, allowed[(answers != targets.values)[allowed]])


def _extra_answers(
    extra: Windows, windows: Windows, targets: Targets, held_out: list[Any]
) -> np.ndarray:
    alike = (extra.channels, extra.length) == (windows.channels, windows.length)
    if not alike or extra.labels is None:
        raise IfonlyError("Give the extra windows labels, and the others' channels and length.")
    if extra.unit_ids is not None and (seen := set(held_out) & set(plain(extra.unit_ids).tolist())):
        raise IfonlyError(
            f"Extra windows come from held-out units {listing(sorted(seen))}. Leave those out."
        )
    return np.array([targets.position(label, "class in extra") for label in extra.labels], int)


def _regimes(values: np.ndarray, settings: list[int], directions: Directions) -> Regimes:
    if values.shape[1] > len(settings):
        regimes = Regimes.from_values(values, settings, directions)
        if len(sensors_of(regimes)):
            return regimes
    raise IfonlyError(
        "No sensor is left to learn from: each channel is constant, is a setting, counts time or "
        "repeats the label. Add one that measures something."
    )


def _scored(
    model: TrainedModel, windows: Windows, answers: np.ndarray, split: Holdout, progress: Progress
) -> TrainedModel:
    card, actual, training = model.card, answers[split.test], answers[split.train]
    outputs = model.outputs(windows[split.test], progress)
    if card.classes:
        scores, recall = score_classes(actual, outputs.argmax(1), training, len(card.classes))
    else:
        scores, recall = score_values(actual, outputs[:, 0], training), ()
    return replace(model, card=replace(card, scores=scores, recall=recall))
