"""The verdict as JUnit XML, so that a CI system lists each rule as a test."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from reportgen.record.report import Report
from reportgen.record.verdict import Ruling, Status
from reportgen.render.brief import one_line


def junit(report: Report) -> bytes:
    """An inconclusive rule stops a release, so it is a failure here. A waived one is skipped."""
    root = Element("testsuites", name="reportgen")
    suite = SubElement(root, "testsuite", name=one_line(report.title))
    properties = SubElement(suite, "properties")
    facts = {
        "report": report.id,
        "verdict": report.verdict.status,
        "policy": report.verdict.policy,
        "model_sha256": report.candidate.sha256,
    }
    for name, value in facts.items():
        if value:
            SubElement(properties, "property", name=name, value=one_line(value))

    group = one_line(f"reportgen.{report.candidate.name}")
    for rule in report.verdict.rules:
        name = one_line(f"{rule.subject}: {rule.requirement}")
        _describe(rule, SubElement(suite, "testcase", classname=group, name=name))
    if not report.verdict.rules:
        case = SubElement(suite, "testcase", classname=group, name="Policy")
        SubElement(case, "skipped", message=one_line(report.verdict.summary))

    for total, tag in {"tests": "testcase", "failures": "failure", "errors": "error"}.items():
        for element in (root, suite):
            element.set(total, str(len(suite.findall(f".//{tag}"))))
    suite.set("skipped", str(len(suite.findall(".//skipped"))))
    indent(root)
    return tostring(root, encoding="utf-8", xml_declaration=True) + b"\n"


def _describe(rule: Ruling, case: Element) -> None:
    detail = one_line(f"Observed: {rule.observed}. {rule.reason}")
    if rule.waiver:
        waiver = f"Waived by {rule.waiver.by}: {rule.waiver.reason}"
        SubElement(case, "skipped", message=one_line(waiver))
    elif rule.status is not Status.PASS:
        SubElement(case, "failure", type=rule.status.value, message=detail).text = detail
    SubElement(case, "system-out").text = detail
