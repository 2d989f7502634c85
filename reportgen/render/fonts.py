"""The embedded font, and what to install for the scripts that it lacks."""

import base64
import unicodedata
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from pathlib import Path

from reportgen.render.system import install_line

FAMILY = "Inter Report"
SMALL = 8
_FOLDER = Path(str(files("reportgen.templates"))) / "fonts"
FILES = {400: _FOLDER / "InterReport-Regular.otf", 600: _FOLDER / "InterReport-SemiBold.otf"}

_CJK = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "IDEOGRAPHIC", "FULLWIDTH", "HALFWIDTH")


@cache
def faces() -> str:
    """CSS that carries the font inside it."""
    return "".join(
        f'@font-face{{font-family:"{FAMILY}";font-weight:{weight};'
        f"src:url(data:font/otf;base64,{base64.b64encode(path.read_bytes()).decode()})}}"
        for weight, path in FILES.items()
    )


def width(text: str) -> float:
    """A generous guess at the width of small text in points, whichever font sets it."""
    return SMALL * sum(map(_em_width, text))


def _em_width(letter: str) -> float:
    if letter in "mwMW@…" or unicodedata.east_asian_width(letter) in "WF":
        return 1
    if letter in " .,:;iIjl'|":
        return 0.3
    return 0.82 if letter.isupper() or letter == "%" else 0.65


def missing(characters: Iterable[str]) -> list[str]:
    """A warning for each font that would have printed some of `characters`."""
    by_font: dict[tuple[str, str], list[str]] = {}
    for character in sorted(set(characters)):
        by_font.setdefault(_font_for(character), []).append(character)
    return [
        f"The PDF shows boxes in place of {' '.join(letters[:5])} (U+{ord(letters[0]):04X}), "
        f"as the font {font} is missing. Install it and render the report again:\n"
        f"  {install_line(package)}"
        for (font, package), letters in by_font.items()
    ]


def _font_for(character: str) -> tuple[str, str]:
    script = unicodedata.name(character, "").split(" ")[0].split("-")[0]
    if script in _CJK:
        return "Noto Sans CJK", "cjk"
    if unicodedata.category(character)[0] in "LM" and script not in ("", "LATIN", "COMBINING"):
        return f"Noto Sans {script.title()}", "noto"
    if unicodedata.category(character) == "So":
        return (
            ("Noto Color Emoji", "emoji")
            if character >= "\U0001f000"
            else ("Noto Sans Symbols", "noto")
        )
    return "Noto Sans", "noto"
