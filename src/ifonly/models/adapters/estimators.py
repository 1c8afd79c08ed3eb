"""Estimators in scikit-learn's style, on windows as they are or as rows of a table."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from ifonly.errors import IfonlyError
from ifonly.models.adapters.base import RECIPE, Frame, Function, comes_from
from ifonly.models.adapters.columns import Columns, columns_named
from ifonly.models.adapters.scaling import check_scale
from ifonly.models.replies import Reply

# Where `predict` is the largest output by its very code, asking it too would only double the cost.
_PREDICT_THE_LARGEST = {
    "sklearn.ensemble._forest",
    "sklearn.ensemble._gb",
    "sklearn.ensemble._hist_gradient_boosting.gradient_boosting",
    "sklearn.linear_model._base",
    "sklearn.neural_network._multilayer_perceptron",
    "sklearn.tree._classes",
    "lightgbm.sklearn",
    "xgboost.sklearn",
    "ifonly.models.trained",
}
_TABLE_LIBRARIES = ("sklearn", "pyod", "lightgbm", "xgboost", "catboost")
_TRIED = 8  # windows on which a form of input is tried


class Tabular(Function):
    """A model that takes a table, with a row for each window.

    `width` is the number of columns, if it says. They are readings found by name, all readings of
    a window in their order or, where `rows_may_be_unnamed`, the channels at its last step.
    """

    width: int | None = None
    only_tables, rows_may_be_unnamed = True, False
    columns: Columns | None = None
    layout = "channels_first"

    def settle(self, sample: np.ndarray, frame: Frame) -> None:
        self.columns, self.layout = self._columns(frame), frame.layout

    def declared_layout(self, frame: Frame) -> str | None:
        return None if self._columns(frame) is None else "channels_first"  # any order would do

    def reads_last_row(self, frame: Frame) -> bool:
        columns = self._columns(frame)
        return frame.length > 1 and columns is not None and not columns.lags.any()

    def table(self, batch: np.ndarray) -> np.ndarray:
        if self.columns is None:
            return batch.reshape(len(batch), -1)
        return self.columns.take(batch, self.layout)

    def _columns(self, frame: Frame) -> Columns | None:
        named = columns_named(self.features, frame)
        if named is None and self.rows_may_be_unnamed and self.width == frame.channels:
            return Columns.of_last_row(frame)
        if named is None and self.only_tables:
            self._check_width(frame)
        return named

    def _check_width(self, frame: Frame) -> None:
        if self.width is None or self.width == frame.channels * frame.length:
            return
        length, rest = divmod(self.width, frame.channels)
        hint = "" if rest or length < 2 else f" (--length {length} would fit)"
        raise IfonlyError(
            f"The model expects {self.width:,} features, but a window of {frame} has "
            f"{frame.channels * frame.length:,} readings. Set --channels and --length as it was "
            f"trained{hint}. {RECIPE}"
        )


class Estimator(Tabular):
    """A scikit-learn estimator or pipeline. Its own `predict` is the verdict."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.method, self.flat, self.asks_labels = "predict", False, False
        # A search or a pipeline may hide what its first step knows.
        first = steps_of(model)[0]
        self.width = getattr(first, "n_features_in_", None) or None
        # The second is CatBoost's.
        names = getattr(first, "feature_names_in_", getattr(first, "feature_names_", None))
        self.features = () if names is None else tuple(map(str, names))
        plain = type(model).__module__.partition(".")[0] in _TABLE_LIBRARIES
        self.only_tables = plain and not {"steps", "estimator", "estimators"} & set(vars(model))
        self.as_frame = hasattr(first, "feature_names_in_")
        if classes := np.asarray(getattr(model, "classes_", ())).tolist():
            self.classes, self.output = classes, "labels"
        elif _is_regressor(last_step(model)):
            self.output = "values"
        if hasattr(model, "predict_proba"):
            self.method, self.output = "predict_proba", "probabilities"
        elif self.classes and hasattr(model, "decision_function"):
            # An SVC may score pairs of classes instead.
            pairs = getattr(last_step(model), "decision_function_shape", "") == "ovo"
            if not (pairs and len(self.classes) > 2):
                self.method, self.output = "decision_function", "scores"
        if self.method != "predict" and hasattr(model, "predict"):
            self.asks_labels = not _predicts_the_largest(last_step(model), self.method)
            self.cut = _stated_cut(last_step(model), self.method)

    def settle(self, sample: np.ndarray, frame: Frame) -> None:
        self._find_form(sample[:_TRIED], frame)
        if self.flat:
            check_scale(self.model, self.table(sample))

    def declared_layout(self, frame: Frame) -> str | None:
        # All of aeon takes this order.
        return (
            "channels_first" if comes_from(self.model, "aeon") else super().declared_layout(frame)
        )

    def __call__(self, batch: np.ndarray) -> Reply:
        labels = self.model.predict(self._shaped(batch.copy())) if self.asks_labels else None
        outputs = getattr(self.model, self.method)(self._shaped(batch))
        outputs = self._answer_in(outputs, len(batch))
        return Reply(outputs, None if labels is None else np.ravel(labels))

    def _shaped(self, batch: np.ndarray) -> Any:
        if not self.flat:
            return batch
        table = self.table(batch)
        return pd.DataFrame(table, columns=list(self.features)) if self.as_frame else table

    def _find_form(self, sample: np.ndarray, frame: Frame) -> None:
        """By trial, since a pipeline that starts with a function does not say which it takes."""
        self.layout, columns = frame.layout, self._columns(frame)
        whole, flat = (False, None), (True, None)
        forms: list[tuple[bool, Columns | None]]
        if columns is not None:  # a pipeline on 3-D windows counts their second axis as features
            forms = [(True, columns)] if self.features else [whole, (True, columns)]
        elif self.width is None:
            forms = [whole, flat]
            if self.rows_may_be_unnamed:
                forms.append((True, Columns.of_last_row(frame)))
        else:
            forms = [flat, whole] if self.width == sample[0].size else [whole]
        errors = []
        for self.flat, self.columns in forms:
            try:
                self(sample.copy())
                return
            except IfonlyError:
                raise
            except Exception as error:
                errors.append(error)
        if columns is None:
            self._check_width(frame)
        raise errors[-1 if columns is not None else 0]


def steps_of(model: Any) -> list[Any]:
    """The transformers and then the final estimator, inside any pipelines and searches."""
    kind = type(model)  # a subclass may have a `predict` of its own
    if kind.__module__.startswith(("sklearn.", "imblearn.")):
        if hasattr(model, "best_estimator_"):
            return steps_of(model.best_estimator_)
        if kind.__name__ == "FrozenEstimator":
            return steps_of(model.estimator)
        if kind.__name__ == "Pipeline":
            *first, final = (step for _, step in model.steps)
            return [step for step in first if hasattr(step, "transform")] + steps_of(final)
    return [model]


def last_step(model: Any) -> Any:
    return steps_of(model)[-1]


def _predicts_the_largest(model: Any, method: str) -> bool:
    homes = [
        str(getattr(getattr(model, name, None), "__module__", "")) for name in ("predict", method)
    ]
    return homes[0] in _PREDICT_THE_LARGEST and homes[1].startswith(
        homes[0].partition(".")[0] + "."
    )


def _stated_cut(model: Any, method: str) -> float:
    """The threshold of a FixedThresholdClassifier or its like, as log-odds or as a score."""
    cut: Any = getattr(model, "best_threshold_", getattr(model, "threshold", None))
    if not isinstance(cut, float | int | np.floating):
        return 0.0
    if method == "predict_proba":
        cut = logit(cut) if getattr(model, "response_method", "") != "decision_function" else 0.0
    positive = getattr(model, "pos_label", None)
    of_first = positive is not None and positive == getattr(model, "classes_", [None])[0]
    return float(np.nan_to_num(-cut if of_first else cut, posinf=0, neginf=0))


def _is_regressor(model: Any) -> bool:
    return estimator_type(model) == "regressor" or "Regressor" in type(model).__name__


def estimator_type(model: Any) -> str | None:
    try:
        return model.__sklearn_tags__().estimator_type
    except AttributeError:  # it has no tags, or a mixin without BaseEstimator
        return None
