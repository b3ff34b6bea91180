"""Relative radii, costs, boxes and the domain's gaps. The campaign has the brute force."""

import json
from math import inf, nan

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import robustsat as rs
from robustsat.cli import run

ENGINES = pytest.mark.parametrize("engine", ["sat", "search"])


def tree(X, y):
    return DecisionTreeClassifier(random_state=0).fit(X, y)


AT_3000 = tree([[2999], [3000]], [0, 1])
BOTH = tree([[0, 0], [0, 10], [10, 0], [10, 10]], [0, 0, 0, 1])  # 1 where both are above 5
GAPS = tree([[0], [1], [nan]], [0, 0, 1])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: rs.L1(1, weights={0: -1}), "got the weight -1"),
        (lambda: rs.L2(1, weights={0: (1, nan)}), "got the weight nan"),
        (lambda: rs.L1(1, weights=2), "expected .feature: weight."),
        (lambda: rs.L1(1) & rs.Hamming(1), "two budgets"),
        (lambda: rs.L1(1) & rs.Linf(1) & rs.L2(1), "two budgets"),
        (lambda: rs.Linf(1) & rs.Linf(2), "two boxes"),
        (lambda: rs.Linf("-5%"), "a share such as"),
        (lambda: rs.Hamming(1.5), "a whole number"),
        (lambda: rs.Domain.from_data(np.empty((0, 2))), "no table of rows"),
        (lambda: rs.radius(BOTH, [0, 0], rs.L1(0)), "no multiples"),
        (lambda: rs.radius(BOTH, [0, 0], rs.L1(1), domain=rs.Domain()), "both a threat and domain"),
        (lambda: rs.certify(GAPS, [0], rs.Linf(0, rs.Domain(optional=[0], frozen=[0]))), "frozen"),
        (lambda: rs.GrootTree(attack_model=rs.Linf("5%")).fit([[0], [1]], [0, 1]), "relative"),
    ],
)
def test_a_bad_attacker_is_named(make, message):
    with pytest.raises(rs.InputError, match=message):
        make()


def test_a_model_that_refuses_gaps_has_no_optional_field():
    model = GradientBoostingClassifier(n_estimators=2).fit([[0], [1]], [0, 1])
    with pytest.raises(rs.InputError, match="takes no missing values"):
        rs.certify(model, [0], rs.Linf(0, rs.Domain(optional=[0])))


@ENGINES
def test_a_weight_is_the_decimal_that_it_prints_as(engine):
    whole = rs.Domain(integer=[0])
    for x, verdict in ((0, "vulnerable"), (-1, "robust")):
        threat = rs.L1(3, whole, weights={0: 0.001})
        assert rs.certify(AT_3000, [x], threat, engine=engine).verdict == verdict


@ENGINES
def test_a_weight_of_0_is_free_and_one_of_infinity_forbids(engine):
    assert not rs.certify(AT_3000, [0], rs.L2(0, weights={0: (inf, 0)}), engine=engine)
    assert rs.certify(AT_3000, [0], rs.L2(inf, weights={0: (0, inf)}), engine=engine)


@ENGINES
def test_a_blank_is_one_change_under_hamming_and_otherwise_free(engine):
    domain = rs.Domain(lower=0, upper=1, optional=[0])
    assert rs.radius(
        GAPS, [[0], [nan]], "hamming", domain=domain, engine=engine
    ).upper.tolist() == [1, 1]
    blanked = rs.certify(GAPS, [0], rs.Linf(0, domain), engine=engine)
    assert np.isnan(blanked.counterexample[0])


def test_dummies_may_all_be_0():
    model = tree([[1, 0], [0, 1], [0, 0]], [0, 0, 1])
    assert rs.certify(model, [1, 0], rs.Hamming(1, rs.Domain(one_hot=[[0, 1]])))
    found = rs.certify(model, [1, 0], rs.Hamming(1, rs.Domain(dummies=[[0, 1]])))
    assert found.counterexample.tolist() == [0, 0]


def test_a_category_may_become_one_that_the_model_has_not_seen():
    front = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), [0]))
    model = make_pipeline(front.fit([["a"], ["b"]]), tree([[1, 0], [0, 1], [0, 0]], [0, 0, 1]))
    found = rs.certify(model, ["a"], rs.Hamming(1))
    assert model.predict([found.counterexample]) == [1]
    assert rs.certify(model, ["a"], rs.Hamming(1, rs.Domain(unseen=False)))


def test_a_domain_is_read_from_a_table_and_amended():
    X = pd.DataFrame(
        {"n": [1, 3], "r": [0.5, nan], "c": pd.Categorical([7, 9]), "t": ["a", None], "gap": nan}
    )
    assert rs.Domain.from_data(X, upper={"n": 5}) == rs.Domain(
        {"n": 1, "r": 0.5}, {"n": 5, "r": 0.5}, integer=["n"], categories={"c": [7, 9], "t": ["a"]}
    )


def test_out_of_time_the_best_change_and_a_lower_bound_enclose_the_cheapest():
    rng = np.random.default_rng(0)
    X = rng.random((1500, 12))
    model = rs.load(RandomForestClassifier(200, random_state=0).fit(X, X.sum(axis=1) > 6))
    threat, x = rs.L1(1, weights=rng.integers(1, 5, 12)), np.full(12, 0.2)
    rs.radius(model, x, threat, timeout=0.01)  # it may compile
    found = rs.radius(model, x, threat, into=True, timeout=0.3)
    assert 0 < found.lower < found.upper < inf and model.predict([found.counterexample])[0]
    assert found.upper == pytest.approx(abs(found.counterexample - x) @ threat.weights)


@ENGINES
@pytest.mark.parametrize(
    ("threat", "stronger"),
    [
        (rs.Linf("10%"), rs.Linf("30%")),
        (rs.L1(3, weights=[2, 2]), rs.L1(3, weights=[2, 0.5])),
        (rs.Hamming(1, weights=[1, 0.5]), rs.Hamming(1, weights=[0.5, 0.5])),
        (rs.Hamming(2) & rs.Linf("10%"), rs.Hamming(2) & rs.Linf("30%")),
        (rs.Hamming(2) & rs.Linf(0.5), rs.Hamming(2)),
        (rs.Linf(0.5), rs.Linf(0.5, rs.Domain(optional=[0, 1]))),
    ],
    ids=str,
)
def test_a_proof_does_not_pass_for_a_stronger_attacker(threat, stronger, engine, tmp_path):
    model = tree([[0, 0], [0, 10], [10, 0], [10, 10], [nan, nan]], [0, 0, 0, 1, 1])
    rs.certify(model, [4, 4], threat, engine=engine, proof=True).proof.save(path := tmp_path / "p")
    assert repr(threat) in str(rs.check_proof(path, model))
    assert not rs.certify(model, [4, 4], stronger)
    document = json.loads(path.read_text())
    document["claim"]["threat"] = stronger.to_json()
    path.write_text(json.dumps(document))
    with pytest.raises(rs.InvalidProof):
        rs.check_proof(path, model)


@pytest.mark.parametrize(
    ("contents", "flags", "unit"),
    [
        ("linf = 7", "", rs.Linf(1)),
        ("linf = '10%'", "", rs.Linf("10%")),
        ("[radii]\na = 2\nb = [0, '50%']", "", rs.Linf([2, (0, "50%")])),
        ("l1 = 5\n[weights]\na = [inf, 3]", "", rs.L1(1, weights=[(inf, 3), 1])),
        ("l1 = 5\nlinf = 0.5", "--norm l2", rs.L2(1) & rs.Linf(0.5)),
        ("domain.from_data = 'rows.csv'", "--norm l1", rs.L1(1, rs.Domain([4, 1], [6, 4]))),
    ],
)
def test_the_command_measures_what_the_library_does(contents, flags, unit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = pd.DataFrame({"a": [4.0, 6.0, 4.75], "b": [4.0, 1.0, 4.0]})
    corners = pd.DataFrame([[0, 0], [0, 10], [10, 0], [10, 10]] * 2, columns=["a", "b"])
    rs.GrootTree(max_depth=2).fit(corners, [0, 0, 0, 1] * 2).save("model.json")
    X.to_csv("rows.csv", index=False)
    (tmp_path / "t.toml").write_text(contents)
    assert run(f"radius model.json rows.csv --threat t.toml --json r.json {flags}".split()) == 0
    found = [
        row["upper"] or inf for row in json.loads((tmp_path / "r.json").read_text())["results"]
    ]
    assert found == rs.radius(rs.load("model.json"), X, unit).upper.tolist()
