from itertools import combinations
from random import Random

import pytest

import robustsat as rs
from robustsat import theory
from tests.theory import naive


def random_cnfs(count, n=4, most=7):
    rng, literals = Random(0), [*range(-n, 0), *range(1, n + 1)]
    for _ in range(count):
        widths = rng.choice([(2,), (1, 2, 2, 3), (2, 3)])
        yield [rng.sample(literals, rng.choice(widths)) for _ in range(rng.randrange(most + 1))]


def naive_closure(formula, keep_tautologies):
    clauses, grown = None, set(map(frozenset, formula))
    while clauses != grown:
        clauses = {c for c in grown if keep_tautologies or not any(-p in c for p in c)}
        grown = {(a - {p}) | (b - {-p}) for a in clauses for b in clauses for p in a if -p in b}
        grown = clauses | {c for c in grown if keep_tautologies or not any(-p in c for p in c)}
    return clauses


def all_subsets(items):
    return [chosen for size in range(len(items) + 1) for chosen in combinations(items, size)]


def covers(literals, formula):
    return all(set(clause) & set(literals) for clause in formula)


def is_matching(clauses):
    return all(not set(a) & set(b) for a, b in combinations(clauses, 2))


@pytest.mark.parametrize("keep", [False, True])
def test_closure_equals_brute_force(keep):
    for formula in random_cnfs(200, n=3 if keep else 4):
        closure = theory.resolution_closure(formula, keep_tautologies=keep)
        assert len(closure) == len(naive_closure(formula, keep))
        assert set(map(frozenset, closure)) == naive_closure(formula, keep)
        satisfiable = any(
            all(any(naive.satisfies(x, p) for p in c) for c in formula) for x in naive.cube(4)
        )
        assert satisfiable == ([] not in closure)


def test_covers_equal_brute_force():
    for formula in random_cnfs(120):
        every = [c for c in all_subsets([-4, -3, -2, -1, 1, 2, 3, 4]) if covers(c, formula)]
        minimum, minimal = theory.minimum_cover(formula), theory.minimal_cover(formula)
        assert covers(minimum, formula) and len(minimum) == len(every[0])
        assert covers(minimal, formula)
        assert not any(covers(set(minimal) - {literal}, formula) for literal in minimal)


def test_matchings_equal_brute_force():
    for formula in random_cnfs(120):
        clauses = set(map(frozenset, formula))
        maximum, maximal = theory.maximum_matching(formula), theory.maximal_matching(formula)
        for matching in (maximum, maximal):
            assert is_matching(matching) and set(map(frozenset, matching)) <= clauses
            assert not any(is_matching([*matching, clause]) for clause in clauses)
        assert len(maximum) == max(map(len, filter(is_matching, all_subsets(clauses))))
        disjoint = theory.variable_disjoint_matching(maximum)
        assert is_matching([set(map(abs, clause)) for clause in disjoint])
        assert 4 * len(disjoint) >= len(maximum)


def test_a_cycle_of_100_implications_closes():
    cycle = [[-v, v % 100 + 1] for v in range(1, 101)]
    closure = theory.resolution_closure(cycle)
    assert len(closure) == 100 * 99
    assert len(theory.minimum_cover(cycle)) == len(theory.maximum_matching(cycle)) == 100
    with pytest.raises(rs.LimitExceeded, match="5,000 clauses"):
        theory.resolution_closure(cycle, limit=5000)


def test_a_hard_cover_is_refused_in_time():
    rng = Random(0)
    with pytest.raises(rs.LimitExceeded, match="timeout"):
        theory.minimum_cover([rng.sample(range(1, 300), 3) for _ in range(2000)], timeout=0.05)


def test_the_empty_clause():
    assert theory.resolution_closure([[1], [-1]]) == [[], [-1], [1]]
    assert theory.maximum_matching([[], [1, 2]]) == [[], [1, 2]]
    for cover in (theory.minimum_cover, theory.minimal_cover):
        with pytest.raises(rs.InputError, match="empty clause"):
            cover([[1], []])


@pytest.mark.parametrize("formula", [[[0]], [[1.5]], [["x0"]], [1, 2], None, [[True]]])
def test_bad_clauses(formula):
    with pytest.raises(rs.InputError, match="expected"):
        theory.resolution_closure(formula)
