"""Confirm an audit's evidence against the table, row by row and with no engine."""

from __future__ import annotations

import gzip
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, cast

import numpy as np

from robustsat.arrays import Bools, Floats, Ints
from robustsat.engines.interface import ROBUST, VULNERABLE
from robustsat.errors import InputError, InvalidProof
from robustsat.inputs.tables import Chunk
from robustsat.jobs.job import Part
from robustsat.proofs.checker import InvalidRow, RowChecker, parse
from robustsat.query import Query
from robustsat.signoff.differences import require_same
from robustsat.signoff.row_file import Lines, RowReader, apply_changes
from robustsat.signoff.tasks import AuditTask
from robustsat.spec.columns import BadCell, Rows
from robustsat.spec.space import moved
from robustsat.verify import Audit
from robustsat.verify.verifier import Question

BATCH_ROWS = 2**14
_SHORT_LINE = 2**13  # easy rows share a few such proofs


def check_rows(task: AuditTask, path: Path, max_bytes: int, advance: Callable[[int], None]) -> None:
    """Raise InvalidProof at the first row that is wrong. The task counts the others."""
    checker = _Checker(task, max_bytes)
    with gzip.open(path) as file:
        reader = RowReader(cast(IO[bytes], file), max_bytes)
        require_same(reader.question, task.question(), "question")
        for chunk in task.table.chunks():
            (rows, points), done = task.accept(chunk), 0
            while done < len(points):
                lines = reader.read(min(len(points) - done, BATCH_ROWS))
                at = np.arange(done, done := done + len(lines.status))
                try:
                    audit = checker.confirm(rows.at(at), points[at], _labels(chunk, at), lines)
                except InvalidRow as error:
                    row = _named(task, chunk, at[error.row])
                    raise InvalidProof(f"{row}: {error.reason}") from error
                task.count.add(Part(audit, chunk.start + at, chunk))
                advance(len(at))
        reader.finish()


def _labels(chunk: Chunk, at: Ints) -> np.ndarray | None:
    return None if chunk.y is None else chunk.y[at]


def _named(task: AuditTask, chunk: Chunk, position: int) -> str:
    column, row = task.table.id_column, f"row {chunk.start + position}"
    return row if column is None else f"{row} ({chunk.noted[column][position]})"


class _Checker:
    def __init__(self, task: AuditTask, max_bytes: int) -> None:
        self._subject, self._verifier, self._max_bytes = task.subject, task.verifier, max_bytes
        self._proofs = RowChecker(self._verifier.models, self._verifier.space)
        self._parse_short = lru_cache(1024)(lambda line: parse(line, max_bytes))

    def confirm(self, rows: Rows, points: Floats, y: np.ndarray | None, lines: Lines) -> Audit:
        """The audit that the lines show. Raises InvalidRow for the first that does not hold."""
        try:
            return self._confirm(rows, points, y, lines)
        except InvalidRow as error:
            if before := error.row:  # a later kind of test may fail on an earlier row
                earlier = Lines(lines.status[:before], lines.details[:before])
                labels = None if y is None else y[:before]
                self.confirm(rows.at(slice(before)), points[:before], labels, earlier)
            raise

    def _confirm(self, rows: Rows, points: Floats, y: np.ndarray | None, lines: Lines) -> Audit:
        subject, verifier = self._subject, self._verifier
        _, violation, wrong = verifier.judge(points, y, subject.tolerance, subject.aim)
        query = verifier.query(Question(points, violation))
        attacked = np.flatnonzero(lines.status == VULNERABLE)
        Z = self._counterexamples(rows.values, attacked, lines.details)
        stays = np.zeros(len(points), dtype=bool)
        stays[attacked] = ~moved(rows.values[attacked], Z).any(axis=1)
        everyone = np.arange(len(points))
        _require(stays | ~wrong, everyone, "the model is wrong on it as it stands")
        _require(wrong | ~stays, everyone, "the model is right on it as it stands")
        moving = ~stays[attacked]
        self._replay(query, attacked[moving], Z[moving])
        self._refute(query, np.flatnonzero(lines.status == ROBUST), lines.details)
        return Audit(
            subject.model, subject.threat, rows, y, lines.status,
            verifier.columns.decode(Z, rows.at(attacked)),
            target=subject.target, tolerance=subject.tolerance, aim=subject.aim,
        )  # fmt: skip

    def _counterexamples(self, X: Floats, rows: Ints, details: list[bytes]) -> Floats:
        Z = X[rows]
        for row, z in zip(rows.tolist(), Z, strict=True):
            try:
                apply_changes(self._parse(row, details[row]), self._verifier.columns, z)
            except (InvalidProof, InputError, OverflowError) as error:
                raise InvalidRow(row, getattr(error, "reason", str(error))) from error
        return Z

    def _replay(self, query: Query, rows: Ints, Z: Floats) -> None:
        space, attacked = self._verifier.space, query.at(rows)
        try:
            space.columns.check_range(Z)
            points = space.encode(Z)
        except BadCell as cell:
            reason = f"the counterexample is no record: column {cell.column}: {cell.problem}"
            raise InvalidRow(int(rows[cell.row]), reason) from cell
        _require(attacked.region.contain(points), rows, "the counterexample is outside the ball")
        _require(attacked.is_violated(points), rows, "the counterexample does not fool the model")

    def _refute(self, query: Query, rows: Ints, details: list[bytes]) -> None:
        def parts() -> Iterator[Any]:
            for position, row in enumerate(rows.tolist()):
                yield self._parse(position, details[row])

        try:
            self._proofs.check(query.at(rows), parts())
        except InvalidRow as error:
            reason = f"the proof is invalid: {error.reason}"
            raise InvalidRow(int(rows[error.row]), reason) from error

    def _parse(self, row: int, line: bytes) -> Any:
        try:
            is_short = len(line) < _SHORT_LINE
            return self._parse_short(line) if is_short else parse(line, self._max_bytes)
        except InvalidProof as error:
            raise InvalidRow(row, str(error)) from error


def _require(holds: Bools, rows: Ints, otherwise: str) -> None:
    for row in rows[~holds][:1].tolist():
        raise InvalidRow(row, otherwise)
