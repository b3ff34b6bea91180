"""Where results may be written, and their JSON and CSV forms."""

from __future__ import annotations

import csv
import io
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol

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
    def lines(self, fields: Fields) -> bytes: ...

    def frame(self, summary: dict[str, Any]) -> tuple[bytes, bytes]:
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
                file.write(before)
                shutil.copyfileobj(draft, file, 2**20)
                file.write(after)

    def close(self) -> None:
        self._stack.close()

    def _draft(self, path: Path) -> IO[bytes]:
        # Beside the output, because the usual temporary folder may be in memory.
        folder = None if path == STANDARD_OUTPUT else path.resolve().parent
        return self._stack.enter_context(tempfile.TemporaryFile(dir=folder))


class _Json:
    def __init__(self) -> None:
        self._before_line = b"\n"

    def lines(self, fields: Fields) -> bytes:
        slots = (b'"%b": %%b' % name.encode() for name in fields)
        template = b"{" + b", ".join(slots) + b"}"
        cells = map(self._cells, fields.values())
        lines = self._before_line + b",\n".join(map(template.__mod__, zip(*cells, strict=True)))
        self._before_line = b",\n"
        return lines

    def frame(self, summary: dict[str, Any]) -> tuple[bytes, bytes]:
        return to_json(summary)[:-1] + b',"results":[', b"\n]}\n"

    @staticmethod
    def _cells(field: Any) -> list[bytes]:
        if isinstance(field, Words):
            return _looked_up([to_json(word) for word in field.words], field.codes)
        if not isinstance(field, Points):
            return to_json(field)[1:-1].split(b",")
        if field.points.dtype == object:
            return _spread([to_json(point) for point in field.points], field.present, b"null")
        cells = to_json(field.points)[1:-1].replace(b"],", b"]\n").splitlines()
        return _spread(cells, field.present, b"null")


class _Csv:
    def __init__(self, names: list[str]) -> None:
        self._names, self._header = names, b""

    def lines(self, fields: Fields) -> bytes:
        self._header = self._header or _csv_line(self._titles(fields)) + b"\n"
        cells = map(self._cells, fields.values())
        return b"\n".join(map(b",".join, zip(*cells, strict=True))) + b"\n"

    def frame(self, summary: dict[str, Any]) -> tuple[bytes, bytes]:
        return self._header, b""

    def _titles(self, fields: Fields) -> Iterator[str]:
        alone = sum(isinstance(field, Points) for field in fields.values()) == 1
        plain = alone and not fields.keys() & set(self._names)
        for title, field in fields.items():
            if isinstance(field, Points):
                yield from (name if plain else f"{title}.{name}" for name in self._names)
            else:
                yield title

    def _cells(self, field: Any) -> list[bytes]:
        if isinstance(field, Words):
            return _looked_up([word.encode() for word in field.words], field.codes)
        if not isinstance(field, Points):
            return list(map(b"%a".__mod__, field.tolist()))
        if field.points.dtype == object:
            cells = [_csv_line(point) for point in field.points.tolist()]
        else:
            text = to_json(field.points)[2:-2].replace(b"null", b"")
            cells = text.split(b"],[") if len(field.points) else []
        return _spread(cells, field.present, b"," * (len(self._names) - 1))


def _csv_line(cells: Iterable[Any]) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(map(_inert, cells))
    return line.getvalue().removesuffix("\r\n").encode()


def _inert(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(cell, str):
        return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@")) else cell
    return None if cell != cell else cell


def _looked_up(cells: list[bytes], codes: Ints) -> list[bytes]:
    return np.array(cells, dtype=object)[codes].tolist()


def _spread(cells: list[bytes], present: Bools, absent: bytes) -> list[bytes]:
    return _looked_up([absent, *cells], np.where(present, np.cumsum(present), 0))
