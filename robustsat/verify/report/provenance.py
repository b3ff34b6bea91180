"""When a report was made, by what, and from which files."""

from __future__ import annotations

from typing import NamedTuple

_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", "\r": r"\r"})


class File(NamedTuple):
    role: str  # such as "model"
    path: str
    sha256: str  # of the file's bytes

    @property
    def checksum_line(self) -> str:
        """As `sha256sum` prints it, and as `sha256sum --check` reads it."""
        path = self.path.translate(_ESCAPES)
        return "\\" * (path != self.path) + f"{self.sha256}  {path}"


class Provenance(NamedTuple):
    date: str
    versions: dict[str, str]
    files: list[File]
