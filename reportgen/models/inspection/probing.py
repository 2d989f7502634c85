"""Learning what a user's own steps do to columns, by giving copies of them made-up rows."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from reportgen.data.columns import ColumnKind, ColumnSpec
from reportgen.models.inspection.structure import is_custom

_ROWS = 4
_EXTRA = "one more column"


def _transformed(steps: Sequence[Any], data: Any) -> Any:
    """None if the steps fail."""
    try:
        data = data.copy()
        for step in steps:
            data = copy.deepcopy(step).transform(data)
    except Exception:
        return None
    return data


def selected_by(step: Any) -> list[str] | None:
    """The columns that a step picks out by name, if that is all it does."""
    if not is_custom(step) or not hasattr(step, "transform"):
        return None
    for setting in getattr(step, "__dict__", {}).values():
        names = [setting] if isinstance(setting, str) else setting
        if not isinstance(names, list | tuple | pd.Index) or not len(names):
            continue
        if not all(isinstance(name, str) for name in names):
            continue
        cells = {name: [f" {name} A", "007", 1.5, np.nan] for name in [*names, _EXTRA]}
        probe = pd.DataFrame(cells, dtype=object)
        result = _transformed([step], probe)
        if isinstance(result, pd.DataFrame | pd.Series | np.ndarray) and (
            np.asarray(result).astype(str).ravel().tolist()
            == probe[list(names)].to_numpy().astype(str).ravel().tolist()
            and pd.isna(np.asarray(result)).any()
        ):
            return list(names)
    return None


def keeps_texts(steps: Sequence[Any]) -> bool:
    result = _transformed(steps, pd.Series(["some words"] * _ROWS))
    return isinstance(result, list | np.ndarray | pd.Series) and len(result) == _ROWS


def keeps_columns(steps: Sequence[Any], columns: Sequence[ColumnSpec]) -> bool:
    """Whether the steps need no other column, and make none of these themselves."""
    probe = pd.DataFrame({spec.name: [_example(spec)] * _ROWS for spec in columns})

    def names_from(frame: pd.DataFrame) -> list[str]:
        return list(getattr(_transformed(steps, frame), "columns", ()))

    if names_from(probe) != list(probe):
        return False
    if not set(names_from(probe.assign(**{_EXTRA: list("abab")}))) <= {*probe, _EXTRA}:
        return False
    return not any(name in names_from(probe.drop(columns=name)) for name in probe)


def _example(spec: ColumnSpec) -> object:
    if spec.categories:
        return spec.categories[0]
    return "some words" if spec.kind == ColumnKind.TEXT else 1.0
