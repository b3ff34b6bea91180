"""One `certify` call per row, against one Veritas search per row."""

from collections.abc import Iterator

import numpy as np

import robustsat as rs
from benchmarks import workloads
from benchmarks.contest import settle, time_peer, verdict_result
from benchmarks.harness import Bench, Result, Timed
from benchmarks.peers.veritas import linf_peer
from benchmarks.workloads import Case, Recipe, Workload, cases

# Mostly easy rows, where the cost of a call shows.
WORKLOADS = [
    Workload(Recipe("diabetes", "XGBoost", 20, 4), 0.01, 200),
    Workload(workloads.MAGIC_FOREST, 0.001, 500),
    Workload(workloads.MAGIC_FOREST, 0.005, 500),
    Workload(workloads.MAGIC_XGB, 0.001, 500),
    Workload(workloads.MAGIC_XGB, 0.01, 200),
    Workload(workloads.SPAM_XGB, 0.001, 500),
    Workload(workloads.MNIST_XGB, 0.01, 300),
    Workload(workloads.MNIST_FOREST, 0.01, 300),
    Workload(workloads.HIGGS, 0.01, 500),
]


def run(bench: Bench) -> Iterator[Result]:
    for case in cases(bench, WORKLOADS):
        yield contest(bench, case)


def contest(bench: Bench, case: Case) -> Result:
    model, threat = case.fitted.model, rs.Linf(case.radius)
    peer = linf_peer(bench, case.fitted.estimator, case.radius)

    def certify(x: np.ndarray, y: int, _: float) -> rs.Certificate:
        return rs.certify(model, x, threat, y=y, timeout=peer.limit)

    seconds, certificates = time_peer(bench, case, peer._replace(ask=certify))
    theirs = time_peer(bench, case, peer)
    verdicts = [str(certificate.verdict) for certificate in certificates]
    points = [certificate.counterexample for certificate in certificates]
    mistakes = settle(case, threat, verdicts, points, theirs.value)
    return verdict_result(case, peer, Timed(seconds, verdicts), theirs, mistakes)
