"""What a search leaves behind for the proof checker. docs/proofs.md defines the JSON.

Kernels append to a log of integer pairs. A step is (how many jumps, price), then (what happens
next, the cut to branch on), then its jumps: (a cut, how much the multiplier changes across it).
With several goals, their weights come before it in the same form: a header, then (goal, weight).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from robustsat.arrays import Bools, Ints
from robustsat.engines.search.forest import PackedForest, Records
from robustsat.engines.search.workspace import ALIVE, FactorGraph
from robustsat.jit import subkernel

_NEXT = ("closed", "again", "settled", "below", "above")
THEN_CLOSED, THEN_AGAIN, THEN_SETTLED, THEN_BELOW, THEN_ABOVE = range(len(_NEXT))
_WEIGHTS = -1  # in place of what happens next
MAX_LOG_BYTES = 2**28  # of one case; its JSON takes about as much
LONG_RUN = 10  # from so many goals in a row that close at once, only their number is written
_HEADER = 2
_NO_LOG = np.zeros((0, 2), np.int64)


def new_log(forest: PackedForest, goals: int, proof: bool) -> Ints:
    """A log whose second half holds any node's steps. Without a proof, nothing is logged."""
    return np.empty((2 * (len(forest.cuts) + goals) + 2**12, 2), np.int64) if proof else _NO_LOG


@subkernel
def is_full(state: Records, log: Ints) -> bool:
    return 2 * state.logged > len(log)


@subkernel
def log_step(
    state: Records, graph: FactorGraph, log: Ints, then: int, cut: int, bounded: bool
) -> None:
    """Append a step, with the multipliers of the live slots if it is `bounded` by them."""
    if not len(log):
        return
    start, end = state.logged, state.logged + _HEADER
    for s in range(state.slots if bounded else 0):
        if graph.slots[s].died == ALIVE:
            for g in range(graph.slots[s].first_segment + 1, graph.slots[s].end_segment):
                jump = graph.segments[g].multiplier - graph.segments[g - 1].multiplier
                log[end, 0], log[end, 1] = graph.segments[g].cut, jump
                end += jump != 0
    log[start, 0], log[start, 1] = end - start - _HEADER, state.price if bounded else 0
    log[start + 1, 0], log[start + 1, 1] = then, cut
    state.logged = end


@subkernel
def log_weights(state: Records, goals: Records, log: Ints) -> None:
    """Say which sum of the goals the next step bounds."""
    if not len(log):
        return
    start = state.logged
    log[start, 0], log[start, 1], log[start + 1, 0], log[start + 1, 1] = state.goals, 0, _WEIGHTS, 0
    for j in range(state.goals):
        log[start + _HEADER + j, 0], log[start + _HEADER + j, 1] = j, goals[j].parts
    state.logged += _HEADER + state.goals


class BranchTree(NamedTuple):
    """The steps that refute one case, depth first, in pieces of log."""

    pieces: list[Ints]
    all_trees: bool = False

    def to_json(self) -> dict[str, Any]:
        steps = [step for piece in self.pieces for step in _steps(piece)]
        return {"all_trees": self.all_trees, "steps": steps}


_CLOSED_STEP = np.array([[0, 0], [THEN_CLOSED, -1]])
_CLOSED_AT_ONCE = BranchTree([_CLOSED_STEP])


def close_at_once(log: Ints, starts: Ints, ends: Ints) -> Bools:
    """Which of these pieces of a log are a single step, which closes with no multiplier?"""
    found: Bools = ends - starts == _HEADER
    steps = log[starts[found, None] + np.arange(_HEADER)]
    found[found] = (steps == _CLOSED_STEP).all(axis=(1, 2))
    return found


@dataclass(frozen=True)
class SearchEvidence:
    cases: int
    trees: dict[int, BranchTree]  # of the cases that did not close at once
    engine = "search"

    def to_json(self) -> dict[str, Any]:
        goals: list[Any] = []
        for before, case in pairwise([-1, *sorted(self.trees), self.cases]):
            run = case - before - 1
            goals += [run] if run >= LONG_RUN else [_CLOSED_AT_ONCE.to_json() for _ in range(run)]
            if case < self.cases:
                goals.append(self.trees[case].to_json())
        return {"goals": goals}


def _steps(log: Ints) -> Iterator[dict[str, Any]]:
    weights: list[int] = []
    while len(log):
        (count, price), (then, cut) = log[:_HEADER].tolist()
        (cuts, jumps), log = log[_HEADER : _HEADER + count].T.tolist(), log[_HEADER + count :]
        if then == _WEIGHTS:
            weights = jumps
            continue
        details, weights = {"weights": weights, "price": price, "cuts": cuts, "jumps": jumps}, []
        branch = {"cut": cut} if then >= THEN_BELOW else {}
        yield {"then": _NEXT[then], **branch, **{k: v for k, v in details.items() if v}}
