"""Which points are valid records."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

import numpy as np

from robustsat.arrays import Bools, Floats
from robustsat.errors import InputError
from robustsat.spec.categories import NUMBERS, is_missing
from robustsat.spec.columns import Columns
from robustsat.spec.stated import as_python, as_tuple, check_each, immutable, is_number, per_feature


@immutable
@dataclass(frozen=True, repr=False)
class Domain:
    """Which points are valid records. A feature is a position or a column name.

    lower, upper: a number, one per feature, or a mapping from some features to numbers.
    frozen: features that never change.
    integer: features that hold whole numbers.
    one_hot: groups of features, each holding a single 1 among 0s.
    categories: a mapping from features to the only values that they may take.
    free: categories and groups (by any member) that L∞, L1 and L2 may change, at no cost.
        Otherwise only Hamming changes them, and counts each as one change.
    optional: features that may be blanked, or filled where they are missing.
    dummies: groups of features, each holding at most a single 1 among 0s.
    unseen: whether a category may become one that the model was not fitted on, if it takes one.
    """

    lower: Any = None
    upper: Any = None
    frozen: Any = ()
    integer: Any = ()
    one_hot: Any = ()
    categories: Any = None
    free: Any = ()
    _: KW_ONLY
    optional: Any = ()
    dummies: Any = ()
    unseen: bool = True

    def __post_init__(self) -> None:
        for name in ("lower", "upper"):
            object.__setattr__(self, name, check_each(getattr(self, name), _bound))
        for name in ("frozen", "integer", "free", "optional"):
            object.__setattr__(self, name, as_tuple(getattr(self, name)))
        for name in ("one_hot", "dummies"):
            groups = (as_tuple(group, "a one-hot group") for group in as_tuple(getattr(self, name)))
            object.__setattr__(self, name, tuple(groups))
        if not isinstance(self.unseen, bool):
            raise InputError(f"got unseen={self.unseen!r}; expected True or False")
        if not isinstance(self.categories, Mapping | None):
            raise InputError(f"got categories={self.categories!r}; expected {{feature: values}}")
        values = check_each(self.categories or {}, lambda listed: as_tuple(listed, "categories"))
        object.__setattr__(self, "categories", values or None)

    @classmethod
    def from_data(cls, X: Any, **more: Any) -> Domain:
        """The bounds, whole-number columns and categories that a table shows.

        Other arguments of `Domain` are added. A mapping replaces what was found for its features,
        and anything else all that was found under its name.

        >>> Domain.from_data([[1, 0.5, "a"], [3, 2.0, "b"]], frozen=[0]).stated()
        {'lower': {0: 1.0, 1: 0.5}, 'upper': {0: 3.0, 1: 2.0}, 'frozen': (0,), 'integer': (0,),
         'categories': {2: ('a', 'b')}}
        """
        found: dict[str, Any] = {"lower": {}, "upper": {}, "integer": [], "categories": {}}
        for feature, column in _columns_of(X):
            numbers, categories = _values_of(column)
            if categories:
                found["categories"][feature] = categories
            elif len(numbers):
                found["lower"][feature], found["upper"][feature] = numbers.min(), numbers.max()
                found["integer"] += [feature] * bool((numbers == np.floor(numbers)).all())
        for name, stated in more.items():
            amends = isinstance(stated, Mapping) and isinstance(found.get(name), dict)
            found[name] = found[name] | dict(stated) if amends else stated
        return cls(**{name: value for name, value in found.items() if name in more or value})

    def bounds(self, columns: Columns) -> tuple[Floats, Floats]:
        """The stated bounds of each column; infinite where there is none."""
        lower = per_feature(self.lower, columns, -np.inf, "lower bounds")
        return np.array(lower), np.array(per_feature(self.upper, columns, np.inf, "upper bounds"))

    def meet(self, other: Domain, columns: Columns) -> Domain:
        """What both domains demand of a record. What they let change is for each threat to say."""
        if other == self:
            return self
        (lower, upper), (other_lower, other_upper) = self.bounds(columns), other.bounds(columns)
        if (mask_of(self.optional, columns) != mask_of(other.optional, columns)).any():
            raise InputError(
                "got optional fields on one side of &, which the other would keep as they are; "
                "expected the same optional= in both domains"
            )

        def groups(*stated: tuple[Any, ...]) -> list[tuple[str, ...]]:
            named = (tuple(columns.name(columns.position(f)) for f in group) for group in stated)
            return list({frozenset(group): group for group in named}.values())

        lists = (columns.spread(d.categories or {}, None, "categories") for d in (self, other))
        categories = {
            name: [value for value in ours or theirs if not theirs or value in theirs]
            for name, ours, theirs in zip(columns.shown_names, *lists, strict=True)
            if ours or theirs
        }
        return Domain(
            np.maximum(lower, other_lower), np.minimum(upper, other_upper),
            self.frozen + other.frozen, self.integer + other.integer,
            groups(*self.one_hot, *other.one_hot), categories, optional=self.optional,
            dummies=groups(*self.dummies, *other.dummies), unseen=self.unseen and other.unseen,
        )  # fmt: skip

    def stated(self) -> dict[str, Any]:
        """The arguments that differ from their defaults."""
        given = ((field.name, getattr(self, field.name), field.default) for field in fields(self))
        return {name: value for name, value, default in given if value not in (default, ())}

    def __repr__(self) -> str:
        return f"Domain({', '.join(f'{k}={v!r}' for k, v in self.stated().items())})"


def _bound(value: Any) -> float | None:
    if value is not None and not is_number(as_python(value)):
        raise InputError(f"got the bound {value!r}; expected a number")
    return None if value is None else float(value)


def mask_of(features: Iterable[object], columns: Columns) -> Bools:
    mask = np.zeros(len(columns), dtype=bool)
    mask[[columns.position(feature) for feature in features]] = True
    return mask


def _columns_of(X: Any) -> list[tuple[Any, Any]]:
    """Each column, after its feature."""
    if hasattr(X, "items"):  # a DataFrame, or arrays by name
        table = [(n if isinstance(n, str) else k, cells) for k, (n, cells) in enumerate(X.items())]
    elif (array := np.asarray(X, dtype=getattr(X, "dtype", object))).ndim == 2:
        table = list(enumerate(array.T))
    else:
        raise InputError(f"got shape {array.shape}; expected a table of rows")
    if not table or not np.ndim(table[0][1]) or not len(table[0][1]):
        raise InputError("got no table of rows; expected records to take the domain from")
    return table


def _values_of(column: Any) -> tuple[Floats, list[Any]]:
    """Its numbers, or else its distinct categories. What is missing is left out."""
    is_plain = isinstance(column.dtype, np.dtype) and not isinstance(column, np.ma.MaskedArray)
    if not (is_plain and column.dtype.kind in "biuf"):
        cells = [cell for cell in dict.fromkeys(column.tolist()) if not is_missing(cell)]
        if str(column.dtype) == "category" or not all(isinstance(c, NUMBERS) for c in cells):
            return np.empty(0), cells
        column = cells
    numbers = np.array(column, dtype=np.float64)
    return numbers[~np.isnan(numbers)], []
