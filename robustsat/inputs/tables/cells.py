"""Turning a file's columns into numbers, labels and categories."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from robustsat.arrays import Floats, Ints
from robustsat.inputs.tables.source import Column
from robustsat.inputs.values import NUMBER, is_missing, is_number, number_reader
from robustsat.spec.categories import Categories
from robustsat.spec.columns import BadCell

if TYPE_CHECKING:
    from robustsat.inputs.tables.texts import Texts

# Numbers with no grouped thousands, by decimal mark. Arrow reads them as `read_number` does.
_PLAIN = {
    mark: f"[+-]?(?:{digits})(?:[eE][+-]?[0-9]+)?"
    for mark, digits in [
        (".", r"[0-9]+\.?[0-9]*|\.[0-9]+"), (",", "[0-9]+,?[0-9]*|,[0-9]+"), (None, "[0-9]+")
    ]
}  # fmt: skip


def find_decimal(numeric: Sequence[Column], usual: str | None) -> str | None:
    """The decimal mark, from the cells that only one mark can explain. None if it is still open."""
    cells = _all_text(numeric)
    if cells is None or (usual and not cells.holds(",")):
        return usual
    points, commas = (cells.count(NUMBER[mark], NUMBER[other]) for mark, other in (".,", ",."))
    return ("." if points >= commas else ",") if points or commas else None


def _all_text(columns: Sequence[Column]) -> Texts | None:
    """End to end, so that a wide table takes no more calls than a narrow one."""
    texts = [column for column in columns if not isinstance(column, np.ndarray)]
    return texts[0].joined(texts) if texts else None


def find_categories(
    blocks: Iterable[Sequence[Column]], width: int, chosen: Collection[Any]
) -> dict[int, Categories]:
    """The values of the `chosen` columns, and of those that hold text and never a number."""
    seen: dict[int, set[str]] = {position: set() for position in range(width)}
    for block in blocks:
        for position in list(seen):
            cells = {str(cell).strip() for cell in set(_distinct(block[position])[0]) - {None}}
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


def read_numbers(
    columns: Sequence[Column], names: Sequence[str], decimal: str | None
) -> list[Floats]:
    """Plain numbers are read in bulk, which leaves a NaN for each cell that needs a closer look."""
    cells, read, start = _all_text(columns), number_reader(decimal), 0
    plain = np.empty(0) if cells is None else cells.numbers(_PLAIN[decimal], decimal)
    found = []
    for column, name in zip(columns, names, strict=True):
        if isinstance(column, np.ndarray):
            found.append(_as_floats(column, name, read))
            continue
        values, start = plain[start : start + len(column)], start + len(column)
        if len(rows := np.isnan(values).nonzero()[0]):
            try:
                values[rows] = read_cells(column[rows], name, read, float)
            except BadCell as cell:
                raise BadCell(rows.item(cell.row), name, cell.problem) from cell
        found.append(values)
    return found


def _as_floats(column: np.ndarray, name: str, read: Callable[[str], float]) -> Floats:
    if column.dtype.kind in "biufO":
        with suppress(TypeError, ValueError):
            return column.astype(float)
    return read_cells(column, name, read, float)


def read_texts(column: Column) -> np.ndarray:
    """Cells as a report shows them: a whole number has no decimals, and a gap has a name."""

    def text(cell: Any) -> str:
        if isinstance(cell, float):
            return "" if cell != cell else str(cell).removesuffix(".0")
        return "" if cell is None else str(cell).strip()

    cells, codes = _distinct(column)
    return np.array([text(cell) or "(blank)" for cell in cells], object)[codes]


def read_cells(
    column: Column, name: str, read: Callable[[str], Any], dtype: Any, null: Any = None
) -> np.ndarray:
    """Read each distinct cell once. `read` raises ValueError with what it expected.

    A null is read as an empty cell, unless `null` says what it stands for.
    """
    (cells, codes), values = _distinct(column), []
    for code, cell in enumerate(cells):
        text = "" if cell is None else str(cell)
        try:
            values.append(null if cell is None and null is not None else read(text))
        except ValueError as expected:
            problem = f"got {text!r:.60}; expected {expected}"
            raise BadCell(int((codes == code).argmax()), name, problem) from expected
    return np.fromiter(values, dtype, len(values))[codes]


def _distinct(column: Column) -> tuple[list[Any], Ints]:
    """The values as they turn up, and each cell's position among them. A NaN is a null."""
    if not isinstance(column, np.ndarray):
        return column.distinct()
    if column.dtype.kind == "f":
        column = np.where(np.isnan(column), np.array(None), column)
    cells = column.tolist()
    codes = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    return list(codes), np.fromiter(map(codes.get, cells), np.intp, len(cells))
