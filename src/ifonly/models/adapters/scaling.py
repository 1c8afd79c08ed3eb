"""Notices an estimator that was fitted on scaled readings and is now given raw ones."""

from typing import Any

import numpy as np

from ifonly.errors import IfonlyError
from ifonly.models.adapters.base import RECIPE

_SCALED = 10  # scaled readings lie within this of zero
_FAR = 5  # times the largest value that the model learnt
_CERTAIN = 100  # log-odds
_FEWEST_WINDOWS, _LEAST_SHARE, _TREES = 20, 0.25, 20


def check_scale(model: Any, table: np.ndarray) -> None:
    """Such a model gives one verdict whatever it is shown, and that may be the all-clear."""
    if len(table) < _FEWEST_WINDOWS or not len(learnt := _learnt_values(model, table)):
        return
    reach, nearest = max(np.abs(learnt).max(), 1), np.abs(table).min(0)
    far = nearest > _FAR * reach
    if reach <= _SCALED and far.mean() >= _LEAST_SHARE:
        raise IfonlyError(
            f"The model expects values within about ±{reach:.2g}, as scaled readings are, but "
            f"{far.sum():,} of its {len(far):,} inputs lie far outside in every window, at about "
            f"{np.median(np.abs(table[:, far])):.4g}. {RECIPE}"
        )


def _learnt_values(model: Any, table: np.ndarray) -> np.ndarray:
    """Values from the range of the model's training inputs, as far as it shows them."""
    for name in ("support_vectors_", "_fit_X"):
        if isinstance(kept := getattr(model, name, None), np.ndarray):
            return kept
    members = getattr(model, "estimators_", [model])
    members = members.ravel() if isinstance(members, np.ndarray) else members
    trees = [getattr(member, "tree_", None) for member in list(members)[:_TREES]]
    if splits := [t.threshold[t.feature >= 0] for t in trees if hasattr(t, "threshold")]:  # type: ignore[union-attr]
        return np.concatenate(splits)
    if type(model).__name__.startswith("LogisticRegression"):
        # It keeps no inputs, but is absurdly sure of raw ones, and torn over standardised ones.
        standard = (table - table.mean(0)) / (table.std(0) + 1e-12)
        raw, scaled = (rows @ model.coef_[0] + model.intercept_[0] for rows in (table, standard))
        if (raw.min() > _CERTAIN or raw.max() < -_CERTAIN) and scaled.min() < 0 < scaled.max():
            return np.quantile(standard, [0.001, 0.999])
    return np.empty(0)
