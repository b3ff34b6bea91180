"""Where results may be written."""

from __future__ import annotations

import gzip
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, cast

import orjson

from robustsat.errors import InputError
from robustsat.files import atomic_writer

STANDARD_OUTPUT = Path("-")
LEAST_PIECE_BYTES = 2**23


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


class Draft:
    """Bytes that wait on disk until what goes before them is known.

    They are kept in nameless files that are freed one by one as they are copied out, so the disk
    and its cache never hold much of them twice. The pieces grow, so that few files are open.
    """

    def __init__(self, output: Path) -> None:
        # Beside the output, because the usual temporary folder may be in memory.
        self._folder = None if output == STANDARD_OUTPUT else output.resolve().parent
        self._pieces: list[IO[bytes]] = []
        self._size = 0

    def write(self, data: memoryview) -> None:
        if not self._pieces or self._pieces[-1].tell() > max(LEAST_PIECE_BYTES, self._size / 6):
            self._pieces.append(tempfile.TemporaryFile(dir=self._folder))  # noqa: SIM115
        self._size += self._pieces[-1].write(data)

    def move_to(self, file: IO[bytes]) -> None:
        for piece in self._pieces:
            with piece:
                piece.seek(0)
                shutil.copyfileobj(piece, file, 2**18)

    def close(self) -> None:
        with ExitStack() as closing:  # each is closed even if one cannot be flushed
            for piece in self._pieces:
                closing.push(piece)


def to_json(value: Any) -> bytes:
    """Every float64 reads back exactly. NaN and infinities become null."""
    return orjson.dumps(value, lambda array: array.tolist(), orjson.OPT_SERIALIZE_NUMPY)
