"""Unknown truth values, numbers, regions and concepts.

Each operation here means exactly what it does on definite values. Any other is refused.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any

from robustsat.theory.arguments import whole
from robustsat.theory.distributions import Distribution, or_uniform
from robustsat.theory.opaque import Unknown
from robustsat.theory.regions import Region
from robustsat.theory.solving.network import ClaimNetwork, Weighted


class UnknownTruth(Unknown):
    def __init__(self, network: ClaimNetwork, signal: int) -> None:
        self.network, self.signal = network, signal

    def __and__(self, other: Any) -> UnknownTruth:
        return self._with(other, self.network.all_of)

    def __or__(self, other: Any) -> UnknownTruth:
        return self._with(other, self.network.any_of)

    def __xor__(self, other: Any) -> UnknownTruth:
        return self._with(other, self.network.xor)

    def __eq__(self, other: Any) -> Any:
        return self ^ other ^ True

    __rand__, __ror__, __rxor__, __ne__ = __and__, __or__, __xor__, __xor__
    __hash__ = Unknown.__hash__

    def _with(self, other: Any, gate: Callable[[list[int]], int]) -> UnknownTruth:
        if type(other) not in (bool, UnknownTruth):
            self.refuse(f"combines a {type(other).__name__} with")
        signal = self.network.constant(other) if type(other) is bool else other.signal
        return UnknownTruth(self.network, gate([self.signal, signal]))


class UnknownNumber(Unknown):
    """A fraction: the sum of the weights of the true signals."""

    def __init__(self, network: ClaimNetwork, terms: Iterable[Weighted]) -> None:
        self.network, self.terms = network, list(terms)

    def __add__(self, other: Any) -> UnknownNumber:
        if type(other) is UnknownNumber:
            return UnknownNumber(self.network, self.terms + other.terms)
        return UnknownNumber(self.network, [*self.terms, (self._exact(other), self.network.true)])

    def __mul__(self, other: Any) -> UnknownNumber:
        factor = self._exact(other)
        return UnknownNumber(self.network, [(w * factor, signal) for w, signal in self.terms])

    def __truediv__(self, other: Any) -> UnknownNumber:
        return self * (1 / self._exact(other))

    def __neg__(self) -> UnknownNumber:
        return self * -1

    def __sub__(self, other: Any) -> UnknownNumber:
        return -(-self + other)

    def __rsub__(self, other: Any) -> UnknownNumber:
        return -self + other

    def __le__(self, other: Any) -> UnknownTruth:
        return self._below(other, strict=False)

    def __lt__(self, other: Any) -> UnknownTruth:
        return self._below(other, strict=True)

    def __ge__(self, other: Any) -> UnknownTruth:
        return (self < other) ^ True

    def __gt__(self, other: Any) -> UnknownTruth:
        return (self <= other) ^ True

    def __eq__(self, other: Any) -> Any:
        return (self <= other) & (self >= other)

    def __ne__(self, other: Any) -> Any:
        return (self == other) ^ True

    __radd__, __rmul__, __hash__ = __add__, __mul__, Unknown.__hash__

    def _below(self, other: Any, strict: bool) -> UnknownTruth:
        # A Fraction is compared with a float exactly, though their sum or product is rounded.
        gap = self - (Fraction(other) if type(other) is float else other)
        return UnknownTruth(self.network, self.network.sum_at_most(gap.terms, 0, strict))

    def _exact(self, other: Any) -> Fraction:
        if type(other) is UnknownNumber:
            self.refuse("multiplies or divides an unknown by")
        if type(other) not in (int, Fraction):
            self.refuse(f"does arithmetic with a {type(other).__name__}, not a Fraction, on")
        return Fraction(other)


class UnknownRegion(Unknown, Region):
    """A signal for each point. What it inherits from Region reads `members`, and is refused."""

    def __init__(self, network: ClaimNetwork, table: Iterable[int]) -> None:
        self.network, self.table = network, list(table)
        self.n = len(self.table).bit_length() - 1

    @property
    def region(self) -> UnknownRegion:
        return self

    def neighbourhood(self, rho: int) -> UnknownRegion:
        table, steps = self.table, [0, *(1 << variable for variable in range(self.n))]
        for _ in range(min(whole("rho", rho), self.n)):
            table = [self.network.any_of(table[x ^ s] for s in steps) for x in range(len(table))]
        return UnknownRegion(self.network, table)

    def flipped(self, variable: int) -> UnknownRegion:
        self.network.forget_symmetry()
        step = 1 << whole("variable", variable, 0, self.n - 1)
        return UnknownRegion(self.network, [self.table[x ^ step] for x in range(2**self.n)])

    def mass(self, distribution: Distribution | None = None) -> Any:
        table = or_uniform(distribution, self.n).table
        if len(table.weights) < 2**self.n or len(set(table.weights.values())) > 1:
            self.network.forget_symmetry()
        terms = [(Fraction(w, table.total), self.table[x]) for x, w in table.weights.items()]
        return UnknownNumber(self.network, sorted(terms, key=lambda term: term[0]))

    def is_constant(self) -> Any:
        return self.is_empty() | (~self).is_empty()

    def is_empty(self) -> UnknownTruth:
        return UnknownTruth(self.network, -self.network.any_of(self.table))

    def __and__(self, other: Region) -> UnknownRegion:
        return self._with(other, self.network.all_of)

    def __or__(self, other: Region) -> UnknownRegion:
        return self._with(other, self.network.any_of)

    def __xor__(self, other: Region) -> UnknownRegion:
        return self._with(other, self.network.xor)

    def __invert__(self) -> UnknownRegion:
        return UnknownRegion(self.network, [-signal for signal in self.table])

    def __le__(self, other: Region) -> Any:
        return (~(~self | other)).is_empty()

    def __ge__(self, other: Region) -> Any:
        return (~self & other).is_empty()

    def __eq__(self, other: Any) -> Any:
        return (self ^ other).is_empty()

    def __ne__(self, other: Any) -> Any:
        return (self == other) ^ True

    __rand__, __ror__, __rxor__, __hash__ = __and__, __or__, __xor__, Unknown.__hash__

    def _with(self, other: Any, gate: Callable[[Iterable[int]], int]) -> UnknownRegion:
        if type(other) not in (Region, UnknownRegion) or other.n != self.n:
            self.refuse(f"combines something other than a region on {self.n} bits with")
        if type(other) is UnknownRegion:
            theirs = other.table
        else:
            theirs = [self.network.constant(x in other) for x in range(2**self.n)]
            if not other.is_constant():
                self.network.forget_symmetry()
        return UnknownRegion(self.network, map(gate, zip(self.table, theirs, strict=True)))


class UnknownConcept(Unknown):
    """A concept, of which only the function shows, and for a list or tree where inputs stop.

    canonical: the name of its kind, if that kind has only one way to write each function.
    stops: for each depth from 0, the inputs that stop by then. The last stands for all others.
    """

    def __init__(
        self, region: UnknownRegion, canonical: str = "", stops: Iterable[UnknownRegion] = ()
    ) -> None:
        self.network, self.n, self.region = region.network, region.n, region
        self._canonical, self._stops = canonical, list(stops)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:  # `isinstance` asks for this before it says no
        self.refuse("needs the written form of")

    def stops_by(self, depth: int) -> UnknownRegion:
        return self._stops[min(depth, len(self._stops) - 1)]

    def __eq__(self, other: Any) -> Any:
        if type(other) is not UnknownConcept or not "" != self._canonical == other._canonical:
            self.refuse("compares the written form of")
        return self.region == other.region

    def __ne__(self, other: Any) -> Any:
        return (self == other) ^ True

    __hash__ = Unknown.__hash__
