"""The index that pandas saves with a frame in Parquet and Feather files."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from reportgen.data.tables.source import TableSource, check_width

_UNNAMED = re.compile(r"__index_level_\d+__|__null_dask_index__")


@dataclass(frozen=True)
class Counted:
    """A RangeIndex, of which only the ends are stored."""

    name: str | None
    start: int
    step: int

    def cells(self, row: int, rows: int) -> pa.Array:
        return pa.array(self.start + self.step * np.arange(row, row + rows))


def lay_out(source: TableSource, schema: pa.Schema, rows: int) -> list[str | Counted]:
    """Give `source` its columns, and return what is stored at each of its positions.

    An index with a name is a column. One without comes last, where only a join reads it.
    """
    stored: list[str | Counted] = [name for name in schema.names if not _UNNAMED.fullmatch(name)]
    unnamed: list[str | Counted] = [name for name in schema.names if _UNNAMED.fullmatch(name)]
    named = []
    for level in _levels(schema, rows):
        if isinstance(level, str):
            named += [level] if level in stored else []
        elif level.name is None:
            unnamed.append(level)
        elif level.name not in stored:
            stored.append(level)
            named.append(level.name)
    check_width(source.name, len(stored))
    source.columns = [
        (each if isinstance(each, str) else str(each.name)).strip() for each in stored
    ]
    source.index_names = tuple(name.strip() for name in named)
    source.has_index = len(unnamed) == 1
    return stored + unnamed


def _levels(schema: pa.Schema, rows: int) -> list[str | Counted]:
    levels: list[str | Counted] = []
    try:
        for level in (schema.pandas_metadata or {}).get("index_columns", []):
            if isinstance(level, str):
                levels.append(level)
            # A filter applied after pandas leaves the range of the rows that there once were.
            elif len(span := range(level["start"], level["stop"], level["step"])) == rows:
                name = None if level["name"] is None else str(level["name"])
                levels.append(Counted(name, span.start, span.step))
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError):
        return []  # The columns themselves do not depend on pandas' notes.
    return levels
