"""The file in which an audit keeps its verdicts as they arrive.

A line of JSON says which audit it is. Records follow, each a `_HEAD` and then its rows' positions
(int64), their statuses (int8) and an encoded counterexample (float64) for each vulnerable row,
all little-endian. Records are only appended, so a crash can tear the last one alone, and a later
verdict on a row replaces an earlier one.
"""

from __future__ import annotations

import json
import math
import os
import struct
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from robustsat.arrays import Bools, Floats, Ints
from robustsat.engines.interface import ROBUST, UNKNOWN, VULNERABLE
from robustsat.errors import InputError
from robustsat.files import atomic_writer, check_document

FORMAT_VERSION = 2
MAX_HEADER_BYTES = 2**16
SYNC_SECONDS = 5.0
_HEAD = struct.Struct("<IIId")  # CRC-32 of all that follows it, rows, vulnerable rows, timeout
Identity = dict[str, str | None]  # a digest of each part; None is the same as no entry


class Decided(NamedTuple):
    rows: Ints  # positions in the table
    status: np.ndarray
    points: Floats  # an encoded counterexample for each vulnerable row

    def only(self, kept: Bools) -> Decided:
        points = self.points[kept[self.status == VULNERABLE]]
        return Decided(self.rows[kept], self.status[kept], points)


class Version1(NamedTuple):
    """How a journal of that version would have recorded the same audit."""

    other_parts: Identity
    read_rows_alike: bool  # so that its counterexamples stand


class Journal:
    def __init__(self, file: IO[bytes], features: int) -> None:
        """`file` stands at its first record. Whatever follows the last whole one is cut off."""
        self._file, self._features = file, features
        self._size = os.fstat(file.fileno()).st_size
        self._synced = time.monotonic()
        self._places: list[tuple[int, int, int]] = []  # each record's first row, last row, offset
        end = file.tell()
        while record := self._read_record():
            self._places.append((int(record[0].rows.min()), int(record[0].rows.max()), end))
            end = file.tell()
        file.truncate(end)

    def recall(self, start: int, stop: float, timeout: float | None) -> Iterator[Decided]:
        """Earlier runs' verdicts on these rows, oldest first, less unknowns that had less time."""
        for first_row, last_row, offset in self._places:
            if first_row < stop and last_row >= start:
                self._file.seek(offset)
                if not (record := self._read_record()):
                    raise InputError(f"{self._file.name} changed while the audit was running")
                decided, time_given = record
                stands = (decided.status != UNKNOWN) | (time_given >= _seconds(timeout))
                yield decided.only(stands & (start <= decided.rows) & (decided.rows < stop))

    def record(self, decided: Decided, timeout: float | None) -> None:
        self._file.write(_record(decided, timeout))
        self._file.flush()  # enough to survive a kill; a power cut needs the slower sync
        if time.monotonic() - self._synced > SYNC_SECONDS:
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()

    def _read_record(self) -> tuple[Decided, float] | None:
        head = self._file.read(_HEAD.size)
        if len(head) < _HEAD.size:
            return None
        checksum, count, vulnerable, timeout = _HEAD.unpack(head)
        size = 9 * count + 8 * vulnerable * self._features
        if not count or size > self._size - self._file.tell():
            return None
        body = self._file.read(size)
        if zlib.crc32(head[4:] + body) != checksum:
            return None
        rows, status = (
            np.frombuffer(body, "<i8", count),
            np.frombuffer(body, "i1", count, 8 * count),
        )
        points = np.frombuffer(body[9 * count :], "<f8").reshape(vulnerable, self._features)
        if (
            not np.isin(status, [UNKNOWN, ROBUST, VULNERABLE]).all()
            or (status == VULNERABLE).sum() != vulnerable
        ):
            return None
        return Decided(rows, status, points), timeout


@contextmanager
def open_journal(
    path: Path, identity: Identity, features: int, former: Version1 | None = None
) -> Iterator[Journal]:
    """Start a journal, or take up one whose `identity` is the same in every part."""
    if not path.exists() or not path.stat().st_size:
        with atomic_writer(path) as new:
            new.write(_header_line(identity))
    with path.open("rb") as file:
        header = _read_header(path, file.readline(MAX_HEADER_BYTES))
    expected: dict[str, Any] = identity
    if header["version"] == 1 and former:
        expected = identity | former.other_parts
    if other := [part for part, digest in expected.items() if header["of"].get(part) != digest]:
        raise InputError(
            f"{path} is the journal of another {' and '.join(other)}; remove it or name a new file"
        )
    if header["version"] == 1 and former:
        _upgrade(path, identity, features, former.read_rows_alike)
    with _opened(path, features) as journal:
        yield journal


@contextmanager
def _opened(path: Path, features: int) -> Iterator[Journal]:
    with path.open("a+b") as file:
        file.seek(0)
        file.readline(MAX_HEADER_BYTES)
        yield Journal(file, features)
        os.fsync(file.fileno())


def _upgrade(path: Path, identity: Identity, features: int, keeps_attacks: bool) -> None:
    """Rewrite version 1, whose "robust" may be false, with its counterexamples alone."""
    with atomic_writer(path) as file, _opened(path, features) as old:
        file.write(_header_line(identity))
        for decided in old.recall(0, math.inf, None) if keeps_attacks else ():
            if len((attacked := decided.only(decided.status == VULNERABLE)).rows):
                file.write(_record(attacked, None))


def _record(decided: Decided, timeout: float | None) -> bytes:
    head = _HEAD.pack(0, len(decided.rows), len(decided.points), _seconds(timeout))
    arrays = zip(decided, ("<i8", "i1", "<f8"), strict=True)
    checked = head[4:] + b"".join(array.astype(kind).tobytes() for array, kind in arrays)
    return struct.pack("<I", zlib.crc32(checked)) + checked


def _header_line(identity: Identity) -> bytes:
    header = {"format": "robustsat-journal", "version": FORMAT_VERSION, "of": identity}
    return json.dumps(header).encode() + b"\n"


def _read_header(path: Path, line: bytes) -> dict[str, Any]:
    try:
        header = json.loads(line)
    except (ValueError, RecursionError):
        header = None
    if not (isinstance(header, dict) and isinstance(header.get("of"), dict) and line[-1:] == b"\n"):
        raise InputError(f"{path} is not a journal; name a new file")
    check_document(header, "journal", FORMAT_VERSION)
    return header


def _seconds(timeout: float | None) -> float:
    return math.inf if timeout is None else timeout
