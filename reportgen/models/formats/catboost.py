"""CatBoost's CBM files and its general-purpose class, turned into a classifier or regressor."""

from collections.abc import Callable
from typing import Any

from reportgen.models.files import ModelError, damaged
from reportgen.models.formats.boosters import catboost_loss
from reportgen.models.inspection.structure import module_for
from reportgen.models.safety.imports import require

LOG_SCALE_LOSSES = ("Poisson", "Tweedie")


def read_catboost(data: bytes, require: Callable[[str], Any] = require) -> Any:
    catboost = require("catboost")
    try:
        # Loading from bytes loses the setting from which predict knows to exponentiate counts.
        loss = catboost.CatBoost().load_model(blob=data).get_all_params().get("loss_function", "")
        counts = loss.startswith(LOG_SCALE_LOSSES)
        return catboost.CatBoost({"loss_function": loss} if counts else None).load_model(blob=data)
    except catboost.CatBoostError as error:
        raise damaged(error) from error


def specialise(model: Any) -> Any:
    """The general class predicts raw sums, whatever it was trained for."""
    catboost = module_for(model, "catboost")
    convert = catboost.to_classifier if len(model.classes_) else catboost.to_regressor
    try:
        return convert(model)
    except catboost.CatBoostError as error:
        raise ModelError(
            f"holds a {catboost_loss(model)} model, not a classifier or regressor."
        ) from error
