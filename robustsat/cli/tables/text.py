"""CSV and TSV files. CleverCSV finds the separator, and Arrow streams the cells."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from robustsat.cli.options import Reading
from robustsat.cli.tables.header import HEAD_ROWS, find_start, is_blank
from robustsat.cli.tables.source import Column, Expected, Source, open_file, rows_per_block
from robustsat.errors import InputError, LimitExceeded

BLOCK_BYTES = 2**22
_SEPARATORS = [",", ";", "\t", "|"]
_SAMPLED_OF_A_LINE = 500


def open_text(path: Path, expected: Expected, reading: Reading) -> Source:
    file = _TextFile(path, expected, reading)
    if file.width == 1 and re.fullmatch(r"\S+( +\d+:\S+)+\s*", next(file.lines())):
        raise InputError("is not CSV; if it is LIBSVM, say --format libsvm")
    # Semicolons suggest a country where 1.234 may be a thousand and more.
    usual_decimal = None if file.separator == ";" else "."
    return Source(
        file.names, file.width, file.blocks, file.place, usual_decimal,
        expect_numbers=file.numeric.extend,
    )  # fmt: skip


class _TextFile:
    def __init__(self, path: Path, expected: Expected, reading: Reading) -> None:
        self.path, self.encoding = path, reading.encoding or "utf-8"
        self.separator = self._find_separator()
        numbered = list(islice(self._records(), HEAD_ROWS))
        head = [cells for _, cells in numbered]
        names, self._first = find_start(head, expected, reading)
        self._skipped_lines = numbered[self._first - 1][0] if self._first else 0
        self.names = names and _fitted(names, head[self._first :])
        self.width = len(self.names or head[self._first])
        self.numeric: list[int] = []  # the columns that Arrow should try as numbers

    def blocks(self, positions: list[int]) -> Iterator[list[Column]]:
        for columns in self._all_columns():
            if pa.types.is_string(columns[-1].type):
                self._refuse_open_quote(columns[-1])
            yield [columns[position] for position in positions]

    def place(self, row: int) -> str:
        line, _ = next(islice(self._records(), self._first + row, None))
        return f"line {line} (row {row}, counted from 0)"

    def lines(self) -> Iterator[str]:
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        with open_file(self.path, "rt", encoding=encoding, newline="") as file:
            while line := file.readline(BLOCK_BYTES):
                if len(line) == BLOCK_BYTES:
                    raise LimitExceeded(f"has a line past the limit of {BLOCK_BYTES:,} characters")
                yield line

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """The rows that are not blank, each with the number of its last line."""
        reader = csv.reader(self.lines(), delimiter=self.separator)
        return ((reader.line_num, cells) for cells in reader if not is_blank(cells))

    def _find_separator(self) -> str:
        lines = (line[:_SAMPLED_OF_A_LINE].rstrip("\r\n") for line in self.lines() if line.strip())
        sample = "\n".join(islice(lines, HEAD_ROWS)).replace("\0", "")
        if set(sample).intersection(_SEPARATORS) <= {","}:
            return ","
        import clevercsv  # slow to import, so only where there is a choice

        dialect = clevercsv.Detector().detect(sample, _SEPARATORS)
        return (dialect and dialect.delimiter) or ","

    def _all_columns(self) -> Iterator[list[pa.Array]]:
        """Arrow reads as far as the rows are regular UTF-8, and the slower `csv` does the rest.

        Arrow could be given Python callbacks for that, but its threads then abort at exit. It
        first reads numbers as such, and turns to text at the first block that has anything else.
        """
        done = 0
        for numeric in self._attempts():
            with suppress(pa.ArrowInvalid):
                for batch in _after(done, self._batches(numeric)):
                    done += len(batch)
                    yield batch.columns
                return
        records = islice(self._records(), self._first + done, None)
        while block := list(islice(records, rows_per_block(self.width))):
            for line, cells in block:
                if len(cells) != self.width:
                    raise InputError(f"line {line} has {len(cells)} cells; expected {self.width}")
            columns = zip(*(cells for _, cells in block), strict=True)
            yield [pa.array(column, pa.string()) for column in columns]

    def _attempts(self) -> list[list[int]]:
        if self.encoding != "utf-8":
            return []
        return [self.numeric, []] if self.numeric else [[]]

    def _batches(self, numeric: list[int]) -> Iterator[pa.RecordBatch]:
        names = [str(position) for position in range(self.width)]
        reading = pyarrow.csv.ReadOptions(
            column_names=names, skip_rows=self._skipped_lines, block_size=BLOCK_BYTES,
            use_threads=False,
        )  # fmt: skip
        parsing = pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=True)
        types = dict.fromkeys(names, pa.string()) | {names[p]: pa.float64() for p in numeric}
        converting = pyarrow.csv.ConvertOptions(column_types=types, null_values=[])
        compression = "gzip" if self.path.suffix.lower() == ".gz" else None
        stream = pa.input_stream(self.path.absolute(), compression)
        batches = pyarrow.csv.open_csv(stream, reading, parsing, converting)
        return iter(batches) if numeric else map(_without_blank_rows, batches)  # a number is there

    def _refuse_open_quote(self, last_column: pa.Array) -> None:
        """A quote that is never closed swallows the rest of the file into one last cell."""
        last = last_column[-1].as_py() if len(last_column) else ""
        if any(line.count(self.separator) >= self.width - 1 for line in last.splitlines()[1:]):
            raise InputError(f"has a quote that is never closed, at {last!r:.40}")


def _fitted(names: list[str], rows: list[list[str]]) -> list[str]:
    """The header at the width of the rows, where just one of them has trailing separators."""
    width = len(rows[0]) if rows else len(names)
    if is_blank(names[width:]) and all(is_blank(row[len(names) :]) for row in rows):
        return (names + [""] * width)[:width]
    return names


def _after(rows: int, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        if rows < len(batch):
            yield batch.slice(rows)
        rows = max(rows - len(batch), 0)


def _without_blank_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    filled = None
    for column in batch.columns:
        here = pc.binary_length(pc.utf8_trim_whitespace(column)).cast(pa.bool_())
        filled = here if filled is None else pc.or_(filled, here)
        if not filled.false_count:
            return batch
    return batch.filter(filled)
