"""The two arrays of score(y_true, y_pred), as a table of predictions."""

from typing import Any

import numpy as np
import pandas as pd

from reportgen.data.arrays import as_frame, column_names
from reportgen.errors import InputError
from reportgen.record.base import Task


def predictions_table(truth: Any, y_pred: Any, task: str | None) -> tuple[Any, dict[str, Any]]:
    """`y_pred` as a frame, and the options that say what its columns are.

    Fractions predicted for two classes are scores. One column for each class holds
    probabilities, in the sorted order of the classes unless the columns are named after them.
    """
    true = as_frame(truth, "y_true", "target", ())
    frame = as_frame(y_pred, "y_pred", "prediction", ()).copy(deep=False)
    if isinstance(y_pred, list | tuple) and isinstance(
        true.iloc[:1, 0].squeeze(), list | tuple | set
    ):
        frame = pd.DataFrame(
            {"prediction": list(y_pred)}
        )  # Even if all the lists are of one length.
    width = frame.shape[1]
    if width > 1 and true.shape[1] == 1:
        classes = _classes(true.iloc[:, 0], y_pred, width)
        frame.columns = [f"probability of {label}" for label in classes]
        options: dict[str, Any] = {"probability": dict(zip(classes, frame.columns, strict=True))}
    else:
        if width != true.shape[1]:
            raise InputError(
                f"y_true has {true.shape[1]:,} columns and y_pred {width:,}. Give them one shape."
            )
        if set(column_names(y_pred)) == set(true.columns):
            frame = frame[true.columns]
        regression = task in (Task.REGRESSION, Task.MULTIOUTPUT_REGRESSION)
        part = "score" if not regression and _are_scores(true, frame) else "prediction"
        frame.columns = [f"{part} {at}" for at in range(width)] if width > 1 else [part]
        options = {part: list(frame.columns)}
    if not hasattr(y_pred, "iloc") and len(frame) == len(true):
        frame.index = true.index  # An array has no index that could disagree with y_true's.
    return frame, options


def _classes(truth: pd.Series, y_pred: Any, width: int) -> list[str]:
    found = truth.dropna().drop_duplicates()
    whole = found.dtype.kind == "f" and not (found % 1).any()
    classes = [str(label) for label in (found.astype(int) if whole else found).sort_values()]
    named = [str(name) for name in getattr(y_pred, "columns", ())]
    if set(classes) <= set(named):
        return named
    if len(classes) != width or column_names(y_pred):
        raise InputError(
            f"y_pred has {width:,} columns, and y_true {len(classes):,} different values. Give "
            "one prediction for each row, or probabilities in a frame whose columns are the "
            "classes: pandas.DataFrame(probabilities, columns=model.classes_)."
        )
    return classes


def _are_scores(true: pd.DataFrame, y_pred: pd.DataFrame) -> bool:
    if any(dtype.kind != "f" for dtype in y_pred.dtypes) or not np.any(y_pred.to_numpy() % 1 > 0):
        return False
    values = pd.Series(true.to_numpy().ravel()).dropna().infer_objects()
    if values.dtype.kind in "iuf":
        return bool(values.isin([0, 1]).all() or values.isin([-1, 1]).all())
    return bool(values.astype(str).nunique() <= 2)
