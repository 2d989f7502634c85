"""pandas objects on the wire, between any two versions of pandas, or to a side that has none."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np


def write(value: Any, put: Callable[[Any], Any]) -> Any:
    """The encoding of a pandas object, or None for any other. `put` encodes its parts."""
    pd = sys.modules.get("pandas")
    if pd is None or not hasattr(pd, "api"):
        return None
    if isinstance(value, pd.DataFrame):
        kinds = list(set(value.dtypes))
        if len(kinds) == 1 and isinstance(kinds[0], np.dtype) and kinds[0].kind in "fiub":
            return ["matrix", put(value.to_numpy()), put(value.columns), put(value.index)]
        columns = [_write_column(column, put) for _, column in value.items()]
        return ["frame", ["list", columns], put(value.columns), put(value.index)]
    if isinstance(value, pd.Series):
        return ["series", _write_column(value, put), put(value.name), put(value.index)]
    if isinstance(value, pd.RangeIndex):
        return ["index", put(range(value.start, value.stop, value.step)), put(value.name)]
    if isinstance(value, pd.Index):
        return ["index", _write_column(value.to_flat_index(), put), put(value.name)]
    if isinstance(value, pd.api.extensions.ExtensionArray):
        return _write_column(pd.Series(value), put)
    if value is pd.NaT or value is getattr(pd, "NA", pd.NaT):
        return ["missing", "NaT" if value is pd.NaT else "NA"]
    if isinstance(value, pd.Timestamp):
        return ["timestamp", value.isoformat()]
    return None


def _write_column(column: Any, put: Callable[[Any], Any]) -> Any:
    pd, dtype = sys.modules["pandas"], column.dtype
    if isinstance(dtype, np.dtype):
        return put(column.to_numpy())
    values = column.array
    if dtype.name == "category":
        return ["categorical", put(values.codes), put(values.categories), bool(values.ordered)]
    if isinstance(dtype, pd.DatetimeTZDtype):
        return ["zoned", put(np.asarray(values.tz_convert(None))), str(dtype.tz)]
    codes, distinct = pd.factorize(values)
    return ["typed", put(codes.astype(np.int32)), put(np.asarray(distinct, object)), dtype.name]


def write_texts(cells: np.ndarray, put: Callable[[Any], Any]) -> Any:
    """Each distinct text once, with a code for each cell. None unless they are texts or blanks."""
    pd = sys.modules.get("pandas")
    if (
        not hasattr(pd, "api")
        or pd is None
        or pd.api.types.infer_dtype(cells, skipna=True) != "string"
    ):
        return None
    codes, distinct = pd.factorize(cells)
    blanks = codes < 0  # None and NaN are different categories to an encoder.
    factorised = [codes.astype(np.int32), distinct.tolist(), cells[blanks].tolist()]
    texts = np.array_equal(objects([*factorised[1], None])[codes][~blanks], cells[~blanks])
    # pandas takes texts that differ only after a NUL character for the same.
    return ["texts", *map(put, factorised)] if texts else None


def objects(values: Any) -> np.ndarray:
    """A flat array of these values, even if they are sequences."""
    if isinstance(values, np.ndarray):
        return values
    array = np.empty(len(values), object)
    for position, value in enumerate(values):
        array[position] = value
    return array


@lru_cache(maxsize=None)
def _pandas() -> Any:
    try:
        import pandas
    except ImportError:
        return None
    return pandas


def _expand(codes: np.ndarray, distinct: Any, blank: object) -> np.ndarray:
    return objects([*distinct, blank])[codes]


def _texts(codes: np.ndarray, distinct: list[str], blanks: list[object]) -> np.ndarray:
    cells = _expand(codes, distinct, None)
    cells[codes < 0] = objects(blanks)
    return cells


def _typed(codes: np.ndarray, distinct: np.ndarray, dtype: str) -> Any:
    pd = _pandas()
    # Before pandas 3, a column of texts is one of objects, with NaN for a blank.
    if pd is not None and (dtype != "str" or int(pd.__version__.partition(".")[0]) >= 3):
        try:
            return pd.array(distinct, dtype=dtype).take(codes, allow_fill=True)
        except TypeError:  # A type that this version does not have.
            pass
    cells = _expand(codes, distinct, np.nan)
    return cells.astype(float) if dtype.startswith(("Int", "UInt", "Float")) else cells


def _categorical(codes: np.ndarray, categories: Any, ordered: bool) -> Any:
    pd = _pandas()
    if pd is None:
        return _expand(codes, categories, np.nan)
    return pd.Categorical.from_codes(codes, categories, ordered)


def _zoned(moments: np.ndarray, zone: str) -> Any:
    pd = _pandas()
    return moments if pd is None else pd.DatetimeIndex(moments, tz="UTC").tz_convert(zone).array


def _kept(values: Any) -> Any:
    """The type to ask for, so that pandas does not take objects for texts or dates."""
    return object if isinstance(values, np.ndarray) and values.dtype == object else None


def _index(values: Any, name: object) -> Any:
    pd = _pandas()
    return values if pd is None else pd.Index(values, dtype=_kept(values), name=name)


def _series(values: Any, name: object, index: Any) -> Any:
    pd = _pandas()
    return values if pd is None else pd.Series(values, index, _kept(values), name)


def _frame(columns: list[Any], names: Any, index: Any) -> Any:
    pd = _pandas()
    if pd is None:  # The model was then fitted on arrays.
        return np.array(columns).T if columns else np.empty((len(index), 0))
    cells = {at: _series(values, None, None) for at, values in enumerate(columns)}
    frame = pd.DataFrame(cells, index=pd.RangeIndex(len(index)))
    frame.columns, frame.index = names, index
    return frame


def _matrix(cells: np.ndarray, names: Any, index: Any) -> Any:
    """A frame of one kind of number, which needs no copy on either side."""
    pd = _pandas()
    return cells if pd is None else pd.DataFrame(cells, index, names, copy=False)


def _missing(name: str) -> object:
    return getattr(_pandas(), "NaT" if name == "NaT" else "NA", np.nan)


def _timestamp(text: str) -> object:
    return np.datetime64(text) if _pandas() is None else _pandas().Timestamp(text)


READERS: dict[str, Callable[..., Any]] = {
    "categorical": _categorical,
    "frame": _frame,
    "index": _index,
    "matrix": _matrix,
    "missing": _missing,
    "series": _series,
    "texts": _texts,
    "timestamp": _timestamp,
    "typed": _typed,
    "zoned": _zoned,
}
