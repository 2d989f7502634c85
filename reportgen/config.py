"""Options kept in reportgen.toml, or under [tool.reportgen] in pyproject.toml."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from reportgen.errors import InputError
from reportgen.options import (
    GOALS,
    MODEL_OPTIONS,
    NAMED_TRANSFORMS,
    PREDICTION_OPTIONS,
    names,
    parse_options,
)

# Each of these runs code or hands over data, which a file that merely lies here must not do.
NEVER_BY_DEFAULT = ("trust", "code", "metric", "scheduler", "python")
_FUNCTION = re.compile(r".*\.py:\w+", re.DOTALL)
OUTPUT_SETTINGS = ("out", "format")
_LISTS_OF_PATHS = ("against", "code", "metric", "preprocess")
_PATHS = (
    *("labels", "train", "train_labels", "validation", "policy", "logo", "templates", "out"),
    *("label_encoder", "target_transform", "python", *_LISTS_OF_PATHS),
)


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


def unsafe_keys(settings: Mapping[str, Any]) -> list[str]:
    """The settings that a file must be named to give."""
    functions = any(map(_FUNCTION.fullmatch, names(settings.get("preprocess", ()))))
    keys = [key for key in NEVER_BY_DEFAULT if key in settings]
    harmless = {"python"} if settings.get("python") == "current" else set()
    return [key for key in keys if key not in harmless] + ["preprocess"] * functions


def overlay(settings: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """What was given wins. So does its way of choosing the threshold, whichever that is."""
    replaced = set(GOALS) if given.keys() & GOALS else set()
    if given.keys() & {"cost_fp", "cost_fn"}:
        replaced -= {"cost_fp", "cost_fn"}
    return {key: value for key, value in settings.items() if key not in replaced} | dict(given)


def _beside(path: Path, key: str, value: Any) -> str | list[Any]:
    if isinstance(value, list) and key in _LISTS_OF_PATHS:
        return [_beside(path, key, item) for item in value]
    if not isinstance(value, str):
        raise InputError(f"{path}: {key} cannot be {value!r}. Give a path, in quotes.")
    beside = path.parent / value
    if key == "against" and "=" in value and not beside.exists():
        name, _, file = value.partition("=")
        return f"{name}={path.parent / file}"
    words = {"target_transform": NAMED_TRANSFORMS, "python": ("current",)}.get(key, ())
    is_package = key == "code" and value.isidentifier() and not beside.exists()
    return value if value in words or is_package else str(beside)
