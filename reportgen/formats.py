"""The kinds of document that can be asked for."""

from collections.abc import Collection

from reportgen.errors import InputError

FORMATS = ("html", "pdf", "json", "md", "junit")
DEFAULT_FORMATS = "html,pdf,json"


def parse_formats(given: str | Collection[str]) -> set[str]:
    listed = (
        ",".join(map(str, given))
        if isinstance(given, list | tuple | set | frozenset)
        else str(given)
    )
    formats = {name.strip().casefold() for name in listed.split(",")} - {""}
    if not formats or not formats <= set(FORMATS):
        raise InputError(
            f"--format {listed!r} is unknown. List some of {', '.join(FORMATS)}, with commas."
        )
    return formats
