"""The native boosters of XGBoost and LightGBM, whose objective tells what their numbers are."""

import json
import re
from typing import Any

import numpy as np

from ifonly.models.adapters.estimators import Tabular
from ifonly.models.replies import Reply

_XGBOOST_OUTPUTS = {
    "binary:logistic": "probabilities",
    "multi:softprob": "probabilities",
    "binary:logitraw": "logits",
    "multi:softmax": "logits",  # its margins, which grade the bare labels that it would give
    "binary:hinge": "labels",
    "reg:logistic": None,
}
_LIGHTGBM_CLASSIFIERS = ("binary", "multiclass", "multiclassova", "cross_entropy")


class XgboostBooster(Tabular):
    def __init__(self, booster: Any) -> None:
        self.objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
        super().__init__(booster, output=_XGBOOST_OUTPUTS.get(self.objective, "values"))
        self.features, self.width = tuple(booster.feature_names or ()), booster.num_features()

    def __call__(self, batch: np.ndarray) -> Reply:
        from xgboost import DMatrix

        table = DMatrix(self.table(batch), feature_names=self.model.feature_names)
        return Reply(self.model.predict(table, output_margin=self.objective == "multi:softmax"))


class LightGbmBooster(Tabular):
    def __init__(self, booster: Any) -> None:
        super().__init__(booster)
        self.features, self.width = tuple(booster.feature_name()), booster.num_feature()
        # `params` may hold any of the objective's aliases, or none of them.
        named = re.search(r"^objective=(\w+)", booster.model_to_string(1), re.MULTILINE)
        if named and named[1] != "custom":
            self.output = "probabilities" if named[1] in _LIGHTGBM_CLASSIFIERS else "values"

    def __call__(self, batch: np.ndarray) -> Reply:
        return Reply(self.model.predict(self.table(batch)))
