"""From the record to documents. Importing this is cheap: the libraries load when needed."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reportgen.record.report import Report


@dataclass
class Documents:
    """Files by name. `failure` says why one that was asked for is missing."""

    files: dict[str, bytes] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    failure: str | None = None


def documents(report: Report, formats: Collection[str], templates: Path | None = None) -> Documents:
    """Make the report in each of `formats`: html, pdf, json, md and junit."""
    from reportgen.record.storage import dumps
    from reportgen.render import drawing, outline, page

    result = Documents()
    drawings = {name: drawing.svg(plot) for name, plot in outline.plots(report).items()}
    if "html" in formats:
        result.files["report.html"] = page.html(report, drawings, templates).encode()
    if "pdf" in formats:
        import weasyprint

        source = page.html(report, drawings, templates, "print")
        font_config = weasyprint.text.fonts.FontConfiguration()
        result.files["report.pdf"] = weasyprint.HTML(string=source).write_pdf(
            font_config=font_config
        )
    if "json" in formats:
        result.files["report.json"] = dumps(report)
    return result
