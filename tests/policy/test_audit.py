import json
from pathlib import Path

import pytest

from reportgen.policy.audit import verdict_faults
from reportgen.record import storage
from tests.policy.records import estimate, judged, model, record, rule, split
from tests.reports import report

VERSION_1 = Path(__file__).parents[1] / "record/version1/binary.json"
WAIVER = 'waiver = { reason = "Agreed", by = "Risk" }'
LEAK = [{"code": "target-leakage", "severity": "critical", "message": "It leaks."}]


def edited(whole, change):
    content = json.loads(storage.dumps(whole))
    change(content)
    return storage.loads(json.dumps(content).encode(), "report.json")


def failing():
    return judged(
        'forbid = ["drift"]\n' + rule("min = 0.5") + rule("min = 0.9"), record(checked=["drift"])
    )


def passed(content, at=None):
    content["verdict"]["status"] = "pass"
    if at is not None:
        content["verdict"]["rules"][at]["status"] = "pass"


def test_untouched_records_are_sound():
    models = [
        model(split(recall=estimate(x, x - 0.01, x + 0.01)), name=str(x)) for x in (0.8, 0.7, 0.9)
    ]
    for each in (
        record(),
        failing(),
        judged(rule(f"max_drop = 0.01\n{WAIVER}") + rule("max_drop = 0.2"), record(*models)),
        judged(rule("min = 0.5"), record(findings=LEAK)),
        report("binary"),
        storage.load(VERSION_1),
    ):
        assert verdict_faults(edited(each, lambda content: None)) == []


@pytest.mark.parametrize(
    "change",
    [
        passed,
        lambda content: passed(content, 1),
        lambda content: content["verdict"]["rules"][0]["estimate"].update(value=0.86),
        lambda content: content["verdict"]["rules"][1].update(limit=0.5),
        lambda content: content["verdict"]["rules"][1].update(metric="nothing"),
        lambda content: content["verdict"].update(rules=[], status="pass"),
        lambda content: content.update(checked=[]),
    ],
)
def test_an_edit_is_noticed(change):
    assert verdict_faults(edited(failing(), change))


def test_a_ruling_on_a_critical_finding_cannot_be_dropped():
    def drop(content):
        content["verdict"]["rules"].pop()
        passed(content)

    assert verdict_faults(edited(judged(rule("min = 0.5"), record(findings=LEAK)), drop))


def test_edited_words_are_noticed():
    def flatter(content):
        content["verdict"]["rules"][0]["observed"] = "0.99"

    assert verdict_faults(edited(report("binary"), flatter))


def test_version_1_is_judged_by_its_own_rules():
    def add_finding(content):
        content["findings"].append(LEAK[0] | {"code": "no-better-than-baseline"})

    def add_forbidden_finding(content):
        content["findings"] += LEAK

    assert verdict_faults(edited(storage.load(VERSION_1), add_finding)) == []
    assert verdict_faults(edited(storage.load(VERSION_1), add_forbidden_finding))
