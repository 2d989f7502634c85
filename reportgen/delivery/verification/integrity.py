"""Refusing a stored report that was altered, before it is rendered, judged, signed or sent."""

from importlib.util import find_spec
from pathlib import Path

from reportgen.delivery.artefact import (
    RECORD_NAME,
    Artefact,
    is_signed,
    open_artefact,
    read_file,
    stored_report,
)
from reportgen.errors import InputError, missing_extra
from reportgen.history.audit import history_faults
from reportgen.history.record import History
from reportgen.policy.audit import verdict_faults
from reportgen.record.report import Report
from reportgen.render.summaries.brief import one_line


def need_pyhanko(need: str) -> None:
    if not has_pyhanko():
        raise missing_extra(need, "sign")


def require_earned_verdict(record: Report | History, source: Path) -> None:
    if faults := history_faults(record) if isinstance(record, History) else verdict_faults(record):
        raise InputError(
            f"The verdict in {source} does not follow from its rules and figures: "
            f"{one_line(faults[0])}. Use an unedited copy, or build the report again."
        )


def require_intact(artefact: Artefact) -> bool:
    """Refuse a PDF with a broken signature. Returns whether it has any that were checked."""
    if not (is_signed(artefact.pdf) and has_pyhanko()):
        return False
    from reportgen.delivery.signing.signatures import read_signatures

    for signature in read_signatures(artefact.pdf):
        if signature.fault:
            raise InputError(
                f"In {artefact.path}, the signature of {one_line(signature.name)} does not hold: "
                f"{signature.fault}. Use an untouched copy, or build the report again."
            )
    return True


def sound_report(path: Path) -> Report:
    """The record in a JSON file, PDF or folder, if it agrees with its verdict and signed PDF."""
    report = stored_report(path)
    pdf = path if path.suffix.lower() == ".pdf" else None
    pdf = pdf or (path / RECORD_NAME if path.is_dir() else path).with_suffix(".pdf")
    if pdf.is_file() and is_signed(read_file(pdf, "a report that can be read")):
        artefact = open_artefact(pdf)
        require_intact(artefact)
        if artefact.record != report:
            raise InputError(
                f"{pdf.with_suffix('.json')} is not the record inside the signed {pdf}. "
                "Give the PDF itself, or build the report again."
            )
    require_earned_verdict(report, path)
    return report


def has_pyhanko() -> bool:
    return find_spec("pyhanko") is not None
