"""Filling in, for a record of an earlier format version, the facts that it held elsewhere."""

from reportgen.record.report import Report


def migrate(report: Report) -> Report:
    """The record as this release reads it.

    Nothing stored is changed, as it may be signed: the words stay in their stored English, and
    `format_version` still says whose rules gave the verdict.
    """
    return _from_version_1(report) if report.format_version == 1 else report


def _from_version_1(report: Report) -> Report:
    """There, --threshold moved the candidate alone, and only the options recorded it."""
    threshold = report.provenance.options.get("threshold")
    if not isinstance(threshold, int | float):
        return report
    candidate = report.candidate.model_copy(update={"threshold": float(threshold)})
    return report.model_copy(update={"models": [candidate, *report.models[1:]]})
