"""Hamming audits, against a MILP."""

from collections.abc import Iterator

import robustsat as rs
from benchmarks.contest import audit_contest
from benchmarks.harness import Bench, Result
from benchmarks.peers.milp import budget_peer
from benchmarks.workloads import HAMMING, cases


def run(bench: Bench) -> Iterator[Result]:
    for case in cases(bench, HAMMING):
        threat = rs.Hamming(case.radius)
        yield audit_contest(bench, case, threat, budget_peer(bench, case.fitted.model, threat))
