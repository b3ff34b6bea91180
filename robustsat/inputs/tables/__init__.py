"""Tables as people save them, matched to a model's columns and read some rows at a time."""

from __future__ import annotations

import csv
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from robustsat.errors import InputError
from robustsat.inputs.models import Models
from robustsat.inputs.reading import Reading
from robustsat.inputs.tables import arrays, sheets, text
from robustsat.inputs.tables.cells import (
    find_categories,
    find_decimal,
    read_cells,
    read_numbers,
    read_texts,
)
from robustsat.inputs.tables.layout import Shape, expect, find_column, lay_out
from robustsat.inputs.tables.source import Column, as_texts
from robustsat.inputs.threat_file import StatedThreat, matcher
from robustsat.inputs.values import are_booleans, category_reader, class_reader
from robustsat.query import shared_columns
from robustsat.spec.columns import BadCell
from robustsat.spec.dtypes import OBJECT, RowType, by_column, frame_type

KEPT_CELLS = 2**23
_OPENERS = {
    **dict.fromkeys(["parquet", "pq"], arrays.open_parquet),
    **dict.fromkeys(["libsvm", "svm", "svmlight"], arrays.open_libsvm),
    **dict.fromkeys(["xlsx", "xlsm"], sheets.open_workbook),
    "npy": arrays.open_npy,
}


class Chunk(NamedTuple):
    start: int  # the position of its first row among the table's rows of data
    X: np.ndarray  # in the model's column order; float64 unless there are categories
    y: np.ndarray | None
    noted: dict[int, np.ndarray]  # the text of the columns that `note` was given, by position


class TableFile:
    """A file's features and labels. With no model, as in training, the labels stay text."""

    def __init__(self, path: Path, model: Shape | None, reading: Reading) -> None:
        if not path.is_file():
            raise InputError(f"{path} is not a regular file; a table is read more than once")
        self.path, self.reading, self._model = path, reading, model
        kind = reading.format or Path(path.name.lower().removesuffix(".gz")).suffix[1:]
        with self._naming_the_file():
            if kind in ("xls", "ods", "npz", "json", "zip"):
                raise InputError("expected CSV, TSV, Parquet, xlsx, LIBSVM or .npy")
            self._source = _OPENERS.get(kind, text.open_text)(path, expect(model, reading), reading)
            self._features, self._label, self.names, self.label_name = lay_out(
                self._source, model, reading
            )
        self.by_name = model is not None and model.columns.names is not None
        self.named = self._source.names is not None
        self.labelled = self._label is not None
        self.categories = model.columns.categories if model is not None else {}
        self._noted: list[int] = []
        self._kept: list[Chunk] | None = None
        self.id_column = None if reading.id is None else self.note(reading.id, "--id")

    def note(self, column: str, option: str) -> int:
        """Have the chunks carry a column as text, under the position that is returned."""
        with self._naming_the_file():
            position = find_column(self._source, column, option)
        if position not in self._noted:
            self._noted.append(position)
            self._kept = None
        return position

    def name_of(self, position: int) -> str:
        if self._source.names:
            return self._source.names[position].strip()
        return "label" if position == self._label else f"column {position}"

    def is_class(self, position: int) -> bool:
        """Does this column hold a classifier's true labels?"""
        return position == self._label and bool(self._model and self._model.classes is not None)

    @classmethod
    def for_models(cls, path: Path, models: Models, reading: Reading) -> TableFile:
        models.refuse_label_with_target(reading.label)
        model, target = models.model, models.target
        shape = Shape(
            shared_columns(model, target), model.classes,
            takes_labels=target is None, from_xgboost="xgb" in getattr(model, "source", "").lower(),
        )  # fmt: skip
        return cls(path, shape, reading)

    @classmethod
    def for_training(cls, path: Path, reading: Reading, named: Sequence[str] | None) -> TableFile:
        """Unless `named` is None, those columns and all that hold only text are categories."""
        table = cls(path, None, reading)
        if named is not None:
            chosen = set(map(matcher(table.names, False, "--category"), named))
            table.categories = find_categories(table._blocks(), len(table.names), chosen)
        return table

    def chunks(self) -> Iterator[Chunk]:
        """Raises InputError if there are no rows, since a gate must not pass an empty export."""
        return self._read() if self._kept is None else iter(self._kept)

    def keeping(self) -> Iterator[Chunk]:
        """The chunks. A table of modest size then stays in memory, and is not parsed again."""
        kept, room = list[Chunk](), KEPT_CELLS
        for chunk in self.chunks():
            room -= chunk.X.size + len(chunk.X) * len(chunk.noted)
            kept = [*kept, chunk] if room >= 0 else []
            yield chunk
        self._kept = kept or None

    def _read(self) -> Iterator[Chunk]:
        start, decimal = 0, self.reading.decimal  # a table has one decimal mark throughout
        numeric = [p for p in range(len(self.names)) if p not in self.categories]
        has_targets = self.labelled and self._model is not None and self._model.classes is None
        for block in self._blocks():
            numbers, usual = [block[p] for p in numeric], self._source.usual_decimal
            decimal = decimal or find_decimal(numbers + [block[-1]] * has_targets, usual)
            with self.locating(start):
                read = iter(read_numbers(numbers, [self.names[p] for p in numeric], decimal))
                X = [
                    self._category(block[p], p, decimal) if p in self.categories else next(read)
                    for p in range(len(self.names))
                ]
                y = self._labels(block[-1], decimal) if self.labelled else None
            # A feature is noted as it was read, so that two spellings of a value are one group.
            cells = dict(zip(self._noted, block[len(X) :], strict=False))
            cells |= dict(zip(self._features, X, strict=True))
            noted = {position: read_texts(cells[position]) for position in self._noted}
            yield Chunk(start, np.column_stack(X), y, noted)
            start += len(block[0])
        if not start:
            raise InputError(f"{self.path} has no rows of data")

    def row_type(self) -> RowType:
        """The dtypes of the features. Text has none, unless it starts with only true and false."""
        if isinstance(self._source.dtype, str):
            return self._source.dtype
        stated = by_column(self._source.dtype or OBJECT, self._source.width)
        return frame_type(
            "bool" if not isinstance(column, np.ndarray) and are_booleans(column) else stated[p]
            for p, column in zip(self._features, next(self._blocks(), ()), strict=False)
        )

    def whole(self) -> Chunk:
        _, X, y, _ = zip(*self.chunks(), strict=True)
        return Chunk(0, np.concatenate(X), np.concatenate(y) if self.labelled else None, {})

    def count(self) -> int:
        if self._kept:
            return sum(len(chunk.X) for chunk in self._kept)
        return sum(len(block[0]) for block in self._blocks())

    @contextmanager
    def locating(self, start: int) -> Iterator[None]:
        """Report a bad cell among the rows from `start` on by its place in the file."""
        try:
            yield
        except BadCell as cell:
            column = cell.column
            if not self.by_name:
                column = {f"x{p}": name for p, name in enumerate(self.names)}.get(column, column)
            place = self._source.place(start + cell.row)
            raise InputError(f"{self.path}: {place}, column {column}: {cell.problem}") from cell

    def _blocks(self) -> Iterator[Sequence[Column]]:
        positions = self._features + self._noted + ([] if self._label is None else [self._label])
        with self._naming_the_file():
            yield from (block for block in self._source.blocks(positions) if len(block[0]))

    def _category(self, column: Column, position: int, decimal: str | None) -> np.ndarray:
        read = category_reader(self.categories[position], decimal)
        return read_cells(column, self.names[position], read, object, null=np.nan)  # not ""

    def _labels(self, column: Column, decimal: str | None) -> np.ndarray:
        name = self.label_name
        if self._model is None:
            return read_cells(column, name, str.strip, object)
        if (classes := self._model.classes) is not None:
            return read_cells(column, name, class_reader(classes.tolist(), decimal), classes.dtype)
        return self._finite_labels(column, decimal)

    def quantities(self, labels: np.ndarray) -> np.ndarray:
        """Labels that stayed text, as a regressor's targets."""
        column = as_texts(labels.tolist())
        decimal = self.reading.decimal or find_decimal([column], self._source.usual_decimal)
        return self._finite_labels(column, decimal)

    def _finite_labels(self, column: Column, decimal: str | None) -> np.ndarray:
        (values,) = read_numbers([column], [name := self.label_name], decimal)
        for row in np.flatnonzero(~np.isfinite(values))[:1]:
            raise BadCell(int(row), name, f"got {values[row]}; expected a finite number")
        return values

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise type(error)(f"{self.path}: {error}") from error
        except UnicodeError as error:
            raise InputError(
                f"{self.path} is not {self.reading.encoding or 'UTF-8'} text; "
                "name its encoding, as in --encoding cp1252 or --encoding utf-16"
            ) from error
        except (ValueError, OSError, EOFError, NotImplementedError, zlib.error, csv.Error) as error:
            raise InputError(f"{self.path} cannot be read as a table: {error}") from error


def with_records(
    stated: StatedThreat,
    models: Models | None,
    reading: Reading,
    named: Sequence[str] | None = None,
) -> StatedThreat:
    """Read the table that a threat file takes its domain from, if there is one."""
    if (path := stated.data_path) is None:
        return stated
    table = (
        TableFile.for_models(path, models, reading)
        if models
        else TableFile.for_training(path, reading, named)
    )
    return replace(stated, records=table.whole().X)
