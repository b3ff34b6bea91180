"""What a model accepts as input, and how users' rows become float64 and back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from robustsat.arrays import FLOAT64_MAX, Bools, Floats
from robustsat.errors import InputError, abbreviate
from robustsat.spec.categories import Categories, as_name, fits_float64, is_missing
from robustsat.spec.dtypes import (
    FLOAT64,
    OBJECT,
    RowType,
    by_column,
    cell_type,
    frame_type,
    numpy_type,
    stated_name,
    type_name,
)

_UNREADABLE = (TypeError, ValueError, OverflowError)


class Rows(NamedTuple):
    """Rows in the model's column order."""

    values: Floats  # C-ordered float64; NaN is missing
    raw: np.ndarray  # as the user gave them; the same array unless there are categories

    def copy(self) -> Rows:
        values = self.values.copy()
        return Rows(values, values if self.raw is self.values else self.raw.copy())

    def at(self, positions: Any) -> Rows:
        values = self.values[positions]
        return Rows(values, values if self.raw is self.values else self.raw[positions])


class Pole(NamedTuple):
    """The raw numbers strictly between those that a function makes NaN and finite."""

    column: int
    last_nan: float
    first_finite: float


@dataclass(frozen=True, eq=False)
class Columns:
    """The inputs of a model. `lower` and `upper` end the finite values that it accepts."""

    lower: Floats
    upper: Floats
    allows_nan: Bools
    names: tuple[str, ...] | None = None
    categories: dict[int, Categories] = field(default_factory=dict)
    bits: bool = False  # every column is 0 or 1
    underscored: bool = False  # the library wrote underscores for the spaces in names
    reads_codes: bool = False  # the library reads a DataFrame's `category` column as its codes
    objects_as: str | None = None  # the type that the library makes of an array of objects
    dtype: RowType = FLOAT64  # of the rows that the model is about
    poles: tuple[Pole, ...] = ()  # where `predict` raises; the trees read the next number above

    @classmethod
    def numeric(
        cls, count: int, limit: float = FLOAT64_MAX, allows_nan: bool = False, **details: Any
    ) -> Columns:
        """Columns that all accept [-limit, limit]."""
        ends = np.full(count, float(limit))
        return cls(-ends, ends, np.full(count, allows_nan), **details)

    @classmethod
    def boolean(cls, count: int) -> Columns:
        return cls(np.zeros(count), np.ones(count), np.zeros(count, dtype=bool), bits=True)

    def __len__(self) -> int:
        return len(self.lower)

    def name(self, position: int) -> str:
        return self.names[position] if self.names else f"x{position}"

    def ignores(self, position: int) -> bool:
        return position in self.categories and self.categories[position].ignored

    @property
    def shown_names(self) -> list[str]:
        return [self.name(position) for position in range(len(self))]

    def spelling(self, name: Any) -> str:
        """A user's column name as the model would have recorded it."""
        return str(name).replace(" ", "_") if self.underscored else str(name)

    def position(self, feature: Any) -> int:
        """The position of a feature that is given by position or by name."""
        if isinstance(feature, Integral) and not isinstance(feature, bool):
            if self._positions.get(str(feature), feature) != feature:
                raise InputError(
                    f"got feature {feature}, which could be a position or a name; "
                    f"expected the name as text, such as '{feature}'"
                )
            if 0 <= int(feature) < len(self):
                return int(feature)
            raise InputError(f"got feature {feature}; expected 0 to {len(self) - 1}")
        if (spelled := self.spelling(feature)) not in self._positions:
            raise InputError(
                f"got feature {feature!r}; expected one of {abbreviate(self._positions)}"
            )
        return self._positions[spelled]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {self.name(position): position for position in range(len(self))}

    def spread(self, by_feature: Mapping[Any, Any], default: Any, what: str) -> list[Any]:
        """One value for each column, from a mapping of some features."""
        positions = [self.position(feature) for feature in by_feature]
        for position, count in Counter(positions).most_common(1):
            if count > 1:
                raise InputError(f"got {self.name(position)} twice among the {what}; expected once")
        by_position = dict(zip(positions, by_feature.values(), strict=True))
        return [by_position.get(position, default) for position in range(len(self))]

    @cached_property
    def booleans(self) -> Bools:
        """The numeric columns that hold only 0 and 1, because the rows have them as Booleans."""
        mask = np.empty(len(self), dtype=bool)
        mask[:] = [numpy_type(name).kind == "b" for name in by_column(self.dtype, 1)]
        mask[list(self.categories)] = False
        return mask

    def row_type(self, X: Any) -> RowType | None:
        """The type that a table or a point carries. Python's own numbers and text carry none."""
        if isinstance(X, np.ndarray):
            return self.objects_as if (name := type_name(X.dtype)) == OBJECT else name
        if hasattr(X, "columns"):
            names = list(map(type_name, getattr(self.select(X), "dtypes", ())))
        elif hasattr(X, "keys"):
            shared = type_name(getattr(X, "dtype", None))
            names = [shared if shared != OBJECT else cell_type(c) for c in self._cells_of(X)]
        else:
            return self._type_of_lists(X)
        carries = len(names) == len(self) and set(names) != {OBJECT}
        return frame_type(names) if carries else None

    def _type_of_lists(self, X: Any) -> RowType | None:
        """Lists of NumPy rows, of NumPy numbers or of Booleans become an array of their type."""
        first = X
        while isinstance(first, list | tuple) and first:
            first = first[0]
        is_typed = isinstance(first, np.ndarray | np.generic | bool) and not self.categories
        return self.row_type(self._as_array(X)) if is_typed else None

    def stated_type(self, dtype: Any) -> RowType:
        """An array's dtype; or a DataFrame's, as one for each column or a mapping of some."""
        if hasattr(dtype, "items"):
            dtype = self.spread(dict(dtype.items()), FLOAT64, "dtypes")
        if not isinstance(dtype, list | tuple):
            return FLOAT64 if (name := stated_name(dtype)) == OBJECT else name
        if len(dtype) != len(self):
            raise InputError(f"got {len(dtype)} dtypes; expected one for each of {len(self)}")
        return frame_type(map(stated_name, dtype))

    def encoder(self, column: int) -> Callable[[Any], float]:
        """What turns one cell of a column into a float64. It checks no range."""
        return self.categories[column].position if column in self.categories else _number

    def encode(self, X: Any) -> Rows:
        """Check a table of rows, and match its named columns by name."""
        rows = self._encode(X)
        if len(self._long_integers):
            self._refuse_double_rounding(rows.values)
        return rows

    def encode_found(self, points: Any) -> Floats:
        """The same for points that `decode` gave, which no rounding has touched."""
        return self._encode(points).values

    def _encode(self, X: Any) -> Rows:
        raw = self._as_array(self.select(X))
        if raw.ndim == 1 and raw.size == 0:
            raw = raw.reshape(0, len(self))
        if raw.ndim != 2:
            raise InputError(f"got shape {raw.shape}; expected rows of {len(self)} features")
        if raw.shape[1] != len(self.lower):
            raise InputError(f"got {raw.shape[1]} features; the model expects {len(self)}")
        values = self._as_floats(raw)
        self.check_range(values)
        return Rows(values, raw if self.categories else values)

    @cached_property
    def _long_integers(self) -> list[int]:
        kinds = enumerate(map(numpy_type, by_column(self.dtype, len(self))))
        return [c for c, kind in kinds if kind.kind in "iu" and kind.itemsize == 8]

    def _refuse_double_rounding(self, values: Floats) -> None:
        """A long integer may have been rounded onto a float32 tie, which its library never sees."""
        cells = values[:, self._long_integers]
        is_tie = (cells.view(np.int64) % 2**29 == 2**28) & (np.abs(cells) > 2**53)
        for row, at in np.argwhere(is_tie)[:1]:
            expected = "a float column, since float64 cannot tell which float32 this rounds to"
            raise self.bad_cell(row, self._long_integers[at], cells[row, at], expected)

    def encode_point(self, x: Any) -> Rows:
        """Check one row: a sequence, a Series, a mapping from names, or a table of one row."""
        if hasattr(x, "keys") and not hasattr(x, "columns"):
            x = self._cells_of(x)
        point = self._as_array(self.select(x))
        if point.ndim not in (1, 2) or (point.ndim == 2 and len(point) != 1):
            raise InputError(f"got shape {point.shape}; expected one point of {len(self)} features")
        return self.encode(point.reshape(1, -1))

    def _cells_of(self, x: Any) -> list[Any]:
        """The cells of a Series or a mapping, in the model's order."""
        order = self._order_of(list(x.keys()), default_names=self.bits or isinstance(x, Mapping))
        cells = list(x.values()) if isinstance(x, Mapping) else x.tolist()
        return cells if order is None else [cells[position] for position in order]

    def decode(self, points: Floats, origins: Rows | None = None) -> np.ndarray:
        """Encoded points in the user's terms. What equals its origin keeps its raw value."""
        if not self.categories:
            return points
        decoded = points.astype(object)
        numeric = True
        for column, categories in self.categories.items():
            cells = categories.at(points[:, column])
            if origins is not None:
                kept = points[:, column] == origins.values[:, column]
                cells[kept] = origins.raw[kept, column]
                if categories.hashed:
                    cells[kept] = np.fromiter(map(as_name, cells[kept]), object)
                cells[np.isnan(points[:, column])] = np.nan  # however the user spelled it
            decoded[:, column] = cells
            numeric = numeric and not categories.hashed and all(map(fits_float64, set(cells)))
        return decoded.astype(np.float64) if numeric else decoded

    def _order_of(self, given: list[Any], default_names: bool) -> list[int] | None:
        """Where our columns stand among `given` names; None to take them as they come.

        With `default_names`, the names x0, x1, ... count for a model that recorded none.
        """
        if self.names is None:
            named = default_names and set(given) == self._positions.keys()
            return (
                [given.index(name) for name in self._positions]
                if named and len(given) == len(self)
                else None
            )
        if tuple(given) == self.names:
            return None
        spelled = [self.spelling(name) for name in given]
        counts = Counter(spelled)
        if missing := [name for name in self.names if name not in counts]:
            if not any(isinstance(name, str) for name in given):
                return None
            raise InputError(f"got columns {abbreviate(spelled)}; missing {abbreviate(missing)}")
        if repeated := [name for name in self.names if counts[name] > 1]:
            raise InputError(f"got more than one column named {abbreviate(repeated)}")
        positions = {name: position for position, name in enumerate(spelled)}
        return [positions[name] for name in self.names]

    def select(self, X: Any) -> Any:
        """A DataFrame with the model's columns in its order. Other tables stay as they are."""
        if not hasattr(X, "columns"):
            return X
        given = X.columns.tolist() if hasattr(X.columns, "tolist") else list(X.columns)
        order = self._order_of(given, default_names=self.bits)
        if order is not None:
            X = X[[given[position] for position in order]]
        if self.reads_codes:
            self._refuse_unknown_categoricals(X)
        return X

    def _refuse_unknown_categoricals(self, frame: Any) -> None:
        """Where the model has no names for a column's codes, we would read values, and it codes."""
        for column, dtype in zip(range(len(self)), getattr(frame, "dtypes", ()), strict=False):
            is_named = column in self.categories and self.categories[column].has_codes
            values = [] if is_named else list(getattr(dtype, "categories", ()))
            if values != list(range(len(values))):
                raise InputError(
                    f"got the category dtype in column {self.name(column)}, for which the model "
                    "records no categories; expected numbers, such as the column's .cat.codes"
                )

    def _as_array(self, X: Any) -> np.ndarray:
        if hasattr(type(X), "toarray"):
            raise InputError("got a sparse matrix, whose absent entries may mean 0 or missing; "
                             "expected dense rows")  # fmt: skip
        if type(X).__name__ == "MaskedArray":  # importing numpy.ma would slow every start
            X = X.astype(object).filled(np.nan)
        # Among integer columns, NumPy's view of a frame turns a missing category into a number.
        is_pandas = hasattr(X, "iloc")
        if is_pandas and self.categories:
            return X.to_numpy(object)
        try:
            array = np.asarray(X, dtype=object if self.categories else None)
        except ValueError as error:
            raise InputError(f"got ragged rows; expected {len(self)} features in each") from error
        if array.ndim == 0:
            raise InputError(f"got a {type(X).__name__}; expected rows of {len(self)} features")
        if is_pandas and array.dtype.kind in "biu" and X.isna().any(axis=None):
            raise InputError("got a categorical column with a missing value, which the model would "
                             "read as some integer; expected floats, as from astype")  # fmt: skip
        return array

    def _as_floats(self, raw: np.ndarray) -> Floats:
        if raw.dtype.kind in "biuf":
            values = np.ascontiguousarray(raw, dtype=np.float64)
            return values if values.flags.writeable else values.copy()  # spares a compilation
        if raw.dtype.kind not in "OUS":
            raise InputError(f"got values of type {raw.dtype}; expected real numbers")
        with suppress(*_UNREADABLE):
            return self._convert_columns(raw)
        return self._convert_cells(raw)

    def _convert_columns(self, raw: np.ndarray) -> Floats:
        numbers = raw.astype(object)
        for column, categories in self.categories.items():
            numbers[:, column] = categories.positions(raw[:, column].tolist())
        return numbers.astype(np.float64, order="C")

    def _convert_cells(self, raw: np.ndarray) -> Floats:
        """Slower, but it reads pandas.NA and can name a bad cell."""
        values = np.empty(raw.shape)
        encoders = [self.encoder(column) for column in range(len(self))]
        for row, cells in enumerate(raw.tolist()):
            for column, cell in enumerate(cells):
                try:
                    values[row, column] = encoders[column](cell)
                except _UNREADABLE as error:
                    known = self.categories.get(column)
                    expected = f"one of {abbreviate(known.values)}" if known else "a number"
                    if known and known.hashed and known.allows_unseen:
                        expected = "text or a whole number"
                    raise self.bad_cell(row, column, cell, expected) from error
        return values

    def check_range(self, values: Floats) -> None:
        if self.bits:
            accepted = (values == 0) | (values == 1)
        else:
            accepted = (values >= self.lower) & (values <= self.upper)
        if np.count_nonzero(accepted) == accepted.size:
            return
        accepted |= np.isnan(values) & self.allows_nan
        if not accepted.all():
            row, column = np.argwhere(~accepted)[0]
            span = f"a finite number from {self.lower[column]:g} to {self.upper[column]:g}"
            if np.isinf(values[row, column]):
                span = "a finite number"
            if np.isnan(values[row, column]):
                span = "a value, as the model takes no missing ones here"
            raise self.bad_cell(row, column, values[row, column], "0 or 1" if self.bits else span)

    def bad_cell(self, row: int, column: int, value: Any, expected: str) -> BadCell:
        shown = value.item() if isinstance(value, np.generic) else value
        return BadCell(int(row), self.name(column), f"got {shown!r}; expected {expected}")


class BadCell(InputError):
    """A bad value in a table. A caller that reads in chunks may renumber `row`."""

    def __init__(self, row: int, column: str, problem: str) -> None:
        super().__init__(row, column, problem)
        self.row, self.column, self.problem = row, column, problem

    def __str__(self) -> str:
        return f"row {self.row}, column {self.column}: {self.problem}"


def _number(value: Any) -> float:
    return np.nan if is_missing(value) else float(value)
