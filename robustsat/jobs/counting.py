"""The findings on a table's rows, under their ids and in their groups."""

from __future__ import annotations

from robustsat.inputs.tables import TableFile
from robustsat.jobs.job import Part
from robustsat.verify.report import Findings, Subject


class Count:
    def __init__(self, subject: Subject, table: TableFile, by: str | None) -> None:
        """`by` is the column of the groups. The label's column makes them the model's classes."""
        column = None if by is None else table.note(by, "--by")
        by_class = column is not None and table.is_class(column)
        self._ids, self._groups = table.id_column, None if by_class else column
        self.findings = Findings(
            subject, None if column is None else table.name_of(column), by_class
        )

    def add(self, part: Part) -> None:
        self.findings.add(part.audit, part.rows, part.texts(self._ids), part.texts(self._groups))
