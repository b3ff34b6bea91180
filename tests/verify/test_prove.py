"""Properties of a whole domain: a quick campaign, errors, time limits and forged proofs."""

import json
from collections import Counter

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import robustsat as rs
from robustsat.models import gaps, twins
from tests import whole_domain, zoo_boosters
from tests.zoo_synthetic import TINY, Synthetic

ENGINES = ["search", "sat"]
GRID = [[a, b, c] for a in range(3) for b in range(3) for c in range(2)]


def tree(function):
    return rs.load(DecisionTreeRegressor(random_state=0).fit(GRID, [function(*x) for x in GRID]))


RISING = tree(lambda a, b, c: a + 2 * b - 4 * c)
BENT = tree(lambda a, b, c: a + 2 * (b % 2) - 4 * c)  # it falls from b = 1 to b = 2


def booster(**options):
    return zoo_boosters.lgb(np.random.default_rng(0), **options)[0]


@pytest.mark.parametrize(
    "kind",
    [
        "concept",
        "concept-against-ensemble",
        "regressor-against-twin",
        "synthetic-cancelling-regressor",
        "synthetic-subnormal-regressor",
        "synthetic-tenths-binary",
        "synthetic-votes-multiclass",
        "sklearn-one-hot-with-unseen-cutoff",
        "lightgbm-frame-typed",
        "lightgbm-other-schema",
        "xgboost-sigmoid-ties",
        "xgboost-against-lightgbm",
    ],
)
def test_properties_agree_with_brute_force(kind):
    assert "\n".join(whole_domain.failures(kind, 0, Counter())) == ""


def test_a_bound_that_forgets_rounding_is_caught(monkeypatch):
    monkeypatch.setattr(
        gaps.GapEstimate,
        "of",
        lambda *a, of=gaps.GapEstimate.of, **k: of(*a, **k)._replace(error=0.0),
    )
    kind = "synthetic-tenths-regressor"
    found = (f for seed in range(20) for f in whole_domain.failures(kind, seed, Counter()))
    assert any("got holds" in failure for failure in found)


@pytest.mark.parametrize(
    ("stated", "domain", "message"),
    [
        (rs.Increasing("income"), None, "income"),
        (rs.Independent([0, 7]), None, "7"),
        (rs.Increasing(0), rs.Domain({1: 2}, {1: 1}), "lower bound first"),
        (rs.Increasing(0), rs.Domain({1: 0.2}, {1: 0.8}, integer=[1]), "empty domain"),
        (rs.Increasing(0), rs.Domain({1: 5}, categories={1: [0, 1]}), "no room"),
        (rs.Independent(1, 0), rs.Domain(categories={1: [0, np.nan]}), r"optional=\[1\]"),
        (rs.Increasing(0), rs.Domain(frozen=[1]), "frozen"),
        (rs.Increasing(0), rs.Domain(one_hot=[[0, 1]]), "in a group"),
        (rs.Predicts(1), None, "regressor"),
        (rs.Independent(0), None, "expected a tolerance"),
        ("monotone", None, "expected rs.Increasing"),
    ],
)
def test_bad_questions_are_refused(stated, domain, message):
    with pytest.raises(rs.InputError, match=message):
        rs.prove(RISING, stated, domain)


def test_sensitivity_refuses_the_same():
    with pytest.raises(rs.InputError, match="income"):
        rs.sensitivity(RISING, "income")
    with pytest.raises(rs.InputError, match="empty domain"):
        rs.sensitivity(RISING, 0, rs.Domain({1: 0.2}, {1: 0.8}, integer=[1]))
    with pytest.raises(rs.InputError, match="frozen"):
        rs.sensitivity(RISING, domain=rs.Domain(frozen=[1]))


def test_an_unknown_label_is_named():
    with pytest.raises(rs.InputError, match=r"got Predicts\(7\); expected one of the labels 0, 1"):
        rs.prove(booster(), rs.Predicts(7))


def test_text_and_codes_have_no_order():
    with pytest.raises(rs.InputError, match=r"colour.*text"):
        rs.prove(booster(data=zoo_boosters.frame), rs.Increasing("colour"))
    with pytest.raises(rs.InputError, match="codes"):
        rs.prove(booster(data=zoo_boosters.codes), rs.Decreasing(0))


def test_softmax_takes_only_properties_of_the_label():
    model = booster(task=3)
    for stated in (rs.Increasing(0, label=1), rs.Independent(0, tolerance=1, label=1)):
        with pytest.raises(rs.UnsupportedModel, match="property of the label"):
            rs.prove(model, stated)
    with pytest.raises(rs.UnsupportedModel, match="property of the label"):
        rs.sensitivity(model, 0, label=1)
    assert rs.prove(model, rs.Independent(0)).verdict == "violated"


def test_a_curved_link_takes_only_plain_monotonicity():
    model = booster(task="positive", objective="poisson")
    for stated in (rs.Increasing(0, 0.1), rs.Independent(0, 0.1), rs.Agrees(model, 0.1)):
        with pytest.raises(rs.UnsupportedModel, match="not linear"):
            rs.prove(model, stated)
    with pytest.raises(rs.UnsupportedModel, match="not linear"):
        rs.sensitivity(model, 0)
    assert rs.prove(model, rs.Decreasing(0)).verdict == "violated"


def test_a_rise_that_the_mean_of_trees_hides_in_one_leaf_is_bounded():
    model = Synthetic(np.random.default_rng(0), "subnormal", 0, features=1).widened()
    model.trees = [(0, np.zeros(1), True, np.zeros(1), np.full(1, TINY))] * 3
    model.base, model.outputs, model.divisor = np.zeros(1), np.zeros(3, int), 3
    assert np.diff(model.predict(np.array([[0.0], [1.0]]))) == TINY
    assert rs.sensitivity(model.ensemble(), 0).upper >= TINY


def test_a_composition_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(twins, "MAX_NODES", 20)
    with pytest.raises(rs.LimitExceeded, match="over 20 nodes"):
        rs.prove(RISING, rs.Increasing(0))
    with pytest.raises(rs.LimitExceeded, match="over 20 nodes"):
        rs.sensitivity(RISING, 0)


@pytest.fixture(scope="module")
def large():
    """A booster that rises with its first feature, and its rows."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2000, 8)).round(1), columns=list("abcdefgh"))
    y = np.sin(X.to_numpy() @ rng.normal(size=(8, 3))).sum(axis=1) + X["a"] * X["c"] ** 2
    options = {"monotone_constraints": [1] + [0] * 7, "num_leaves": 12, "verbose": -1, "n_jobs": 1}
    return lightgbm.LGBMRegressor(n_estimators=40, **options).fit(X, y), X


@pytest.mark.parametrize("tolerance", [0, 1e-300, 1e-13, 0.1])
def test_a_constraint_is_proved_at_any_tolerance(large, tolerance):
    ruling = rs.prove(large[0], rs.Increasing("a", tolerance), timeout=20, proof=True)
    assert ruling.verdict == "holds"
    rs.check_proof(ruling.proof, large[0])


@pytest.mark.parametrize("engine", ENGINES)
def test_bounds_are_honest_when_time_runs_out(large, engine):
    model, X = large
    finished = rs.sensitivity(model, "c")
    hurried = [rs.sensitivity(model, "c", timeout=t, engine=engine) for t in (1e-9, 0.003, 0.03)]
    assert finished.is_exact and not hurried[0].is_exact
    for found in hurried:
        assert 0 <= found.lower <= finished.upper and finished.lower <= found.upper < np.inf
        scores = model.predict(pd.DataFrame(found.counterexample, columns=X.columns))
        assert scores[1] - scores[0] == found.lower


@pytest.mark.parametrize("engine", ENGINES)
def test_running_out_of_time_proves_nothing(large, engine):
    stated = rs.Independent("c", tolerance=rs.sensitivity(large[0], "c").lower * 0.999)
    for timeout in (1e-9, 0.003):
        ruling = rs.prove(large[0], stated, timeout=timeout, proof=True, engine=engine)
        assert ruling.verdict != "holds" and not ruling and ruling.proof is None


@pytest.fixture(params=ENGINES)
def document(request, tmp_path):
    def document(model, stated, domain=None):
        ruling = rs.prove(model, stated, domain, proof=True, engine=request.param)
        ruling.proof.save(tmp_path / "true.json")
        rs.check_proof(tmp_path / "true.json", model, getattr(stated, "target", None))
        return json.loads((tmp_path / "true.json").read_text())

    return document


@pytest.fixture
def refuse(tmp_path):
    def refuse(document, model, target=None, /, **claim):
        forged = document | {"claim": document["claim"] | claim}
        (tmp_path / "forged.json").write_text(json.dumps(forged))
        with pytest.raises(rs.InvalidProof):
            rs.check_proof(tmp_path / "forged.json", model, target)

    return refuse


@pytest.mark.parametrize(
    "false",
    [
        {"kind": "Decreasing", "features": [0]},
        {"kind": "Increasing", "features": [2]},
        {"kind": "Increasing", "features": [0, 2]},
        {"kind": "Increasing", "features": []},
        {"kind": "Increasing", "features": [0], "tolerance": -1},
        {"kind": "Increasing", "features": [0], "strictly": True},
        {"kind": "Independent", "features": [0], "tolerance": 0},
        {"kind": "Property"},
        "Increasing",
        None,
    ],
)
def test_a_proof_of_another_property_is_refused(document, refuse, false):
    refuse(document(RISING, rs.Increasing(0)), RISING, property=false)


def test_a_proof_of_a_wider_tolerance_is_refused(document, refuse):
    other = tree(lambda a, b, c: a + 2 * b - 2 * c)
    for stated in (rs.Independent(0, 2), rs.Decreasing(0, 2), rs.Agrees(other, 2)):
        proof = document(RISING, stated)
        tighter = proof["claim"]["property"] | {"tolerance": np.nextafter(2, 0)}
        refuse(proof, RISING, getattr(stated, "target", None), property=tighter)


def test_a_proof_on_a_narrower_domain_is_refused(document, refuse):
    proof = document(BENT, rs.Increasing(1), rs.Domain(upper={1: 1}))
    refuse(
        proof,
        BENT,
        **{key: document(BENT, rs.Increasing(0))["claim"][key] for key in ("domain", "missing")},
    )
    refuse(proof, BENT, missing=["x0", "x1", "x2"])


def test_a_proof_about_another_model_is_refused(document, refuse):
    proof = document(RISING, rs.Increasing(1))
    refuse(proof, BENT)
    refuse(proof, BENT, model=BENT.digest)
    refuse(proof, RISING, BENT)
    proof = document(RISING, rs.Agrees(RISING, 0))
    refuse(proof, RISING)
    refuse(proof, RISING, BENT)
    refuse(proof, RISING, BENT, target=BENT.digest)


def test_missing_swapped_and_repeated_parts_are_refused(document, refuse):
    proof = document(BENT, rs.Increasing(0))
    false, (part,) = {"kind": "Increasing", "features": [0, 1]}, proof["evidence"]
    for parts in ([], [part], [part, part], [part, None], [part, {}], part, None):
        refuse(proof | {"evidence": parts}, BENT, property=false)
    for parts in ([], [part, part], [part | {"query": "centre"}], [part | {"engine": []}]):
        refuse(proof | {"evidence": parts}, BENT)
    higher = tree(lambda a, b, c: a + 2 * b - 2 * c)  # so only one of the two parts stays true
    proof = document(RISING, rs.Agrees(higher, 2))
    tighter, (first, second) = {"kind": "Agrees", "tolerance": 1.0}, proof["evidence"]
    for parts in ([second], [second, first], [second, second], [first, first]):
        refuse(proof | {"evidence": parts}, RISING, higher, property=tighter)


def test_a_violation_at_the_only_record_is_not_overlooked(document, refuse):
    stump, point = DecisionTreeClassifier().fit([[0], [1]], [0, 1]), rs.Domain(0, 0)
    proof = document(stump, rs.Predicts(0), point)
    refuse(proof, stump, property={"kind": "Predicts", "label": 1})
    shifted = tree(lambda a, b, c: a + 2 * b - 4 * c + 1)
    proof = document(RISING, rs.Agrees(shifted, 1), point)
    refuse(proof, RISING, shifted, property={"kind": "Agrees", "tolerance": 0.5})


def test_a_margin_is_not_compared_with_a_probability():
    X, y = [[0], [1]], [0, 1]
    booster, forest = (
        kind(n_estimators=2).fit(X, y)
        for kind in (GradientBoostingClassifier, RandomForestClassifier)
    )
    with pytest.raises(rs.InputError, match="margin and the other's probability"):
        rs.prove(booster, rs.Agrees(forest, tolerance=0.1))


def test_features_that_no_split_reads_change_nothing_and_share_no_array():
    rows = [[7, a, 7, b, 7] for a in range(3) for b in range(2)]
    model = DecisionTreeRegressor().fit(rows, [a + 5 * b for _, a, _, b, _ in rows])
    found = {each.feature: each for each in rs.sensitivity(model)}
    assert {name: each.lower for name, each in found.items()} == {
        "x0": 0, "x1": 2, "x2": 0, "x3": 5, "x4": 0,
    }  # fmt: skip
    for each in found.values():
        low, high = model.predict(each.counterexample)
        assert each.is_exact and high - low == each.lower
    assert not np.shares_memory(found["x0"].counterexample, found["x2"].counterexample)
    assert rs.sensitivity(model, ["x0", "x3"]).lower == 5
