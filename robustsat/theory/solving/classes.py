"""An unknown member of each space, chosen by selector inputs.

Each encoding has exactly the members of its namesake in `spaces`. Every space is closed under
permuting the variables, and one that is not closed under negating them says so to the network.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from robustsat import concepts
from robustsat.theory.regions import Region
from robustsat.theory.solving.network import ClaimNetwork
from robustsat.theory.solving.unknowns import UnknownConcept, UnknownNumber, UnknownRegion
from robustsat.theory.terms import all_terms

_COMPARED_POINTS = 32  # in each lex-leader constraint; any prefix of the truth table is sound

Solution = Callable[[int], bool]  # the value of an input
Selectors = dict[int, int]  # for each DIMACS literal, the input that puts it in a term


class Member(NamedTuple):
    """An unknown, how to read it from a solution, and any rule of its own that breaks symmetry."""

    unknown: Any
    read: Callable[[Solution], Any]
    in_order: list[int] | None = None  # true of any member, after permuting its variables
    unnegated: Sequence[int] = ()  # true as well, after also negating some of them


def function(network: ClaimNetwork, n: int, monotone: bool = False) -> Member:
    table = network.new_inputs(2**n)
    if monotone:
        network.may_negate = False
        for x, signal in enumerate(table):
            network.require_if(signal, network.all_of(table[x | 1 << i] for i in range(n)))

    def read(value: Solution) -> Region:
        return Region(sum(value(signal) << x for x, signal in enumerate(table)), n)

    return Member(UnknownRegion(network, table), read)


def conjunction(network: ClaimNetwork, n: int, monotone: bool) -> Member:
    term = _term(network, n, n, monotone)
    unknown = UnknownConcept(_where(network, term, n), "conjunction")
    return Member(unknown, lambda value: concepts.Conjunction(_chosen(term, value), n))


def parity(network: ClaimNetwork, n: int) -> Member:
    used, bias = dict(enumerate(network.new_inputs(n))), network.new_input()
    table = [bias]
    for selector in used.values():
        table += [network.xor([signal, selector]) for signal in table]
    unknown = UnknownConcept(UnknownRegion(network, table), "parity")
    return Member(unknown, lambda v: concepts.Parity(_chosen(used, v), int(v(bias)), n=n))


def decision_list(
    network: ClaimNetwork, n: int, k: int, most: int, monotone: bool, minimal: bool = False
) -> Member:
    """The list ends at its first empty term, whose label is the default."""
    terms = [*(_term(network, n, k, monotone) for _ in range(most)), {}]
    labels, passed = network.new_inputs(most + 1), [_where(network, term, n) for term in terms]
    for term, later in pairwise(terms):
        network.require_if(network.any_of(later.values()), network.any_of(term.values()))
    table, stops = [labels[-1]] * 2**n, [UnknownRegion(network, [-network.true] * 2**n)]
    for label, where in zip(labels[::-1], passed[::-1], strict=True):
        table = [
            network.ite(hit, label, rest) for hit, rest in zip(where.table, table, strict=True)
        ]
    for where in passed:
        stops.append(stops[-1] | where)

    def read(value: Solution) -> concepts.DecisionList:
        nodes = [(_chosen(t, value), int(value(b))) for t, b in zip(terms, labels, strict=True)]
        end = next(place for place, (term, _) in enumerate(nodes) if not term)
        return concepts.DecisionList(nodes[:end], nodes[end][1], n=n)

    unknown = UnknownConcept(UnknownRegion(network, table), stops=stops)
    if not minimal:
        return Member(unknown, read)
    tests = [(place, *test) for place, term in enumerate(terms, 1) for test in term.items()]
    for variable in range(1, n + 1):
        uses = [selector for _, literal, selector in tests if abs(literal) == variable]
        network.required.append(-network.at_least(2, uses))
    in_order = [-selector for place, literal, selector in tests if abs(literal) != place]
    return Member(unknown, read, in_order, [-s for _, literal, s in tests if literal < 0])


def dnf(network: ClaimNetwork, n: int, k: int, most: int) -> Member:
    used = {term: network.new_input() for term in all_terms(n, k)}
    network.required.append(-network.at_least(most + 1, used.values()))
    covers = [(Region.of_term(term, n), selector) for term, selector in used.items()]
    table = [network.any_of(s for points, s in covers if x in points) for x in range(2**n)]
    unknown = UnknownConcept(UnknownRegion(network, table))
    return Member(unknown, lambda value: dnf_formula(_chosen(used, value), n))


def dnf_formula(terms: Sequence[Sequence[int]], n: int) -> concepts.Formula:
    return concepts.Formula(
        " | ".join(f"({concepts.Conjunction(t, n)})" for t in terms) or False, n
    )


def tree(network: ClaimNetwork, n: int, depth: int) -> Member:
    def grow(left: int) -> tuple[list[list[int]], Callable[[Solution], Any]]:
        """A subtree's truth table, then where it stops by each depth; and how to read it."""
        label = network.new_input()
        leaf = [[label] * 2**n, *[[network.true] * 2**n] * (left + 1)]
        if not left:
            return leaf, lambda value: int(value(label))
        test = _term(network, n, 1, monotone=True, is_closed=True)
        splits, ones = network.any_of(test.values()), _where(network, test, n).table
        (low, read_low), (high, read_high) = grow(left - 1), grow(left - 1)
        below = [list(map(network.ite, ones, *pair)) for pair in zip(high, low, strict=True)]
        below.insert(1, [-network.true] * 2**n)

        def read(value: Solution) -> Any:
            if tested := _chosen(test, value):
                return tested[0] - 1, read_low(value), read_high(value)
            return int(value(label))

        pairs = zip(below, leaf, strict=True)
        return [list(map(network.ite, [splits] * 2**n, *pair)) for pair in pairs], read

    tables, read = grow(depth)
    region, *stops = (UnknownRegion(network, table) for table in tables)
    unknown = UnknownConcept(region, stops=stops)
    return Member(unknown, lambda value: concepts.DecisionTree(read(value), n))


def halfspace(network: ClaimNetwork, n: int, weight: int) -> Member:
    """Negating a variable moves the threshold, which may then leave its range."""
    network.may_negate = False
    numbers = [_integer(network, -weight, weight) for _ in range(n)]
    numbers.append(_integer(network, -n * weight, n * weight + 1))
    sums = [-numbers[-1]]
    for number in numbers[:-1]:
        sums += [partial + number for partial in sums]

    def read(value: Solution) -> Any:
        *weights, threshold = (
            int(sum(w for w, s in number.terms if s == network.true or value(s)))
            for number in numbers
        )
        return concepts.Halfspace(weights, threshold=threshold)

    table = [(total >= 0).signal for total in sums]
    return Member(UnknownConcept(UnknownRegion(network, table)), read)


def representative(network: ClaimNetwork, member: Member) -> list[int]:
    """Signals that hold for some image of any instance, under the symmetries that the claim keeps.

    Only one unknown may be restricted so. Unless it has a rule of its own, its truth table is the
    least of its images (Crawford, Ginsberg, Luks and Roy 1996).
    """
    if not network.may_permute:
        return []
    if member.in_order is not None:
        return [*member.in_order, *(member.unnegated if network.may_negate else ())]
    table, n = member.unknown.region.table, member.unknown.n
    points = range(2**n)
    moves = [[x ^ 3 << i if x >> i & 3 in (1, 2) else x for x in points] for i in range(n - 1)]
    moves += [[x ^ 1 << i for x in points] for i in range(n) if network.may_negate]
    signals = []
    for move in moves:
        no_greater = network.true
        for x in reversed([x for x in points if x < move[x]][:_COMPARED_POINTS]):
            pair = -table[x], table[move[x]]
            tied = network.all_of([network.any_of(pair), no_greater])
            no_greater = network.any_of([network.all_of(pair), tied])
        signals.append(no_greater)
    return signals


def _term(
    network: ClaimNetwork, n: int, k: int, monotone: bool, is_closed: bool = False
) -> Selectors:
    """At most k literals on distinct variables. A tree `is_closed`: it can swap its branches."""
    signs = (1,) if monotone else (1, -1)
    term = {v * sign: network.new_input() for v in range(1, n + 1) for sign in signs}
    network.required += [-network.all_of([term[v], term[-v]]) for v in term if v < 0]
    if k < n:
        network.required.append(-network.at_least(k + 1, term.values()))
    if monotone and not is_closed:
        network.may_negate = False
    return term


def _where(network: ClaimNetwork, term: Selectors, n: int) -> UnknownRegion:
    def holds(x: int) -> int:
        return network.all_of(-s for v, s in term.items() if x >> abs(v) - 1 & 1 != (v > 0))

    return UnknownRegion(network, map(holds, range(2**n)))


def _chosen(selectors: dict[Any, int], value: Solution) -> list[Any]:
    return [choice for choice, selector in selectors.items() if value(selector)]


def _integer(network: ClaimNetwork, low: int, high: int) -> UnknownNumber:
    digits = network.new_inputs((high - low).bit_length())
    number = UnknownNumber(network, [(1 << place, s) for place, s in enumerate(digits)]) + low
    network.required.append((number <= high).signal)
    return number
