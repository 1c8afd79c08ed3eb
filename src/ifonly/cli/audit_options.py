"""The options of `ifonly audit`, in a group for each kind of audit."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

from cyclopts import Parameter

from ifonly.data.names import names_in, pairs_in
from ifonly.errors import IfonlyError
from ifonly.text import as_option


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

    def levels(self) -> dict[str, float] | None:
        """`quantiles`, as `ifonly.audit_predictions` takes them."""
        if (text := self.quantiles) is None:
            return None
        try:
            return {name: float(level) for name, level in pairs_in(text)}
        except ValueError:
            fix = "Write it as in low=0.1,high=0.9."
            raise IfonlyError(f"--quantiles is {text!r}. {fix}") from None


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


def refuse(options: Any, why: str, allowed: tuple[str, ...] = ()) -> None:
    """Any of a group that was given, unless it is `allowed`. `why` completes "such options"."""
    given = [
        as_option(field.name)
        for field in fields(options)
        if getattr(options, field.name) is not field.default and field.name not in allowed
    ]
    if given:
        raise IfonlyError(f"Leave out {', '.join(given)}: such options {why}.")


def _whole_numbers(text: str, option: str) -> list[int]:
    try:
        return [int(part) for part in text.removesuffix(",").split(",")]
    except ValueError:
        raise IfonlyError(f"{option} is {text!r}. Give whole numbers, as in 1,2,24.") from None
