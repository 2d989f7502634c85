"""Dicts and tuples that hold a model beside its features, scaler, labels or threshold."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import pandas as pd

from reportgen.models.adjusted import Relabelled, Thresholded
from reportgen.models.files import ModelError
from reportgen.models.inspection.structure import attribute, is_a, module_for, steps
from reportgen.models.inspection.tracing import recorded_names
from reportgen.models.protocol import Model

_FEATURES = re.compile(
    r"((input|model|selected|train|training|x)_?)?(features?|columns?|cols|inputs|predictors)"
    r"(_?(names?|list|order|columns|cols))?(_in)?_?"
)
_TARGET = re.compile(r"(targets?|label|y)(_(name|col|cols|column|columns))?")
_TARGET_ENCODER = re.compile(r"((label|target|class|y)_?)?(encoder|enc|le)(_(y|target))?|item_\d+")
_ON_TARGET = re.compile(r"(^|_)(y|target|label|output)(_|$)")
_ANY_THRESHOLD = re.compile(r"thresh|cut_?off|(^|_)thr$")
_THRESHOLD = re.compile(
    r"((best|chosen|classification|decision|final|opt|optimal|prob|proba|probability|tuned)_?)*"
    r"(threshold|thresh|thr|cut_?off)"
)
_ADJUSTMENT = re.compile(
    r"((x|y|feature|target|train|scaler)_)?(means?|mu|stds?|sigma|scale|medians?|offset)"
    r"|.*(mappings?|_maps?|fill_values?)|(log|log1p)_(target|y|transform(ed)?)"
    r"|(target|y)_(log|transform(ed)?)"
)
_PIPELINE_REMEDY = "Save one Pipeline that takes the file's columns and gives the final prediction."


@dataclass(frozen=True)
class Bundle:
    predictor: Any
    features: list[str] | None = None
    targets: tuple[str, ...] = ()
    labels: tuple[object, ...] | None = None
    threshold: float | None = None

    def finish(self, model: Model) -> Model:
        """The model, with what the bundle adds to its output."""
        if self.targets and len(self.targets) == (model.outputs.count or len(self.targets)):
            model.outputs = replace(model.outputs, names=self.targets)
        if self.threshold is not None:
            model = Thresholded(model, self.threshold)
        if self.labels is not None and model.outputs.classes != (self.labels,):
            model = Relabelled(model, self.labels)
        return model


def open_bundle(loaded: object) -> Bundle:
    """Sort out what was saved. A part that might change predictions is used or refused."""
    parts = _parts(loaded)
    if parts is None:
        return Bundle(loaded)
    predictors = {key: part for key, part in parts.items() if _predicts(part)}
    predictor = _only_predictor(predictors, type(loaded).__name__)
    inside = steps(predictor) if is_a(predictor, "Pipeline") else []
    rest = {
        key: part
        for key, part in parts.items()
        if key not in predictors and not any(part is step for step in inside)
    }
    encoders = {
        key: tuple(part.classes_.tolist())
        for key, part in rest.items()
        if is_a(part, "LabelEncoder") and _TARGET_ENCODER.fullmatch(key)
    }
    preparers = {
        key: part for key, part in rest.items() if key not in encoders and _transforms(part)
    }
    for key, part in rest.items():
        if key not in encoders and key not in preparers and _may_adjust(key, part):
            raise _unclear(key)
    features = {
        key: names
        for key, part in rest.items()
        if (names := _names(part)) and (_FEATURES.fullmatch(key) or key.startswith("item_"))
    }
    targets = [
        (part,) if isinstance(part, str) else tuple(_names(part) or ())
        for key, part in rest.items()
        if _TARGET.fullmatch(key)
    ]
    return Bundle(
        _prepend(preparers, predictor),
        _only(features, "lists of features"),
        targets[0] if len(targets) == 1 else (),
        _only(encoders, "label encoders"),
        _threshold(rest),
    )


def _parts(loaded: object) -> dict[str, Any] | None:
    if hasattr(type(loaded), "predict"):
        return None
    if isinstance(loaded, list | tuple):
        return {f"item_{position}": part for position, part in enumerate(loaded[:100])}
    if not isinstance(loaded, Mapping):
        return None
    parts = {re.sub(r"\W+", "_", str(key)).lower(): part for key, part in loaded.items()}
    for section in ("metadata", "meta", "config", "info"):
        if isinstance(parts.get(section), Mapping):
            parts = {**(_parts(parts.pop(section)) or {}), **parts}
    return parts


def _predicts(part: object) -> bool:
    return not isinstance(part, type) and callable(attribute(part, "predict"))


def _transforms(part: object) -> bool:
    return not isinstance(part, pd.DataFrame | pd.Series) and callable(attribute(part, "transform"))


def _only_predictor(predictors: dict[str, Any], container: str) -> Any:
    distinct = list({id(part): part for part in predictors.values()}.values())
    if not distinct:
        raise ModelError(
            f"holds a {container} with no fitted model in it: nothing there has a predict "
            "method. Save the model itself, not its data or predictions."
        )
    if len(distinct) > 1:
        raise ModelError(
            f"holds several models ({', '.join(predictors)}). Save the one to evaluate in a file "
            "of its own; others can be compared with it through --against."
        )
    return distinct[0]


def _only(found: dict[str, Any], what: str) -> Any:
    values = list(found.values())
    if any(value != values[0] for value in values):
        raise ModelError(f"holds several {what} ({', '.join(found)}). Save it with only one.")
    return values[0] if values else None


def _threshold(parts: dict[str, Any]) -> float | None:
    """The threshold for decisions. A number that only might be one cannot be passed over."""
    plain = {
        key: part
        for key, part in parts.items()
        if _THRESHOLD.fullmatch(key) and isinstance(part, Real)
    }
    for key, part in () if plain else parts.items():
        unnamed_share = key.startswith("item_") and isinstance(part, float) and 0 < part < 1
        nested = isinstance(part, Mapping) and any(_THRESHOLD.fullmatch(str(k)) for k in part)
        if unnamed_share or nested or (_ANY_THRESHOLD.search(key) and part is not None):
            raise ModelError(
                f"holds '{key}' beside the model, which may or may not be its threshold for "
                "decisions. Save the model alone, and pass any threshold with --threshold."
            )
    return _only(plain, "thresholds")


def _names(part: object) -> list[str] | None:
    if isinstance(part, list | tuple | pd.Index) or getattr(part, "ndim", None) == 1:
        names = list(part)  # type: ignore[call-overload]
        if all(isinstance(name, str) for name in names):
            return [str(name) for name in names]
    return None


def _may_adjust(key: str, part: object) -> bool:
    """Whether the code that used this bundle probably applied this part to the data."""
    if isinstance(part, Mapping | list | tuple):
        values = part.values() if isinstance(part, Mapping) else part
        if any(_transforms(value) for value in values):
            return True
    if part is None or part is False or (isinstance(part, str) and part.lower() in ("", "none")):
        return False
    return callable(part) or bool(_ADJUSTMENT.fullmatch(key))


def _unclear(key: str) -> ModelError:
    return ModelError(
        f"holds '{key}' beside the model, and does not say how it is applied. Ignoring it could "
        f"give wrong figures. {_PIPELINE_REMEDY}"
    )


def _prepend(preparers: dict[str, Any], predictor: Any) -> Any:
    """Put a separate scaler or preprocessor in front, if that is the only place it can go."""
    if not preparers:
        return predictor
    if len(preparers) > 1:
        raise ModelError(
            f"holds several steps beside the model ({', '.join(preparers)}), and does not say "
            f"in which order or to which columns they apply. {_PIPELINE_REMEDY}"
        )
    ((key, preparer),) = preparers.items()
    takes = attribute(predictor, "n_features_in_")
    try:
        gives = len(preparer.get_feature_names_out())
    except (AttributeError, ValueError):
        gives = None
    if (
        _ON_TARGET.search(key)
        or is_a(preparer, "LabelEncoder", "LabelBinarizer", "MultiLabelBinarizer")
        or is_a(predictor, "Pipeline")
        or not hasattr(predictor, "fit")
        # A model that knows its columns' names was not fitted on the bare array this step gives.
        or (recorded_names(predictor) and not attribute(preparer, "_sklearn_output_config"))
        or (takes and gives and takes != gives)
    ):
        raise _unclear(key)
    return module_for(predictor, "sklearn.pipeline").Pipeline(
        [("prepare", preparer), ("model", predictor)]
    )
