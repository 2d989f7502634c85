"""A data set: one table, or a folder or glob of parts with the same columns."""

import glob
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from reportgen.errors import InputError
from reportgen.inputs.tables import ReadOptions, Table, open_table


@dataclass(frozen=True)
class Dataset:
    """`head` is the first part, opened. `paths` is empty for a table held in memory."""

    name: str
    head: Table
    paths: tuple[Path, ...]
    options: ReadOptions
    expected: tuple[str, ...]

    @property
    def parts(self) -> int:
        return max(len(self.paths), 1)

    def part(self, index: int) -> Table:
        if index == 0:
            return self.head
        return open_table(self.paths[index], self.options, expected=self.expected)


def open_dataset(
    source: Any, options: ReadOptions, *, role: str, expected: Sequence[str] = ()
) -> Dataset:
    """`source` is a path, a folder, a glob, or a table in memory."""
    if not isinstance(source, str | PathLike):
        head = open_table(source, options, name=f"{role} data", expected=expected)
        return Dataset(head.name, head, (), options, tuple(expected))
    paths = part_paths(Path(source))
    head = open_table(paths[0], options, expected=expected)
    return Dataset(Path(source).absolute().name, head, paths, options, tuple(expected))


def part_paths(source: Path) -> tuple[Path, ...]:
    """The files that `source` stands for, with part-2 before part-10."""
    if source.is_dir():
        found = [path for path in source.rglob("*") if not _is_marker(path.relative_to(source))]
    elif not source.exists() and glob.has_magic(str(source)):
        found = [Path(name) for name in glob.glob(str(source), recursive=True)]  # noqa: PTH207
    else:
        return (source,)
    files = sorted((path.absolute() for path in found if path.is_file()), key=_natural)
    if not files:
        raise InputError(
            f"{source} holds no data files. Give a file, or a folder or glob of parts."
        )
    return tuple(files)


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksum(source: Path) -> str:
    """A file's SHA-256 or, for several parts, the SHA-256 of theirs, one to a line."""
    return joint_checksum([file_checksum(path) for path in part_paths(source)])


def joint_checksum(digests: Sequence[str]) -> str:
    if len(digests) == 1:
        return digests[0]
    return hashlib.sha256("".join(f"{digest}\n" for digest in digests).encode()).hexdigest()


def with_target(
    features: Any, target: Any, inputs: Sequence[str], targets: Sequence[str]
) -> tuple[pd.DataFrame, list[str]]:
    """One frame from the X and y of scikit-learn, and the names of y's columns in it.

    Columns with no names take those of `inputs` and `targets`, if there are as many.
    """
    x, y = _frame(features, "x", inputs), _frame(target, "target", targets)
    if len(x) != len(y):
        raise InputError(
            f"The data has {len(x):,} rows and the target {len(y):,}. Give one target per row."
        )
    return pd.concat([x.drop(columns=y.columns, errors="ignore"), y], axis=1), list(y.columns)


def _frame(values: Any, stem: str, names: Sequence[str]) -> pd.DataFrame:
    if hasattr(values, "to_pandas"):
        values = values.to_pandas()
    elif hasattr(values, "toarray"):
        values = values.toarray()
    frame = pd.DataFrame(values if hasattr(values, "iloc") else np.asarray(values)).infer_objects()
    if not all(isinstance(name, str) for name in frame.columns):
        numbered = [f"{stem}{index}" for index in range(frame.shape[1])]
        made_up = numbered if len(numbered) > 1 else [stem]
        frame = frame.set_axis(names if len(names) == len(made_up) else made_up, axis=1)
    return frame.reset_index(drop=True)


def _is_marker(path: Path) -> bool:
    """Spark and Dask leave _SUCCESS, _metadata and .crc files beside their parts."""
    return any(piece.startswith(("_", ".")) for piece in path.parts)


def _natural(path: Path) -> list[str | int]:
    pieces = re.split(r"(\d+)", path.as_posix())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]
