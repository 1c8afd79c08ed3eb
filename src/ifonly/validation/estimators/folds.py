"""Fitting on the past and predicting what follows, fold by fold."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ifonly.data.splits import ForwardSplit
from ifonly.errors import IfonlyError, cause, match_name
from ifonly.progress import Progress, silent
from ifonly.validation.estimators.design import Design
from ifonly.validation.estimators.series import FIRST_SHARE

FEWEST_ROWS = 20
ESTIMATORS = {
    "ridge": Ridge(),
    "linear": LinearRegression(),
    "forest": RandomForestRegressor(50, min_samples_leaf=5, max_features=1 / 3, max_samples=0.5),
    "boosting": HistGradientBoostingRegressor(),
}


class Fold(NamedTuple):
    """Runs of a design's rows."""

    train: slice
    test: slice


def plan_folds(design: Design, count: int, window: int | None) -> list[Fold]:
    """Folds that test on all but the first fifth of the times, or less if training needs more.

    Training ends at the last label that is known when the fold's first forecast is made.
    """
    if len(design.ticks) < FEWEST_ROWS:
        raise IfonlyError(
            f"Only {len(design.ticks)} rows have a target and all its lags, and an audit needs "
            f"{FEWEST_ROWS}: use fewer lags or more data, or fill or ignore the gaps."
        )
    ticks, times = design.ticks, np.arange(design.series.span)
    enough = ticks[min(max(3 * len(design.features), FEWEST_ROWS), len(ticks) - 1)]
    start = max(int(FIRST_SHARE * len(times)), min(enough, (ticks[0] + len(times)) // 2)) + 1
    splitter = ForwardSplit(
        count, length=0, horizon=design.horizon, window=window, start=start + design.horizon - 1
    )
    folds = [
        Fold(*(slice(*np.searchsorted(ticks, [side[0], side[-1] + 1])) for side in sides))
        for sides in splitter.split(times)
    ]
    folds = [fold for fold in folds if all(side.stop > side.start for side in fold)]
    if not folds:
        raise IfonlyError("No fold has rows on both sides: fill the gaps, or use a longer window.")
    return folds


def tested_rows(folds: list[Fold]) -> np.ndarray:
    """The test rows of every fold."""
    return np.concatenate([np.arange(fold.test.start, fold.test.stop) for fold in folds])


def checked_estimator(estimator: Any, design: Design, random_state: int | None) -> Any:
    """An unfitted copy, with a seed wherever it has none."""
    if isinstance(estimator, str):
        named = list(ESTIMATORS.values())[match_name(estimator, ESTIMATORS, "estimator")]
        estimator = make_pipeline(StandardScaler(), named)
    if isinstance(estimator, type) or not all(
        hasattr(estimator, method) for method in ("fit", "predict", "get_params")
    ):
        raise IfonlyError(
            "audit refits its model in each fold, so it takes a scikit-learn estimator such as "
            "Ridge(). For a fitted model, use audit_classifier or audit_forecaster."
        )
    if _classifies(estimator) and not np.isin(design.actual, (0, 1)).all():
        raise IfonlyError(
            f"A classifier needs a target of 0 and 1, which {design.series.name!r} is not: "
            "use a regressor, or audit_classifier for windows."
        )
    copy = clone(estimator)
    unseeded = [
        name
        for name, value in copy.get_params().items()
        if name.split("__")[-1] == "random_state" and value is None
    ]
    return copy.set_params(**dict.fromkeys(unseeded, random_state)) if unseeded else copy


def _classifies(estimator: Any) -> bool:
    return hasattr(estimator, "__sklearn_tags__") and is_classifier(estimator)


class Fitted:
    """A copy of an estimator, fitted on some of a design's rows. Call it to predict."""

    def __init__(self, estimator: Any, design: Design, train: np.ndarray | slice) -> None:
        self.features, labels = design.examples(train)
        self.names, self.model = design.names, clone(estimator)
        if _classifies(estimator) and not np.ptp(labels[train]):
            self.model = DummyClassifier()  # before the first event, many classifiers refuse to fit
        self._ask("fit", self.features[train], labels[train].copy())

    def __call__(self, features: np.ndarray) -> np.ndarray:
        if _classifies(self.model) and hasattr(self.model, "predict_proba"):
            answers = self._ask("predict_proba", features) @ self.model.classes_
        else:
            answers = np.asarray(self._ask("predict", features), float).ravel()
        if len(answers) != len(features) or not np.isfinite(answers).all():
            raise IfonlyError("The estimator must predict one finite number for each row: mend it.")
        return answers

    def _ask(self, method: str, features: np.ndarray, *labels: np.ndarray) -> Any:
        # Pipelines may pick columns by name. A bare linear model cannot, and would spend longer
        # on checking a table than on fitting it.
        bare = type(self.model).__module__.startswith("sklearn.linear_model.")
        table = features.copy() if bare else pd.DataFrame(features, columns=self.names, copy=True)
        try:
            return getattr(self.model, method)(table, *labels)
        except Exception as error:
            raise IfonlyError(
                f"The estimator could not {method} {len(table):,} rows of {len(self.names)} "
                f"features ({cause(error)}). Check its settings."
            ) from error


def predict_folds(
    estimator: Any,
    design: Design,
    folds: list[Fold],
    progress: Progress = silent,
    inspect: Callable[[Fitted, Fold], None] | None = None,
) -> np.ndarray:
    """The predictions for `tested_rows`. `inspect` is shown each fold's model before it goes."""
    parts = []
    for done, fold in enumerate(folds):
        progress("Testing on what follows", done, len(folds))
        fitted = Fitted(estimator, design, fold.train)
        parts.append(fitted(fitted.features[fold.test]))
        if inspect:
            inspect(fitted, fold)
    return np.concatenate(parts)
