"""CatBoost's CBM files and its general-purpose class, turned into a classifier or regressor."""

from typing import Any

from reportgen.inputs.models.boosters import catboost_loss
from reportgen.inputs.models.files import ModelError, damaged
from reportgen.inputs.models.versions import require


def read_catboost(data: bytes) -> Any:
    catboost = require("catboost")
    try:
        return catboost.CatBoost().load_model(blob=data)
    except catboost.CatBoostError as error:
        raise damaged(error) from error


def specialise(model: Any) -> Any:
    """The general class predicts raw sums, whatever it was trained for."""
    catboost = require("catboost")
    convert = catboost.to_classifier if len(model.classes_) else catboost.to_regressor
    try:
        return convert(model)
    except catboost.CatBoostError as error:
        raise ModelError(
            f"holds a {catboost_loss(model)} model, not a classifier or regressor."
        ) from error
