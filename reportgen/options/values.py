"""The types of options' values, and the ways to write them."""

import re
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

from reportgen.errors import InputError

FilePath = str | PathLike[str]
Names = str | int | Sequence[str | int]
Label = bool | int | float | str

# A class such as <=50K, or a name such as "age >= 65", holds an equals sign of its own.
_PAIR = re.compile(r"(.*[^<>!=])=([^=].*)", re.DOTALL)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def many(value: Any) -> list[Any]:
    """The values of an option that may be given once or as a list."""
    return list(value) if isinstance(value, list | tuple) else [value]


def names(value: Any) -> list[str]:
    return [str(name) for name in many(value)]


def listed(value: Any) -> list[str]:
    """The names in a list, or in a lone string that has commas between them."""
    given = names(value)
    return [name.strip() for name in given[0].split(",")] if len(given) == 1 else given


def pairs(value: str | Sequence[str] | Mapping[Label, Any], form: str) -> list[tuple[str, Any]]:
    """The two sides of options written as KEY=VALUE. `form` is an example, for messages."""
    if isinstance(value, Mapping):
        return [(str(key), text) for key, text in value.items()]
    split = []
    for text in names(value):
        if (match := _PAIR.fullmatch(text)) is None:
            raise InputError(f"'{text}' needs both sides: write it as {form}.")
        split.append((match[1], match[2]))
    return split
