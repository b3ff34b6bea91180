"""Each encoding against arithmetic or a truth table."""

import math
import random
from itertools import product

import numpy as np
import pytest
from pysat.solvers import Minisat22

import robustsat as rs
from robustsat.cnf import clauses as clauses_module
from robustsat.cnf import sums
from robustsat.cnf.clauses import Clauses
from robustsat.cnf.gates import Network
from robustsat.cnf.miter import difference
from robustsat.concepts import Builder
from tests.zoo_synthetic import concept as random_concept


@pytest.fixture(params=["totalizer", "adders"])
def either_encoding(request, monkeypatch):
    if request.param == "adders":
        monkeypatch.setattr(sums, "_TOTALIZER_CLAUSES", -1)
        monkeypatch.setattr(sums, "_COUNTER_CLAUSES", -1)


def admitted(terms, bound, count, digits=None, guarded=True):
    """The assignments of the variables 1 to `count` that extend to a solution."""
    clauses = Clauses()
    clauses.top = guard = count + 1
    sums.at_most(clauses, guard, terms, bound, digits)
    with Minisat22(bootstrap_with=clauses.rows) as solver:
        signs = product(*((-v, v) for v in range(1, count + 1)))
        return {point for point in signs if solver.solve([*point, guard if guarded else -guard])}


@pytest.mark.usefixtures("either_encoding")
@pytest.mark.parametrize("bound", range(9))
def test_counts_are_binomial_sums(bound):
    solutions = admitted([[(1, v)] for v in range(1, 8)], bound, 7)
    assert len(solutions) == sum(math.comb(7, k) for k in range(bound + 1))


@pytest.mark.usefixtures("either_encoding")
def test_weighted_sums_are_exact_and_rounding_only_admits_more():
    rng = random.Random(0)
    for _ in range(80):
        top = rng.choice([4, 40, 2**70])
        terms = [
            [(rng.randrange(top), rng.choice([-1, 1]) * rng.randint(1, 6)) for _ in range(size)]
            for size in rng.choices([0, 1, 1, 2, 4], k=rng.randint(1, 7))
        ]
        totals = {
            point: sum(max([w for w, v in term if v in point], default=0) for term in terms)
            for point in product(*((-v, v) for v in range(1, 7)))
        }
        bound = max(rng.choice(list(totals.values())) - rng.randrange(2), 0)
        within = {point for point, total in totals.items() if total <= bound}
        assert admitted(terms, bound, 6) == within
        assert admitted(terms, bound, 6, digits=3) >= within
        assert len(admitted(terms, bound, 6, guarded=False)) == 64


def test_a_literal_can_be_true_exactly_where_its_signal_is():
    rng, cube = np.random.default_rng(0), list(product([0, 1], repeat=4))
    counting = rs.Formula("AtLeast(3, x0, ~x1, x1 ^ x2, x3, x0 & x3) ^ Majority(x0, x1, x2)", n=4)
    for concept in [counting, *(random_concept(rng, 4) for _ in range(60))]:
        network = Network(Clauses())
        inputs = [network.new_input() for _ in range(4)]
        bits = np.array([network.literal(signal) for signal in inputs])
        output = network.include(concept.circuit, inputs)
        literals = network.literal(-output), network.literal(output)
        with Minisat22(bootstrap_with=network.clauses.rows) as solver:
            for point, label in zip(cube, concept.predict(cube), strict=True):
                assumed = np.where(point, bits, -bits).tolist()
                assert solver.solve([*assumed, literals[label]])
                assert not solver.solve([*assumed, literals[1 - label]])


def test_what_two_lists_share_cancels():
    rules = [([3 * i + 1, -3 * i - 2, 3 * i + 3], i % 2) for i in range(50)]
    changed = [*rules[:2], (rules[2][0], 1), *rules[3:]]
    builder = Builder(150)
    outputs = [builder.include(rs.DecisionList(r, n=150).circuit) for r in (rules, changed)]
    assert builder.finish(difference(builder, *outputs)).support() == list(range(9))


def test_too_many_clauses_are_refused(monkeypatch):
    monkeypatch.setattr(clauses_module, "MAX_CLAUSES", 50)
    with pytest.raises(rs.LimitExceeded, match="50 clauses"):
        rs.to_cnf(rs.Parity(range(40), n=40), [0] * 40, rs.Hamming(3))
