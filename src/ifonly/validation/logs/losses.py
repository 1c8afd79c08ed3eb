"""Each prediction's loss beside its rival's, for numbers, quantiles, probabilities and verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ifonly.errors import IfonlyError, listing
from ifonly.text import number, plain_label
from ifonly.validation.logs.columns import Predictor
from ifonly.validation.logs.log import Log
from ifonly.validation.skill import pinball

SQUARED, QUANTILE = "squared error", "quantile loss"
BRIER, BALANCED = "Brier score", "balanced error"


@dataclass(frozen=True)
class Losses:
    """One forecast of each of a log's rows. `loss` is NaN where it or what happened is missing.

    `size` is the error without its sign, and `error` with it, where it has one.
    """

    name: str
    predicted: np.ndarray
    loss: np.ndarray
    size: np.ndarray
    error: np.ndarray | None = None
    quantiles: dict[float, np.ndarray] = field(default_factory=dict)
    probability: np.ndarray | None = None  # of an alarm or, with several classes, of the verdict
    score: np.ndarray | None = None  # whatever an alarm's threshold is applied to


def of_numbers(name: str, predicted: np.ndarray, actual: np.ndarray, **more: Any) -> Losses:
    """Squared errors."""
    error = predicted - actual
    return Losses(name, predicted, error**2, np.abs(error), error, **more)


def of_forecast(log: Log, model: Predictor, by_quantiles: bool) -> Losses:
    """The loss of a model's point forecast, or of its quantiles."""
    quantiles = {level: log.numbers(column) for level, column in model.quantiles.items()}
    point = quantiles.get(0.5) if model.point is None else log.numbers(model.point)
    if not by_quantiles and point is not None:
        return of_numbers(model.name, point, log.actual, quantiles=quantiles)
    loss = pinball(log.actual, quantiles)
    if point is None:
        return Losses(
            model.name, np.mean(list(quantiles.values()), axis=0), loss, loss, None, quantiles
        )
    return Losses(model.name, point, loss, loss, point - log.actual, quantiles)


def with_spread(log: Log, naive: Losses, levels: Sequence[float]) -> Losses:
    """A naive forecast with the quantiles of its own errors in each series, in hindsight."""
    misses = pd.Series(log.actual - naive.predicted).groupby(log.units)
    spread = misses.quantile(np.array(levels)).unstack().reindex(range(len(log.ids)))
    quantiles = {level: naive.predicted + spread[level].to_numpy()[log.units] for level in levels}
    loss = pinball(log.actual, quantiles)
    return Losses(naive.name, naive.predicted, loss, loss)


def of_chances(name: str, chances: np.ndarray, actual: np.ndarray) -> Losses:
    """Half the Brier score of (rows, classes), which for two classes is the usual one."""
    if (off := np.abs(chances.sum(axis=1) - 1) > 0.05).any() or (chances < 0).any():
        raise IfonlyError(
            f"The probabilities of {name} must lie from 0 to 1 and sum to 1, but a row sums to "
            f"{number(chances[off.argmax()].sum())}. Give a column for every class, as shares."
        )
    loss = ((chances - (actual[:, None] == np.arange(chances.shape[1]))) ** 2).sum(axis=1) / 2
    loss[np.isnan(actual)] = np.nan
    top = chances.max(axis=1)
    verdicts = np.where(np.isnan(top), np.nan, chances.argmax(axis=1))
    return Losses(name, verdicts, loss, np.sqrt(loss), probability=top)


def of_verdicts(name: str, verdicts: np.ndarray, actual: np.ndarray, **more: Any) -> Losses:
    """Errors, weighted so that each class counts the same."""
    wrong = np.where(np.isnan(verdicts + actual), np.nan, verdicts != actual)
    return Losses(name, verdicts, wrong * class_weights(actual, ~np.isnan(wrong)), wrong, **more)


def fixed_answer(actual: np.ndarray, judged: np.ndarray) -> Losses:
    """The rival of verdicts: whichever class it names, its balanced error is the same."""
    wrong = 1 - 1 / len(np.unique(actual[judged])) + 0 * actual
    return Losses("one fixed answer", 0 * actual, wrong * class_weights(actual, judged), wrong)


def class_weights(actual: np.ndarray, judged: np.ndarray) -> np.ndarray:
    """Their mean over the `judged` rows is 1."""
    codes = np.nan_to_num(actual).astype(int)
    counts = np.bincount(codes[judged], minlength=codes.max() + 1)
    return (judged.sum() / max(np.count_nonzero(counts), 1) / counts.clip(1))[codes]


def class_numbers(log: Log, column: Any, classes: list[Any]) -> np.ndarray:
    """A column of labels as positions in `classes`, which gains those that never came true."""
    codes, labels = pd.factorize(log.table[column])
    known = [plain_label(label).casefold() for label in classes]
    spelt = [plain_label(label).casefold() for label in labels.tolist()]
    if len(spelt) and not set(spelt) & set(known):
        raise IfonlyError(
            f"{column!r} holds {listing(labels.tolist(), 4)}, but what happened is "
            f"{listing(classes, 4)}. Spell them alike or, for alarms, name the --healthy class."
        )
    for label, spelling in zip(labels.tolist(), spelt, strict=True):
        if spelling not in known:
            classes.append(label)
            known.append(spelling)
    return np.r_[[known.index(spelling) for spelling in spelt], np.nan][codes[log.rows]]
