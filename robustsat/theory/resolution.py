"""Clauses, and their closure under resolution (Section 5.3).

A clause is a list of DIMACS integers: x0 is 1 and ~x0 is -1.
"""

from collections import defaultdict
from collections.abc import Iterable

from robustsat.concepts.base import is_whole
from robustsat.errors import InputError, LimitExceeded
from robustsat.theory.arguments import whole

Clause = frozenset[int]
Clauses = Iterable[Iterable[int]]

CLAUSE_LIMIT = 200_000
_STEPS_PER_CLAUSE = 25  # wide clauses yield the same resolvent over and over


def read_clauses(clauses: Clauses) -> list[Clause]:
    """The distinct clauses, in their order."""
    try:
        listed = [list(clause) for clause in clauses]
    except TypeError as error:
        raise InputError(f"got {clauses!r:.60}; expected a list of lists of literals") from error
    for clause in listed:
        for literal in clause:
            if not is_whole(literal) or literal == 0:
                raise InputError(f"got the literal {literal!r:.60}; expected a non-zero integer")
    return list(dict.fromkeys(frozenset(map(int, clause)) for clause in listed))


def by_variable(literals: Iterable[int]) -> list[int]:
    """Literals in the order x0, ~x0, x1, ..."""
    return sorted(sorted(literals, reverse=True), key=abs)


def is_tautology(clause: Iterable[int]) -> bool:
    literals = frozenset(clause)
    return len(set(map(abs, literals))) < len(literals)


def resolution_closure(
    clauses: Clauses, limit: int = CLAUSE_LIMIT, keep_tautologies: bool = False
) -> list[list[int]]:
    """Res*: the smallest set that holds the clauses and all its own resolvents, shortest first.

    Tautologies are dropped and subsumed clauses are kept. The closure holds the empty clause
    exactly when the formula is unsatisfiable. Raises LimitExceeded past `limit` clauses, or past
    25 times as many resolution steps.

    >>> resolution_closure([[1, 2], [-1, 3], [-1, -2]])
    [[-1, -2], [-1, 3], [1, 2], [2, 3]]
    """
    closure = _Closure(whole("limit", limit), keep_tautologies)
    closure.add(set(read_clauses(clauses)))
    while closure.waiting:
        clause = closure.waiting.pop()
        for pivot in clause:
            closure.resolve(clause - {pivot}, pivot)
    listed = sorted(by_variable(clause) for clause in closure.clauses)
    return sorted(listed, key=len)


class _Closure:
    """Saturation. Invariant: any two clauses that are no longer waiting have been resolved."""

    def __init__(self, limit: int, keep_tautologies: bool) -> None:
        self.clauses: set[Clause] = set()
        self.waiting: list[Clause] = []
        self._limit, self._keep_tautologies = limit, keep_tautologies
        self._steps = 0
        # What stands beside each literal: in clauses of two, and in the other finished clauses.
        self._partners: dict[int, set[int]] = defaultdict(set)
        self._rests: dict[int, list[Clause]] = defaultdict(list)

    def add(self, candidates: set[Clause]) -> None:
        for clause in candidates - self.clauses:
            if self._keep_tautologies or not is_tautology(clause):
                self.clauses.add(clause)
                self.waiting.append(clause)
                if len(clause) == 2:
                    first, second = clause
                    self._partners[first].add(second)
                    self._partners[second].add(first)
        if len(self.clauses) > self._limit or self._steps > self._limit * _STEPS_PER_CLAUSE:
            raise LimitExceeded(
                f"the closure is past the limit of {self._limit:,} clauses or "
                f"{self._limit * _STEPS_PER_CLAUSE:,} resolution steps; pass a larger limit"
            )

    def resolve(self, rest: Clause, pivot: int) -> None:
        """Resolve the clause `rest | pivot` with those that hold the pivot's complement."""
        partners, others = self._partners[-pivot], self._rests[-pivot]
        if len(rest) == 1:
            # One set difference skips the known resolvents, which are nearly all of a 2-CNF's.
            partners = partners - self._partners[min(rest)]
        else:
            self._rests[pivot].append(rest)
        self._steps += len(partners) + len(others)
        self.add({rest | {partner} for partner in partners} | {rest | other for other in others})
