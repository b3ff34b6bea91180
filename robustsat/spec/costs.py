"""What moves take from the budget of a Hamming, L1 or L2 ball."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache

import numpy as np

from robustsat.arrays import FLOAT64_MAX, Bools, Floats, Ints

_LEAST_DECIMAL = 1e-290  # below this, a float and the decimal that it prints as differ too much
_GREATEST_COST = [int(FLOAT64_MAX) ** (power or 1) for power in range(3)]


@dataclass(frozen=True, eq=False)
class Costs:
    """Points are in a space's variables, where an optional field that is blank is infinite."""

    power: int  # a cost is (weight × length) to this power; at 0 it is the weight
    radius: float
    weights: Floats  # of each variable: down, and up
    flat: Bools  # the length of a move counts as 1, as it does for a category
    is_weighted: bool  # weights were stated

    @property
    def are_counts(self) -> bool:
        """Does each change cost 1? Then floats hold every total exactly."""
        return self.power == 0 and not self.is_weighted

    def budget(self, radius: float) -> Fraction | None:
        """The most that all moves may cost together; None if there is no such limit.

        Weights stand for decimals. So that three of 0.1 fit in 0.3, their radius may do so too.
        """
        if math.isinf(radius):
            return None
        as_printed = self.is_weighted and radius > _LEAST_DECIMAL
        return max(Fraction(radius), _decimal(radius) if as_printed else 0) ** (self.power or 1)

    def reach(self, radii: Floats) -> Floats:
        """For each direction, radius and variable: no affordable move is longer than this."""
        weights = self.weights[:, None]
        with np.errstate(all="ignore"):
            lengths = radii[:, None] / weights
            if self.is_weighted:
                lengths = np.nextafter(lengths * (1 + 2.0**-40), np.inf)
        return np.where(np.isinf(weights), 0, np.where(self.flat | (weights == 0), np.inf, lengths))

    def of_move(self, variable: int, start: float, end: float) -> Fraction:
        """Exactly. Blanking or filling a field costs 1 under Hamming, and otherwise nothing."""
        return Fraction(self._numerator(variable, start, end), self.denominator)

    def total(self, x: Floats, z: Floats) -> Fraction:
        return Fraction(self.numerators(x[None], z[None])[0], self.denominator)

    def numerators(self, x: Floats, z: Floats) -> list[int]:
        """Of each row's total, over `denominator`. They add up far sooner than fractions."""
        totals = [0] * len(x)
        for row, *move in zip(*(part.tolist() for part in _moves(x, z)), strict=True):
            totals[row] += self._numerator(*move)
        return totals

    def afford(self, x: Floats, z: Floats, radii: Floats) -> list[bool]:
        """Is each row's total within the budget of its radius? Exactly."""
        most: dict[float, float] = dict.fromkeys(radii.tolist(), math.inf)
        for radius in most:
            if (budget := self.budget(radius)) is not None:
                most[radius] = budget.numerator * self.denominator // budget.denominator
        return [n <= most[r] for n, r in zip(self.numerators(x, z), radii.tolist(), strict=True)]

    def _numerator(self, variable: int, start: float, end: float) -> int:
        if start == end or math.inf in (start, end):
            return self.denominator * int(start != end and not self.power)
        price = self._prices[self.weights.item(int(end > start), variable)]
        if not self.power:
            return price
        length = _in_units(1.0) if self.flat[variable] else abs(_in_units(end) - _in_units(start))
        return (price * length) ** self.power

    def rough_totals(self, x: Floats, z: Floats) -> Floats:
        """`total` of each row, as floats compute it."""
        rows, variables, start, end = _moves(x, z)
        weights = self.weights[(end > start).astype(np.intp), variables]
        with np.errstate(all="ignore"):
            costs = (weights * np.where(self.flat[variables], 1, abs(end - start))) ** (
                self.power or 1
            )
        costs[np.isinf(start) | np.isinf(end)] = not self.power
        return np.bincount(rows, costs, len(x)).astype(np.float64)

    def radius_of(self, cost: Fraction) -> float:
        """The least float64 radius whose budget covers a cost."""
        if cost > _GREATEST_COST[self.power]:
            return math.inf
        root = cost
        # All float64 are multiples of 2**-1074, so rounding the root up to one loses nothing.
        if self.power == 2 and cost:
            root = Fraction(math.isqrt(math.ceil(cost * 4**1074) - 1) + 1, 2**1074)
        nearest = float(root)
        return nearest if (self.budget(nearest) or 0) >= cost else math.nextafter(nearest, math.inf)

    @cached_property
    def denominator(self) -> int:
        """Every cost is a whole multiple of one over this, as every float64 is of 2**-1074."""
        decimal = self._weights_denominator
        return (decimal << 1074) ** self.power if self.power else decimal

    @cached_property
    def _weights_denominator(self) -> int:
        return math.lcm(*(weight.denominator for weight in self._decimals.values()))

    @cached_property
    def _prices(self) -> dict[float, int]:
        """The numerator of each finite weight, over their common denominator."""
        return {w: int(exact * self._weights_denominator) for w, exact in self._decimals.items()}

    @cached_property
    def _decimals(self) -> dict[float, Fraction]:
        return {w: _decimal(w) for w in np.unique(self.weights[np.isfinite(self.weights)]).tolist()}


def moved(x: Floats, z: Floats) -> Bools:
    """Where z differs from x. Two missing values are alike."""
    return (x != z) & ((x == x) | (z == z))


def _moves(x: Floats, z: Floats) -> tuple[Ints, Ints, Floats, Floats]:
    """The row, variable, start and end of each move."""
    rows, variables = np.divmod(np.flatnonzero(moved(x, z)), x.shape[1])
    return rows, variables, x[rows, variables], z[rows, variables]


def _in_units(number: float) -> int:
    """Of 2**-1074."""
    numerator, power_of_two = number.as_integer_ratio()
    return numerator << (1075 - power_of_two.bit_length())


@lru_cache(2**12)
def _decimal(number: float) -> Fraction:
    return Fraction(repr(number))
