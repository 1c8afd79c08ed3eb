"""A function of one series' history and the horizon."""

import inspect
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ifonly.backtesting.engines.base import AS_IT_IS, Engine, Exposure
from ifonly.backtesting.series import Series
from ifonly.errors import IfonlyError
from ifonly.models.adapters.base import comes_from

_FORM = "Write it as def forecast(history, horizon), and return (horizon,) or (paths, horizon)."


class Function(Engine):
    """With a parameter `known` it also gets those columns, over the history and the horizon."""

    fitting = AS_IT_IS

    def __init__(self, model: Any) -> None:
        self.model, inner = model, model.func if isinstance(model, partial) else model
        self.name = getattr(inner, "__name__", type(inner).__name__)
        self.name = "The function" if self.name == "<lambda>" else self.name
        signature = inspect.signature(model)
        self.takes_known = "known" in signature.parameters
        try:
            signature.bind(0, 0, **({"known": 0} if self.takes_known else {}))
        except TypeError:
            raise IfonlyError(f"{self.name} takes {signature}. {_FORM}") from None
        if fitted := next((type(part).__name__ for part in _held(model) if _is_fitted(part)), ""):
            reason = f"It holds a {fitted} that was fitted in advance, on rows that are not known."
            self.exposure = Exposure("bad", reason)

    def quantiles_of(self, series: Series, horizon: int, levels: np.ndarray) -> np.ndarray:
        more = {"known": pd.DataFrame(series.known, series.times)} if self.takes_known else {}
        answer = np.asarray(self.model(series.values.copy(), horizon, **more), float)
        paths = np.atleast_2d(answer)
        if paths.shape[1:] != (horizon,):
            raise IfonlyError(f"{self.name} returned {answer.shape} for {horizon} steps. {_FORM}")
        return paths.T if len(paths) == 1 else np.quantile(paths, levels, axis=0).T


def _held(function: Any, depth: int = 3) -> list[Any]:
    """The objects that a callable names, carries or is part of, and those that they do."""
    if isinstance(function, partial):
        parts = [function.func, *function.args, *function.keywords.values()]
    elif inspect.ismethod(function):
        parts = [function.__self__, function.__func__]
    elif inspect.isfunction(function):
        named = inspect.getclosurevars(function)
        parts = [*named.nonlocals.values(), *named.globals.values(), *(function.__defaults__ or ())]
    elif isinstance(function, dict | list | tuple):
        parts = list(function.values() if isinstance(function, dict) else function)[:20]
    else:
        is_code = inspect.ismodule(function) or inspect.isclass(function)
        parts = [] if is_code else list(getattr(function, "__dict__", {}).values())
    return [function, *(held for part in parts if depth for held in _held(part, depth - 1))]


def _is_fitted(part: Any) -> bool:
    """A network, or an estimator with what it learnt under names like coef_."""
    if inspect.ismodule(part) or inspect.isclass(part):
        return False
    is_native = comes_from(part, "torch", "keras", "xgboost", "lightgbm")
    if is_native and not hasattr(part, "get_params"):
        return hasattr(part, "predict") or hasattr(part, "forward")
    names = getattr(part, "__dict__", ())
    learnt = any(name.endswith("_") and not name.startswith("_") for name in names)
    return hasattr(part, "predict") and (learnt or "_Booster" in names or "_results" in names)
