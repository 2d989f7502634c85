"""The words for verdicts, rulings and severities."""

from reportgen.record.verdict import Status, Verdict
from reportgen.text.messages import N_, ngettext
from reportgen.text.messages import gettext as _

_WORDS = {
    "pass": N_("Pass"),
    "fail": N_("Fail"),
    "inconclusive": N_("Inconclusive"),
    "waived": N_("Waived"),
    "critical": N_("Critical"),
    "warning": N_("Warning"),
    "info": N_("Note"),
}


def status_word(kind: str) -> str:
    """The word for a ruling's outcome or a finding's severity."""
    return _(_WORDS.get(kind, kind.capitalize()))


def verdict_label(verdict: Verdict) -> str:
    """The verdict in a heading or a subject line: "FAIL", "PASS with 1 waiver"."""
    if verdict.status is Status.NONE:
        return _("No policy set")
    word, waived = status_word(verdict.status).upper(), verdict.waivers
    if not waived:
        return word
    return ngettext("{word} with {count} waiver", "{word} with {count} waivers", waived, word=word)
