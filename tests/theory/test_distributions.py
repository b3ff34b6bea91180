import math
from fractions import Fraction

import numpy as np
import pytest

import robustsat as rs
from robustsat import theory
from robustsat.theory import Image, Product, Region, Table, Uniform
from tests.theory import naive

EXAMPLES = {
    "uniform": Uniform(3),
    "product": Product(["1/3", 0.25, Fraction(4, 5)]),
    "product with a sure bit": Product([1, "1/3", "1/2"]),
    "table": Table({"000": "1/6", (1, 1, 0): "1/2", "101": "1/3", "111": 0}),
    "random": theory.random_log_lipschitz(3, "5/2", seed=0),
    "lemma 4": theory.lemma_4_distribution(3),
    "image": Image(Product(["1/3"] * 4), [3, rs.Formula("x0 | x1", 4), 2]),
}
POINTS = [tuple(x) for x in naive.cube(3).tolist()]


@pytest.fixture(params=EXAMPLES)
def D(request):
    return EXAMPLES[request.param]


def test_masses_sum_to_one_and_match_the_table(D):
    assert sum(map(D.mass, POINTS)) == 1
    assert all(D.mass(x) == D.table.mass(x) for x in POINTS)


def test_samples_are_seeded_and_follow_the_masses(D):
    X = D.sample(20_000, seed=1)
    assert np.array_equal(X, D.sample(20_000, seed=1))
    assert not np.array_equal(X, D.sample(20_000, seed=2))
    assert D.sample(0).shape == (0, 3)
    observed = Table.from_sample(X)
    for x in POINTS:
        assert abs(observed.mass(x) - D.mass(x)) <= (0.015 if D.mass(x) else 0)


def test_alpha_is_the_largest_ratio_of_neighbours(D):
    pairs = [(x, z) for x in POINTS for z in POINTS if math.dist(x, z) == 1]
    ratios = [D.mass(x) / D.mass(z) if D.mass(z) else math.inf for x, z in pairs]
    assert D.alpha == max(ratios)
    assert D.eta == 1 / (1 + D.alpha)


def test_marginal(D):
    for a, b in naive.cube(2):
        assert D.marginal([2, 0]).mass([a, b]) == D.mass([b, 0, a]) + D.mass([b, 1, a])


@pytest.mark.parametrize(
    ("event", "test"),
    [
        ({0: 1, 2: 0}, lambda x: x[0] and not x[2]),
        (rs.Formula("x1 ^ x2", 3), lambda x: x[1] != x[2]),
    ],
)
def test_conditional(D, event, test):
    chance = sum(D.mass(x) for x in POINTS if test(x))
    for x in POINTS:
        assert D.conditional(event).mass(x) == D.mass(x) * test(x) / chance


def test_an_impossible_condition_is_refused(D):
    with pytest.raises(rs.InputError, match="can happen"):
        D.conditional(rs.Conjunction("x1 & ~x1", 3))


def test_known_masses():
    assert Product([0.1, "1/3"]).mass("10") == Fraction(1, 15)
    tied = theory.lemma_4_distribution(200)
    assert (tied.mass([1] * 200), tied.mass([0] + [1] * 199)) == (Fraction(1, 2**199), 0)
    assert tied.alpha == math.inf
    assert theory.probability(rs.Formula("x0 & x1", 2), tied.marginal([0, 1])) == Fraction(1, 2)


@pytest.mark.parametrize("n", [1, 2, 3, 6])
@pytest.mark.parametrize("alpha", [1, Fraction(3, 2), 7])
def test_random_distributions_have_their_constant_and_are_no_products(n, alpha):
    for seed in range(5):
        D = theory.random_log_lipschitz(n, alpha, seed)
        assert D.alpha == alpha
        assert D.weights == theory.random_log_lipschitz(n, alpha, seed).weights
        independent = naive.product_masses([D.marginal([v]).mass([1]) for v in range(n)])
        assert (independent == [D.mass(x) for x in naive.cube(n)]) == (n == 1 or alpha == 1)


def test_theorem_5_distribution_at_large_n():
    c1, c2 = rs.Formula("x0 & (x7 | ~x7)", 60), rs.Conjunction("x0 & ~x1 & x59", 60)
    D = theory.theorem_5_distribution(c1, c2, "1/100")
    assert [v for v, chance in enumerate(D.chances) if chance != Fraction(1, 2)] == [0, 1, 59]
    assert min(rs.robust_risk(c1, c2, 1, D), 1 - rs.robust_risk(c1, c2, 0, D)) >= 0.99**3


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Product([1.5]), "from 0 to 1"),
        (lambda: Product([math.nan]), "nan"),
        (lambda: Product(["1/0"]), "1/0"),
        (lambda: Product([]), "at least 1"),
        (lambda: Product(0.5), "a list of probabilities"),
        (lambda: Table({"0": "1/3", "1": "1/3"}), "sum to 2/3"),
        (lambda: Table({"0": "1/2", "11": "1/2"}), "ragged"),
        (lambda: Table({"2": 1}), "got 2"),
        (lambda: Uniform(2).mass([1]), "1 bits; expected 2"),
        (lambda: Uniform(2).marginal([0, 0]), "distinct"),
        (lambda: Uniform(2).sample(1, seed=-1), "seed"),
        (lambda: Uniform(40).table, "2\\*\\*40 points"),
        (lambda: Image(Uniform(2), [rs.Dictator(0, 3)]), "on 2 bits"),
        (lambda: theory.random_log_lipschitz(3, 0.5), "alpha"),
        (lambda: theory.random_log_lipschitz(50, 2), "the limit"),
        (lambda: theory.theorem_5_distribution(*[rs.Dictator(0, 2)] * 2, 0.1), "non-trivial"),
        (lambda: Region(0, 2) & Region(0, 3), "2 and 3 bits"),
        (lambda: Region.of(rs.Dictator(0, 19)), "the limit is 18"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(rs.InputError, match=message):
        make()
