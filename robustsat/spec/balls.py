"""The region of a query: one ball for each row."""

from __future__ import annotations

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from robustsat.arrays import Bools, Floats, Ints, largest_addend, least_factor
from robustsat.spec.space import Space, moved


class Balls(NamedTuple):
    """Each row's box, cut down to the points that a budget around its centre can pay for."""

    space: Space
    centres: Floats  # in the space's variables
    low: Floats
    high: Floats  # infinite where the field may be blank
    top: Floats  # the greatest number; only there it is not `high`
    radii: Floats  # of the budgets; infinite where the box is the whole ball

    @classmethod
    def around(cls, space: Space, centres: Floats, radii: Floats | None = None) -> Balls:
        """The balls of the space's threat, or with `radii` as `Space.box` takes them."""
        low, top = space.box(centres, radii)
        high = top.copy() if len(space.optional) else top
        high[:, space.optional] = np.inf
        budgets = np.empty(len(centres))
        budgets[:] = (
            np.inf if space.costs is None else space.costs.radius if radii is None else radii
        )
        return cls(space, centres, low, high, top, budgets)

    def holding(self, mask: Bools) -> Balls:
        """The same balls, in which the variables of the mask stay at the centre."""
        low, high, top = (np.where(mask, self.centres, e) for e in (self.low, self.high, self.top))
        return self._replace(low=low, high=high, top=top)

    def at(self, rows: Ints | list[int]) -> Balls:
        return Balls(self.space, *[array.take(rows, 0) for array in self[1:]])

    def budget(self, row: int) -> Fraction | None:
        costs = self.space.costs
        return costs.budget(self.radii.item(row)) if costs else None

    def contain(self, z: Floats) -> Bools:
        """Is each row of z in that row's ball? Exact."""
        space, x = self.space, self.centres
        outside = (z < self.low) | (z > self.top) | (np.isnan(x) != np.isnan(z))
        if len(whole := space.whole_variables):
            outside[:, whole] |= z[:, whole] > np.floor(z[:, whole])
        if len(space.optional):
            outside &= (z != np.inf) | (self.high != np.inf)
        inside: Bools = ~np.logical_or.reduce(outside, axis=1)
        if (costs := space.costs) is None:
            return inside
        totals = costs.rough_totals(x, z)
        if costs.are_counts:
            return inside & (totals <= self.radii)
        with np.errstate(over="ignore", under="ignore"):
            # Rounding and underflow move the float sum by less than these margins.
            is_sure = totals * (1 + 2.0**-28) + 2.0**-1000 < self.radii ** (costs.power or 1)
        if len(rows := (inside & ~is_sure).nonzero()[0]):
            inside[rows] = costs.afford(x[rows], z[rows], self.radii[rows])
        return inside

    def distances(self, z: Floats) -> Floats:
        """For each row of z, the least float64 of `radii` at which `around` has it in the ball."""
        space, x = self.space, self.centres
        if (costs := space.costs) and costs.are_counts:
            return costs.rough_totals(x, z)
        if costs:
            totals = costs.numerators(x, z)
            radii = {n: costs.radius_of(Fraction(n, costs.denominator)) for n in set(totals)}
            return np.array([radii[total] for total in totals])
        x, z = space.on_ladders(x), space.on_ladders(z)
        rows, variables = np.nonzero(moved(x, z) & np.isfinite(x) & np.isfinite(z))
        start, end = x[rows, variables], z[rows, variables]
        rises, sign = (end > start).astype(np.intp), np.where(end > start, 1.0, -1.0)
        with np.errstate(over="ignore"):
            short = largest_addend(sign * start, np.nextafter(sign * end, -np.inf))
            needed, unit = np.nextafter(short, np.inf), space.reach[rises, variables]
        if space.relative is not None:
            shares = space.relative[rises, variables]
            needed = np.where(shares > 0, least_factor(abs(start), needed), needed)
            unit = np.where(shares > 0, shares, unit)
        distances = np.zeros(len(x))
        np.maximum.at(distances, rows, np.where(unit == np.inf, 0, least_factor(unit, needed)))
        return distances
