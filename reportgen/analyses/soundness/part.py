"""What each check of the test's soundness gives back."""

from dataclasses import dataclass, field
from typing import Any

from reportgen.record.base import Code, Finding, Severity
from reportgen.record.sections.soundness import SoundnessCheck
from reportgen.text.messages import msg


@dataclass(frozen=True)
class Checked:
    """The result of one check. With a `severity` it is also a finding, followed by `advice`.

    `fields` are set on the section's record. A check that is not `complete` cannot rule its code
    out by itself. One that is `undecided` keeps it from being ruled out, and `result` says why.
    """

    topic: str
    code: Code
    result: str
    severity: Severity | None = None
    advice: str = ""
    fields: dict[str, Any] = field(default_factory=dict)
    complete: bool = True
    undecided: bool = False

    @property
    def record(self) -> SoundnessCheck:
        return SoundnessCheck(
            topic=self.topic,
            code=self.code,
            severity=self.severity,
            result=self.result,
            undecided=self.undecided,
        )

    @property
    def finding(self) -> Finding | None:
        if self.severity is None:
            return None
        message = self.result
        if self.advice:
            message = msg("check.advised", result=self.result, advice=self.advice)
        return Finding(code=self.code, severity=self.severity, message=message)
