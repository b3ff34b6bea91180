"""Spaces of values that need not be listed, and the ways to combine them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, reduce
from operator import add
from random import Random
from typing import Any, NamedTuple

from robustsat.errors import InputError


class Indexed:
    """`size` values, of which `at(i)` makes the i-th. `+` puts two spaces end to end.

    `pick` draws an index for a sample. It may favour the rare values at which claims tend to fail.
    """

    unknown: Callable[..., Any] | None = None  # its encoding, which derived spaces lack

    def __init__(
        self, size: int, at: Callable[[int], Any], *, pick: Callable[[Random], int] | None = None
    ) -> None:
        self.size, self.at = size, at
        self.pick = pick or (lambda rng: rng.randrange(size))

    @classmethod
    def of(cls, values: Any) -> Indexed:
        if isinstance(values, Indexed):
            return values
        if isinstance(values, Sampler):  # it is a tuple, and would pass for a space of one value
            raise InputError("got a sampler inside another space; expected a finite space")
        listed = values if isinstance(values, Sequence) else list(values)
        return cls(len(listed), listed.__getitem__)

    def map(self, make: Callable[[Any], Any]) -> Indexed:
        at = lru_cache(maxsize=1024)(lambda i: make(self.at(i)))
        return Indexed(self.size, at, pick=self.pick)

    def sample(self, count: int, rng: Random) -> Iterator[Any]:
        """The values at so many distinct indices, or at all of them if there are fewer."""
        seen: set[int] = set()
        for _ in range(min(count, self.size)):
            index = self.pick(rng)
            while index in seen:
                index = rng.randrange(self.size)
            seen.add(index)
            yield self.at(index)

    def __add__(self, other: Indexed) -> Indexed:
        size = self.size

        def at(index: int) -> Any:
            return self.at(index) if index < size else other.at(index - size)

        def pick(rng: Random) -> int:  # by size, a sample would never meet the smaller space
            first = size and (not other.size or rng.randrange(2))
            return self.pick(rng) if first else size + other.pick(rng)

        return Indexed(size + other.size, at, pick=pick)

    def __iter__(self) -> Iterator[Any]:
        return map(self.at, range(self.size))


class Sampler(NamedTuple):
    """A space that is never exhausted. `draw` takes a seeded `random.Random`."""

    draw: Callable[[Random], Any]


def has_unknown(space: Any) -> bool:
    """Whether the solver can stand in for all of its values at once."""
    return isinstance(space, Indexed) and space.unknown is not None


def tuples(*spaces: Any) -> Indexed:
    """One value from each finite space."""
    axes = [Indexed.of(space) for space in spaces]

    def at(index: int) -> tuple[Any, ...]:
        values = []
        for axis in reversed(axes):
            index, digit = divmod(index, axis.size)
            values.append(axis.at(digit))
        return tuple(reversed(values))

    def pick(rng: Random) -> int:
        return reduce(lambda index, axis: index * axis.size + axis.pick(rng), axes, 0)

    return Indexed(math.prod(axis.size for axis in axes), at, pick=pick)


def subsets(items: Sequence[Any], most: int) -> Indexed:
    """The lists of at most so many of the items, shortest first."""

    def of_size(size: int) -> Indexed:
        def at(index: int) -> list[Any]:  # the combinatorial number system
            chosen, position = [], len(items)
            for left in range(size, 0, -1):
                while math.comb(position, left) > index:
                    position -= 1
                index -= math.comb(position, left)
                chosen.append(items[position])
            return chosen[::-1]

        return Indexed(math.comb(len(items), size), at)

    return reduce(add, map(of_size, range(most + 1)))
