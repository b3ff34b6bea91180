"""A report says what was covered, and no more."""

import json
from fractions import Fraction
from itertools import product
from math import log2
from random import Random

import pytest

import robustsat as rs
from robustsat.cli import run
from robustsat.theory import STATEMENTS, Compare, Given, check_claim, claim, spaces


def over_functions(n):
    return {"f": spaces.functions(n)}


@pytest.mark.parametrize("seed", range(5))
def test_samples_meet_sparse_functions(seed):
    @claim(over_functions, budget=1000)
    def sparse_means_few_bits(f):
        yield Given(0 < f.mass() <= Fraction(1, 8))
        yield f.n <= 5

    report = sparse_means_few_bits.check(n=10, seed=seed)
    assert (report.verdict, report.n) == ("refuted", 6)
    assert [size.met for size in report.sizes[:3]] == [0, 0, 8]


@pytest.mark.parametrize("seed", range(5))
def test_samples_meet_the_majority(seed):
    @claim(over_functions, budget=1000)
    def halves_spread(f):
        yield Given(f.mass() >= Fraction(1, 2))
        yield Compare(f.neighbourhood(1).mass(), ">=", Fraction(7, 8))

    report = halves_spread.check(n=10, seed=seed)
    assert (report.verdict, report.n) == ("refuted", 5)
    points = list(report.counterexample["f"])
    near = [x for x in range(32) if any((x ^ z).bit_count() <= 1 for z in points)]
    assert len(points) >= 16 and len(near) < 28


@pytest.mark.parametrize("cap", [3, 10, 100])
def test_distributions_have_no_cap_on_alpha(cap):
    capped = claim(lambda n: {"D": spaces.distributions(n)})(lambda D: D.alpha <= cap)
    assert capped.check().verdict == "refuted"


def test_a_sample_settles_nothing():
    needle = claim(lambda n: {"x": range(1000**n)})(lambda x: x != 123_456)
    assert needle.check(n=1).verdict == "holds"
    report = needle.check(n=2)
    assert (report.verdict, report.exhaustive) == ("unrefuted", False)
    assert report.sizes == ((1, 1000, 1000, 1000, "exhaustive"), (2, 10**6, 2000, 2000, "sampled"))
    assert "n = 1, exhaustive; n = 2, sampled" in str(report) and "holds" not in str(report)


@pytest.mark.parametrize(
    ("budget", "verdict", "rest"),
    [(10**4, "holds", "n = 3 to 4, vacuous)"), (100, "unrefuted", "n = 3 to 4, vacuous in a")],
)
def test_a_size_at_which_no_instance_met_the_hypothesis_is_not_claimed(budget, verdict, rest):
    @claim(lambda n: {"n": [n], "x": range(10**n)}, budget=budget)
    def early(n, x):
        yield Given(n <= 2 and x % 2)
        yield True

    report = early.check(n=4)
    assert (report.verdict, report.n, report.to_json()["n"]) == (verdict, 2, 2)
    assert [size.met for size in report.sizes] == [5, 50, 0, 0]
    assert f"n <= 2, exhaustive; {rest}" in str(report)


def test_a_report_is_true_only_if_the_claim_was_tested_and_survived():
    over = claim(lambda n: {"x": range(1000**n)})

    def vacuous(x):
        yield Given(x < 0)

    needle, refuted = over(lambda x: x != 123_456), over(lambda x: x != 5)
    assert needle.check(n=1) and needle.check(n=2)
    assert not refuted.check(n=1) and not over(vacuous).check(n=1)


def test_a_counterexample_ends_its_size():
    report = claim(lambda n: {"x": range(10 * n)})(lambda x: x < 12).check()
    assert [size[:4] for size in report.sizes] == [(1, 10, 10, 10), (2, 20, 13, 13)]
    assert "n = 1, exhaustive; n = 2, counterexample" in str(report)


@pytest.mark.parametrize("samples", [200, 256, 999])
def test_no_instance_is_counted_twice(samples):
    seen = []
    report = claim(lambda n: over_functions(3), n=1, budget=1)(
        lambda f: seen.append(f) is None
    ).check(samples=samples)
    assert report.instances == len(seen) == len(set(seen)) == min(samples, 256)
    assert report.exhaustive == (samples >= 256)


def test_a_sample_of_a_composed_space_lies_in_it():
    empty = spaces.Indexed.of([])
    space = empty + spaces.tuples("ab", spaces.subsets("xyz", 4).map("".join)) + empty
    assert sorted(space.sample(99, Random(0))) == sorted(space)


@pytest.mark.parametrize("samples", [7, 500])
def test_a_sampler_gives_as_many_samples_as_are_asked_for(samples):
    drawn = claim(lambda n: {"x": spaces.Sampler(Random.random), "y": (0, 1)})(lambda x, y: True)
    assert drawn.check(n=1, samples=samples).sizes == ((1, None, samples, samples, "sampled"),)


def test_a_count_of_any_length_prints():
    report = claim(over_functions, n=14, budget=5)(lambda f: True).check(solver=False)
    totals = [size["total"] for size in json.loads(json.dumps(report.to_json()))["sizes"]]
    assert (totals[4], totals[5], totals[13]) == (2**32, "1.84e+19", "1.19e+4932")
    assert "1.19e+4932" in str(report) and repr(report)


def test_a_returned_conclusion_counts():
    @claim(lambda n: {})
    def ends_badly():
        yield True
        return False

    assert ends_badly.check().verdict == "refuted"


def test_a_late_hypothesis_counts():
    late = claim(lambda n: {})(lambda: iter([True, Given(False), False]))
    assert late.check().verdict == "vacuous"


def verdict(*steps, tighten):
    return claim(lambda n: {}, n=1)(lambda: iter(steps)).check(tighten=tighten).verdict


def test_tightening_a_negative_bound():
    @claim(lambda n: {"k": [n]})
    def rare(k):
        return Compare(log2(2**-k), "<=", -1.5 * k)

    assert rare.check().verdict == rare.check(tighten=2).verdict == "refuted"
    assert "tightened by a factor of 2" in str(rare.check(tighten=2))
    for true in Compare(-4, "<=", -3), Compare(-4, ">=", -5), Compare(4, "<", 5):
        assert [verdict(true, tighten=t) for t in (1.1, 2)] == ["holds", "refuted"]
    assert verdict(Given(Compare(-2, "<=", -3)), False, tighten=2) == "refuted"


def test_tightening_never_saves_a_refuted_claim():
    for value, relation, bound in product(range(-4, 5), ["<", "<=", "==", ">=", ">"], range(-4, 5)):
        compare = Compare(value, relation, bound)
        steps = [Given(compare), False] if compare else [compare]
        assert verdict(*steps, tighten=2) == "refuted", compare


def test_only_a_number_can_be_tightened():
    with pytest.raises(rs.InputError, match="expected a number"):
        verdict(Compare({1}, "<=", {1, 2}), tighten=2)


def test_a_statement_gives_each_part_its_own_sizes():
    report = check_claim("theorem-13")
    assert report.sizes == () and "n <=" not in str(report).splitlines()[0]
    (triangle,) = (part for part in report.parts if part.claim.startswith("lemma-6"))
    assert [size.total for size in triangle.sizes] == [16, 256, 2**16, 2**32]
    assert report.n == min(part.n for part in report.parts) == 2
    assert all(part.claim in str(report) and part.scope in str(report) for part in report.parts)


def test_a_statement_is_as_weak_as_its_weakest_part():
    report = check_claim("theorem-13", n=2)
    assert {part.verdict for part in report.parts} == {"holds", "vacuous"}
    assert report.verdict == "vacuous"
    report = check_claim("lemma-18", n=1)
    assert {part.verdict for part in report.parts} == {"holds", "unrefuted"}
    assert report.verdict == "unrefuted"


def test_an_entry_with_no_check_of_its_own_says_so():
    assert [id for id, statement in STATEMENTS.items() if not statement.claims] == ["theorem-9"]
    assert "runs no check of its own" in check_claim("theorem-9", n=1).note
    assert "of its own" not in check_claim("theorem-14", n=1).note


def test_every_claim_of_the_catalogue_says_what_it_ranges_over():
    assert all(c.scope for s in STATEMENTS.values() for c in s.claims + s.printed)


def test_the_command_reports_each_size(capsys):
    assert (
        run(["lemma", "lemma-6", "--n", "5", "--budget", "300", "--no-solver", "--json", "-"]) == 0
    )
    captured = capsys.readouterr()
    data = json.loads(captured.out)
    assert data["verdict"] == "unrefuted"
    assert [size["total"] for size in data["sizes"]] == [16, 256, 2**16, 2**32, "1.84e+19"]
    assert data["sizes"][2] == {
        "n": 3,
        "total": 2**16,
        "tried": 300,
        "met": 300,
        "method": "sampled",
    }
    assert "3 65,536 300 300 sampled with seed 0" in " ".join(captured.err.split())
