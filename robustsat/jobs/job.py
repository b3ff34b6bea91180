"""An audit of a table, one chunk at a time, that can be stopped and taken up again."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from robustsat.arrays import Bools, Ints
from robustsat.engines.interface import ROBUST, VULNERABLE
from robustsat.files import check_folder, sha256_of
from robustsat.inputs.tables import Chunk, TableFile
from robustsat.jobs.interrupts import uninterrupted
from robustsat.jobs.journal import Decided, Journal, Version1
from robustsat.query import Model, as_loaded
from robustsat.spec.columns import BadCell, Rows
from robustsat.spec.dtypes import FLOAT64
from robustsat.spec.threats import Threat
from robustsat.verify import Audit, Auditor, Batch

_PENDING = -1


class Part(NamedTuple):
    """Decided rows of one chunk."""

    audit: Audit
    rows: Ints  # their positions in the table
    chunk: Chunk

    def texts(self, column: int | None) -> np.ndarray | None:
        """Their cells in a column that the table was asked to note."""
        return None if column is None else self.chunk.noted[column][self.rows - self.chunk.start]


Sink = Callable[[Part], None]


class ProofKeeper(Protocol):
    folder: Path

    def save(self, batch: Batch, rows: Ints) -> None:
        """`rows` are the batch's positions in the table."""

    def has(self, rows: Ints) -> Bools: ...


class ProofFolder:
    """Holds row-N.json.gz for each robust row N."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        check_folder(folder, folder)
        self.folder = folder

    def path(self, row: int) -> Path:
        return self.folder / f"row-{row}.json.gz"

    def has(self, rows: Ints) -> Bools:
        return np.array([self.path(row).exists() for row in rows], dtype=bool)

    def save(self, batch: Batch, rows: Ints) -> None:
        for position, row, status in zip(batch.rows.tolist(), rows, batch.status, strict=True):
            if status == ROBUST:
                batch.proofs[position].save(self.path(row))
            else:  # an earlier audit's proof must not pass for ours
                self.path(row).unlink(missing_ok=True)


@dataclass
class Job:
    auditor: Auditor
    table: TableFile
    proofs: ProofKeeper | None = None
    journal: Journal | None = None

    def identity(self) -> dict[str, str | None]:
        """All that a journal's verdicts rest on."""
        auditor, table = self.auditor, self.table
        parts = {
            "model": _described(auditor.model),
            "type of rows": auditor.columns.dtype,
            "target": auditor.target and _described(auditor.target),
            "table": [
                sha256_of(table.path),
                {key: v for key, v in vars(table.reading).items() if v not in (None, ())},
            ],
            "threat": auditor.threat.to_json(),
            "tolerance": auditor.tolerance,
            "folder of proofs": self.proofs and str(self.proofs.folder),
        }
        into, attackers = (_hashed(labels) if labels else None for labels in auditor.aim)
        aim = {"--into": into, "--attackers": attackers}
        return {name: _hashed(part) for name, part in parts.items()} | aim

    def in_version_1(self, threat: Threat) -> Version1:
        """`threat` is as that version spelled it: with a radius for each category, to no effect."""
        columns = self.auditor.columns
        # It took all rows for float64, and a null for the category "".
        misread = columns.dtype != FLOAT64 or any(
            "" in c.values for c in columns.categories.values()
        )
        return Version1({"type of rows": None, "threat": _hashed(threat.to_json())}, not misread)

    def run(self, sink: Sink, advance: Callable[[int], None]) -> None:
        """Hand `sink` all decided rows in order, even if Ctrl-C ends the work early."""
        for chunk in self.table.chunks():
            with self.table.locating(chunk.start):
                self._audit(chunk, sink, advance)

    def _audit(self, chunk: Chunk, sink: Sink, advance: Callable[[int], None]) -> None:
        auditor, (start, X, y, _) = self.auditor, chunk
        rows = auditor.columns.encode(X)
        auditor.vocabulary.check(auditor.columns, rows)
        status, points = np.full(len(X), _PENDING, np.int8), np.empty(X.shape)

        def enter(decided: Decided) -> None:
            positions = decided.rows - start
            points[positions[decided.status == VULNERABLE]] = decided.points
            status[positions] = decided.status  # last, so that Ctrl-C leaves no half entry

        try:
            for decided in self._recall(start, start + len(X)):
                enter(decided)
            pending = np.flatnonzero(status == _PENDING)
            advance(len(X) - len(pending))
            for decided in self._solve(chunk, rows, pending):
                enter(decided)
                advance(len(decided.rows))
        finally:
            with uninterrupted():
                done, vulnerable = np.flatnonzero(status != _PENDING), status == VULNERABLE
                audit = Audit(
                    auditor.model, auditor.threat, rows.at(done), None if y is None else y[done],
                    status[done], auditor.columns.decode(points[vulnerable], rows.at(vulnerable)),
                    target=auditor.target, tolerance=auditor.tolerance, aim=auditor.aim,
                )  # fmt: skip
                if len(done):
                    sink(Part(audit, start + done, chunk))

    def _recall(self, start: int, stop: int) -> Iterator[Decided]:
        """The journal's verdicts on these rows, less the robust ones whose proof is lost."""
        for old in self.journal.recall(start, stop, self.auditor.timeout) if self.journal else ():
            proved = self.proofs.has(old.rows) if self.proofs else True
            yield old.only(np.logical_or(proved, old.status != ROBUST))

    def _solve(self, chunk: Chunk, rows: Rows, pending: Ints) -> Iterator[Decided]:
        labels = None if chunk.y is None else chunk.y[pending]
        try:
            for batch in self.auditor.stream(rows.at(pending), labels):
                points = self.auditor.columns.encode_found(batch.counterexamples)
                decided = Decided(chunk.start + pending[batch.rows], batch.status, points)
                if self.proofs:  # first, so that no journalled row lacks its proof
                    self.proofs.save(batch, decided.rows)
                if self.journal:
                    self.journal.record(decided, self.auditor.timeout)
                yield decided
        except BadCell as cell:
            cell.row = int(pending[cell.row])
            raise


def _described(model: Model) -> list[Any]:
    """The digest covers encoded rows. Names, labels and categories decide the encoding."""
    model = as_loaded(model).for_rows(FLOAT64)
    categories = sorted((p, known.values) for p, known in model.columns.categories.items())
    classes = None if model.classes is None else model.classes.tolist()
    return [model.digest, model.columns.names, classes, categories]


def _hashed(part: Any) -> str:
    return hashlib.sha256(json.dumps(part, sort_keys=True, default=str).encode()).hexdigest()
