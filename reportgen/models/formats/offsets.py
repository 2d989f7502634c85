"""Whether a log-link booster was fitted with an offset. Only its first tree shows that."""

import json
import re
from typing import Any

from reportgen.models.formats.boosters import lightgbm_settings, xgboost_settings
from reportgen.models.inspection.structure import module_for
from reportgen.models.protocol import Offset

# The attribute in which a booster read from XGBoost's own format keeps that file's version.
SAVED_BY = "reportgen_saved_by"
# From this version, a base score that was not given is the mean of the target.
_MEAN_BASE_SCORE = (3, 1)
# The root weights that rounding, and sampling of rows, can explain.
_ROUNDING, _SAMPLING = 1e-4, 0.05


def lightgbm_offset(booster: Any) -> Offset:
    """Without initial scores, the first tree takes in the mean and is marked as not shrunk."""
    settings = lightgbm_settings(booster)
    shrinkage = re.search(r"^shrinkage=(.*)", booster.model_to_string(1), re.MULTILINE)
    telling = settings.get("boost_from_average") == "1" and settings.get("boosting") != "dart"
    return Offset(required=bool(telling and shrinkage and float(shrinkage[1]) != 1))


def xgboost_offset(booster: Any) -> Offset:
    """Starting from the target's mean leaves no gradient at the first root. A base margin does."""
    settings = xgboost_settings(booster)
    model = settings["learner_model_param"]
    scores = str(model.get("base_score", "0.5")).strip("[]").split(",")
    if len(scores) > 1:
        return Offset()
    base_score = float(scores[0])
    saved_by = booster.attr(SAVED_BY)
    version = saved_by or module_for(booster, "xgboost").__version__
    if (
        tuple(map(int, re.findall(r"\d+", version)[:2])) < _MEAN_BASE_SCORE
        or model.get("boost_from_average") != "1"
        or settings["gradient_booster"]["name"] != "gbtree"
        or not booster.num_boosted_rounds()
    ):
        return Offset(intercept=base_score)
    first = json.loads(booster[:1].save_raw("json"))["learner"]["gradient_booster"]
    tree = first["model"]["trees"][0]
    weight = abs(tree["base_weights"][0])
    if weight < _ROUNDING:
        return Offset()
    # Only a pickle keeps the settings of training.
    if not saved_by and float(settings["gradient_booster"]["tree_train_param"]["subsample"]) == 1:
        return Offset(required=True, intercept=base_score)
    # Sampling leaves a gradient too, but one that is worth less than the best split.
    worth, best_split = weight**2 * tree["sum_hessian"][0], tree["loss_changes"][0]
    if weight < _SAMPLING and worth < best_split:
        return Offset()
    return Offset(required=worth > 2 * best_split > 0, intercept=base_score)
