"""What page 1 shows. Whatever it has no room for goes to the sections that follow."""

import sys
from dataclasses import dataclass
from functools import cached_property

from reportgen.record.base import Finding, Severity
from reportgen.record.report import Report
from reportgen.record.verdict import Ruling
from reportgen.render.kinds import task_name
from reportgen.text.messages import gettext as _

_SEVERITIES = [Severity.CRITICAL, Severity.WARNING, Severity.INFO]
_OUTCOMES = ["fail", "inconclusive", "waived", "pass"]


@dataclass(frozen=True)
class Room:
    """How many rules, findings and skipped questions fit, and how many characters of each.

    Where page 1 is `terse`, metrics lose their meanings. `remarks` say why rules were not met.
    """

    rules: int
    findings: int
    skipped: int
    characters: int
    terse: bool = False
    remarks: bool = True


UNLIMITED = Room(sys.maxsize, 6, sys.maxsize, sys.maxsize)

# From the most generous down. Rules, which decide the verdict, give way last.
ROOMS = (
    Room(30, 6, 8, 600),
    Room(30, 4, 0, 500),
    Room(30, 4, 0, 500, terse=True),
    Room(30, 3, 0, 400, terse=True, remarks=False),
    *(
        Room(rules, 1, 0, 300, terse=True, remarks=False)
        for rules in (30, 24, 20, 18, 15, 12, 9, 7, 5)
    ),
    Room(3, 1, 0, 120, terse=True, remarks=False),
    Room(1, 1, 0, 40, terse=True, remarks=False),
)


@dataclass(frozen=True)
class Summary:
    report: Report
    room: Room

    @property
    def task(self) -> str:
        return task_name(self.report.task)

    def cut(self, text: str) -> str:
        most = self.room.characters
        return text if len(text) <= most else text[: most - 1].rstrip() + "…"

    @cached_property
    def rules(self) -> list[Ruling]:
        """In the policy's order or, if some must be left out, the unmet ones first."""
        rules = self.report.verdict.rules
        if len(rules) <= self.room.rules:
            return rules
        return sorted(rules, key=lambda rule: _OUTCOMES.index(rule.outcome))[: self.room.rules]

    @property
    def others_passed(self) -> bool:
        """Whether every rule that page 1 leaves out was met."""
        return all(r in self.rules or r.status == "pass" for r in self.report.verdict.rules)

    @property
    def rules_are_whole(self) -> bool:
        rules = self.report.verdict.rules
        if any(self.remark(rule) != rule.reason for rule in rules if rule.status != "pass"):
            return False
        texts = [text for r in rules for text in (r.subject, r.observed)]
        texts += [text for r in rules if r.waiver for text in (r.waiver.by, r.waiver.reason)]
        return len(self.rules) == len(rules) and all(text == self.cut(text) for text in texts)

    def remark(self, rule: Ruling) -> str:
        """Why a rule was not met. One that passed needs no more words."""
        return self.cut(rule.reason) if self.room.remarks and rule.status != "pass" else ""

    @cached_property
    def _findings(self) -> list[Finding]:
        return sorted(self.report.findings, key=lambda found: _SEVERITIES.index(found.severity))

    @property
    def findings(self) -> list[Finding]:
        return self._findings[: self.room.findings]

    @property
    def other_findings(self) -> list[Finding]:
        """Those that page 1 leaves out or cuts short."""
        cut_short = [found for found in self.findings if self.cut(found.message) != found.message]
        return cut_short + self._findings[self.room.findings :]

    @property
    def skipped_in_full(self) -> bool:
        return len(self.report.not_assessed) <= self.room.skipped

    @property
    def answers(self) -> list[tuple[str, str, str]]:
        """The section, the question and its answer, for each question that was assessed."""
        report = self.report
        trade_off = report.trade_off if report.trade_off and report.trade_off.is_notable else None
        questions = (
            ("comparison", _("Is it better?"), report.leaderboard),
            ("generalisation", _("Does it generalise?"), report.generalisation),
            ("threshold", _("Which threshold?"), trade_off),
        )
        return [(name, question, part.answer) for name, question, part in questions if part]
