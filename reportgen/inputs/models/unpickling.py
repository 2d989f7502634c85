"""Reading pickle, cloudpickle and joblib streams through the guard."""

import inspect
import io
import math
import pickle
import struct
from _compat_pickle import IMPORT_MAPPING, NAME_MAPPING
from typing import Any

import numpy as np

from reportgen.inputs.models import formulas
from reportgen.inputs.models.files import ModelError, damaged
from reportgen.inputs.models.guard import TRUST_REMEDY, Guard
from reportgen.inputs.models.structure import library_of

# Their classes are only ever filled in, and calling one can open a file or evaluate a formula.
_NEVER_CALLED = ("catboost", "lightgbm", "statsmodels", "xgboost")
# Where statsmodels keeps an evaluated formula, before and since 0.15.
_DESIGNS = ("design_info", "model_spec")


class _JoblibArray:
    """The note that joblib leaves in the stream just before an array's contents."""

    subclass: type[np.ndarray]
    shape: tuple[int, ...]
    order: Any
    dtype: np.dtype
    numpy_array_alignment_bytes: int | None = None


class _Unpickler(pickle._Unpickler):
    """Reads joblib's arrays itself: before 1.6, joblib gave object arrays to a bare unpickler."""

    dispatch = pickle._Unpickler.dispatch.copy()
    stack: list[Any]
    proto: int

    def __init__(self, stream: io.BytesIO, guard: Guard) -> None:
        super().__init__(stream)
        self._stream = stream
        self._guard = guard

    def find_class(self, module: str, name: str) -> Any:
        if self.proto < 3:  # These protocols spell the standard library as Python 2 did.
            module, name = NAME_MAPPING.get(
                (module, name), (IMPORT_MAPPING.get(module, module), name)
            )
        if (module, name) == ("joblib.numpy_pickle", "NumpyArrayWrapper"):
            return _JoblibArray
        return self._guard.resolve(module, name)

    def _reduce(self) -> None:
        called = self.stack[-2]
        library = str(getattr(called, "__module__", "")).partition(".")[0]
        if library in _NEVER_CALLED and not self._guard.trust:
            raise ModelError(f"calls {called.__name__}, which no saved model does. {TRUST_REMEDY}")
        super().load_reduce()  # type: ignore[misc]

    def _build(self) -> None:
        target, state = self.stack[-2:]
        if library_of(target) == "statsmodels" and isinstance(state, dict):
            if not self._guard.trust and any(isinstance(state.get(key), str) for key in _DESIGNS):
                raise ModelError(f"holds a formula in place of a design. {TRUST_REMEDY}")
            if any(f"restore_{key}" in state for key in _DESIGNS):
                formulas.restore(target, self.stack.pop(), self._guard)
                return
        if (isinstance(target, type) or inspect.isroutine(target)) and not self._guard.trust:
            raise ModelError(f"alters {target.__name__}, which no saved model does. {TRUST_REMEDY}")
        super().load_build()  # type: ignore[misc]
        if isinstance(target, _JoblibArray):
            self.stack[-1] = self._read_array(target)

    def _read_array(self, note: _JoblibArray) -> np.ndarray:
        if note.dtype.hasobject:
            return _Unpickler(self._stream, self._guard).load()
        if note.numpy_array_alignment_bytes is not None:
            self._stream.read(int.from_bytes(self._stream.read(1)))
        size = math.prod(note.shape) * note.dtype.itemsize
        contents = self._stream.read(size)
        if len(contents) < size:
            raise EOFError("an array ends early")
        array = np.frombuffer(contents, note.dtype).reshape(note.shape, order=note.order)
        array = array.astype(note.dtype.newbyteorder("="))
        return np.asmatrix(array) if note.subclass is np.matrix else array

    dispatch[pickle.REDUCE[0]] = _reduce  # type: ignore[assignment]
    dispatch[pickle.BUILD[0]] = _build  # type: ignore[assignment]


def unpickle(data: bytes, guard: Guard) -> object:
    stream = io.BytesIO(data)
    try:
        if not data.endswith(pickle.STOP):
            raise EOFError("it ends early")
        loaded = _Unpickler(stream, guard).load()
    except (EOFError, pickle.UnpicklingError, struct.error) as error:
        raise damaged(error) from error
    if stream.read(1):
        raise ModelError(
            "holds several pickles, one after another. Save one object: a Pipeline, or a dict "
            "of the model and its parts."
        )
    return loaded
