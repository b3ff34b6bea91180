"""Explanations against brute force over every set of features."""

import math
import re
from itertools import chain, combinations, count

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import robustsat as rs
from robustsat.engines.interface import Deadline, Limits, OutOfTime
from robustsat.verify import explainer
from robustsat.verify.explain_smallest import HittingSets
from tests.explained import Case
from tests.subjects import KINDS

# An explanation sees only the exact form, and the campaign covers each reader, so a sample will do.
_KINDS = [kind for kind in KINDS if not re.search("against|egress|schema|wrapper-|onnx-", kind)]
CLASSIFIERS = [k for n, k in enumerate(_KINDS) if n % 4 == 0 or k.startswith(("synth", "concept"))]


def case_of(kind, seed):
    rng = np.random.default_rng([seed, *kind.encode()])
    subject = KINDS[kind](rng)
    if subject.model.classes is None:
        pytest.skip("a regressor")
    return Case(subject, rng)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_explanations_agree_with_brute_force(kind, seed=0):
    case, found = case_of(kind, seed), []
    for engine in ("auto", "sat") if len(case.rows) else ():
        for x, why in case.explain(engine=engine, proof=True):
            case.check(x, why)
            assert why.is_minimal
            assert rs.check_proof(why.proof, case.subject.model)["label"] == why.label
            found.append(list(why.features))
        for x, why in case.explain(engine=engine, smallest=True):
            case.check(x, why)
            assert why.is_smallest and why.is_minimal
    assert found[: len(case.rows)] == found[len(case.rows) :]


@pytest.mark.parametrize("seed", range(1, 13))
@pytest.mark.parametrize("kind", [k for k in CLASSIFIERS if k.startswith(("concept", "synth"))])
def test_more_generated_models(kind, seed):
    test_explanations_agree_with_brute_force(kind, seed)


@pytest.fixture(scope="module")
def forest():
    """On eight bits, where the first minimal explanation is often not the smallest."""
    X = np.array(list(np.ndindex(*[2] * 8)), dtype=float)
    y = X @ [5, 4, 3, 3, 2, 2, 1, 1] + np.random.default_rng(0).normal(size=len(X)) > 10
    model = RandomForestClassifier(7, max_depth=5, random_state=0).fit(X, y)
    return rs.load(model), X, model.predict(X)


BITS = rs.Domain(0, 1, integer=range(8))


def suffices(X, labels, row, held):
    return (labels[(X[:, held] == X[row, held]).all(axis=1)] == labels[row]).all()


def fewest(X, labels, row):
    sets = chain.from_iterable(combinations(range(8), size) for size in range(9))
    return next(len(held) for held in sets if suffices(X, labels, row, list(held)))


def test_the_smallest_is_often_shorter_than_the_first(forest, monkeypatch):
    model, X, labels = forest
    monkeypatch.setattr(explainer, "ROWS_IN_BULK", 50)
    smallest = rs.explain(model, X, BITS, smallest=True)
    assert [why.size for why in smallest] == [fewest(X, labels, row) for row in range(len(X))]
    assert all(suffices(X, labels, row, why.held) for row, why in enumerate(smallest))
    first = rs.explain(model, X, BITS)
    assert sum(a.size > b.size for a, b in zip(first, smallest, strict=True)) > 5
    for row in range(0, len(X), 17):
        assert rs.explain(model, X[row], BITS).features == first[row].features


@pytest.mark.parametrize("engine", ["search", "sat"])
def test_every_claim_holds_wherever_time_runs_out(forest, monkeypatch, engine):
    model, X, labels = forest
    rows, seen = [91, 200], set()
    for ticks in (0, 1, 2, 4, 8, 12, 16, 24, 32, 48, 64, 100, 200, 400, 800, 10**6):
        clock = type("Clock", (), {"monotonic": staticmethod(count().__next__)})
        monkeypatch.setattr("robustsat.engines.interface.time", clock)
        found = rs.explain(model, X[rows], BITS, True, ticks, engine=engine)
        for row, why in zip(rows, found, strict=True):
            held = np.flatnonzero(why.held).tolist()
            assert suffices(X, labels, row, held)
            assert why.lower_bound <= fewest(X, labels, row)
            spare = any(suffices(X, labels, row, list(s)) for s in combinations(held, why.size - 1))
            assert not (why.is_minimal and spare)
            seen.add((why.is_minimal, why.is_smallest))
    assert seen == {(False, False), (True, False), (True, True)}


def test_a_hard_hitting_set_stops_at_the_deadline():
    sets, rng = HittingSets(300), np.random.default_rng(0)
    for _ in range(3000):
        sets.add(np.isin(np.arange(300), rng.choice(300, 4)))
    with pytest.raises(OutOfTime):
        sets.smallest(Deadline(Limits(), 0.05))
    sets.close()


@pytest.fixture(scope="module")
def loans():
    X = pd.DataFrame(
        {"pay": [1.0, 1, 1, 9, 9, 9], "rents": [1.0, 0, 0] * 2, "owns": [0.0, 1, 0] * 2},
        index=list("abcdef"),
    ).assign(lodges=[0.0, 0, 1] * 2)
    return DecisionTreeClassifier(random_state=0).fit(X, ["no"] * 4 + ["yes"] * 2), X


def test_a_group_is_one_feature(loans):
    model, X = loans
    domain = rs.Domain(one_hot=[["rents", "owns", "lodges"]])
    assert rs.explain(model, X.loc["e"]).features == {"pay": 9, "rents": 0}
    why = rs.explain(model, X.loc["e"], domain)
    assert (why.features, why.size) == ({"pay": 9, "owns": 1}, 2)
    assert str(why) == "yes whenever pay = 9, owns = 1 (minimal)"
    assert "one_hot" in repr(why)
    assert rs.certify(model, X.loc["e"], why.threat)
    why = rs.explain(model, [9, 0, 0, 0], rs.Domain(dummies=[["rents", "owns"]]))
    assert (why.features, why.size) == ({"pay": 9, "rents": 0, "owns": 0}, 2)


def test_a_table_keeps_its_index(loans):
    model, X = loans
    frame = rs.explain(model, X, smallest=True).to_frame()
    assert frame.index.equals(X.index) and frame.is_smallest.all()
    assert frame.label.tolist() == model.predict(X).tolist()
    assert frame.features["f"] == {"pay": 9, "rents": 0}
    assert rs.explain(model, X.iloc[:0]).to_frame().shape == (0, 6)


def test_a_gap_is_a_value_like_any_other():
    model = DecisionTreeClassifier().fit([[0.0], [1.0], [math.nan]], [0, 0, 1])
    assert rs.explain(model, [0.0]).features == {"x0": 0}
    assert math.isnan(rs.explain(model, [math.nan]).features["x0"])
    assert str(rs.explain(model, [0.0], rs.Domain(lower=0))) == "0 always (smallest)"
    assert rs.explain(model, [0.0], rs.Domain(lower=0, optional=[0])).size == 1
    with pytest.raises(rs.InputError, match=r"column x0: got nan.*optional"):
        rs.explain(model, [math.nan], rs.Domain(lower=0))


def test_the_type_of_the_rows_counts():
    model = DecisionTreeClassifier().fit([[0.0], [1.0], [4.0]], [0, 0, 1])
    assert rs.explain(model, np.array([1.0])).size == 1
    why = rs.explain(model, np.array([True]))
    assert why.size == 0 and "bool" in repr(why)


def test_a_proof_says_what_is_held(loans):
    model, X = loans
    claim = rs.check_proof(rs.explain(model, X.loc["e"], proof=True).proof, model)
    assert "predicts 'yes' throughout Linf(inf, domain=Domain(frozen=('pay', 'rents')" in str(claim)


def test_bad_input_is_refused_by_name(loans):
    model, X = loans
    for arguments, words in [
        ((model, X, rs.Domain(frozen=["pay"])), "frozen"),
        ((model, X, rs.Linf(1)), "expected an rs.Domain"),
        ((model, X, rs.Domain(upper=5)), "in the domain"),
        ((model, X, None, False, -1), "timeout"),
        ((DecisionTreeRegressor().fit(X, X.pay), X), "regressor"),
    ]:
        with pytest.raises(rs.InputError, match=words):
            rs.explain(*arguments)
