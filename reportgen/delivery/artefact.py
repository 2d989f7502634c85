"""A report as one file: the PDF, with its record inside."""

import io
import logging
import re
from dataclasses import dataclass
from pathlib import Path

from reportgen.errors import InputError
from reportgen.record import storage
from reportgen.record.report import Report

PDF_NAME = "report.pdf"
RECORD_NAME = "report.json"

# A signature names the bytes that it covers, and that entry can never be compressed.
_SIGNATURE = re.compile(rb"/ByteRange\s*\[\s*\d")


class UnreadablePdf(InputError):
    """A PDF that is damaged, or holds no usable record."""


@dataclass(frozen=True)
class Artefact:
    path: Path
    pdf: bytes
    report: Report

    def disagreeing_record(self) -> Path | None:
        """The JSON file of the same name beside the PDF, if it is not the record inside."""
        beside = self.path.with_suffix(".json")
        try:
            return beside if beside.is_file() and storage.load(beside) != self.report else None
        except InputError:
            return beside


def is_signed(data: bytes) -> bool:
    return b"%PDF-" in data[:1024] and _SIGNATURE.search(data) is not None


def pdf_path(path: Path) -> Path:
    return path / PDF_NAME if path.is_dir() else path


def open_artefact(path: Path) -> Artefact:
    """The PDF at `path`, which may be the folder that a build wrote."""
    path = pdf_path(path)
    pdf = read_file(path, "the report.pdf that reportgen wrote")
    if b"%PDF-" not in pdf[:1024]:
        raise InputError(f"{path} is not a PDF. Give the report.pdf that reportgen wrote.")
    record = attached_record(pdf, str(path))
    return Artefact(path, pdf, storage.loads(record, f"The record inside {path}"))


def stored_report(path: Path) -> Report:
    """The record in a report.json, in a report.pdf, or in the folder that holds either."""
    if path.is_dir() and (path / RECORD_NAME).is_file():
        return storage.load(path / RECORD_NAME)
    if path.is_dir() or path.suffix.lower() == ".pdf":
        return open_artefact(path).report
    return storage.load(path)


def read_file(path: Path, wanted: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give {wanted}.") from None


def attached_record(pdf: bytes, name: str) -> bytes:
    """The report.json inside a PDF. `name` says where the PDF came from, for messages."""
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    try:
        records = list(PdfReader(io.BytesIO(pdf)).attachments.get(RECORD_NAME, []))
    except Exception as error:  # damage surfaces as almost any exception
        raise UnreadablePdf(f"{name} is damaged ({error}). Use an untouched copy.") from None
    if len(records) != 1:
        raise UnreadablePdf(
            f"{name} should hold one {RECORD_NAME} and holds {len(records)}. Give the PDF as "
            "reportgen wrote it; printing or exporting it drops the record."
        )
    return records[0]
