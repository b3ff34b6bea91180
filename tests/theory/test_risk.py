import json
import math
import subprocess
import sys
from fractions import Fraction
from random import Random

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import robustsat as rs
from robustsat import theory
from robustsat.theory import diagrams, ensembles, orders
from tests.theory import naive

KINDS = ("exact", "constant")


@pytest.fixture(params=["truth tables", "diagrams", "reordered diagrams"])
def every_method(request, monkeypatch):
    for limit in ("WEIGHED_TABLE_BITS", "COUNTED_TABLE_BITS"):
        monkeypatch.setattr(theory.risk, limit, 14 * (request.param == "truth tables"))
    if request.param == "reordered diagrams":
        monkeypatch.setattr(diagrams, "_TRIAL_CAPACITY", 8)


def test_reference_values(shared, every_method):
    cases = json.loads((shared / "risk_values.json").read_text())
    assert len(cases) == 32
    for case in cases:
        h, c = rs.Formula(case["h"], case["n"]), rs.Formula(case["c"], case["n"])
        given = case["distribution"]
        D = None if given == "uniform" else rs.Product(given["product"])
        assert rs.robust_risk(h, c, case["rho"], D, case["kind"], 2**16) == Fraction(case["risk"])


def random_distribution(rng, n):
    """A distribution, and its masses found another way."""
    family = rng.randrange(4)
    if family == 0:
        return None, naive.product_masses(["1/2"] * n)
    if family == 1:
        chances = [Fraction(rng.randint(0, 6), 6) for _ in range(n)]
        return rs.Product(chances), naive.product_masses(chances)
    if family == 2:
        weights = [1] + [rng.randrange(3) for _ in range(2**n - 1)]
        masses = [Fraction(weight, sum(weights)) for weight in weights]
        return theory.Table(dict(zip(map(tuple, naive.cube(n)), masses, strict=True))), masses
    bits, chances = [naive.random_concept(rng, 3) for _ in range(n)], ["1/3", "1/2", "4/5"]
    images = np.array([bit.predict(naive.cube(3)) for bit in bits]).T
    masses = [Fraction(0)] * 2**n
    for image, mass in zip(images, naive.product_masses(chances), strict=True):
        masses[int("".join(map(str, image)), 2)] += mass
    return theory.Image(rs.Product(chances), bits), masses


def test_agrees_with_enumeration(every_method):
    rng, between = Random(1), 0
    for _ in range(150):
        n, rho, kind = rng.randint(1, 7), rng.choice([0, 1, 1, 1, 2, 3, 9]), rng.choice(KINDS)
        h, c = naive.random_concept(rng, n), naive.random_concept(rng, n)
        D, masses = random_distribution(rng, n)
        risk = rs.robust_risk(h, c, rho, D, kind, node_budget=2**14)
        assert risk == naive.risk(h, c, n, rho, masses, kind)
        between += 0 < risk < 1
    assert between > 30


def test_regions_stand_for_concepts(every_method):
    h, c = rs.Formula("x0 & x1 & ~x3", 4), rs.Formula("x1 & x2 & x3", 4)
    assert rs.robust_risk(theory.Region.of(h), c, 1) == rs.robust_risk(h, c, 1)


def test_long_disjoint_conjunctions():
    h, c = rs.Conjunction(range(1, 51), 100), rs.Conjunction(range(51, 101), 100)
    tail = Fraction(sum(math.comb(50, j) for j in range(26)), 2**50)
    assert rs.robust_risk(h, c, 25) == 1 - (1 - tail) ** 2
    assert round(float(rs.robust_risk(h, c, 25)), 6) == 0.802986


def close_lists(n, length, seed):
    rng = Random(seed)
    terms = (
        [v * rng.choice((1, -1)) for v in rng.sample(range(1, n + 1), 3)] for _ in range(length)
    )
    rules = [(term, rng.randrange(2)) for term in terms]
    return [rs.DecisionList(rules, default, n=n) for default in (0, 1)]


@pytest.mark.parametrize("kind", KINDS)
def test_the_estimate_brackets_the_risk_of_long_lists(kind):
    h, c = close_lists(40, 30, seed=0)
    rho = 2 if kind == "exact" else 1
    estimate = theory.estimate_risk(h, c, rho, kind=kind, samples=400, confidence=0.999, seed=0)
    assert estimate.low < rs.robust_risk(h, c, rho, kind=kind) < estimate.high
    assert 0 < estimate.vulnerable < 400 and estimate.unknown == 0
    interval = binomtest(estimate.vulnerable, 400).proportion_ci(0.999, method="exact")
    assert (estimate.low, estimate.high) == pytest.approx(tuple(interval))


def test_the_estimate_at_the_extremes():
    first, second = rs.Dictator(0, 3), rs.Dictator(1, 3)
    never = theory.estimate_risk(first, first, 1, samples=10, seed=0)
    always = theory.estimate_risk(first, second, 1, samples=10, seed=0)
    assert never[:3] == pytest.approx((0, 0, 1 - 0.025**0.1))
    assert always[:3] == pytest.approx((1, 0.025**0.1, 1))


def test_the_searched_order_shrinks_the_diagram():
    circuit = close_lists(48, 24, seed=1)[0].circuit
    searched, walked, _ = orders.candidate_orders([circuit])
    assert sorted(searched) == circuit.support()
    sizes = [
        diagrams.Diagram(o, 2**20).of_circuit(circuit).node_count() for o in (searched, walked)
    ]
    assert 4 * sizes[0] < sizes[1]


@pytest.mark.parametrize("budget", [1, 50, 20_000])
def test_past_the_budget_it_points_to_the_estimate(budget):
    with pytest.raises(rs.LimitExceeded, match=f"more than {budget:,} nodes.*estimate_risk"):
        rs.robust_risk(*close_lists(80, 120, seed=0), 3, node_budget=budget)


def test_depth_needs_no_recursion():
    roots = [0, 1]
    for variable in range(5000):
        roots = [(variable, variable % 2, root) for root in roots]
    h, c = (rs.DecisionTree(root, 5000) for root in roots)
    assert rs.robust_risk(h, c, 1) == Fraction(5001, 2**5000)
    n = diagrams.MAX_VARIABLES
    assert rs.robust_risk(rs.Parity(range(n), n=n), rs.Conjunction(range(1, n + 1), n), 1) == 1
    with pytest.raises(rs.LimitExceeded, match="10,001 variables"):
        theory.probability(rs.Parity(range(n + 1), n=n + 1))


def fitted_models(n, classes):
    from xgboost import XGBClassifier

    rng = np.random.default_rng(classes)
    X = rng.integers(2, size=(150, n))
    y = (X[:, 0] + X[:, 1] * X[:, 2] + (rng.random(150) < 0.2)) % classes
    models = [
        make_pipeline(OneHotEncoder(), DecisionTreeClassifier(max_depth=3, random_state=0)),
        DecisionTreeClassifier(max_depth=5, random_state=0),
        RandomForestClassifier(6, random_state=0),  # an even number of pure leaves ties often
        GradientBoostingClassifier(n_estimators=4, learning_rate=0.7, random_state=0),
        XGBClassifier(n_estimators=4, max_depth=3, n_jobs=1),
    ]
    return [model.fit(X, y) for model in models]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("by_sums", [False, True])
def test_trees_fitted_on_bits(classes, by_sums, monkeypatch):
    if by_sums:
        monkeypatch.setattr(ensembles, "_by_table", lambda d, m, _, b: ensembles._by_sums(d, m, b))
    chances = ["1/3", "1/2", "3/4"] * 2
    models = fitted_models(6, classes)
    for h, c in zip(models, [rs.Formula("x0 ^ (x1 & x2)", 6), *models], strict=False):
        for rho, kind in ((0, "exact"), (1, "exact"), (1, "constant")):
            expected = naive.risk(h, c, 6, rho, naive.product_masses(chances), kind)
            assert rs.robust_risk(h, c, rho, rs.Product(chances), kind) == expected


@pytest.mark.parametrize("kind", KINDS)
def test_a_forest_on_many_bits(kind):
    X = theory.Uniform(60).sample(300, seed=0)
    c = rs.Formula("x0 & x1 & x2", 60)
    forest = RandomForestClassifier(7, max_depth=3, random_state=0).fit(X, c.predict(X))
    assert len(ensembles.tested_variables(rs.load(forest))) > 22
    estimate = theory.estimate_risk(forest, c, 1, kind=kind, samples=300, confidence=0.999, seed=1)
    assert 0 < estimate.low < rs.robust_risk(forest, c, 1, kind=kind) < estimate.high < 1
    with pytest.raises(rs.LimitExceeded, match="estimate_risk"):
        rs.robust_risk(forest, c, 1, kind=kind, node_budget=100)


@pytest.mark.parametrize("function", [rs.robust_risk, theory.estimate_risk])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rho": -1}, "rho = -1"),
        ({"rho": 1.5}, "rho = 1.5"),
        ({"kind": "both"}, "'exact' or 'constant'"),
        ({"c": rs.Dictator(0, 3)}, "3 features"),
        ({"distribution": rs.Product([0.5] * 3)}, "on 3 bits; expected 2"),
        ({"distribution": [0.5, 0.5]}, "expected a distribution"),
        ({"h": DecisionTreeRegressor().fit([[0, 0]], [0.5])}, "regressor"),
    ],
)
def test_bad_input(function, change, message):
    with pytest.raises(rs.InputError, match=message):
        function(**{"h": rs.Dictator(0, 2), "c": rs.Dictator(1, 2), "rho": 1} | change)


def test_binomial_tail():
    for trials, chance, most in [(0, "1/3", 0), (7, "2/7", 3), (5, 1, 4), (5, 0, 0), (4, "1/9", 8)]:
        p = Fraction(chance)
        terms = [math.comb(trials, j) * p**j * (1 - p) ** (trials - j) for j in range(trials + 1)]
        assert theory.binomial_tail(trials, chance, most) == sum(terms[: most + 1])


def test_a_risk_loads_no_heavy_library():
    script = (
        "import sys, robustsat as rs; rs.robust_risk(rs.Dictator(0, 20), rs.Dictator(1, 20), 1);"
        "assert not {'sympy', 'numba', 'sklearn', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
