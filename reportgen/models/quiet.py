"""Keeping what libraries and models say off the terminal."""

import io
import threading
import warnings
from contextlib import ExitStack, redirect_stdout


class _Quiet:
    """Warnings and stdout belong to the process, so only the last thread out restores them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._changes = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._changes.enter_context(warnings.catch_warnings(action="ignore"))
                self._changes.enter_context(redirect_stdout(io.StringIO()))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._changes.close()


QUIET = _Quiet()
