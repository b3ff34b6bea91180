"""An upper bound on a sum: of changed features, of costs, or of what leaves fall short by.

Small sums use the generalised totalizer (Joshi, Martins and Manquinho 2015; with unit weights,
Bailleux and Boufkhad 2003), on which unit propagation is strong. The others use binary adders
(Warners 1998), whose size is linear in the digits. Weights are Python integers of any length.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from itertools import pairwise, product

from robustsat.cnf.clauses import Clauses

# (weight, literal) pairs. A term is worth the largest weight among its true literals, or else 0.
Term = Sequence[tuple[int, int]]
Unary = dict[int, int]  # by rising value: a literal that is forced when the sum is at least that

_TOTALIZER_CLAUSES = 100_000  # the most that a weighted totalizer may take
_COUNTER_CLAUSES = 1_000_000  # the same, where all weights are equal


def at_most(
    clauses: Clauses, guard: int, terms: Sequence[Term], bound: int, digits: int | None = None
) -> None:
    """If `guard` is true, the terms add up to at most `bound`, which is not negative.

    With `digits`, unequal weights are rounded down until the bound has that many binary digits.
    That admits more assignments, and never fewer.
    """
    for term in terms:
        clauses.rows += [[-guard, -literal] for weight, literal in term if weight > bound]
    terms = [[pair for pair in term if 0 < pair[0] <= bound] for term in terms]
    weights = {weight for term in terms for weight, _ in term}
    unit = math.gcd(*weights) or 1
    if digits is not None and len(weights) > 1:
        unit <<= max((bound // unit).bit_length() - digits, 0)
    bound //= unit
    terms = [[(w // unit, literal) for w, literal in term if w >= unit] for term in terms]
    terms = [term for term in terms if term]
    if sum(max(term)[0] for term in terms) <= bound:
        return
    allowed = _COUNTER_CLAUSES if len(weights) == 1 else _TOTALIZER_CLAUSES
    encode = _totalizer if _totalizer_size(terms, bound) <= allowed else _adders
    encode(clauses, guard, terms, bound)


def _totalizer_size(terms: Sequence[Term], bound: int) -> int:
    """An upper bound on the totalizer's number of clauses."""
    level = [(len({weight for weight, _ in term}), max(term)[0]) for term in terms]
    size = 0
    while len(level) > 2:
        merged = []
        for (count, top), (other_count, other_top) in zip(level[::2], level[1::2], strict=False):
            pairs = (count + 1) * (other_count + 1)
            size += pairs
            merged.append((min(pairs - 1, top + other_top, bound), top + other_top))
        level = merged + level[2 * len(merged) :]
    return size


def _totalizer(clauses: Clauses, guard: int, terms: Sequence[Term], bound: int) -> None:
    level = [_unary(clauses, term) for term in terms]
    while len(level) > 1:
        merged = []
        for left, right in zip(level[::2], level[1::2], strict=False):
            clauses.checkpoint()
            _forbid_overflow(clauses, guard, left, right, bound)
            merged.append(_merge(clauses, left, right, bound) if len(level) > 2 else {})
        level = merged + level[2 * len(merged) :]


def _unary(clauses: Clauses, term: Term) -> Unary:
    if len(term) == 1:
        return dict(term)
    levels = _ladder(clauses, {weight for weight, _ in term})
    clauses.rows += [[-literal, levels[weight]] for weight, literal in term]
    return levels


def _ladder(clauses: Clauses, values: set[int]) -> Unary:
    levels = {value: clauses.variable() for value in sorted(values)}
    clauses.rows += [[-higher, lower] for lower, higher in pairwise(levels.values())]
    return levels


def _merge(clauses: Clauses, left: Unary, right: Unary, bound: int) -> Unary:
    pairs = [(a, b) for a in left for b in right if a + b <= bound]
    levels = _ladder(clauses, {a + b for a, b in pairs}.union(left, right))
    clauses.rows += [[-side[value], levels[value]] for side in (left, right) for value in side]
    clauses.rows += [[-left[a], -right[b], levels[a + b]] for a, b in pairs]
    return levels


def _forbid_overflow(clauses: Clauses, guard: int, left: Unary, right: Unary, bound: int) -> None:
    """Higher levels force lower ones, so the least partner that is too large stands for all."""
    for value, literal in left.items():
        if partner := next((right[other] for other in right if value + other > bound), 0):
            clauses.add([-guard, -literal, -partner])


def _adders(clauses: Clauses, guard: int, terms: Sequence[Term], bound: int) -> None:
    """Add a constant such that a sum above the bound carries out of the last column."""
    width = bound.bit_length()
    columns: list[deque[int]] = [deque() for _ in range(width + 1)]
    for term in terms:
        clauses.checkpoint()
        for place, literal in _binary(clauses, term).items():
            columns[place].append(literal)
    for place in range(width):
        clauses.checkpoint()
        column = columns[place]
        if not bound >> place & 1:
            column.append(guard)
        while len(column) > 1:
            digit, carry = _add(clauses, [column.popleft() for _ in range(min(len(column), 3))])
            column.append(digit)
            columns[place + 1].append(carry)
    clauses.rows += [[-guard, -carry] for carry in columns[width]]


def _binary(clauses: Clauses, term: Term) -> dict[int, int]:
    """The literals, by place, of a number that is at least the term."""
    used = [p for p in range(max(term)[0].bit_length()) if any(w >> p & 1 for w, _ in term)]
    if len(term) == 1:
        return dict.fromkeys(used, term[0][1])
    number = {place: clauses.variable() for place in used}
    for weight, literal in _unary(clauses, term).items():
        excuses: list[int] = []  # higher digits where the number could exceed the weight
        for place in reversed(used):
            if weight >> place & 1:
                clauses.add([-literal, number[place], *excuses])
            else:
                excuses.append(number[place])
    return number


def _add(clauses: Clauses, inputs: list[int]) -> tuple[int, int]:
    """A digit and a carry that together are worth at least two or three inputs."""
    digit, carry = clauses.variable(), clauses.variable()
    for taken in product((False, True), repeat=len(inputs)):
        premise = [-literal for literal, is_taken in zip(inputs, taken, strict=True) if is_taken]
        if premise:
            clauses.add(premise + ([digit, carry], [carry], [digit])[len(premise) - 1])
    return digit, carry
