"""Rows of text under a title and a header: CSV and TSV files, and what sheets share with them."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

from robustsat.errors import InputError, LimitExceeded
from robustsat.inputs.reading import Reading
from robustsat.inputs.tables.source import Column, Expected, Source, open_file, rows_per_block

HEAD_ROWS = 50
MAX_LINE = 2**22
MAX_PIECE = 2**22  # characters that are parsed at once; no more than MAX_LINE
Record = tuple[int, list[str]]  # a row that is not blank, after its number in the file
# Given the number of the last row above the data and the width: what `Source.blocks` does.
Blocks = Callable[[int, int, list[int]], Iterator[Sequence[Column]]]


def open_text(path: Path, expected: Expected, reading: Reading) -> Source:
    file = _TextFile(path, reading.encoding)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    sample = list(islice(filter(str.strip, file.lines()), HEAD_ROWS))
    separator = max(",;\t|", key=lambda mark: _fit([*csv.reader(sample, delimiter=mark)], expected))
    records, blocks = partial(file.records, separator), partial(file.blocks, separator)
    place = "line {number} (row {row}, counted from 0)"
    source = from_records(records, blocks, place, expected, reading)
    if source.width == 1 and re.fullmatch(r"\S+( +\d+:\S+)+\s*", sample[0]):
        raise InputError("is not CSV; if it is LIBSVM, say --format libsvm")
    # Semicolons suggest a country where 1.234 may be a thousand and more.
    return source._replace(usual_decimal=None if separator == ";" else ".")


def from_records(
    records: Callable[[], Iterable[Record]], blocks: Blocks, place: str, expected: Expected,
    reading: Reading,
) -> Source:  # fmt: skip
    numbered = list(islice(records(), HEAD_ROWS))
    head = [cells for _, cells in numbered]
    names, first = _find_start(head, expected, reading)
    names = names and _fitted(names, head[first:])
    above, width = numbered[first - 1][0] if first else 0, len(names or head[first])

    def locate(row: int) -> str:
        return place.format(number=next(islice(records(), first + row, None))[0], row=row)

    return Source(names, width, partial(blocks, above, width), locate)


def is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip()


class _TextFile:
    """Arrow reads the data. It counts no lines, so `records` finds the header and names a fault."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self._path, self._encoding = path, "utf-8-sig" if encoding in (None, "utf-8") else encoding

    def _open(self) -> IO[str]:
        return open_file(self._path, "rt", encoding=self._encoding, newline="")

    def lines(self) -> Iterator[str]:
        with self._open() as file:
            yield from iter(partial(_read_line, file), "")

    def records(self, separator: str) -> Iterator[Record]:
        reader, cells = csv.reader(self.lines(), delimiter=separator), [""]
        for cells in reader:
            if not is_blank(cells):
                yield reader.line_num, cells
        # A quote that is never closed swallows the rest of the file into one last cell.
        last = cells[-1] if cells else ""
        if any(line.count(separator) >= len(cells) - 1 for line in last.splitlines()[1:]):
            raise InputError(f"has a quote that is never closed, at {last!r:.40}")

    def blocks(
        self, separator: str, above: int, width: int, positions: list[int]
    ) -> Iterator[Sequence[Column]]:
        from robustsat.inputs.tables.texts import Grid  # pyarrow takes a while to load

        with self._open() as file:
            for _ in range(above):
                _read_line(file)
            while (piece := _read_records(file, separator))[0]:
                text, is_open = piece
                grid = Grid(text + '"' * is_open, separator, width)
                odd = not all(map(is_blank, csv.reader(grid.irregular, delimiter=separator)))
                if odd or is_open:
                    self._check_records(separator, above, width)
                if odd:
                    raise InputError(f"has a row that does not have {width} cells")
                yield from grid.blocks(positions, rows_per_block(len(positions)))

    def _check_records(self, separator: str, above: int, width: int) -> None:
        for number, cells in self.records(separator):
            if number > above and len(cells) != width:
                raise InputError(f"line {number} has {len(cells)} cells; expected {width}")


def _read_line(file: IO[str], begun: int = 0) -> str:
    """The rest of a line of which so many characters have been read."""
    if begun + len(line := file.readline(MAX_LINE)) >= MAX_LINE:
        raise LimitExceeded(f"has a line past the limit of {MAX_LINE:,} characters")
    return line


def _read_records(file: IO[str], separator: str) -> tuple[str, bool]:
    """The text of some whole records, and whether the file ended inside a quote."""
    text = file.read(MAX_PIECE)
    lines = [text + _read_line(file, len(text) - 1 - max(map(text.rfind, "\r\n")))]
    is_open, room = _ends_in_quote(lines[0], separator), MAX_LINE
    while is_open and (line := _read_line(file)):
        if (room := room - len(line)) < 0:
            raise LimitExceeded(f"has a quote that is not closed within {MAX_LINE:,} characters")
        lines.append(line)
        is_open = _ends_in_quote('"' + line, separator)
    return "".join(lines), is_open


def _ends_in_quote(text: str, separator: str) -> bool:
    """A quote opens only at the start of a cell, and stands for itself where it is doubled."""
    closers = re.findall(rf'"(?<![^{separator}\r\n]")[^"]*(?:""[^"]*)*("?)', text)
    return closers[-1:] == [""]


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
