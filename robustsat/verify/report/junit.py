"""The checks as JUnit XML, for CI."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from robustsat.verify.report.checks import AuditCheck, Check
from robustsat.verify.report.gates import FAILED, PASSED, UNDECIDED
from robustsat.verify.report.provenance import Provenance
from robustsat.verify.report.text import visible

# CI shows a skipped test as green, so an undecided one is an error.
_TAGS = {PASSED: "system-out", FAILED: "failure", UNDECIDED: "error"}


class _TestCase(NamedTuple):
    name: str
    result: str
    lines: list[str]


def junit_xml(checks: Sequence[Check], provenance: Provenance, title: str) -> bytes:
    """A test case for each check, or for each of its gated groups."""
    cases = [case for number, check in enumerate(checks, 1) for case in _cases(number, check)]
    results = Counter(case.result for case in cases)
    counts = {"tests": len(cases), "failures": results[FAILED], "errors": results[UNDECIDED]}
    totals = {"name": visible(title)} | {key: str(count) for key, count in counts.items()}
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals, skipped="0")
    properties = SubElement(suite, "properties")
    for name, value in _properties(provenance):
        SubElement(properties, "property", name=visible(name), value=visible(value))
    for name, result, lines in cases:
        case = SubElement(suite, "testcase", classname=visible(title), name=visible(name))
        about = {} if result == PASSED else {"type": result, "message": visible(lines[0].strip())}
        SubElement(case, _TAGS[result], about).text = "\n".join(map(visible, lines))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'.encode()


def _cases(number: int, check: Check) -> Iterator[_TestCase]:
    """The number keeps apart checks that share a title."""
    name = f"{number}. {check.title}"
    if isinstance(check, AuditCheck) and check.at_least is not None and (groups := check.groups):
        measure = check.findings.subject.measure.capitalize()
        for group in groups:
            lines = [f"{measure}: {check.reason(group.figures)}", f"Gate: {check.gate}"]
            yield _TestCase(f"{name} [{check.named(group)}]", group.result, lines)
    else:
        yield _TestCase(name, check.result, [line.removeprefix("  ") for line in check.lines()[1:]])


def _properties(provenance: Provenance) -> Iterator[tuple[str, str]]:
    yield "date", provenance.date
    for name, version in sorted(provenance.versions.items()):
        yield f"version of {name}", version
    for file in provenance.files:
        yield f"sha256sum of {file.role}", file.checksum_line
