"""What the signatures in a PDF say, and whether they hold. Nothing here uses the network."""

import io
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from asn1crypto.x509 import Certificate
from pyhanko.keys import load_certs_from_pemder_data
from pyhanko.pdf_utils.reader import PdfFileReader
from pyhanko.sign.diff_analysis import ModificationLevel
from pyhanko.sign.validation import (
    EmbeddedPdfSignature,
    KeyUsageConstraints,
    PdfSignatureStatus,
    SignatureCoverageLevel,
    validate_pdf_signature,
)
from pyhanko_certvalidator import ValidationContext

from reportgen.delivery.approval import strays
from reportgen.delivery.artefact import UnreadablePdf, is_signed, read_file
from reportgen.errors import InputError

SIGNING_USAGES = {"digital_signature", "non_repudiation"}

# These log a traceback for each outcome that we report in a sentence.
for _library in ("pyhanko", "pyhanko_certvalidator"):
    logging.getLogger(_library).setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class Signature:
    """`fault` says what breaks it. `signed` is by the signer's own clock.

    `expired` marks a certificate that has run out since, and so was judged as of `signed`.
    """

    name: str
    role: str | None
    signed: datetime | None
    fault: str | None
    trusted: bool
    expired: bool

    def __str__(self) -> str:
        when = spell_time(self.signed) if self.signed else None
        return ", ".join(filter(None, [self.name, self.role, when]))


def spell_time(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def holder(certificate: Certificate) -> str:
    """The name that the certificate vouches for, not one that the signer typed."""
    name = certificate.subject.native.get("common_name") or certificate.subject.human_friendly
    return name if isinstance(name, str) else ", ".join(name)


def load_trust_roots(paths: Sequence[Path]) -> list[Certificate]:
    roots = []
    for path in paths:
        data = read_file(path, "the certificate of the authority that you trust")
        try:
            found = [each for each in load_certs_from_pemder_data(data) if each.subject.native]
        except (ValueError, TypeError):
            found = []
        if not found:
            raise InputError(f"{path} holds no certificate. Give --trust-root a PEM or DER file.")
        roots += found
    return roots


def read_signatures(pdf: bytes, roots: Sequence[Certificate] = ()) -> list[Signature]:
    """Every signature, the earliest first. With no `roots`, none is trusted."""
    try:
        reader = PdfFileReader(io.BytesIO(pdf))
        embedded = reader.embedded_regular_signatures
        addition = _addition(pdf, reader) if embedded else None
        signatures = [_examine(each, roots, addition) for each in embedded]
    except Exception as error:  # damage surfaces as almost any exception
        raise UnreadablePdf(f"The PDF's signatures cannot be read ({error}).") from None
    if is_signed(pdf) and not signatures:
        raise UnreadablePdf("The PDF was signed, and its signatures have been removed.")
    return signatures


def _addition(pdf: bytes, reader: PdfFileReader) -> str | None:
    """Additions that pyHanko tolerates, as a form would need them, and a report must not."""
    coverage = reader.embedded_signatures[-1].evaluate_signature_coverage()
    if coverage is not SignatureCoverageLevel.ENTIRE_FILE:
        return "the file was altered or added to after the last signature"
    # A signature's picture can show anything, so a later one must not cover the report.
    *_, start, length = reader.embedded_regular_signatures[0].byte_range
    first_signed = pdf[: start + length]
    if (drawn := strays(pdf)) and drawn - strays(first_signed):
        return "something was drawn outside the approval block after the first signature"
    return None


def _examine(
    embedded: EmbeddedPdfSignature, roots: Sequence[Certificate], addition: str | None
) -> Signature:
    certificate, signed = embedded.signer_cert, embedded.self_reported_timestamp
    expired = certificate.not_valid_after < datetime.now(UTC)
    status = validate_pdf_signature(
        embedded,
        ValidationContext(
            trust_roots=list(roots), allow_fetching=False, moment=signed if expired else None
        ),
        # A certificate that lists no usages is restricted to none (RFC 5280, 4.2.1.3).
        key_usage_settings=KeyUsageConstraints(
            key_usage=SIGNING_USAGES if certificate.key_usage_value else set()
        ),
    )
    fault = _fault(status) or addition
    role = embedded.sig_object.get("/Reason")
    return Signature(
        name=holder(certificate),
        role=str(role) if role else None,
        signed=signed,
        fault=fault,
        trusted=not fault and status.trusted and not status.revoked,
        expired=expired,
    )


def _fault(status: PdfSignatureStatus) -> str | None:
    if not (status.intact and status.valid):
        return "the signed content was altered"
    harmless = (
        ModificationLevel.NONE,
        ModificationLevel.LTA_UPDATES,
        ModificationLevel.FORM_FILLING,
    )
    if status.modification_level not in harmless or not status.docmdp_ok:
        return "the document was changed after it was signed"
    return None
