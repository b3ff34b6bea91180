"""Concept against concept under Hamming: `rs.audit` against plain python-sat.

The peer encodes both concepts once and starts a fresh solver for each point. It is timed with
Minicard's native cardinality constraint and with CaDiCaL on a totalizer, and the faster counts.
An audit's time includes building our clauses and solver; that of `rs.certify` in a loop does not,
as the peer's does not include its encoding. The concepts are close to each other.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, product
from typing import Any

import numpy as np
from pysat.card import CardEnc, EncType
from pysat.solvers import Cadical195, Minicard

import robustsat as rs
from benchmarks.harness import ROW_BY_ROW, TABLE, Bench, Result

PEER = "plain PySAT"
ROWS = 1000
PEER_SECONDS = 3.0  # for a workload; a peer that is stopped counts at the time that it has used
PEER_CONFLICTS = 100_000  # for a row
Clauses = list[list[int]]
Pair = tuple[rs.Concept, rs.Concept]


def close_lists(rng: np.random.Generator, n: int, length: int) -> Pair:
    """3-decision lists that differ in one to four labels."""
    terms = [(rng.choice(n, 3, replace=False) + 1) * rng.choice([-1, 1], 3) for _ in range(length)]
    ours, theirs = (
        rs.DecisionList(zip(terms, labels, strict=True), 0, n=n)
        for labels in close_labels(rng, length)
    )
    return ours, theirs


def close_trees(rng: np.random.Generator, n: int, depth: int) -> Pair:
    """Full trees that differ in one to four leaves."""
    variables = rng.integers(n, size=2**depth).tolist()

    def grow(labels: list[int], node: int = 1) -> object:
        if node >= 2**depth:
            return labels[node - 2**depth]
        return variables[node], grow(labels, 2 * node), grow(labels, 2 * node + 1)

    ours, theirs = (rs.DecisionTree(grow(labels), n) for labels in close_labels(rng, 2**depth))
    return ours, theirs


def close_parities(rng: np.random.Generator, n: int, size: int) -> Pair:
    """Parities that differ in one to four variables."""
    variables = rng.choice(n, size, replace=False)
    return rs.Parity(variables, n=n), rs.Parity(variables[rng.integers(1, 5) :], n=n)


def close_labels(rng: np.random.Generator, size: int) -> tuple[list[int], list[int]]:
    labels = rng.integers(2, size=size)
    changed = np.isin(np.arange(size), rng.choice(size, rng.integers(1, 5), replace=False))
    return labels.tolist(), (labels ^ changed).tolist()


FAMILIES: dict[str, Callable[[np.random.Generator, int], Pair]] = {
    "lists of 30 rules": partial(close_lists, length=30),
    "lists of 100 rules": partial(close_lists, length=100),
    "trees of depth 5": partial(close_trees, depth=5),
    "trees of depth 10": partial(close_trees, depth=10),
    "parities of 32": partial(close_parities, size=32),
}


class PlainEncoding:
    """Tseitin clauses for "the concepts differ", on variables 1 to n. Equal gates are shared."""

    def __init__(self, pair: Pair) -> None:
        self.clauses: Clauses = []
        self.names = count(pair[0].n + 1)
        self.gates: dict[tuple[Any, ...], int] = {}
        self.true = next(self.names)
        ours, theirs = map(self.concept, pair)
        self.clauses += [[self.true], [ours, theirs], [-ours, -theirs]]
        self.read = sorted({abs(v) for c in self.clauses for v in c if abs(v) <= pair[0].n})

    def concept(self, concept: rs.Concept) -> int:
        if isinstance(concept, rs.DecisionTree):
            return self.tree(concept.root)
        if isinstance(concept, rs.Parity):
            output = self.tree(concept.bias)
            for variable in reversed(concept.variables):
                output = self.ite(variable + 1, -output, output)
            return output
        assert isinstance(concept, rs.DecisionList)
        output = self.tree(concept.default)
        for term, label in reversed(concept.rules):
            output = self.ite(self.term(term), self.tree(label), output)
        return output

    def tree(self, node: object) -> int:
        if isinstance(node, tuple):
            return self.ite(node[0] + 1, self.tree(node[2]), self.tree(node[1]))
        return self.true if node else -self.true

    def term(self, literals: tuple[int, ...]) -> int:
        if ("and", literals) not in self.gates:
            gate = self.gates["and", literals] = next(self.names)
            self.clauses += [[-gate, literal] for literal in literals]
            self.clauses.append([gate, *(-literal for literal in literals)])
        return self.gates["and", literals]

    def ite(self, test: int, then: int, other: int) -> int:
        if then == other:
            return then
        if (test, then, other) not in self.gates:
            gate = self.gates[test, then, other] = next(self.names)
            for (unless, branch), sign in product([(-test, then), (test, other)], [1, -1]):
                if sign * branch != self.true:
                    self.clauses.append([unless, -sign * gate, sign * branch])
        return self.gates[test, then, other]


def is_vulnerable(solver: Any) -> bool | None:
    """None if the solver gives up. Like an audit, it fetches the counterexample."""
    solver.conf_budget(PEER_CONFLICTS)
    return solver.solve_limited() and bool(solver.get_model())


def by_minicard(encoding: PlainEncoding, X: np.ndarray, rho: int) -> Iterator[bool | None]:
    read = np.array(encoding.read)
    for flips in np.where(X[:, read - 1], -read, read).tolist():
        with Minicard(bootstrap_with=encoding.clauses) as solver:
            solver.add_atmost(flips, rho)
            yield is_vulnerable(solver)


def by_cadical(encoding: PlainEncoding, X: np.ndarray, rho: int) -> Iterator[bool | None]:
    read, top = np.array(encoding.read), next(encoding.names)
    flips = np.arange(top, top + len(read))
    counter = CardEnc.atmost(flips.tolist(), rho, encoding=EncType.kmtotalizer).clauses
    for x in X:
        with Cadical195(bootstrap_with=encoding.clauses + counter) as solver:
            solver.append_formula(np.c_[np.where(x[read - 1], read, -read), flips].tolist())
            yield is_vulnerable(solver)


def time_peer(bench: Bench, answers: Iterator[bool | None], ours: list[bool]) -> tuple[int, float]:
    """How many rows the peer leaves unsolved, and its time."""
    start, solved = bench.clock(), 0
    for theirs, expected in zip(answers, ours, strict=True):
        if theirs not in (None, expected):
            raise AssertionError("our verdict differs from the peer's")
        solved += theirs is not None
        if bench.clock() - start > PEER_SECONDS:
            break
    return len(ours) - solved, bench.clock() - start


def compare(
    bench: Bench, name: str, make: Callable[[], Pair], X: np.ndarray, rho: int
) -> Iterator[Result]:
    def audit(pair: Pair, rows: np.ndarray) -> rs.Audit:
        return rs.audit(pair[0], rows, rs.Hamming(rho), target=pair[1], n_jobs=1)

    fresh = iter([make() for _ in range(3)])  # an audit leaves its solver with the concept
    ours = bench.time(lambda: audit(next(fresh), X), lambda: audit(make(), X[:2]), repeats=3)
    vulnerable = [verdict == "vulnerable" for verdict in ours.value.verdicts]
    encoding = PlainEncoding(make())
    (unsolved, seconds), solver = min(
        (time_peer(bench, solve(encoding, X, rho), vulnerable), solver)
        for solver, solve in (("Minicard", by_minicard), ("CaDiCaL", by_cadical))
    )
    note = f"{sum(vulnerable)} vulnerable; {solver} was the faster"
    yield Result(name, ours.seconds, PEER, seconds, len(X), 0, unsolved, note, group=TABLE)
    solved = len(X) - unsolved
    (model, target), ball = make(), rs.Hamming(rho)
    calls = bench.time(
        lambda: [not rs.certify(model, x, ball, target=target) for x in X[:solved]],
        lambda: rs.certify(model, 1 - X[0], ball, target=target),
    )
    if calls.value != vulnerable[:solved]:
        raise AssertionError("a row has another verdict on its own")
    name += ", row by row"
    yield Result(name, calls.seconds, PEER, seconds, solved, group=ROW_BY_ROW, calls=solved)


def run(bench: Bench) -> Iterator[Result]:
    for number, (family, n, rho) in enumerate(product(FAMILIES, (64, 784), (2, 8))):
        if bench.wants(name := f"{family}, n = {n}, ρ = {rho}"):
            X = np.random.default_rng(bench.seed).integers(2, size=(bench.rows(ROWS), n))
            make = partial(make_pair, family, n, [bench.seed, number])
            yield from compare(bench, name, make, X, rho)


def make_pair(family: str, n: int, seed: list[int]) -> Pair:
    return FAMILIES[family](np.random.default_rng(seed), n)
