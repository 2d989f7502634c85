"""The classes and functions that `--code` files define."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType

from reportgen.errors import InputError
from reportgen.inputs.models.files import summarise

_SCRIPT_MODULES = ("__main__", "__mp_main__")


class UserCode:
    """Imported files, kept out of `sys.modules`.

    There they could shadow another model's code, and cloudpickle would send their classes by
    name to workers that cannot import them.
    """

    def __init__(self, paths: Sequence[Path] = ()) -> None:
        files = list(dict.fromkeys(Path(path).resolve() for path in paths))
        places = [_place(file) for file in files]
        with _private_imports([root for root, _ in places], [name for _, name in places]):
            self._modules = [
                _import(file, name) for file, (_, name) in zip(files, places, strict=True)
            ]

    def find(self, module: str, name: str) -> object | None:
        """What a pickle means by `module.name`, if one of the files defines it."""
        candidates = [
            candidate
            for candidate in self._modules
            if module in _SCRIPT_MODULES
            or module.rpartition(".")[2] == candidate.__name__.rpartition(".")[2]
        ]
        candidates.sort(key=lambda candidate: candidate.__name__ != module)
        found = (_defined_in(candidate, name) for candidate in candidates)
        return next((value for value in found if value is not None), None)


def _defined_in(module: ModuleType, name: str) -> object | None:
    value: object = module
    for part in name.split("."):
        value = getattr(value, part, None)
        if not callable(value) or getattr(value, "__module__", None) != module.__name__:
            return None
    return value


def _place(file: Path) -> tuple[Path, str]:
    """The folder to import a file from, and its dotted name there."""
    root, parts = file.parent, [] if file.stem == "__init__" else [file.stem]
    while (root / "__init__.py").is_file() and root != root.parent:
        root, parts = root.parent, [root.name, *parts]
    name = ".".join(parts)
    return root, "main_script" if name == "__main__" else name


def _import(file: Path, name: str) -> ModuleType:
    if name in sys.modules:  # An earlier file imported this one.
        return sys.modules[name]
    try:
        source = file.read_bytes()
    except OSError as error:
        raise InputError(f"--code {file.name} cannot be read: {error.strerror}.") from error
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(file)
    module.__package__ = name if file.stem == "__init__" else name.rpartition(".")[0]
    if file.stem == "__init__":
        module.__path__ = [str(file.parent)]
    try:
        with redirect_stdout(sys.stderr):
            exec(compile(source, file.name, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(
            f"--code {file.name} failed while being imported ({summarise(error)}). Pass a Python "
            'file of definitions, with any training under `if __name__ == "__main__":`.'
        ) from error
    return module


@contextmanager
def _private_imports(roots: list[Path], names: list[str]) -> Iterator[None]:
    """Let files import their neighbours, then forget them all."""
    shadowed = {name: sys.modules.pop(name) for name in names if name in sys.modules}
    before, search_path = set(sys.modules), list(sys.path)
    sys.path[:0] = map(str, roots)
    try:
        yield
    finally:
        sys.path[:] = search_path
        for name in set(sys.modules) - before:
            top = name.partition(".")[0]
            file = Path(getattr(sys.modules[name], "__file__", None) or "")
            neighbour = any(
                file == root / f"{top}.py" or file.is_relative_to(root / top) for root in roots
            )
            if neighbour or name in names:
                del sys.modules[name]
        sys.modules.update(shadowed)
