"""The --time column, as dates or as numbers."""

import re

import numpy as np
import pandas as pd

from reportgen.data.columns import ColumnKind, ColumnSpec
from reportgen.data.tables.table import Table
from reportgen.errors import InputError

_NUMBER = re.compile(r"\s*-?\d+([.,]\d+)?\s*")
_CELLS_INSPECTED = 200


def time_kind(table: Table, name: str) -> ColumnKind:
    """NUMBER for a column of numbers, unless they spell dates, as 20250131 does. Else DATETIME."""
    head = next(table.read([ColumnSpec(name, ColumnKind.TEXT)])).columns[0]
    cells = head.dropna().head(_CELLS_INSPECTED)
    if 2 * sum(bool(_NUMBER.fullmatch(str(cell))) for cell in cells) <= len(cells):
        return ColumnKind.DATETIME
    try:
        next(table.read([ColumnSpec(name, ColumnKind.DATETIME)]))
    except InputError:
        return ColumnKind.NUMBER
    return ColumnKind.DATETIME


def as_times(column: pd.Series) -> np.ndarray:
    """Floats, or dates as datetime64[us] in the local time that they were written in."""
    if column.dtype.kind != "M":
        return column.to_numpy(dtype=np.float64)
    return column.dt.tz_localize(None).to_numpy(dtype="datetime64[us]")


def are_months(times: np.ndarray) -> bool:
    """Whether they are numbers such as 202501, which would leap at each new year."""
    if times.dtype.kind != "f":
        return False
    years, months = np.divmod(np.unique(times), 100)
    return bool(np.isin(years, range(1900, 2100)).all() and np.isin(months, range(1, 13)).all())


def as_months(times: np.ndarray) -> np.ndarray:
    """Each number such as 202501 as the first day of its month."""
    years, months = np.divmod(times.astype(np.int64), 100)
    return (12 * (years - 1970) + months - 1).astype("datetime64[M]").astype("datetime64[us]")
