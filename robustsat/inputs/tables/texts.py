"""Columns of text in Arrow's memory, so that a cell costs no Python object.

Arrays cross to and from NumPy as buffers, since pyarrow's own conversions import pandas.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from robustsat.arrays import Floats, Ints

_CELLS_AT_ONCE = 256
_ESCAPES = ("\1", "\1a"), ("\0", "\1b")  # Arrow 17 overlooks a separator soon after a NUL


class Texts:
    """A cell is a string, or None where the format has nulls."""

    def __init__(self, cells: pa.Array) -> None:
        self._cells = cells.cast(pa.large_string()) if cells.type != pa.large_string() else cells

    @classmethod
    def of(cls, cells: Sequence[str]) -> Texts:
        encoded = [cell.encode() for cell in cells]
        ends = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        buffers = pa.py_buffer(ends), pa.py_buffer(b"".join(encoded))
        return cls(pa.LargeStringArray.from_buffers(len(cells), *buffers))

    @classmethod
    def joined(cls, columns: Sequence[Texts]) -> Texts:
        return cls(pa.concat_arrays([column._cells for column in columns]))

    def __len__(self) -> int:
        return len(self._cells)

    def __iter__(self) -> Iterator[str]:
        """The cells that are not null."""
        for start in range(0, len(self), _CELLS_AT_ONCE):
            yield from self._cells.slice(start, _CELLS_AT_ONCE).drop_null().to_pylist()

    def __getitem__(self, rows: Ints) -> Texts:
        buffers = [None, pa.py_buffer(rows.astype(np.int64))]
        return Texts(self._cells.take(pa.Array.from_buffers(pa.int64(), len(rows), buffers)))

    def distinct(self) -> tuple[list[Any], Ints]:
        """The values as they turn up, and each cell's position among them."""
        coded = self._cells.dictionary_encode(null_encoding="encode")
        return coded.dictionary.to_pylist(), _in_numpy(coded.indices, np.int32)

    def holds(self, mark: str) -> bool:
        return bool(pc.match_substring(self._cells, mark).true_count)

    def count(self, pattern: str, unless: str) -> int:
        """The cells that match the one pattern and not the other, apart from spaces around them."""
        cells = pc.utf8_trim_whitespace(self._cells)
        return int(pc.and_not(_match(cells, pattern), _match(cells, unless)).true_count)

    def numbers(self, pattern: str, decimal: str | None) -> Floats:
        """The nearest float64 of each cell that matches in the same way; NaN for the others."""
        cells = pc.utf8_trim_whitespace(self._cells)
        cells = pc.if_else(_match(cells, pattern), cells, pa.nulls(len(cells), cells.type))
        cells = pc.replace_substring(cells, ",", ".") if decimal == "," else cells
        values = _in_numpy(cells.cast(pa.float64()), np.float64)
        return np.where(_in_numpy(cells.is_valid().cast(pa.uint8()), np.uint8), values, np.nan)


class Grid:
    """Whole records of separated text. Those that are blank are left out."""

    def __init__(self, text: str, separator: str, width: int) -> None:
        self.irregular: list[str] = []  # the text of the records of another width
        escapes = _ESCAPES if "\0" in text else ()
        for character, escape in escapes:
            text = text.replace(character, escape)
        # Arrow's threads may hold the input last, so Python must not own it. The first line end
        # keeps Arrow from dropping a byte-order mark that belongs to a cell.
        copy, names = pa.BufferOutputStream(), list(map(str, range(width)))
        size = copy.write(b"\n") + copy.write(text.encode())
        table = csv.read_csv(
            pa.BufferReader(copy.getvalue()),
            csv.ReadOptions(use_threads=False, block_size=size + 1, column_names=names),
            csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=self._skip
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
        for character, escape in reversed(escapes):
            columns = [pc.replace_substring(cells, escape, character) for cells in table.columns]
            table = pa.Table.from_arrays(columns, names)
        self._batches = [_filled(batch) for batch in table.to_batches()]

    def _skip(self, row: Any) -> str:
        self.irregular.append(row.text)
        return "skip"

    def blocks(self, positions: list[int], rows: int) -> Iterator[list[Texts]]:
        """These columns, at most so many rows at a time."""
        for batch in self._batches:
            for start in range(0, len(batch), rows):
                columns = batch.slice(start, rows).columns
                yield [Texts(columns[position]) for position in positions]


def _filled(batch: pa.RecordBatch) -> pa.RecordBatch:
    filled = pa.nulls(len(batch)).is_valid()
    for position in range(batch.num_columns):
        lengths = pc.binary_length(pc.utf8_trim_whitespace(batch.column(position)))
        if (filled := pc.or_(filled, lengths.cast(pa.bool_()))).true_count == len(batch):
            return batch
    return batch.filter(filled)


def _match(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")


def _in_numpy(array: pa.Array, dtype: type) -> np.ndarray:
    """A null's place holds anything."""
    return np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]
