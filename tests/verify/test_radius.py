import math

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes, load_svmlight_file
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.preprocessing import minmax_scale
from sklearn.tree import DecisionTreeRegressor

import robustsat as rs
from robustsat.engines.descent import minimise
from robustsat.engines.interface import Limits, Results, Status
from robustsat.engines.search.engine import SearchEngine
from robustsat.query import Distance, Extreme, Outside, Query
from robustsat.spec.balls import Balls
from robustsat.spec.space import Space
from robustsat.spec.threats import NORMS
from robustsat.verify.verifier import Question, Verifier

X, y = load_breast_cancer(return_X_y=True)
X = minmax_scale(X)


@pytest.fixture(scope="module")
def model():
    return rs.load(GradientBoostingClassifier(n_estimators=20, random_state=0).fit(X[::2], y[::2]))


@pytest.mark.parametrize("norm", NORMS)
def test_the_radius_is_the_first_at_which_certify_says_vulnerable(model, norm):
    for x in X[1:40:8]:
        found = rs.radius(model, x, norm)
        below = found.upper - 1 if norm == "hamming" else math.nextafter(found.upper, 0)
        assert found.lower == found.upper
        assert rs.certify(model, x, NORMS[norm](below))
        assert not rs.certify(model, x, NORMS[norm](found.upper))
        assert model.predict([found.counterexample]) != model.predict([x])


def test_one_run_gives_the_robust_accuracy_at_every_radius(model):
    rows, labels = X[1:200:2], y[1:200:2]
    found = rs.radius(model, rows, y=labels, n_jobs=2)
    radii = [0, 0.02, float(np.median(found.upper[:-1])), math.inf]
    audits = [rs.audit(model, rows, rs.Linf(radius), labels).robust_accuracy for radius in radii]
    assert list(zip(*found.robust_accuracy(radii), strict=True)) == audits
    assert found.robust_accuracy(0.02) == audits[1]


@pytest.mark.parametrize("engine", ["sat", "search"])
@pytest.mark.parametrize("timeout", [0, 0.01])
def test_bounds_are_sound_when_time_runs_out(model, engine, timeout):
    exact = rs.radius(model, X[:4], "l1").upper
    found = rs.radius(model, X[:4], "l1", timeout=timeout, engine=engine)
    assert (found.lower <= exact).all() and (exact <= found.upper).all()
    assert (np.isnan(found.counterexample).all(axis=1) == np.isinf(found.upper)).all()


@pytest.mark.parametrize("norm", NORMS)
def test_a_radius_that_stays_open_gets_a_lower_bound_from_its_time(model, norm, monkeypatch):
    exact, solve = rs.radius(model, X[1], norm).upper, SearchEngine.solve

    def hard_near_the_answer(engine, query, limits):
        if query.objective is None:
            ball = query.region
            size = ball.radii.item() if ball.space.costs else (ball.top - ball.centres).max()
            if exact / 20 < size < exact and (size > 0.7 * exact or limits.seconds < 1):
                return Results.unknown(query)
        return solve(engine, query, limits)

    monkeypatch.setattr(SearchEngine, "solve", hard_near_the_answer)
    found = rs.radius(model, X[1], norm, timeout=1000, engine="search")
    assert exact / 2 <= found.lower <= exact <= found.upper


def test_an_unfinished_range_is_infinite_and_never_too_narrow():
    rows, targets = load_diabetes(return_X_y=True)
    regressor = GradientBoostingRegressor(n_estimators=30, random_state=0).fit(rows, targets)
    exact = rs.output_range(regressor, rows[0], rs.Linf(0.03))
    assert regressor.predict([exact.low_point, exact.high_point]).tolist() == [
        exact.low,
        exact.high,
    ]
    rushed = rs.output_range(regressor, rows[0], rs.Linf(0.03), timeout=0, engine="sat")
    assert (rushed.low, rushed.high) == (-math.inf, math.inf)


@pytest.mark.parametrize("objective", [Distance(), Extreme(np.array([False]))])
def test_descent_takes_few_probes_even_when_each_witness_is_the_worst(objective):
    """The model is the identity on whole numbers, and the centre is the last of them."""
    grid = np.arange(3.0, 30_000)[:, None]
    model = rs.load(DecisionTreeRegressor().fit(grid, grid[:, 0]))
    region = Balls.around(Space.of(rs.Linf(1), model.columns), grid[-1:], np.array([math.inf]))
    probes = []

    class Unhelpful:
        def solve(self, query, limits):
            probes.append(query)
            every, results = query.at(np.zeros(len(grid), int)), Results.unknown(query)
            found = grid[every.is_witness(grid)]
            results.status[0] = Status.VULNERABLE if len(found) else Status.ROBUST
            if len(found):
                results.witnesses[0] = found[0 if isinstance(objective, Distance) else -1]
            return results

    query = Query((model,), region, Outside(np.array([[1000, math.inf]])), objective)
    ((lower, upper),) = minimise(Unhelpful(), query, Limits()).bounds
    assert lower == upper == pytest.approx(29_000 if isinstance(objective, Distance) else 3)
    assert len(probes) < 70


@pytest.mark.parametrize("engine", ["sat", "search"])
def test_the_published_breast_cancer_bounds(shared, engine):
    folder = shared / "data" / "chen2019"
    model = rs.load(folder / "breast_cancer_robust.0008.json", base_margin=0.0)
    rows, labels = load_svmlight_file(folder / "example_breast_cancer0.libsvm", zero_based=True)
    rows = rows.toarray()[:, : len(model.columns)]
    audit = rs.audit(model, rows, rs.Linf(0.3), labels, engine=engine)
    radii = rs.radius(model, rows, y=labels, engine=engine).upper
    assert audit.robust_accuracy == (0.87, 0.87)  # their bound on the error is 0.13
    assert 0.39518 <= radii.mean() == pytest.approx(0.3961112)


@pytest.mark.parametrize("norm", ["l1", "l2"])
def test_the_search_trades_a_witness_for_the_nearest(model, norm):
    """SAT, which never does so, gives the radii. A point that is ruled out hides no other."""
    rows = X[1:20:8].copy()  # a strided `ruled_out` would compile the whole search again
    radii = rs.radius(model, rows, norm, engine="sat").upper
    verifier = Verifier.of(model, NORMS[norm](1), None, "search")
    query = verifier.query(Question(rows, verifier.judge(rows, None, None)[1]))
    wide, engine = Distance().within(query, 2 * radii), verifier.engine(proof=False)
    nearest = engine.solve(wide, Limits(nearest=True)).witnesses
    assert wide.region.distances(nearest) == pytest.approx(radii)

    tight = Distance().within(query, radii)._replace(ruled_out=rows)
    assert (engine.solve(tight, Limits()).status == Status.VULNERABLE).all()


@pytest.mark.parametrize("engine", ["sat", "search"])
def test_a_radius_that_is_reached_only_by_overflow_is_found(engine):
    step = DecisionTreeRegressor().fit([[0], [6]], [0, 1])
    found = rs.radius(step, [5e-324], rs.Linf("250%"), tolerance=0.5, engine=engine)
    assert found.lower == found.upper
    assert math.nextafter(found.upper, 0) * 2.5 < found.upper * 2.5 == math.inf
