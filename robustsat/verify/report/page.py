"""The HTML page. It has no scripts and no links, and the templates escape every value."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from robustsat import __version__
from robustsat.models.evaluate import numpy_only
from robustsat.query import Model
from robustsat.verify.records import cell_in_words, differences
from robustsat.verify.report.checks import AuditCheck, Check, GatedGroup, PropertyCheck, overall
from robustsat.verify.report.curve import Curve, trace
from robustsat.verify.report.findings import Findings
from robustsat.verify.report.gates import PASSED, exact_percent, percent, percent_span
from robustsat.verify.report.provenance import Provenance
from robustsat.verify.report.tally import Example, Subject, unseen_in_words
from robustsat.verify.report.text import counted, quoted, visible
from robustsat.verify.report.wording import Statements, audit_statements, property_statements
from robustsat.verify.rulings import compared

SHOWN_CLASSES = 12  # unless they are gated
SHOWN_FEATURES = 8
SHOWN_CHANGES = 6


def render_report(checks: Sequence[Check], provenance: Provenance, title: str) -> str:
    """The page of a sign-off. The same arguments always give the same text."""
    return _render(checks, provenance, title)


def render_page(findings: Findings, with_curve: bool = True, at_least: float | None = None) -> str:
    """The page of one audit. Its curve takes further audits, within a time limit."""
    subject, sample = findings.subject, findings.sample
    curve = trace(subject, sample) if with_curve and sample else None
    title = subject.model_name or getattr(subject.model, "source", "Boolean concept")
    return _render([AuditCheck(None, findings, at_least)], None, title, subject, curve)


def _render(
    checks: Sequence[Check], provenance: Provenance | None, title: str,
    single: Subject | None = None, curve: Curve | None = None,
) -> str:  # fmt: skip
    sections = [_audit(c) if isinstance(c, AuditCheck) else _property(c) for c in checks]
    return _template().render(
        title=title,
        result=overall(checks),
        results=Counter(section["mark"] for section in sections),
        sections=sections,
        provenance=provenance,
        single=single,
        curve=curve,
        plot=curve and _plot(curve),
        shown_changes=SHOWN_CHANGES,
        version=single and __version__,
    )


@cache
def _template() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), undefined=jinja2.StrictUndefined,
        autoescape=True, trim_blocks=True, lstrip_blocks=True, finalize=_printable,
    )  # fmt: skip
    environment.filters |= {
        "percent": percent, "exact_percent": exact_percent, "cell": cell_in_words,
        "grouped": "{:,}".format, "counted": counted, "quoted": quoted,
    }  # fmt: skip
    return environment.get_template("page.html")


def _printable(value: Any) -> Any:
    """A macro's markup is left as it is."""
    return value if hasattr(value, "__html__") else visible(str(value))


def _audit(check: AuditCheck) -> dict[str, Any]:
    findings, subject = check.findings, check.findings.subject
    moves = findings.moves_by_feature
    used = np.argsort(-moves, kind="stable")[:SHOWN_FEATURES]
    classes = [] if findings.by_class else _classes(findings)
    return {
        "kind": "audit",
        "check": check,
        "mark": "ungated" if check.at_least is None else check.result,
        "subject": subject,
        "tally": findings.tally,
        "total": findings.total(),
        "statements": _statements(check),
        "groups": check.groups,
        "classes": classes[:SHOWN_CLASSES],
        "class_count": len(classes),
        "features": [(subject.names[f], int(moves[f])) for f in used if moves[f]],
        "examples": [(each, _outcome(subject, each)) for each in findings.tally.examples],
    }


def _statements(check: AuditCheck) -> Statements:
    findings, subject = check.findings, check.findings.subject
    statements = audit_statements(subject)
    if unseen := findings.tally.unseen:
        statements["In the table"] = [unseen_in_words(unseen)]
    if check.at_least is not None:
        column = f" of {findings.by}" if findings.by else ""
        statements["Gate"] = [f"The proved {subject.measure} must be {check.gate}{column}"]
    return statements


def _classes(findings: Findings) -> list[GatedGroup]:
    """In the model's order, or weakest first if they cannot all be shown."""
    found = [
        GatedGroup(label, each, PASSED) for label, each in findings.classes().items() if each.rows
    ]
    return sorted(found, key=lambda c: c.figures.lower) if len(found) > SHOWN_CLASSES else found


def _outcome(subject: Subject, example: Example) -> str:
    """The predictions before and after an attack."""
    points = subject.space.columns.encode_found(np.stack([example.x, example.counterexample]))

    def of(model: Model) -> str:
        with numpy_only():
            decided = model.decide(points)
        if model.classes is None:
            return " → ".join(f"{output:.7g}" for output in decided.tolist())
        return " → ".join(map(cell_in_words, model.classes[decided].tolist()))

    target = f"; the target {of(subject.target)}" if subject.target else ""
    return f"predicts {of(subject.model)}{target}"


def _property(check: PropertyCheck) -> dict[str, Any]:
    assertion, records = check.ruling.assertion, check.ruling.counterexample
    section = {
        "kind": "property",
        "check": check,
        "mark": check.result,
        "statements": property_statements(assertion, check.names, check.target_name, check.omitted),
    }
    if records is None:
        return section
    columns, differing = assertion.columns, differences(assertion.columns, records)
    cells = list(zip(check.names, records.T.tolist(), strict=True))
    shared = [c for c in range(len(cells)) if c not in differing and not columns.ignores(c)]
    return section | {
        "differing": [cells[column] for column in differing],
        "shared": [cells[column] for column in shared],
        "compared": compared(assertion)[0],
        "outcomes": [] if check.ruling.outcomes is None else check.ruling.outcomes.tolist(),
    }


def _plot(curve: Curve) -> dict[str, Any]:
    """The curve on a square of 100 by 100, with y downwards."""
    across = [100 * (radius / (curve.radii[-1] or 1)) for radius in curve.radii]
    lower, upper = (
        [f"{x:.1f},{100 - 100 * share:.1f}" for x, share in zip(across, shares, strict=True)]
        for shares in (curve.lower, curve.upper)
    )
    labels = [f"{radius:.6g}{'×' if curve.relative else ''}" for radius in curve.radii]
    spans = map(percent_span, curve.lower, curve.upper)
    stride = -(-(len(across) - 1) // 4) if len(across) > 9 else 1
    return {
        "lower": " ".join(lower),
        "band": " ".join(lower + upper[::-1]),
        "dots": list(zip(across, curve.lower, labels, spans, strict=True)),
        "ticks": list(zip(across, labels, strict=True))[::stride],
    }
