"""What a policy made of the report."""

from enum import StrEnum

from reportgen.record.base import Record


class Status(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"
    NONE = "none"


class Verdict(Record):
    status: Status = Status.NONE
