"""Exact risks, closures, covers, learners and claims; beside enumeration where that can finish."""

from collections import Counter
from collections.abc import Callable, Iterator
from fractions import Fraction
from random import Random
from typing import Any

import numpy as np

import robustsat as rs
from benchmarks.harness import Bench, Result
from robustsat import theory


def run(bench: Bench) -> Iterator[Result]:
    for n in (6, 12) if bench.quick else (6, 12, 18, 21, 24):
        if bench.wants(name := f"risk, close 3-decision lists, n = {n}"):
            yield against_enumeration(bench, name, n)
    for name, prepare in JOBS.items():
        if bench.wants(name):
            seconds, note = bench.time(prepare(Random(bench.seed), 4 if bench.quick else 1))
            yield Result(name, seconds, note=note, group="past the reach of enumeration")
    if bench.wants(name := "every claim"):
        seconds, note = bench.time(lambda: check_all(bench), warm_up=lambda: None)
        yield Result(name, seconds, note=note, group="past the reach of enumeration")


def against_enumeration(bench: Bench, name: str, n: int) -> Result:
    pairs = [close_lists(n, n, 3, Random(bench.seed + trial)) for trial in range(11)]
    spare = pairs.pop()  # warming up on another pair leaves nothing cached for the timed ones

    def timed(risk: Callable[..., Fraction]) -> Any:
        return bench.time(lambda: [risk(h, c, 2) for h, c in pairs], lambda: risk(*spare, 2))

    ours, theirs = timed(rs.robust_risk), timed(enumerated_risk)
    if ours.value != theirs.value:
        raise AssertionError(f"{name}: {ours.value} against {theirs.value} by enumeration")
    count = len(pairs)
    return Result(name, ours.seconds, "NumPy enumeration", theirs.seconds, count, calls=count)


def enumerated_risk(h: rs.DecisionList, c: rs.DecisionList, rho: int) -> Fraction:
    """Fill in both truth tables, and spread their difference one flip at a time."""
    tables = [np.full((2,) * h.n, concept.default, dtype=bool) for concept in (h, c)]
    for table, concept in zip(tables, (h, c), strict=True):
        for term, label in reversed(concept.rules):
            fixed = {abs(literal) - 1: int(literal > 0) for literal in term}
            table[tuple(fixed.get(v, slice(None)) for v in range(h.n))] = label
    wrong = tables[0] ^ tables[1]
    for _ in range(rho):
        inner = wrong.copy()
        for axis in range(h.n):
            wrong |= np.flip(inner, axis)
    return Fraction(int(np.count_nonzero(wrong)), wrong.size)


def random_terms(n: int, count: int, k: int, rng: Random) -> list[list[int]]:
    return [[v * rng.choice((1, -1)) for v in rng.sample(range(1, n + 1), k)] for _ in range(count)]


def close_lists(n: int, length: int, k: int, rng: Random) -> list[rs.DecisionList]:
    """Two lists that differ in their last three rules."""
    rules = [(term, rng.randrange(2)) for term in random_terms(n, length + 3, k, rng)]
    return [rs.DecisionList(r, n=n) for r in (rules[:length], rules[: length - 3] + rules[length:])]


Job = Callable[[], str]


def conjunctions(rng: Random, shrink: int) -> Job:
    length = 50 // shrink
    h, c = (rs.Conjunction(range(first, first + length), 2 * length) for first in (1, length + 1))
    return lambda: f"risk {float(rs.robust_risk(h, c, length // 2)):.6f}"


def lists(n: int, length: int) -> Callable[[Random, int], Job]:
    def prepare(rng: Random, shrink: int) -> Job:
        h, c = close_lists(n // shrink, length // shrink, 3, rng)
        return lambda: f"risk {float(rs.robust_risk(h, c, 2)):.6f}"

    return prepare


def refusal(rng: Random, shrink: int) -> Job:
    h, c = close_lists(200, 300, 3, rng)

    def job() -> str:
        try:
            return f"risk {float(rs.robust_risk(h, c, 3, node_budget=2**22 // shrink**4)):.6f}"
        except rs.LimitExceeded:
            return "refused"

    return job


def on_2_cnf(solve: Callable[..., list[Any]], unit: str) -> Callable[[Random, int], Job]:
    def prepare(rng: Random, shrink: int) -> Job:
        formula = random_terms(100 // shrink, 300 // shrink, 2, rng)
        return lambda: f"{len(solve(formula)):,} {unit}"

    return prepare


def rivest(rng: Random, shrink: int) -> Job:
    X = theory.Uniform(64).sample(100_000 // shrink**3, rng.getrandbits(32))
    y = close_lists(64, 40, 2, rng)[0].predict(X)
    return lambda: f"{len(theory.learn_decision_list(X, y, k=2).rules)} rules"


def parity(rng: Random, shrink: int) -> Job:
    n = 1000 // shrink
    X, target = theory.Uniform(n).sample(2 * n, rng.getrandbits(32)), rs.Parity(range(0, n, 2), n=n)
    y = target.predict(X)
    return lambda: "exact" if theory.learn_parity(X, y) == target else "not the target"


def check_all(bench: Bench) -> str:
    n = 1 if bench.quick else None
    reports = [theory.check_claim(id, n, seed=bench.seed) for id in theory.STATEMENTS]
    verdicts = Counter(report.verdict for report in reports)
    return ", ".join(f"{verdict} {count}" for verdict, count in verdicts.most_common())


JOBS = {
    "risk, disjoint conjunctions of length 50, ρ = 25": conjunctions,
    "risk, close 3-decision lists of 40 rules, n = 40": lists(40, 40),
    "risk, close 3-decision lists of 40 rules, n = 64": lists(64, 40),
    "risk past the node budget": refusal,
    "closure of a 2-CNF, 100 variables": on_2_cnf(theory.resolution_closure, "clauses"),
    "minimum cover of a 2-CNF, 100 variables": on_2_cnf(theory.minimum_cover, "literals"),
    "maximum matching of a 2-CNF, 100 variables": on_2_cnf(theory.maximum_matching, "clauses"),
    "2-decision list from 100,000 examples, n = 64": rivest,
    "parity from 2,000 examples, n = 1,000": parity,
}
