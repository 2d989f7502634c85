"""The line that installs what the PDF needs, on the system that we are running on."""

import shutil
import sys

_APT = {
    "pango": "libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0",
    "noto": "fonts-noto-core",
    "cjk": "fonts-noto-cjk",
    "emoji": "fonts-noto-color-emoji",
}
_LINUX = {
    "apt-get": ("sudo apt-get install", _APT),
    "dnf": (
        "sudo dnf install",
        {
            "pango": "pango",
            "noto": "'google-noto-sans-*-fonts'",
            "cjk": "google-noto-sans-cjk-fonts",
            "emoji": "google-noto-emoji-fonts",
        },
    ),
    "apk": (
        "apk add",
        {
            "pango": "pango harfbuzz-subset",
            "noto": "font-noto-all",
            "cjk": "font-noto-cjk",
            "emoji": "font-noto-emoji",
        },
    ),
    "pacman": (
        "sudo pacman -S",
        {
            "pango": "pango",
            "noto": "noto-fonts",
            "cjk": "noto-fonts-cjk",
            "emoji": "noto-fonts-emoji",
        },
    ),
}
_PANGO = {
    "darwin": "brew install pango",
    "win32": "pacman -S mingw-w64-x86_64-pango   (in a shell of MSYS2, from https://www.msys2.org)",
}


def install_line(need: str) -> str:
    """`need` is pango, or one of the font collections noto, cjk and emoji."""
    if sys.platform in _PANGO:
        return _PANGO[sys.platform] if need == "pango" else "from https://fonts.google.com/noto"
    manager = next(filter(shutil.which, _LINUX), "apt-get")
    command, packages = _LINUX[manager]
    return f"{command} {packages[need]}"
