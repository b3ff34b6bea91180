"""What every file format is read into."""

from __future__ import annotations

import gzip
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from robustsat.inputs.names import fold
from robustsat.inputs.values import is_number
from robustsat.spec.dtypes import RowType

if TYPE_CHECKING:
    from robustsat.inputs.tables.texts import Texts

BLOCK_CELLS = 2**20
Column: TypeAlias = "np.ndarray | Texts"  # text is never in an array


class Expected(NamedTuple):
    """What the model leads us to look for."""

    names: frozenset[str]  # folded; a header holds some of them
    categories: frozenset[str]  # folded
    features: int | None
    absent_is_ambiguous: bool

    def names_among(self, cells: list[str]) -> int:
        return len(self.names.intersection(map(fold, cells)))

    def is_value(self, cell: str) -> bool:
        return bool(cell.strip()) and (is_number(cell) or fold(cell) in self.categories)


class Source(NamedTuple):
    """An opened table. `blocks(positions)` yields those columns, some rows at a time."""

    names: list[str] | None  # a column whose name is blank is not data
    width: int
    blocks: Callable[[list[int]], Iterator[Sequence[Column]]]
    place: Callable[[int], str] = "row {} (counted from 0)".format
    usual_decimal: str | None = "."  # the mark to assume when no number settles it
    label: int | None = None  # where the format itself keeps the label
    dtype: RowType | None = None  # where the format states it


def as_texts(cells: Sequence[str]) -> Texts:
    from robustsat.inputs.tables.texts import Texts  # pyarrow takes a while to load

    return Texts.of(cells)


def open_file(path: Path, mode: str, **options: Any) -> IO[Any]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, mode, **options)


def rows_per_block(width: int) -> int:
    return max(BLOCK_CELLS // max(width, 1), 1)
