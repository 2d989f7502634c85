"""The report as HTML, for a screen or for print."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from markupsafe import Markup

from reportgen.record.report import Report
from reportgen.render import fonts, outline, style
from reportgen.render.templating import blaming, environment


def html(
    report: Report,
    drawings: Mapping[str, str],
    templates: Path | None,
    medium: Literal["screen", "print"] = "screen",
) -> str:
    env = environment(templates)
    shared: dict[str, Any] = {
        "report": report,
        "candidate": report.candidate,
        "test": report.candidate.splits.test,
        "medium": medium,
        "plots": outline.plots(report),
        "drawings": {name: Markup(drawing) for name, drawing in drawings.items()},
        "series": style.series,
        "styles": style,
    }
    with blaming(templates):
        shared["m"] = env.get_template("macros.html").make_module(shared)
        sections = []
        for section in outline.sections(report):
            if f"sections/{section.name}.html" in env.list_templates():
                partial = env.get_template(f"sections/{section.name}.html")
                sections.append((section, Markup(partial.render(shared | section.context(report)))))
        faces = {w: base64.b64encode(p.read_bytes()).decode() for w, p in fonts.FILES.items()}
        return env.get_template("base.html").render(shared, sections=sections, faces=faces)
