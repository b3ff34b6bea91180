"""Exact L∞ radii, against bisection with Veritas."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import robustsat as rs
from benchmarks import workloads
from benchmarks.contest import Side, outcome, row_by_row, time_ours, time_peer
from benchmarks.harness import TABLE, Bench, Result
from benchmarks.peers import Bounds, Peer, veritas
from benchmarks.workloads import Case, Recipe, Workload, cases

LIMIT = 2.0
TOLERANCE = 1e-6  # Veritas's distances ignore the rounding of inputs to float32
WORKLOADS = [
    Workload(workloads.SPAM_XGB, None, 15),
    Workload(workloads.SPAM_FOREST, None, 10),
    Workload(workloads.MAGIC_FOREST, None, 20),
    Workload(workloads.MAGIC_XGB, None, 20),
    Workload(workloads.MAGIC_LARGE, None, 10),
    Workload(workloads.MNIST_XGB, None, 300),
    Workload(workloads.MNIST_FOREST, None, 20),
    Workload(workloads.HIGGS, None, 1000),
    Workload(Recipe("diabetes", "XGBoost", 20, 4), None, 200),
    Workload(Recipe("wine", "forest", 10, 5), None, 500),
    Workload(Recipe("wine", "forest", 1, 8), None, 500),
]


def run(bench: Bench) -> Iterator[Result]:
    for case in cases(bench, WORKLOADS):
        yield from contests(bench, case)


def contests(bench: Bench, case: Case) -> Iterator[Result]:
    def one_radius(x: np.ndarray, y: int, _: float) -> tuple[float, float]:
        found = rs.radius(case.fitted.model, x, y=y, timeout=LIMIT)
        return found.lower, found.upper

    peer = Peer(
        "bisection with Veritas", veritas.prepared(case.fitted.estimator, bench).radius, LIMIT
    )
    seconds, ours = time_ours(bench, case, rs.radius, LIMIT)
    peer_seconds, theirs = time_peer(bench, case, peer)
    mistakes = sum(
        peer_is_wrong(case, row, ours.lower[row], ours.upper[row], bounds)
        for row, bounds in enumerate(theirs)
    )
    our_side = Side(seconds, int(np.sum(ours.lower < ours.upper)))
    their_side = Side(peer_seconds, sum(not bounds.solved for bounds in theirs))
    note = f"median radius {np.median(ours.upper):.3g}"
    table = outcome(case, peer, our_side, their_side, note, mistakes)
    yield replace(table, group=TABLE)
    yield row_by_row(bench, case, peer._replace(ask=one_radius), table, (ours.lower, ours.upper))


def peer_is_wrong(case: Case, row: int, lower: float, upper: float, theirs: Bounds) -> bool:
    """Our upper end has been replayed. A counterexample inside our lower end stops the topic."""
    for build in theirs.points:
        point = build()
        nearer = np.abs(point - case.X[row]).max() < lower * (1 - 1e-9)
        if nearer and case.fitted.estimator.predict(point[None])[0] != case.y[row]:
            raise AssertionError(f"row {row} has a radius below {lower}: see {point.tolist()}")
    return bool(theirs.upper < lower - TOLERANCE or theirs.lower > upper + TOLERANCE)
