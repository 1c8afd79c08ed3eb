"""`ifonly audit`: does a model hold up over time?"""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import ifonly
from ifonly.cli.audit_options import (
    AlarmOptions,
    BacktestOptions,
    ClassifierOptions,
    LogOptions,
    refuse,
)
from ifonly.cli.console import output_aside, progress_bar, tell
from ifonly.cli.failures import Failures
from ifonly.cli.options import Json, Seed, Trust
from ifonly.cli.outputs import check_outputs, deliver
from ifonly.cli.reading import Reading, Windowing
from ifonly.cli.subject import SubjectOptions
from ifonly.data.names import names_in
from ifonly.errors import IfonlyError, listing

if TYPE_CHECKING:
    import pandas as pd

    from ifonly.data.panel import Panel
    from ifonly.validation.report import AuditResult

_MODELS = ("ridge", "linear", "forest", "boosting", "deepar")


def audit(
    data: Path,
    /,
    *,
    target: str | None = None,
    model: str | None = None,
    out: Path | None = None,
    predictions: Path | None = None,
    fail_under: Annotated[float | None, Parameter(allow_leading_hyphen=True)] = None,
    fail_on: str | None = None,
    json: Json = False,
    seed: Seed = 0,
    trust: Trust = False,
    backtest: BacktestOptions = BacktestOptions(),
    log: LogOptions = LogOptions(),
    alarms: AlarmOptions = AlarmOptions(),
    classifier: ClassifierOptions = ClassifierOptions(),
    failures: Failures = Failures(),
    windowing: Windowing = Windowing(),
    reading: Reading = Reading(),
) -> int:
    """Test whether a model beats doing nothing, what it leans on, and when it stopped working.

    Examples:

      ifonly audit log.csv --target y --predicted yhat --fail-on bad
      ifonly audit sales.csv --target y --time ds --out audit.html
      ifonly audit sales.csv --target y --known price --fail-under 0.1
      ifonly audit sales.csv --target y --model deepar --control price --horizon 7
      ifonly audit sales.csv --target y --model amazon/chronos-2 --horizon 7
      ifonly audit train_FD001.txt --model model.ifonly

    Parameters
    ----------
    data
        A log of predictions, a table, or for a classifier an archive of labelled windows.
    target
        The column to predict.
    model
        ridge (the default), linear, forest, boosting or deepar; or your own, as file.py:name or a
        model file. Your own is refitted to predict --target; without one it is a window classifier.
        It may be a forecaster: a function of (history, horizon), a model of statsforecast,
        mlforecast or GluonTS, or a Chronos model's name or folder.
    out
        Write a page to this path.
    predictions
        Write every prediction to this .csv or .parquet file.
    fail_under
        Exit with status 1 if the skill is below this, or on a bad finding such as a leak.
    fail_on
        Exit with status 1 on these findings, separated by commas: kinds such as leak or stopped;
        'bad'; 'caution', which takes in bad ones; or 'none'.
    """
    from ifonly.backtesting.engines.chronos import names_chronos
    from ifonly.validation.logs.columns import is_cross_validation
    from ifonly.validation.report import checked_gate

    check_outputs([data, model, log.actuals], page=out, tables=[predictions])
    is_own = model is not None and model not in _MODELS
    if model and names_chronos(model):
        target = target or "y"
    elif model and is_own and ":" not in model and not Path(model).exists():
        raise IfonlyError(f"There is no model {model!r}. Give a file, or {listing(_MODELS)}.")
    checked_gate(fail_on, fail_under)
    if model is not None:
        refuse(log, "are for a log, which needs no --model")
    if model and is_own and target is None:
        refuse(backtest, "need --target")
        report = _audit_classifier(
            data, model, trust, classifier, alarms, failures, windowing, reading
        )
    else:
        refuse(classifier, "are for a window classifier")
        refuse(failures, "are for a window classifier")
        refuse(windowing, "are for a window classifier", allowed=("unit", "time"))
        target, panel = target or "y", None
        if log == LogOptions():
            readings = [target, *names_in(backtest.control or "")]
            panel = reading.panel(data, windowing.unit, windowing.time, readings)
        if panel is None or (model is None and is_cross_validation(panel.table)):
            table = _read_log(data, windowing, reading) if panel is None else panel
            report = _audit_log(table, target, log, backtest, alarms, windowing, reading)
        else:
            refuse(alarms, "are for a window classifier, or for a log with --predicted")
            if model == "deepar":
                report = _audit_deepar(panel, target, seed, backtest)
            else:
                given = {"target": target, "unit": windowing.unit, "random_state": seed}
                report = _audit_estimator(panel, model or "ridge", trust, backtest, **given)
    tell(report.notes)
    if predictions:
        from ifonly.data.io.export import write_table

        write_table(report.predictions, predictions)
    width = min(shutil.get_terminal_size((100, 24)).columns, 120)
    deliver(report, json, out, predictions, text=replace(report, notes=()).wrapped(width))
    gated = fail_on is not None or fail_under is not None
    failed = report.failures(fail_on, fail_under) if gated else []
    tell(f"Failed. {reason}" for reason in failed)
    return int(bool(failed))


def _audit_classifier(
    data: Path,
    model: str,
    trust: bool,
    options: ClassifierOptions,
    alarms: AlarmOptions,
    failures: Failures,
    windowing: Windowing,
    reading: Reading,
) -> Any:
    subject = SubjectOptions(
        model=model,
        trust=trust,
        classes=options.classes,
        model_layout=options.model_layout,
        model_output=options.model_output,
        model_head=options.model_head,
        threshold=alarms.threshold,
        windowing=windowing,
        reading=reading,
    )
    classifier = subject.load()
    windows, given = failures.read(
        windowing, lambda cut: replace(subject, windowing=cut).windows(classifier, data)
    )
    given |= vars(alarms) | {"new_data": options.new_data}
    del given["threshold"]
    with progress_bar() as progress:
        return ifonly.audit_classifier(classifier, windows, progress=progress, **given)


def _audit_log(
    table: "pd.DataFrame | Panel",
    target: str,
    log: LogOptions,
    backtest: BacktestOptions,
    alarms: AlarmOptions,
    windowing: Windowing,
    reading: Reading,
) -> "AuditResult":
    refuse(backtest, "are for a model that is refitted", ("inputs", "horizon", "season"))
    return ifonly.audit_predictions(
        table,
        target=target,
        predicted=None if log.predicted is None else names_in(log.predicted),
        time=windowing.time,
        unit=windowing.unit,
        horizon=backtest.steps_ahead(),
        cutoff=log.cutoff,
        actuals=log.actuals and _read_log(log.actuals, windowing, reading),
        inputs=None if backtest.inputs is None else names_in(backtest.inputs),
        quantiles=log.levels(),
        baseline=log.baseline,
        season=backtest.season,
        **vars(alarms),
    )


def _read_log(path: Path, windowing: Windowing, reading: Reading) -> "pd.DataFrame":
    table = ifonly.read_table(path, unit=windowing.unit, time=windowing.time, **vars(reading))
    tell(table.attrs["notes"])
    return table


def _audit_estimator(
    panel: "Panel", model: str, trust: bool, options: BacktestOptions, **given: Any
) -> "AuditResult":
    from ifonly.backtesting.adapters import is_forecaster
    from ifonly.backtesting.engines import load_forecaster

    if options.control is not None:
        raise IfonlyError("--control is for --model deepar. Name the column with --known instead.")
    with output_aside():
        estimator = model if model in _MODELS else load_forecaster(model, trust)
    if is_forecaster(estimator):
        return _audit_forecaster(estimator, panel, given["target"], options)
    if options.trained_until is not None:
        raise IfonlyError("Leave out --trained-until: this model is refitted.")
    if options.gaps is not None:
        raise IfonlyError("--gaps is for a forecaster. Use --fill or --ignore-gaps instead.")
    with progress_bar() as progress:
        return ifonly.audit(estimator, panel, progress=progress, **given, **options.keywords())


def _audit_forecaster(
    model: Any, panel: "Panel", target: str, options: BacktestOptions
) -> "AuditResult":
    from ifonly.backtesting.adapters import names_its_columns

    allowed = "known", "horizon", "gaps", "folds", "trained_until"
    refuse(options, "are not for a forecaster", allowed)
    with progress_bar() as progress:
        return ifonly.audit_forecaster(
            model,
            panel,
            horizon=options.steps_ahead(),
            target=None if names_its_columns(model) and model.target == target else target,
            known=names_in(options.known or ""),
            gaps=options.gaps,
            trained_until=options.trained_until,
            origins=12 if options.folds is None else options.folds,
            progress=progress,
        )


def _audit_deepar(
    panel: "Panel", target: str, seed: int, options: BacktestOptions
) -> "AuditResult":
    allowed = "control", "known", "horizon", "season", "gaps", "folds"
    refuse(options, "are not for deepar", allowed)
    model = ifonly.CausalDeepAR(
        horizon=14 if options.horizon is None else options.steps_ahead(),
        target=target,
        control=names_in(options.control or "control"),
        time=panel.time or "ds",
        unit=panel.unit,
        covariates=names_in(options.known or ""),
        season=options.season,
        gaps=options.gaps or "auto",
        random_state=seed,
    )
    origins = 12 if options.folds is None else options.folds
    with progress_bar() as progress:
        return ifonly.audit_forecaster(model, panel, origins=origins, progress=progress)
