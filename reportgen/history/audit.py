"""Checking a history against itself. Only the reports can show that it is true to them."""

from collections.abc import Iterator

from reportgen.history.assemble import limit_of
from reportgen.history.record import History, Release
from reportgen.policy.judging import worst
from reportgen.policy.limits import Limit
from reportgen.record.verdict import Status


def history_faults(history: History) -> list[str]:
    """Each way in which a release's verdict contradicts its own rulings and figures."""
    return [
        f"in release {number} ({release.name}), {fault}"
        for number, release in enumerate(history.releases, 1)
        for fault in _faults(release, history)
    ]


def _faults(release: Release, history: History) -> Iterator[str]:
    verdict = release.verdict
    due = worst(verdict.rules) if verdict.rules else Status.NONE
    # In format version 1, a version mismatch made even a failure inconclusive.
    overruled = release.report_format_version == 1 and verdict.status is Status.INCONCLUSIVE
    if verdict.status is not due and not overruled:
        yield f"the verdict is {verdict.status}, but its rulings give {due}"
    for rule in verdict.rules:
        if rule.status is not Status.PASS:
            continue
        if rule.finding and release.state(rule.finding) == "found":
            yield f"the rule on {rule.finding} passes, though that was found"
        if limit := limit_of(rule, history.positive):
            estimate = rule.estimate if rule.part else release.metrics.get(limit.metric)
            if estimate and (info := history.definitions.get(limit.metric)):
                status = Limit(limit.kind, limit.value, info, rule.on or "interval").status(
                    estimate
                )
                if status is not Status.PASS:
                    yield f"the rule on {rule.subject} passes, and should be {status}"
