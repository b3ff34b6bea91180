"""The evidence of an audit: a gzipped line of text for each row, in the table's order.

After a line of JSON that states the question, each is `ROW VERDICT JSON`. The JSON is a robust
row's proof, a vulnerable row's changed cells, or null.
"""

from __future__ import annotations

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

import numpy as np

from robustsat.arrays import Floats
from robustsat.engines.interface import ROBUST, VULNERABLE
from robustsat.errors import InvalidProof, LimitExceeded
from robustsat.files import atomic_writer, check_document, to_json
from robustsat.jobs.job import Part
from robustsat.proofs.checker import parse
from robustsat.proofs.claim import named, position_of
from robustsat.spec.columns import Columns
from robustsat.spec.space import moved
from robustsat.verify.results import VERDICTS

FORMAT_VERSION = 1
_WORDS = [verdict.value.encode() for verdict in VERDICTS]  # by status
_STATUS = {word: status for status, word in enumerate(_WORDS)}
_BATCH_BYTES = 2**24


@contextmanager
def writing_rows(path: Path, question: dict[str, Any]) -> Iterator[IO[bytes]]:
    header = {"format": "robustsat-rows", "version": FORMAT_VERSION, "question": question}
    with atomic_writer(path) as file, gzip.GzipFile("", "wb", 1, file, mtime=0) as packed:
        packed.write(to_json(header) + b"\n")
        yield cast(IO[bytes], packed)


def lines_of(part: Part, proofs: Iterator[bytes]) -> Iterator[bytes]:
    """`proofs` has one for each robust row."""
    audit = part.audit
    before = audit.rows.values[audit.vulnerable_rows]
    after = audit.columns.encode_found(audit.points)
    details = {ROBUST: proofs, VULNERABLE: _changes(audit.columns, before, after)}
    for row, status in zip(part.rows.tolist(), audit.status.tolist(), strict=True):
        detail = next(details[status]) if status in details else b"null"
        yield b"%d %b %b\n" % (row, _WORDS[status], detail)


def _changes(columns: Columns, before: Floats, after: Floats) -> Iterator[bytes]:
    names, categories = columns.shown_names, columns.categories

    def cell(column: int, value: float) -> Any:
        is_category = column in categories and value == value
        return named(categories[column].values, int(value)) if is_category else value

    for moves, z in zip(moved(before, after), after, strict=True):
        yield to_json({names[c]: cell(c, z.item(c)) for c in moves.nonzero()[0].tolist()})


def apply_changes(changes: Any, columns: Columns, z: Floats) -> None:
    """Turn an encoded row into its counterexample."""
    if not isinstance(changes, dict):
        raise InvalidProof("expected a counterexample, as an object of changed cells")
    for name, cell in changes.items():
        known = columns.categories.get(column := columns.position(name))
        if known and cell is not None:
            cell = position_of(cell, known.values, f"the category of {name}", known.allows_unseen)
        if type(cell) not in (int, float, type(None)):
            raise InvalidProof(f"got {cell!r:.40} for {name}; expected a number or null")
        z[column] = np.nan if cell is None else cell


class Lines(NamedTuple):
    """Of consecutive rows."""

    status: np.ndarray
    details: list[bytes]


class RowReader:
    """It demands each row once, and in order."""

    def __init__(self, file: IO[bytes], max_bytes: int) -> None:
        self._file, self._max_bytes, self._row = file, max_bytes, 0
        header = parse(self._line(), max_bytes)
        check_document(header, "rows", FORMAT_VERSION)
        self.question = header.get("question")

    def read(self, most: int) -> Lines:
        """At least one row. Long proofs make it fewer than `most`, which bounds the memory."""
        status, details, room = list[int](), list[bytes](), _BATCH_BYTES
        while len(status) < most and room > 0:
            number, _, rest = self._line().partition(b" ")
            word, _, detail = rest.partition(b" ")
            if number != b"%d" % self._row or word not in _STATUS:
                raise InvalidProof(self._misplaced(number))
            status.append(_STATUS[word])
            details.append(detail)
            self._row, room = self._row + 1, room - len(detail)
        return Lines(np.array(status, np.int8), details)

    def finish(self) -> None:
        if self._line():
            raise InvalidProof(f"the evidence goes on after the table's {self._row:,} rows")

    def _misplaced(self, number: bytes) -> str:
        if not number:
            return f"the evidence of row {self._row} is missing: the file ends before it"
        if not number.isdigit() or len(number) > 18 or int(number) == self._row:
            return f"the line of row {self._row} is malformed"
        if int(number) < self._row:
            return f"the evidence of row {int(number)} is repeated, in place of row {self._row}'s"
        return f"the evidence of row {self._row} is missing: row {int(number)}'s is in its place"

    def _line(self) -> bytes:
        try:
            line = self._file.readline(self._max_bytes + 1)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InvalidProof(f"the file is damaged at row {self._row}: {error}") from error
        if len(line) > self._max_bytes:
            raise LimitExceeded(
                f"the line of row {self._row} passes the limit of {self._max_bytes:,} bytes; "
                "raise it with --max-mib, or max_bytes= in Python"
            )
        return line
