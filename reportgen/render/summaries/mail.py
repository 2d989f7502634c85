"""The words of the email that carries a report."""

from dataclasses import dataclass

from reportgen.record.report import Report
from reportgen.render.charts import style
from reportgen.render.statuses import verdict_label
from reportgen.render.summaries.brief import brief, one_line
from reportgen.render.templating import environment
from reportgen.text.localise import showing


@dataclass(frozen=True)
class Letter:
    subject: str
    text: str
    html: str


def letter(report: Report, *, attachment: str, sha256: str, signed: bool) -> Letter:
    """A short summary as text and as HTML, with the verdict first in the subject."""
    with showing(report, report.look.language) as shown:
        return _letter(shown, attachment, sha256, signed)


def _letter(report: Report, attachment: str, sha256: str, signed: bool) -> Letter:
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
        subject=f"[{verdict_label(report.verdict)}] {title}",
        text=plain.get_template("mail.txt").render(context) + "\n",
        html=templates.get_template("mail.html").render(context),
    )
