"""L∞ audits of a scaler and a model, against Veritas on boxes that are scaled for it.

Veritas reads no pipeline, so it gets the last step.
"""

from collections.abc import Iterator

import numpy as np

import robustsat as rs
from benchmarks.contest import audit_contest
from benchmarks.harness import Bench, Result
from benchmarks.peers import Answer, Peer, veritas
from benchmarks.workloads import Case, Recipe, Workload, cases

WORKLOADS = [
    Workload(Recipe("magic", "XGBoost", 100, 6, scaled=True), 0.01, 1000),
    Workload(Recipe("wine", "forest", 100, 8, scaled=True), 0.01, 1000),
]


def run(bench: Bench) -> Iterator[Result]:
    for case in cases(bench, WORKLOADS):
        yield audit_contest(bench, case, rs.Linf(case.radius), scaling_peer(bench, case))


def scaling_peer(bench: Bench, case: Case) -> Peer:
    scaler, estimator = case.fitted.estimator
    solver = veritas.prepared(estimator, bench)
    offsets = np.array([[0], [-case.radius], [case.radius]])

    def ask(x: np.ndarray, y: int, deadline: float) -> Answer:
        centre, lower, upper = (x + offsets - scaler.mean_) / scaler.scale_
        verdict, build = solver.certify(centre, y, lower, upper, deadline)
        return Answer(verdict, build and (lambda: build() * scaler.scale_ + scaler.mean_))

    return Peer(veritas.NAME, ask, veritas.LIMIT)
