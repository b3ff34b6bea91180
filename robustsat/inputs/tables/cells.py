"""Turning a file's columns into numbers, labels and categories."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from robustsat.arrays import Floats
from robustsat.inputs.values import NUMBER, is_missing, is_number, number_reader
from robustsat.spec.categories import Categories
from robustsat.spec.columns import BadCell


def texts_of(column: np.ndarray) -> list[str]:
    """The cells of a column of text that are not empty. Other columns have none."""
    cells = list(filter(None, column.tolist())) if column.dtype.kind in "OU" else []
    return cells if cells and isinstance(cells[0], str) else []


def find_decimal(numeric: list[np.ndarray], usual: str | None) -> str | None:
    """The decimal mark, from the cells that only one mark can explain. None if it is still open."""
    cells = [cell for column in numeric for cell in texts_of(column)]
    if usual and "," not in "".join(cells):
        return usual
    point, comma = (re.compile(rf"\s*{NUMBER[mark]}\s*").fullmatch for mark in ".,")
    votes = [bool(point(c)) - bool(comma(c)) for c in cells if "." in c or "," in c]
    return ("." if sum(votes) >= 0 else ",") if any(votes) else None


def find_categories(
    blocks: Iterable[Sequence[np.ndarray]], width: int, chosen: Collection[Any]
) -> dict[int, Categories]:
    """The values of the `chosen` columns, and of those that hold text and never a number."""
    seen: dict[int, set[str]] = {position: set() for position in range(width)}
    for block in blocks:
        for position in list(seen):
            cells = {str(cell).strip() for cell in set(block[position].tolist()) - {None}}
            if position in chosen or not any(is_number(c) and not is_missing(c) for c in cells):
                seen[position] |= cells
            else:
                del seen[position]
    return {
        position: Categories(_category_values(cells), allows_unseen=True)
        for position, cells in seen.items()
        if position in chosen or not all(map(is_missing, cells))
    }


def _category_values(cells: set[str]) -> tuple[Any, ...]:
    """Whole numbers if all are, and otherwise text, among which "none" is a value."""
    present = [cell for cell in cells if not is_missing(cell)]
    if all(re.fullmatch(r"(0|-?[1-9][0-9]{0,14})(\.0)?", cell) for cell in present):
        return tuple(sorted({int(float(cell)) for cell in present}))
    return tuple(sorted(present + [cell for cell in cells if cell.lower() == "none"]))


def read_numbers(column: np.ndarray, name: str, decimal: str | None) -> Floats:
    cells = texts_of(column)
    text = "".join(cells)
    with suppress(TypeError, ValueError):
        if not cells and column.dtype.kind in "biufO":
            return column.astype(float)
        # Where thousands are not grouped, `float` reads what `read_number` does, many times sooner.
        if cells and text.isascii() and not any(m in text for m in "_.," if m != decimal):
            if len(cells) < len(column) or "," in text:
                cells = [(cell or "nan").replace(",", ".") for cell in column.tolist()]
            return np.fromiter(map(float, cells), float)
    return read_cells(column, name, number_reader(decimal), float)


def read_texts(column: np.ndarray) -> np.ndarray:
    """Cells as a report shows them: a whole number has no decimals, and a gap has a name."""

    def text(cell: Any) -> str:
        if isinstance(cell, float):
            return "" if cell != cell else str(cell).removesuffix(".0")
        return "" if cell is None else str(cell).strip()

    return np.array([text(cell) or "(blank)" for cell in column.tolist()], object)


def read_cells(column: np.ndarray, name: str, read: Callable[[str], Any], dtype: Any) -> Any:
    """Read each distinct cell once. `read` raises ValueError with what it expected."""
    cells = column.tolist()
    values = dict.fromkeys(cells)
    for cell in values:
        text = "" if cell is None else str(cell)
        try:
            values[cell] = read(text)
        except ValueError as expected:
            problem = f"got {text!r:.60}; expected {expected}"
            raise BadCell(cells.index(cell), name, problem) from expected
    return np.fromiter(map(values.get, cells), dtype, len(cells))
