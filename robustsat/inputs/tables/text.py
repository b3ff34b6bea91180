"""Rows of text under a title and a header: CSV and TSV files, and what sheets share with them."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np

from robustsat.errors import InputError, LimitExceeded
from robustsat.inputs.reading import Reading
from robustsat.inputs.tables.source import Expected, Source, open_file, rows_per_block

HEAD_ROWS = 50
MAX_LINE = 2**22
Record = tuple[int, list[str]]  # a row that is not blank, after its number in the file


def open_text(path: Path, expected: Expected, reading: Reading) -> Source:
    def lines() -> Iterator[str]:
        encoding = "utf-8-sig" if reading.encoding in (None, "utf-8") else reading.encoding
        with open_file(path, "rt", encoding=encoding, newline="") as file:
            while line := file.readline(MAX_LINE):
                if len(line) == MAX_LINE:
                    raise LimitExceeded(f"has a line past the limit of {MAX_LINE:,} characters")
                yield line

    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    sample = list(islice(filter(str.strip, lines()), HEAD_ROWS))
    separator = max(",;\t|", key=lambda mark: _fit([*csv.reader(sample, delimiter=mark)], expected))
    place = "line {number} (row {row}, counted from 0)"
    source = from_records(lambda: _records(lines(), separator), place, expected, reading)
    if source.width == 1 and re.fullmatch(r"\S+( +\d+:\S+)+\s*", sample[0]):
        raise InputError("is not CSV; if it is LIBSVM, say --format libsvm")
    # Semicolons suggest a country where 1.234 may be a thousand and more.
    return source._replace(usual_decimal=None if separator == ";" else ".")


def from_records(
    records: Callable[[], Iterable[Record]], place: str, expected: Expected, reading: Reading
) -> Source:
    head = [cells for _, cells in islice(records(), HEAD_ROWS)]
    names, first = _find_start(head, expected, reading)
    names = names and _fitted(names, head[first:])
    width = len(names or head[first])

    def cells_at(positions: list[int]) -> Iterator[list[str]]:
        for number, cells in islice(records(), first, None):
            if len(cells) != width:
                raise InputError(f"line {number} has {len(cells)} cells; expected {width}")
            yield [cells[position] for position in positions]

    def blocks(positions: list[int]) -> Iterator[Sequence[np.ndarray]]:
        cells, count = chain.from_iterable(cells_at(positions)), len(positions)
        while len(block := np.fromiter(islice(cells, count * rows_per_block(count)), object)):
            yield list(block.reshape(-1, count).T)

    def locate(row: int) -> str:
        return place.format(number=next(islice(records(), first + row, None))[0], row=row)

    return Source(names, width, blocks, locate)


def is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip()


def _records(lines: Iterator[str], separator: str) -> Iterator[Record]:
    reader, cells = csv.reader(lines, delimiter=separator), [""]
    for cells in reader:
        if not is_blank(cells):
            yield reader.line_num, cells
    # A quote that is never closed swallows the rest of the file into one last cell.
    last = cells[-1] if cells else ""
    if any(line.count(separator) >= len(cells) - 1 for line in last.splitlines()[1:]):
        raise InputError(f"has a quote that is never closed, at {last!r:.40}")


def _fit(rows: list[list[str]], expected: Expected) -> tuple[int, ...]:
    """How well a separator cut these rows, by names, values and equal widths. Greater is better."""
    rows = [row for row in rows if len(row) > 1]
    names = max(map(expected.names_among, rows), default=0)
    in_values = sum(len(cell) for row in rows[-5:] for cell in row if expected.is_value(cell))
    return names, in_values > 0, max(Counter(map(len, rows)).values(), default=0), in_values


def _find_start(
    head: list[list[str]], expected: Expected, reading: Reading
) -> tuple[list[str] | None, int]:
    """The header, if any, and the position of the first row of data.

    The header is the row with most of the names that we look for. Failing that, it is the first
    row that is no title, unless that row is data.
    """
    if not head:
        raise InputError("is empty; expected a table")
    matches = [expected.names_among(row) for row in head]
    if max(matches) and reading.header is not False:
        first, is_header = matches.index(max(matches)), True
    else:
        widest = max(map(_filled, head))
        first = next(p for p, row in enumerate(head) if not _is_title(row, widest, expected))
        is_header = _is_header(head[first], expected) if reading.header is None else reading.header
    return (head[first], first + 1) if is_header else (None, first)


def _is_header(row: list[str], expected: Expected) -> bool:
    if len(row) > 2 and row == [str(n) for n in range(len(row))]:
        raise InputError("starts with the row 0, 1, 2, ...; say --header or --no-header")
    return not any(map(expected.is_value, row))


def _is_title(row: list[str], widest: int, expected: Expected) -> bool:
    """A short or mostly empty row. One that holds values is kept, to be read or reported."""
    if any(map(expected.is_value, row)):
        return len(row) == 1 < widest
    return len(row) < widest or 2 * _filled(row) <= widest


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _fitted(names: list[str], rows: list[list[str]]) -> list[str]:
    """The header at the width of the rows, where just one of them has trailing separators."""
    width = len(rows[0]) if rows else len(names)
    if is_blank(names[width:]) and all(is_blank(row[len(names) :]) for row in rows):
        return (names + [""] * width)[:width]
    return names
