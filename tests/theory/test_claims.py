import json
import re
from fractions import Fraction
from itertools import product
from pathlib import Path

import pytest

import robustsat as rs
from robustsat import theory
from robustsat.cli import run
from robustsat.theory import STATEMENTS, Compare, Given, check_claim, claim, spaces
from robustsat.theory.claims import learning, lists
from robustsat.theory.claims.statement import Standing
from robustsat.theory.impurity import SplitCounts
from tests.theory import naive

FAULTY = [id for id, s in STATEMENTS.items() if s.standing in (Standing.FALSE, Standing.PROOF)]
NONE = "\N{EN DASH}"
OWN_CLAIMS = {f"{s.id}, {c.name}": c for s in STATEMENTS.values() for c in s.claims}


def test_every_claim_stands_at_its_default_size():
    """One test, because statements share their ingredients within a process."""
    manual = (Path(__file__).parents[2] / "docs" / "claims.md").read_text(encoding="utf-8")
    for id, statement in STATEMENTS.items():
        report = check_claim(id)
        own = [part.sizes for part in report.parts[: len(statement.claims)]]
        reach = [
            next((s.n - 1 for s in sizes if s.method == "sampled"), sizes[-1].n) for sizes in own
        ]
        column = ", ".join(str(n or NONE) for n in reach) or NONE
        assert f"| `{id}` | {statement.standing} | {column} |" in manual
        for each in (report, *report.parts):
            assert each.verdict == ("holds" if each.exhaustive else "unrefuted"), str(report)
        assert report.instances == sum(part.instances for part in report.parts)
        assert ("asymptotic" in str(report)) == (statement.standing is Standing.ASYMPTOTIC)
        if statement.standing is Standing.HOLDS:
            assert check_claim(id, as_printed=True).verdict in ("holds", "unrefuted")
    assert [check_claim(id).non_vacuous for id in ("gini-line", "gini-miss")] == [11_060, 4_316]
    assert check_claim("definition-1").instances == 4**2 + 16**2 + 256**2


@pytest.mark.parametrize("id", FAULTY)
def test_what_is_printed_is_refuted(id):
    report = check_claim(id, as_printed=True)
    assert report.verdict == "refuted"
    assert json.loads(json.dumps(report.to_json()))["counterexample"]


def test_each_faulty_step_of_theorem_24_is_refuted():
    assert [c.check().verdict for c in STATEMENTS["theorem-24"].printed] == ["refuted"] * 3


# How much a bound must be tightened to pass the truth, where 1% is not enough.
LOOSE = {
    "definition-3, the learners are probably robust": 100,
    "footnote-7b, list against itself": 2,
    "lemma-11, disjoint conjunctions are far apart": 2,
    "lemma-17, all minimal lists": 2,
    "lemma-25, all trees of depth 3": 2,
    "lemma-17, any two minimal lists": 2,
    "lemma-17, lists that begin alike": 8,
    "lemma-18, the tail is below epsilon": 4,
    "lemma-23, no small cover means out of reach": 10**30,
    "lemma-25, small error means consistent": 4,
    "theorem-14, consistent lists are close": 2,
    "theorem-24, node pairs are few": 3,
    "theorem-24, the union bound is below epsilon": 10**50,
}
WITHOUT_NUMBERS = {
    "definition-1, exact loss is a neighbourhood",
    "definition-2, only constants have no constant loss",
    "lemma-4, every hypothesis loses to a dictator",
    "theorem-5, an agreement borders a disagreement",
    "footnote-8, elimination with a constant",
    "definition-16, consistency point by point",
    "definition-16, minimal form keeps the function",
    "embedding-5.3, the embedding keeps labels",
    "cover-satisfiable, with tautologies covers are consistent",
    "definition-19, models activate both nodes",
    "footnote-9, one resolvent of width four",
}


@pytest.mark.parametrize("name", sorted(OWN_CLAIMS.keys() - WITHOUT_NUMBERS))
def test_a_bound_past_the_truth_is_refuted(name):
    assert OWN_CLAIMS[name].check(tighten=LOOSE.get(name, 1.01)).verdict == "refuted"


@pytest.mark.parametrize(
    ("kind", "learner", "targets"),
    [
        ("monotone conjunctions", theory.learn_monotone_conjunction, spaces.conjunctions(2, True)),
        ("parities", theory.learn_parity, spaces.parities(2)),
    ],
)
def test_definition_3_weighs_every_sample(kind, learner, targets):
    samples = [naive.cube(2)[list(rows)] for rows in product(range(4), repeat=3)]
    for c, rho in product(targets, (0, 1)):
        failures = sum(rs.robust_risk(learner(X, c.predict(X)), c, rho) >= 0.5 for X in samples)
        assert learning.chance_of_failure(kind, c, rho, 0.5, m=3) == Fraction(failures, 64)


def test_definition_3_catches_a_bad_learner(monkeypatch):
    lazy = spaces.parities, lambda X, y: rs.Parity([], n=X.shape[1])
    monkeypatch.setitem(learning._CLASSES, "lazy", lazy)
    report = STATEMENTS["definition-3"].claims[0].check(n=1)
    assert report.counterexample["kind"] == "lazy"


def test_definition_16_catches_a_wrong_depth(monkeypatch):
    deeper = lambda c, h, d: theory.consistent_to_depth(c, h, d + 1)  # noqa: E731
    monkeypatch.setattr(lists, "consistent_to_depth", deeper)
    assert STATEMENTS["definition-16"].claims[0].check().verdict == "refuted"


def test_formulas_stay_within_float64_at_the_largest_size():
    threshold = STATEMENTS["remark-10"].claims[0]
    assert threshold.check(threshold.largest, budget=50).verdict == "unrefuted"


def test_the_catalogue_matches_the_reference_verdicts(shared):
    listed = re.findall(
        r"^- `([\w.-]+)` ([A-Z]+)", (shared / "claims.md").read_text(), re.MULTILINE
    )
    assert {id: s.standing.name for id, s in STATEMENTS.items()} == dict(listed)


def test_the_manual_lists_every_statement_with_its_standing():
    manual = (Path(__file__).parents[2] / "docs" / "claims.md").read_text(encoding="utf-8")
    for id, statement in STATEMENTS.items():
        assert f"| `{id}` | {statement.standing} |" in manual


def test_the_examples_in_the_corrections():
    assert Fraction(1, 10**11) < theory.binomial_tail(176, "1/2", 44)  # Lemma 18 in base 10
    closed = [[-1, -2], [1, 2]]
    assert theory.resolution_closure(closed) == closed  # and {x0, ~x0} is a minimum cover
    rules = [("~x0 & ~x1 & ~x2", 0), ("x0 & ~x3 & ~x4", 0), ("~x3 & ~x4", 0)]
    monotone = rs.DecisionList(rules, 1, n=5)
    assert len(theory.activation_formula(monotone, monotone, 4, 4)[-1]) == 4
    assert SplitCounts(0, 1, 1, 0, 0, 1).integer_maximum() == Fraction(1, 3)
    assert SplitCounts(0, 1, 0, 1, 1, 2).integer_maximum() == Fraction(3, 10)


@claim(lambda n: {"n": [n], "x": range(10**n)}, budget=1000)
def below_5000(n, x):
    yield Given(n >= 2)
    yield Compare(x, "<", 5000)


def test_a_claim_of_ones_own():
    assert below_5000.check(n=1).verdict == "vacuous"
    report = below_5000.check(n=3)
    assert (report.verdict, report.instances, report.non_vacuous) == ("holds", 1110, 1100)
    assert report.exhaustive and "exhaustive" in str(report)
    sampled = below_5000.check(n=4, seed=7)
    assert not sampled.exhaustive and sampled.seed == 7
    assert sampled == below_5000.check(n=4, seed=7) != below_5000.check(n=4, seed=8)
    first = below_5000.check(n=4, budget=10**4)
    assert (first.counterexample, first.failed) == ({"n": 4, "x": 5000}, "5000 < 5000")
    assert below_5000.check(n=3, budget=100, samples=7).instances == 117


def test_a_sampler_is_never_exhaustive():
    report = claim(lambda n: {"D": spaces.distributions(n)}, draws=4)(
        lambda D: D.alpha >= 1
    ).check()
    assert (report.verdict, report.instances, report.exhaustive) == ("unrefuted", 12, False)


@pytest.mark.parametrize("result", [None, Fraction(1, 2), [False], Compare(1, "=<", 2)])
def test_a_conclusion_that_is_not_one_is_refused(result):
    with pytest.raises(rs.InputError, match="expected"):
        claim(lambda n: {})(lambda: result).check()


@pytest.mark.parametrize(
    ("space", "size"),
    [
        (spaces.functions(3), 256),
        (spaces.conjunctions(3), 27),
        (spaces.parities(3), 16),
        (spaces.minimal_lists(3), 986),
        (spaces.decision_lists(2, k=2, most=2), 2 * (1 + 16 + 256)),
        (spaces.trees(2, depth=2), 202),
        (spaces.cnfs(2, k=2, most=8).map(frozenset), 256),
    ],
)
def test_spaces_list_each_value_once(space, size):
    assert space.size == len(set(space)) == size


def test_a_sampler_cannot_pass_for_a_finite_space():
    with pytest.raises(rs.InputError, match="sampler"):
        spaces.tuples(range(2), spaces.distributions(2))


def test_the_command_lists_the_claims(capsys):
    assert run(["lemma"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == list(STATEMENTS)


@pytest.mark.parametrize(
    ("arguments", "status", "verdict"),
    [
        (["proposition-33", "--n", "4"], 0, "holds"),
        (["proposition-33", "--as-printed"], 1, "refuted"),
        (["embedding-5.3", "--as-printed"], 1, "refuted"),
        (["lemma-11", "--n", "3"], 1, "vacuous"),
    ],
)
def test_the_command_checks_a_claim(arguments, status, verdict, capsys, tmp_path):
    assert run(["lemma", *arguments, "--json", "-"]) == status
    data = json.loads(capsys.readouterr().out)
    assert (data["claim"], data["verdict"]) == (arguments[0], verdict)
    assert (data["counterexample"] is None) == (verdict != "refuted")
    assert (0 < data["non_vacuous"] <= data["instances"]) == (verdict != "vacuous")
    assert run(["lemma", *arguments, "--json", str(tmp_path / "claim.json")]) == status
    assert json.loads((tmp_path / "claim.json").read_text(encoding="utf-8")) == data
    assert verdict in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lemma17"], "lemma-17"),
        (["lemma-6", "--n", "0"], "--n"),
        (["lemma-6", "--n", "99"], "limit"),
    ],
)
def test_the_command_refuses_bad_input(arguments, message, capsys):
    assert run(["lemma", *arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
