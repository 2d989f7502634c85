"""The embedded font, and what to install for scripts that it lacks."""

from pathlib import Path

import reportgen.templates

FAMILY = "Inter Report"
_FOLDER = Path(reportgen.templates.__file__).parent / "fonts"
FILES = {400: _FOLDER / "InterReport-Regular.otf", 600: _FOLDER / "InterReport-SemiBold.otf"}
