"""Putting columns side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd


def side_by_side(columns: Sequence[Any], names: Sequence[str], rows: int) -> pd.DataFrame:
    """A new frame from arrays of any type.

    Numbers of one type go into one block: pandas takes a second to assemble 784 single columns
    a few times over, and a model is quicker to read a block too.
    """
    first = columns[0].dtype if columns else None
    numeric = isinstance(first, np.dtype) and first.kind in "iuf"
    if numeric and all(column.dtype == first for column in columns):
        return pd.DataFrame(np.stack(columns).T, columns=list(names), copy=False)
    typed = {at: pd.Series(each, dtype=each.dtype, copy=False) for at, each in enumerate(columns)}
    return pd.DataFrame(typed, index=pd.RangeIndex(rows)).set_axis(list(names), axis=1)


def values_of(column: pd.Series) -> Any:
    """The column's own array, with its type kept."""
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
