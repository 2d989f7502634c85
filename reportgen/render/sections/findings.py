"""What was looked for, what was found, and whatever page 1 had no room for."""

from typing import Any

from reportgen.record.base import Code, Severity
from reportgen.record.report import Report
from reportgen.render.kinds import KINDS

_CHECKS = {
    Code.NO_BETTER_THAN_BASELINE: "No better than baseline",
    Code.OVERFITTING: "Overfitting",
    Code.MISCALIBRATED: "Miscalibration",
    Code.WEAK_SLICE: "A weak group of rows",
    Code.SHIFT_SENSITIVE: "Sensitivity to shifts",
    Code.TARGET_LEAKAGE: "Target leakage",
    Code.TRAIN_TEST_OVERLAP: "Train-test overlap",
    Code.DRIFT: "Drift",
    Code.SMALL_SAMPLE: "Too few rows",
    Code.IMBALANCE: "Imbalanced classes",
    Code.ABSENT_CLASS: "An absent class",
    Code.UNKNOWN_LABEL: "Unknown labels",
    Code.UNSEEN_CATEGORY: "Unseen categories",
    Code.MISSING_TARGET: "Rows with no target",
    Code.VERSION_MISMATCH: "Version mismatch",
    Code.INPUT_MISMATCH: "Inputs unlike training",
    Code.DEPENDENT_ROWS: "Dependent rows",
}


def context(report: Report) -> dict[str, Any]:
    outcomes = dict.fromkeys(
        report.checked, ("pass", "Ruled out" if report.format_version > 1 else "Not found")
    )
    open_questions = {each.code: ("inconclusive", "Cannot tell") for each in report.undecided}
    for severity in Severity:  # the gravest last, so that it stands
        codes = (found.code for found in report.findings if found.severity is severity)
        outcomes |= dict.fromkeys(codes, (severity.value, "Found"))
        if severity is Severity.INFO:
            outcomes |= open_questions
    unchecked = ("none", "Not judged")
    shown = [code for code in _CHECKS if code in outcomes or code not in KINDS[report.task].moot]
    undecided = [each for each in report.undecided if outcomes[each.code][0] == "inconclusive"]
    return {
        "checks": [(_CHECKS[code], *outcomes.get(code, unchecked)) for code in shown],
        "undecided": [(_CHECKS[each.code], each.reason) for each in undecided],
    }
