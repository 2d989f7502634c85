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
    outcomes = dict.fromkeys(report.checked, ("pass", "Not found"))
    for severity in Severity:  # the gravest last, so that it stands
        codes = (found.code for found in report.findings if found.severity is severity)
        outcomes |= dict.fromkeys(codes, (severity.value, "Found"))
    unchecked = ("none", "Not judged")
    shown = [code for code in _CHECKS if code in outcomes or code not in KINDS[report.task].moot]
    return {"checks": [(_CHECKS[code], *outcomes.get(code, unchecked)) for code in shown]}
