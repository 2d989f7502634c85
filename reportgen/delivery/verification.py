"""Is this the report that was signed, and are these the files that it is about?"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from reportgen.delivery.artefact import Artefact, UnreadablePdf, is_signed
from reportgen.errors import InputError, missing_extra
from reportgen.record import numbers
from reportgen.record.provenance import InputFile, Role
from reportgen.record.report import Report

if TYPE_CHECKING:
    from reportgen.delivery.signatures import Signature

_NOUNS: dict[Role, str] = {
    "model": "model",
    "test": "test data",
    "train": "training data",
    "validation": "validation data",
    "against": "compared model",
    "code": "code",
    "policy": "policy",
}


@dataclass(frozen=True)
class Check:
    outcome: Literal["ok", "failed", "not checked"]
    text: str


def need_pyhanko(need: str) -> None:
    if find_spec("pyhanko") is None:
        raise missing_extra(need, "sign")
    # Its import warns of deprecations in the libraries beneath it, which no signer can act on.
    warnings.filterwarnings("ignore", message=".*deprecated", module="pyhanko")


def check_signatures(pdf: bytes, trust_roots: Sequence[Path]) -> list[Check]:
    """With trust roots, an unsigned file or an unknown signer fails."""
    found: list[Signature] = []
    if is_signed(pdf) or trust_roots:
        need_pyhanko("Checking signatures")
        from reportgen.delivery.signatures import load_trust_roots, read_signatures

        try:
            found = read_signatures(pdf, load_trust_roots(trust_roots))
        except UnreadablePdf as error:
            return [Check("failed", str(error))]
    if not found:
        text = "The PDF is not signed, so nothing shows that its pages and record are unchanged."
        return [Check("failed" if trust_roots else "not checked", text)]

    checks = [_judge(number, each, bool(trust_roots)) for number, each in enumerate(found, 1)]
    if any(signature.fault for signature in found):
        return checks
    checks.append(Check("ok", "The pages and the record are as they were when first signed."))
    if trust_roots:
        caveat = "Revocation, and the times, which come from each signer's own clock."
    else:
        caveat = "Who signed: anyone can make a certificate in any name. Give --trust-root."
    return [*checks, Check("not checked", caveat)]


def check_record_beside(artefact: Artefact) -> list[Check]:
    beside = artefact.path.with_suffix(".json")
    if artefact.disagreeing_record():
        return [Check("failed", f"{beside} is not the record inside the PDF.")]
    return [Check("ok", f"{beside} is the record inside the PDF.")] if beside.is_file() else []


def check_files(report: Report, given: Mapping[Role, Sequence[Path]]) -> Iterator[Check]:
    """Files are known by their checksums, whatever they are called now."""
    for role, noun in _NOUNS.items():
        recorded = [file for file in report.provenance.files if file.role == role]
        digests = {path: _digest(path, role) for path in given.get(role, ())}
        for path, digest in digests.items():
            yield _compare(path, digest, noun, recorded)
        left = [file.name for file in recorded if file.sha256 not in digests.values()]
        if len(digests) < len(recorded):
            yield Check("not checked", f"The {noun} ({numbers.listing(left)}). Give --{role}.")


def _judge(number: int, signature: "Signature", roots_given: bool) -> Check:
    subject = f"Signature {number} ({signature})"
    if signature.fault:
        return Check("failed", f"{subject} does not hold: {signature.fault}.")
    if not roots_given:
        return Check("ok", f"{subject} is intact.")
    if not signature.trusted:
        return Check(
            "failed",
            f"{subject} is intact, but its signer is unknown: the certificate does not lead to "
            "the trust root, or was not valid for signing.",
        )
    lapse = " The certificate has expired since; it was valid at the stated time."
    return Check(
        "ok", f"{subject} is intact, and its signer is trusted.{lapse * signature.expired}"
    )


def _compare(path: Path, digest: str, noun: str, recorded: list[InputFile]) -> Check:
    known = [file.sha256 for file in recorded if file.sha256]
    if digest in known:
        return Check("ok", f"{path} is the {noun} reported on (SHA-256 {digest[:16]}).")
    if known:
        expected = " or ".join(each[:16] for each in known)
        why = f"its SHA-256 begins {digest[:16]}, not {expected}"
        return Check("failed", f"{path} is not the {noun} reported on: {why}.")
    why = "it came from Python, with no checksum" if recorded else "the report was made with none"
    return Check("failed", f"{path} cannot be confirmed as the {noun}: {why}.")


def _digest(path: Path, role: Role) -> str:
    from reportgen.inputs.dataset import checksum
    from reportgen.inputs.models import digest

    try:
        return checksum(path) if role in ("test", "train", "validation") else digest(path)
    except OSError as error:
        raise InputError(f"--{role} {path} cannot be read: {error.strerror}.") from None
