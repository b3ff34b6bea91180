"""Writing files whole or not at all, and our versioned JSON documents."""

import gzip
import hashlib
import json
import os
import tempfile
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import orjson

from robustsat.errors import InputError, LimitExceeded

PathLike = str | os.PathLike[str]
MAX_FILE_BYTES = 2**30


@contextmanager
def atomic_writer(path: PathLike) -> Iterator[IO[bytes]]:
    """Yield a binary file that replaces `path` only if the block succeeds."""
    final = Path(path).resolve()
    if final.exists() and not final.is_file():  # replacing a device or a pipe would destroy it
        raise InputError(f"cannot write {path}: it is not a regular file")
    draft = final.with_name(f".{final.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        with draft.open("xb") as file:
            if final.exists():
                draft.chmod(final.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(final)
    except OSError as error:
        if error.filename == str(draft):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        draft.unlink(missing_ok=True)


def read_bytes(path: PathLike, limit: int = MAX_FILE_BYTES) -> bytes:
    """A file's contents, gunzipped if its name ends in .gz."""
    opener: Any = gzip.open if str(path).endswith(".gz") else open
    contents = bytearray()
    try:
        with opener(path, "rb") as file:
            while block := file.read(2**20):
                contents += block
                if len(contents) > limit:
                    raise LimitExceeded(f"{path} holds more than the limit of {limit:,} bytes")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file: {error}") from error
    return bytes(contents)


def write_document(path: PathLike, kind: str, version: int, body: dict[str, Any]) -> None:
    """Save `body` as JSON under a format name and version, gzipped if the name ends in .gz."""
    document = {"format": f"robustsat-{kind}", "version": version, **body}
    contents = json.dumps(document, separators=(",", ":"), allow_nan=False).encode()
    with atomic_writer(path) as file:
        file.write(gzip.compress(contents, 3, mtime=0) if str(path).endswith(".gz") else contents)


def check_document(document: Any, kind: str, version: int) -> None:
    """Refuse a parsed document of another format, or of a later version than `version`."""
    found = document.get("format") if isinstance(document, dict) else None
    if found != f"robustsat-{kind}":
        raise InputError(f"expected the format 'robustsat-{kind}', got {found!r:.60}")
    if document.get("version") not in range(1, version + 1):
        raise InputError(
            f"this {kind} file has version {document.get('version')!r:.20}; "
            f"this robustsat reads up to version {version}"
        )


def check_folder(folder: Path, output: Path) -> None:
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}") from error


def to_json(value: Any) -> bytes:
    """Every float64 reads back exactly. NaN and infinities become null."""
    return orjson.dumps(value, lambda array: array.tolist(), orjson.OPT_SERIALIZE_NUMPY)


def sha256_of(path: Path) -> str:
    """As `sha256sum` gives it."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
