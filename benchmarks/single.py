"""One `certify` call per row, against one Veritas search per row.

With a tolerance, Veritas searches for an output that is too low and then for one that is too high.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

import robustsat as rs
from benchmarks import workloads
from benchmarks.contest import into_box, settle, time_peer, verdict_result
from benchmarks.harness import Bench, Result, Timed
from benchmarks.peers import Answer, Peer, veritas
from benchmarks.workloads import Case, Recipe, Workload, cases

# Mostly easy rows, where the cost of a call shows.
WORKLOADS = [
    Workload(Recipe("diabetes", "forest", 1, 4), 0.05, 200),
    Workload(Recipe("diabetes", "XGBoost", 20, 4), 0.01, 200),
    Workload(workloads.MAGIC_FOREST, 0.001, 500),
    Workload(workloads.MAGIC_FOREST, 0.005, 500),
    Workload(workloads.MAGIC_XGB, 0.001, 500),
    Workload(workloads.MAGIC_XGB, 0.01, 200),
    Workload(workloads.SPAM_XGB, 0.001, 500),
    Workload(workloads.MNIST_XGB, 0.01, 300),
    Workload(workloads.MNIST_FOREST, 0.01, 300),
    Workload(workloads.HIGGS, 0.01, 500),
    Workload(Recipe("mnist-5k", "XGBoost", 10, 4), 0.02, 300),
]
# Nearly every row has a counterexample, which the peer finds at once and does not build.
FRAGILE = [
    Workload(Recipe("diabetes", "forest", 1, 4), 0.5, 200),
    Workload(Recipe("diabetes", "XGBoost", 20, 4), 0.3, 200),
    Workload(Recipe("wine", "forest", 10, 5), 0.3, 500),
    Workload(Recipe("magic", "LightGBM", 50, 5), 0.2, 500),
]
REGRESSORS = [
    Workload(Recipe("diabetes", "XGBoost regressor", 20, 4), 0.02, 200),
    Workload(Recipe("wine", "forest regressor", 50, 8), 0.01, 500),
    Workload(Recipe("magic", "XGBoost regressor", 100, 6), 0.005, 500),
]
TOLERANCE = 0.25


def run(bench: Bench) -> Iterator[Result]:
    for group, race, table in (
        ("mostly easy rows", contest, WORKLOADS),
        ("vulnerable rows", contest, FRAGILE),
        (f"regressors, tolerance {TOLERANCE}", regressor_contest, REGRESSORS),
    ):
        for case in cases(bench, table):
            yield replace(race(bench, case), group=group, calls=len(case.X))


def time_calls(bench: Bench, case: Case, ours: Peer) -> Timed[list[Any]]:
    """After one whole run, since a kernel is loaded only once some row needs it."""
    time_peer(bench, case, ours)
    return time_peer(bench, case, ours)


def contest(bench: Bench, case: Case) -> Result:
    model, threat = case.fitted.model, rs.Linf(case.radius)
    peer = veritas.linf_peer(bench, case.fitted.estimator, case.radius)

    def certify(x: np.ndarray, y: int, _: float) -> rs.Certificate:
        return rs.certify(model, x, threat, y=y, timeout=peer.limit)

    seconds, certificates = time_calls(bench, case, peer._replace(ask=certify))
    theirs = time_peer(bench, case, peer)
    verdicts = [str(certificate.verdict) for certificate in certificates]
    points = [certificate.counterexample for certificate in certificates]
    mistakes = settle(case, threat, verdicts, points, theirs.value)
    return verdict_result(case, peer, Timed(seconds, verdicts), theirs, mistakes)


def regressor_contest(bench: Bench, case: Case) -> Result:
    """Each row is held to its own output, which the peer is told."""
    model, estimator, threat = case.fitted.model, case.fitted.estimator, rs.Linf(case.radius)
    solver, outputs = veritas.prepared(estimator, bench), estimator.predict(case.fitted.X).tolist()
    case = case._replace(y=np.arange(len(case.X)))  # where each row's output is

    def certify(x: np.ndarray, row: int, _: float) -> rs.Certificate:
        return rs.certify(model, x, threat, outputs[row], timeout=peer.limit, tolerance=TOLERANCE)

    def ask(x: np.ndarray, row: int, deadline: float) -> Answer:
        low, high = outputs[row] - TOLERANCE, outputs[row] + TOLERANCE
        return solver.stays_within(x, case.radius, low, high, deadline)

    peer = Peer(veritas.NAME, ask, veritas.LIMIT)
    seconds, certificates = time_calls(bench, case, peer._replace(ask=certify))
    theirs, mistakes = time_peer(bench, case, peer), 0
    for row, (ours, answer) in enumerate(zip(certificates, theirs.value, strict=True)):
        if {str(ours.verdict), answer.verdict} == {"robust", "vulnerable"}:
            point = answer.counterexample() if answer.counterexample else ours.counterexample
            point = into_box(case.X[row], point, case.radius)
            strays = abs(float(estimator.predict(point[None])[0]) - outputs[row]) > TOLERANCE
            if strays == bool(ours):
                raise AssertionError(f"row {row} is not {ours.verdict}: see {point.tolist()}")
            mistakes += 1
    verdicts = [str(certificate.verdict) for certificate in certificates]
    return verdict_result(case, peer, Timed(seconds, verdicts), theirs, mistakes)
