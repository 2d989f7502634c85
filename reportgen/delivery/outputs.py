"""Writing a report's files: all of them or none, and never over a signed PDF."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from reportgen.delivery.artefact import PDF_NAME, RECORD_NAME, is_signed, stored_report
from reportgen.errors import InputError, ReportgenError
from reportgen.record.report import Report
from reportgen.record.storage import dumps

_DOCUMENTS = ("report.html", PDF_NAME, RECORD_NAME, "report.md", "report.junit.xml")


def check_writable(folder: Path) -> None:
    """Refuse, before any work, a folder that could not take the report. Leaves nothing behind."""
    try:
        existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        if not existing.is_dir():
            raise InputError(f"{existing} is not a folder. Choose a folder with --out.")
        probe = _scratch(existing / "report")
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise InputError(
            f"Cannot write in {folder}: {error.strerror}. Choose another folder with --out."
        ) from None
    for name in _DOCUMENTS:
        if (folder / name).is_dir():
            raise InputError(f"{folder / name} is a folder. Move it, or choose another --out.")


def write(
    folder: Path,
    files: dict[str, bytes],
    report: Report | None = None,
    tell: Callable[[str], object] | None = None,
) -> list[Path]:
    """Put `files` in `folder`, and return their paths.

    A signed PDF in the way is kept under another name. Given the `report` that the files show,
    an earlier run's documents in other formats are set aside too, so that whatever is called
    report.* is about one run. `tell` gets a sentence for each file that moved.
    """
    check_writable(folder)
    targets = {folder / name: data for name, data in files.items()}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        moves = {path: kept for path in targets if (kept := _signed_name(path))}
        for path in _stale(folder, files, report) if report else []:
            moves[path] = _signed_name(path) or folder / path.name.replace(".", "-earlier.", 1)
        _swap(targets, moves)
    except OSError as error:
        raise ReportgenError(
            f"Cannot write the report in {folder}: {error.strerror}. Any earlier report is whole. "
            "Close programs that have it open, free some space, or choose another --out."
        ) from None
    if tell:
        for path, kept in moves.items():
            why = "was signed" if "-signed-" in kept.name else "was from an earlier run"
            tell(f"{path} {why}, and is kept as {kept.name}.")
    return list(targets)


def write_file(path: Path, data: bytes) -> None:
    """Write one file that the user named, whole or not at all."""
    try:
        if _signed_name(path):
            raise InputError(
                f"{path} is a signed PDF, and is never overwritten. Name another file."
            )
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name another file.") from None
    replace(path, data)


def replace(path: Path, data: bytes) -> None:
    """Swap a file's content in one step, keeping its permissions and any link to it."""
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout
            path.write_bytes(data)
            return
        target = path.resolve()
        with ExitStack() as cleanup:
            _stage(target, data, cleanup).replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. It is unchanged.") from None


def _swap(targets: dict[Path, bytes], moves: dict[Path, Path]) -> None:
    with ExitStack() as cleanup:
        staged = {path: _stage(path, data, cleanup) for path, data in targets.items()}
        with ExitStack() as undo:
            for path, kept in moves.items():
                path.replace(kept)
                undo.callback(kept.replace, path)
            for path, new in staged.items():
                earlier = _spare_copy(path, cleanup) if path.exists() else None
                new.replace(path)
                if earlier:
                    undo.callback(earlier.replace, path)
                else:
                    undo.callback(path.unlink)
            undo.pop_all()


def _stage(path: Path, data: bytes, cleanup: ExitStack) -> Path:
    staged = _scratch(path)
    cleanup.callback(staged.unlink, missing_ok=True)
    with staged.open("xb") as file:
        if path.exists():
            shutil.copymode(path, staged)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    return staged


def _spare_copy(path: Path, cleanup: ExitStack) -> Path:
    spare = _scratch(path)
    cleanup.callback(spare.unlink, missing_ok=True)
    shutil.copy2(path, spare)
    return spare


def _scratch(path: Path) -> Path:
    return path.with_name(f".{path.name}.{secrets.token_hex(6)}.tmp")


def _signed_name(path: Path) -> Path | None:
    """Where a signed PDF is kept. Named by content, it can only ever replace its own twin."""
    data = path.read_bytes() if path.is_file() else b""
    if not is_signed(data):
        return None
    return path.with_stem(f"{path.stem}-signed-{hashlib.sha256(data).hexdigest()[:12]}")


def _stale(folder: Path, files: dict[str, bytes], report: Report) -> list[Path]:
    """Documents of another run that `files` will not replace. Other people's files are left."""
    left = [folder / name for name in _DOCUMENTS if name not in files and (folder / name).is_file()]
    earlier = {}
    for path in (folder / RECORD_NAME, folder / PDF_NAME) if left else ():
        with suppress(InputError):
            if dumps(stored := stored_report(path)) != dumps(report):
                earlier[path] = stored.id.encode()
    return [
        path
        for path in left
        if path in earlier
        or (
            path.name not in (RECORD_NAME, PDF_NAME)
            and any(identity in path.read_bytes() for identity in earlier.values())
        )
    ]
