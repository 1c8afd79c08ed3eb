"""How each kind of model is called on a batch that is already in its own axis order."""

import os
from pathlib import Path
from typing import Any

from ifonly.errors import IfonlyError
from ifonly.models.adapters.base import RECIPE, Function, Scorer, comes_from
from ifonly.models.adapters.boosters import LightGbmBooster, XgboostBooster
from ifonly.models.adapters.estimators import Estimator, last_step
from ifonly.models.adapters.networks import Keras, Torch
from ifonly.models.adapters.onnx_files import Onnx
from ifonly.models.adapters.outliers import OutlierDetector, detects_outliers
from ifonly.models.detector import Detector


def adapt(model: Any, find_detectors: bool = True) -> Function:
    """The adapter that suits `model`.

    Without `find_detectors`, another library's detector is an ordinary model with its own labels.
    """
    if isinstance(model, str | os.PathLike):
        return Onnx(Path(model), find_detectors)
    if isinstance(model, Detector):
        return Scorer(model)
    if comes_from(model, "keras", "tf_keras") and hasattr(model, "predict_on_batch"):
        return Keras(model)  # which may be a torch module too
    if comes_from(model, "torch"):
        return Torch(model.module() if type(model).__name__ == "ExportedProgram" else model)
    if comes_from(model, "xgboost") and hasattr(model, "save_config"):
        return XgboostBooster(model)
    if comes_from(model, "lightgbm") and hasattr(model, "model_to_string"):
        return LightGbmBooster(model)
    if find_detectors and detects_outliers(last_step(model)):
        return OutlierDetector(model)
    if hasattr(model, "predict") or hasattr(model, "predict_proba"):
        return Estimator(model)
    if callable(model):
        return Function(model)
    if hasattr(model, "transform") or isinstance(model, tuple | list | dict):
        raise IfonlyError(f"A {type(model).__name__} is not a model. {RECIPE}")
    raise IfonlyError(
        f"A {type(model).__name__} is not a model. Give a function, a scikit-learn estimator, "
        "a torch module or the path of an ONNX file."
    )
