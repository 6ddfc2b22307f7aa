"""A run as JUnit XML: one test case for each job, and one for the verdict."""

from xml.etree.ElementTree import Element, SubElement, tostring

from onceward.checker.outcomes import Violation
from onceward.checker.summary import Summary


def as_junit(summary: Summary) -> bytes:
    suite = Element("testsuite", name="onceward", time=f"{summary.seconds:.2f}")
    SubElement(SubElement(suite, "properties"), "property", name="seed", value=str(summary.plan.seed))
    for number, outcome in summary.outcomes.items():
        if outcome.name and number not in summary.running:
            group, seconds = f"{outcome.stage}.{outcome.layer}", f"{outcome.seconds:.2f}"
            case = SubElement(
                suite, "testcase", classname=group, name=f"{outcome.name}[{number}]", time=seconds
            )
            if outcome.violation:
                _add_failure(case, outcome.violation)
    verdict = SubElement(suite, "testcase", classname="onceward", name="complete")
    if summary.verdict == "incomplete":
        SubElement(verdict, "error", message="; ".join(summary.gaps))
    for attribute, path in {"tests": "testcase", "failures": "*/failure", "errors": "*/error"}.items():
        suite.set(attribute, str(len(suite.findall(path))))
    root = Element("testsuites")
    root.append(suite)
    return bytes(tostring(root, "utf-8", xml_declaration=True))


def _add_failure(case: Element, violation: Violation) -> None:
    message = ascii(violation.error) if violation.error else f"{', '.join(violation.rules)} does not hold"
    SubElement(case, "failure", message=message).text = violation.trace
