"""A data set: one table, or a folder or glob of parts with the same columns."""

import glob
import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from reportgen.errors import InputError
from reportgen.inputs.tables import NoRowsError, ReadOptions, Table, open_table


@dataclass(frozen=True)
class Dataset:
    """`head` is the first part with rows, opened. `paths` is empty for a table held in memory.

    `targets` names the columns that were given apart from the rest, as the y of a pair (X, y).
    """

    name: str
    head: Table
    paths: tuple[Path, ...]
    options: ReadOptions
    expected: tuple[str, ...]
    targets: tuple[str, ...] = ()

    @property
    def parts(self) -> int:
        return max(len(self.paths), 1)

    def part(self, index: int) -> Table | None:
        """None for a part with no rows, as Spark and Dask write after a filter."""
        if not self.paths or self.paths[index] == self.head.path:
            return self.head
        try:
            return open_table(self.paths[index], self.options, expected=self.expected)
        except NoRowsError:
            return None


def open_dataset(
    source: Any, options: ReadOptions, *, role: str, expected: Sequence[str] = ()
) -> Dataset:
    """`source` is a path, a folder, a glob, or a table in memory."""
    if not isinstance(source, str | PathLike):
        head = open_table(source, options, name=f"{role} data", expected=expected)
        return Dataset(head.name, head, (), options, tuple(expected))
    paths = part_paths(Path(source))
    head = _first_with_rows(paths, options, expected)
    return Dataset(Path(source).absolute().name, head, paths, options, tuple(expected))


def _first_with_rows(paths: Sequence[Path], options: ReadOptions, expected: Sequence[str]) -> Table:
    for path in paths[:-1]:
        with suppress(NoRowsError):
            return open_table(path, options, expected=expected)
    return open_table(paths[-1], options, expected=expected)


def part_paths(source: Path) -> tuple[Path, ...]:
    """The files that `source` stands for, with part-2 before part-10."""
    if source.is_dir():
        found = [path for path in source.rglob("*") if not _is_marker(path.relative_to(source))]
    elif not source.exists() and glob.has_magic(str(source)):
        found = [Path(name) for name in glob.glob(str(source), recursive=True)]  # noqa: PTH207
    else:
        # Workers on a cluster have another current folder.
        return (source.absolute() if source.is_file() else source,)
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


def _is_marker(path: Path) -> bool:
    """Spark and Dask leave _SUCCESS, _metadata and .crc files beside their parts."""
    return any(piece.startswith(("_", ".")) for piece in path.parts)


def _natural(path: Path) -> list[str | int]:
    pieces = re.split(r"(\d+)", path.as_posix())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]
