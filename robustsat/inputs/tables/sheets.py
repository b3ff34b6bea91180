"""Excel workbooks."""

from __future__ import annotations

import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import IO, Any

from robustsat.errors import InputError, LimitExceeded, abbreviate
from robustsat.files import MAX_FILE_BYTES
from robustsat.inputs.names import Names
from robustsat.inputs.reading import Reading
from robustsat.inputs.tables.source import Column, Expected, Source, as_texts, rows_per_block
from robustsat.inputs.tables.text import HEAD_ROWS, Record, from_records, is_blank

MAX_CELLS = 20_000_000
Sheet = dict[int, list[str]]  # the rows that are not blank, by their number in the sheet


def open_workbook(path: Path, expected: Expected, reading: Reading) -> Source:
    sheet = _choose(_read_sheets(path), expected, reading.sheet)
    used = sorted({p for row in sheet.values() for p, text in enumerate(row) if text.strip()})

    def records() -> Iterator[Record]:
        return ((n, [row[p] if p < len(row) else "" for p in used]) for n, row in sheet.items())

    def blocks(above: int, width: int, positions: list[int]) -> Iterator[Sequence[Column]]:
        rows = (cells for number, cells in records() if number > above)
        while block := list(islice(rows, rows_per_block(len(positions)))):
            yield [as_texts([cells[position] for cells in block]) for position in positions]

    return from_records(records, blocks, "row {number} of the sheet", expected, reading)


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
    sheets: dict[str, Sheet] = defaultdict(dict)
    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:  # about styles
            if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_FILE_BYTES:
                raise LimitExceeded(f"holds more than the limit of {MAX_FILE_BYTES:,} bytes")
            for title, number, row in _rows(file, results=False):
                sheets[title][number] = row
            if any(t.startswith("=") for s in sheets.values() for row in s.values() for t in row):
                for title, number, results in _rows(file, results=True):
                    pairs = zip(results, sheets[title][number], strict=True)
                    sheets[title][number] = [result or text for result, text in pairs]
    except LimitExceeded:
        raise
    except Exception as error:  # openpyxl passes on whatever zipfile and its XML parser raise
        raise InputError(f"is not an xlsx workbook: {error}") from error
    filled = {t: {n: row for n, row in s.items() if not is_blank(row)} for t, s in sheets.items()}
    return {title: sheet for title, sheet in filled.items() if sheet}


def _rows(file: IO[bytes], results: bool) -> Iterator[tuple[str, int, list[str]]]:
    """Each row, after its sheet's title and its number."""
    import openpyxl

    room = MAX_CELLS
    for sheet in openpyxl.load_workbook(file, read_only=True, data_only=results).worksheets:
        sheet.reset_dimensions()  # some writers state too few rows
        for number, row in enumerate(sheet.iter_rows(), 1):
            if (room := room - max(len(row), 1)) < 0:
                raise LimitExceeded(f"passes the limit of {MAX_CELLS:,} cells; save it as CSV")
            yield sheet.title, number, list(map(_text, row))


def _text(cell: Any) -> str:
    if cell.value is None:
        return ""
    text = cell.value if isinstance(cell.value, str) else str(cell.value)
    if cell.data_type == "f":
        return text if text.startswith("=") else "=..."
    # A fourth decimal keeps the number 1.234 from being taken for grouped thousands.
    return text + "0" if cell.data_type == "n" and re.search(r"\.\d{3}$", text) else text
