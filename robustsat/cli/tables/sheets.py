"""Excel workbooks."""

from __future__ import annotations

import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import openpyxl
import pyarrow as pa

from robustsat.cli.names import Names
from robustsat.cli.options import Reading
from robustsat.cli.tables.header import HEAD_ROWS, find_start, is_blank
from robustsat.cli.tables.source import Column, Expected, Source, rows_per_block
from robustsat.errors import InputError, LimitExceeded, abbreviate
from robustsat.files import MAX_FILE_BYTES

MAX_CELLS = 20_000_000
Sheet = dict[int, list[str]]  # the rows that are not blank, by their number in the sheet


def open_workbook(path: Path, expected: Expected, reading: Reading) -> Source:
    sheet = _choose(_read_sheets(path), expected, reading.sheet)
    numbers, rows = list(sheet), list(sheet.values())
    used = sorted({column for row in rows for column, text in enumerate(row) if text.strip()})
    head = [[_at(row, column) for column in used] for row in rows[:HEAD_ROWS]]
    names, first = find_start(head, expected, reading)

    def blocks(positions: list[int]) -> Iterator[list[Column]]:
        for start in range(first, len(rows), step := rows_per_block(len(used))):
            block = rows[start : start + step]
            yield [pa.array([_at(row, used[p]) for row in block], pa.string()) for p in positions]

    return Source(names, len(used), blocks, lambda row: f"row {numbers[first + row]} of the sheet")


def _at(row: list[str], column: int) -> str:
    return row[column] if column < len(row) else ""


def _choose(sheets: dict[str, Sheet], expected: Expected, asked: str | None) -> Sheet:
    """The sheet that was asked for, or else the one with most of the names that we look for."""
    titles = list(sheets)
    if not titles:
        raise InputError("is empty; expected a table")
    if asked is None:
        heads = [list(sheet.values())[:HEAD_ROWS] for sheet in sheets.values()]
        matches = [max(map(expected.names_among, head)) for head in heads]
        found = [position for position, count in enumerate(matches) if count == max(matches)]
    else:
        found = Names(titles).find(asked)
    if len(found) != 1:
        raise InputError(f"has the sheets {abbreviate(titles)}; choose one with --sheet")
    return sheets[titles[found[0]]]


def _read_sheets(path: Path) -> dict[str, Sheet]:
    """A formula gives its saved result. One that has none stays as text, and so is reported."""
    cells = _read_cells(path, results=False)
    if any(text.startswith("=") for rows in cells.values() for row in rows for text in row):
        for title, rows in _read_cells(path, results=True).items():
            for row, results in zip(cells[title], rows, strict=True):
                row[:] = [result or text for text, result in zip(row, results, strict=True)]
    sheets = {
        title: {number: row for number, row in enumerate(rows, 1) if not is_blank(row)}
        for title, rows in cells.items()
    }
    return {title: sheet for title, sheet in sheets.items() if sheet}


def _read_cells(path: Path, results: bool) -> dict[str, list[list[str]]]:
    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:  # about styles
            if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_FILE_BYTES:
                raise LimitExceeded(f"holds more than the limit of {MAX_FILE_BYTES:,} bytes")
            return _cells_of(openpyxl.load_workbook(file, read_only=True, data_only=results))
    except LimitExceeded:
        raise
    except Exception as error:  # openpyxl passes on whatever zipfile and its XML parser raise
        raise InputError(f"is not an xlsx workbook: {error}") from error


def _cells_of(workbook: Any) -> dict[str, list[list[str]]]:
    cells: dict[str, list[list[str]]] = {}
    room = MAX_CELLS
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # some writers state too few rows
        cells[sheet.title] = []
        for row in sheet.iter_rows():
            if (room := room - max(len(row), 1)) < 0:
                raise LimitExceeded(
                    f"has more than the limit of {MAX_CELLS:,} cells; save it as CSV"
                )
            cells[sheet.title].append(list(map(_text, row)))
    return cells


def _text(cell: Any) -> str:
    if cell.value is None:
        return ""
    text = cell.value if isinstance(cell.value, str) else str(cell.value)
    if cell.data_type == "f":
        return text if text.startswith("=") else "=..."
    # A fourth decimal keeps the number 1.234 from being taken for grouped thousands.
    return text + "0" if cell.data_type == "n" and re.search(r"\.\d{3}$", text) else text
