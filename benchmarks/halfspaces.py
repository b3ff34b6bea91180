"""Halfspaces on 1,000 bits under Hamming, against a label or another halfspace, beside HiGHS.

The peer is `scipy.optimize.milp`, with a binary variable for each flip. It gets one program for
each way to be wrong, and stops at the first that is feasible. Our times include making the stumps.

Each ratio is on the first rows of a table, and the note times us on all of it. A near target's
weights differ from the model's by up to 3, and a far one's by up to 100.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

import robustsat as rs
from benchmarks.harness import Bench, Result

PEER = "HiGHS"
N, ROWS, PAIR_ROWS, PEER_ROWS = 1000, 1000, 200, 10
ROW_SECONDS = 2.0  # for either side
OPTIMAL, INFEASIBLE = 0, 2
Make = Callable[[], tuple[rs.Halfspace, ...]]


def halfspaces(seed: int, noise: int | None = None) -> tuple[rs.Halfspace, ...]:
    """Weights from -100 to 100; with `noise`, also a target whose weights differ by up to that."""
    rng = np.random.default_rng(seed)
    weights = [rng.integers(-100, 101, N)]
    if noise is not None:
        weights.append(weights[0] + rng.integers(-noise, noise + 1, N))
    return tuple(rs.Halfspace(w, threshold=w.sum() // 2) for w in weights)


def labelled(h: rs.Halfspace, x: np.ndarray, label: int) -> LinearConstraint:
    """The flips of x after which h gives this label."""
    gains, need = h.weights * (1 - 2 * x), h.threshold - x @ h.weights
    return LinearConstraint(gains, lb=need) if label else LinearConstraint(gains, ub=need - 1)


def is_vulnerable(models: tuple[rs.Halfspace, ...], x: np.ndarray, rho: int) -> bool | None:
    """None if HiGHS runs out of time."""
    own = int(x @ models[0].weights >= models[0].threshold)
    statuses = set()
    for labels in [(1 - own,)] if len(models) == 1 else [(0, 1), (1, 0)]:
        rows = [labelled(h, x, label) for h, label in zip(models, labels, strict=True)]
        statuses.add(solve(np.zeros(N), [*rows, LinearConstraint(np.ones(N), ub=rho)])[0])
        if OPTIMAL in statuses:
            return True
    return False if statuses == {INFEASIBLE} else None


def fewest_flips(h: rs.Halfspace, x: np.ndarray) -> int | None:
    status, flips = solve(np.ones(N), [labelled(h, x, int(x @ h.weights < h.threshold))])
    return round(flips) if status == OPTIMAL else None


def solve(costs: np.ndarray, constraints: list[LinearConstraint]) -> tuple[int, float]:
    found = milp(
        costs,
        constraints=constraints,
        integrality=np.ones(N),
        bounds=Bounds(0, 1),
        options={"time_limit": ROW_SECONDS},
    )
    return found.status, found.fun


def beside_peer(
    bench: Bench,
    name: str,
    X: np.ndarray,
    ours: Callable[[np.ndarray], list[object]],
    theirs: Callable[[np.ndarray], object],
) -> Result:
    """The peer takes the first rows only. An answer is None where time ran out."""
    few = X[: 2 if bench.quick else PEER_ROWS]
    every, first = (bench.time(partial(ours, rows), partial(ours, X[:2])) for rows in (X, few))
    peer = bench.time(lambda: [theirs(x) for x in few], lambda: None)
    for answers in zip(every.value, first.value, peer.value, strict=False):
        if len(set(answers) - {None}) > 1:
            raise AssertionError("our answer differs from the peer's")
    note = f"{1000 * every.seconds / len(X):.2f} ms a row on {len(X):,} rows"
    if isinstance(every.value[0], bool):
        note += f", {every.value.count(True)} vulnerable"
    if unsolved := every.value.count(None):
        note += f", {unsolved} unsolved"
    counts = len(few), first.value.count(None), peer.value.count(None)
    return Result(name, first.seconds, PEER, peer.seconds, *counts, note)


def audit(make: Make, rho: int, X: np.ndarray) -> list[object]:
    model, target, *_ = *make(), None
    found = rs.audit(model, X, rs.Hamming(rho), target=target, timeout=ROW_SECONDS, n_jobs=1)
    return [None if verdict == "unknown" else verdict == "vulnerable" for verdict in found.verdicts]


def radii(make: Make, X: np.ndarray) -> list[object]:
    return list(rs.radius(make()[0], X, "hamming", n_jobs=1).upper)


def run(bench: Bench) -> Iterator[Result]:
    X = np.random.default_rng(bench.seed + 1).integers(2, size=(bench.rows(ROWS), N))
    for against, noise, rhos in (
        ("a label", None, (1, 8, 32, 1000)),
        ("a near halfspace", 3, (2, 8, 32)),
        ("a far halfspace", 100, (2, 8, 32)),
    ):
        make = partial(halfspaces, bench.seed, noise)
        for rho in rhos:
            if bench.wants(name := f"against {against}, ρ = {rho:,}"):
                rows = X if noise is None else X[: bench.rows(PAIR_ROWS)]
                peer = partial(is_vulnerable, make(), rho=rho)
                yield beside_peer(bench, name, rows, partial(audit, make, rho), peer)
    if bench.wants(name := "radius against a label"):
        make = partial(halfspaces, bench.seed)
        yield beside_peer(bench, name, X, partial(radii, make), partial(fewest_flips, make()[0]))
