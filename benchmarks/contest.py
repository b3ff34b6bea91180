"""Our audit against a peer's loop over the same rows, with every verdict compared."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

import robustsat as rs
from benchmarks.harness import ROW_BY_ROW, Bench, Result, Timed
from benchmarks.peers import Answer, Peer
from benchmarks.tables import duration
from benchmarks.workloads import Case, Fitted
from robustsat.spec.threats import Threat

Reply = TypeVar("Reply")
HASTY_SECONDS = 0.02
SHORT_SECONDS = 0.2  # a run shorter than this is repeated, and the least time counts
REPEATS = 3
ORDER_OF_NORM = {"linf": np.inf, "hamming": 0, "l1": 1, "l2": 2}


class Side(NamedTuple):
    seconds: float
    unsolved: int


def steady(bench: Bench, job: Callable[[], Timed[Reply]]) -> Timed[Reply]:
    runs = [job()]
    while len(runs) < REPEATS and runs[0].seconds < SHORT_SECONDS and not bench.quick:
        runs.append(job())
    return min(runs, key=lambda run: run.seconds)


def detached(model: rs.Ensemble) -> rs.Ensemble:
    """A pickle leaves the estimator behind, so the library's own `predict` is never called."""
    return pickle.loads(pickle.dumps(model))


def time_ours(
    bench: Bench,
    case: Case,
    ask: Callable[..., Reply],
    limit: float,
    model: rs.Ensemble | None = None,
) -> Timed[Reply]:
    """Time a public call of the form `ask(model, X, y=y, timeout=limit, n_jobs=1)`.

    A model keeps its engines, and they may learn from the rows that they see. So each run has
    its own copy, which is warmed up on other rows, after a hasty run has loaded every kernel.
    """
    model = case.fitted.model if model is None else model
    spare_X, spare_y = case.fitted.X[case.fitted.spare], case.fitted.y[case.fitted.spare]
    ask(replace(model), case.X, y=case.y, timeout=HASTY_SECONDS, n_jobs=1)

    def run_once() -> Timed[Reply]:
        on_copy = partial(ask, replace(model), timeout=limit, n_jobs=1)
        return bench.time(lambda: on_copy(case.X, y=case.y), lambda: on_copy(spare_X, y=spare_y))

    return steady(bench, run_once)


def time_peer(bench: Bench, case: Case, peer: Peer) -> Timed[list[Any]]:
    """Ask row by row, after a short warm-up. A row that overruns counts at the limit."""
    peer.ask(case.fitted.X[-1], int(case.fitted.y[-1]), bench.clock() + SHORT_SECONDS)

    def ask_all() -> Timed[list[Any]]:
        seconds, replies = 0.0, []
        for x, y in zip(case.X, case.y.tolist(), strict=True):
            start = bench.clock()
            replies.append(peer.ask(x, y, start + peer.limit))
            seconds += min(bench.clock() - start, peer.limit)
        return Timed(seconds, replies)

    return steady(bench, ask_all)


def row_by_row(
    bench: Bench, case: Case, ours: Peer, table: Result, ends: tuple[np.ndarray, np.ndarray]
) -> Result:
    """The same contest with one call of ours per row, which must give the ends of the table's."""
    seconds, found = time_peer(bench, case, ours)
    differ = int((np.transpose(found) != ends).any(axis=0).sum())
    if differ and not table.unsolved and seconds < ours.limit:
        raise AssertionError(f"{differ} rows of {case.name} have other answers on their own")
    unsolved = max(table.unsolved or 0, differ)
    name = f"{table.workload}, row by row"
    own = {"seconds": seconds, "unsolved": unsolved, "calls": len(case.X)}
    return replace(table, workload=name, note="", group=ROW_BY_ROW, **own)


def audit_contest(
    bench: Bench, case: Case, threat: Threat, peer: Peer, target: Fitted | None = None
) -> Result:
    """`target` is the fitted model to agree with; without one, the labels are.

    Our time leaves out the library's `predict`, as the peer's does. The note has the time with it.
    """

    def time_audit(form: Callable[[rs.Ensemble], rs.Ensemble]) -> Timed[rs.Audit]:
        other = form(target.model) if target else None

        def audit(model: rs.Ensemble, X: np.ndarray, y: np.ndarray, **options: Any) -> rs.Audit:
            return rs.audit(model, X, threat, None if target else y, target=other, **options)

        return time_ours(bench, case, audit, peer.limit, form(case.fitted.model))

    ours = time_audit(detached)
    theirs = time_peer(bench, case, peer)
    verdicts = list(map(str, ours.value.verdicts))
    mistakes = settle(case, threat, verdicts, ours.value.counterexamples, theirs.value, target)
    result = verdict_result(case, peer, Timed(ours.seconds, verdicts), theirs, mistakes)
    if case.fitted.model.live is None:
        return result
    replayed = duration(time_audit(lambda model: model).seconds)
    return replace(result, note=f"{result.note}; {replayed} with the library's predict")


def verdict_result(
    case: Case, peer: Peer, ours: Timed[list[str]], theirs: Timed[list[Answer]], mistakes: int
) -> Result:
    our_side = Side(ours.seconds, ours.value.count("unknown"))
    their_side = Side(theirs.seconds, sum(answer.verdict == "unknown" for answer in theirs.value))
    return outcome(
        case, peer, our_side, their_side, f"{ours.value.count('robust')} robust", mistakes
    )


def outcome(case: Case, peer: Peer, ours: Side, theirs: Side, note: str, mistakes: int) -> Result:
    """Neither side gains from giving up early: its unsolved rows cost at least their limits."""
    return Result(
        case.name,
        max(ours.seconds, ours.unsolved * peer.limit),
        peer.name,
        max(theirs.seconds, theirs.unsolved * peer.limit),
        rows=len(case.X),
        unsolved=ours.unsolved,
        peer_unsolved=theirs.unsolved,
        note=f"{note}; the peer is wrong on {mistakes}" if mistakes else note,
    )


def settle(
    case: Case,
    threat: Threat,
    verdicts: Sequence[str],
    counterexamples: Any,
    answers: Sequence[Answer],
    target: Fitted | None = None,
) -> int:
    """Count the peer's wrong verdicts, judging by `predict`. One of ours stops the topic."""
    mistakes = 0
    for row, (verdict, answer) in enumerate(zip(verdicts, answers, strict=True)):
        if {verdict, answer.verdict} == {"robust", "vulnerable"}:
            point = answer.counterexample() if answer.counterexample else counterexamples[row]
            if answer.counterexample and threat.norm == "linf":
                point = into_box(case.X[row], point, threat.radius)
            truth = target.estimator.predict(point[None])[0] if target else case.y[row]
            fooled = case.fitted.estimator.predict(point[None])[0] != truth
            attacked = fooled and in_ball(case.X[row], point, threat)
            if attacked != (verdict == "vulnerable"):
                raise AssertionError(f"row {row} is not {verdict}: see the point {point.tolist()}")
            mistakes += 1
    return mistakes


def into_box(x: np.ndarray, point: np.ndarray, radius: float) -> np.ndarray:
    """A peer's point can overshoot by a rounding, and that must not hide a mistake of ours."""
    return np.clip(point, x - radius, x + radius)


def in_ball(x: np.ndarray, point: np.ndarray, threat: Threat) -> bool:
    """Up to the rounding of the norm. A change of a one-hot group counts once."""
    if threat.norm == "linf":
        return bool(np.all((x - threat.radius <= point) & (point <= x + threat.radius)))
    groups = threat.domain.one_hot if threat.domain else ()
    swaps = sum(np.any(point[list(group)] != x[list(group)]) for group in groups)
    distance = np.linalg.norm(point - x, ORDER_OF_NORM[threat.norm]) - swaps
    return bool(distance <= threat.radius * (1 + 1e-12))
