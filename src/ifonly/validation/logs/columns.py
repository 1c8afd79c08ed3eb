"""Which columns of a log hold each model's predictions, going by their usual names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import pandas as pd

from ifonly.data import roles
from ifonly.errors import IfonlyError, listing
from ifonly.text import plain_label

USUAL_NAMES = ("yhat", "y_hat", "y_pred", "predicted", "prediction", "forecast")
PROPHET_LEVELS = {"lower": 0.1, "upper": 0.9}  # its intervals are of 80% unless it is told
_NUMBER = r"\d+(?:\.\d+)?"
_INTERVAL = re.compile(rf"(.+)[-_](lo|hi)[-_]({_NUMBER})")
_QUANTILE = re.compile(rf"(?:(.+?)[-_ ])?(?:(ql|q|p|quantile)[-_]?({_NUMBER})|(0\.\d+))", re.I)
_WORD = re.compile(r"(.+)[-_](median|lower|upper)")


@dataclass(frozen=True)
class Predictor:
    """One model's columns: a `point`, `quantiles` by level, or `chances` by class."""

    name: str
    point: Any = None
    quantiles: Mapping[float, Any] = field(default_factory=dict)
    chances: Mapping[Any, Any] = field(default_factory=dict)

    @property
    def columns(self) -> list[Any]:
        """All of them."""
        own = [] if self.point is None else [self.point]
        return list(dict.fromkeys([*own, *self.quantiles.values(), *self.chances.values()]))


def quantile_of(column: Any) -> tuple[str, float] | None:
    """The model and level that a name such as "ETS-lo-80", "yhat_p90" or "0.9" stands for."""
    name = str(column)
    if found := _INTERVAL.fullmatch(name):
        model, level = found[1], 0.5 + float(found[3]) / (200 if found[2] == "hi" else -200)
    elif found := _WORD.fullmatch(name):
        model, level = found[1], PROPHET_LEVELS.get(found[2], 0.5)
    elif found := _QUANTILE.fullmatch(name):
        number = found[3] or found[4]
        if len(number) == 1 and number != "5":  # q1 is a quarter or a sensor, and p1 a pressure
            return None
        model, level = found[1] or "", float(number) / (1 if float(number) < 1 else 100)
    else:
        return None
    return (model, round(level, 6)) if 0 < level < 1 else None


def is_cross_validation(table: pd.DataFrame) -> bool:
    """Whether it is a log as Nixtla's libraries and Prophet write one."""
    if not {"ds", "cutoff"} <= set(table) or table["cutoff"].dtype.kind != table["ds"].dtype.kind:
        return False
    return bool((table["cutoff"] < table["ds"]).all())


def unnamed_models(table: pd.DataFrame, taken: Sequence[Any], every: bool) -> list[Any]:
    """The models of a table whose user named none: the usual names, or else `every` other one."""
    free = [name for name in table if name not in taken]
    if usual := [name for name in free if str(name).casefold() in USUAL_NAMES]:
        return usual
    free = [name for name in free if name not in ("index", "fold", "Unnamed: 0")]
    free = [name for name in free if table[name].dtype.kind in "iuf" and table[name].count()]
    if not every or not free:
        raise IfonlyError(
            f"Name the column of predictions with --predicted. Choose from {listing(table)}."
        )
    return list(dict.fromkeys((quantile_of(name) or [name])[0] or name for name in free))


def number_predictors(
    table: pd.DataFrame, names: Sequence[Any], quantiles: Mapping[Any, Any] | None
) -> list[Predictor]:
    """Each of `names` is a column, or what the names of a model's quantiles begin with."""
    families: dict[str, dict[float, Any]] = {}
    for column in table:
        if found := quantile_of(column):
            families.setdefault(found[0], {})[found[1]] = column
    if quantiles is not None:
        if len(names) > 1:
            raise IfonlyError("--quantiles goes with one model. Name others' like 'model-q-90'.")
        given = {
            _level(level): roles.column(table, name, "column of a quantile")
            for name, level in quantiles.items()
        }
        point = roles.column(table, names[0], "predicted column") if names else None
        return [Predictor("The model" if point is None else str(point), point, _sorted(given))]
    points: dict[str, Any] = {}
    levels: dict[str, dict[float, Any]] = {}
    for name in names:
        if str(name) in families and roles.find(table, name) is None:
            levels[str(name)] = families[str(name)]
            continue
        column = roles.column(table, name, "predicted column")
        if found := quantile_of(column):
            levels.setdefault(found[0], {})[found[1]] = column
        else:
            points[str(column)], levels[str(column)] = column, families.get(str(column), {})
    return [
        Predictor(name or "The model", points.get(name), _sorted(own))
        for name, own in levels.items()
    ]


def class_predictors(
    table: pd.DataFrame, names: Sequence[Any], classes: Sequence[Any]
) -> list[Predictor] | None:
    """Models with a probability for each class, as in p_ok and p_worn; None if there are none.

    `names` are those columns, or what they begin with.
    """
    families: dict[str, dict[Any, Any]] = {}
    for label in sorted(classes, key=lambda label: -len(plain_label(label))):
        used = {column for family in families.values() for column in family.values()}
        for column in table:
            if column not in used and (found := names_class(column, label)):
                families.setdefault(found[1] or "", {})[label] = column
    asked = {roles.find(table, name) for name in names}
    chosen = [
        Predictor(prefix or "The model", chances=family)
        for prefix, family in families.items()
        if len(family) > 1
        and ({*family.values()} <= asked or (prefix in names and prefix not in table))
    ]
    for model in chosen:
        if lacking := [label for label in classes if label not in model.chances]:
            raise IfonlyError(
                f"{model.name} has no column for the probability of {listing(lacking)}. Add one."
            )
    named = {part for model in chosen for part in (model.name, *model.columns)}
    if chosen and (others := [n for n in names if not {n, roles.find(table, n)} & named]):
        raise IfonlyError(f"{listing(others)} is no probability of a class. Audit it on its own.")
    order = [str(name) for name in names]
    return sorted(chosen, key=lambda m: order.index(m.name) if m.name in order else 0) or None


def names_class(column: Any, label: Any) -> re.Match[str] | None:
    """A match, whose group is the model, if the column's name ends with the class's."""
    return re.fullmatch(rf"(?:(.*)[-_ .:])?{re.escape(plain_label(label))}", str(column), re.I)


def _level(level: Any) -> float:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise IfonlyError(f"A quantile's level is {level!r}. Give one such as 0.9, as in high=0.9.")
    return float(level)


def _sorted(levels: dict[float, Any]) -> dict[float, Any]:
    return dict(sorted(levels.items()))
