"""Exact output ranges of regressors, against optimisation with Veritas.

The regressors predict the data set's label as a number.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

import robustsat as rs
from benchmarks.contest import Side, into_box, outcome, row_by_row, time_ours, time_peer
from benchmarks.harness import TABLE, Bench, Result
from benchmarks.peers import Bounds, Peer, veritas
from benchmarks.workloads import Case, Recipe, Workload, cases

TOLERANCE = 1e-4  # Veritas adds in float64, and XGBoost in float32
WORKLOADS = [
    Workload(Recipe("magic", "XGBoost regressor", 100, 6), 0.005, 1000),
    Workload(Recipe("magic", "XGBoost regressor", 100, 6), 0.02, 100),
    Workload(Recipe("wine", "forest regressor", 50, 8), 0.005, 1000),
    Workload(Recipe("wine", "forest regressor", 50, 8), 0.02, 1000),
    Workload(Recipe("spambase", "XGBoost regressor", 50, 4), 0.005, 1000),
    Workload(Recipe("diabetes", "XGBoost regressor", 20, 4), 0.05, 1000),
    Workload(Recipe("diabetes", "XGBoost regressor", 5, 3), 0.05, 1000),
    Workload(Recipe("wine", "forest regressor", 10, 5), 0.05, 1000),
    Workload(Recipe("wine", "forest regressor", 10, 5), 0.2, 1000),
    Workload(Recipe("wine", "forest regressor", 5, 10), 0.05, 1000),
    Workload(Recipe("magic", "forest regressor", 30, 6), 0.03, 1000),
    Workload(Recipe("mammography", "forest regressor", 100, 6), 0.3, 100),
]


def run(bench: Bench) -> Iterator[Result]:
    for case in cases(bench, WORKLOADS):
        yield from contests(bench, case)


def contests(bench: Bench, case: Case) -> Iterator[Result]:
    threat = rs.Linf(case.radius)

    def output_range(model: rs.Ensemble, X: np.ndarray, y: Any, **options: Any) -> rs.OutputRange:
        return rs.output_range(model, X, threat, **options)

    def one_range(x: np.ndarray, *_: Any) -> tuple[float, float]:
        found = rs.output_range(case.fitted.model, x, threat, limit)
        return found.low, found.high

    limit, solver = veritas.LIMIT, veritas.prepared(case.fitted.estimator, bench)
    peer = Peer(veritas.NAME, lambda x, _, end: solver.output_range(x, case.radius, end), limit)
    seconds, ours = time_ours(bench, case, output_range, limit)
    peer_seconds, theirs = time_peer(bench, case, peer)
    mistakes = sum(peer_is_wrong(case, row, ours, bounds) for row, bounds in enumerate(theirs))
    widths = ours.high - ours.low
    our_side = Side(seconds, int(np.isinf(widths).sum()))
    their_side = Side(peer_seconds, sum(not bounds.solved for bounds in theirs))
    note = f"median width {np.median(widths):.3g}"
    table = outcome(case, peer, our_side, their_side, note, mistakes)
    yield replace(table, group=TABLE)
    yield row_by_row(bench, case, peer._replace(ask=one_range), table, (ours.low, ours.high))


def peer_is_wrong(case: Case, row: int, ours: rs.OutputRange, theirs: Bounds) -> bool:
    """Our ends have been replayed. A point of the ball beyond them stops the topic."""
    low, high = ours.low[row], ours.high[row]
    for build in theirs.points:
        point = into_box(case.X[row], build(), case.radius)
        output = float(case.fitted.estimator.predict(point[None])[0])
        if not low <= output <= high:
            raise AssertionError(f"row {row} leaves [{low}, {high}]: see {point.tolist()}")
    gap = max(abs(theirs.lower - low), abs(theirs.upper - high))
    return bool(theirs.solved and np.isfinite(high - low) and gap > TOLERANCE)
