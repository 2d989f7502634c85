"""What was looked for, what was found, and whatever page 1 had no room for."""

from typing import Any

from reportgen.record.base import Code
from reportgen.record.report import Report

_CHECKS = {
    Code.NO_BETTER_THAN_BASELINE: "No better than the baseline",
    Code.OVERFITTING: "Overfitting",
    Code.MISCALIBRATED: "Miscalibrated probabilities",
    Code.WEAK_SLICE: "A weak group of rows",
    Code.SHIFT_SENSITIVE: "Sensitive to small shifts",
    Code.TARGET_LEAKAGE: "Target leakage",
    Code.TRAIN_TEST_OVERLAP: "Test rows seen in training",
    Code.DRIFT: "Drift from the training data",
    Code.SMALL_SAMPLE: "Too few rows",
    Code.IMBALANCE: "Imbalanced classes",
    Code.ABSENT_CLASS: "A class with no test rows",
    Code.UNKNOWN_LABEL: "Labels new to the model",
    Code.UNSEEN_CATEGORY: "Categories new to the model",
    Code.MISSING_TARGET: "Rows with no target",
    Code.VERSION_MISMATCH: "Another library version",
}


def context(report: Report) -> dict[str, Any]:
    found = {finding.code for finding in report.findings}
    groups: dict[str, list[str]] = {"Found": [], "Looked for, not found": [], "Not checked": []}
    for code in Code:
        index = 0 if code in found else 1 if code in report.checked else 2
        list(groups.values())[index].append(_CHECKS.get(code, code.value))
    return {"checks": groups}
