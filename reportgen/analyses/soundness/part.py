"""What each check of the test's soundness gives back."""

from dataclasses import dataclass, field
from typing import Any

from reportgen.record.base import Code, Finding, Severity
from reportgen.record.sections.soundness import SoundnessCheck


@dataclass(frozen=True)
class Checked:
    """A result in a sentence, which is a finding too if it has a severity.

    `fields` go into the section. A check that is not `complete` cannot rule its code out by
    itself. One that is `undecided` keeps it from being ruled out, and `result` says why.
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
        message = f"{self.result} {self.advice}".strip()
        return Finding(code=self.code, severity=self.severity, message=message)
