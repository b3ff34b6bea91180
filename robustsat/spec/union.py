"""The columns of two models with different schemas, matched by name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from robustsat.errors import InputError, abbreviate
from robustsat.spec.categories import Categories, is_missing
from robustsat.spec.columns import Columns
from robustsat.spec.dtypes import FLOAT64, RowType, by_column, frame_type


class OwnColumns(NamedTuple):
    """One model's columns, and where each stands among the shared ones."""

    columns: Columns
    places: list[int]

    def row_type(self, shared: RowType) -> RowType:
        return shared if isinstance(shared, str) else frame_type(shared[p] for p in self.places)

    def take(self, table: Any) -> Any:
        return table.iloc[:, self.places] if hasattr(table, "iloc") else table[:, self.places]


class OwnColumn(NamedTuple):
    """How one model reads one column."""

    columns: Columns
    column: int

    @property
    def known(self) -> Categories | None:
        return self.columns.categories.get(self.column)

    def encode(self, value: Hashable) -> float | None:
        """A category as the model's splits see it; None if its `predict` raises."""
        columns, column, known = *self, self.known
        is_new = known and value not in known.values and not is_missing(value)
        if known and is_new and known.has_codes and known.allows_unseen:
            return len(known.values)  # a named category is no code, however small it is
        try:
            number = columns.encoder(column)(value)
        except ValueError:
            return None
        inside = columns.lower[column] <= number <= columns.upper[column]
        return number if inside or (np.isnan(number) and columns.allows_nan[column]) else None


@dataclass(frozen=True, eq=False)
class UnionColumns(Columns):
    """The rows that both models accept."""

    sides: tuple[OwnColumns, ...] = ()

    def _refuse_unknown_categoricals(self, frame: Any) -> None:
        """A booster minds only the columns that it reads."""
        if hasattr(frame, "iloc") and frame.shape[1] == len(self):
            for side in self.sides:
                if side.columns.reads_codes:
                    side.columns._refuse_unknown_categoricals(side.take(frame))


class _CategoriesWithoutNone(Categories):
    """One model takes None for missing and the other for unseen, and no position is both."""

    def position(self, value: Any) -> float:
        if value is None and None not in self.values:
            raise ValueError(value)
        return super().position(value)


def are_alike(ours: Columns, theirs: Columns) -> bool:
    """Does an encoded row mean the same to both?"""
    if ours.names and theirs.names and _underscored(ours.names) != _underscored(theirs.names):
        return False
    is_shared = ours is theirs or all(isinstance(c, UnionColumns) for c in (ours, theirs))
    if not is_shared and any(
        map(_lists_one_for_the_rest, [*ours.categories.values(), *theirs.categories.values()])
    ):
        return False
    listed = [
        {column: (known.values, known.none_is_missing) for column, known in side.categories.items()}
        for side in (ours, theirs)
    ]
    return len(ours) == len(theirs) and listed[0] == listed[1]


def _lists_one_for_the_rest(known: Categories) -> bool:
    """One code stands for all that a model does not mention, but another model may mention it."""
    return known.whole_numbers and known.allows_unseen and not known.hashed


def union(ours: Columns, theirs: Columns) -> UnionColumns:
    """Our columns, and then those that only they have. Without names, they match by position."""
    names, underscored, places = _match(ours, theirs)
    sides = OwnColumns(ours, list(range(len(ours)))), OwnColumns(theirs, places)
    readings: list[list[OwnColumn]] = [[] for _ in range(len(names or ours))]
    for columns, at in sides:
        for column, place in enumerate(at):
            readings[place].append(OwnColumn(columns, column))
    ends, allows_nan, categories = np.empty((2, len(readings))), np.empty(len(readings), bool), {}
    for place, every in enumerate(readings):
        each = [r for r in every if not r.columns.ignores(r.column)] or every[:1]
        allows_nan[place] = all(c.allows_nan[k] for c, k in every)
        ends[:, place] = max(c.lower[k] for c, k in each), min(c.upper[k] for c, k in each)
        if any(reading.known for reading in each):
            known = categories[place] = _categories(each, names[place] if names else f"x{place}")
            ends[:, place] = 0, len(known.values) + known.allows_unseen - 1
    return UnionColumns(
        ends[0], ends[1], allows_nan, names, categories, underscored=underscored,
        reads_codes=ours.reads_codes or theirs.reads_codes,
        dtype=_stated_type(sides, len(readings)), sides=sides,
        poles=tuple(p._replace(column=at[p.column]) for own, at in sides for p in own.poles),
    )  # fmt: skip


def strictest(first: Categories, *others: Categories) -> Categories:
    """The first's values, with only those unseen ones that all accept."""
    every = first, *others
    return replace(
        first,
        allows_unseen=all(known.allows_unseen for known in every),
        whole_numbers=any(known.whole_numbers for known in every),
        has_codes=any(known.has_codes for known in every),
        hashed=any(known.hashed for known in every),
        ignored=all(known.ignored for known in every),
        dtype=next((known.dtype for known in every if known.dtype), None),
    )


def _underscored(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(name.replace(" ", "_") for name in names)


def _match(ours: Columns, theirs: Columns) -> tuple[tuple[str, ...] | None, bool, list[int]]:
    """The shared names, whether they have underscores for spaces, and the places of theirs."""
    if not (ours.names and theirs.names):
        if len(ours) != len(theirs):
            raise InputError(
                f"got a target of {len(theirs)} features; the model has {len(ours)}, "
                "and columns are matched by name only if both have names"
            )
        named = ours if ours.names else theirs
        return named.names, named.underscored, list(range(len(ours)))
    spell = _underscored if ours.underscored or theirs.underscored else tuple
    first, second = spell(ours.names), spell(theirs.names)
    if twice := [name for side in (first, second) for name, n in Counter(side).items() if n > 1]:
        raise InputError(f"got two columns that LightGBM would both name {abbreviate(twice)}")
    places = {name: place for place, name in enumerate(dict.fromkeys(first + second))}
    added = tuple(places)[len(first) :]
    underscored = ours.underscored or (theirs.underscored and any("_" in name for name in added))
    names = (first if underscored else ours.names) + added
    return names, underscored, [places[name] for name in second]


def _categories(readings: Sequence[OwnColumn], name: str) -> Categories:
    """The categories that either model knows and both accept."""
    lists = [reading.known for reading in readings if reading.known]
    shared = strictest(*lists)
    if len(readings) == 1:
        return shared
    if len(lists) == 1 and (shared.allows_unseen or not shared.are_numbers):
        raise InputError(
            f"got {name} as a number in one model and as a category in the other; that is exact "
            "only if the categories are numbers and no unseen one is accepted"
        )
    known = dict.fromkeys(value for each in lists for value in each.values)
    if _lists_one_for_the_rest(shared):
        known[min(set(range(len(known) + 1)) - known.keys())] = None
    values = tuple(v for v in known if all(r.encode(v) is not None for r in readings))
    if (known and not values) or (shared.allows_unseen and len(values) < len(known)):
        raise InputError(
            f"got the categories {abbreviate(lists[0].values)} for {name} in one model, which do "
            "not fit the other's reading of it; expected values of one kind, and some in common"
        )
    nones = {not reading.known or reading.known.none_is_missing for reading in readings}
    kind = Categories if len(nones) == 1 else _CategoriesWithoutNone
    return kind(**vars(replace(shared, values=values)))


def _stated_type(sides: Sequence[OwnColumns], count: int) -> RowType:
    """The types that the models were loaded for. Ours come first."""
    stated = [side for side in sides if side.columns.dtype != FLOAT64]
    if stated and isinstance(stated[0].columns.dtype, str):
        return stated[0].columns.dtype
    kinds: dict[int, str] = {}
    for columns, places in reversed(stated):
        kinds.update(zip(places, by_column(columns.dtype, len(places)), strict=True))
    return frame_type(kinds.get(place, FLOAT64) for place in range(count))
