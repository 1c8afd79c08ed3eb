"""Answers "what if" about time-series models.

Names load on first use, so that `import ifonly` and `ifonly --help` stay quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ifonly.causes.diagnosis import Diagnosis as Diagnosis
    from ifonly.causes.explainer import CauseExplainer as CauseExplainer
    from ifonly.clusters.explainer import ClusterExplainer as ClusterExplainer
    from ifonly.counterfactuals.explainer import Explainer as Explainer
    from ifonly.counterfactuals.forecasts import explain_forecast as explain_forecast
    from ifonly.counterfactuals.goals import Band as Band
    from ifonly.counterfactuals.result.explanation import Explanation as Explanation
    from ifonly.counterfactuals.scoreboard.comparison import compare as compare
    from ifonly.data.io.archives import read_windows as read_windows
    from ifonly.data.io.tables import read_panel as read_panel
    from ifonly.data.io.tables import read_table as read_table
    from ifonly.data.panel import Panel as Panel
    from ifonly.data.splits import BlockSplit as BlockSplit
    from ifonly.data.splits import ForwardSplit as ForwardSplit
    from ifonly.data.splits import UnitSplit as UnitSplit
    from ifonly.data.windows import Windows as Windows
    from ifonly.description.summary import describe as describe
    from ifonly.errors import IfonlyError as IfonlyError
    from ifonly.fleet.run import explain_fleet as explain_fleet
    from ifonly.fleet.sources.folder import Folder as Folder
    from ifonly.fleet.sources.query import Query as Query
    from ifonly.fleet.study import Study as Study
    from ifonly.fleet.watch import Watch as Watch
    from ifonly.forecasting.deepar.estimator import CausalDeepAR as CausalDeepAR
    from ifonly.models.constraints import Constraints as Constraints
    from ifonly.models.detector import Detector as Detector
    from ifonly.models.loading import load_model as load_model
    from ifonly.models.model import Model as Model
    from ifonly.models.training import train as train
    from ifonly.numerics.dtw import dtw_distances as dtw_distances
    from ifonly.numerics.dtw import dtw_path as dtw_path
    from ifonly.numerics.kmeans import DTWKMeans as DTWKMeans
    from ifonly.review.server import serve_review as serve_review
    from ifonly.validation.classifiers import audit_classifier as audit_classifier
    from ifonly.validation.estimators.audit import audit as audit
    from ifonly.validation.forecasters import audit_forecaster as audit_forecaster
    from ifonly.validation.logs.audit import audit_predictions as audit_predictions

_HOMES = {
    "IfonlyError": "errors",
    "describe": "description.summary",
    "read_table": "data.io.tables",
    "read_panel": "data.io.tables",
    "Panel": "data.panel",
    "read_windows": "data.io.archives",
    "Windows": "data.windows",
    "Model": "models.model",
    "Detector": "models.detector",
    "load_model": "models.loading",
    "train": "models.training",
    "Explainer": "counterfactuals.explainer",
    "Explanation": "counterfactuals.result.explanation",
    "Constraints": "models.constraints",
    "Band": "counterfactuals.goals",
    "explain_forecast": "counterfactuals.forecasts",
    "compare": "counterfactuals.scoreboard.comparison",
    "CauseExplainer": "causes.explainer",
    "Diagnosis": "causes.diagnosis",
    "ClusterExplainer": "clusters.explainer",
    "dtw_distances": "numerics.dtw",
    "dtw_path": "numerics.dtw",
    "DTWKMeans": "numerics.kmeans",
    "explain_fleet": "fleet.run",
    "Folder": "fleet.sources.folder",
    "Query": "fleet.sources.query",
    "Study": "fleet.study",
    "Watch": "fleet.watch",
    "serve_review": "review.server",
    "CausalDeepAR": "forecasting.deepar.estimator",
    "audit": "validation.estimators.audit",
    "audit_predictions": "validation.logs.audit",
    "audit_classifier": "validation.classifiers",
    "audit_forecaster": "validation.forecasters",
    "ForwardSplit": "data.splits",
    "BlockSplit": "data.splits",
    "UnitSplit": "data.splits",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ifonly' has no attribute {name!r}")
    return getattr(import_module(f"ifonly.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
