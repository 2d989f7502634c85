"""What a booster's objective says about its output, for raw boosters and their wrappers alike."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from reportgen.models.files import ModelError
from reportgen.models.formats.boosters import catboost_loss, xgboost_settings
from reportgen.models.inspection.structure import is_a

CUSTOM = "custom objective"
_NEITHER = re.compile(
    r"(rank|survival):.*|lambdarank|rank_xendcg"
    r"|Cox|SurvivalAft|LambdaMart|GroupQuantile|(PairLogit|YetiRank|Query|Stochastic)\w*"
)
_FRACTIONS = ("reg:logistic", "binary:logistic", "cross_entropy", "binary", "CrossEntropy")


@dataclass(frozen=True)
class Quirks:
    """Where a wrapper's methods do not give what their names say.

    `proba` is what predict_proba gives: probabilities, hard labels, log-odds as (1 - m, m), or
    margins, which predict then gives too. With `mean_first`, predict gives a mean and a variance.
    With `fraction`, it may have been fitted to fractions as well as to 0 and 1.
    """

    proba: Literal["probabilities", "labels", "log-odds", "margins"] = "probabilities"
    mean_first: bool = False
    fraction: bool = False


def xgboost_objective(booster: Any) -> str:
    return xgboost_settings(booster)["objective"]["name"]


def lightgbm_objective(booster: Any) -> str:
    found = re.search(r"^objective=(\w+)", booster.model_to_string(1), re.MULTILINE)
    return found[1] if found and found[1] != "custom" else CUSTOM


def check_objective(objective: str) -> None:
    """Refuse objectives whose output is neither a class nor one estimate of the target."""
    remedy = "Save its predictions to a file and use `reportgen score`."
    if _NEITHER.fullmatch(objective):
        raise ModelError(f"holds a {objective} model, not a classifier or regressor. {remedy}")
    if objective == "MultiQuantile":
        raise ModelError(f"holds a {objective} model, with several values for a target. {remedy}")


def find_quirks(estimator: Any) -> Quirks:
    """Those of a booster's scikit-learn wrapper, or none for any other estimator."""
    if is_a(estimator, "XGBModel"):
        objective = xgboost_objective(estimator.get_booster())
    elif is_a(estimator, "LGBMModel"):
        objective = lightgbm_objective(estimator.booster_)
    elif is_a(estimator, "CatBoost"):
        objective = catboost_loss(estimator)
    else:
        return Quirks()
    check_objective(objective)
    if objective == "binary:hinge":
        return Quirks("labels")
    if objective == "binary:logitraw":
        return Quirks("log-odds")
    if objective == CUSTOM and is_a(estimator, "LGBMClassifier"):
        return Quirks("margins")
    fraction = objective in _FRACTIONS and not is_a(estimator, "XGBClassifier", "LGBMClassifier")
    return Quirks(mean_first=objective == "RMSEWithUncertainty", fraction=fraction)
