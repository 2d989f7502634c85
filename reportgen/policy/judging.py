"""Holding a record against a policy."""

import math
from collections import Counter
from collections.abc import Iterator

from reportgen.errors import InputError
from reportgen.policy import figures
from reportgen.policy.figures import GROWS_WITH_ROWS, Figure
from reportgen.policy.limits import Limit
from reportgen.policy.rules import Policy, Rule
from reportgen.record import numbers
from reportgen.record.base import Code, Estimate, Task
from reportgen.record.report import Report
from reportgen.record.verdict import Ruling, Status, Verdict, Waiver

_WORST_FIRST = (Status.FAIL, Status.INCONCLUSIVE, Status.PASS)
_PART_NOUNS = {Task.BINARY: "class", Task.MULTICLASS: "class", Task.MULTILABEL: "label"}
_NEEDS = {
    Code.OVERFITTING: "--train, and enough rows to tell",
    Code.TRAIN_TEST_OVERLAP: "--train and the model itself",
    Code.DRIFT: "--train, the model itself and enough rows",
    Code.SHIFT_SENSITIVE: "--image",
    Code.MISCALIBRATED: "a model that gives probabilities, and enough rows to tell",
    Code.TARGET_LEAKAGE: "the model itself, and enough rows",
    Code.WEAK_SLICE: "columns to search, and enough rows",
}


def judge(policy: Policy, report: Report) -> Verdict:
    """The policy's verdict, from the record alone. A rule foreign to the task is an error."""
    rulings: list[Ruling] = []
    for number, rule in enumerate(policy.rules, start=1):
        try:
            waiver = rule.waiver.recorded() if rule.waiver else None
            rulings += [_excused(ruling, waiver) for ruling in _judge_rule(rule, report)]
        except InputError as error:
            raise InputError(f"{policy.name}, rule {number}: {error}") from None
    rulings += [_excused(_forbid(code, report), policy.waivers.get(code)) for code in policy.forbid]

    in_doubt = False
    mismatch = _forbid(Code.VERSION_MISMATCH, report)
    if mismatch.status is Status.FAIL and Code.VERSION_MISMATCH not in policy.forbid:
        waiver = policy.waivers.get(Code.VERSION_MISMATCH)
        rulings.append(
            _excused(mismatch.model_copy(update={"status": Status.INCONCLUSIVE}), waiver)
        )
        in_doubt = waiver is None

    standing = [ruling.status for ruling in rulings if not ruling.waiver]
    worst = min(standing, key=_WORST_FIRST.index, default=Status.PASS)
    doubt = " A model saved by another library version may not predict as it did." * in_doubt
    return Verdict(
        status=Status.INCONCLUSIVE if in_doubt else worst,
        summary=_summary(rulings) + doubt,
        policy=policy.name,
        policy_sha256=policy.sha256,
        rules=rulings,
    )


def _judge_rule(rule: Rule, report: Report) -> Iterator[Ruling]:
    part = figures.find_part(rule, report)
    info = figures.find_metric(rule, part, report)
    for bound, value in rule.limits.items():
        limit = Limit(bound, value, info, rule.on)
        limit.check_range()
        if bound == "max_drop":
            for drop in figures.drops(rule.metric, part, report):
                yield _ruling(rule, part, limit, [drop], report)
        elif bound == "max_gap":
            yield _ruling(rule, part, limit, [figures.gap(rule.metric, part, report)], report)
        else:
            yield _ruling(rule, part, limit, figures.levels(rule, part, report), report)


def _ruling(
    rule: Rule, part: str | None, limit: Limit, found: list[Figure], report: Report
) -> Ruling:
    """The limit must hold for every figure, so the worst of them decides."""
    rows = report.candidate.splits.test.rows
    deciding = min(found, key=lambda figure: _rank(limit, figure.estimate, rows))
    estimate = deciding.estimate
    status = limit.status(estimate)
    can_settle = status is Status.INCONCLUSIVE and rule.metric not in GROWS_WITH_ROWS
    needed = limit.rows_needed(estimate, rows) if can_settle else None
    observed, reason = limit.observed(estimate), _reason(rule, limit, estimate, needed, report)
    if limit.bound == "max_drop" and (estimate.value or 0) < 0:
        observed += ", so a gain"
    if deciding.group is not None:
        observed += f" in {deciding.group}"
        reason = f"{_tally_groups(limit, found, status)} {reason}"
    return Ruling(
        kind=limit.bound,
        subject=_subject(rule, part, limit, deciding.against, report.task),
        requirement=limit.requirement + (", on the estimate" if rule.on == "value" else ""),
        observed=observed,
        status=status,
        reason=reason,
        rows_needed=needed,
        metric=rule.metric,
        limit=limit.value,
        estimate=estimate,
        on=rule.on,
        part=part,
        slice=rule.slice,
        group=deciding.group,
        against=deciding.against,
    )


def _rank(limit: Limit, estimate: Estimate, rows: int) -> tuple[int, float]:
    status = limit.status(estimate)
    if estimate.value is None or status is Status.INCONCLUSIVE:
        return _WORST_FIRST.index(status), -(limit.rows_needed(estimate, rows) or math.inf)
    return _WORST_FIRST.index(status), limit.margin(estimate.value)


def _subject(rule: Rule, part: str | None, limit: Limit, against: str | None, task: Task) -> str:
    scope = "" if part is None else f" for {_PART_NOUNS.get(task, 'output')} {part}"
    metric = numbers.in_sentence(limit.info.label) + scope
    if limit.bound == "max_gap":
        return f"Train-to-test gap in {metric}"
    if limit.bound == "max_drop":
        loss = "Drop" if limit.info.direction == "higher" else "Worsening"
        return f"{loss} in {metric} against {against or 'the previous model'}"
    return limit.info.label + scope + (f" in every group of {rule.slice}" if rule.slice else "")


def _reason(
    rule: Rule, limit: Limit, estimate: Estimate, needed: int | None, report: Report
) -> str:
    if estimate.value is None:
        return f"Not assessed: {(estimate.reason or 'it is undefined').rstrip('.')}."
    status = limit.status(estimate)
    if status is Status.FAIL:
        return f"The estimate is {'below' if limit.bound == 'min' else 'above'} the limit."
    if status is Status.PASS:
        return f"The {'estimate' if limit.on == 'value' else 'whole interval'} meets the limit."
    if limit.worst_end(estimate) is None:
        return 'The estimate meets the limit but has no interval; on = "value" judges it alone.'
    unsure = "The estimate meets the limit but its interval does not."
    if rule.metric in GROWS_WITH_ROWS:
        return f"{unsure} This metric grows with the rows, so more would not settle it."
    if needed is None:
        return "The estimate is exactly at the limit, so no number of rows would settle it."
    also = ["training rows"] * (limit.bound == "max_gap") + ["groups"] * bool(report.group)
    proviso = f", with {numbers.listing(also)} in proportion" if also else ""
    return (
        f"{unsure} If the estimate holds, about {needed:,} test rows "
        f"(now {report.candidate.splits.test.rows:,}) would settle it{proviso}."
    )


def _tally_groups(limit: Limit, found: list[Figure], status: Status) -> str:
    groups = numbers.count(len(found), "group")
    if status is Status.PASS:
        return f"Holds in {len(found):,} of {groups}; the weakest is shown."
    names = [str(figure.group) for figure in found if limit.status(figure.estimate) is status]
    verb = "Fails" if status is Status.FAIL else "Unsettled"
    return f"{verb} in {len(names):,} of {groups}: {numbers.listing(names)}."


def _forbid(code: Code, report: Report) -> Ruling:
    messages = [finding.message for finding in report.findings if finding.code is code]
    if messages:
        status, observed, reason = Status.FAIL, "found", messages[0]
    elif code in report.checked:
        status, observed, reason = Status.PASS, "not found", "It was looked for and not found."
    else:
        need = f" It needs {_NEEDS[code]}." if code in _NEEDS else ""
        status, observed = Status.INCONCLUSIVE, "not assessed"
        reason = f"Not assessed: this evaluation could not rule it out.{need}"
    return Ruling(
        kind="forbid",
        subject=f"Finding {code}",
        requirement="must be absent",
        observed=observed,
        status=status,
        reason=reason,
        finding=code,
    )


def _excused(ruling: Ruling, waiver: Waiver | None) -> Ruling:
    return ruling if ruling.status is Status.PASS else ruling.model_copy(update={"waiver": waiver})


def _summary(rulings: list[Ruling]) -> str:
    tally = Counter(ruling.outcome for ruling in rulings)
    verbs = {
        "fail": ("fails", "fail"),
        "inconclusive": ("is inconclusive", "are inconclusive"),
        "waived": ("is waived", "are waived"),
        "pass": ("passes", "pass"),
    }
    if len(rulings) == 1:
        return f"The policy's one rule {verbs[rulings[0].outcome][0]}."
    if len(tally) == 1:
        every = "Both" if len(rulings) == 2 else f"All {len(rulings)}"
        return f"{every} rules {verbs[rulings[0].outcome][1]}."
    clauses = [
        f"{tally[key]} {forms[tally[key] > 1]}" for key, forms in verbs.items() if tally[key]
    ]
    return f"Of {len(rulings)} rules, {numbers.listing(clauses)}."
