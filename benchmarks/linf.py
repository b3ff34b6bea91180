"""L∞ audits, against Veritas."""

from collections.abc import Iterator
from dataclasses import replace

import robustsat as rs
from benchmarks.contest import audit_contest
from benchmarks.harness import Bench, Result
from benchmarks.peers.veritas import linf_peer
from benchmarks.workloads import ADULT_XGB, LINF, MAGIC_XGB, Recipe, Workload, cases

OTHERS = [
    Workload(Recipe("wine", "LightGBM", 200, 8), 0.01, 1000),
    Workload(Recipe("mammography", "forest", 100, None), 0.01, 1000),
    Workload(Recipe("ionosphere", "forest", 50, 5), 0.05, 1000),
    Workload(Recipe("diabetes", "XGBoost", 20, 4), 0.03, 1000),
    Workload(ADULT_XGB, 0.03, 1000),
    Workload(Recipe("wine", "forest", 1, 8), 0.03, 1000),
    Workload(Recipe("spambase", "forest", 10, 6), 0.1, 1000),
]
# Here the fixed cost of a call shows.
TEN_ROWS = [
    Workload(Recipe("diabetes", "XGBoost", 20, 4), 0.05, 10),
    Workload(Recipe("wine", "forest", 10, 5), 0.02, 10),
    Workload(MAGIC_XGB, 0.01, 10),
]
GROUPS = {"main workloads": LINF, "other data and models": OTHERS, "ten rows": TEN_ROWS}


def run(bench: Bench) -> Iterator[Result]:
    for group, workloads in GROUPS.items():
        for case in cases(bench, workloads):
            peer = linf_peer(bench, case.fitted.estimator, case.radius)
            yield replace(audit_contest(bench, case, rs.Linf(case.radius), peer), group=group)
