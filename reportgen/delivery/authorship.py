"""Telling the files that reportgen wrote from other people's, by their content."""

import re

from reportgen.delivery.artefact import UnreadablePdf, attached_record

_MARK = b"<!-- Written by reportgen -->"
# The first that matches names the kind. A report's text can quote the later ones.
_SIGNS = {
    "json": rb'\A\{\s*"format_version": ?\d+,\s*"id": ?"',
    "junit": rb'\A<\?xml[^>]*>\s*<testsuites name="reportgen"',
    "draft": rb"\AX-Unsent: 1\r\nSubject:\s+(\[|=\?)",
    "html": rb'<meta name="generator" content="reportgen ',
    "text": rb"(<sub>Report [0-9a-f]{12}[^\n]*</sub>|" + _MARK + rb")\s*\Z",
}


def kind(data: bytes) -> str | None:
    """Which of reportgen's documents `data` is, or None if it is somebody else's."""
    if data.startswith(b"%PDF-"):
        try:
            attached_record(data, "")
        except UnreadablePdf:
            return None
        return "pdf"
    return next((name for name, sign in _SIGNS.items() if re.search(sign, data)), None)


def marked(text: bytes) -> bytes:
    """HTML or Markdown that `kind` will know, as a team's template may drop the usual signs."""
    return text if kind(text) else text + b"\n" + _MARK + b"\n"
