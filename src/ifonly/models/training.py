"""Fitting a baseline or a detector, for people who have data but no model."""

from collections.abc import Mapping, Sequence
from typing import Any

from ifonly.data.windows import Windows, check_windows
from ifonly.errors import IfonlyError
from ifonly.models.detection.training import train_detector
from ifonly.models.lives import Marks
from ifonly.models.supervised import Course
from ifonly.progress import Progress, silent
from ifonly.text import joined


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
    running: Marks = None,
    failed: Marks = None,
    refit: bool = False,
    settings: Sequence[str] | None = None,
    healthy: Any = None,
    relabel: Mapping[int, Any] | None = None,
    extra: Windows | None = None,
    random_state: int | None = 0,
    progress: Progress = silent,
) -> Any:
    """Fit a model on about three quarters of the units, and score it on the rest.

    It learns `windows.labels`, unless `normal`, `fails_within` or `remaining_life` is given.
    Channels that count time or repeat the label are ignored. Of very many windows it learns from
    a sample that keeps rare classes. The result is a `TrainedModel`, or with `normal` a
    `TrainedDetector`. It takes raw windows as (n, channels, time); print it to see its scores.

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
    running, failed
        The units that still ran on their last row, or else those that failed there: a list of
        ids, "all", "none", a channel of 1 and 0, or "label" for labels such as "running". By
        default all failed, which is refused where many end with no sign of wear.
    refit
        Once it is scored, learn again from all the windows, the held-out ones too.
    settings
        Channels that set the operating regime. The sensors are normalised within regimes, and the
        settings serve for nothing else. By default `windows.settings`; `normal` also looks
        for them.
    healthy
        The class of a sound machine. By default the one with a name such as "ok" or "normal".
    relabel
        Corrections, from a window's position to its class. They do not change the split.
    extra
        More windows to train on, labelled with class names. None may be of a held-out unit.
    """
    check_windows(windows, "train")
    if normal:
        unused = {
            "--kind": kind != "forest",
            "--fails-within": fails_within is not None,
            "--remaining-life": remaining_life,
            "--life-cap": life_cap is not None,
            "--running": running is not None,
            "--failed": failed is not None,
            "--refit": refit,
            "relabel and extra": bool(relabel) or extra is not None,
        }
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
    course = Course(
        windows,
        kind=kind,
        fails_within=fails_within,
        remaining_life=remaining_life,
        life_cap=life_cap,
        running=running,
        failed=failed,
        settings=settings,
        healthy=healthy,
        random_state=random_state,
        progress=progress,
    )
    answers = course.targets.corrected(relabel or {})
    model = course.tested(answers, extra)
    return course.refitted(model, answers, extra, list(relabel or ())) if refit else model
