"""Reading the package's own .po files. Babel's reader would take a twentieth of a small build."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

_STRINGS = r'((?:"[^\n]*"[ \t]*\n\s*)+)'
_ENTRY = re.compile(
    rf"(?:msgctxt {_STRINGS})?msgid {_STRINGS}(?:msgid_plural {_STRINGS})?"
    rf"((?:msgstr(?:\[\d\])? {_STRINGS})+)"
)
_FORM = re.compile(rf"msgstr(?:\[\d\])? {_STRINGS}")
_COMMENT = re.compile(r"^#.*\n", re.MULTILINE)


def read_entries(path: Path) -> Iterator[tuple[str | None, str, tuple[str, ...]]]:
    """Each entry's context, name and forms. The header's name is empty."""
    text = _COMMENT.sub("", path.read_text(encoding="utf-8-sig") + "\n").lstrip()
    place = 0
    while place < len(text):
        entry = _ENTRY.match(text, place)
        if entry is None:
            raise ValueError(f"{path.name} has no whole entry at {text[place : place + 60]!r}")
        context = _joined(entry[1]) if entry[1] else None
        yield context, _joined(entry[2]), tuple(map(_joined, _FORM.findall(entry[4])))
        place = entry.end()


def _joined(strings: str) -> str:
    lines = (line.strip() for line in strings.split("\n"))
    return "".join(json.loads(line, strict=False) if "\\" in line else line[1:-1] for line in lines)
