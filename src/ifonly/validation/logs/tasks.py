"""What a log's models were asked, and so by which loss and against which rival they are judged."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ifonly.errors import IfonlyError, listing, match_name
from ifonly.models.targets import healthy_among
from ifonly.text import plain_label
from ifonly.validation.alarms import AlarmRecord, Alarms, Costs, judge_alarms
from ifonly.validation.logs import losses
from ifonly.validation.logs.columns import Predictor, names_class
from ifonly.validation.logs.log import Log, mask_rows
from ifonly.validation.logs.losses import Losses
from ifonly.validation.logs.rivals import NAIVE_MODELS, best_rival

_NO, _YES = ("0", "false", "no", "n"), ("1", "true", "yes", "y")
LASTING = 3  # rows: where what is predicted lasts so long, it is judged as events too


@dataclass(frozen=True)
class Task:
    """The models' losses, the audited one first, and those of their `naive` rival."""

    loss_name: str
    actual: np.ndarray
    models: list[Losses]
    naive: Losses
    rivals: dict[str, float] = field(default_factory=dict)
    classes: list[Any] | None = None
    alarms: Alarms | None = None


def predicting_numbers(
    log: Log, predictors: Sequence[Predictor], baseline: Any, season: int | None, named: bool
) -> Task:
    """Unless the models were `named`, the one with the lowest loss is audited."""
    by_quantiles = all(model.point is None for model in predictors)
    if by_quantiles and len({tuple(model.quantiles) for model in predictors}) > 1:
        by_quantiles = False
    unfit = [one.name for one in predictors if one.point is None and 0.5 not in one.quantiles]
    if unfit and not by_quantiles:
        raise IfonlyError(
            f"{listing(unfit)} has neither a median nor the others' quantiles. Audit it on its own."
        )
    models = [losses.of_forecast(log, model, by_quantiles) for model in predictors]
    if not named and len(models) > 1:
        shared = np.isfinite(sum(model.loss for model in models))
        models.sort(key=lambda one: (one.name in NAIVE_MODELS, one.loss[shared].sum()))
    judged = mask_rows(judged_rows(models[0], log.keys.target))
    if baseline is None:
        own = [name for name in NAIVE_MODELS if name in log.table and name != models[0].name]
        name, forecast, rivals = best_rival(log, judged, season, own)
    else:
        name, forecast, rivals = str(baseline), log.numbers(baseline), {}
    naive = losses.of_numbers(name, forecast, log.actual)
    if np.isnan(naive.loss[judged]).all():
        raise IfonlyError(f"{name} has no value beside any prediction. Name another --baseline.")
    if by_quantiles:
        naive = losses.with_spread(log, naive, list(models[0].quantiles))
    loss_name = losses.QUANTILE if by_quantiles else losses.SQUARED
    return Task(loss_name, log.actual, models, naive, rivals)


def predicting_classes(
    log: Log,
    predictors: Sequence[Predictor],
    healthy: Any,
    threshold: float | None,
    fails_within: int | None,
    costs: Costs | None,
) -> Task:
    """Alarms against a healthy class where there is one, and else each class for itself."""
    classes = list(log.classes or [])
    as_alarms = any(option is not None for option in (threshold, fails_within, costs))
    sound = _sound_class(classes, healthy)
    single = [model.point for model in predictors if not model.chances]
    numeric = [name for name in single if log.table[name].dtype.kind in "biuf"]
    # Numbers beside classes that are numbers too may be verdicts.
    scored = [name for name in numeric if not _are_labels(log.numbers(name), classes)]
    if as_alarms or scored or healthy is not None or (len(classes) <= 2 and sound is not None):
        if sound is None:
            raise IfonlyError(f"Say which of {listing(classes)} needs no alarm, with --healthy.")
        scores = {model.name: _alarm_score(log, model, classes, sound) for model in predictors}
        failing = np.where(np.isnan(log.actual), np.nan, log.actual != sound)
        return _alarms(log, scores, failing, threshold, fails_within, costs)
    if single:
        answers = [losses.class_numbers(log, name, classes) for name in single]
        models = [
            losses.of_verdicts(str(name), verdicts, log.actual)
            for name, verdicts in zip(single, answers, strict=True)
        ]
        naive = losses.fixed_answer(log.actual, _varied(log, log.actual, models[0]))
        return Task(losses.BALANCED, log.actual, models, naive, classes=classes)
    models = [
        losses.of_chances(
            model.name,
            np.column_stack([log.numbers(model.chances[c]) for c in classes]),
            log.actual,
        )
        for model in predictors
    ]
    counts = np.bincount(
        log.actual[_varied(log, log.actual, models[0])].astype(int), None, len(classes)
    )
    shares = np.broadcast_to(counts / counts.sum(), (len(log.actual), len(classes)))
    naive = losses.of_chances("the usual rate of each class", shares, log.actual)
    return Task(losses.BRIER, log.actual, models, naive, classes=classes)


def judged_rows(model: Losses, target: Any) -> np.ndarray:
    """The mask of the rows that have both a prediction and an outcome."""
    judged = ~np.isnan(model.loss)
    if judged.sum() < 10:
        raise IfonlyError(
            f"Only {judged.sum()} rows have both {model.name!r} and {target!r}, and an audit needs "
            "10. Wait for more, or give the outcomes with --actuals."
        )
    return judged


def _alarms(
    log: Log,
    scores: dict[str, np.ndarray],
    failing: np.ndarray,
    threshold: float | None,
    fails_within: int | None,
    costs: Costs | None,
) -> Task:
    if not isinstance(log.horizons, int):
        raise IfonlyError("Alarms are judged at one horizon. Keep the rows of one.")
    name, score = next(iter(scores.items()))
    are_chances = all(not ((part < 0) | (part > 1)).any() for part in scores.values())
    are_verdicts = all(not ((part > 0) & (part < 1)).any() for part in scores.values())
    if not are_chances and threshold is None and (costs is None or len(scores) > 1):
        raise IfonlyError(
            f"{listing(scores)} holds scores outside 0 to 1. Give the --threshold above which it "
            "alarms or, for one model, --miss-cost and --false-alarm-cost to find the best. "
            "If they are probabilities in percent, divide them by 100."
        )
    record = AlarmRecord.of(log.places, log.units, failing, fails_within)
    due = record.due
    as_alarms = any(option is not None for option in (threshold, fails_within, costs))
    as_alarms |= are_verdicts
    judged_rows(losses.of_numbers(name, score, due), log.keys.target)
    alarms = None
    if as_alarms or record.usual_length >= LASTING:
        limit = 0.5 if threshold is None and are_chances else threshold
        alarms = judge_alarms(
            record,
            score,
            limit,
            costs,
            log.sample.clock,
            log.step_name,
            log.times[log.moments],
            log.ids,
        )
        threshold = alarms.threshold
    if as_alarms:
        models = [
            losses.of_verdicts(
                name,
                np.where(np.isnan(part), np.nan, part > threshold),
                due,
                probability=part if are_chances and not are_verdicts else None,
                score=part,
            )
            for name, part in scores.items()
        ]
        naive = losses.fixed_answer(due, _varied(log, due, models[0]))
        return Task(losses.BALANCED, due, models, naive, classes=[False, True], alarms=alarms)
    models = [losses.of_numbers(name, part, due, probability=part) for name, part in scores.items()]
    rate = np.full(len(due), due[_varied(log, due, models[0])].mean())
    return Task(
        losses.BRIER, due, models, losses.of_numbers("the usual rate", rate, due), alarms=alarms
    )


def _varied(log: Log, actual: np.ndarray, model: Losses) -> np.ndarray:
    """The judged rows, if more than one thing happened in them."""
    judged = judged_rows(model, log.keys.target)
    if not np.ptp(actual[judged]):
        wrong = model.size[judged].mean()
        raise IfonlyError(
            f"{log.keys.target!r} never varies beside a prediction, so no skill shows, only that "
            f"{model.name} was off by {wrong:.1%} on average. Add a period with another outcome."
        )
    return judged


def _sound_class(classes: list[Any], healthy: Any) -> int | None:
    spelt = [plain_label(label).casefold() for label in classes]
    if healthy is not None:
        return match_name(plain_label(healthy).casefold(), spelt, "healthy class")
    if set(spelt) <= {*_NO, *_YES}:
        return next((spelt.index(word) for word in _NO if word in spelt), -1)
    likely = healthy_among(classes)
    return None if likely is None else classes.index(likely)


def _are_labels(values: np.ndarray, classes: list[Any]) -> bool:
    numbers = [label for label in classes if not isinstance(label, str)]
    return len(numbers) > 1 and bool((np.isin(values, numbers) | np.isnan(values)).all())


def _alarm_score(log: Log, model: Predictor, classes: list[Any], sound: int) -> np.ndarray:
    """High where the model says that something is wrong."""
    if model.chances:
        return 1 - log.numbers(model.chances[classes[sound]])
    if log.table[model.point].dtype.kind in "biuf":
        values = log.numbers(model.point)
        if not _are_labels(values, classes):
            is_healthy = isinstance(classes[sound], str) and names_class(
                model.point, classes[sound]
            )
            return 1 - values if sound >= 0 and is_healthy else values
        return np.where(np.isnan(values), np.nan, values != classes[sound])
    words = log.table[model.point].dropna().unique().tolist()
    known = {plain_label(label).casefold() for label in classes}
    if known & {plain_label(word).casefold() for word in words}:
        words = list(classes)
    elif len(words) > 2 or (own := _sound_class(words, None)) is None:
        words = list(classes)  # and so it is refused, with both spellings
    else:
        sound = own
    verdicts = losses.class_numbers(log, model.point, words)
    return np.where(np.isnan(verdicts), np.nan, verdicts != sound)
