"""L1 and L2 audits, against a MILP."""

from collections.abc import Iterator
from dataclasses import replace

import robustsat as rs
from benchmarks import workloads
from benchmarks.contest import audit_contest
from benchmarks.harness import Bench, Result
from benchmarks.peers.milp import budget_peer
from benchmarks.workloads import Workload, cases

# The radii give a mix of verdicts.
L1 = [
    Workload(workloads.SPAM_XGB, 0.005, 40),
    Workload(workloads.SPAM_FOREST, 0.005, 4),
    Workload(workloads.MAGIC_FOREST, 0.04, 8),
    Workload(workloads.MAGIC_XGB, 0.02, 25),
    Workload(workloads.MAGIC_LARGE, 0.01, 25),
    Workload(workloads.MNIST_XGB, 0.5, 150),
    Workload(workloads.MNIST_FOREST, 0.5, 10),
]
L2 = [
    Workload(workloads.SPAM_XGB, 0.003, 40),
    Workload(workloads.SPAM_FOREST, 0.003, 4),
    Workload(workloads.MAGIC_FOREST, 0.025, 10),
    Workload(workloads.MAGIC_XGB, 0.012, 60),
    Workload(workloads.MAGIC_LARGE, 0.007, 60),
    Workload(workloads.MNIST_XGB, 0.3, 300),
    Workload(workloads.MNIST_FOREST, 0.1, 60),
]


def run(bench: Bench) -> Iterator[Result]:
    for ball, table in {rs.L1: L1, rs.L2: L2}.items():
        for case in cases(bench, table, prefix=f"{ball.__name__}: "):
            threat = ball(case.radius)
            peer = budget_peer(bench, case.fitted.model, threat)
            yield replace(audit_contest(bench, case, threat, peer), group=ball.__name__)
