"""The largest n at which a claim is settled, by solver and by enumeration; and tight constants.

The claim is true, and about all pairs from a space: if two concepts differ, then
E_1 ≥ (n + 1) / 2^n. Harder claims stop sooner, as Harper's inequality shows. Each size has a
minute, times `--rows-scale`, and n = 12 is the largest that the solver accepts. Enumeration goes
through every way to write a concept.
"""

import time
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cache
from typing import Any

import robustsat as rs
from benchmarks.harness import Bench, Result
from robustsat import theory
from robustsat.theory import Compare, Given, Region, claim, spaces
from robustsat.theory.nodes import list_nodes

SPACES: dict[str, Callable[[int], spaces.Indexed]] = {
    "functions": spaces.functions,
    "monotone functions": spaces.monotone_functions,
    "conjunctions": spaces.conjunctions,
    "parities": spaces.parities,
    "1-decision lists": spaces.minimal_lists,
    "2-decision lists of 4 tests": lambda n: spaces.decision_lists(n, 2, 4),
    "2-DNFs of 4 terms": lambda n: spaces.dnfs(n, 2, 4),
    "trees of depth 3": lambda n: spaces.trees(n, 3),
    "halfspaces with weights up to 3": lambda n: spaces.halfspaces(n, 3),
}


def run(bench: Bench) -> Iterator[Result]:
    limit, last = (0.1, 2) if bench.quick else (60 * bench.rows_scale, spaces.MAX_UNKNOWN_BITS)
    for name, space in SPACES.items():
        if bench.wants(name := f"pairs of {name}"):
            ours, theirs = (reach(way, space, limit, last) for way in (solves, enumerates))
            note = f"solver n = {ours}, enumeration n = {theirs}"
            yield Result(name, note=note, group=f"the largest size in {limit:g} s")
    for name, (conjecture, verdict) in CLAIMS.items():
        if bench.wants(name) and not bench.quick:
            yield settled(bench, name, conjecture, verdict)
    for name, search in constants(bench.quick):
        if bench.wants(name):
            seconds, found = bench.time(search, warm_up=lambda: None)
            note = f"{found.value}" if found.optimal else f"at most {found.value}"
            yield Result(name, seconds, note=note, group="the least error")


def reach(way: Callable[..., bool], space: Callable[[int], Any], limit: float, last: int) -> int:
    return next((n - 1 for n in range(1, last + 1) if not way(space, n, limit)), last)


def one_mistake_spreads(h: Any, c: Any, n: int) -> Iterator[Any]:
    yield Given(rs.robust_risk(h, c, 0) > 0)
    yield Compare(rs.robust_risk(h, c, 1), ">=", Fraction(n + 1, 2**n))


def solves(space: Callable[[int], Any], n: int, limit: float) -> bool:
    pairs = claim(lambda n: dict.fromkeys("hc", space(n)), start=n)(one_mistake_spreads)
    report = pairs.check(n, solver=True, timeout=limit, samples=1, budget=1)
    return report.verdict == "holds" and not report.fallbacks


def enumerates(space: Callable[[int], Any], n: int, limit: float) -> bool:
    """A size with more than a million pairs for each second is not tried."""
    end = time.monotonic() + limit

    def test(h: Any, c: Any) -> Iterator[Any]:
        if time.monotonic() > end:
            yield False
        yield from one_mistake_spreads(h, c, n)

    if (total := space(n).size ** 2) > limit * 10**6:
        return False
    pairs = claim(lambda n: dict.fromkeys("hc", space(n)), start=n)(test)
    return pairs.check(n, solver=False, budget=total).verdict == "holds"


@cache
def least_neighbourhood(n: int, size: int) -> Fraction:
    """By Harper's theorem (1966), that of the first points in the simplicial order."""
    order = sorted(range(2**n), key=lambda x: (x.bit_count(), [-(x >> i & 1) for i in range(n)]))
    return Region(sum(1 << x for x in order[:size]), n).neighbourhood(1).mass()


@claim(lambda n: {"f": spaces.functions(n), "size": range(2**n + 1)}, n=6)
def harper(f: Region, size: int, n: int) -> Iterator[Any]:
    yield Given(f.mass() >= Fraction(size, 2**n))
    yield Compare(f.neighbourhood(1).mass(), ">=", least_neighbourhood(n, size))


def two_lists(n: int) -> dict[str, Any]:
    return dict.fromkeys("hc", spaces.minimal_lists(n))


def at_most_sixfold(h: Any, c: Any) -> Compare:
    return Compare(rs.robust_risk(h, c, 1), "<=", 6 * rs.robust_risk(h, c, 0))


CLAIMS = {
    "Harper's inequality, every size of set, n ≤ 6": (harper, "holds"),
    "E_1 ≤ 6 err for 1-decision lists, n ≤ 5": (claim(two_lists, n=5)(at_most_sixfold), "holds"),
    "the same, refuted at n = 6": (claim(two_lists, n=6)(at_most_sixfold), "refuted"),
}


def settled(bench: Bench, name: str, conjecture: theory.FiniteClaim, verdict: str) -> Result:
    seconds, report = bench.time(lambda: conjecture.check(solver=True, timeout=120), lambda: None)
    if (report.verdict, report.n) != (verdict, conjecture.n):
        raise AssertionError(f"{name}: {report}")
    return Result(name, seconds, note=verdict, group="claims")


def constants(quick: bool) -> Iterator[tuple[str, Callable[[], theory.Extremum]]]:
    for eta, deepest in (Fraction(1, 2), 3), (Fraction(1, 3), 2):
        for d in (1,) if quick else range(1, deepest + 1):
            yield f"Lemma 17, η = {eta}, d = {d}", least_error(spaces.minimal_lists, d, eta)
        for d in (1,) if quick else (1, 2):
            yield f"Lemma 25, η = {eta}, d = {d}", least_error(lambda n: spaces.trees(n, n), d, eta)
        for s in () if quick else (1, 2):
            yield f"Lemma 22, η = {eta}, s = {s}", least_error_with_cover(s, eta)


def least_error(space: Callable[[int], Any], d: int, eta: Fraction) -> Callable[[], Any]:
    """Of two concepts on 2d bits that are not consistent to depth d."""

    def error(c: Any, h: Any, n: int) -> Iterator[Any]:
        yield Given(theory.consistent_to_depth(c, h, d) ^ True)
        yield rs.robust_risk(h, c, 0, rs.Product([eta] * n))

    return lambda: theory.minimise(
        error, lambda n: dict.fromkeys("ch", space(n)), 2 * d, solver=True
    )


def least_error_with_cover(s: int, eta: Fraction) -> Callable[[], Any]:
    """Of two lists of one test on two bits, with conflicting nodes whose least cover has size s."""

    def error(c: Any, h: Any, i: int, j: int) -> Iterator[Any]:
        yield Given(i <= len(c.rules) + 1 and j <= len(h.rules) + 1)
        yield Given(list_nodes(c)[i - 1][1] != list_nodes(h)[j - 1][1])
        formula = theory.activation_formula(c, h, i, j)
        yield Given([] not in formula and len(theory.minimum_cover(formula)) == s)
        yield rs.robust_risk(h, c, 0, rs.Product([eta] * 2))

    lists = spaces.decision_lists(2, k=2, most=1)
    return lambda: theory.minimise(
        error, lambda n: {"c": lists, "h": lists, "i": (1, 2), "j": (1, 2)}, 2
    )
