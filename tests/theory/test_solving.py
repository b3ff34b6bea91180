"""The solver agrees with enumeration, and leaves alone what it cannot follow."""

import builtins
import operator
import sys
from contextlib import suppress
from fractions import Fraction
from functools import singledispatch
from itertools import product
from random import Random

import pytest

import robustsat as rs
from robustsat import theory
from robustsat.cnf.clauses import Clauses
from robustsat.engines.sat.solver import CADICAL, Solver
from robustsat.errors import InvalidProof
from robustsat.theory import Compare, Given, Region, claim, spaces
from robustsat.theory.opaque import CannotFollow
from robustsat.theory.solving.network import ClaimNetwork
from robustsat.theory.solving.settle import settle
from robustsat.theory.solving.unknowns import UnknownRegion

SPACES = {
    "functions": spaces.functions,
    "monotone functions": spaces.monotone_functions,
    "conjunctions": spaces.conjunctions,
    "monotone conjunctions": lambda n: spaces.conjunctions(n, monotone=True),
    "parities": spaces.parities,
    "2-lists": lambda n: spaces.decision_lists(n, 2, 4 - n),
    "monotone lists": lambda n: spaces.decision_lists(n, 1, 2, monotone=True),
    "minimal lists": spaces.minimal_lists,
    "dnfs": lambda n: spaces.dnfs(n, 2, 2),
    "trees": lambda n: spaces.trees(n, 2),
    "halfspaces": lambda n: spaces.halfspaces(n, 1),
}


def seeded_claim(space, seed):
    rng = Random(seed)
    n = rng.choice((2, 3))
    D = rng.choice([None, None, rs.Product(Fraction(rng.randint(0, 3), 3) for _ in range(n))])
    over = {
        "h": space(n),
        "c": [Region(rng.getrandbits(2**n), n)] if n == 3 else spaces.parities(n),
    }
    if seed % 3 == 0:
        over["c"] = spaces.conjunctions(n, monotone=True) if n == 2 else [Region(0, n)]
    kind, factor = rng.choice(("exact", "constant")), rng.randint(0, 2)
    first, second = (rng.choice(("<", "<=", "==", ">=", ">")) for _ in range(2))
    low, high = (Fraction(rng.randint(0, 8), 8) for _ in range(2))

    def test(h, c):
        error = rs.robust_risk(h, c, 0, D)
        yield Given(Compare(error, first, low))
        yield Compare(rs.robust_risk(h, c, 1, D, kind) - factor * error, second, high)

    return claim(lambda _: over, n=1)(test), rng.choice((1, 1, 1.5))


def disagreements(space, seeds, verdicts):
    for seed in seeds:
        seeded, tighten = seeded_claim(space, seed)
        solved, listed = (seeded.check(solver=s, tighten=tighten) for s in (True, False))
        verdicts.add(listed.verdict)
        if solved.fallbacks or solved.verdict != listed.verdict:
            yield seed, solved.fallbacks


@pytest.mark.parametrize("name", SPACES)
def test_the_solver_agrees_with_enumeration(name):
    verdicts = set()
    assert not list(disagreements(SPACES[name], range(16), verdicts))
    assert {"holds", "refuted"} <= verdicts


@pytest.mark.parametrize("name", SPACES)
def test_an_encoding_has_the_members_of_its_space_and_their_truth_tables(name):
    space, network = SPACES[name](2), ClaimNetwork(Clauses())
    member, solver, found = space.unknown(network), Solver(CADICAL), set()
    table = member.unknown.region.table
    network.clauses.rows += [[network.literal(signal)] for signal in network.required]
    points = [(network.literal(signal), network.literal(-signal)) for signal in table]
    network.clauses.rows += [list(pair) for pair in points]
    while True:
        solver.catch_up(network.clauses.rows, lambda: None)
        if (solution := solver.solve(lambda: None)) is None:
            break
        asked = []

        def value(signal, asked=asked, solution=solution):
            variable = network.literal(signal)
            asked.append(variable if variable in solution else -variable)
            return asked[-1] > 0

        found.add(concept := member.read(value))
        assert list(Region.of(concept)) == [x for x in range(4) if points[x][0] in solution]
        network.clauses.add([-literal for literal in asked])
    assert found == set(space)


def test_a_planted_error_is_caught(monkeypatch):
    monkeypatch.setattr(UnknownRegion, "neighbourhood", lambda self, rho: self)
    assert list(disagreements(spaces.functions, range(16), set()))


def test_symmetry_broken_where_it_is_unsound_is_caught(monkeypatch):
    target = Region.of_term([-2], 3)
    differs = claim(lambda n: {"h": spaces.conjunctions(3), "c": spaces.minimal_lists(3)}, n=1)(
        lambda h, c: (Region.of(h) != target) | (Region.of(c) != target)
    )
    assert differs.check(solver=True).verdict == "refuted"
    monkeypatch.setattr(ClaimNetwork, "forget_symmetry", lambda self: None)
    assert differs.check(solver=True).verdict == "holds"


@pytest.mark.parametrize("space", [spaces.minimal_lists(2), spaces.trees(2, 2)])
def test_consistency_to_a_depth(space):
    other = spaces.decision_lists(2, 1, 1)
    for d, errors in product(range(4), (1, 2, 4)):

        def test(c, h, d=d, errors=errors):
            yield Given(rs.robust_risk(h, c, 0) == Fraction(errors, 4))
            yield theory.consistent_to_depth(c, h, d) == (d < 2)

        both = claim(lambda n: {"c": space, "h": other}, n=1)(test)
        solved = both.check(solver=True)
        assert not solved.fallbacks and solved.verdict == both.check(solver=False).verdict


def swallows(f):
    try:
        return bool(f.mass() < 1)
    except BaseException:
        return True


@pytest.mark.parametrize(
    ("test", "reason"),
    [
        (lambda f: 0 <= f.mass() < 1, "truth value"),
        (lambda f: f not in {~Region(0, 2)}, "hashes"),
        (lambda f: 3 not in f, "looks inside"),
        (lambda f: len(f) < 4, "length"),
        (lambda f: f.members < 15, ".members"),
        (lambda f: str(f) == "", "prints"),
        (lambda f: f.mass() * 0.1 < 0.1, "float"),
        (lambda f: f.mass() * f.mass() < 1, "multiplies"),
        (lambda f: f.mass() ** 2 < 1, "TypeError"),
        (lambda f: (f.mass() < 1) is not False, "'is'"),
        (lambda f: type(f) != Region, "type"),  # noqa: E721
        (swallows, "truth value"),
    ],
)
def test_what_cannot_be_followed_is_enumerated(test, reason):
    report = claim(lambda n: {"f": spaces.functions(n)}, start=2, n=2)(test).check(solver=True)
    assert (report.verdict, report.sizes[0].method) == ("refuted", "exhaustive")
    assert reason in report.to_json()["fallbacks"][0]["reason"] and "solver left" in str(report)


class Judge:
    def __call__(self, f):
        return self.is_yes(f.mass() == 1) ^ True

    def is_yes(self, truth):
        return truth is True


def forgives(f):
    with suppress(TypeError):
        return f.mass() ** 2 < 1
    return True


@singledispatch
def below_one(_):
    return True


below_one.register(Fraction, lambda mass: mass < 1)
same, helpers = operator.is_, {"judge": Judge()}


@pytest.mark.parametrize(
    ("test", "reason"),
    [
        (Judge(), "'is'"),
        (lambda f: helpers["judge"](f), "'is'"),
        (lambda f: not same(f.mass() == 1, True), "is_"),
        (lambda f: not operator.is_(f.mass() == 1, True), "is_"),
        (lambda f, kind=type: (kind(f) != Region) | (f.mass() < 1), "type"),
        (lambda f: (builtins.type(f) not in [Region]) | (f.mass() < 1), "type"),
        (lambda f: (f.__class__ != Region) | (f.mass() < 1), "__class__"),
        (lambda f, yes=True: (f.mass() == 1) is not (yes if f.n else None), "'is'"),
        (lambda f: below_one(f.mass()), "__class__"),
        (forgives, "'try'"),
    ],
)
def test_a_claim_that_tells_unknowns_apart_is_left_without_a_spot_check(test, reason):
    """Each is true of an unknown, and false of the function that is always 1."""
    tracer = sys.gettrace()
    with pytest.raises(CannotFollow, match=reason):
        settle(test, {"f": spaces.functions(2)}, 2, None, 60, False)
    assert sys.gettrace() is tracer and not test(~Region(0, 2))


@pytest.mark.parametrize("solver", [True, False])
@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: (x,), lambda x: {0: x}])
def test_a_test_that_changes_its_argument_hides_no_instance(wrap, solver):
    @claim(lambda n: {"held": [wrap([1])], "k": range(2), "f": spaces.functions(n)}, n=1)
    def empties(held, k, f):
        items = held if held in ([1], []) else held[0]
        count = len(items)
        items.clear()
        return k * count == 0

    report = empties.check(solver=solver)
    assert report.verdict == "refuted" and report.counterexample["held"] == wrap([1])


def test_lists_that_are_written_differently_are_not_equal():
    @claim(lambda n: dict.fromkeys("hc", spaces.minimal_lists(n)))
    def distinct(h, c):
        yield Given(h != c)
        yield rs.robust_risk(h, c, 0) > 0

    assert distinct.check(solver=True).verdict == "refuted"


@claim(lambda n: {"f": spaces.functions(n)}, start=5, n=5)
def halves_spread(f, n):
    yield Given(f.mass() >= 1 / 2)
    yield Compare(f.neighbourhood(1).mass(), ">=", Fraction(26, 2**n))


def test_a_size_that_holds_carries_a_proof():
    report = halves_spread.check(proof=True)
    assert (report.verdict, report.sizes) == ("holds", ((5, 2**32, 1, True, "solved"),))
    (proof,) = report.proofs
    proof.check()
    with pytest.raises(InvalidProof):
        proof._replace(drup=["0"]).check()
    assert halves_spread.check(tighten=1.01).failed.startswith("13/16 >=")


def test_a_size_that_runs_out_of_time_is_sampled():
    report = halves_spread.check(n=6, timeout=1e-9, budget=10)
    assert report.verdict == "unrefuted"
    assert "left n = 5 to 6: it did not finish n = 5" in str(report)


@pytest.mark.parametrize("option", [{"n": 4}, {"timeout": 0}, {"timeout": "x"}, {"solver": "on"}])
def test_bad_options_are_refused(option):
    with pytest.raises(rs.InputError, match="expected"):
        halves_spread.check(**option)


@pytest.mark.parametrize("solver", [True, False])
@pytest.mark.parametrize(("search", "best"), [(theory.maximise, max), (theory.minimise, min)])
def test_an_extremum_is_that_of_a_plain_loop(search, best, solver):
    D, c = rs.Product(["1/3", "1/5", "3/4"]), rs.Formula("x0 & ~x2 | x1", n=3)

    def risk(h):
        yield Given(rs.robust_risk(h, c, 0) == 1 / 4)
        yield rs.robust_risk(h, c, 1, D)

    found = search(risk, lambda n: {"h": spaces.functions(n)}, 3, solver=solver)
    allowed = [h for h in spaces.functions(3) if len(h ^ Region.of(c)) == 2]
    assert found.value == best(rs.robust_risk(h, c, 1, D) for h in allowed)
    assert found.value == rs.robust_risk(found.instance["h"], c, 1, D)
    assert found.optimal and not found.report.fallbacks


def test_an_extremum_says_what_it_covered():
    over = halves_spread.over
    assert theory.maximise(lambda f: iter([Given(f.mass() > 1), 1]), over, 5)[:3] == (
        None,
        None,
        True,
    )
    assert not theory.maximise(lambda f: f.mass(), over, 5, timeout=1e-9).optimal
    assert not theory.maximise(lambda f: int(type(f) is Region), over, 5).optimal
    for objective in (lambda f: "1", lambda f: iter([1, Given(False)])):
        with pytest.raises(rs.InputError, match="objective"):
            theory.minimise(objective, over, 1)
