"""The rows of a table beside their counterexamples, for pandas and for `predict`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from robustsat.arrays import Bools, Floats, Ints
from robustsat.models import Ensemble
from robustsat.query import Model
from robustsat.spec.columns import Columns, Rows
from robustsat.spec.space import moved
from robustsat.verify.tables import GivenTable, as_array, as_frame, pandas


@dataclass(frozen=True, eq=False)
class BeforeAndAfter:
    model: Model
    target: Model | None
    columns: Columns
    rows: Rows
    labels: np.ndarray | None  # what each row was held to; None against a target
    vulnerable: Ints  # the positions of the rows that have a counterexample
    points: np.ndarray  # those counterexamples, decoded
    given: GivenTable

    @cached_property
    def _encoded(self) -> Floats:
        return self.columns.encode_found(self.points)

    @cached_property
    def _moves(self) -> Bools:
        return moved(self.rows.values[self.vulnerable], self._encoded)

    def attacks(self) -> Any:
        sides = self.model, self.target
        return as_table(self.points, sides, self.columns, self.given, self._moves, self.vulnerable)

    def to_frame(self, **first: Any) -> Any:
        """`first` are the question's own columns."""
        flags = np.zeros((2, len(self.rows.values)), dtype=bool)
        flags[self._moves.any(axis=1).astype(int), self.vulnerable] = True
        parts = first | {"already_wrong": flags[0], "attacked": flags[1], "label": self.labels}
        for name, model in (("label", self.target), ("prediction", self.model)):
            if model is not None:
                parts[name] = _predictions(model, self.rows.values)
                parts[f"{name}_after"] = self._spread(_predictions(model, self._encoded))
        return pandas().DataFrame(parts | {"changes": self._changes()}, index=self.given.index)

    def _spread(self, values: np.ndarray) -> Any:
        """One value for each row; missing where it has no counterexample."""
        at = np.full(len(self.rows.values), -1)
        at[self.vulnerable] = np.arange(len(values))
        return pandas().array(values).take(at, allow_fill=True)

    def _changes(self) -> list[dict[str, tuple[Any, Any]]]:
        changes: list[dict[str, tuple[Any, Any]]] = [{} for _ in range(len(self.rows.values))]
        (points, columns), names = self._moves.nonzero(), self.columns.shown_names
        rows = self.vulnerable[points]
        moves = rows, columns, self.rows.raw[rows, columns], self.points[points, columns]
        for row, column, was, now in zip(*(part.tolist() for part in moves), strict=True):
            changes[row][names[column]] = was, now
        return changes


def as_table(
    points: np.ndarray, models: Iterable[Model | None], columns: Columns, given: GivenTable,
    moves: Bools, positions: Ints,
) -> Any:  # fmt: skip
    """Decoded points as a table like the given one, which each model's `predict` accepts."""
    floats = [np.dtype(float)] * len(columns)
    for model in models:
        if isinstance(model, Ensemble) and model.floats:
            floats = list(map(min, floats, model.floats))
    needs_names = any(known.has_codes for known in columns.categories.values())
    if given.names is None and not needs_names:
        return as_array(points, columns, floats)
    return as_frame(points, moves, columns, floats, given, positions)


def _predictions(model: Model, values: Floats) -> np.ndarray:
    decided: np.ndarray = model.decide(values)
    return decided if model.classes is None else model.classes[decided]
