"""Changing several files of one folder in a single step, even if the process is killed.

A rename is atomic for one file only. So each name first becomes a symbolic link through
`current`, which points at a copy of the old files. One rename turns `current` to the new files,
and the links are then replaced by the files that they lead to.
"""

import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_PREFIX = ".reportgen-swap-"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait until no other reportgen is changing `folder`, where its file system has locks."""
    with ExitStack() as held:
        with suppress(ImportError, OSError):
            import fcntl

            handle = os.open(folder, os.O_RDONLY)
            held.callback(os.close, handle)
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield


def swap(folder: Path, changes: Mapping[str, bytes | Path | None]) -> None:
    """Give each name new content, or a copy of another file, or (None) remove it.

    Call it with the folder locked. If it raises, the files are as they were.
    """
    for abandoned in folder.glob(f"{_PREFIX}*"):
        _settle(folder, abandoned)
    work = folder / f"{_PREFIX}{secrets.token_hex(6)}"
    work.mkdir()
    try:
        _prepare(folder, work, changes)
        if _link_to_old(work):
            for name in changes:
                (work / "link").symlink_to(Path(work.name, "current", name))
                (work / "link").replace(folder / name)
            (work / "link").symlink_to("new")
            (work / "link").replace(work / "current")
        else:
            _swap_one_by_one(folder, work, list(changes))
    finally:
        with suppress(OSError):  # the links serve until the next swap settles them
            _settle(folder, work)


def write_through(path: Path, data: bytes, like: Path) -> None:
    """Create `path` with the permissions of `like`, if that exists, and wait for the disk."""
    with path.open("xb") as file:
        if like.exists():
            shutil.copymode(like, path)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _prepare(folder: Path, work: Path, changes: Mapping[str, bytes | Path | None]) -> None:
    (work / "old").mkdir()
    (work / "new").mkdir()
    for name, content in changes.items():
        if (folder / name).exists():
            shutil.copy2(folder / name, work / "old" / name)
        if isinstance(content, Path):
            write_through(work / "new" / name, content.read_bytes(), like=content)
        elif content is not None:
            write_through(work / "new" / name, content, like=folder / name)


def _link_to_old(work: Path) -> bool:
    """False on Windows, and on file systems without symbolic links."""
    if os.name == "posix":
        with suppress(OSError):
            (work / "current").symlink_to("old")
    return (work / "current").is_symlink()


def _swap_one_by_one(folder: Path, work: Path, names: list[str]) -> None:
    with ExitStack() as undo:
        for name in names:
            _move(work / "new" / name, folder / name)
            undo.callback(_move, work / "old" / name, folder / name)
        undo.pop_all()


def _settle(folder: Path, work: Path) -> None:
    """Put real files in place of the links into `work`, and remove it."""
    for path in list(folder.iterdir()):
        if path.is_symlink() and path.readlink() == Path(work.name, "current", path.name):
            _move(work / "current" / path.name, path)
    shutil.rmtree(work)


def _move(source: Path, target: Path) -> None:
    if source.exists():
        source.replace(target)
    else:
        target.unlink(missing_ok=True)
