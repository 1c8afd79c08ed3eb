"""How each library's forecasters are fitted and asked. A library is imported only for its own."""

import os
from pathlib import Path
from typing import Any

from ifonly.backtesting.engines.base import Engine
from ifonly.backtesting.engines.chronos import Chronos, load_chronos, names_chronos
from ifonly.backtesting.engines.functions import Function
from ifonly.backtesting.engines.gluonts import GluonTS
from ifonly.backtesting.engines.nixtla import MLForecast, StatsForecast
from ifonly.errors import IfonlyError, cause
from ifonly.models.adapters.base import comes_from
from ifonly.models.loading import load_model
from ifonly.storage.files import PathLike

_LIBRARIES: dict[str, type[Engine]] = {
    "statsforecast": StatsForecast,
    "mlforecast": MLForecast,
    "gluonts": GluonTS,
    "chronos": Chronos,
}


def engine_type(model: Any) -> type[Engine] | None:
    """The engine that suits a model, if any does."""
    for library, engine in _LIBRARIES.items():
        if comes_from(model, library):
            return engine
    is_function = callable(model) and not isinstance(model, type) and not hasattr(model, "fit")
    return Function if is_function else None


def engine_for(model: Any) -> Engine:
    """A new engine for a model, or for whatever `load_forecaster` opens without trust."""
    if isinstance(model, str | os.PathLike):
        model = load_forecaster(model)
    if isinstance(model, type):
        raise IfonlyError(f"{model.__name__} is a class: give an instance of it.")
    if (engine := engine_type(model)) is None:
        raise IfonlyError(
            f"A {type(model).__name__} is no forecaster. Give a function of (history, horizon), a "
            "model of statsforecast, mlforecast or GluonTS, or a name such as 'amazon/chronos-2'."
        )
    return engine(model)


def load_forecaster(spec: PathLike, trust: bool = False) -> Any:
    """As `load_model`; or a Chronos model by name, or a folder that its library saved."""
    folder = Path(spec)
    if names_chronos(spec):
        return load_chronos(spec)
    if not folder.is_dir():
        return load_model(spec, trust)
    is_nixtla = (folder / "ts.pkl").exists()
    if not (is_nixtla or (folder / "gluonts-config.json").exists()):
        raise IfonlyError(f"{folder} holds no model of Chronos, mlforecast or GluonTS. Check it.")
    if not trust:
        raise IfonlyError(
            f"Loading {folder.name} would run any code inside it. If you trust its source, add "
            "--trust; in Python, open it with its own library and pass the model."
        )
    try:
        return (MLForecast if is_nixtla else GluonTS).load(folder)
    except Exception as error:
        raise IfonlyError(
            f"Cannot load {folder.name} ({cause(error)}). Install the library that saved it."
        ) from error
