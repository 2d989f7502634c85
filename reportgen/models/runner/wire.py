"""Messages between reportgen and the runner: JSON, followed by the raw bytes of its arrays.

A value is a JSON scalar, or a list of a tag and its fields. Reading one builds only data.
"""

from __future__ import annotations

import datetime as dt
import json
import struct
import sys
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import IO, Any

import numpy as np

from reportgen.models.runner import tables

_HEAD = struct.Struct("<4sQ")
_MAGIC = b"RGN1"
_SCALARS = (bool, int, float, str, type(None))
_CONTAINERS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_MOMENTS = {"datetime": dt.datetime, "date": dt.date, "time": dt.time}


def send(stream: IO[bytes], body: Any, buffers: list[Any]) -> None:
    text = json.dumps([[len(buffer) for buffer in buffers], body]).encode()
    stream.write(_HEAD.pack(_MAGIC, len(text)) + text)
    for buffer in buffers:
        stream.write(buffer)
    stream.flush()


def receive(stream: Any) -> tuple[Any, list[Any]]:
    """The next message's body and buffers. Raises EOFError if the other side has gone."""
    magic, length = _HEAD.unpack(_read(stream, _HEAD.size))
    if magic != _MAGIC:
        raise EOFError("not a message")
    sizes, body = json.loads(_read(stream, length).tobytes())
    return body, [_read(stream, size) for size in sizes]


def _read(stream: Any, size: int) -> Any:
    buffer = np.empty(size, np.uint8)
    if stream.readinto(buffer) != size:
        raise EOFError("it ends early")
    return buffer


class Writer:
    """Encodes data. `refer` encodes any other object, as a reference to it."""

    def __init__(self, refer: Callable[[Any], Any]) -> None:
        self.buffers: list[Any] = []
        self._refer = refer
        self._open: set[int] = set()

    def __call__(self, value: Any) -> Any:
        if type(value) in _SCALARS:
            return value
        # A container may hold itself, and a model may be a subclass of one.
        if id(value) in self._open or hasattr(type(value), "predict"):
            return self._refer(value)
        self._open.add(id(value))
        try:
            return tables.write(value, self) or self._write(value) or self._refer(value)
        finally:
            self._open.remove(id(value))

    def _write(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return self._array(np.asarray(value))
        if isinstance(value, np.generic):
            return ["scalar", self._array(np.asarray(value))]
        if isinstance(value, (bytes, bytearray)):
            return ["bytes" if isinstance(value, bytes) else "bytearray", self._buffer(value)]
        for tag, kind in _CONTAINERS.items():
            if isinstance(value, kind):
                return [tag, self._items(value)]
        if isinstance(value, Mapping) and not hasattr(type(value), "transform"):
            return ["dict", self._items(value.keys()), self._items(value.values())]
        for tag, moment in _MOMENTS.items():
            if isinstance(value, moment):
                return [tag, value.isoformat()]  # type: ignore[attr-defined]
        if isinstance(value, (slice, range)):
            return [type(value).__name__, self._items([value.start, value.stop, value.step])]
        if isinstance(value, Decimal):
            return ["decimal", str(value)]
        if isinstance(value, np.ufunc) and vars(np).get(value.__name__) == value:
            return ["ufunc", value.__name__]
        sparse = sys.modules.get("scipy.sparse")
        if sparse and sparse.issparse(value):
            rows = value.tocsr()
            parts = self._items([rows.data, rows.indices, rows.indptr])
            return ["sparse", parts, [int(size) for size in rows.shape]]
        return None

    def _items(self, values: Any) -> list[Any]:
        return [value if type(value) in _SCALARS else self(value) for value in values]

    def _buffer(self, data: Any) -> int:
        self.buffers.append(data)
        return len(self.buffers) - 1

    def _array(self, array: np.ndarray) -> Any:
        if array.dtype.hasobject:
            cells = array.ravel()
            return ["objects", array.shape, tables.write_texts(cells, self) or self(cells.tolist())]
        # The order in memory is kept, as it decides the order of sums and so their last digits.
        order: Any = "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
        flat = np.ascontiguousarray(array.ravel(order))
        data = flat.view(np.uint8) if flat.nbytes else b""
        return ["array", _describe(array.dtype), array.shape, order, self._buffer(data)]


def _describe(dtype: np.dtype) -> Any:
    if not dtype.names:
        return dtype.str
    fields: Any = dtype.fields
    return {
        "names": dtype.names,
        "formats": [_describe(fields[name][0]) for name in dtype.names],
        "offsets": [fields[name][1] for name in dtype.names],
        "itemsize": dtype.itemsize,
    }


class Reader:
    """Decodes what a `Writer` made. `follow` decodes references, from their tag and fields."""

    def __init__(self, buffers: list[Any], follow: Callable[..., Any]) -> None:
        self._buffers = buffers
        self._follow = follow

    def __call__(self, node: Any) -> Any:
        if not isinstance(node, list):
            return node
        tag, *fields = node
        if tag in _CONTAINERS:
            return _CONTAINERS[tag](self._items(fields[0]))
        if tag in _MOMENTS:
            return _MOMENTS[tag].fromisoformat(fields[0])  # type: ignore[attr-defined]
        if tag in tables.READERS:
            return tables.READERS[tag](*self._items(fields))
        method = getattr(self, f"_read_{tag}", None)
        return method(*fields) if method else self._follow(tag, *fields)

    def _items(self, nodes: list[Any]) -> list[Any]:
        return [self(node) if isinstance(node, list) else node for node in nodes]

    def _read_array(self, dtype: Any, shape: list[int], order: Any, at: int) -> np.ndarray:
        # frombuffer refuses a type that holds objects, so bytes can never become pointers.
        return np.frombuffer(self._buffers[at], np.dtype(dtype)).reshape(shape, order=order)

    def _read_objects(self, shape: list[int], cells: Any) -> np.ndarray:
        return tables.objects(self(cells)).reshape(shape)

    def _read_scalar(self, array: Any) -> Any:
        return self(array)[()]

    def _read_bytes(self, at: int) -> bytes:
        return self._buffers[at].tobytes()

    def _read_bytearray(self, at: int) -> bytearray:
        return bytearray(self._buffers[at])

    def _read_dict(self, keys: list[Any], values: list[Any]) -> dict[Any, Any]:
        return dict(zip(self._items(keys), self._items(values)))

    def _read_slice(self, parts: list[Any]) -> slice:
        return slice(*self._items(parts))

    def _read_range(self, parts: list[Any]) -> range:
        return range(*parts)

    def _read_decimal(self, text: str) -> Decimal:
        return Decimal(text)

    def _read_ufunc(self, name: str) -> np.ufunc | None:
        found = getattr(np, name, None)
        return found if isinstance(found, np.ufunc) else None

    def _read_sparse(self, parts: list[Any], shape: list[int]) -> Any:
        from scipy.sparse import csr_matrix

        matrix = csr_matrix(tuple(self._items(parts)), shape=tuple(shape))
        matrix.check_format()
        return matrix
