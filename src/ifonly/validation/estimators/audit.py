"""`audit`: does an estimator hold up over time?"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from ifonly.data.names import one_or_many
from ifonly.data.panel import Panel
from ifonly.errors import IfonlyError, check_count
from ifonly.progress import Progress, silent
from ifonly.report.result import Provenance
from ifonly.validation.checks import indexed, step_name, without_repeats
from ifonly.validation.estimators import comparisons, diagnostics, importance
from ifonly.validation.estimators.design import Design
from ifonly.validation.estimators.findings import estimator_findings
from ifonly.validation.estimators.folds import Fitted, checked_estimator, plan_folds, predict_folds
from ifonly.validation.estimators.history import trace
from ifonly.validation.estimators.importance import Reliance
from ifonly.validation.estimators.jumps import find_jumps
from ifonly.validation.estimators.leaks import find_leaks
from ifonly.validation.estimators.report import AuditReport
from ifonly.validation.estimators.scores import OutOfSample
from ifonly.validation.estimators.series import assign_roles
from ifonly.validation.inference import LeastSquares
from ifonly.validation.preparation import Lags, Step, lag_steps
from ifonly.validation.report import stated
from ifonly.validation.skill import measure_skill

COMPARED_VALUES = 50_000  # above this, refitting a model that is not linear is left to the user


def audit(
    estimator: Any,
    table: pd.DataFrame | Panel,
    *,
    target: str = "y",
    time: str | None = None,
    unit: str | None = None,
    lags: int | Iterable[int] = 10,
    inputs: Sequence[str] | None = None,
    known: Sequence[str] = (),
    horizon: int = 1,
    season: int | None = None,
    change: int | None = None,
    prepare: Sequence[Step] = (),
    ignore_gaps: bool = False,
    folds: int = 5,
    window: int | None = None,
    compare: bool | int | Sequence[int] | None = None,
    random_state: int | None = 0,
    progress: Progress = silent,
) -> AuditReport:
    """Test whether an estimator beats doing nothing, what it leans on, and when it worked.

    Copies of the estimator are fitted on the past and asked about what follows.

    Parameters
    ----------
    estimator
        A scikit-learn regressor or pipeline, or a classifier if the target is 0 or 1.
        Or "ridge", "linear", "forest" or "boosting", each on scaled features.
    table
        One row for each time, or for each unit and time, in any order.
    target, time, unit
        Column names. The time and the unit are by default found as by `Panel.from_table`.
    lags
        How many of the target's past values the model sees, or a list of steps back. They count
        from the predicted time, so three steps ahead the nearest is `y_lag3`.
    inputs
        Columns whose past the model also sees: by default all other numeric ones. They get the
        target's nearest lags, up to 24 features in all and at least one each.
    known
        Columns that are known in advance, such as a planned price. They are not lagged.
    horizon
        How many steps ahead to predict.
    season
        The period of the seasonal naive rival. By default the calendar's and the data's own.
    change
        Predict the target's percent change against a trailing window of this length.
    prepare
        Steps such as `FillGaps()`, `ReplaceOutliers()`, `Smooth()` and `Rolling()`, for the target
        and the inputs. They are fitted in each fold; scores are against the untouched target.
    ignore_gaps
        Take each row as one step after the last, however long after it comes.
    folds
        How many times to refit.
    window
        Train on only this many of the latest steps.
    compare
        Whether to try other training windows and a shuffled split, or which window lengths. By
        default it does, unless the model is not linear and the table is large.
    """
    check_count("horizon", horizon, 1)
    check_count("folds", folds, 1)
    optional = [("season", season, 2), ("change", change, 2), ("random_state", random_state, 0)]
    for name, value, least in optional:
        if value is not None:
            check_count(name, value, least)
    steps, lengths = _checked_steps(prepare), _checked_lengths(compare, folds)
    back = lag_steps(lags, horizon)
    if not back and inputs is not None and len(inputs):
        raise IfonlyError("Without lags the inputs go unseen: ask for lags, or name them known.")

    known, inputs = one_or_many(known), None if inputs is None else one_or_many(inputs)
    panel = without_repeats(table, unit, time, [target], [*known, *(inputs or ())])
    panel, index = indexed(panel, ignore_gaps=ignore_gaps)
    series = assign_roles(panel, index, target, inputs if back else (), known)
    if max(season or 0, horizon, change or 0) >= index.span:
        raise IfonlyError(
            f"The table spans only {index.span:,} steps: shorten the horizon, season or change."
        )
    design = Design(series.for_preparation(steps, change), back, horizon, steps)
    plan = plan_folds(design, folds, window)
    estimator = checked_estimator(estimator, design, random_state)
    rng = np.random.default_rng(random_state)
    reliance = Reliance(design, plan, rng)
    predicted = predict_folds(estimator, design, plan, progress, reliance.add)
    tested = OutOfSample(design, plan, predicted, season)

    notes, windows, shuffled = [*series.panel.notes, *design.left_out()], None, None
    slow = not reliance.linear and len(design.rows) * len(design.names) > COMPARED_VALUES
    if compare is None and slow:
        notes.append(
            "To save time, other windows and a shuffle were not tried; compare turns them on."
        )
    elif compare is None or lengths is not None or compare:
        windows = comparisons.compare_windows(estimator, tested, folds, window, lengths, progress)
        shuffled = comparisons.compare_shuffled(estimator, tested, rng)

    progress("Looking for breaks and faults", 0, 1)
    options = stated(
        target=series.name,
        time=panel.time,
        unit=panel.unit,
        lags=back if isinstance(lags, Iterable) else lags,
        inputs=list(series.inputs) or None,
        known=list(series.known) or None,
        horizon=horizon,
        season=season,
        change=change,
        prepare=list(map(repr, steps)) or None,
        ignore_gaps=ignore_gaps,
        folds=folds,
        window=window,
        compare=compare if lengths is None else lengths,
        random_state=random_state,
    )
    parts = list(estimator.named_steps.values()) if isinstance(estimator, Pipeline) else [estimator]
    name = ", then ".join(" ".join(repr(part).split()) for part in parts)
    provenance = Provenance(panel.source, name, options)
    found = {"windows": windows, "shuffled": shuffled, "notes": notes}
    return _report(estimator, tested, reliance, change=change, provenance=provenance, **found)


def _report(estimator: Any, tested: OutOfSample, reliance: Reliance, **rest: Any) -> AuditReport:
    """Score the predictions and examine the series."""
    design, permuted = tested.design, reliance.importance()
    features, labels = design.examples(slice(None))
    slopes = None
    if reliance.linear:
        slopes = importance.linear_coefficients(Fitted(estimator, design, slice(None)), features)
    fit = LeastSquares(features, labels)
    coefficients, shifting = permuted.iloc[:0], pd.DataFrame()
    if slopes is not None:
        coefficients = importance.coefficient_table(design, slopes, fit)
        shifting = importance.shifting_coefficients(design, features, labels, fit)
    losses = tested.loss, tested.naive_loss, tested.ticks
    report = AuditReport(
        model=type(estimator[-1] if isinstance(estimator, Pipeline) else estimator).__name__,
        target=design.series.name,
        horizon=design.horizon,
        step=step_name(design.series.panel.clock, design.series.panel.time),
        test=measure_skill(*losses, design.horizon),
        baseline=tested.baseline,
        rivals=tested.rivals,
        scores=tested.accuracy(),
        predictions=tested.predictions(),
        naive=pd.Series(tested.naive, name=tested.baseline),
        folds=tested.by_fold(),
        coefficients=coefficients,
        coefficient_path=reliance.coefficient_path(),
        importance=permuted,
        autocorrelation=diagnostics.autocorrelations(tested),
        lag_pairs=diagnostics.lag_pairs(design),
        stationarity=diagnostics.stationarity(tested),
        leaks=find_leaks(design, fit),
        jumps=find_jumps(design.series),
        **trace(tested, features),
        **rest,
    )
    supported = pd.Series(fit.coefficients, design.names).iloc[np.argsort(-np.abs(fit.weights))]
    return report.with_findings(estimator_findings(report, shifting, supported, tested.bias()))


def _checked_lengths(compare: Any, folds: int) -> list[int] | None:
    """The training windows that `compare` names, or None if it only says yes or no."""
    if compare is None or isinstance(compare, bool | np.bool_):
        return None
    several = isinstance(compare, Iterable) and not isinstance(compare, str)
    lengths = list(compare) if several else [compare]
    for length in lengths:
        check_count("A window in compare", length, 1)
    if folds < 2 and lengths:
        raise IfonlyError("Comparing windows takes two folds, to choose and to check: use more.")
    return lengths


def _checked_steps(prepare: Sequence[Step]) -> list[Step]:
    steps = list(prepare) if isinstance(prepare, Iterable) else [prepare]
    for step in steps:
        if not isinstance(step, Step) or isinstance(step, Lags):
            raise IfonlyError(
                f"{type(step).__name__} cannot go in prepare, which takes FillGaps, "
                "ReplaceOutliers, Smooth, Rolling and PercentChange. Set lags with lags=, and put "
                "other transformers in a pipeline with the estimator."
            )
    return steps
