"""Opening a model by its path, or by the name of a function."""

import importlib
import importlib.util
import os
import re
import sys
import warnings
from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from ifonly.errors import IfonlyError, cause, listing, require
from ifonly.models.trained import read_model
from ifonly.storage.files import PathLike

_PICKLES = (".pkl", ".pickle", ".joblib", ".sav")
_TORCH_FILES = (".pt", ".pth", ".pt2", ".torchscript")
_KERAS_FILES = (".keras", ".h5")


def load_model(spec: PathLike, trust: bool = False) -> Any:
    """Open a model, in a form that the explainers take.

    Parameters
    ----------
    spec
        A file from `train`; an ONNX file, whose path is returned; "module:name" or "file.py:name"
        for a function or model in your own code; or a pickle, joblib, torch or Keras file; or one
        from the `save_model` of XGBoost or LightGBM.
    trust
        Allow pickle, joblib, torch and Keras files. Loading one runs whatever code it holds.
    """
    path = Path(spec)
    module, _, name = os.fspath(spec).rpartition(":")
    if not path.is_file():
        if module and all(part.isidentifier() for part in name.split(".")):
            return _from_code(module, name)
        raise IfonlyError(
            f"There is no model file at {path}. Check the path, or name a function as module:name."
        )
    suffix = path.suffix.lower()
    if suffix == ".onnx":
        return path
    if suffix == ".py":
        raise IfonlyError(f"Name the function in {path} as well, as in {path}:predict.")
    if suffix not in _PICKLES + _TORCH_FILES + _KERAS_FILES:
        return _booster(path) or read_model(path)
    if not trust:
        raise IfonlyError(
            f"Loading {path.name} would run any code inside it. If you trust its source, add "
            "--trust (trust=True in Python); otherwise ask for the model as ONNX."
        )
    return _from_pickle(path, suffix)


def _booster(path: Path) -> Any:
    """The booster in a file of XGBoost's or LightGBM's, which is known by its start; else None."""
    with path.open("rb") as file:
        start = file.read(24)
    try:
        if re.match(rb'\{(\s*"|L.{8})learner', start):  # JSON, or its binary form
            return importlib.import_module("xgboost").Booster(
                model_file=bytearray(path.read_bytes())
            )
        if re.match(rb"tree\r?\nversion", start):
            return importlib.import_module("lightgbm").Booster(model_str=path.read_text("utf-8"))
    except Exception as error:
        raise IfonlyError(
            f"Cannot load the booster in {path.name} ({cause(error)}). Install the library that "
            "saved it, or save it again."
        ) from error
    return None


def _from_pickle(path: Path, suffix: str) -> Any:
    import joblib

    torch = require("torch", "torch", "A torch model") if suffix in _TORCH_FILES else None
    _make_importable(Path.cwd())  # a pickle only names its classes
    try:
        if suffix in _KERAS_FILES:
            model = importlib.import_module("keras").models.load_model(path, compile=False)
        elif torch is None:
            model = joblib.load(path)
        elif suffix == ".pt2":
            model = torch.export.load(path).module()
        else:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*TorchScript archive")
                model = torch.load(path, map_location="cpu", weights_only=False)
    except Exception as error:
        raise IfonlyError(
            f"Cannot load {path.name} ({cause(error)}). It needs the classes and library "
            "versions that saved it: install them, or export the model as ONNX."
        ) from error
    parts = model.values() if isinstance(model, Mapping) else model
    if isinstance(model, Mapping | tuple | list) and any(hasattr(p, "predict") for p in parts):
        raise IfonlyError(
            f"{path.name} holds several things: {listing(type(p).__name__ for p in parts)}. Save "
            "the model alone or, if it needs a scaler, make_pipeline(scaler, model)."
        )
    if isinstance(model, Mapping):
        raise IfonlyError(
            f"{path.name} holds a dictionary, such as weights, and no model. Build the model in "
            "a Python file and name it as file.py:name."
        )
    return model


def _from_code(source: str, name: str) -> Any:
    file = Path(source if source.endswith(".py") else f"{source}.py").resolve()
    if source.endswith(".py") and not file.is_file():
        raise IfonlyError(f"There is no Python file at {source}. Check the model's path.")
    _make_importable(file.parent)
    try:
        module = _run(file) if file.is_file() else importlib.import_module(source)
    except (Exception, SystemExit) as error:
        raise IfonlyError(
            f"Importing {source} failed ({cause(error)}). See that Python can import it from here."
        ) from error
    try:
        model = reduce(getattr, name.split("."), module)
    except AttributeError as error:
        raise IfonlyError(f"{source} has no {name!r}. Name a function or model in it.") from error
    if isinstance(model, type):
        raise IfonlyError(f"{source}:{name} is a class. Name a fitted instance, or a function.")
    return model


def _run(file: Path) -> ModuleType:
    """Import `file` under its own name, without displacing another module of that name."""
    other = sys.modules.get(file.stem)
    if other and getattr(other, "__file__", None) == str(file):
        return other
    spec: Any = importlib.util.spec_from_file_location(file.stem, file)
    module = sys.modules[file.stem] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[file.stem]
        raise
    finally:
        if other:
            sys.modules[file.stem] = other
    return module


def _make_importable(folder: Path) -> None:
    """For good, since worker processes inherit the path; last, so that it hides no package."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
