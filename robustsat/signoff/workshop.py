"""Where a sign-off keeps its work until the folder is whole."""

from __future__ import annotations

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from robustsat.arrays import Bools, Ints
from robustsat.engines.interface import ROBUST
from robustsat.errors import InputError
from robustsat.verify import Batch


class ProofStore:
    """The proofs of one audit's rows, which arrive in any order and leave in the table's."""

    def __init__(self, database: sqlite3.Connection, folder: Path, key: str) -> None:
        self._database, self.folder, self._table = database, folder, f"proofs_{key}"
        database.execute(
            f"CREATE TABLE IF NOT EXISTS {self._table} (row INTEGER PRIMARY KEY, proof BLOB)"
        )

    def save(self, batch: Batch, rows: Ints) -> None:
        proved = zip(
            rows[batch.status == ROBUST].tolist(), batch.proofs.parts().values(), strict=True
        )
        with self._database:
            self._database.executemany(f"REPLACE INTO {self._table} VALUES (?, ?)", proved)

    def has(self, rows: Ints) -> Bools:
        return np.isin(rows, [row for (row,) in self._between("row", rows)])

    def proofs(self, rows: Ints) -> Iterator[bytes]:
        """Of these rising rows, all of which it has."""
        wanted = set(rows.tolist())
        return (proof for row, proof in self._between("row, proof", rows) if row in wanted)

    def _between(self, columns: str, rows: Ints) -> sqlite3.Cursor:
        ends = (int(rows.min()), int(rows.max())) if len(rows) else (0, -1)
        query = f"SELECT {columns} FROM {self._table} WHERE row BETWEEN ? AND ? ORDER BY row"
        return self._database.execute(query, ends)


@contextmanager
def opened_database(folder: Path) -> Iterator[sqlite3.Connection]:
    """Its lock keeps a second run out of the folder, and ends with the process."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "proofs.sqlite"
    try:
        with closing(sqlite3.connect(path, timeout=0)) as database:
            database.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
            yield database
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname == "SQLITE_BUSY":
            raise InputError(f"another run is writing to {folder.parent}") from error
        if error.sqlite_errorname in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
            raise InputError(f"{path} is damaged; remove it to start again") from error
        code = errno.ENOSPC if error.sqlite_errorname == "SQLITE_FULL" else errno.EIO
        raise OSError(code, str(error), str(path)) from error
