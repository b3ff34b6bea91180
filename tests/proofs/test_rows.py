"""Many rows under one checker: against one proof at a time, and against brute force."""

import json
import pickle
import weakref
from collections import Counter
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

import robustsat as rs
from robustsat.proofs import checker, reach
from robustsat.proofs.checker import InvalidRow, RowChecker, parse
from robustsat.proofs.spending import WHOLE_BUDGET, least_shares
from robustsat.query import Query, WrongLabels
from robustsat.spec.balls import Balls
from robustsat.spec.columns import Columns
from robustsat.spec.space import Space
from tests.campaign import THREATS, Trial
from tests.oracle import Oracle
from tests.subjects import KINDS

AT_ONCE = {"all_trees": False, "steps": [{"then": "closed"}]}
GRID = np.array(list(product(range(5), repeat=4)), float)
DOMAIN = rs.Domain(lower=0, upper=4, integer=range(4))
# Each threat, and whether it allows these moves.
BALLS = {
    "linf": (rs.Linf([1, 1, 0, 1], DOMAIN), lambda moves: (moves <= [1, 1, 0, 1]).all(-1)),
    "hamming": (
        rs.Hamming(1, DOMAIN) & rs.Linf(2, DOMAIN),
        lambda moves: ((moves > 0).sum(-1) <= 1) & (moves.max(-1) <= 2),
    ),
    "l1": (rs.L1(2, DOMAIN), lambda moves: moves.sum(-1) <= 2),
    "l2": (rs.L2(1.5, DOMAIN), lambda moves: (moves**2).sum(-1) <= 2),
}


def forged(query, row):
    return {"engine": "search", "evidence": {"goals": [AT_ONCE] * len(query.violation.cases(row))}}


def query_of(audit):
    return audit.proofs._verifier.query(audit.proofs._question)


def checker_of(query):
    return RowChecker(query.models, query.region.space)


@pytest.fixture(scope="module")
def questions():
    """Each has a model, its options, and which predictions at z are wrong for which x."""
    from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
    from sklearn.ensemble import RandomForestClassifier as Forest

    score = GRID @ [3, 1, 0.5, 0.2] + np.random.default_rng(0).normal(size=len(GRID))
    sizes, labels = (
        {"n_estimators": 6, "max_depth": 3, "random_state": 0},
        np.digitize(score, [5, 15]),
    )
    two, other = (Forest(**sizes).fit(GRID, score > cut) for cut in (15, 14))
    three = GradientBoostingClassifier(learning_rate=0.5, **sizes).fit(GRID, labels)
    regressor = GradientBoostingRegressor(**sizes).fit(GRID, np.maximum(score - 11, 0) * 3)
    a, b, k, out = (model.predict(GRID) for model in (two, other, three, regressor))
    x = k[:, None]
    return {
        "two": (two, {}, a[:, None] != a),
        "three": (three, {}, x != k),
        "into": (three, {"into": [2]}, (x != k) & (k == 2)),
        "attackers": (three, {"attackers": [0, 2]}, (x != k) & (x != 1)),
        "target": (two, {"target": other}, (a != b)[None]),
        "regressor": (regressor, {"tolerance": 2.5}, abs(out[:, None] - out) > 2.5),
    }


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(checker, "_BATCH_CELLS", 32 * 50)
    monkeypatch.setattr(reach, "MOST_LEAVES", 300)


@pytest.mark.parametrize("norm", BALLS)
@pytest.mark.parametrize("kind", ["two", "three", "into", "attackers", "target", "regressor"])
def test_a_batch_agrees_with_brute_force(questions, small_blocks, kind, norm):
    (model, options, is_wrong), (threat, allows) = questions[kind], BALLS[norm]
    model = rs.load(model)
    is_vulnerable = (is_wrong & allows(abs(GRID[:, None] - GRID))).any(axis=1)
    audit = rs.audit(model, GRID, threat, proof=True, engine="search", **options)
    query, lines = query_of(audit), audit.proofs.parts()
    assert list(lines) == np.flatnonzero(~is_vulnerable).tolist()
    rows, honest = checker_of(query), {row: parse(line) for row, line in lines.items()}

    # The batch settles every row that the search closed at once, and no vulnerable one.
    settled = np.array(list(map(all, rows._search.forest.out_of_reach(query))))
    easy = [row for row, part in honest.items() if part == forged(query, row)]
    assert easy and settled[easy].all() and not settled[is_vulnerable].any()
    assert len({id(lines[row]) for row in easy}) <= 3

    proved = sorted({*easy, *list(honest)[::15]})
    rows.check(query.at(proved), map(honest.get, proved))
    for row in proved[:: len(proved) // 2]:
        proof = audit.proofs[row]
        assert honest[row] == {key: proof.to_json()[key] for key in ("engine", "evidence")}
        rs.check_proof(proof, model, options.get("target"))

    for row in np.flatnonzero(is_vulnerable)[[0, -1]].tolist():
        mixed = [*easy[:70], row, *easy[70:], row]
        with pytest.raises(InvalidRow, match="too weak") as refusal:
            rows.check(query.at(mixed), (forged(query, each) for each in mixed))
        assert refusal.value.row == mixed.index(row)


def refused_forgeries(kind, seed):
    """The campaign's models have sets, missing values, blanks, weights and radii on the edge."""
    rng, refused = np.random.default_rng([seed, *kind.encode()]), 0
    subject = KINDS[kind](rng)
    oracle = Oracle(subject.predict, subject.axes)
    for norm in () if subject.bits else THREATS:
        trial, model = Trial(rng, subject, oracle, norm, Counter()), subject.model
        query = query_of(
            rs.audit(model.for_rows("float64"), trial.X, trial.threat, **trial.options)
        )
        rows = checker_of(query)
        for row in np.flatnonzero(np.array(trial.verdicts) == "vulnerable").tolist():
            with pytest.raises(InvalidRow, match="too weak"):
                rows.check(query.at([row]), [forged(query, row)])
            refused += 1
    return refused


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind.startswith("synthetic")])
def test_no_vulnerable_row_closes_at_once(kind):
    assert sum(refused_forgeries(kind, seed) for seed in range(3))


@pytest.mark.parametrize("threat", [rs.Hamming, rs.L1, rs.L2])
@pytest.mark.parametrize("weight", [0, 1e-100, 0.1, 1, 1e100])
def test_a_share_is_never_more_than_the_exact_one(threat, weight):
    costs = Space.of(threat(1, weights=[weight]), Columns.numeric(1)).costs
    values = [-1.7e308, -0.3, 0, 5e-324, 1e-200, 0.1, 0.3, 1, 1.7e308, np.inf]
    moves = np.array([each for each in product(values, values, values[2:-1]) if each[0] != each[1]])
    x, ends, radii = moves.T
    shares = least_shares(costs, radii, np.zeros(len(x), int), x, ends)
    for (start, end, radius), share in zip(moves.tolist(), shares.tolist(), strict=True):
        assert Fraction(share, WHOLE_BUDGET) * costs.budget(radius) <= costs.of_move(0, start, end)
    assert shares.any() or weight < 0.1


@pytest.fixture(scope="module")
def robust(questions):
    audit = rs.audit(questions["two"][0], GRID[:4], BALLS["linf"][0], proof=True)
    return query_of(audit), list(map(parse, audit.proofs.parts().values()))


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ([], "expected an engine"),
        ([[]], "expected an engine"),
        ([{"engine": []}], "expected 'sat' or 'search'"),
        ([{"engine": "sat"}], "encoding"),
        ([{"engine": "search", "evidence": {"goals": []}}], "list of 1 goals"),
        ([{"engine": "search", "evidence": {"goals": [{"steps": []}]}}], "uncovered"),
    ],
)
def test_a_missing_or_malformed_part_is_refused_at_its_row(robust, bad, reason):
    query, parts = robust
    with pytest.raises(InvalidRow, match=reason) as refusal:
        checker_of(query).check(query, parts[:2] + bad)
    copy = pickle.loads(pickle.dumps(refusal.value))
    assert copy.row == 2 and reason in copy.reason


@pytest.mark.parametrize(
    "line", [b"{", b'{"a":1,"a":1}', b"NaN", b"[[[[[]]]]]", b"1" * 65, b"\xff"]
)
def test_a_line_that_does_not_parse_is_refused_at_its_row(robust, line):
    query, parts = robust
    lazy = (parse(line, 64) if row else parts[0] for row in range(4))
    with pytest.raises(InvalidRow, match=r"JSON|brackets|limit") as refusal:
        checker_of(query).check(query, lazy)
    assert refusal.value.row == 1


def test_engines_can_be_mixed(questions, robust):
    query, parts = robust
    audit = rs.audit(questions["two"][0], GRID[:4], BALLS["linf"][0], proof=True, engine="sat")
    by_sat = json.loads(audit.proofs.parts()[1])
    assert by_sat["engine"] == "sat"
    checker_of(query).check(query, [parts[0], by_sat, *parts[2:]])


def test_a_part_is_let_go_before_the_next_is_read(robust):
    class Evidence(dict):
        pass

    query, parts = robust
    given = []

    def tracked(part):
        assert all(earlier() is None for earlier in given)
        given.append(weakref.ref(evidence := Evidence(part["evidence"])))
        return part | {"evidence": evidence}

    checker_of(query).check(query, map(tracked, parts))
    assert len(given) == 4


def test_a_query_of_another_model_or_space_is_refused(questions, robust):
    query, parts = robust
    other = rs.load(questions["three"][0])
    region = Balls.around(Space.of(rs.Linf(9), other.columns), GRID[:4])
    violation = WrongLabels.other_than(np.zeros(4, int), other)
    for foreign in Query((other,), query.region, violation), query._replace(region=region):
        with pytest.raises(rs.InputError, match="expected the checker's"):
            checker_of(query).check(foreign, parts)
