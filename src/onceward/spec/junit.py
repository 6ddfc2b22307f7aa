"""A run as JUnit XML: one test case for each job, and one for the verdict."""

from xml.etree.ElementTree import Element, SubElement, tostring

from onceward.spec.outcomes import Violation
from onceward.spec.report import Report


def as_junit(report: Report) -> bytes:
    suite = Element("testsuite", name="onceward", time=f"{report.seconds:.2f}")
    SubElement(SubElement(suite, "properties"), "property", name="seed", value=str(report.plan.seed))
    for number, outcome in report.outcomes.items():
        if outcome.name and number not in report.running:
            group, seconds = f"{outcome.stage}.{outcome.spec}", f"{outcome.seconds:.2f}"
            case = SubElement(
                suite, "testcase", classname=group, name=f"{outcome.name}[{number}]", time=seconds
            )
            if outcome.violation:
                _add_failure(case, outcome.violation)
    verdict = SubElement(suite, "testcase", classname="onceward", name="complete")
    if report.verdict == "incomplete":
        SubElement(verdict, "error", message="; ".join(report.gaps))
    for attribute, path in {"tests": "testcase", "failures": "*/failure", "errors": "*/error"}.items():
        suite.set(attribute, str(len(suite.findall(path))))
    root = Element("testsuites")
    root.append(suite)
    return bytes(tostring(root, "utf-8", xml_declaration=True))


def _add_failure(case: Element, violation: Violation) -> None:
    message = ascii(violation.error) if violation.error else f"{', '.join(violation.rules)} does not hold"
    SubElement(case, "failure", message=message).text = violation.trace
