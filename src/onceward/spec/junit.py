"""A run as JUnit XML: one test case for the verdict, and one for each job."""

from xml.etree.ElementTree import Element, SubElement, tostring

from onceward.spec.report import Report
from onceward.text import printable


def as_junit(report: Report) -> bytes:
    """A job that did not finish is skipped. If that leaves the run incomplete, the first case is an error."""
    suite = Element("testsuite", name="onceward", time=f"{report.seconds:.2f}")
    SubElement(SubElement(suite, "properties"), "property", name="seed", value=str(report.plan.seed))
    verdict = SubElement(suite, "testcase", classname="onceward", name="complete")
    if report.verdict == "incomplete":
        SubElement(verdict, "error", message=printable("; ".join(report.gaps)))
    for number, outcome in report.outcomes.items():
        if not (outcome.name or outcome.violation):
            continue
        group, name = f"{outcome.stage}.{outcome.spec}", f"{outcome.name}[{number}]"
        case = SubElement(
            suite, "testcase", classname=printable(group), name=printable(name), time=f"{outcome.seconds:.2f}"
        )
        if found := outcome.violation:
            message = found.error or found.title(report.plan.pair_named(outcome.spec).called)
            message += " does not hold" if found.rules and not found.error else ""
            tag = "error" if found.culprit == "adapter" else "failure"
            SubElement(case, tag, message=printable(message)).text = found.trace
        elif not outcome.complete:
            SubElement(case, "skipped", message=printable(outcome.note or "not finished"))
    counted = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    for attribute, path in counted.items():
        suite.set(attribute, str(len(suite.findall(path))))
    root = Element("testsuites")
    root.append(suite)
    return bytes(tostring(root, "utf-8", xml_declaration=True))
