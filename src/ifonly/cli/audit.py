"""`ifonly audit`: does a model hold up over time?"""

import shutil
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import ifonly
from ifonly.cli.console import output_aside, progress_bar, tell
from ifonly.cli.failures import Failures
from ifonly.cli.options import Json, Seed, Trust
from ifonly.cli.outputs import check_outputs, deliver
from ifonly.cli.reading import Reading, Windowing, names_in
from ifonly.cli.subject import SubjectOptions
from ifonly.errors import IfonlyError, listing

if TYPE_CHECKING:
    import pandas as pd

    from ifonly.data.panel import Panel
    from ifonly.validation.report import AuditResult

_MODELS = ("ridge", "linear", "forest", "boosting", "deepar")


@Parameter(name="*", group="Predicting a column")
@dataclass(frozen=True, kw_only=True)
class BacktestOptions:
    """What an estimator sees, and how it is tested.

    Parameters
    ----------
    lags
        How many past values the model sees (10), or which, as in 1,2,24.
    inputs
        Columns whose past it also sees, separated by commas, or 'none'. By default all.
    known
        Columns that are known in advance, separated by commas.
    horizon
        How many steps ahead to predict: 1, or 14 for deepar. For a log, it may be a column.
    season
        The period of the seasonal naive rival. By default the calendar's and the data's own.
    change
        Predict the percent change against a trailing window of this length.
    fill
        Carry values over at most this many missing steps.
    outliers
        Replace values that lie this many standard deviations from the recent level.
    smooth
        Smooth what the model sees over this many steps.
    rolling
        Add the mean and spread of this many steps as features.
    ignore_gaps
        Take each row as one step after the last, however long after it comes.
    gaps
        For a forecaster, what a step without a row means. By default zero for counts that come
        near it but never show it, and otherwise missing.
    folds
        How many times to refit (5), or for a forecaster how many times to forecast (12).
    window
        Train on only this many of the latest steps.
    compare
        Other training windows to try, as in 50,100; or 'yes' or 'no'.
    control
        For deepar, the columns that you set, such as a price, separated by commas.
    trained_until
        For a forecaster that cannot be refitted, the last time that it learnt from.
    """

    lags: str | None = None
    inputs: str | None = None
    known: str | None = None
    horizon: str | None = None
    season: int | None = None
    change: int | None = None
    fill: int | None = None
    outliers: float | None = None
    smooth: int | None = None
    rolling: int | None = None
    ignore_gaps: bool = False
    gaps: Literal["zero", "missing"] | None = None
    folds: int | None = None
    window: int | None = None
    compare: str | None = None
    control: str | None = None
    trained_until: str | None = None

    def steps_ahead(self) -> Any:
        """The horizon as a number, if it is one."""
        is_number = self.horizon and self.horizon.removeprefix("-").isdecimal()
        return int(self.horizon or 0) if is_number else self.horizon

    def keywords(self) -> dict[str, Any]:
        """Those that were given, as `ifonly.audit` takes them."""
        from ifonly.validation.preparation import FillGaps, ReplaceOutliers, Rolling, Smooth

        given = {name: value for name, value in vars(self).items() if value is not None}
        if self.horizon is not None:
            given["horizon"] = self.steps_ahead()
        steps = {
            "fill": FillGaps,
            "outliers": ReplaceOutliers,
            "smooth": Smooth,
            "rolling": Rolling,
        }
        given["prepare"] = [step(given.pop(name)) for name, step in steps.items() if name in given]
        given |= {name: names_in(given[name]) for name in ("inputs", "known") if name in given}
        if self.lags is not None:
            lags = _whole_numbers(self.lags, "--lags")
            given["lags"] = lags if "," in self.lags else lags[0]
        if self.compare in ("yes", "no"):
            given["compare"] = self.compare == "yes"
        elif self.compare is not None:
            given["compare"] = _whole_numbers(self.compare, "--compare")
        return given


@Parameter(name="*", group="Auditing a window classifier")
@dataclass(frozen=True, kw_only=True)
class ClassifierOptions:
    """A fitted classifier's answers.

    Parameters
    ----------
    new_data
        The model from 'ifonly train' has seen none of this file, so score all of it.
    classes
        Names for the model's output columns, in order and separated by commas.
    model_layout
        The axis order that the model takes. Needed with several channels, unless it declares it.
    model_output
        What the model returns, where its answers do not show it.
    model_head
        The name or position of the output that is the model's answer, where it has several.
    """

    new_data: bool = False
    classes: str | None = None
    model_layout: Literal["channels_first", "channels_last", "time_only"] | None = None
    model_output: Literal["probabilities", "logits", "labels"] | None = None
    model_head: str | None = None


@Parameter(name="*", group="Auditing a log of predictions")
@dataclass(frozen=True, kw_only=True)
class LogOptions:
    """What a model in production really predicted.

    Parameters
    ----------
    predicted
        The column of predictions, or several to compare, separated by commas. The first is audited.
    cutoff
        The column of the last time that was known. A table with a column 'cutoff' is a log.
    actuals
        A table of outcomes from before the log, or that came later.
    quantiles
        The levels of columns whose names do not say, as in low=0.1,high=0.9.
    baseline
        A column to measure skill against. By default the best naive forecast.
    """

    predicted: str | None = None
    cutoff: str | None = None
    actuals: Path | None = None
    quantiles: str | None = None
    baseline: str | None = None


@Parameter(name="*", group="Judging alarms")
@dataclass(frozen=True, kw_only=True)
class AlarmOptions:
    """For a log of classes, or a window classifier.

    Parameters
    ----------
    fails_within
        An alarm is due when a failure is at most this many steps away. By default as trained.
    healthy
        The class that is no alarm.
    threshold
        Take the model's one number as a score, and any above this as an alarm.
    miss_cost
        What a failure without an alarm costs.
    false_alarm_cost
        What a false call costs. With --miss-cost, it gives the best threshold.
    """

    fails_within: int | None = None
    healthy: str | None = None
    threshold: float | None = None
    miss_cost: float | None = None
    false_alarm_cost: float | None = None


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
    from ifonly.validation.report import checked_gate

    check_outputs([data, model, log.actuals], page=out, tables=[predictions])
    is_own = model is not None and model not in _MODELS
    if model and names_chronos(model):
        target = target or "y"
    elif model and is_own and ":" not in model and not Path(model).exists():
        raise IfonlyError(f"There is no model {model!r}. Give a file, or {listing(_MODELS)}.")
    checked_gate(fail_on, fail_under)
    if model is not None:
        _refuse(log, "are for a log, which needs no --model")
    if model and is_own and target is None:
        _refuse(backtest, "need --target")
        report = _audit_classifier(
            data, model, trust, classifier, alarms, failures, windowing, reading
        )
    else:
        _refuse(classifier, "are for a window classifier")
        _refuse(failures, "are for a window classifier")
        _refuse(windowing, "are for a window classifier", allowed=("unit", "time"))
        target, panel = target or "y", None
        if log == LogOptions():
            readings = [target, *names_in(backtest.control or "")]
            panel = reading.panel(data, windowing.unit, windowing.time, readings)
        if panel is None or (model is None and _is_cross_validation(panel)):
            table = _read_log(data, windowing, reading) if panel is None else panel
            report = _audit_log(table, target, log, backtest, alarms, windowing, reading)
        else:
            _refuse(alarms, "are for a window classifier, or for a log with --predicted")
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


def _is_cross_validation(panel: "Panel") -> bool:
    """As Nixtla's libraries and Prophet write it."""
    table = panel.table
    return {"ds", "cutoff"} <= set(table) and bool(
        (table["cutoff"].dtype.kind == table["ds"].dtype.kind)
        and (table["cutoff"] < table["ds"]).all()
    )


def _refuse(options: Any, why: str, allowed: tuple[str, ...] = ()) -> None:
    given = [
        f"--{field.name.replace('_', '-')}"
        for field in fields(options)
        if getattr(options, field.name) is not field.default and field.name not in allowed
    ]
    if given:
        raise IfonlyError(f"Leave out {', '.join(given)}: such options {why}.")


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
    _refuse(backtest, "are for a model that is refitted", ("inputs", "horizon", "season"))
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
        quantiles=None if log.quantiles is None else _levels(log.quantiles),
        baseline=log.baseline,
        season=backtest.season,
        **vars(alarms),
    )


def _read_log(path: Path, windowing: Windowing, reading: Reading) -> "pd.DataFrame":
    table = ifonly.read_table(path, unit=windowing.unit, time=windowing.time, **vars(reading))
    tell(table.attrs["notes"])
    return table


def _levels(text: str) -> dict[str, float]:
    pairs = (part.rpartition("=") for part in names_in(text))
    try:
        return {name: float(level) for name, _, level in pairs}
    except ValueError:
        raise IfonlyError(f"--quantiles is {text!r}. Write it as in low=0.1,high=0.9.") from None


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
    _refuse(options, "are not for a forecaster", allowed)
    with progress_bar() as progress:
        return ifonly.audit_forecaster(
            model,
            panel,
            horizon=options.steps_ahead(),
            target=None if names_its_columns(model) and model.target == target else target,
            known=names_in(options.known or "none"),
            gaps=options.gaps,
            trained_until=options.trained_until,
            origins=12 if options.folds is None else options.folds,
            progress=progress,
        )


def _audit_deepar(
    panel: "Panel", target: str, seed: int, options: BacktestOptions
) -> "AuditResult":
    allowed = "control", "known", "horizon", "season", "gaps", "folds"
    _refuse(options, "are not for deepar", allowed)
    model = ifonly.CausalDeepAR(
        horizon=14 if options.horizon is None else options.steps_ahead(),
        target=target,
        control=names_in(options.control or "control"),
        time=panel.time or "ds",
        unit=panel.unit,
        covariates=names_in(options.known or "none"),
        season=options.season,
        gaps=options.gaps or "auto",
        random_state=seed,
    )
    origins = 12 if options.folds is None else options.folds
    with progress_bar() as progress:
        return ifonly.audit_forecaster(model, panel, origins=origins, progress=progress)


def _whole_numbers(text: str, option: str) -> list[int]:
    try:
        return [int(part) for part in text.removesuffix(",").split(",")]
    except ValueError:
        raise IfonlyError(f"{option} is {text!r}. Give whole numbers, as in 1,2,24.") from None
