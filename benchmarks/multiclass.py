"""L∞ audits of ten classes, against a Veritas search per rival class."""

from collections.abc import Iterator

import robustsat as rs
from benchmarks.contest import audit_contest
from benchmarks.harness import Bench, Result
from benchmarks.peers.veritas import linf_peer
from benchmarks.workloads import Recipe, Workload, cases

BOOSTER = Recipe("mnist-5k", "XGBoost", 50, 4)
FOREST = Recipe("mnist-5k", "forest", 50, 8)
WORKLOADS = [
    Workload(BOOSTER, 0.01, 1000),
    Workload(BOOSTER, 0.04, 1000),
    Workload(FOREST, 0.005, 1000),
    Workload(FOREST, 0.02, 500),
]


def run(bench: Bench) -> Iterator[Result]:
    for case in cases(bench, WORKLOADS):
        peer = linf_peer(bench, case.fitted.estimator, case.radius)
        yield audit_contest(bench, case, rs.Linf(case.radius), peer)
