"""Models that are small enough to enumerate, and tangled enough that the search has to branch."""

import copy
import itertools
import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier, RandomForestRegressor
from xgboost import XGBClassifier

import robustsat as rs
from robustsat.engines.interface import OutOfTime
from robustsat.engines.search import decision, driver, engine, extremes, forest, nearest, prepared

FEATURES, LEVELS = 9, 3
GRID = np.array(list(itertools.product(range(LEVELS), repeat=FEATURES)), dtype=float)
WHOLE = rs.Domain(lower=0, upper=LEVELS - 1, integer=range(FEATURES))
THREATS = [rs.Linf(1, WHOLE), rs.Hamming(3, WHOLE), rs.L1(3, WHOLE), rs.L2(2, WHOLE)]
LEARNERS = {
    "forest": (ExtraTreesClassifier(30, random_state=0), 2),
    "booster": (XGBClassifier(n_estimators=40, max_depth=4, n_jobs=1), 2),
    "three classes": (XGBClassifier(n_estimators=15, max_depth=4, n_jobs=1), 3),
    "regressor": (RandomForestRegressor(25, max_depth=6, random_state=0), 5),
}


@cache
def fitted(name):
    """Rare labels at random: few points are wrong, and no bound sees that at once."""
    learner, classes = LEARNERS[name]
    rng = np.random.default_rng(0)
    X = GRID[rng.choice(len(GRID), 700)]
    y = np.where(rng.random(len(X)) < 0.05, rng.integers(1, classes, len(X)), 0)
    learner.fit(X, y)
    return rs.load(learner), learner.predict(GRID), GRID[rng.choice(len(GRID), 40)]


def distances(x, norm):
    moves = np.abs(GRID - x)
    order = {"linf": np.inf, "hamming": 0, "l1": 1, "l2": 2}[norm]
    return np.linalg.norm(moves, order, axis=1)


def vulnerable_by_enumeration(predicted, X, threat):
    balls = (distances(x, threat.norm) for x in X)
    return [bool((predicted[d <= threat.radius] != predicted[d == 0]).any()) for d in balls]


def document_of(proof, tmp_path):
    proof.save(tmp_path / "proof.json")
    return json.loads((tmp_path / "proof.json").read_text())


def is_accepted(document, model, tmp_path):
    (tmp_path / "edited.json").write_text(json.dumps(document))
    try:
        rs.check_proof(tmp_path / "edited.json", model)
    except rs.InvalidProof:
        return False
    return True


def steps_of(document):
    return document["evidence"]["goals"][0]["steps"]


@pytest.fixture(scope="module")
def branching_proof(tmp_path_factory):
    model, _, X = fitted("forest")
    audit = rs.audit(model, X, rs.Hamming(2, WHOLE), engine="search", proof=True)
    documents = [document_of(p, tmp_path_factory.mktemp("p")) for p in audit.proofs.values()]
    document = max(documents, key=lambda document: len(steps_of(document)))
    assert len(steps_of(document)) > 4
    return model, document


@pytest.mark.parametrize("threat", THREATS, ids=lambda threat: threat.norm)
@pytest.mark.parametrize("name", ["forest", "booster", "three classes"])
@pytest.mark.parametrize("screening", [decision.SCREEN_SECONDS, 0], ids=["bulk", "resumed"])
def test_verdicts_and_proofs(name, threat, screening, monkeypatch):
    monkeypatch.setattr(decision, "SCREEN_SECONDS", screening)
    model, predicted, X = fitted(name)
    audit = rs.audit(model, X, threat, engine="search", proof=True)
    expected = vulnerable_by_enumeration(predicted, X, threat)
    assert [verdict == "vulnerable" for verdict in audit.verdicts] == expected
    for proof in list(audit.proofs.values())[:2]:
        rs.check_proof(proof, model)


@pytest.mark.parametrize("threat", THREATS, ids=lambda threat: threat.norm)
def test_ranges(threat):
    model, predicted, X = fitted("regressor")
    found = rs.output_range(model, X[:15], threat, engine="search")
    outputs = [predicted[distances(x, threat.norm) <= threat.radius] for x in X[:15]]
    assert found.low.tolist() == [values.min() for values in outputs]
    assert found.high.tolist() == [values.max() for values in outputs]


@pytest.mark.parametrize("threat", THREATS, ids=lambda threat: threat.norm)
@pytest.mark.parametrize("calls", [0, 1, 4])
def test_an_end_that_waits_for_the_other_goes_on_where_it_stopped(threat, calls, monkeypatch):
    go_on, waited = extremes._Ascent.go_on, []

    class Brief:
        left = calls

        def check(self):
            if not self.left:
                waited.append(self)
                raise OutOfTime
            self.left -= 1
            return 0.0

    def first_turn_is_brief(ascent, deadline):
        is_first = ascent._candidates._driver._workspace == "main" and not hasattr(ascent, "began")
        ascent.began = True
        go_on(ascent, Brief() if is_first else deadline)

    monkeypatch.setattr(extremes, "BULK_SECONDS", 0)
    monkeypatch.setattr(extremes._Ascent, "go_on", first_turn_is_brief)
    test_ranges(threat)
    assert waited


@pytest.mark.parametrize("forks", [0, 3, 10**6])
def test_boxes_with_and_without_multipliers(forks, monkeypatch):
    monkeypatch.setattr(forest, "FIRST_PATIENCE", forks)
    box = THREATS[0]
    model, predicted, X = fitted("regressor")
    found = rs.output_range(replace(model), X, box)
    outputs = [predicted[distances(x, "linf") <= 1] for x in X]
    assert found.low.tolist() == [values.min() for values in outputs]
    assert found.high.tolist() == [values.max() for values in outputs]
    model, predicted, X = fitted("forest")
    audit = rs.audit(replace(model), X, box, proof=True)
    assert (audit.status == 2).tolist() == vulnerable_by_enumeration(predicted, X, box)
    for proof in list(audit.proofs.values())[:2]:
        rs.check_proof(proof, model)


@pytest.mark.parametrize("norm", ["hamming", "l1", "l2"])
@pytest.mark.parametrize("name", ["forest", "three classes"])
def test_radii(name, norm):
    model, predicted, X = fitted(name)
    found = rs.radius(model, X[:15], norm, domain=WHOLE, engine="search")
    balls = [distances(x, norm) for x in X[:15]]
    assert found.upper == pytest.approx([d[predicted != predicted[d == 0]].min() for d in balls])


@pytest.mark.parametrize("norm", ["linf", "hamming", "l1", "l2"])
@pytest.mark.parametrize("name", ["forest", "booster", "three classes"])
@pytest.mark.parametrize("brief", [engine.BRIEF_SECONDS, 0], ids=["probed", "hurried"])
def test_radii_from_a_ball_that_shrinks(name, norm, brief, monkeypatch):
    """Weights give each feature its own distances, and no search starts again."""
    monkeypatch.setattr(decision, "SCREEN_SECONDS", 0)
    monkeypatch.setattr(forest, "FIRST_PATIENCE", 0)
    monkeypatch.setattr(nearest, "STALE", 0)
    monkeypatch.setattr(engine, "BRIEF_SECONDS", brief)
    model, predicted, X = fitted(name)
    weights = np.ones(FEATURES) if norm == "hamming" else 1 + np.arange(FEATURES) / 8
    if norm == "linf":
        threat = rs.Linf(1 / weights, WHOLE)
    else:
        stated = {} if norm == "hamming" else {"weights": weights}
        threat = getattr(rs, norm.capitalize())(1, WHOLE, **stated)
    found = rs.radius(model, X[:8], threat, engine="search")
    order = {"linf": np.inf, "hamming": 0, "l1": 1, "l2": 2}[norm]
    balls = [np.linalg.norm(np.abs(GRID - x) * weights, order, axis=1) for x in X[:8]]
    assert found.lower.tolist() == found.upper.tolist()
    assert found.upper == pytest.approx([d[predicted != predicted[d == 0]].min() for d in balls])


@pytest.mark.parametrize("patience", [1, 10**6])
@pytest.mark.parametrize("name", ["forest", "booster"])
def test_first_moves_alone_and_before_the_dual(name, patience, monkeypatch):
    monkeypatch.setattr(forest, "FIRST_PATIENCE", patience)
    model, predicted, X = fitted(name)
    for threat in (rs.Hamming(2, WHOLE), rs.Hamming(4, WHOLE)):
        audit = rs.audit(model, X, threat, proof=True)
        assert (audit.status == 2).tolist() == vulnerable_by_enumeration(predicted, X, threat)
        for proof in list(audit.proofs.values())[:4]:
            rs.check_proof(proof, model)


@pytest.mark.parametrize("threat", THREATS, ids=lambda threat: threat.norm)
@pytest.mark.parametrize("names", [("forest", "booster"), ("three classes", "forest")], ids=str)
def test_pairs(names, threat):
    (model, ours, X), (target, theirs, _) = map(fitted, names)
    audit = rs.audit(model, X, threat, target=target, engine="search")
    expected = [(ours != theirs)[distances(x, threat.norm) <= threat.radius].any() for x in X]
    assert [verdict == "vulnerable" for verdict in audit.verdicts] == expected


def test_a_proof_with_a_step_missing_is_rejected(branching_proof, tmp_path):
    model, document = branching_proof
    assert is_accepted(document, model, tmp_path)
    for position, step in enumerate(steps_of(document)):
        if step["then"] != "again":
            edited = copy.deepcopy(document)
            del steps_of(edited)[position]
            assert not is_accepted(edited, model, tmp_path)


@pytest.mark.parametrize("then", ["closed", "settled"])
def test_a_proof_that_gives_up_at_the_root_is_rejected(branching_proof, tmp_path, then):
    model, document = branching_proof[0], copy.deepcopy(branching_proof[1])
    steps_of(document)[:] = [{"then": then}]
    assert not is_accepted(document, model, tmp_path)


def test_altered_multipliers_are_rejected(branching_proof, tmp_path):
    model, document = branching_proof[0], copy.deepcopy(branching_proof[1])
    for step in steps_of(document):
        step["jumps"] = [-50 * jump for jump in step.get("jumps", [])]
    assert not is_accepted(document, model, tmp_path)


@pytest.mark.parametrize(
    "change",
    [{"price": -1}, {"cuts": [10**9], "jumps": [1]}, {"jumps": [0.5], "cuts": [0]}, {"cuts": 3}],
    ids=str,
)
def test_malformed_steps_are_rejected(branching_proof, tmp_path, change):
    model, document = branching_proof[0], copy.deepcopy(branching_proof[1])
    steps_of(document)[0].update(change)
    assert not is_accepted(document, model, tmp_path)


def test_no_edit_of_the_reasoning_proves_a_false_claim(branching_proof, tmp_path):
    model, document = branching_proof
    _, predicted, X = fitted("forest")
    vulnerable = X[vulnerable_by_enumeration(predicted, X, rs.Hamming(2))]
    rng = np.random.default_rng(0)
    for x in vulnerable[:10]:
        edited = copy.deepcopy(document)
        edited["claim"]["x"] = x.tolist()
        for step in steps_of(edited):
            step["price"] = int(rng.integers(2**44))
        assert not is_accepted(edited, model, tmp_path)
    edited = copy.deepcopy(document)
    edited["claim"]["threat"]["radius"] = FEATURES
    assert len(vulnerable) and not is_accepted(edited, model, tmp_path)


def test_the_checker_catches_an_unsound_deletion(monkeypatch):
    pack = prepared.pack_units

    def losing_leaves(*models):
        rows, units = pack(*models)
        all_for_first_class = [1, 2**46, 0]
        rows = np.where(np.arange(len(rows)) % 3, rows, len(units))
        return rows, np.append(units, all_for_first_class)

    monkeypatch.setattr(prepared, "pack_units", losing_leaves)
    _, predicted, X = fitted("forest")
    model, threat = rs.load(LEARNERS["forest"][0]), rs.Linf(1, WHOLE)
    X = X[model.decide(X.astype(float)) == 0]
    audit = rs.audit(model, X, threat, engine="search", proof=True)
    is_vulnerable = vulnerable_by_enumeration(predicted, X, threat)
    false_proofs = [proof for row, proof in audit.proofs.items() if is_vulnerable[row]]
    assert false_proofs
    for proof in false_proofs[:5]:
        with pytest.raises(rs.InvalidProof):
            rs.check_proof(proof, model)


def test_a_proof_that_outgrows_its_limit_stops(monkeypatch):
    monkeypatch.setattr(decision, "SCREEN_SECONDS", 0)
    monkeypatch.setattr(driver, "MAX_LOG_BYTES", 64)
    model, _, X = fitted("booster")
    with pytest.raises(rs.LimitExceeded, match="proof has outgrown the limit"):
        rs.audit(model, X, THREATS[1], proof=True)


@pytest.mark.parametrize("threat", THREATS[:2], ids=lambda threat: threat.norm)
def test_jobs_and_tables_that_do_not_fit_at_one_time(threat, monkeypatch):
    monkeypatch.setattr(decision, "MOST_JOBS", 1)
    monkeypatch.setattr(prepared, "KEPT_BYTES", 1)
    X = np.random.default_rng(0).integers(0, LEVELS, (200, FEATURES))
    model = RandomForestClassifier(3, max_depth=3, random_state=0).fit(X, X[:, 0] + X[:, 1])
    found = [rs.audit(model, X[:40], threat, engine=e, proof=True) for e in ("search", "sat")]
    assert found[0].verdicts == found[1].verdicts
    assert all(rs.check_proof(proof, model) for proof in found[0].proofs.values())
