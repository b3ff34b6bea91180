"""Rivals share a walk and a table of units. Brute force asks the library at every point."""

import itertools
import json
from functools import cache

import numpy as np
import pytest
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
)

import robustsat as rs
from robustsat.engines.search import driver, proof_log
from robustsat.proofs import forest
from robustsat.proofs.checker import RowChecker

LEVELS, FEATURES, CLASSES = 6, 3, 7
GRID = np.array(list(itertools.product(range(LEVELS), repeat=FEATURES)), float)
X = GRID[::5]
WHOLE = rs.Domain(lower=0, upper=LEVELS - 1, integer=range(FEATURES))
THREATS = {"linf": rs.Linf(1, WHOLE), "l1": rs.L1(1, WHOLE)}
LEARNERS = {
    "pure": ExtraTreesClassifier(6, random_state=0),
    "some mixed": RandomForestClassifier(6, max_depth=6, random_state=0),
    "booster": GradientBoostingClassifier(n_estimators=3, max_depth=2, random_state=0),
}


@cache
def fitted(name):
    y = (GRID[:, 0] // 2 + 3 * (GRID[:, 1] // 3) + (GRID[:, 2] == 5)).astype(int) % CLASSES
    y[::17] = np.arange(len(y[::17])) % CLASSES
    estimator = LEARNERS[name].fit(GRID, y)
    return rs.load(estimator), estimator.predict(GRID)


def within_reach(norm):
    moves = np.abs(X[:, None] - GRID)
    return (moves.max(axis=2) if norm == "linf" else moves.sum(axis=2)) <= 1


def assert_agrees(audit, is_vulnerable, *models):
    assert sorted(audit.proofs) == np.flatnonzero(~is_vulnerable).tolist()
    assert audit.robust_accuracy[0] == audit.robust_accuracy[1]
    assert 0 < is_vulnerable.sum() < len(X)
    for proof in list(audit.proofs.values())[:4]:
        assert rs.check_proof(proof, *models)


@pytest.mark.parametrize("norm", THREATS)
@pytest.mark.parametrize("into", [None, [0, 2, 3, 6]])
@pytest.mark.parametrize("name", LEARNERS)
def test_verdicts(name, into, norm):
    model, predicted = fitted(name)
    is_wrong = (predicted != predicted[::5, None]) & np.isin(predicted, into or range(CLASSES))
    audit = rs.audit(model, X, THREATS[norm], into=into, engine="search", proof=True)
    assert_agrees(audit, (is_wrong & within_reach(norm)).any(axis=1), model)


@pytest.mark.parametrize("name", ["some mixed", "booster"])
def test_two_models(name):
    (model, ours), (target, theirs) = fitted(name), fitted("pure")
    audit = rs.audit(model, X, THREATS["l1"], target=target, engine="search", proof=True)
    assert_agrees(audit, ((ours != theirs) & within_reach("l1")).any(axis=1), model, target)


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("target", [None, "pure"])
def test_the_checker_finds_the_same_goals_hopeless_either_way(name, target, monkeypatch):
    options = {"target": fitted(target)[0]} if target else {}
    proofs = rs.audit(fitted(name)[0], X[::3], THREATS["l1"], proof=True, **options).proofs
    query = proofs._verifier.query(proofs._question)
    checker = RowChecker(query.models, query.region.space)._search.forest
    monkeypatch.setattr(forest, "_MOST_UNITS", 100)
    by_sums_first = checker.out_of_reach(query)
    monkeypatch.setattr(forest, "_FEW_EVENTS", np.inf)
    assert checker.out_of_reach(query) == by_sums_first


def test_a_number_stands_for_goals_that_close_at_once(monkeypatch, tmp_path):
    monkeypatch.setattr(proof_log, "LONG_RUN", 1)
    model, predicted = fitted("pure")
    audit = rs.audit(model, X, THREATS["l1"], engine="search", proof=True)
    proof = next(p for p in audit.proofs.values() if p.to_json()["evidence"] == {"goals": [6]})
    proof.save(path := tmp_path / "proof.json")
    assert rs.check_proof(path, model)
    honest = json.loads(path.read_text())
    row = min(set(range(len(X))) - set(audit.proofs))
    vulnerable = honest["claim"] | {"x": X[row].tolist(), "label": predicted[5 * row].item()}
    edits = [{"evidence": {"goals": goals}} for goals in ([5], [7], [-1, 7], [True, 5], [10**30])]
    for edit in [*edits, {"claim": vulnerable}]:
        path.write_text(json.dumps(honest | edit))
        with pytest.raises(rs.InvalidProof, match=r"list of|too weak"):
            rs.check_proof(path, model)


def test_a_row_whose_jobs_take_several_calls(monkeypatch):
    monkeypatch.setattr(driver, "new_log", lambda *_: np.empty((400, 2), np.int64))
    model, predicted = fitted("booster")
    is_wrong = predicted != predicted[::5, None]
    audit = rs.audit(model, X.repeat(20, axis=0), THREATS["linf"], engine="search", proof=True)
    is_vulnerable = (is_wrong & within_reach("linf")).any(axis=1).repeat(20)
    assert sorted(audit.proofs) == np.flatnonzero(~is_vulnerable).tolist()


def test_what_is_kept_for_a_label_does_not_grow_with_the_trees():
    model, _ = fitted("pure")
    rs.audit(model, X, rs.Linf(1), engine="search")
    prepared = vars(model)["prepared"]
    assert len(prepared.forest.units) <= 3 * (CLASSES + 2)
    assert max(table.nbytes for table in prepared._tables.values()) < 200 * CLASSES
