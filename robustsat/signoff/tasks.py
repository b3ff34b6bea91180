"""The checks of a spec, ready to be run or to be checked."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from robustsat.arrays import Floats
from robustsat.inputs.tables import Chunk, TableFile
from robustsat.jobs.counting import Count
from robustsat.jobs.question import question_of
from robustsat.proofs.property_claim import PropertyStatement
from robustsat.query.assertion import Assertion
from robustsat.signoff.spec_file import StatedCheck
from robustsat.spec.columns import Rows
from robustsat.verify import Ruling
from robustsat.verify.report import AuditCheck, PropertyCheck, Subject
from robustsat.verify.screening import Vocabulary
from robustsat.verify.verifier import Verifier


@dataclass(eq=False)
class AuditTask:
    stated: StatedCheck
    subject: Subject
    table: TableFile
    count: Count
    _vocabulary: Vocabulary = field(default_factory=Vocabulary)

    @cached_property
    def verifier(self) -> Verifier:
        """For its columns, its space and its judgement of a row. It builds no engine for those."""
        return Verifier(self.subject.model, self.subject.threat, self.subject.target, "auto")

    def question(self) -> dict[str, Any]:
        """All that the verdicts rest on, apart from the rows and their labels."""
        return question_of(self.subject)

    def accept(self, chunk: Chunk) -> tuple[Rows, Floats]:
        """A chunk's rows, encoded and in the space's variables."""
        columns = self.verifier.columns
        with self.table.locating(chunk.start):
            self._vocabulary.check(columns, rows := columns.encode(chunk.X))
            return rows, self.verifier.space.encode(rows.values)

    def outcome(self) -> AuditCheck:
        """Of the rows that were counted. With no stated gate, all have to be robust."""
        values = self.stated.values
        return AuditCheck(values.get("name"), self.count.findings, values.get("at_least", 1.0))


@dataclass(eq=False)
class PropertyTask:
    stated: StatedCheck
    assertion: Assertion
    names: list[str]
    table: TableFile | None  # where a counterexample is looked for first
    omitted: dict[str, Any]  # by the model's file

    def question(self) -> dict[str, Any]:
        return dict(PropertyStatement(self.assertion).to_claim())

    def outcome(self, ruling: Ruling) -> PropertyCheck:
        name, other = map(self.stated.values.get, ("name", "agrees_with"))
        return PropertyCheck(name, ruling, self.names, other, self.omitted)


Task = AuditTask | PropertyTask
