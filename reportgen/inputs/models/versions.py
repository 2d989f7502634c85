"""The libraries that a model needs: missing ones, and another version of scikit-learn."""

import importlib
import json
import re
import shlex
import sys
from dataclasses import dataclass
from importlib import metadata
from types import ModuleType
from urllib.parse import urlsplit
from urllib.request import url2pathname

from reportgen.errors import missing_extra
from reportgen.inputs.models.files import ModelError, summarise

_DISTRIBUTION = "reportgen-ml"
_OLDEST_SUPPORTED = (1, 4)
_STAMP = re.compile(rb"_sklearn_version.{1,200}?(\d\.\d+(?:\.\d+)?(?:\.post\d|rc\d)?)", re.DOTALL)

_EXTRAS = {
    "catboost": "catboost",
    "lightgbm": "lightgbm",
    "onnx": "onnx",
    "onnxruntime": "onnx",
    "patsy": "statsmodels",
    "skops": "skops",
    "statsmodels": "statsmodels",
    "xgboost": "xgboost",
    "yaml": "mlflow",
}
_PACKAGES = {"imblearn": "imbalanced-learn"}


def require(module: str) -> ModuleType:
    """Import part of an optional library, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        library = module.partition(".")[0]
        if (error.name or "").partition(".")[0] != library or sys.modules.get(library):
            raise
        if library in _EXTRAS:
            raise ModelError(str(missing_extra("", _EXTRAS[library])).lstrip()) from error
        raise ModelError(
            f"needs {library}, which is not installed. Run:\n"
            f"  pip install {_PACKAGES.get(library, library)}"
        ) from error


@dataclass(frozen=True)
class Mismatch:
    """A model saved by another minor version of scikit-learn."""

    saved: str
    running: str
    command: str

    @property
    def sentence(self) -> str:
        return (
            f"The model was saved with scikit-learn {self.saved} but evaluated with "
            f"{self.running}, so its predictions may differ from those it gives in use."
        )

    def explain(self, error: BaseException) -> str:
        """The cause and the remedy, worded to follow the name of the file."""
        cause = (
            f"was saved with scikit-learn {self.saved} and does not work with {self.running} "
            f"({summarise(error)})."
        )
        if _minor(self.saved) < _OLDEST_SUPPORTED:
            return (
                f"{cause} reportgen needs 1.4 or later: train the model again, or save its "
                "predictions to a file and use `reportgen score`."
            )
        return f"{cause} Run reportgen with that version:\n  {self.command}"


def find_mismatch(data: bytes) -> Mismatch | None:
    """Read the version from a saved model's bytes, as the model itself may not load."""
    stamp = _STAMP.search(data)
    if stamp is None:
        return None
    from sklearn import __version__ as running

    saved = stamp[1].decode()
    if _minor(saved) == _minor(running):
        return None
    return Mismatch(saved, running, _command(saved, data))


def _minor(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", version)[:2])


def _command(version: str, data: bytes) -> str:
    from_command_line = re.search(r"reportgen(\.exe|.__main__\.py)?$", sys.argv[0])
    arguments = sys.argv[1:] if from_command_line else ["build", "MODEL", "TEST"]
    extras = sorted({extra for module, extra in _EXTRAS.items() if _needed(module, data)})
    packages = [f"scikit-learn=={version}"]
    packages += [package for module, package in _PACKAGES.items() if module.encode() in data]
    source = _installed_from()
    if extras:
        source = f"{_DISTRIBUTION}[{','.join(extras)}] @ {source}"
    additions = [word for package in packages for word in ("--with", package)]
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    return shlex.join(
        ["uvx", "--python", python, "--from", source, *additions, "reportgen", *arguments]
    )


def _needed(module: str, data: bytes) -> bool:
    return module in sys.modules or f"{module}.".encode() in data


def _installed_from() -> str:
    """The folder, wheel or repository that this copy came from; else the current folder."""
    record = metadata.distribution(_DISTRIBUTION).read_text("direct_url.json")
    if record is None:
        return "."
    origin = json.loads(record)
    if vcs := origin.get("vcs_info"):
        return f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    url = urlsplit(origin["url"])
    return url2pathname(url.path) if url.scheme == "file" else origin["url"]
