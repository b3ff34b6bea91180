"""How a table is to be read."""

from __future__ import annotations

import codecs
from dataclasses import dataclass, replace

from robustsat.errors import InputError

FORMATS = ("csv", "parquet", "xlsx", "libsvm", "npy")
DECIMAL_MARKS = {"point": ".", "comma": ","}
ABSENT = ("zero", "missing")


@dataclass(frozen=True)
class Reading:
    """What the user said about a table. None leaves the choice to the file."""

    label: str | None = None
    ignore: tuple[str, ...] = ()
    format: str | None = None
    header: bool | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    first_index: int | None = None
    absent: str | None = None
    id: str | None = None  # the column that names each row

    def without_label(self) -> Reading:
        """The same, for a question that has no use for true labels."""
        if self.label is None:
            return self
        return replace(self, label=None, ignore=(*self.ignore, self.label))


def known_encoding(name: str) -> str:
    """Its standard name."""
    try:
        "-".encode(name)
    except (LookupError, ValueError) as error:
        raise InputError(f"got {name!r:.60}; expected a text encoding, such as cp1252") from error
    return codecs.lookup(name).name
