"""Results for the rows of a table, as JSON and CSV."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustsat.arrays import Bools, Ints
from robustsat.cli.outputs import Draft, to_json, writing


class Words(NamedTuple):
    """A field whose cells are `words[code]`."""

    words: tuple[str, ...]
    codes: Ints


class Points(NamedTuple):
    """A field with one point for each row that is `present`."""

    points: np.ndarray
    present: Bools


Fields = dict[str, np.ndarray | Words | Points]  # each has a cell for each row


class _Format(Protocol):
    def lines(self, fields: Fields) -> memoryview: ...

    def frame(self, summary: dict[str, Any]) -> tuple[str, str]:
        """What goes before and after all the lines."""


class Results:
    """Takes rows in order, and writes each file whole once the summary is known."""

    def __init__(self, json_path: Path | None, csv_path: Path | None, names: list[str]) -> None:
        formats: list[tuple[Path | None, _Format]] = [(json_path, _Json()), (csv_path, _Csv(names))]
        self._drafts = [(path, form, Draft(path)) for path, form in formats if path]

    def add(self, fields: Fields) -> None:
        for _, form, draft in self._drafts:
            draft.write(form.lines(fields))

    def finish(self, summary: dict[str, Any]) -> None:
        for path, form, draft in self._drafts:
            before, after = form.frame(summary)
            with writing(path) as file:
                file.write(before.encode())
                draft.move_to(file)
                file.write(after.encode())

    def close(self) -> None:
        for _, _, draft in self._drafts:
            draft.close()


class _Json:
    def __init__(self) -> None:
        self._started = False

    def lines(self, fields: Fields) -> memoryview:
        first, *others = (f'"{name}":' for name in fields)
        before = [",\n{" + first, *(f",{key}" for key in others)]
        lines = _woven(before, list(map(self._cells, fields.values())), "}", absent="null")
        started, self._started = self._started, True
        return lines if started else lines[1:]

    def frame(self, summary: dict[str, Any]) -> tuple[str, str]:
        return to_json(summary).decode()[:-1] + ',"results":[', "\n]}\n"

    @staticmethod
    def _cells(field: Any) -> pa.Array | Words:
        if isinstance(field, Words):
            return field._replace(words=tuple(to_json(word).decode() for word in field.words))
        if not isinstance(field, Points):
            return _numbers(field, to_json)
        if field.points.dtype == object:
            return _spread(_texts(list(map(to_json, field.points))), field.present)
        return _spread(_lists(to_json(field.points), margin=0), field.present, step=2)


class _Csv:
    def __init__(self, names: list[str]) -> None:
        self._names, self._header = names, ""

    def lines(self, fields: Fields) -> memoryview:
        self._header = self._header or _csv_line(self._titles(fields)) + "\n"
        before = ["", *"," * (len(fields) - 1)]
        absent = "," * (len(self._names) - 1)
        return _woven(before, list(map(self._cells, fields.values())), "\n", absent)

    def frame(self, summary: dict[str, Any]) -> tuple[str, str]:
        return self._header, ""

    def _titles(self, fields: Fields) -> Iterator[str]:
        """A point's columns have the features' names, after the field's if they would clash."""
        alone = sum(isinstance(field, Points) for field in fields.values()) == 1
        plain = alone and not fields.keys() & set(self._names)
        for title, field in fields.items():
            if isinstance(field, Points):
                yield from (name if plain else f"{title}.{name}" for name in self._names)
            else:
                yield title

    def _cells(self, field: Any) -> pa.Array | Words:
        if isinstance(field, Words):
            return field
        if not isinstance(field, Points):
            return _numbers(field, lambda number: repr(number).encode())
        if field.points.dtype == object:
            lines = [_csv_line(point).encode() for point in field.points.tolist()]
            return _spread(_texts(lines), field.present)
        text = to_json(field.points).replace(b"null", b"")
        return _spread(_lists(text, margin=1), field.present, step=2)


def _csv_line(cells: Iterable[Any]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(_inert, cells))
    return line.getvalue().removesuffix("\r\n")


def _inert(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(cell, str):
        return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@")) else cell
    return None if cell != cell else cell


def _woven(before: list[str], columns: list[pa.Array | Words], end: str, absent: str) -> memoryview:
    """Each row's cells, with `before` ahead of each and then `end`. No Python runs per row."""
    pieces, texts = [], [*before, end]
    for position, column in enumerate(columns):
        ahead, behind = texts[position : position + 2]
        if isinstance(column, Words):  # they take in the text on both sides: each piece costs time
            words = _texts([(ahead + word + behind).encode() for word in column.words])
            pieces.append(words.take(_integers(column.codes)))
            texts[position + 1] = ""
        else:
            pieces += [_text(ahead), column] if ahead else [column]
    lines = pc.binary_join_element_wise(
        *pieces, _text(texts[-1]), _text(""), null_handling="replace", null_replacement=absent
    )
    _, offsets, contents = lines.buffers()
    return memoryview(contents)[: np.frombuffer(offsets, np.int64)[len(lines)]]


def _text(text: str) -> pa.Scalar:
    return _texts([text.encode()])[0]


def _texts(cells: list[bytes]) -> pa.Array:
    return _cut(b"".join(cells), np.cumsum([0, *map(len, cells)]))


def _cut(text: bytes, offsets: Ints) -> pa.Array:
    # `pa.array` imports pandas, which takes longer than a small audit.
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def _numbers(numbers: np.ndarray, spell: Callable[[Any], bytes]) -> pa.Array:
    if numbers.dtype.kind == "i":
        return _integers(numbers).cast(pa.large_string()).view(pa.large_binary())
    return _texts(list(map(spell, numbers.tolist())))


def _lists(text: bytes, margin: int) -> pa.Array:
    """Cut up a JSON list of lists of numbers. Every other cell is an item, less its `margin`s."""
    ends = np.flatnonzero(np.frombuffer(text, np.uint8)[:-1] == ord("]")) + 1
    starts = np.append(0, ends)[:-1] + 1  # after a bracket or a comma
    return _cut(text, np.append(np.column_stack([starts + margin, ends - margin]), len(text)))


def _integers(numbers: Ints, present: Bools | None = None) -> pa.Array:
    bits = None if present is None else pa.py_buffer(np.packbits(present, bitorder="little"))
    buffers = [bits, pa.py_buffer(np.ascontiguousarray(numbers, np.int64))]
    return pa.Array.from_buffers(pa.int64(), len(numbers), buffers)


def _spread(cells: pa.Array, present: Bools, step: int = 1) -> pa.Array:
    """Every `step`th cell, over the rows that are `present`. The others are null."""
    return cells.take(_integers(step * (np.cumsum(present) - 1), present))
