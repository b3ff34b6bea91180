from itertools import combinations
from random import Random

import numpy as np
import pytest

import robustsat as rs
from robustsat import theory
from tests.theory import naive


def list_depth(c, x):
    fired = [all(naive.satisfies(x, p) for p in term) for term, _ in c.rules]
    return [*fired, True].index(True) + 1


def tree_depth(c, x):
    node, depth = c.root, 0
    while isinstance(node, tuple):
        node, depth = node[1 + x[node[0]]], depth + 1
    return depth


def list_pairs(count, n, k):
    rng = Random(n)
    return [[naive.random_list(rng, n, k, rng.randrange(4)) for _ in "ch"] for _ in range(count)]


def test_activation():
    X = naive.cube(4)
    for c, h in list_pairs(30, 4, 3):
        depths = [(list_depth(c, x), list_depth(h, x)) for x in X]
        assert theory.activated_nodes(c, X).tolist() == [i for i, _ in depths]
        for i, j in set(depths):
            formula = theory.activation_formula(c, h, i, j)
            models = [all(any(naive.satisfies(x, p) for p in cl) for cl in formula) for x in X]
            assert models == [pair == (i, j) for pair in depths]
    tree = rs.DecisionTree((0, (1, 0, 1), 1), n=2)
    assert theory.activated_nodes(tree, naive.cube(2)).tolist() == [1, 2, 3, 3]


def test_consistency_to_a_depth():
    rng, X = Random(0), naive.cube(4)
    trees = [[rs.DecisionTree(naive.random_root(rng, 4, 3), 4) for _ in "ch"] for _ in range(40)]
    for depth, pairs in ((list_depth, list_pairs(40, 4, 2)), (tree_depth, trees)):
        for c, h in pairs:
            conflicts = [max(depth(c, x), depth(h, x)) for x in X[c.predict(X) != h.predict(X)]]
            for d in range(6):
                assert theory.consistent_to_depth(c, h, d) == (d < min(conflicts, default=9))


def test_consistency_depends_on_the_representation_and_is_not_transitive():
    zero = rs.DecisionList([], 0, n=1)
    late, early = rs.DecisionList([("~x0", 0)], 1, n=1), rs.DecisionList([("x0", 1)], 0, n=1)
    assert theory.consistent_to_depth(late, zero, 1)
    assert not theory.consistent_to_depth(early, zero, 1)
    assert theory.consistent_to_depth(early, late, 1)


def test_equivalence_to_a_cover_size():
    X, literals = naive.cube(3), [-3, -2, -1, 1, 2, 3]
    for c, h in list_pairs(40, 3, 2):
        conflicts = {(list_depth(c, x), list_depth(h, x)) for x in X[c.predict(X) != h.predict(X)]}
        formulas = [theory.activation_formula(c, h, i, j) for i, j in conflicts]
        for s in range(4):
            covered = any(
                all(set(clause) & set(cover) for clause in formula)
                for formula in formulas
                for cover in combinations(literals, s)
            )
            assert theory.equivalent_to_cover_size(c, h, s) == (not covered)


def test_the_embedding_stretches_distances():
    embedding = theory.TermEmbedding(10, k=2)
    near, far = embedding.points([[0] * 10, [1] + [0] * 9])
    assert len(embedding.terms) == 200 and (near != far).sum() == 20


def test_the_reduction_matches_its_definition():
    encoding, Z = theory.MajorityEncoding(2, k=1), naive.cube(7)
    c, source = rs.Formula("x0 & ~x1", 2), rs.Product(["1/3", "1/5"])
    majorities = np.column_stack([Z[:, :3].sum(axis=1) >= 2, Z[:, 3:6].sum(axis=1) >= 2])
    assert np.array_equal(encoding.decode(Z), majorities)
    assert np.array_equal(encoding.lift(c).predict(Z), c.predict(majorities))
    lifted = encoding.lift_distribution(source, c)
    assert lifted.mass("1110001") == source.mass("10") and lifted.mass("1110000") == 0
    assert encoding.lower(rs.Formula("x2 & ~x3 & ~x6", 7)).circuit == c.circuit


def test_the_reduction_at_work():
    encoding, c = theory.MajorityEncoding(20, k=3), rs.Parity([1, 5, 19], 1, n=20)
    lifted, D = encoding.lift(c), encoding.lift_distribution(theory.Uniform(20), c)
    Z = D.sample(60, seed=0)
    y = lifted.predict(Z)
    last_bit, robust_learner = (
        encoding.learn_last_bit(Z, y),
        encoding.robust_learner(theory.learn_parity),
    )
    assert [rs.robust_risk(last_bit, lifted, rho, D) for rho in (0, 1)] == [0, 1]
    assert rs.robust_risk(robust_learner(Z, y), lifted, 3, D, kind="constant") == 0
    assert rs.robust_risk(encoding.pac_learner(robust_learner)(encoding.decode(Z), y), c, 0) == 0
    assert rs.certify(lifted, Z[0], rs.Hamming(3)).verdict == "robust"
    assert rs.certify(lifted, Z[0], rs.Hamming(4)).verdict == "vulnerable"
    with pytest.raises(theory.NoConsistentConcept):
        encoding.learn_last_bit(Z, 1 - y)


PAIR = rs.DecisionList([("x0 & x1", 1)], n=2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.minimal_list(PAIR), "2-decision list"),
        (lambda: theory.activation_formula(PAIR, PAIR, 0, 1), "from 1 to 2"),
        (lambda: theory.consistent_to_depth(PAIR, rs.Dictator(0, 2), 1), "DecisionTree"),
        (lambda: theory.consistent_to_depth(PAIR, rs.DecisionTree(0, 3), 1), "2 and 3 bits"),
        (lambda: theory.TermEmbedding(2, k=1).decision_list(PAIR), "embedding's terms"),
        (lambda: theory.MajorityEncoding(3, 1).lift(PAIR), "on 3 bits"),
        (lambda: theory.MajorityEncoding(2, 1).decode([[0, 1]]), "expected 7"),
        (lambda: theory.MajorityEncoding(2, 0).pac_learner(theory.learn_parity), "k = 0"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(rs.InputError, match=message):
        call()
