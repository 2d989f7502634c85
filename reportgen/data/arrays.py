"""Data given from Python as scikit-learn takes it: the inputs X and the target y, apart."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from reportgen.errors import InputError


def column_names(values: Any) -> list[str]:
    """The names that a frame or series gives its columns, if they are all words."""
    found = list(getattr(values, "columns", [getattr(values, "name", None)]))
    return found if all(isinstance(name, str) and name for name in found) else []


def with_target(
    pair: tuple[Any, ...], role: str, inputs: Sequence[str], targets: Sequence[str]
) -> tuple[pd.DataFrame, list[str]]:
    """One frame from X and y, and the names of y's columns in it.

    Columns with no names take those of `inputs` and `targets`, if there are as many.
    """
    if len(pair) != 2:
        raise InputError(f"The {role} data is a tuple of {len(pair)}. Give a pair (X, y).")
    x = as_frame(pair[0], f"{role} data", "x", inputs)
    y = as_frame(pair[1], f"{role} target", "target", targets)
    if len(x) != len(y):
        raise InputError(
            f"The {role} data has {len(x):,} rows and its target {len(y):,}. "
            "Give one target per row."
        )
    indexed = all(hasattr(side, "iloc") for side in pair)
    if indexed and not x.index.equals(y.index) and set(x.index) == set(y.index):
        raise InputError(
            f"The {role} data and its target have the same index in different orders. Pass "
            "y.loc[X.index] to pair the rows by index, or y.to_numpy() to pair them by position."
        )
    x, y = x.reset_index(drop=True), y.reset_index(drop=True)
    # A target derived from an input, as by X.age > 40, inherits its name without being it.
    namesakes = [name for name in y if name in x and not x[name].equals(y[name])]
    y = y.rename(columns={name: f"{name} (target)" for name in namesakes})
    return pd.concat([x.drop(columns=y.columns, errors="ignore"), y], axis=1), list(y.columns)


def as_labels(values: Any, role: str) -> pd.DataFrame:
    """True values as a table of labels. Columns with no names are numbered, as pandas does."""
    frame = as_frame(values, f"{role} target", "target", ())
    return frame if column_names(values) else frame.set_axis(range(frame.shape[1]), axis=1)


def as_frame(values: Any, what: str, stem: str, names: Sequence[str]) -> pd.DataFrame:
    """Any array, series or frame as a frame. Unnamed columns take `names`, or else `stem`."""
    own = column_names(values)
    if hasattr(values, "to_pandas"):
        own = own or getattr(values, "column_names", [])
        values = values.to_pandas()
    elif hasattr(values, "toarray"):
        values = values.toarray()
    elif not hasattr(values, "iloc"):
        values = values if isinstance(values, np.ndarray) else np.array(values, dtype=object)
    if values.ndim not in (1, 2):
        raise InputError(
            f"The {what} has {values.ndim} dimensions. With a separate target, give a frame or an "
            "array with one row per case. In a file, name the target's column instead."
        )
    frame = pd.DataFrame(values).infer_objects()
    numbered = [f"{stem}{index}" for index in range(frame.shape[1])]
    made_up = numbered if len(numbered) > 1 else [stem]
    return frame.set_axis(own or (names if len(names) == len(made_up) else made_up), axis=1)
