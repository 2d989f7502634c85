"""XGBoost boosters, pickled or in XGBoost's JSON and UBJ files."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from reportgen.inputs.models.adapters.numeric import NumericModel
from reportgen.inputs.models.boosters import (
    booster_columns,
    booster_names,
    booster_output_count,
    check_recorded,
    xgboost_settings,
)
from reportgen.inputs.models.files import ModelError, damaged
from reportgen.inputs.models.intake import as_numbered_frame
from reportgen.inputs.models.interface import Answer, Outputs
from reportgen.inputs.models.outputs import classification, multilabel, regression
from reportgen.inputs.models.specs import name_columns
from reportgen.inputs.models.versions import require


def read_xgboost(data: bytes) -> Any:
    xgboost = require("xgboost")
    booster = xgboost.Booster()
    try:
        if not data.rstrip().endswith(b"}"):
            raise ValueError("it ends early")
        booster.load_model(bytearray(data))
    except ValueError as error:
        raise damaged(error) from error
    return booster


class XGBoostModel(NumericModel):
    def __init__(self, booster: Any, listed: Sequence[str] | None) -> None:
        settings = xgboost_settings(booster)
        specs = booster_columns(booster) or []
        check_recorded(specs)
        self._booster = booster
        self._objective = settings["objective"]["name"]
        self.inputs = name_columns(specs, booster_names(booster) or listed)
        self.outputs = self._find_outputs(int(settings["learner_model_param"]["num_class"]))
        self.description = f"XGBoost booster ({self._objective})"
        # After early stopping, a wrapper predicts with its best round and a booster with all.
        best = booster.attr("best_iteration") if booster.attr("scikit_learn") else None
        self._rounds = 0 if best is None else int(best) + 1

    def _find_outputs(self, classes: int) -> Outputs:
        family = self._objective.partition(":")[0]
        targets = booster_output_count(self._booster) or 1
        if family in ("rank", "survival"):
            raise ModelError(f"holds a {self._objective} model, not a classifier or regressor.")
        if family == "multi":
            return classification(range(classes), coded=True)
        saved_as_classifier = "classifier" in (self._booster.attr("scikit_learn") or "")
        if family == "binary" or saved_as_classifier:
            return multilabel(targets) if targets > 1 else classification((0, 1), coded=True)
        return regression(targets)

    def answer(self, features: pd.DataFrame, *, scores: bool = True) -> Answer:
        return super().answer(features, scores=scores and self._objective != "binary:hinge")

    def _compute(self, features: pd.DataFrame) -> np.ndarray:
        from scipy.special import expit, softmax

        values = self._booster.predict(
            require("xgboost").DMatrix(as_numbered_frame(features), enable_categorical=True),
            output_margin=self._objective == "multi:softmax",
            iteration_range=(0, self._rounds),
            validate_features=False,
        )
        if self._objective == "multi:softmax":
            return softmax(values, axis=1)
        return expit(values) if self._objective == "binary:logitraw" else values
