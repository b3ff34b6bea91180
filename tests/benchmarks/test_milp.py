"""The MILP peer against brute force, the settling of disagreements, and what is timed."""

import re
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

import robustsat as rs
from benchmarks.contest import audit_contest, in_ball, settle
from benchmarks.harness import Bench
from benchmarks.peers import Answer, Peer
from benchmarks.peers.milp import budget_peer
from benchmarks.workloads import Case, Fitted

GRID = np.array(list(product(range(4), repeat=3)), dtype=float)
# The thresholds lie at multiples of a half, so each cell's nearest point is next to one of these.
SIDES = [half / 2 + shift for half in range(7) for shift in (-1e-4, 0, 1e-4)]
CANDIDATES = np.array(list(product(SIDES, repeat=3)))


@pytest.fixture(scope="module")
def fitted():
    labels = GRID.sum(axis=1) + np.random.default_rng(0).normal(size=len(GRID)) > 4.5
    forest = RandomForestClassifier(4, max_depth=3, random_state=0).fit(GRID, labels.astype(int))
    return Fitted(forest, GRID, forest.predict(GRID))


@pytest.mark.parametrize(
    ("threat", "order"),
    [(rs.Hamming(1), 0), (rs.L1(1.2), 1), (rs.L2(0.8), 2), (rs.Linf(0.6), np.inf)],
)
def test_the_milp_agrees_with_brute_force(fitted, threat, order):
    bench = Bench()
    peer = budget_peer(bench, fitted.model, threat)
    predicted = fitted.estimator.predict(CANDIDATES)
    verdicts = set()
    for x, y in zip(fitted.X[::3], fitted.y[::3], strict=True):
        near = np.linalg.norm(CANDIDATES - x, order, axis=1) <= threat.radius
        verdict, build = peer.ask(x, y, bench.clock() + 60)
        assert verdict == ("vulnerable" if any(predicted[near] != y) else "robust")
        if build:
            assert in_ball(x, build(), threat) and fitted.estimator.predict([build()]) != y
        verdicts.add(verdict)
    assert len(verdicts) == 2


def test_predict_settles_a_disagreement(fitted):
    case = Case("", fitted, fitted.X[:1], fitted.y[:1], None)
    corner = GRID[-1]
    claim = Answer("vulnerable", lambda: corner)
    assert settle(case, rs.Linf(1), ["robust"], {}, [claim]) == 1  # the point is too far
    assert settle(case, rs.Linf(3), ["vulnerable"], {0: corner}, [Answer("robust")]) == 1
    with pytest.raises(AssertionError, match="row 0 is not robust"):
        settle(case, rs.Linf(3), ["robust"], {}, [claim])


def test_an_audit_is_timed_without_the_library_and_noted_with_it(fitted, monkeypatch):
    now, predict = [0.0], RandomForestClassifier.predict

    def slow_predict(self, X):
        now[0] += 1
        return predict(self, X)

    monkeypatch.setattr(Bench, "clock", lambda self: now[0])
    monkeypatch.setattr(RandomForestClassifier, "predict", slow_predict)
    case = Case("", replace(fitted), fitted.X[:5], fitted.y[:5], None)  # to be loaded afresh
    peer = Peer("idle", lambda *_: Answer("unknown"), 60)
    result = audit_contest(Bench(quick=True), case, rs.Linf(3), peer)
    assert result.seconds == 0
    assert re.fullmatch(r"0 robust; [1-9] s with the library's predict", result.note)
