"""What a fitted estimator takes: which columns, and in what kind of container."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from reportgen.inputs.columns import ColumnKind, ColumnSpec
from reportgen.inputs.models.boosters import booster_columns, booster_names, check_recorded
from reportgen.inputs.models.interface import Inputs
from reportgen.inputs.models.specs import NUMBER, TEXT, UNKNOWN, category, name_columns
from reportgen.inputs.models.structure import attribute, is_a, is_custom, members, steps, wrapped
from reportgen.inputs.models.tracing import VECTORISERS, Trace

Container = Callable[[pd.DataFrame], Any]

_PROBE_ROWS = 4


def as_frame(features: pd.DataFrame) -> pd.DataFrame:
    return features.copy()  # Steps with copy=False, and many custom ones, write to their input.


def as_numbered_frame(features: pd.DataFrame) -> pd.DataFrame:
    return features.set_axis(range(features.shape[1]), axis=1)


def as_array(features: pd.DataFrame) -> np.ndarray:
    return features.to_numpy(copy=True)


def as_series(features: pd.DataFrame) -> pd.Series:
    (name,) = features.columns
    return features[name].copy()


def as_records(features: pd.DataFrame) -> list[dict[Any, Any]]:
    return features.to_dict("records")


@dataclass(frozen=True)
class Intake:
    """`containers` has several entries, likeliest first, where the estimator does not say."""

    inputs: Inputs
    containers: tuple[Container, ...]


def find_intake(estimator: Any, listed: Sequence[str] | None = None) -> Intake:
    """`listed` names the columns, in order, for an estimator that recorded no names itself."""
    first = _entrances(estimator)
    if all(is_a(step, *VECTORISERS) for step in first):
        return _text_intake(listed)
    if is_a(first[0], "DictVectorizer"):
        return Intake(_record_inputs(first[0]), (as_records,))
    for step in first:
        if (names := _recorded_names(step)) is not None:
            inputs = _trace(estimator, len(names), names)
            return Intake(replace(inputs, hints=_hints(estimator)), (as_frame,))
    for step in first:
        if count := len(booster_columns(step) or ()) or attribute(step, "n_features_in_"):
            inputs = _trace(estimator, count, listed)
            if any(spec.categorical for spec in inputs.columns or ()):
                return Intake(inputs, (as_numbered_frame,))
            # A custom step may count its columns yet ignore their names.
            return Intake(inputs, (as_array, as_frame) if is_custom(step) else (as_array,))
    return _behind_opaque_step(estimator, listed)


def _entrances(estimator: Any) -> list[Any]:
    """The innermost steps that receive the input as it is given."""
    if is_a(estimator, "Pipeline"):
        inside = steps(estimator)[:1]
    elif is_a(estimator, "FeatureUnion"):
        inside = [part for _, part in estimator.transformer_list if not isinstance(part, str)]
    else:
        inside = members(estimator)
    found = [step for part in inside for step in _entrances(part)]
    if not found:
        return [estimator]
    # Some wrappers keep the names to themselves, and pass on a bare array.
    return [estimator, *found] if "feature_names_in_" in vars(estimator) else found


def _recorded_names(step: Any) -> list[str] | None:
    if booster_columns(step):
        return booster_names(step)
    names = attribute(step, "feature_names_in_")
    return None if names is None else [str(name) for name in names]


def _trace(estimator: Any, count: int, names: Sequence[str] | None) -> Inputs:
    read = Trace(estimator, count).specs
    unused = [position for position in range(count) if position not in read]
    specs = [read.get(position, UNKNOWN) for position in range(count)]
    check_recorded(specs)
    return name_columns(specs, names, unused)


def _text_intake(listed: Sequence[str] | None) -> Intake:
    """A longer list of features is the vocabulary, not the columns."""
    names = listed if listed and len(listed) == 1 else None
    return Intake(name_columns([TEXT], names), (as_series,))


def _record_inputs(vectoriser: Any) -> Inputs:
    """A DictVectorizer names a number "age", and a category "region=north"."""
    values: dict[str, list[str]] = {}
    for feature in vectoriser.feature_names_:
        name, separator, value = str(feature).partition(vectoriser.separator)
        values.setdefault(name, []).extend([value] if separator else [])
    specs = [category(found) if found else NUMBER for found in values.values()]
    return name_columns(specs, list(values))


def _unwrap(estimator: Any) -> Any:
    while (inner := wrapped(estimator)) is not None:
        estimator = inner
    return estimator


def _chain(estimator: Any) -> list[Any]:
    """The steps that run one after another, with nested pipelines laid flat."""
    estimator = _unwrap(estimator)
    if is_a(estimator, "Pipeline"):
        return [inner for step in steps(estimator) for inner in _chain(step)]
    if is_a(estimator, "CalibratedClassifierCV"):
        return _chain(members(estimator)[0])
    return [estimator]


def _later_intake(estimator: Any) -> tuple[list[Any], Intake | None]:
    """The leading custom steps of a pipeline, and what the steps after them take."""
    from sklearn.pipeline import Pipeline

    chain = _chain(estimator)
    for start, step in enumerate(chain):
        if not is_custom(step) and not is_a(step, "FunctionTransformer"):
            rest = Pipeline([(str(number), part) for number, part in enumerate(chain[start:])])
            return chain[:start], find_intake(rest) if start else None
    return chain, None


def _hints(estimator: Any) -> tuple[ColumnSpec, ...]:
    """The categories that a later step expects under a name, which may be the file's too."""
    _, later = _later_intake(estimator)
    if later is None or not later.inputs.named:
        return ()
    return tuple(spec for spec in later.inputs.columns or () if spec.categories)


def _behind_opaque_step(estimator: Any, listed: Sequence[str] | None) -> Intake:
    """The first step recorded nothing, so see whether it hands its columns on to one that did."""
    leading, later = _later_intake(estimator)
    containers: tuple[Container, ...] = (as_frame, as_array, as_series)
    if later is not None and later.containers == (as_series,):
        if _keeps_texts(leading):
            return _text_intake(listed)
        containers = (as_frame,)
    names = listed
    if names is None and later is not None and later.inputs.named:
        columns = later.inputs.columns or ()
        if _keeps_columns(leading, columns):
            names, containers = [spec.name for spec in columns], (as_frame,)
    inputs = name_columns([UNKNOWN] * len(names), names) if names else Inputs(None, named=False)
    return Intake(replace(inputs, hints=_hints(estimator)), containers)


def _try_steps(leading: list[Any], data: Any) -> Any:
    """What copies of these steps make of some made-up rows, or None if they fail."""
    try:
        data = data.copy()
        for step in leading:
            data = copy.deepcopy(step).transform(data)
    except Exception:
        return None
    return data


def _keeps_texts(leading: list[Any]) -> bool:
    result = _try_steps(leading, pd.Series(["some words"] * _PROBE_ROWS))
    return isinstance(result, list | np.ndarray | pd.Series) and len(result) == _PROBE_ROWS


def _keeps_columns(leading: list[Any], columns: Sequence[ColumnSpec]) -> bool:
    """Whether the steps need no other column, and make none of these themselves."""
    probe = pd.DataFrame({spec.name: _probe_values(spec) for spec in columns})

    def names_from(frame: pd.DataFrame) -> list[str]:
        return list(getattr(_try_steps(leading, frame), "columns", ()))

    if names_from(probe) != list(probe):
        return False
    extra = "one more column"
    if not set(names_from(probe.assign(**{extra: list("abab")}))) <= {*probe, extra}:
        return False
    return not any(name in names_from(probe.drop(columns=name)) for name in probe)


def _probe_values(spec: ColumnSpec) -> list[object]:
    if spec.categories:
        return [spec.categories[0]] * _PROBE_ROWS
    return ["some words" if spec.kind == ColumnKind.TEXT else 1.0] * _PROBE_ROWS
