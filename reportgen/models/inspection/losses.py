"""What a regressor was fitted to estimate: a quantile, or a mean under a Tweedie deviance."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any

from reportgen.models.formats.boosters import lightgbm_settings, xgboost_settings
from reportgen.models.formats.offsets import lightgbm_offset, xgboost_offset
from reportgen.models.inspection.structure import attribute, final, is_a, layers, members
from reportgen.models.protocol import Offset, Outputs

# By the names that the libraries give their losses, less any prefix such as "reg:".
_POWERS = {"poisson": 1.0, "gamma": 2.0}


@dataclass(frozen=True)
class Loss:
    """The fields of `Outputs` that a regressor's loss settles."""

    quantile: float | None = None
    tweedie_power: float | None = None
    offset: Offset | None = None

    def onto(self, outputs: Outputs) -> Outputs:
        return outputs if outputs.classes else replace(outputs, **vars(self))


def find_loss(estimator: Any) -> Loss:
    """The loss of an estimator or booster, inside any pipelines, searches and ensembles."""
    loss = _own_loss(final(estimator))
    if any(is_a(layer, "TransformedTargetRegressor") for layer in layers(estimator)):
        return Loss(loss.quantile)  # Only a quantile survives a change of scale.
    return loss


def _own_loss(last: Any) -> Loss:
    if is_a(last, "XGBModel"):
        return _xgboost_loss(last.get_booster())
    if is_a(last, "LGBMModel"):
        return _lightgbm_loss(last.booster_)
    if is_a(last, "Booster"):
        return _xgboost_loss(last) if hasattr(last, "get_dump") else _lightgbm_loss(last)
    if is_a(last, "CatBoost"):
        return _catboost_loss(last)
    if is_a(last, "StackingRegressor"):
        return find_loss(last.final_estimator_)
    inside = last.estimators_[:1] if is_a(last, "BaggingRegressor") else members(last)
    if not inside:
        return _sklearn_loss(last)
    losses = [find_loss(member) for member in inside]
    shared = {Loss(loss.quantile, loss.tweedie_power) for loss in losses}
    return shared.pop() if len(shared) == 1 else Loss()


def _sklearn_loss(last: Any) -> Loss:
    if is_a(last, "PoissonRegressor", "GammaRegressor"):
        return Loss(tweedie_power=1.0 if is_a(last, "PoissonRegressor") else 2.0)
    if is_a(last, "TweedieRegressor"):
        return Loss(tweedie_power=float(last.power) if last.power >= 1 else None)
    if is_a(last, "QuantileRegressor"):
        return Loss(float(last.quantile))
    if is_a(last, "BaseGradientBoosting", "BaseHistGradientBoosting"):
        if last.loss == "quantile":
            return Loss(float(last.alpha if is_a(last, "BaseGradientBoosting") else last.quantile))
        return Loss(tweedie_power=_POWERS.get(str(last.loss)))
    if is_a(last, "BaseDecisionTree", "BaseForest"):
        return Loss(tweedie_power=_POWERS.get(str(attribute(last, "criterion"))))
    return Loss()


def _xgboost_loss(booster: Any) -> Loss:
    objective = xgboost_settings(booster)["objective"]
    name = objective["name"].partition(":")[2]
    if name == "quantileerror":
        listed = objective["quantile_loss_param"]["quantile_alpha"].strip("[]()")
        levels = json.loads(f"[{listed}]")
        return Loss(_single_precision(levels[0]) if len(levels) == 1 else None)
    power = _POWERS.get(name)
    if name == "tweedie":
        stated = objective.get("tweedie_regression_param", {}).get("tweedie_variance_power")
        power = stated and _single_precision(stated)
    return Loss(tweedie_power=power, offset=xgboost_offset(booster)) if power else Loss()


def _lightgbm_loss(booster: Any) -> Loss:
    settings = lightgbm_settings(booster)
    name = settings.get("objective", "")
    if name == "quantile":
        return Loss(float(settings["alpha"]))
    power = float(settings["tweedie_variance_power"]) if name == "tweedie" else _POWERS.get(name)
    return Loss(tweedie_power=power, offset=lightgbm_offset(booster)) if power else Loss()


def _catboost_loss(model: Any) -> Loss:
    name, _, rest = str(model.get_all_params().get("loss_function", "")).partition(":")
    settings = dict(re.findall(r"(\w+)=([^;]+)", rest))
    if name == "Quantile":
        return Loss(float(settings.get("alpha", 0.5)))
    if name == "Tweedie":
        return Loss(tweedie_power=float(settings["variance_power"]))
    return Loss(tweedie_power=_POWERS.get(name.lower()))


def _single_precision(value: str | float) -> float:
    """XGBoost keeps 1.3 as 1.29999995."""
    return round(float(value), 6)
