"""The three outcomes of looking for a fault: found, ruled out, or cannot tell."""

from typing import TypeVar

from reportgen.analyses.evidence import Outcome
from reportgen.record.base import Code, Finding, Undecided

T = TypeVar("T")

# A one-sided 95% bound lies this many standard errors from its estimate.
Z_ONE_SIDED = 1.645


def outcome(section: T, code: Code, finding: Finding | None, doubt: str | None) -> Outcome[T]:
    """Found, given a finding; else undecided, given a reason for doubt; else ruled out."""
    if finding:
        return Outcome(section, (finding,))
    if doubt:
        return Outcome(section, undecided=(Undecided(code=code, reason=doubt),))
    return Outcome(section, checked=(code,))
