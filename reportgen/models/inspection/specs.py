"""Column specs as models state them, before the columns have names."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from reportgen.data.columns import ColumnKind, ColumnSpec
from reportgen.models.files import ModelError
from reportgen.models.protocol import Inputs

NUMBER = ColumnSpec("", ColumnKind.NUMBER)
TEXT = ColumnSpec("", ColumnKind.TEXT, blank="")
UNKNOWN = ColumnSpec("")


def category(values: Any, *, categorical: bool = False) -> ColumnSpec:
    """The spec for an encoder's categories, which also show how it was given blanks."""
    listed = [value.item() if isinstance(value, np.generic) else value for value in values]
    if np.asarray(values).dtype.kind == "M":
        return ColumnSpec("", ColumnKind.DATETIME)
    present = tuple(value for value in listed if not pd.isna(value))
    missing = [value for value in listed if pd.isna(value)]
    blank = missing[-1] if missing else "" if "" in present else np.nan
    return ColumnSpec("", ColumnKind.CATEGORY, present, categorical, blank)


def name_columns(
    specs: Sequence[ColumnSpec], names: Sequence[str] | None, unused: Collection[int] = ()
) -> Inputs:
    """Inputs under these names or, where the model recorded none, by position."""
    if names is not None and len(names) != len(specs):
        raise ModelError(
            f"lists {len(names)} features, but its model takes {len(specs)}. Save it again with "
            "the columns that the model was fitted on, in their order."
        )
    labels = [f"x{position}" for position in range(len(specs))] if names is None else names
    columns = tuple(replace(spec, name=name) for spec, name in zip(specs, labels, strict=True))
    if names is None:
        return Inputs(columns, named=False)
    return Inputs(columns, named=True, unused=frozenset(names[position] for position in unused))
