"""Reading saved objects under the guard. The runner shares this, on Python 3.7 and later."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from reportgen.models.formats.skops import read_skops
from reportgen.models.safety.guard import Guard
from reportgen.models.safety.unpickling import unpickle
from reportgen.models.safety.user_code import UserCode


class ObjectReader:
    """Loads what belongs to one model, in the process in which it will run."""

    def __init__(self, code: Sequence[str], trust: bool, private: bool = True) -> None:
        self.guard = Guard(UserCode(code, private=private), trust)

    def read(self, data: bytes, skops: bool, guarded: bool = False) -> object:
        """What an unpacked pickle or skops file holds. `guarded` overrides `trust`."""
        guard = Guard(self.guard.code, trust=False) if guarded else self.guard
        return read_skops(data, guard) if skops else unpickle(data, guard)

    def function(self, file: str, name: str) -> object | None:
        return self.guard.code.function(Path(file), name)

    def fingerprints(self) -> list[tuple[str, str, int]]:
        return self.guard.code.fingerprints

    def libraries(self) -> set[str]:
        """The top-level modules that the files have named so far."""
        return self.guard.libraries
