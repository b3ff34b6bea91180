"""Distributions on {0,1}^n, with exact masses and seeded sampling.

Where a point is written as an integer, its bit i is the variable x_i.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from robustsat.arrays import Bools, Ints
from robustsat.concepts import Concept, Conjunction
from robustsat.concepts.base import MAX_VARIABLES, checked_bit, checked_list, checked_position
from robustsat.concepts.circuit import pack_columns, unpack_word, unpack_words
from robustsat.concepts.convertible import Convertible, as_concept
from robustsat.errors import InputError, LimitExceeded
from robustsat.theory.arguments import Seed, bits, fraction, generator, whole
from robustsat.theory.diagrams import Diagram, Node

MAX_TABLE_BITS = 20  # a table is made of at most 2**20 points

Event = Concept | Convertible | Mapping[int, int]


class Distribution(ABC):
    """A distribution on `n` bits."""

    n: int
    sequential = False  # whether it weighs a diagram in the order x0, x1, ...

    def mass(self, x: Any) -> Fraction:
        """The probability of one point, such as [0, 1, 1] or "011"."""
        point = bits("x", x, 1)
        if len(point) != self.n:
            raise InputError(f"got a point of {len(point)} bits; expected {self.n}")
        return self._mass(point)

    def sample(self, size: int, seed: Seed = None) -> Ints:
        """Independent points, as rows of 0s and 1s."""
        return self._sample(whole("size", size), generator(seed)).astype(np.int8)

    def marginal(self, variables: Iterable[int]) -> Distribution:
        """The distribution of these variables, which become x0, x1, ... in the order given."""
        kept = [checked_position(v, self.n) for v in checked_list(variables, "a list of variables")]
        if not kept or len(set(kept)) < len(kept):
            raise InputError(f"got the variables {kept!r:.80}; expected one or more, all distinct")
        return self._marginal(kept)

    def conditional(self, event: Event) -> Distribution:
        """The distribution of all n bits, given a concept or some values such as {0: 1, 3: 0}."""
        if isinstance(event, Mapping):
            signs = {checked_position(v, self.n): checked_bit(b, "a bit") for v, b in event.items()}
            event = Conjunction([v + 1 if bit else -v - 1 for v, bit in signs.items()], self.n)
        event = as_concept(event)
        if not isinstance(event, Concept) or event.n != self.n:
            raise InputError(f"got {event!r:.80}; expected values or a concept on {self.n} bits")
        return self._conditional(event)

    @cached_property
    def alpha(self) -> Fraction | float:
        """The log-Lipschitz constant: the largest ratio between two neighbours' masses.

        It is infinite unless every point has mass (Definition 31).
        """
        return self._alpha()

    @cached_property
    def eta(self) -> Fraction:
        """1 / (1 + alpha), the least chance of either value of a bit, whatever the others are."""
        return Fraction(1 / (1 + self.alpha))

    @property
    @abstractmethod
    def table(self) -> Table:
        """The same distribution, point by point."""

    @abstractmethod
    def weigh(self, diagram: Diagram, points: Node) -> Fraction:
        """The probability of a set."""

    @abstractmethod
    def _mass(self, point: Bools) -> Fraction: ...

    @abstractmethod
    def _sample(self, size: int, rng: np.random.Generator) -> np.ndarray: ...

    @abstractmethod
    def _marginal(self, kept: list[int]) -> Distribution: ...

    def _conditional(self, event: Concept) -> Distribution:
        table = self.table
        kept = dict(compress(table.weights.items(), event.predict(table.points)))
        if not kept:
            raise InputError(f"got the condition {event!r:.80}; expected one that can happen")
        return Table.from_weights(kept, self.n)

    def _alpha(self) -> Fraction | float:
        weights = self.table.weights
        if len(weights) < 2**self.n:
            return math.inf
        high = low = 1
        for point, weight in weights.items():
            lightest = min([weights[point ^ 1 << i] for i in range(self.n)])
            if weight * low > high * lightest:
                high, low = weight, lightest
        return Fraction(high, low)


class Product(Distribution):
    """Independent bits: x_i is 1 with probability `chances[i]`.

    >>> Product(["1/3", 0.5]).mass([1, 0])
    Fraction(1, 6)
    """

    def __init__(self, chances: Iterable[Any]) -> None:
        given = checked_list(chances, "a list of probabilities, one per bit")
        self.chances = tuple(fraction("a probability", chance) for chance in given)
        self.n = whole("the number of probabilities", len(given), 1)

    @cached_property
    def table(self) -> Table:
        check_table_size(sum(0 < chance < 1 for chance in self.chances))
        weights = {0: 1}
        for i, chance in enumerate(self.chances):
            sides = (0, chance.denominator - chance.numerator), (1 << i, chance.numerator)
            weights = {x | bit: w * odds for bit, odds in sides if odds for x, w in weights.items()}
        return Table.from_weights(weights, self.n)

    def weigh(self, diagram: Diagram, points: Node) -> Fraction:
        return diagram.weigh_product(points, self.chances)

    def _mass(self, point: Bools) -> Fraction:
        factors = Counter(p if bit else 1 - p for p, bit in zip(self.chances, point, strict=True))
        return math.prod((p**count for p, count in factors.items()), start=Fraction(1))

    def _sample(self, size: int, rng: np.random.Generator) -> Bools:
        return rng.random((size, self.n)) < np.array(self.chances, dtype=float)

    def _marginal(self, kept: list[int]) -> Product:
        return Product(self.chances[v] for v in kept)

    def _conditional(self, event: Concept) -> Distribution:
        if not isinstance(event, Conjunction):
            return super()._conditional(event)
        chances = list(self.chances)
        for literal in event.literals:
            if chances[abs(literal) - 1] == (literal < 0):
                raise InputError(f"got the condition {event!r:.80}; expected one that can happen")
            chances[abs(literal) - 1] = Fraction(literal > 0)
        return Product(chances)

    def _alpha(self) -> Fraction | float:
        rarest = min(min(p, 1 - p) for p in set(self.chances))
        return (1 - rarest) / rarest if rarest else math.inf

    def __repr__(self) -> str:
        return f"Product({[str(chance) for chance in self.chances]})"


class Uniform(Product):
    """Every point of {0,1}^n is as likely as any other."""

    def __init__(self, n: int) -> None:
        self.n = whole("n", n, 1, MAX_VARIABLES)
        self.chances = (Fraction(1, 2),) * self.n

    def __repr__(self) -> str:
        return f"Uniform({self.n})"


class Table(Distribution):
    """Explicit masses that sum to 1. Points that are left out have none.

    `weights` maps each point of the support to a whole number, and these sum to `total`.

    >>> Table({"00": "1/2", "11": "1/2"}).marginal([1]).alpha
    Fraction(1, 1)
    """

    weights: dict[int, int]
    total: int

    def __init__(self, masses: Mapping[Any, Any]) -> None:
        if not isinstance(masses, Mapping) or not masses:
            raise InputError(f"got {masses!r:.60}; expected a mapping from points to their masses")
        points = bits("the points", [bits("a point", point, 1) for point in masses], 2)
        exact = [fraction("a mass", mass) for mass in masses.values()]
        if sum(exact) != 1:
            raise InputError(f"got masses that sum to {sum(exact)}; expected 1")
        self.n = whole("the length of a point", points.shape[1], 1)
        self.total = math.lcm(*(mass.denominator for mass in exact))
        self.weights = _gather(points, (int(mass * self.total) for mass in exact))

    @classmethod
    def from_weights(cls, weights: dict[int, int], n: int) -> Table:
        """From the positive whole weights of points written as integers. Nothing is checked."""
        table = cls.__new__(cls)
        table.n, table.weights, table.total = n, weights, sum(weights.values())
        return table

    @classmethod
    def from_sample(cls, X: Any) -> Table:
        """The empirical distribution of some rows."""
        rows = bits("X", X, 2)
        if not rows.size:
            raise InputError(f"got shape {rows.shape} for X; expected at least one row and one bit")
        return cls.from_weights(_gather(rows, [1] * len(rows)), rows.shape[1])

    @property
    def table(self) -> Table:
        return self

    @cached_property
    def points(self) -> Bools:
        """The support, as rows in the order of `weights`."""
        return unpack_words(list(self.weights), self.n).T

    def weigh(self, diagram: Diagram, points: Node) -> Fraction:
        inside = diagram.contains(points, self.points)
        return Fraction(sum(compress(self.weights.values(), inside)), self.total)

    def moved_to(self, images: Bools) -> Table:
        """The distribution after each row of `points` goes to that row of `images`."""
        return Table.from_weights(_gather(images, self.weights.values()), images.shape[1])

    def _mass(self, point: Bools) -> Fraction:
        return Fraction(self.weights.get(pack_columns(point[:, None])[0], 0), self.total)

    def _sample(self, size: int, rng: np.random.Generator) -> Bools:
        chances = [weight / self.total for weight in self.weights.values()]
        return self.points[rng.choice(len(chances), size, p=chances)]

    def _marginal(self, kept: list[int]) -> Table:
        return self.moved_to(self.points[:, kept])

    def __repr__(self) -> str:
        masses = {
            "".join(map(str, unpack_word(point, self.n))): str(Fraction(weight, self.total))
            for point, weight in self.weights.items()
        }
        return f"Table({masses})"


def checked_distribution(distribution: Any, n: int | None = None) -> Distribution:
    if not isinstance(distribution, Distribution):
        raise InputError(
            f"got {distribution!r:.60}; expected a distribution such as Product([...])"
        )
    if n is not None and distribution.n != n:
        raise InputError(f"got a distribution on {distribution.n} bits; expected {n}")
    return distribution


def or_uniform(distribution: Distribution | None, n: int) -> Distribution:
    return Uniform(n) if distribution is None else checked_distribution(distribution, n)


def check_table_size(free_bits: int) -> None:
    if free_bits > MAX_TABLE_BITS:
        raise LimitExceeded(
            f"this needs a table of 2**{free_bits} points; the limit is 2**{MAX_TABLE_BITS}"
        )


def _gather(rows: Bools, weights: Iterable[int]) -> dict[int, int]:
    """The total weight of each distinct row that has any."""
    totals: dict[int, int] = {}
    for point, weight in zip(pack_columns(rows.T), weights, strict=True):
        if weight:
            totals[point] = totals.get(point, 0) + weight
    return totals
