"""Results for the rows of a table, as JSON and CSV."""

from __future__ import annotations

import csv
import io
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustsat.arrays import Bools, Ints
from robustsat.cli.outputs import STANDARD_OUTPUT, to_json, writing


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
        self._stack = ExitStack()
        self._drafts = [(path, form, self._draft(path)) for path, form in formats if path]

    def add(self, fields: Fields) -> None:
        for _, form, draft in self._drafts:
            draft.write(form.lines(fields))

    def finish(self, summary: dict[str, Any]) -> None:
        for path, form, draft in self._drafts:
            before, after = form.frame(summary)
            draft.seek(0)
            with writing(path) as file:
                file.write(before.encode())
                shutil.copyfileobj(draft, file, 2**20)
                file.write(after.encode())

    def close(self) -> None:
        self._stack.close()

    def _draft(self, path: Path) -> IO[bytes]:
        # Beside the output, because the usual temporary folder may be in memory.
        folder = None if path == STANDARD_OUTPUT else path.resolve().parent
        return self._stack.enter_context(tempfile.TemporaryFile(dir=folder))


class _Json:
    def __init__(self) -> None:
        self._started = False

    def lines(self, fields: Fields) -> memoryview:
        first, *others = (f'"{name}":' for name in fields)
        before = [",\n{" + first, *(f",{key}" for key in others)]
        lines = _woven(before, list(map(self._cells, fields.values())), "}")
        started, self._started = self._started, True
        return lines if started else lines[1:]

    def frame(self, summary: dict[str, Any]) -> tuple[str, str]:
        return to_json(summary).decode()[:-1] + ',"results":[', "\n]}\n"

    @staticmethod
    def _cells(field: Any) -> pa.Array:
        if isinstance(field, Words):
            return _looked_up(_texts(list(map(to_json, field.words))), field.codes)
        if not isinstance(field, Points):
            return _numbers(field, to_json)
        if field.points.dtype == object:
            cells = _texts(list(map(to_json, field.points)))
        else:
            cells = _lists(to_json(field.points), margin=0)
        return _spread(cells, field.present, b"null")


class _Csv:
    def __init__(self, names: list[str]) -> None:
        self._names, self._header = names, ""

    def lines(self, fields: Fields) -> memoryview:
        self._header = self._header or _csv_line(self._titles(fields)) + "\n"
        before = ["", *"," * (len(fields) - 1)]
        return _woven(before, list(map(self._cells, fields.values())), "\n")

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

    def _cells(self, field: Any) -> pa.Array:
        if isinstance(field, Words):
            return _looked_up(_texts(list(map(str.encode, field.words))), field.codes)
        if not isinstance(field, Points):
            return _numbers(field, lambda number: repr(number).encode())
        if field.points.dtype == object:
            cells = _texts([_csv_line(point).encode() for point in field.points.tolist()])
        else:
            cells = _lists(to_json(field.points).replace(b"null", b""), margin=1)
        return _spread(cells, field.present, b"," * (len(self._names) - 1))


def _csv_line(cells: Iterable[Any]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(_inert, cells))
    return line.getvalue().removesuffix("\r\n")


def _inert(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(cell, str):
        return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@")) else cell
    return None if cell != cell else cell


def _woven(before: list[str], columns: list[pa.Array], end: str) -> memoryview:
    """Each row's cells, with `before` ahead of each and then `end`. No Python runs per row."""
    *texts, last, nothing = _texts([text.encode() for text in (*before, end, "")])
    pieces = [piece for pair in zip(texts, columns, strict=True) for piece in pair]
    lines = pc.binary_join_element_wise(*pieces, last, nothing)
    _, offsets, contents = lines.buffers()
    return memoryview(contents)[: np.frombuffer(offsets, np.int64)[len(lines)]]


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
    """The items of a JSON list of lists of numbers, less `margin` bytes at both ends of each."""
    ends = np.flatnonzero(np.frombuffer(text, np.uint8)[:-1] == ord("]")) + 1
    starts = np.append(0, ends)[:-1] + 1  # after a bracket or a comma
    offsets = np.append(0, np.column_stack([starts + margin, ends - margin]))
    return _looked_up(_cut(text, offsets), np.arange(1, 2 * len(ends), 2))


def _integers(numbers: Ints) -> pa.Array:
    buffers = [None, pa.py_buffer(np.ascontiguousarray(numbers, np.int64))]
    return pa.Array.from_buffers(pa.int64(), len(numbers), buffers)


def _looked_up(cells: pa.Array, codes: Ints) -> pa.Array:
    return cells.take(_integers(codes))


def _spread(cells: pa.Array, present: Bools, absent: bytes) -> pa.Array:
    codes = np.where(present, np.cumsum(present), 0)
    return _looked_up(pa.concat_arrays([_texts([absent]), cells]), codes)
