"""The folder of a sign-off: the names of its files, and the contents of its summaries."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robustsat.files import sha256_of
from robustsat.signoff.plan import Plan
from robustsat.signoff.tasks import AuditTask, Task
from robustsat.verify.report import (
    Check,
    File,
    PropertyCheck,
    Provenance,
    junit_xml,
    overall,
    render_report,
)

FORMAT_VERSION = 1
RESULTS, REPORT, JUNIT, EVIDENCE = "results.json", "report.html", "junit.xml", "evidence"


def evidence_name(task: Task, verdict: str | None = None) -> str:
    """An audit has one file. A property has one, unless its verdict is unknown."""
    endings = {"holds": "proof.json.gz", "violated": "counterexample.json"}
    ending = "rows.gz" if isinstance(task, AuditTask) else endings[str(verdict)]
    return f"{EVIDENCE}/check-{task.stated.number}.{ending}"


def evidence_names(plan: Plan, checks: list[Check]) -> list[str]:
    verdicts = (c.ruling.verdict if isinstance(c, PropertyCheck) else None for c in checks)
    pairs = zip(plan.tasks, verdicts, strict=True)
    return [evidence_name(task, verdict) for task, verdict in pairs if verdict != "unknown"]


def evidence_in(folder: Path) -> list[str]:
    """A file manager's hidden files do not count."""
    return sorted(f"{EVIDENCE}/{path.name}" for path in (folder / EVIDENCE).glob("[!.]*"))


@dataclass(frozen=True, eq=False, repr=False)
class SignOff:
    """The results of a spec's checks. It is true in an `if` only when all have passed."""

    title: str
    checks: list[Check]
    provenance: Provenance
    _questions: list[dict[str, Any]]

    @classmethod
    def of(
        cls, plan: Plan, checks: list[Check], folder: Path, date: str, versions: dict[str, str]
    ) -> SignOff:
        names = evidence_names(plan, checks)
        evidence = [File("evidence", name, sha256_of(folder / name)) for name in names]
        provenance = Provenance(date, versions, [*plan.files, *evidence])
        return cls(plan.title, checks, provenance, [task.question() for task in plan.tasks])

    @property
    def result(self) -> str:
        """One of "passed", "failed", and "undecided" if only time limits stand in the way."""
        return overall(self.checks)

    def to_json(self) -> dict[str, Any]:
        """The contents of results.json."""
        date, versions, files = self.provenance
        checks = zip(self.checks, self._questions, strict=True)
        return {
            "format": "robustsat-sign-off",
            "version": FORMAT_VERSION,
            "title": self.title,
            "result": self.result,
            "date": date,
            "versions": versions,
            "checks": [check.to_json() | {"question": question} for check, question in checks],
            "files": [file._asdict() for file in files],
        }

    def to_html(self) -> bytes:
        return render_report(self.checks, self.provenance, self.title).encode()

    def to_junit(self) -> bytes:
        return junit_xml(self.checks, self.provenance, self.title)

    def lines(self) -> list[str]:
        passed = sum(check.result == "passed" for check in self.checks)
        total = f"{self.title}: {self.result} ({passed} of {len(self.checks)} checks passed)"
        return [*(line for check in self.checks for line in check.lines()), total]

    def __bool__(self) -> bool:
        return self.result == "passed"

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def __repr__(self) -> str:
        return f"<{self.lines()[-1]}>"

    def _repr_html_(self) -> str:
        return self.to_html().decode()
