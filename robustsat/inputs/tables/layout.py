"""Which of a table's columns are the model's features, and which is the label."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np

from robustsat.errors import InputError, abbreviate
from robustsat.inputs.names import Names, fold
from robustsat.inputs.reading import Reading
from robustsat.inputs.tables.source import Expected, Source
from robustsat.spec.columns import Columns


class Shape(NamedTuple):
    """What a table has to know about the model that it is read for."""

    columns: Columns
    classes: np.ndarray | None
    takes_labels: bool = True  # not against a target
    from_xgboost: bool = False


class Layout(NamedTuple):
    features: list[int]  # in the model's order
    label: int | None
    names: list[str]  # of the features: the model's, or else the table's
    label_name: str


def expect(model: Shape | None, reading: Reading) -> Expected:
    named = (reading.label, reading.id, *reading.ignore)
    names = [name for name in named if name and not _is_position(name)]
    if model is None:
        return Expected(frozenset(map(fold, names)), frozenset(), None, False)
    columns = model.columns
    names += [name for name in _model_names(columns) if not _is_position(name)]
    categories = [value for known in columns.categories.values() for value in known.values]
    return Expected(
        frozenset(map(fold, names)),
        frozenset(map(fold, categories)),
        len(columns),
        absent_is_ambiguous=model.from_xgboost,
    )


def lay_out(source: Source, model: Shape | None, reading: Reading) -> Layout:
    """Match by name when both sides have names, and otherwise take the columns in order."""
    header = _Header(source)
    label = source.label
    if label is None and reading.label is not None:
        label = header.position(reading.label, "--label")
    left_out = {label, *(header.position(name, "--ignore") for name in reading.ignore)}
    # A pipeline may list the id among its inputs, so that is no clash.
    aside = left_out | {None if reading.id is None else header.position(reading.id, "--id")}
    features = [p for p in range(source.width) if p not in aside and header.is_data(p)]
    names = [header.name(position, f"x{rank}") for rank, position in enumerate(features)]
    if model is None and source.names:
        header.positions(names)  # refuses a name that stands twice
    if model is not None:
        wanted = _model_names(model.columns)
        if source.names and (model.columns.names or all(map(header.names.find, wanted))):
            features = header.positions(wanted)
        elif len(features) != len(wanted):
            raise InputError(
                f"has {len(features)} columns for the model's {len(wanted)} features, which are "
                f"taken in order since the {'model' if source.names else 'table'} has no names "
                "for them; set other columns aside with --label, --id or --ignore"
            )
        label = label if model.takes_labels else None
        names = (
            wanted
            if model.columns.names
            else [header.name(p, w) for p, w in zip(features, wanted, strict=True)]
        )
    if clashes := left_out.intersection(features):
        raise InputError(f"{header.name(clashes.pop(), '')!r} is one of the model's features")
    if not features:
        raise InputError("has no columns of features")
    return Layout(features, label, names, header.name(label, "label"))


def find_column(source: Source, column: str, option: str) -> int:
    return _Header(source).position(column, option)


class _Header:
    def __init__(self, source: Source) -> None:
        self._given, self._width = source.names, source.width
        self.names = Names(source.names or ())

    def is_data(self, position: int) -> bool:
        return self._given is None or bool(self._given[position].strip())

    def name(self, position: Any, otherwise: str) -> str:
        return self._given[position].strip() if self._given and position is not None else otherwise

    def position(self, column: str, option: str) -> int:
        """A column by name, or else by position: 0 is the first and -1 the last."""
        if self.names.find(column):
            return self.positions([column])[0]
        data = [position for position in range(self._width) if self.is_data(position)]
        if _is_position(column) and -len(data) <= int(column) < len(data):
            return data[int(column)]
        if self._given:
            raise InputError(
                f"has no column {column!r} for {option}, only {abbreviate(self._given)}"
            )
        raise InputError(
            f"has no header, so {option} takes a position from 0 to {len(data) - 1}, "
            f"or -1 for the last; got {column!r}"
        )

    def positions(self, wanted: list[str]) -> list[int]:
        found = {name: self.names.find(name) for name in wanted}
        if missing := [name for name, positions in found.items() if not positions]:
            raise InputError(
                f"lacks the columns {abbreviate(missing)}; it has {abbreviate(self._given)}"
            )
        if repeated := [name for name, positions in found.items() if len(positions) > 1]:
            raise InputError(f"has more than one column named {abbreviate(repeated)}")
        positions = [found[name][0] for name in wanted]
        if len(set(positions)) < len(positions):
            twice = self.name(max(positions, key=positions.count), "")
            raise InputError(f"has one column {twice!r} for two of the model's features")
        return positions


def _model_names(columns: Columns) -> list[str]:
    return [columns.name(position) for position in range(len(columns))]


def _is_position(column: str) -> bool:
    return re.fullmatch(r"-?[0-9]{1,9}", column) is not None
