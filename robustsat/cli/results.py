"""Results for the rows of a table, as JSON and CSV."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from robustsat.arrays import Bools, Ints
from robustsat.cli.outputs import writing
from robustsat.files import to_json

# Each field has a cell for each row: an array of plain values, or a list of points and Nones.
Fields = dict[str, np.ndarray | list[Any]]


def row_fields(rows: Ints, ids: np.ndarray | None) -> Fields:
    """Which rows these are: their positions, and their cells in the column of --id."""
    return {"row": rows} if ids is None else {"row": rows, "id": ids.astype(object)}


def point_field(points: np.ndarray, present: Bools) -> list[Any]:
    """The points at the rows that are `present`, and None at the others."""
    remaining = iter(points.tolist())
    return [next(remaining) if here else None for here in present.tolist()]


def attribute_fields(results: Sequence[Any], names: Iterable[str]) -> Fields:
    """A field for each of these attributes of the results."""
    return {name: np.array([getattr(each, name) for each in results], object) for name in names}


class ResultFiles:
    """Takes rows in order. The files appear when `stack` closes without an error."""

    def __init__(
        self, stack: ExitStack, json_path: Path | None, csv_path: Path | None, about: dict[str, Any]
    ) -> None:
        self._json = stack.enter_context(writing(json_path)) if json_path else None
        self._csv = stack.enter_context(writing(csv_path)) if csv_path else None
        self._features, self._started = about["features"], False
        if self._json:
            self._json.write(to_json(about).removesuffix(b"}") + b',"results":[')

    def add(self, fields: Fields) -> None:
        if self._json:
            columns = (f if isinstance(f, list) else f.tolist() for f in fields.values())
            results = [dict(zip(fields, row, strict=True)) for row in zip(*columns, strict=True)]
            self._json.write(b"," * self._started + to_json(results)[1:-1])
        if self._csv:
            titles, cells = zip(*self._csv_columns(fields), strict=True)
            if not self._started:
                self._csv.write(_csv_lines([map(_inert, titles)]))
            self._csv.write(_csv_lines(zip(*cells, strict=True)))
        self._started = True

    def finish(self, totals: dict[str, Any]) -> None:
        if self._json:
            self._json.write(b"]," + to_json(totals).removeprefix(b"{") + b"\n")

    def _csv_columns(self, fields: Fields) -> Iterator[tuple[str, list[Any]]]:
        """A point's columns have the features' names, after the field's if they would clash."""
        alone = sum(isinstance(field, list) for field in fields.values()) == 1
        plain = alone and fields.keys().isdisjoint(self._features)
        for title, field in fields.items():
            if not isinstance(field, list):
                yield title, list(map(_inert, field)) if field.dtype == object else field.tolist()
                continue
            for p, name in enumerate(self._features):
                cells = [_inert(point[p]) if point else "" for point in field]
                yield name if plain else f"{title}.{name}", cells


def _csv_lines(rows: Iterable[Iterable[Any]]) -> bytes:
    # With lineterminator="\n", Python before 3.11.9 would not quote a cell that holds "\r".
    lines: list[str] = []
    csv.writer(SimpleNamespace(write=lines.append)).writerows(rows)
    return "".join(line.removesuffix("\r\n") + "\n" for line in lines).encode()


def _inert(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(cell, str):
        return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@")) else cell
    return None if cell != cell else cell
