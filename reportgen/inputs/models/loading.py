"""From a path or an object to a `Model`."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from reportgen.errors import InputError
from reportgen.inputs.models.adapters.catboost import read_catboost, specialise
from reportgen.inputs.models.adapters.lightgbm import LightGBMModel, read_lightgbm
from reportgen.inputs.models.adapters.mlflow import MANIFEST, read_manifest
from reportgen.inputs.models.adapters.onnx import OnnxModel
from reportgen.inputs.models.adapters.skops import read_schema, read_skops
from reportgen.inputs.models.adapters.statsmodels import StatsmodelsModel
from reportgen.inputs.models.adapters.xgboost import XGBoostModel, read_xgboost
from reportgen.inputs.models.bundles import open_bundle
from reportgen.inputs.models.estimator import EstimatorModel
from reportgen.inputs.models.files import (
    ModelError,
    folder_digest,
    read_folder,
    summarise,
    unpack,
)
from reportgen.inputs.models.formats import Format, identify
from reportgen.inputs.models.guard import NEURAL_REMEDY, Guard
from reportgen.inputs.models.interface import Model, Origin
from reportgen.inputs.models.quiet import QUIET
from reportgen.inputs.models.structure import is_a, library_of
from reportgen.inputs.models.unpickling import unpickle
from reportgen.inputs.models.user_code import UserCode
from reportgen.inputs.models.versions import Mismatch, find_mismatch

_NATIVE_READERS = {
    Format.CATBOOST: read_catboost,
    Format.LIGHTGBM: read_lightgbm,
    Format.XGBOOST: read_xgboost,
}
NEIGHBOUR_BYTES = 5 * 2**20
_FORMAT_LIBRARIES = {Format.ONNX: "onnxruntime", Format.SKOPS: "skops"}
_MODEL_LIBRARIES = {"catboost", "imblearn", "lightgbm", "statsmodels", "xgboost"}


class Loader:
    """Loads one model and its parts, under one guard and in one environment.

    `parts` are the files of fitted parts that will be asked for, so that an environment that is
    built for the model has their libraries too. The methods may be called in any order.
    """

    def __init__(
        self,
        source: object,
        *,
        parts: Sequence[Path] = (),
        code: Sequence[Path] = (),
        trust: bool = False,
        python: str | os.PathLike[str] | None = None,
    ) -> None:
        self._source = source
        self._path = Path(source) if isinstance(source, str | os.PathLike) else None
        with QUIET:
            self._guard = Guard(UserCode(code), trust)

    def model(self, name: str | None = None) -> Model:
        path, guard = self._path, self._guard
        with _blaming(path):
            if path is None:
                model = _adapt(self._source, None, guard, None)
                model.origin = Origin("model", libraries=_libraries(guard))
            else:
                model = _load_folder(path, guard) if path.is_dir() else _load_file(path, guard)
        model.origin = replace(model.origin, name=name or model.origin.name)
        return model

    def part(self, path: Path) -> tuple[Any, Origin]:
        """Whatever a pickle, joblib or skops file holds, and where it came from."""
        with _blaming(path):
            data = path.read_bytes()
            return _read_part(data, path.name, self._guard), _origin(path, data)

    def function(self, path: Path, name: str) -> tuple[Any, Origin]:
        """A function of a Python file, which is run to define it, and where it came from."""
        with _blaming(path):
            origin = replace(_origin(path, path.read_bytes()), name=name)
            found = UserCode([path]).find("__main__", name)
            if found is None:
                raise ModelError(f"defines no function named {name}.")
            return found, origin

    def neighbour(self, path: Path) -> Any:
        """What a small saved object holds, or None. The guard applies even with `trust`."""
        try:
            if not path.is_file() or path.stat().st_size > NEIGHBOUR_BYTES:
                return None
            with QUIET:
                return _read_part(path.read_bytes(), path.name, Guard(self._guard.code, False))
        except Exception:
            return None


@contextmanager
def _blaming(path: Path | None) -> Iterator[None]:
    """Keep libraries quiet, and turn failures into errors that name the file."""
    try:
        with QUIET:
            yield
    except ModelError as error:
        raise InputError(f"{path or 'The model given'} {error}") from error
    except MemoryError as error:
        raise InputError(f"{path} does not fit in memory. Use a machine with more.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def _origin(path: Path, data: bytes) -> Origin:
    return Origin(path.stem, path.name, hashlib.sha256(data).hexdigest(), len(data))


def _read_part(data: bytes, file: str, guard: Guard) -> object:
    data = unpack(data)
    found = identify(data, file)
    if found not in (Format.PICKLE, Format.SKOPS):
        raise ModelError("is a model, not a fitted step saved with pickle, joblib or skops.")
    try:
        return read_skops(data, guard) if found == Format.SKOPS else unpickle(data, guard)
    except (MemoryError, ModelError):
        raise
    except Exception as error:
        raise ModelError(_explain(error)) from error


def _load_file(path: Path, guard: Guard) -> Model:
    if path.name == MANIFEST:
        raise ModelError("is only part of an MLflow model. Pass the folder that holds it.")
    data = path.read_bytes()
    origin = Origin(path.stem, path.name, hashlib.sha256(data).hexdigest(), len(data))
    return _load_bytes(data, path.name, None, guard, origin)


def _load_folder(path: Path, guard: Guard) -> Model:
    if (path / "saved_model.pb").exists():
        raise ModelError(NEURAL_REMEDY)
    if not (path / MANIFEST).is_file():
        raise ModelError(
            f"is a folder with no {MANIFEST} file. Pass a model file, or an MLflow model's folder."
        )
    files = read_folder(path)
    manifest = read_manifest(files)
    name = Path(os.path.abspath(path)).name  # noqa: PTH100 (a link keeps its own name)
    origin = Origin(name, name, folder_digest(files), sum(map(len, files.values())))
    listed = list(manifest.kinds) or None
    model = _load_bytes(files[manifest.file], manifest.file, listed, guard, origin)
    model.inputs = manifest.refine(model.inputs)
    return model


def _load_bytes(
    data: bytes, file: str, listed: Sequence[str] | None, guard: Guard, origin: Origin
) -> Model:
    data = unpack(data)
    found = identify(data, file)
    mismatch = None
    try:
        if found == Format.ONNX:
            model: Model = OnnxModel(data, listed)
        elif found in _NATIVE_READERS:
            model = _adapt(_NATIVE_READERS[found](data), listed, guard, None)
            model.refit_obstacle = Model.refit_obstacle
        elif found == Format.SKOPS:
            mismatch = find_mismatch(read_schema(data))
            model = _adapt(read_skops(data, guard), listed, guard, mismatch)
        else:
            mismatch = find_mismatch(data)
            model = _adapt(unpickle(data, guard), listed, guard, mismatch)
    except (MemoryError, ModelError):
        raise
    except Exception as error:
        raise ModelError(mismatch.explain(error) if mismatch else _explain(error)) from error
    model.origin = replace(
        origin,
        version_mismatch=mismatch.sentence if mismatch else None,
        libraries=_libraries(guard, _FORMAT_LIBRARIES.get(found)),
    )
    return model


def _explain(error: Exception) -> str:
    return (
        f"could not be loaded ({summarise(error)}). It is damaged, or was saved with other "
        "versions of its libraries: install reportgen beside those, or save it again."
    )


def _adapt(
    loaded: object, listed: Sequence[str] | None, guard: Guard, mismatch: Mismatch | None
) -> Model:
    bundle = open_bundle(loaded)
    predictor: Any = bundle.predictor
    listed = bundle.features or listed
    library = library_of(predictor)
    guard.libraries.add(library)
    if library in ("keras", "tensorflow", "torch"):
        raise ModelError(NEURAL_REMEDY)
    if library == "statsmodels":
        return bundle.finish(StatsmodelsModel(predictor, listed, guard))
    if is_a(predictor, "Booster"):
        adapter = XGBoostModel if library == "xgboost" else LightGBMModel
        return bundle.finish(adapter(predictor, listed))
    if type(predictor).__name__ == "CatBoost" and predictor.is_fitted():
        predictor = specialise(predictor)
    return bundle.finish(EstimatorModel(predictor, listed, mismatch))


def _libraries(guard: Guard, reader: str | None = None) -> tuple[str, ...]:
    """The libraries, other than scikit-learn, whose versions belong in the record."""
    used = (guard.libraries & _MODEL_LIBRARIES) | ({reader} if reader else set())
    return tuple(sorted(used))
