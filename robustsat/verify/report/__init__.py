"""Audits and properties as checks with gates: in words, as data, as JUnit XML and as a page."""

import numpy as np

from robustsat.verify.report.checks import AuditCheck, Check, PropertyCheck, overall
from robustsat.verify.report.findings import Findings
from robustsat.verify.report.gates import percent
from robustsat.verify.report.junit import junit_xml
from robustsat.verify.report.page import render_page, render_report
from robustsat.verify.report.provenance import File, Provenance
from robustsat.verify.report.tally import Subject, Tally
from robustsat.verify.results import AuditResult

__all__ = [
    "AuditCheck",
    "Check",
    "File",
    "Findings",
    "PropertyCheck",
    "Provenance",
    "Subject",
    "Tally",
    "audit_html",
    "junit_xml",
    "overall",
    "percent",
    "render_page",
    "render_report",
]


def audit_html(audit: AuditResult, names: list[str] | None = None) -> str:
    """The page that a notebook shows for an audit. `names` replaces the features' names.

    >>> import robustsat as rs
    >>> page = audit_html(rs.audit(rs.Dictator(0, n=2), [[0, 1]], rs.Hamming(1)))
    >>> page.startswith("<!doctype html>")
    True
    """
    names = names or audit.columns.shown_names
    subject = Subject(audit.model, audit.threat, names, audit.target, audit.tolerance)
    findings = Findings(subject._replace(labelled=audit.labelled, aim=audit.aim))
    findings.add(audit, np.arange(len(audit)))
    return render_page(findings)
