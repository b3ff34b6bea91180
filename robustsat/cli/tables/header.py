"""Where the data starts among the first rows of a text file or a sheet."""

from __future__ import annotations

from typing import NamedTuple

from robustsat.cli.names import fold
from robustsat.cli.options import Reading
from robustsat.cli.tables.source import Expected
from robustsat.cli.values import is_number
from robustsat.errors import InputError

HEAD_ROWS = 50


class Start(NamedTuple):
    names: list[str] | None
    first: int  # the position of the first row of data


def is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip()


def find_start(head: list[list[str]], expected: Expected, reading: Reading) -> Start:
    """The header is the row with most of the names that we look for.

    Failing that, it is the first row that is no title, unless that row is data.
    """
    if not head:
        raise InputError("is empty; expected a table")
    matches = [expected.names_among(row) for row in head]
    if max(matches) and reading.header is not False:
        return _header_at(head, matches.index(max(matches)))
    widest = max(map(_filled, head))
    first = next(p for p, row in enumerate(head) if not _is_title(row, widest, expected))
    is_header = reading.header
    if is_header is None:
        if len(head[first]) > 2 and head[first] == [str(n) for n in range(len(head[first]))]:
            raise InputError("starts with the row 0, 1, 2, ...; say --header or --no-header")
        is_header = not _has_data(head[first], expected)
    return _header_at(head, first) if is_header else Start(None, first)


def _header_at(head: list[list[str]], position: int) -> Start:
    return Start(head[position], position + 1)


def _is_title(row: list[str], widest: int, expected: Expected) -> bool:
    """A short or mostly empty row. One that holds values is kept, to be read or reported."""
    if _has_data(row, expected):
        return len(row) == 1 < widest
    return len(row) < widest or 2 * _filled(row) <= widest


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _has_data(row: list[str], expected: Expected) -> bool:
    return any(
        cell.strip() and (is_number(cell) or fold(cell) in expected.categories) for cell in row
    )
