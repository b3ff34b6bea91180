"""A threat applied to a model's columns: the geometry that engines and checkers share.

Engines see one *variable* per column. A category becomes the position of its value, and a
one-hot group becomes the position of its 1, held in its first column while the others stay 0.
Such variables are *nominal*: whole numbers whose distance means nothing. Where an optional field
is blank, its variable is infinite, which puts it in a cell of its own above all numbers.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from robustsat.arrays import Bools, Floats, Ints
from robustsat.errors import InputError, abbreviate
from robustsat.spec.categories import is_missing
from robustsat.spec.choices import Choice, choices_of, match, within
from robustsat.spec.columns import Columns, Pole
from robustsat.spec.costs import Costs, moved
from robustsat.spec.domain import Domain, mask_of
from robustsat.spec.freedom import Units
from robustsat.spec.threats import Budgeted, Linf, Threat

__all__ = ["Space", "moved", "whole_domain"]


@dataclass(frozen=True, eq=False)
class Space:
    """All arrays have one entry per variable, along their last axis."""

    columns: Columns
    reach: Floats  # of the box: down, and up
    relative: Floats | None  # a further reach, as a share of the value's size
    costs: Costs | None  # None if the box is the whole ball
    lower: Floats
    upper: Floats
    integer: Bools
    nominal: Bools
    optional: Ints  # the variables that may be blanked or filled
    choices: tuple[Choice, ...]
    # The rising values of each numeric category that has a radius, which is a distance among those.
    ladders: dict[int, Floats]
    constrained: bool  # rows have to be checked against the domain, and recoded
    frozen: Bools

    @classmethod
    def of(cls, threat: Threat, columns: Columns) -> Space:
        budget = threat if isinstance(threat, Budgeted) else None
        box, domain = budget.box if budget else threat, threat.domain or Domain()
        if budget and box:
            domain = domain.meet(box.domain or Domain(), columns)
        lower, upper = _bounds(domain, columns)
        integer = mask_of(domain.integer, columns) | columns.bits | columns.booleans
        frozen = mask_of(domain.frozen, columns)
        units = Units(
            [within(c, lower, upper, integer) for c in choices_of(domain, columns)], frozen, columns
        )
        reach, relative = (
            units.reach(box)
            if isinstance(box, Linf)
            else (np.full((2, len(columns)), np.inf), np.zeros((2, 1)))
        )
        for members, patterns, _ in units.choices.values():
            lower[members], upper[members] = 0, 0
            upper[members[0]] = len(patterns) - 1
        return cls(
            columns, np.where(frozen, 0, reach),
            np.where(frozen, 0, relative) if relative.any() else None,
            units.costs(budget) if budget else None, lower, upper,
            integer | units.nominal, units.nominal,
            _optional(domain, frozen, units, columns), tuple(units.choices.values()), units.ladders,
            domain != Domain() or bool(units.choices or columns.booleans.any()), frozen,
        )  # fmt: skip

    @cached_property
    def longest(self) -> Floats:
        """How far each variable can move down and up on its own, apart from a relative reach."""
        return self._within_budget(self.reach[:, None], None)[:, 0]

    @cached_property
    def movable(self) -> Bools:
        forbidden = np.isinf(self.costs.weights) if self.costs else False
        reaches = (self.reach > 0) | (self.relative is not None and self.relative > 0)
        return np.logical_or.reduce(reaches & ~np.asarray(forbidden))

    @cached_property
    def fixed(self) -> tuple[str, ...]:
        """The columns that are not frozen, and stay put because they are categories."""
        held = np.flatnonzero(self.nominal & ~self.movable & ~self.frozen).tolist()
        return tuple(self.columns.name(c) for c in held if not self.columns.ignores(c))

    @property
    def recodes(self) -> bool:
        """Do a model's splits have to be restated, beyond the positions of its own categories?"""
        return bool(self.choices or len(self.optional) or (self.integer != self.nominal).any())

    def encode(self, X: Floats) -> Floats:
        """The variables of encoded rows. A row outside the domain is an error."""
        if not self.constrained:
            return X
        self._check_numbers(X)
        points = X.copy()
        for members, patterns, expected in self.choices:
            matches = match(X[:, members], patterns)
            missing = np.isnan(X[:, members[0]]) & (len(members) == 1)
            for row in np.flatnonzero((matches < 0) & ~missing)[:1]:
                raise self.columns.bad_cell(row, members[0], self._shown(X[row], members), expected)
            points[:, members] = 0
            points[:, members[0]] = np.where(missing, np.nan, matches)
        points[:, self.optional] = np.nan_to_num(points[:, self.optional], nan=np.inf)
        return points

    def decode(self, points: Floats) -> Floats:
        """The inverse of `encode`."""
        if len(self.optional):
            points = np.where(points == np.inf, np.nan, points)
        X = points.copy() if self.choices else points
        for members, patterns, _ in self.choices:
            present = np.flatnonzero(~np.isnan(points[:, members[0]]))
            X[present[:, None], members] = patterns[points[present, members[0]].astype(int)]
        for column, below, first in self._poles:
            X = X.copy()
            X[(below < X[:, column]) & (X[:, column] < first), column] = first
        return X

    @np.errstate(over="ignore", under="ignore", invalid="ignore")
    def box(self, x: Floats, radii: Floats | None = None) -> tuple[Floats, Floats]:
        """The least and greatest number of each variable in each row's ball; NaN where x is NaN.

        `radii` gives each row a budget's radius of its own, or without one a multiple of the reach.
        """
        values = self.on_ladders(x)
        down, up = self._reach_from(values, radii)
        low, high = np.subtract(values, down, order="C"), np.add(values, up, order="C")
        for variable, steps in self.ladders.items():
            ends = (
                steps.searchsorted(low[:, variable]),
                steps.searchsorted(high[:, variable], "right") - 1,
            )
            low[:, variable], high[:, variable] = np.where(np.isnan(x[:, variable]), np.nan, ends)
        if len(optional := self.optional):  # a blank may be filled with anything
            is_blank = x[:, optional] == np.inf
            low[:, optional] = np.where(is_blank, -np.inf, low[:, optional])
            high[:, optional] = np.where(is_blank, np.inf, high[:, optional])
        np.maximum(low, self.lower, out=low)
        np.minimum(high, self.upper, out=high)
        for column, below, first in self._poles:  # a ball that ends at one stops short of it
            ends = high[:, column]
            ends[(x[:, column] <= below) & (below < ends) & (ends < first)] = below
        if len(whole := self.whole_variables):
            low[:, whole] = np.ceil(low[:, whole]) + 0.0  # never -0.0
            # An unseen category lies above the known ones.
            own = np.where(x[:, whole] == np.inf, -np.inf, x[:, whole])
            high[:, whole] = np.maximum(np.floor(high[:, whole]), own)
        return low, high

    def on_ladders(self, points: Floats) -> Floats:
        """The same points, with the value of each numeric category that has a radius."""
        values = points.copy() if self.ladders else points
        for variable, steps in self.ladders.items():
            present = np.isfinite(points[:, variable])
            values[present, variable] = steps[points[present, variable].astype(int)]
        return values

    def _reach_from(self, values: Floats, radii: Floats | None) -> Floats:
        if radii is None and self.relative is None:
            return self.longest
        multiples = np.ones((1, 1)) if radii is None or self.costs else radii[:, None]
        reach = _product(self.reach[:, None], multiples, np.isinf(self.reach[:, None]))
        if self.relative is not None:
            reach = reach + _product(_product(self.relative[:, None], multiples), abs(values))
        return self._within_budget(reach, radii)

    def _within_budget(self, reach: Floats, radii: Floats | None) -> Floats:
        if self.costs is None:
            return reach
        radii = np.array([self.costs.radius]) if radii is None else radii
        return np.minimum(reach, self.costs.reach(radii))

    @cached_property
    def whole_variables(self) -> Ints:
        return np.flatnonzero(self.integer)

    def above(self, variable: int, cut: float) -> float:
        """The least value of a variable that lies above a finite cut."""
        following = math.nextafter(cut, math.inf)
        return float(np.ceil(following)) + 0.0 if self.integer[variable] else following

    def recode_split(self, column: int, cuts: Floats) -> tuple[int, Floats]:
        """A split of `Trees` on a column, as a split on a variable with the same left side.

        The cuts of an integer variable become whole, so every cell holds a valid value.
        """
        if column in self._chosen:
            variable, values = self._chosen[column]
            goes_right = np.searchsorted(cuts, values) % 2
            return variable, np.flatnonzero(np.diff(goes_right, prepend=0)) - 1.0
        if not self.integer[column]:
            return column, cuts
        for _, below, first in (pole for pole in self._poles if pole.column == column):
            cuts = np.where((below < cuts) & (cuts < first), below, cuts)
        floors, counts = np.unique(np.floor(cuts), return_counts=True)
        return column, floors[counts % 2 == 1]

    @cached_property
    def _poles(self) -> list[Pole]:
        """Each up to the first value of its variable that the model takes."""
        return [
            pole._replace(first_finite=float(np.ceil(pole.first_finite)) + 0.0)
            if self.integer[pole.column]
            else pole
            for pole in self.columns.poles
            if not self.nominal[pole.column]
        ]

    @cached_property
    def _chosen(self) -> dict[int, tuple[int, np.ndarray]]:
        """For each column of a choice: its variable, and its value at each of the variable's."""
        return {
            column: (members[0], values)
            for members, patterns, _ in self.choices
            for column, values in zip(members, patterns.T, strict=True)
        }

    def _shown(self, row: Floats, members: list[int]) -> Any:
        known = self.columns.categories.get(members[0])
        return known.at(row[members])[0] if known else row[members].tolist()

    def _check_numbers(self, X: Floats) -> None:
        outside = (self.lower > X) | (self.upper < X) | (self.integer & (np.floor(X) < X))
        for row, column in np.argwhere(outside & ~self.nominal)[:1]:
            kind = "a whole number" if self.integer[column] else "a number"
            # Only the bound that is passed, since the other may be just the largest float.
            span = f"{kind} in the domain"
            span += f", at least {self.lower[column]:g}" * bool(X[row, column] < self.lower[column])
            span += f", at most {self.upper[column]:g}" * bool(X[row, column] > self.upper[column])
            raise self.columns.bad_cell(row, column, X[row, column], span)


def whole_domain(domain: Domain | None, columns: Columns) -> Threat:
    """The threat in which every column may take every value, whatever it starts from.

    That includes a missing value wherever the model takes one, unless the domain bounds the column
    or lists its categories.
    """
    domain = domain or Domain()
    if domain.frozen:
        raise InputError(
            f"got frozen={domain.frozen}, which means nothing without a ball around a point"
        )
    for feature, values in (domain.categories or {}).items():
        if any(map(is_missing, values)):  # the list would leave it out, unnoticed
            raise InputError(
                f"got a missing value among the categories of {feature!r}; "
                f"expected optional=[{feature!r}] to include it"
            )
    space, (lower, upper) = Space.of(Linf(0, domain), columns), domain.bounds(columns)
    is_open = (np.isinf(lower) & np.isinf(upper) & ~columns.booleans) | space.nominal
    for choice in space.choices:
        is_open[choice.columns] = False
    names = np.array(columns.shown_names, dtype=object)
    used = ~np.array([columns.ignores(column) for column in range(len(columns))])
    optional = mask_of(domain.optional, columns) | (is_open & columns.allows_nan & used)
    domain = replace(domain, free=names[space.nominal & used], optional=names[optional])
    return Linf(math.inf, domain if domain.stated() else None)


def _product(first: Floats, second: Floats, keeps: Any = False) -> Floats:
    """Neither is negative. 0 times infinity is 0, unless the first factor `keeps` its value."""
    return np.where(keeps, first, np.fmax(first * second, 0))


def _optional(domain: Domain, frozen: Bools, units: Units, columns: Columns) -> Ints:
    optional = mask_of(domain.optional, columns)
    grouped = [c for choice in units.choices.values() if choice.columns[1:] for c in choice.columns]
    for faulty, reason in (
        (frozen, "is frozen"),
        (~columns.allows_nan, "the model takes no missing values in"),
        (
            np.isin(np.arange(len(columns)), grouped),
            "is in a group; one that may be all 0 is dummies=",
        ),
    ):
        if names := abbreviate(map(columns.name, np.flatnonzero(optional & faulty).tolist())):
            raise InputError(f"got optional={names}, which {reason}")
    return np.flatnonzero(optional)


def _bounds(domain: Domain, columns: Columns) -> tuple[Floats, Floats]:
    lower, upper = domain.bounds(columns)
    lower = np.maximum(lower, np.where(columns.booleans, 0, columns.lower))
    upper = np.minimum(upper, np.where(columns.booleans, 1, columns.upper))
    for column, known in columns.categories.items():  # bounds are about numbers
        lower[column], upper[column] = 0, max(len(known.values) - 1, 0)
        # A column of codes already lists one that stands for all the others.
        if known.allows_unseen and not (known.whole_numbers or known.ignored):
            is_listed = any(columns.position(f) == column for f in domain.categories or ())
            upper[column] = len(known.values) if domain.unseen or is_listed else upper[column]
    for column in np.flatnonzero(lower > upper)[:1]:
        raise InputError(
            f"got the bounds {lower[column]:g} and {upper[column]:g} for {columns.name(column)}; "
            "expected the lower bound first"
        )
    return lower, upper
