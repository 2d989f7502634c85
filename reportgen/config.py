"""Options kept in reportgen.toml, or under [tool.reportgen] in pyproject.toml."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from reportgen.errors import InputError
from reportgen.options import GOALS, MODEL_OPTIONS, PREDICTION_OPTIONS, parse_options

# Each of these runs code or hands over data, which a file that merely lies here must not do.
NEVER_BY_DEFAULT = ("trust", "code", "metric", "scheduler", "python")
OUTPUT_SETTINGS = ("out", "format")
_PATHS = ("train", "validation", "against", "policy", "code", "metric", "logo", "templates", "out")


def find_settings(folder: Path) -> Path | None:
    """The settings file that applies in `folder`, if there is one."""
    own, project = folder / "reportgen.toml", folder / "pyproject.toml"
    if own.is_file():
        return own
    return project if project.is_file() and b"reportgen" in project.read_bytes() else None


def read_settings(path: Path, *, predictions: bool) -> dict[str, Any]:
    """The checked settings in a file, with its paths taken from the file's own folder.

    One file serves both commands: `predictions` says which of them is asking.
    """
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check --config.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}. Correct it.") from None
    if path.name == "pyproject.toml" or "tool" in content:
        for key in ("tool", "reportgen"):
            content = content.get(key, {})
            if not isinstance(content, dict):
                raise InputError(f"{path}: {key} is not a table. Put options in [tool.reportgen].")
    settings = {key.replace("-", "_"): value for key, value in content.items()}
    # --train may come from the command line, so a lone `cv` is no fault yet.
    options = {key: value for key, value in settings.items() if key not in OUTPUT_SETTINGS}
    parse_options({"train": path} | options, str(path))
    for key in settings.keys() & _PATHS:
        settings[key] = _beside(path, key, settings[key])
    foreign = MODEL_OPTIONS if predictions else PREDICTION_OPTIONS
    return {key: value for key, value in settings.items() if key not in foreign}


def overlay(settings: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """What was given wins. So does its way of choosing the threshold, whichever that is."""
    replaced = set(GOALS) if given.keys() & GOALS else set()
    if given.keys() & {"cost_fp", "cost_fn"}:
        replaced -= {"cost_fp", "cost_fn"}
    return {key: value for key, value in settings.items() if key not in replaced} | dict(given)


def _beside(path: Path, key: str, value: Any) -> str | list[Any]:
    if isinstance(value, list) and key in ("against", "code", "metric"):
        return [_beside(path, key, item) for item in value]
    if not isinstance(value, str):
        raise InputError(f"{path}: {key} cannot be {value!r}. Give a path, in quotes.")
    return str(path.parent / value)
