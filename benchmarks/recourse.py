"""The cheapest weighted change into a class, against treecf's exact search.

The change takes a row of the first class into the second, and moving a feature by its standard
deviation costs 1. treecf 0.3.2 runs without its genetic warm start and with no limit on nodes. The
time limit is 1 s a row, and optima agree to within 1e-5.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

import robustsat as rs
from benchmarks.contest import Side, outcome, time_ours, time_peer
from benchmarks.harness import Bench, Result
from benchmarks.peers import Bounds
from benchmarks.peers.treecf import recourse_peer
from benchmarks.workloads import Case, Recipe, Workload, cases

LIMIT = 1.0
TOLERANCE = 1e-5  # treecf steps a whole float32 past each threshold
WORKLOADS = [
    Workload(Recipe("diabetes", "XGBoost", 20, 3), None, 100),
    Workload(Recipe("diabetes", "XGBoost", 100, 4), None, 40),
    Workload(Recipe("breast-cancer", "XGBoost", 50, 4), None, 40),
    Workload(Recipe("wine", "XGBoost", 50, 4), None, 40),
    Workload(Recipe("wine", "LightGBM", 50, 4), None, 40),
    Workload(Recipe("magic", "XGBoost", 50, 4), None, 20),
    Workload(Recipe("spambase", "XGBoost", 50, 4), None, 15),
]


def run(bench: Bench) -> Iterator[Result]:
    for case in cases(bench, WORKLOADS):
        refused = case.y == 0
        yield contest(bench, case._replace(X=case.X[refused], y=case.y[refused]))


def contest(bench: Bench, case: Case) -> Result:
    """Moving a feature by its standard deviation costs 1."""
    spread = case.fitted.X.std(axis=0)
    weights = 1 / np.where(spread > 0, spread, 1)  # a column can be constant on few rows
    effort = rs.L1(1, weights=dict(enumerate(weights.tolist())))
    peer = recourse_peer(bench, case.fitted.estimator, weights, LIMIT)
    seconds, ours = time_ours(bench, case, partial(rs.radius, norm=effort, into=1), LIMIT)
    peer_seconds, theirs = time_peer(bench, case, peer)
    for row, bounds in enumerate(theirs):
        check_lower_bound(case, row, weights, ours.lower[row], bounds)

    lower, upper, solved = np.transpose([bounds[:3] for bounds in theirs])
    wrong = (upper < ours.lower - TOLERANCE) | (lower > ours.upper + TOLERANCE)
    is_open = ours.lower < ours.upper
    note = f"the same optimum on {np.sum((solved == 1) & ~is_open & ~wrong)}"
    sides = Side(seconds, int(is_open.sum())), Side(peer_seconds, int(np.sum(solved == 0)))
    return outcome(case, peer, *sides, note, int(wrong.sum()))


def check_lower_bound(
    case: Case, row: int, weights: np.ndarray, lower: float, theirs: Bounds
) -> None:
    """Our upper end has been replayed. A change that is cheaper than our lower stops the topic."""
    for point in (build() for build in theirs.points):
        is_cheaper = weights @ abs(point - case.X[row]) < lower * (1 - 1e-9)
        if is_cheaper and case.fitted.estimator.predict(point[None])[0] == 1:
            raise AssertionError(f"row {row} has a remedy below {lower}: see {point.tolist()}")
