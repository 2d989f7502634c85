"""Saved models, loaded behind one interface. The only place that unpickles."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from reportgen.models.files import digest

if TYPE_CHECKING:
    from reportgen.models.protocol import Model

__all__ = ["digest", "load_model"]


def load_model(
    source: object,
    *,
    code: Sequence[Path] = (),
    trust: bool = False,
    python: str | PathLike[str] | None = None,
    name: str | None = None,
) -> "Model":
    """Load a model file or MLflow folder, or wrap an object that is already fitted.

    `code` lists Python files that define the model's own classes and functions. `trust` turns
    off the guard, so that the file may run any code. `python` is the interpreter to run it in:
    a path, "current", or None for one that matches the versions that saved it.
    """
    # Imported late, so that checking a digest does not wait for pandas.
    from reportgen.models.loading import Loader

    return Loader(source, code=code, trust=trust, python=python).model(name)
