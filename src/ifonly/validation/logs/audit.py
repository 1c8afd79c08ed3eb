"""`audit_predictions`: how is the model that is running really doing?"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ifonly.data import roles
from ifonly.data.panel import Panel
from ifonly.data.table_info import TableInfo
from ifonly.errors import IfonlyError, check_count, listing
from ifonly.models.targets import MOST_CLASSES
from ifonly.report.result import Provenance
from ifonly.text import counted
from ifonly.validation.alarms import Costs
from ifonly.validation.logs import columns, tasks
from ifonly.validation.logs.columns import Predictor
from ifonly.validation.logs.findings import log_findings
from ifonly.validation.logs.gaps import gaps_in
from ifonly.validation.logs.history import trace
from ifonly.validation.logs.log import Keys, find_keys, read_log
from ifonly.validation.logs.report import LogReport
from ifonly.validation.logs.scoring import Scoring
from ifonly.validation.report import stated

DRAWN_TIMES = 600


def audit_predictions(
    table: pd.DataFrame | Panel,
    *,
    target: str = "y",
    predicted: str | Sequence[str] | None = None,
    time: str | None = None,
    unit: str | None = None,
    horizon: int | str | None = None,
    cutoff: str | None = None,
    actuals: pd.DataFrame | None = None,
    inputs: Sequence[str] | None = None,
    quantiles: Mapping[str, float] | None = None,
    baseline: str | None = None,
    season: int | None = None,
    healthy: Any = None,
    threshold: float | None = None,
    fails_within: int | None = None,
    miss_cost: float | None = None,
    false_alarm_cost: float | None = None,
) -> LogReport:
    """Score what a model really predicted: how it does now, when it broke, and why.

    Nothing is fitted. A cross-validation table of Nixtla's libraries or Prophet needs no options.

    Parameters
    ----------
    table
        A row for each prediction, in any order.
    target
        The column of what happened: numbers or classes, and blank where it is not yet known.
    predicted
        The column of predictions, or several to compare, of which the first is audited. Quantiles
        such as `yhat-lo-80` or `yhat_p90` and probabilities such as `p_worn` go by what they begin
        with. By default one named like "yhat" or, beside a cutoff, all, with the best first.
    time, unit
        The columns of the time that is predicted and of the series. By default they are found.
    horizon, cutoff
        How many steps ahead it predicted (1), as a number or a column; or else the column of the
        last time that was known. Columns of these names are found.
    actuals
        A table with the unit, time and target, for outcomes from before the log or that came later.
    inputs
        The columns that may explain a break. By default all other numeric ones.
    quantiles
        The level of each column of quantiles, where its name does not say: {"high": 0.9}.
    baseline
        A column to measure skill against. By default the best naive forecast.
    season
        The period of the seasonal naive rival. By default the calendar's and the data's own.
    healthy
        The class that needs no alarm. By default 0, or one named like "ok".
    threshold
        A score above this is an alarm. By default 0.5 for probabilities.
    fails_within
        The target marks failures, and an alarm is due in this many steps before each. By default
        it marks the rows on which an alarm is due.
    miss_cost, false_alarm_cost
        What a failure without an alarm and a false call cost. They give the best threshold.
    """
    if season is not None:
        check_count("season", season, 2)
    if threshold is not None and not np.isfinite(threshold):
        raise IfonlyError(f"threshold is {threshold}. Give a finite number.")
    given = table.info.shown_on(table.table) if isinstance(table, Panel) else table
    table, notes = roles.flattened(given), list[str]()
    if table.empty:
        raise IfonlyError("The log has no rows. Give a row for each prediction.")
    if actuals is not None and roles.find(table, target) is None:
        table[target] = (
            roles.flattened(actuals).get(target, pd.Series()).iloc[:0].reindex(table.index)
        )
    names, inputs = _listed(predicted), None if inputs is None else _listed(inputs)
    readings = [*names, *(inputs or ()), *(quantiles or ()), baseline]
    keys = find_keys(
        table, readings, notes, target=target, unit=unit, time=time, cutoff=cutoff, horizon=horizon
    )
    baseline = roles.column(table, baseline, "baseline column")
    is_named = bool(names or quantiles)
    if not is_named:
        taken = [*keys.columns, baseline, *(roles.find(table, name) for name in inputs or ())]
        names = columns.unnamed_models(table, taken, every=keys.cutoff is not None)

    costs = Costs.of(miss_cost, false_alarm_cost)
    for_alarms = stated(
        healthy=healthy, threshold=threshold, fails_within=fails_within, costs=costs
    )
    for_numbers = stated(quantiles=quantiles, baseline=baseline, season=season)
    outcomes = [
        part[keys.target] for part in (table, actuals) if part is not None and keys.target in part
    ]
    predictors, has_classes = _predictors(table, keys, names, outcomes, for_alarms, for_numbers)
    log = read_log(table, keys, predictors[0].columns[0], actuals, has_classes, notes)
    if has_classes:
        task = tasks.predicting_classes(log, predictors, healthy, threshold, fails_within, costs)
    else:
        task = tasks.predicting_numbers(log, predictors, baseline, season, is_named)

    used = [*keys.columns, baseline, *(name for model in predictors for name in model.columns)]
    if inputs is None:
        others = [name for name in table if name not in used and not columns.quantile_of(name)]
        inputs = [name for name in others if table[name].dtype.kind in "biuf"]
    else:
        inputs = [roles.column(table, name, "input column") for name in inputs]
    options = {
        name: value
        for name, value in vars(keys).items()
        if keys.cutoff is None or name != "horizon"
    }
    options |= {"predicted": [model.name for model in task.models], "inputs": inputs or None}
    source = TableInfo.of(given).source or f"a table of {counted(len(table), 'row')}"
    provenance = Provenance(
        source, task.models[0].name, stated(**options, **for_alarms, **for_numbers)
    )
    return _report(Scoring(log, task), inputs, notes, provenance)


def _predictors(
    table: pd.DataFrame,
    keys: Keys,
    names: list[Any],
    outcomes: list[pd.Series],
    for_alarms: dict[str, Any],
    for_numbers: dict[str, Any],
) -> tuple[list[Predictor], bool]:
    """The models, and whether they predict classes."""
    if own := [name for name in names if roles.find(table, name) in keys.columns]:
        raise IfonlyError(f"{listing(own)} has two roles. Name the column of predictions.")
    are_numbers = all(part.dtype.kind in "iuf" for part in outcomes)
    classes = pd.concat([part.head(10_000) for part in outcomes]).dropna().unique()
    if len(classes) <= MOST_CLASSES:
        classes = pd.concat(outcomes).dropna().unique()
    if len(classes) > MOST_CLASSES or not len(classes):
        are_classes = False
    elif not for_numbers and (found := columns.class_predictors(table, names, classes.tolist())):
        return found, True
    else:
        is_flag = set(classes) <= {0, 1} and keys.cutoff is None and not for_numbers
        are_classes = not are_numbers or bool(for_alarms) or is_flag
    if misplaced := for_numbers if are_classes else for_alarms:
        held, needed = ("classes", "numbers") if are_classes else ("numbers", "classes")
        raise IfonlyError(
            f"{keys.target!r} holds {held}. Leave out {listing(misplaced)}: that is for {needed}."
        )
    if are_classes:
        found_columns = [roles.column(table, name, "predicted column") for name in names]
        return [Predictor(str(name), name) for name in found_columns], True
    return columns.number_predictors(table, names, for_numbers.get("quantiles")), False


def _report(
    scoring: Scoring, inputs: list[Any], notes: list[str], provenance: Provenance
) -> LogReport:
    log, task, track, model = scoring.log, scoring.task, scoring.track, scoring.model
    traced = trace(scoring, inputs, notes)
    scores, calibration = scoring.scores()
    drawn = {"actual": "actual", "predicted": "predicted", "error": "size"}
    path = {name: track.means(key, most=DRAWN_TIMES) for name, key in drawn.items()}
    gaps, missing = gaps_in(scoring)
    report = LogReport(
        model=model.name,
        target=str(log.keys.target),
        horizon=log.horizon,
        step=log.step_name,
        loss=task.loss_name,
        interval=scoring.interval.name if scoring.interval else None,
        test=scoring.skill(),
        baseline=task.naive.name,
        rivals=task.rivals,
        scores=scores,
        **traced,
        predictions=_predictions(scoring),
        path=pd.DataFrame(path, track.times[track.starts(most=DRAWN_TIMES)]),
        calibration=calibration,
        by_series=scoring.series_table(),
        by_horizon=scoring.horizon_table(),
        models=scoring.model_table(traced["present"]),
        alarms=task.alarms,
        notes=[*notes, *gaps],
        provenance=provenance,
    )
    if len(task.models) > 1 and report.models.empty:
        apart = "The models were not compared: fewer than 10 rows have a prediction from each."
        report = replace(report, notes=[*report.notes, apart])
    return report.with_findings([*missing, *log_findings(report, scoring, bool(inputs))])


def _predictions(scoring: Scoring) -> pd.DataFrame:
    log, task, rows = scoring.log, scoring.task, scoring.rows
    sides: dict[str, Any] = {"actual": scoring.actual, "predicted": scoring.model.predicted[rows]}
    if task.classes is None:
        sides["naive"] = task.naive.predicted[rows]
    else:
        sides = {name: pd.Index(task.classes)[side.astype(int)] for name, side in sides.items()}
    table = {"time": log.times[log.moments[rows]], **sides}
    if log.keys.unit is not None:
        table["unit"] = pd.Categorical.from_codes(scoring.units, list(log.ids))
    if not isinstance(log.horizons, int):
        table["horizon"] = log.horizons[rows]
    return pd.DataFrame(table, copy=False)


def _listed(names: Any) -> list[Any]:
    return [] if names is None else [names] if np.isscalar(names) else list(dict.fromkeys(names))
