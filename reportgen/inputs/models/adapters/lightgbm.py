"""LightGBM boosters, pickled or in LightGBM's text files."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from reportgen.inputs.models.adapters.numeric import NumericModel
from reportgen.inputs.models.boosters import booster_columns, booster_names
from reportgen.inputs.models.files import ModelError, damaged
from reportgen.inputs.models.outputs import classification, regression
from reportgen.inputs.models.specs import name_columns
from reportgen.inputs.models.versions import require
from reportgen.record.report import Strategy


def read_lightgbm(data: bytes) -> Any:
    lightgbm = require("lightgbm")
    try:
        # Checked first, as LightGBM aborts the process on a file that stops among its trees,
        # and silently does without the categories that follow them.
        if b"end of parameters" not in data or re.search(rb"parameters\s+p[a-z_]*\s*\Z", data):
            raise ValueError("it ends early")
        return lightgbm.Booster(model_str=data.decode().replace("\r\n", "\n"))
    except (ValueError, lightgbm.basic.LightGBMError) as error:
        raise damaged(error) from error


class LightGBMModel(NumericModel):
    def __init__(self, booster: Any, listed: Sequence[str] | None) -> None:
        found = re.search(r"^objective=(\w+)", booster.model_to_string(1), re.MULTILINE)
        objective = found[1] if found else "custom"
        if objective in ("custom", "lambdarank", "rank_xendcg"):
            raise ModelError(
                f"was trained with a {objective} objective, so its output is only a score. Save "
                "its predictions to a file and use `reportgen score`."
            )
        self._booster = booster
        self.inputs = name_columns(booster_columns(booster) or [], booster_names(booster) or listed)
        self.description = f"LightGBM booster ({objective})"
        if objective in ("binary", "cross_entropy", "multiclass", "multiclassova"):
            classes = max(booster.num_model_per_iteration(), 2)
            self.outputs = classification(range(classes), coded=True)
            if objective == "multiclassova" and classes > 2:
                self.strategy = Strategy(name="one-vs-rest", classifiers=classes)
        else:
            self.outputs = regression(1)

    def _compute(self, features: pd.DataFrame) -> np.ndarray:
        return self._booster.predict(features)
