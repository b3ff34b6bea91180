"""The checks of a sign-off: their results, in words and as data."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from robustsat.spec.categories import is_missing
from robustsat.verify.report.findings import Findings
from robustsat.verify.report.gates import (
    FAILED,
    PASSED,
    UNDECIDED,
    Figures,
    exact_percent,
    percent,
    worst,
)
from robustsat.verify.report.tally import remarks
from robustsat.verify.report.text import counted, quoted
from robustsat.verify.report.wording import bare_claim, claim, property_title, threat_title
from robustsat.verify.rulings import Ruling, compared

PRINTED_GROUPS = 10
_RESULTS = {"holds": PASSED, "violated": FAILED, "unknown": UNDECIDED}


class GatedGroup(NamedTuple):
    value: Any  # the text in the column, or the class
    figures: Figures
    result: str


@dataclass(frozen=True, eq=False)
class AuditCheck:
    """An audit and its gate. With no gate it only measures, and passes."""

    name: str | None
    findings: Findings
    at_least: float | None

    @property
    def title(self) -> str:
        by = f", by {self.findings.by}" if self.findings.by else ""
        return self.name or threat_title(self.findings.subject.threat) + by

    @property
    def groups(self) -> list[GatedGroup]:
        """The rows that an interrupted audit did not reach could be in any of them."""
        is_open = self.findings.tally.pending and self.at_least is not None
        return [
            GatedGroup(value, figures, UNDECIDED if is_open else figures.result(self.at_least))
            for value, figures in self.findings.groups().items()
        ]

    @property
    def result(self) -> str:
        total = self.findings.total().result(self.at_least)
        return worst([total, *(group.result for group in self.groups)])

    @property
    def gate(self) -> str:
        if self.at_least is None:
            return "none"
        each = "class" if self.findings.by_class else self.findings.by and "group"
        return f"at least {exact_percent(self.at_least)}" + (f" in each {each}" if each else "")

    def shortfalls(self) -> list[GatedGroup]:
        """The groups that did not pass: failures first, and then the weakest."""
        short = (group for group in self.groups if group.result != PASSED)
        return sorted(short, key=lambda group: (group.result != FAILED, group.figures.lower))

    def named(self, group: GatedGroup) -> str:
        return f"{self.findings.by or 'class'} = {quoted(group.value)}"

    def reason(self, figures: Figures) -> str:
        """How some rows stand against the gate."""
        if not figures.rows:
            return "the table has no such rows" if self.findings.tally.rows else "there are no rows"
        words = f"{figures.shown(self.at_least)}, with {figures.robust:,} of "
        words += f"{counted(figures.rows, 'row')} robust"
        words += f" and {figures.open:,} unknown" * bool(figures.open)
        if self.at_least is not None and figures.result(self.at_least) != PASSED:
            words += f"; {exact_percent(self.at_least)} needs {figures.needed(self.at_least):,}"
        return words

    def lines(self) -> list[str]:
        findings, total, short = self.findings, self.findings.total(), self.shortfalls()
        details = [f"{findings.subject.measure.capitalize()}: {self.reason(total)}"]
        if total.constant is not None:
            score = percent(total.constant, self.at_least)
            details.append(f"Always predicting {quoted(findings.constant_label)} scores {score}")
        details += [*remarks(findings.subject, findings.tally.unseen), f"Gate: {self.gate}"]
        for group in short[:PRINTED_GROUPS]:
            details.append(f"{self.named(group)} {group.result}: {self.reason(group.figures)}")
        if more := short[PRINTED_GROUPS:]:
            details.append(f"and {len(more):,} more that did not pass")
        return [f"{self.result}: {self.title}", *(f"  {line}" for line in details)]

    def to_json(self) -> dict[str, Any]:
        findings, subject = self.findings, self.findings.subject
        groups = [
            {"group": group.value, "result": group.result, **_figures_as_data(group.figures)}
            for group in self.groups
        ]
        return _as_data({
            "kind": "audit",
            "at_least": self.at_least,
            "by": findings.by,
            "title": self.title,
            "measure": subject.measure,
            **_figures_as_data(findings.total()),
            "constant_label": findings.constant_label,
            "by_class": findings.by_class,
            "groups": groups,
            "unseen": findings.tally.unseen,
            "result": self.result,
        })  # fmt: skip


@dataclass(frozen=True, eq=False)
class PropertyCheck:
    """A property of the whole domain, which has to hold."""

    name: str | None
    ruling: Ruling
    names: list[str]
    target_name: str | None = None
    omitted: Mapping[str, Any] | None = None  # as in `Subject`

    @property
    def title(self) -> str:
        return self.name or property_title(self.ruling.assertion, self.names, self.target_name)

    @property
    def result(self) -> str:
        return _RESULTS[self.ruling.verdict]

    @property
    def claim(self) -> str:
        return claim(self.ruling.assertion, self.names, self.target_name)

    def lines(self) -> list[str]:
        _, *details = self.ruling.lines(self.names)
        words = bare_claim(self.ruling.assertion, self.names, self.target_name)
        details = [f"{self.ruling.verdict.capitalize()}: {words}", *details]
        return [f"{self.result}: {self.title}", *(f"  {line}" for line in details)]

    def to_json(self) -> dict[str, Any]:
        ruling, assertion = self.ruling, self.ruling.assertion
        return _as_data({
            "kind": "property",
            "title": self.title,
            "result": self.result,
            "verdict": ruling.verdict,
            "claim": self.claim,
            "features": self.names,
            "counterexample": ruling.counterexample,
            "compared": compared(assertion),
            "outcomes": ruling.outcomes,
        })  # fmt: skip


Check = AuditCheck | PropertyCheck


def overall(checks: Iterable[Check]) -> str:
    """A failure outweighs an undecided check."""
    return worst(check.result for check in checks)


def _figures_as_data(figures: Figures) -> dict[str, Any]:
    return {
        "rows": figures.rows,
        "robust": figures.robust,
        "vulnerable": figures.attacked + figures.wrong,
        "already_wrong": figures.wrong,
        "unknown": figures.open,
        "robust_share": (figures.lower, figures.upper) if figures.rows else None,
        "constant_score": figures.constant,
    }


def _as_data(value: Any) -> Any:
    """Only what reads back from JSON as it is. Missing values and infinities become None."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {key: _as_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_data, value))
    if is_missing(value) or value in (math.inf, -math.inf):
        return None
    return value if isinstance(value, int | float | str) else str(value)
