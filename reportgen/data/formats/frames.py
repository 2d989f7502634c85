"""Tables that are already in memory: pandas and Polars frames, and arrays."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from reportgen.data.parsing.numbers import spell
from reportgen.data.tables.source import (
    Cells,
    TableSource,
    check_width,
    no_rows,
    readable,
    rows_per_batch,
)
from reportgen.errors import InputError


class FrameSource(TableSource):
    def __init__(self, data: Any, name: str, decimal: str | None) -> None:
        super().__init__(name)
        self._frame = _as_frame(data, name)
        self._decimal = decimal
        self._arrays: dict[int, pa.Array] = {}
        check_width(name, self._frame.shape[1])
        if not len(self._frame):
            raise no_rows(name)
        self.has_header = not isinstance(data, np.ndarray) or data.dtype.names is not None
        names = self._frame.columns if self.has_header else range(1, self._frame.shape[1] + 1)
        self.columns = [str(column).strip() for column in names]
        index = self._frame.index
        self.has_index = index.nlevels == 1 and not index.equals(pd.RangeIndex(len(index)))
        self._untyped = isinstance(data, np.ndarray) and data.dtype.kind in "US"

    def count_rows(self) -> int:
        return len(self._frame)

    def declares_text(self, position: int) -> bool:
        return not self._untyped

    def batches(self, positions: Sequence[int]) -> Iterator[Cells]:
        size = rows_per_batch(len(positions))
        for start in range(0, len(self._frame), size):
            columns = {p: self._array(p).slice(start, size) for p in positions}
            rows = min(size, len(self._frame) - start)
            yield Cells(rows, columns, (start + rows) / len(self._frame), rows < size)

    def original(self, position: int, start: int, rows: int) -> pd.Series | None:
        if self._untyped:
            return None
        return self._frame.iloc[start : start + rows, position].reset_index(drop=True).copy()

    def _array(self, position: int) -> pa.Array:
        if position not in self._arrays:
            frame = self._frame
            column = (
                frame.iloc[:, position] if position < frame.shape[1] else frame.index.to_series()
            )
            if isinstance(column.dtype, pd.SparseDtype):
                column = column.sparse.to_dense()
            try:
                cells = pa.array(column, from_pandas=True)
            except (pa.ArrowException, OverflowError, TypeError):
                spelt = [spell(value, self._decimal) for value in column.astype(object)]
                cells = pa.array(spelt, pa.large_string(), mask=column.isna().to_numpy())
            is_chunked = isinstance(cells, pa.ChunkedArray)
            self._arrays[position] = readable(cells.combine_chunks() if is_chunked else cells)
        return self._arrays[position]


def _as_frame(data: Any, name: str) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, np.ndarray):
        if data.ndim != (1 if data.dtype.names else 2):
            raise InputError(
                f"{name} has {data.ndim} dimensions. Give a 2-D array with one row per example."
            )
        return pd.DataFrame(data).infer_objects()
    if type(data).__module__.startswith(("polars", "pyarrow")) and hasattr(data, "to_pandas"):
        return pd.DataFrame(data.to_pandas())
    raise InputError(
        f"{name} is a {type(data).__name__}. Give a file's path, a pandas or Polars DataFrame, "
        "or a 2-D array."
    )
