"""Audits within bounds, frozen columns and one-hot groups, against Veritas and a MILP."""

from collections.abc import Iterator

import numpy as np

import robustsat as rs
from benchmarks.contest import audit_contest
from benchmarks.harness import Bench, Result
from benchmarks.peers import Answer, Peer, veritas
from benchmarks.peers.milp import budget_peer
from benchmarks.workloads import ADULT_XGB, MAGIC_XGB, SPAM_XGB, Case, Workload, cases

FROZEN = [Workload(SPAM_XGB, 0.01, 200), Workload(MAGIC_XGB, 0.02, 500)]


def run(bench: Bench) -> Iterator[Result]:
    for case in cases(bench, FROZEN, prefix="L∞, bounds, every other column frozen: "):
        frozen = list(range(0, case.X.shape[1], 2))
        threat = rs.Linf(case.radius, rs.Domain(lower=0, upper=1, frozen=frozen))
        yield audit_contest(bench, case, threat, box_peer(bench, case, frozen))
    if not bench.data:  # the stand-ins have no one-hot groups
        return
    for case in cases(bench, [Workload(ADULT_XGB, 0.05, 1000)], prefix="L∞, bounds, one-hot: "):
        groups = one_hot_groups(case.fitted.columns)
        threat = rs.Linf(case.radius, rs.Domain(lower=0, upper=1, one_hot=groups))
        yield audit_contest(bench, case, threat, box_peer(bench, case, np.concatenate(groups)))
    for case in cases(bench, [Workload(ADULT_XGB, 1, 20)], prefix="Hamming, one-hot: "):
        threat = rs.Hamming(case.radius, rs.Domain(one_hot=one_hot_groups(case.fitted.columns)))
        yield audit_contest(bench, case, threat, budget_peer(bench, case.fitted.model, threat))


def one_hot_groups(columns: tuple[str, ...]) -> list[list[int]]:
    """Columns named `attribute=value`, by attribute."""
    groups: dict[str, list[int]] = {}
    for position, name in enumerate(columns):
        if "=" in name:
            groups.setdefault(name.partition("=")[0], []).append(position)
    return list(groups.values())


def box_peer(bench: Bench, case: Case, frozen: np.typing.ArrayLike) -> Peer:
    solver = veritas.prepared(case.fitted.estimator, bench)
    reach = np.where(np.isin(np.arange(case.X.shape[1]), frozen), 0, case.radius)

    def ask(x: np.ndarray, y: int, deadline: float) -> Answer:
        return solver.certify(x, y, np.maximum(x - reach, 0), np.minimum(x + reach, 1), deadline)

    return Peer(veritas.NAME, ask, veritas.LIMIT)
