"""The same model under other splits: shorter training windows, and a shuffle."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ifonly.progress import Progress
from ifonly.text import counted
from ifonly.validation.checks import step_name
from ifonly.validation.estimators.design import Design
from ifonly.validation.estimators.folds import Fitted, plan_folds, predict_folds, tested_rows
from ifonly.validation.estimators.scores import OutOfSample
from ifonly.validation.skill import Skill, measure_skill


@dataclass(frozen=True)
class WindowChoice:
    """Training windows, of which one is `chosen` on the earlier folds and judged on the later.

    `skills` has a row for each window and the columns "earlier" and "later". `gain` is the chosen
    window's skill on the later folds against the audited window, which is the first row. `shorter`
    says whether the chosen one is shorter than that.
    """

    skills: pd.DataFrame
    chosen: str
    gain: Skill
    shorter: bool


@dataclass(frozen=True)
class Shuffled:
    """Skill on the same rows when the model trains on all other rows, and on the past only."""

    shuffled: float
    in_order: float


def _default_windows(design: Design) -> list[int]:
    """A sixteenth and a quarter of the times, where that leaves enough rows to fit."""
    span = int(design.ticks[-1] - design.ticks[0] + 1)
    needed = max(3 * len(design.features), 20) * span / len(design.ticks)
    return [length for length in (span // 16, span // 4) if length >= needed]


def compare_windows(
    estimator: Any,
    audited: OutOfSample,
    count: int,
    window: int | None,
    lengths: Sequence[int] | None,
    progress: Progress,
) -> WindowChoice | None:
    """Backtest again with each length of training window."""
    design, rows = audited.design, audited.rows
    losses = {window: audited.loss}
    lengths = _default_windows(design) if lengths is None else lengths
    others = [length for length in dict.fromkeys([*sorted(lengths), None]) if length != window]
    if len(audited.folds) < 2:
        return None
    for done, length in enumerate(others):
        progress("Comparing training windows", done, len(others))
        folds = plan_folds(design, count, length)
        if np.array_equal(tested_rows(folds), rows):
            losses[length] = (predict_folds(estimator, design, folds) - audited.actual) ** 2
    if len(losses) < 2:
        return None
    later = rows >= audited.folds[-(len(audited.folds) // 2)].test.start

    def skill(loss: np.ndarray, rival: np.ndarray, part: np.ndarray) -> Skill:
        return measure_skill(loss[part], rival[part], design.ticks[rows[part]], design.horizon)

    def label(length: int | None) -> str:
        step = step_name(design.series.panel.clock, design.series.panel.time)
        return "all the past" if length is None else f"the last {counted(length, step)}"

    skills = pd.DataFrame(
        {
            name: [skill(loss, audited.naive_loss, part).value for loss in losses.values()]
            for name, part in (("earlier", ~later), ("later", later))
        },
        pd.Index(list(map(label, losses)), name="window"),
    )
    chosen = list(losses)[skills["earlier"].argmax()]
    gain = skill(losses[chosen], audited.loss, later)
    return WindowChoice(skills, label(chosen), gain, bool((chosen or np.inf) < (window or np.inf)))


def compare_shuffled(estimator: Any, audited: OutOfSample, rng: np.random.Generator) -> Shuffled:
    """Hold out a random quarter of the tested rows, as a shuffled split would."""
    design, rows = audited.design, audited.rows
    picked = np.sort(rng.choice(len(rows), max(len(rows) // 4, 1), replace=False))
    test = rows[picked]
    fitted = Fitted(estimator, design, np.delete(np.arange(len(design.ticks)), test))
    losses = (fitted(fitted.features[test]) - design.actual[test]) ** 2, audited.loss[picked]
    naive, ticks = audited.naive_loss[picked], design.ticks[test]
    return Shuffled(*(measure_skill(loss, naive, ticks, design.horizon).value for loss in losses))
