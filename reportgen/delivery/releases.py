"""Reading a stored report for a history, with those who signed it."""

from collections.abc import Sequence
from pathlib import Path

from reportgen.delivery.artefact import PDF_NAME, is_signed, read_file
from reportgen.delivery.verification.integrity import has_pyhanko, sound_report
from reportgen.history.assemble import Source
from reportgen.history.record import Signer


def read_release(path: Path, roots: Sequence[Path], time_roots: Sequence[Path]) -> Source:
    """The report in a JSON file, PDF or folder, refused unless its verdict and signatures hold.

    The signers of a JSON file are those of the PDF beside it, which must hold the same record.
    """
    report = sound_report(path)
    pdf = path / PDF_NAME if path.is_dir() else path
    pdf = pdf if pdf.suffix.lower() == ".pdf" else pdf.with_suffix(".pdf")
    content = read_file(pdf, "a report that can be read") if pdf.is_file() else b""
    if not is_signed(content):
        return Source(str(path), report)
    if not has_pyhanko():
        return Source(str(path), report, None)
    from reportgen.delivery.signing.certificates import load_roots
    from reportgen.delivery.signing.signatures import read_signatures

    signers = [
        Signer(
            name=each.name,
            role=each.role,
            comment=each.comment,
            signed=each.signed,
            trusted=each.distrust is None if roots else None,
        )
        for each in read_signatures(content, load_roots(roots), load_roots(time_roots))
        if not each.fault
    ]
    return Source(str(path), report, signers)
