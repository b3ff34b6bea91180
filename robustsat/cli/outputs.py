"""Where results may be written, and their JSON and CSV forms."""

from __future__ import annotations

import csv
import gzip
import io
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol, cast

import numpy as np
import orjson

from robustsat.arrays import Bools, Ints
from robustsat.errors import InputError
from robustsat.files import atomic_writer

STANDARD_OUTPUT = Path("-")


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work is done, what could not be written or would destroy something."""
    sources, seen = [path for path in inputs if path], set()
    for path in filter(None, outputs):
        if path.resolve() in seen:
            raise InputError(f"got {path} for two outputs; expected a file for each")
        seen.add(path.resolve())
        if path == STANDARD_OUTPUT:
            continue
        if path.exists() and not path.is_file():
            raise InputError(f"cannot write {path}: it is not a regular file")
        if path.exists() and any(map(path.samefile, sources)):
            raise InputError(f"cannot write {path}: it is also an input")
        check_folder(path.resolve().parent, path)


def check_folder(folder: Path, output: Path) -> None:
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}") from error


@contextmanager
def writing(path: Path) -> Iterator[IO[bytes]]:
    if path == STANDARD_OUTPUT:
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif path.suffix == ".gz":
        with atomic_writer(path) as file, gzip.open(file, "wb", compresslevel=3) as packed:
            yield cast(IO[bytes], packed)
    else:
        with atomic_writer(path) as file:
            yield file


def to_json(value: Any) -> bytes:
    """Every float64 reads back exactly. NaN and infinities become null."""
    return orjson.dumps(value, lambda array: array.tolist(), orjson.OPT_SERIALIZE_NUMPY)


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
    def lines(self, fields: Fields) -> str: ...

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
            draft.write(form.lines(fields).encode())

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

    def lines(self, fields: Fields) -> str:
        first, *others = (f'"{name}":' for name in fields)
        before = [",\n{" + first, *(f",{key}" for key in others)]
        lines = _woven(before, list(map(self._cells, fields.values())), "}")
        started, self._started = self._started, True
        return lines if started else lines.removeprefix(",")

    def frame(self, summary: dict[str, Any]) -> tuple[str, str]:
        return to_json(summary).decode()[:-1] + ',"results":[', "\n]}\n"

    @staticmethod
    def _cells(field: Any) -> list[str]:
        if isinstance(field, Words):
            return _looked_up([f'"{word}"' for word in field.words], field.codes)
        if not isinstance(field, Points):
            return to_json(field).decode()[1:-1].split(",")
        if field.points.dtype == object:
            cells = [to_json(point).decode() for point in field.points]
        else:
            cells = to_json(field.points).decode()[1:-1].replace("],", "]\n").splitlines()
        return _spread(cells, field.present, "null")


class _Csv:
    def __init__(self, names: list[str]) -> None:
        self._names, self._header = names, ""

    def lines(self, fields: Fields) -> str:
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

    def _cells(self, field: Any) -> list[str]:
        if isinstance(field, Words):
            return _looked_up(list(field.words), field.codes)
        if not isinstance(field, Points):
            return list(map(repr, field.tolist()))
        if field.points.dtype == object:
            cells = [_csv_line(point) for point in field.points.tolist()]
        else:
            cells = to_json(field.points).decode()[2:-2].replace("null", "").split("],[")
        return _spread(cells, field.present, "," * (len(self._names) - 1))


def _csv_line(cells: Iterable[Any]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(_inert, cells))
    return line.getvalue().removesuffix("\r\n")


def _inert(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(cell, str):
        return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@")) else cell
    return None if cell != cell else cell


def _woven(before: list[str], columns: list[list[str]], end: str) -> str:
    """Each row's cells, with `before` ahead of each and then `end`. No Python runs per row."""
    line = [*(piece for text in before for piece in (text, "")), end]
    pieces = line * len(columns[0])
    for position, cells in enumerate(columns):
        pieces[2 * position + 1 :: len(line)] = cells
    return "".join(pieces)


def _looked_up(cells: list[str], codes: Ints) -> list[str]:
    return np.array(cells, dtype=object)[codes].tolist()


def _spread(cells: list[str], present: Bools, absent: str) -> list[str]:
    return _looked_up([absent, *cells], np.where(present, np.cumsum(present), 0))
