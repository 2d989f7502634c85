"""The words of the email that carries a report."""

from dataclasses import dataclass

from reportgen.record.report import Report
from reportgen.render import style
from reportgen.render.brief import brief, one_line
from reportgen.render.templating import environment


@dataclass(frozen=True)
class Letter:
    subject: str
    text: str
    html: str


def letter(report: Report, *, attachment: str, sha256: str, signed: bool) -> Letter:
    """A short summary as text and as HTML, with the verdict first in the subject."""
    templates = environment(None)
    context = {
        "report": report,
        "brief": brief(report),
        "styles": style,
        "attachment": attachment,
        "sha256": sha256,
        "signed": signed,
    }
    plain = templates.overlay(finalize=one_line, cache_size=0)
    # A mail reader decodes "=?...?=" in a header, line breaks and all; a word joiner stops it.
    title = one_line(report.title).replace("=?", "=\u2060?")
    return Letter(
        subject=f"[{report.verdict.label}] {title}",
        text=plain.get_template("mail.txt").render(context) + "\n",
        html=templates.get_template("mail.html").render(context),
    )
