"""Importing the libraries that a model names. The runner shares this, on Python 3.7 and later."""

from __future__ import annotations

import importlib
import sys
from types import ModuleType

from reportgen.errors import missing_extra
from reportgen.models.files import ModelError

EXTRAS = {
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
PACKAGES = {
    "category_encoders": "category-encoders",
    "feature_engine": "feature-engine",
    "imblearn": "imbalanced-learn",
}


class MissingLibrary(ModelError):
    """`package` is the name by which the library is installed."""

    def __init__(self, message: str, package: str = "") -> None:
        super().__init__(message)
        self.package = package


def require(module: str) -> ModuleType:
    """Import part of an optional library, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        library = module.partition(".")[0]
        if (error.name or "").partition(".")[0] != library or sys.modules.get(library):
            raise
        package = "scikit-learn" if library == "sklearn" else PACKAGES.get(library, library)
        if library in EXTRAS:
            message = str(missing_extra("", EXTRAS[library])).lstrip()
        else:
            message = f"needs {library}, which is not installed. Run:\n  pip install {package}"
        raise MissingLibrary(message, package) from error
