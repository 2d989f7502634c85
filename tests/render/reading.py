"""Rendered documents as a reader meets them, each made once per test process."""

import html
import io
import re
import subprocess
from functools import cache

from pypdf import PdfReader

from reportgen.record.report import Report
from reportgen.record.storage import dumps
from reportgen.render import documents
from tests import reports


@cache
def rendered(task):
    return documents(reports.report(task), ["html", "pdf", "json"])


def page_of(report, templates=None):
    return documents(report, ["html"], templates).files["report.html"].decode()


def pdf_of(report, templates=None):
    return open_pdf(documents(report, ["pdf"], templates).files["report.pdf"])


def open_pdf(content):
    return PdfReader(io.BytesIO(content))


def squeezed(text):
    """With no white space, as lines break anywhere."""
    return "".join(text.split())


def printed(*pages):
    return squeezed("".join(page.extract_text() for page in pages))


def word_boxes(content):
    """For each page, the left edge, right edge and foot of each word, as Poppler finds them."""
    command = ["pdftotext", "-bbox", "-", "-"]
    found = subprocess.run(command, input=content, capture_output=True, check=True).stdout
    box = re.compile(rb'xMin="(\S+)" yMin="\S+" xMax="(\S+)" yMax="(\S+)"')
    pages = found.split(b"<page ")[1:]
    return [[tuple(map(float, edges)) for edges in box.findall(page)] for page in pages]


def shown(page, section=None):
    """The text of an HTML page, or of one of its sections."""
    if section:
        page = re.search(rf'<section id="{section}">.*?</section>', page, re.DOTALL)[0]
    page = re.sub(r"<(style|script)\b.*?</\1>", "", page, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def changed(report, **fields):
    """A valid record with some top-level fields replaced, given as plain data."""
    content = Report.model_validate_json(dumps(report)).model_dump()
    return Report.model_validate(content | fields)


def bare(report, **fields):
    """The same with no optional section, which is quicker to print."""
    optional = "generalisation leaderboard trade_off calibration slices weak_slices soundness"
    return changed(
        report, **dict.fromkeys([*optional.split(), "importance", "risk_scores"]) | fields
    )
