"""Where a model's objects are loaded and run: in this process, or in a runner."""

from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from reportgen.models.environments import Choice
from reportgen.models.environments.cache import cache_folder
from reportgen.models.runner.packages import installed_versions
from reportgen.models.runner.process import Process
from reportgen.models.runner.proxies import Runner
from reportgen.models.safety.imports import require
from reportgen.models.safety.reading import ObjectReader


class Here:
    """This process."""

    def __init__(self, code: Sequence[str], trust: bool) -> None:
        self.reader: Any = ObjectReader(code, trust)

    def require(self, module: str) -> ModuleType:
        return require(module)

    def versions(self) -> dict[str, str] | None:
        """The versions of Python and the packages in use so far, if they are not reportgen's."""
        return None

    def sklearn_version(self) -> str | None:
        return None

    def check(self) -> None:
        """Raise if nothing can run there any more."""


class Elsewhere(Here):
    """A runner in another environment. Its reader, and all that that gives, are proxies."""

    def __init__(self, code: Sequence[str], trust: bool, choice: Choice, name: str) -> None:
        assert choice.python is not None
        bytecode: Path = cache_folder() / "bytecode"
        self._runner = Runner(Process(choice.python, name, bytecode, isolated=choice.built))
        self._versions: dict[str, str] = {}
        self._known: set[str] = set()
        self.reader = self._runner.ask("reader", code, trust)

    def require(self, module: str) -> ModuleType:
        return self._runner.ask("import", module)

    def versions(self) -> dict[str, str]:
        """Always the same dict, so that the model's also gains what a later part brings in."""
        python, search_path, modules = self._runner.ask("environment")
        if new := set(modules) - self._known:
            self._versions |= {"python": python, **installed_versions(search_path, new)}
            self._known |= new
        return self._versions

    def sklearn_version(self) -> str | None:
        return self.require("sklearn").__version__

    def check(self) -> None:
        self._runner.process.check()
