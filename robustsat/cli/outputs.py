"""Where results may be written."""

from __future__ import annotations

import gzip
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast

from robustsat.cli.terminal import note, unless_closed
from robustsat.errors import InputError
from robustsat.files import atomic_writer, check_folder, to_json

if TYPE_CHECKING:
    from robustsat.proofs import Proof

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


@contextmanager
def writing(path: Path) -> Iterator[IO[bytes]]:
    """A file that appears whole, and only if the block succeeds. So does standard output."""
    if path == STANDARD_OUTPUT:
        with tempfile.TemporaryFile() as draft:
            yield draft
            draft.seek(0)
            with unless_closed(sys.stdout):
                shutil.copyfileobj(draft, sys.stdout.buffer)
                sys.stdout.buffer.flush()
    elif path.suffix == ".gz":
        with atomic_writer(path) as file, gzip.open(file, "wb", compresslevel=3) as packed:
            yield cast(IO[bytes], packed)
    else:
        with atomic_writer(path) as file:
            yield file


def write_json(path: Path, data: Any) -> None:
    with writing(path) as file:
        file.write(to_json(data) + b"\n")


def save_proof(path: Path, proof: Proof | None, only: str) -> None:
    """`only` says which answers have a proof."""
    if proof:
        proof.save(path)
    else:
        note(f"robustsat: only {only} has a proof, so {path} was not written")
