"""L∞ audits, against Veritas."""

from collections.abc import Iterator
from dataclasses import replace

import robustsat as rs
from benchmarks.contest import audit_contest
from benchmarks.harness import Bench, Result
from benchmarks.peers.veritas import linf_peer
from benchmarks.workloads import ADULT_XGB, LINF, Recipe, Workload, cases

OTHERS = [
    Workload(Recipe("wine", "LightGBM", 200, 8), 0.01, 1000),
    Workload(Recipe("mammography", "forest", 100, None), 0.01, 1000),
    Workload(Recipe("ionosphere", "forest", 50, 5), 0.05, 1000),
    Workload(Recipe("diabetes", "XGBoost", 20, 4), 0.03, 1000),
    Workload(ADULT_XGB, 0.03, 1000),
]


def run(bench: Bench) -> Iterator[Result]:
    for group, workloads in {"main workloads": LINF, "other data and models": OTHERS}.items():
        for case in cases(bench, workloads):
            peer = linf_peer(bench, case.fitted.estimator, case.radius)
            yield replace(audit_contest(bench, case, rs.Linf(case.radius), peer), group=group)
