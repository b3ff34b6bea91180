"""Covers and matchings of a CNF, seen as a hypergraph on its literals (Section 5.3).

A cover is a set of literals that meets every clause. A matching is a set of clauses of which no
two share a literal. "Minimum" and "maximum" are by size; "minimal" and "maximal" by inclusion.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from robustsat.errors import InputError, LimitExceeded
from robustsat.theory.arguments import fraction
from robustsat.theory.resolution import Clause, Clauses, by_variable, read_clauses

SOLVER_SECONDS = 60.0


def minimum_cover(clauses: Clauses, timeout: float = SOLVER_SECONDS) -> list[int]:
    """A smallest cover. Raises LimitExceeded if none is proved smallest in `timeout` seconds.

    >>> minimum_cover([[1, 2], [1, 3], [1, -4]])
    [1]
    """
    forced, others = _split_off_units(_coverable(clauses))
    if not others:
        return by_variable(forced)
    literals, incidence = _incidence(others)
    chosen = _choose(incidence, timeout, fewest=True)
    return by_variable(forced | {literals[position] for position in chosen})


def maximum_matching(clauses: Clauses, timeout: float = SOLVER_SECONDS) -> list[list[int]]:
    """A largest matching. Raises LimitExceeded if none is proved largest in `timeout` seconds.

    >>> maximum_matching([[2, 3], [1, 2], [3, 4]])
    [[1, 2], [3, 4]]
    """
    formula = read_clauses(clauses)
    _, others = _split_off_units(formula)
    matching = [clause for clause in formula if len(clause) <= 1]
    if others := [clause for clause in others if clause]:
        chosen = _choose(_incidence(others)[1].T, timeout, fewest=False)
        matching += [others[position] for position in chosen]
    return [by_variable(clause) for clause in matching]


def minimal_cover(clauses: Clauses) -> list[int]:
    """A cover from which no literal can be dropped, in linear time.

    >>> minimal_cover([[1, 2], [2, 3]])
    [2]
    """
    formula = _coverable(clauses)
    holders = defaultdict(list)
    for clause in formula:
        for literal in clause:
            holders[literal].append(clause)
    covering = Counter({clause: len(clause) for clause in formula})
    cover = []
    for literal in sorted(by_variable(holders), key=lambda literal: len(holders[literal])):
        if all(covering[clause] > 1 for clause in holders[literal]):
            covering.subtract(holders[literal])
        else:
            cover.append(literal)
    return by_variable(cover)


def maximal_matching(clauses: Clauses) -> list[list[int]]:
    """A matching to which no clause can be added: each clause in turn is taken if it fits.

    >>> maximal_matching([[2, 3], [1, 2], [3, 4]])
    [[2, 3]]
    """
    return _first_fit(clauses, occupied=int)


def variable_disjoint_matching(clauses: Clauses) -> list[list[int]]:
    """Each clause in turn that shares no variable with those already taken.

    Of a matching M of a k-CNF this keeps at least |M|/(k+1) clauses, as Lemma 23 needs.

    >>> variable_disjoint_matching([[1, 2], [-1, 3], [4]])
    [[1, 2], [4]]
    """
    return _first_fit(clauses, occupied=abs)


def _first_fit(clauses: Clauses, occupied: Callable[[int], int]) -> list[list[int]]:
    taken: set[int] = set()
    matching = []
    for clause in read_clauses(clauses):
        if taken.isdisjoint(map(occupied, clause)):
            taken.update(map(occupied, clause))
            matching.append(by_variable(clause))
    return matching


def _coverable(clauses: Clauses) -> list[Clause]:
    formula = read_clauses(clauses)
    if not all(formula):
        raise InputError("got the empty clause, which no literal covers; expected none")
    return formula


def _split_off_units(formula: list[Clause]) -> tuple[set[int], list[Clause]]:
    """The literals that stand alone, and the clauses without any of them.

    Every cover holds those literals, and some maximum matching holds their unit clauses.
    """
    units = {literal for clause in formula if len(clause) == 1 for literal in clause}
    return units, [clause for clause in formula if units.isdisjoint(clause)]


def _incidence(formula: list[Clause]) -> tuple[list[int], Any]:
    """The literals, and a sparse matrix with a row per clause and a column per literal."""
    from scipy.sparse import csr_array

    occurrences = np.array([literal for clause in formula for literal in clause], dtype=object)
    literals, columns = np.unique(occurrences, return_inverse=True)
    starts = np.cumsum([0, *map(len, formula)], dtype=np.int32)
    return literals.tolist(), csr_array((np.ones(len(columns)), columns.astype(np.int32), starts))


def _choose(incidence: Any, timeout: float, fewest: bool) -> list[int]:
    """The fewest columns that meet each row at least once, or the most that do at most once."""
    from scipy.optimize import milp

    seconds = float(fraction("timeout", timeout, most=None))
    ones = np.ones(incidence.shape[1])
    result = milp(
        ones if fewest else -ones,
        integrality=ones,
        bounds=(0, 1),
        constraints=(incidence, 1, np.inf) if fewest else (incidence, 0, 1),
        options={"mip_rel_gap": 0, "time_limit": seconds},
    )
    if not result.success:
        raise LimitExceeded(
            f"the solver proved no optimum within {seconds:g} s; "
            "pass a larger timeout, or use minimal_cover or maximal_matching"
        )
    return np.flatnonzero(result.x > 0.5).tolist()
