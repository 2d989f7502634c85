"""From a path or an object to a `Model`, and the parts that are applied with it."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from reportgen.errors import InputError, ReportgenError
from reportgen.models.bundles import open_bundle
from reportgen.models.environments import Choice, choose_interpreter
from reportgen.models.environments.evidence import sklearn_version
from reportgen.models.files import (
    ModelError,
    damaged,
    folder_digest,
    read_folder,
    summarise,
    unpack,
)
from reportgen.models.formats.catboost import read_catboost, specialise
from reportgen.models.formats.detection import Format, identify
from reportgen.models.formats.estimator import EstimatorModel
from reportgen.models.formats.lightgbm import LightGBMModel, read_lightgbm
from reportgen.models.formats.mlflow import MANIFEST, Manifest, read_manifest
from reportgen.models.formats.onnx import OnnxModel
from reportgen.models.formats.onnx_files import with_weights
from reportgen.models.formats.skops import read_schema
from reportgen.models.formats.statsmodels import StatsmodelsModel
from reportgen.models.formats.xgboost import XGBoostModel, read_xgboost
from reportgen.models.inspection.structure import is_a, library_of
from reportgen.models.places import Elsewhere, Here
from reportgen.models.protocol import Model, Origin
from reportgen.models.quiet import QUIET
from reportgen.models.safety.guard import NEURAL_REMEDY, Guard
from reportgen.models.versions import Mismatch, find_mismatch

NEIGHBOUR_BYTES = 5 * 2**20

_NATIVE_READERS = {
    Format.CATBOOST: read_catboost,
    Format.LIGHTGBM: read_lightgbm,
    Format.XGBOOST: read_xgboost,
}
_FORMAT_LIBRARIES = {Format.ONNX: "onnxruntime", Format.SKOPS: "skops"}
_MODEL_LIBRARIES = {
    *("catboost", "category_encoders", "feature_engine", "imblearn"),
    *("lightgbm", "statsmodels", "xgboost"),
}


@dataclass(frozen=True)
class _Saved:
    """A file's unpacked contents. `manifest` is that of the MLflow folder around it."""

    data: bytes
    format: Format
    origin: Origin
    manifest: Manifest | None = None

    @property
    def holds_objects(self) -> bool:
        return self.format in (Format.PICKLE, Format.SKOPS)

    @property
    def evidence(self) -> bytes:
        """The bytes that tell which libraries saved it."""
        if self.format == Format.SKOPS:
            try:
                return read_schema(self.data)
            except Exception as error:
                raise damaged(error) from error
        return self.data if self.holds_objects else b""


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
        self._code, self._trust = [str(each) for each in code], trust
        self._library = ""
        with _blaming(self._path):
            self._saved = _open(self._path) if self._path else None
            self._choice = _choose(self._saved, parts, python)

    @cached_property
    def _place(self) -> Here:
        if self._choice.python is None:
            return Here(self._code, self._trust)
        name = self._path.name if self._path else "the model"
        return Elsewhere(self._code, self._trust, self._choice, name)

    def model(self, name: str | None = None) -> Model:
        saved = self._saved
        with _blaming(self._path):
            if saved is None:
                model = self._adapt(self._source, None, None)
                origin = self._completed(Origin("model"), None, here=True)
            else:
                model, origin = self._load(saved)
        model.origin = replace(origin, name=name or origin.name)
        return model

    def part(self, path: Path) -> tuple[Any, Origin]:
        """Whatever a pickle, joblib or skops file holds, and where it came from."""
        with _blaming(path):
            saved = _open_file(path)
            if not saved.holds_objects:
                raise ModelError(
                    "is a model, not a fitted step saved with pickle, joblib or skops."
                )
            mismatch = self._mismatch(saved)
            with self._explaining(mismatch):
                loaded = self._place.reader.read(saved.data, saved.format == Format.SKOPS)
            return loaded, self._completed(saved.origin, mismatch, saved.format)

    def function(self, path: Path, name: str) -> tuple[Any, Origin]:
        """A function of a Python file, which is run to define it, and where it came from."""
        with _blaming(path):
            origin = replace(_origin(path, path.read_bytes()), name=name)
            found = self._place.reader.function(str(path), name)
            if found is None:
                raise ModelError(f"defines no function named {name}.")
            return found, self._completed(origin, None)

    def neighbour(self, path: Path) -> Any:
        """What a small saved object holds, or None. The guard applies even with `trust`."""
        with suppress(Exception), QUIET:
            if path.is_file() and path.stat().st_size <= NEIGHBOUR_BYTES:
                saved = _open_file(path)
                if saved.holds_objects:
                    return self._place.reader.read(saved.data, saved.format == Format.SKOPS, True)
        return None

    def _load(self, saved: _Saved) -> tuple[Model, Origin]:
        listed = (list(saved.manifest.kinds) or None) if saved.manifest else None
        mismatch = self._mismatch(saved)
        with self._explaining(mismatch):
            if saved.format == Format.ONNX:
                model: Model = OnnxModel(saved.data, listed)
            elif saved.holds_objects:
                loaded = self._place.reader.read(saved.data, saved.format == Format.SKOPS)
                model = self._adapt(loaded, listed, mismatch)
            else:
                booster = _NATIVE_READERS[saved.format](saved.data, self._place.require)
                model = self._adapt(booster, listed, None)
                model.refit_obstacle = Model.refit_obstacle
        if saved.manifest:
            model.inputs = saved.manifest.refine(model.inputs)
        here = saved.format == Format.ONNX
        return model, self._completed(saved.origin, mismatch, saved.format, here=here)

    def _adapt(
        self, loaded: object, listed: Sequence[str] | None, mismatch: Mismatch | None
    ) -> Model:
        bundle = open_bundle(loaded)
        predictor: Any = bundle.predictor
        listed = bundle.features or listed
        library = self._library = library_of(predictor)
        if library in ("keras", "tensorflow", "torch"):
            raise ModelError(NEURAL_REMEDY)
        if library == "statsmodels":
            guard: Guard = self._place.reader.guard
            return bundle.finish(StatsmodelsModel(predictor, listed, guard))
        if is_a(predictor, "Booster"):
            adapter = XGBoostModel if library == "xgboost" else LightGBMModel
            return bundle.finish(adapter(predictor, listed))
        if type(predictor).__name__ == "CatBoost" and predictor.is_fitted():
            predictor = specialise(predictor)
        return bundle.finish(EstimatorModel(predictor, listed, mismatch))

    def _mismatch(self, saved: _Saved) -> Mismatch | None:
        evidence = saved.evidence
        if sklearn_version(evidence) is None:
            return None
        return find_mismatch(evidence, self._choice.reason, self._place.sklearn_version())

    def _completed(
        self,
        origin: Origin,
        mismatch: Mismatch | None,
        found: Format | None = None,
        *,
        here: bool = False,
    ) -> Origin:
        """The origin, with what ran it. `here` says that it runs in this process regardless."""
        reader = self._place.reader
        libraries = {*reader.libraries(), self._library} & _MODEL_LIBRARIES
        if here and self._choice.python:  # The reader's libraries are then those of the parts.
            libraries = set()
        libraries |= {_FORMAT_LIBRARIES[found]} if found in _FORMAT_LIBRARIES else set()
        return replace(
            origin,
            code=tuple(Origin(name, name, *rest) for name, *rest in reader.fingerprints()),
            version_mismatch=mismatch.sentence if mismatch else None,
            libraries=tuple(sorted(libraries)),
            environment=None if here else self._place.versions(),
        )

    @contextmanager
    def _explaining(self, mismatch: Mismatch | None) -> Iterator[None]:
        """Word a library's failure, unless the true cause is that its process has stopped."""
        try:
            yield
        except (MemoryError, ModelError, ReportgenError):
            raise
        except Exception as error:
            if mismatch:
                raise ModelError(mismatch.explain(error)) from error
            remedy = self._choice.reason or (
                "Pass the interpreter that trained it with --python, or save it again."
            )
            raise ModelError(
                f"could not be loaded ({summarise(error)}). It is damaged, or was saved with other "
                f"versions of its libraries. {remedy}"
            ) from error
        finally:
            self._place.check()


def _choose(
    saved: _Saved | None, parts: Sequence[Path], python: str | os.PathLike[str] | None
) -> Choice:
    if saved is None:  # The object lives in this process, and its parts must join it.
        return choose_interpreter(b"", "current")
    beside = []
    for path in parts:
        with _blaming(path):
            beside.append(_open_file(path).evidence)
    pins = saved.manifest.pins if saved.manifest else None
    return choose_interpreter(
        saved.evidence, python, sha256=saved.origin.sha256, parts=beside, pins=pins
    )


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


def _open(path: Path) -> _Saved:
    return _open_folder(path) if path.is_dir() else _open_file(path)


def _open_file(path: Path) -> _Saved:
    if path.name == MANIFEST:
        raise ModelError("is only part of an MLflow model. Pass the folder that holds it.")
    packed = path.read_bytes()
    data = unpack(packed)
    return _Saved(data, identify(data, path.name), _origin(path, packed))


def _open_folder(path: Path) -> _Saved:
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
    data = unpack(with_weights(files, manifest.file))
    return _Saved(data, identify(data, manifest.file), origin, manifest)
