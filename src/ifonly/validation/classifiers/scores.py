"""From a classifier's verdicts to its scores: overall, by unit and over time."""

from typing import Any

import numpy as np
import pandas as pd

from ifonly.validation.calibration import reliability
from ifonly.validation.skill import Skill, measure_skill, skill_over_time


def score_verdicts(
    table: pd.DataFrame, groups: np.ndarray, names: list[Any], sound: int | None
) -> dict[str, Any]:
    """A report's figures. Classes are positions in `names`, and `sound` is the healthy one."""
    wrong = table["actual"] != table["predicted"]
    recall = (~wrong).groupby(table["actual"]).mean()
    # Weighted so that each class counts the same: the mean loss is then the balanced error.
    weights = 1 / table.groupby("actual")["actual"].transform("size")
    losses = pd.DataFrame({"own": weights * wrong, "naive": weights * (1 - 1 / len(recall))})

    def ordered(by: pd.Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        by = by.sort_values(kind="stable")
        return *losses.loc[by.index].to_numpy().T, pd.factorize(by)[0]

    # A window that straddles two blocks of time joins the earlier one.
    joined = pd.Series(groups).where(groups >= 0).ffill().fillna(0)
    test = measure_skill(*ordered(joined), 0)
    if not wrong.any():  # no error to spread an interval, so each class of each group is one trial
        trials, chance = table.groupby([groups, "actual"]).ngroups, 1 / len(recall)
        test = Skill(1, (0.025 ** (1 / trials) - chance) / (1 - chance), 1, 2 * chance**trials)
    scores = {"balanced_accuracy": recall.mean(), "accuracy": 1 - wrong.mean()}
    over_time = pd.DataFrame(columns=["skill", "low", "high"], dtype=float)
    if "time" in table and table["time"].nunique() > 1:
        times = pd.Index(table["time"].sort_values())
        over_time = skill_over_time(*ordered(table["time"]), times, 1)
    happened = ~wrong if sound is None else table["actual"] != sound
    calibration = pd.DataFrame(columns=["stated", "observed", "windows"], dtype=float)
    if "probability" in table:
        calibration, scores["calibration_error"] = reliability(
            table["probability"].to_numpy(), happened.to_numpy(), "windows"
        )
    if sound is not None:
        alarm = table["predicted"] != sound
        scores |= {"false_alarms": alarm[~happened].mean(), "missed": (~alarm)[happened].mean()}
    by_unit = _by_unit(table, sound)
    if "warning" in by_unit:
        scores["warning"] = by_unit["warning"].median()
    labels = np.array(names, dtype=object)
    named = {side: labels[table[side]] for side in ("actual", "predicted")}
    return {
        "test": test,
        "baseline": "one fixed answer",
        "scores": scores,
        "over_time": over_time,
        "predictions": table.assign(**named),
        "recall": recall.set_axis(labels[recall.index]),
        "calibration": calibration,
        "by_unit": by_unit,
        "healthy": None if sound is None else names[sound],
    }


def _by_unit(table: pd.DataFrame, sound: int | None) -> pd.DataFrame:
    if "unit" not in table:
        return pd.DataFrame()
    units, right = table["unit"], table["actual"] == table["predicted"]
    balanced = right.groupby([units, table["actual"]]).mean().groupby("unit").mean()
    columns = {"windows": units.groupby(units).size(), "balanced_accuracy": balanced}
    if sound is not None:
        alarm = table["predicted"] != sound
        columns["false_alarms"] = (
            alarm.astype(float).where(table["actual"] == sound).groupby(units).mean()
        )
    if "steps_left" in table:
        # The warning is the alarm that stays on: an early flicker that stops warns nobody.
        left = table["steps_left"]
        last_quiet = left.where(~alarm, np.inf).groupby(units).transform("min")
        columns["warning"] = left.where(left < last_quiet).groupby(units).max().fillna(0)
        columns["warning"] = columns["warning"].where(np.isfinite(left).groupby(units).all())
    return pd.DataFrame(columns)
