"""The libraries that a model needs: missing ones, and another version of scikit-learn."""

import importlib
import sys
from dataclasses import dataclass
from importlib import metadata
from types import ModuleType

from reportgen.errors import missing_extra
from reportgen.inputs.models.environments.evidence import sklearn_version
from reportgen.inputs.models.environments.libraries import MODULES, OLDEST_SKLEARN, minor
from reportgen.inputs.models.files import ModelError, summarise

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
_PACKAGES = {module: package for package, module in MODULES.items()}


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
    """A model run by another minor version of scikit-learn than saved it.

    `reason` is the sentence on why it has no environment of its own, if one was tried.
    """

    saved: str
    running: str
    reason: str | None = None

    @property
    def sentence(self) -> str:
        return (
            f"The model was saved with scikit-learn {self.saved} but evaluated with "
            f"{self.running}, so its predictions may differ from those it gives in use. "
            f"{self.reason or ''}"
        ).strip()

    def explain(self, error: BaseException) -> str:
        """The cause and the remedy, worded to follow the name of the file."""
        cause = (
            f"was saved with scikit-learn {self.saved} and does not work with {self.running} "
            f"({summarise(error)})."
        )
        if minor(self.saved) < OLDEST_SKLEARN:
            return (
                f"{cause} reportgen runs 0.22 and later: train the model again, or save its "
                "predictions to a file and use `reportgen score`."
            )
        if self.reason:
            return (
                f"{cause} {self.reason} Put that right, or give the Python of an environment "
                "that has them:\n  --python .venv/bin/python"
            )
        return f"{cause} Leave out --python, and reportgen builds an environment that matches."


def find_mismatch(
    data: bytes, reason: str | None = None, running: str | None = None
) -> Mismatch | None:
    """Read the version from a saved model's bytes, as the model itself may not load.

    `running` is the version of scikit-learn that runs the model, if not this process's.
    """
    saved = sklearn_version(data)
    if saved is None:
        return None
    running = running or metadata.version("scikit-learn")
    return None if minor(saved) == minor(running) else Mismatch(saved, running, reason)
