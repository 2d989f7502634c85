"""The small saved objects that lie beside a model. They are looked at, and never applied."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from reportgen.errors import InputError
from reportgen.models.adjusted import Adjusted
from reportgen.models.files import unpacks_within
from reportgen.models.loading import NEIGHBOUR_BYTES, Loader
from reportgen.models.parts.reading import read_json
from reportgen.models.protocol import Model, Prediction

MOST_NEIGHBOURS = 30
_TOTAL_BYTES = _UNPACKED_BYTES = 4 * NEIGHBOUR_BYTES
_JSON_BYTES = 2**17
_SUFFIXES = {
    *(".pkl", ".pickle", ".pk", ".pck", ".p", ".joblib", ".jbl", ".jl", ".sav", ".save", ".skops"),
    *(".bin", ".dat", ".dump", ".obj", ".model", ".gz", ".z", ".json", ""),
}


class Opened(Adjusted):
    """A model as it was opened, with what is needed to notice a forgotten part.

    `neighbours` loads the objects beside it. `steps_stated` and `scale_stated` say that the user
    has named its preprocessing, or its target's transform, if only as none.
    """

    def __init__(
        self,
        inner: Model,
        neighbours: Callable[[], dict[Path, Any]] = dict,
        *,
        steps_stated: bool = False,
        scale_stated: bool = False,
    ) -> None:
        super().__init__(inner)
        self.neighbours = neighbours
        self.steps_stated, self.scale_stated = steps_stated, scale_stated

    def predict(self, features: pd.DataFrame, *, scores: bool = True) -> Prediction:
        return self.inner.predict(features, scores=scores)


def read_neighbours(loader: Loader, model: Path | None, used: Sequence[Path]) -> dict[Path, Any]:
    """What the smallest files in the model's folder hold, but for those in `used`."""
    found: dict[Path, Any] = {}
    total = 0
    for size, path in _small_files(model, used)[:MOST_NEIGHBOURS] if model else ():
        if (total := total + size) > _TOTAL_BYTES:
            break
        if not _unpacks_small(path):
            continue
        with suppress(InputError):
            found[path] = read_json(path)[0] if path.suffix == ".json" else loader.neighbour(path)
    return {path: found[path] for path in sorted(found) if found[path] is not None}


def _unpacks_small(path: Path) -> bool:
    try:
        return unpacks_within(path.read_bytes(), _UNPACKED_BYTES)
    except Exception:  # Each compression has errors of its own, and none matters here.
        return False


def _small_files(model: Path, used: Sequence[Path]) -> list[tuple[int, Path]]:
    taken = {path.resolve() for path in (model, *used)}
    files = []
    with suppress(OSError):
        for path in model.parent.iterdir():
            if path.suffix.lower() not in _SUFFIXES or path.name.startswith("."):
                continue
            if path.is_file() and path.resolve() not in taken:
                limit = _JSON_BYTES if path.suffix == ".json" else NEIGHBOUR_BYTES
                files += [(size, path)] if (size := path.stat().st_size) <= limit else []
    return sorted(files)
