"""What was looked for, what was found, and whatever page 1 had no room for."""

from typing import Any

from reportgen.record.base import Code, Severity
from reportgen.record.report import Report
from reportgen.render.kinds import KINDS
from reportgen.text.messages import N_
from reportgen.text.messages import gettext as _

_CHECKS = {
    Code.NO_BETTER_THAN_BASELINE: N_("No better than baseline"),
    Code.OVERFITTING: N_("Overfitting"),
    Code.MISCALIBRATED: N_("Miscalibration"),
    Code.WEAK_SLICE: N_("A weak group of rows"),
    Code.SHIFT_SENSITIVE: N_("Sensitivity to shifts"),
    Code.TARGET_LEAKAGE: N_("Target leakage"),
    Code.TRAIN_TEST_OVERLAP: N_("Train-test overlap"),
    Code.DRIFT: N_("Drift"),
    Code.SMALL_SAMPLE: N_("Too few rows"),
    Code.IMBALANCE: N_("Imbalanced classes"),
    Code.ABSENT_CLASS: N_("An absent class"),
    Code.UNKNOWN_LABEL: N_("Unknown labels"),
    Code.UNSEEN_CATEGORY: N_("Unseen categories"),
    Code.MISSING_TARGET: N_("Rows with no target"),
    Code.VERSION_MISMATCH: N_("Version mismatch"),
    Code.INPUT_MISMATCH: N_("Inputs unlike training"),
    Code.DEPENDENT_ROWS: N_("Dependent rows"),
}


def context(report: Report) -> dict[str, Any]:
    outcomes = dict.fromkeys(
        report.checked, ("pass", _("Ruled out") if report.format_version > 1 else _("Not found"))
    )
    open_questions = {each.code: ("inconclusive", _("Cannot tell")) for each in report.undecided}
    for severity in Severity:  # the gravest last, so that it stands
        codes = (found.code for found in report.findings if found.severity is severity)
        outcomes |= dict.fromkeys(codes, (severity.value, _("Found")))
        if severity is Severity.INFO:
            outcomes |= open_questions
    unchecked = ("none", _("Not judged"))
    shown = [code for code in _CHECKS if code in outcomes or code not in KINDS[report.task].moot]
    undecided = [each for each in report.undecided if outcomes[each.code][0] == "inconclusive"]
    return {
        "checks": [(_(_CHECKS[code]), *outcomes.get(code, unchecked)) for code in shown],
        "undecided": [(_(_CHECKS[each.code]), each.reason) for each in undecided],
    }
