"""Depth-first branch and bound on one row and one goal."""

import threading
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from robustsat.arrays import Floats, Ints
from robustsat.search import steps
from robustsat.search.evidence import Step
from robustsat.search.forest import L1, L2
from robustsat.search.problem import ALIVE, SHARE_LIMIT, SURE_SHARE, Problem
from robustsat.search.steps import CLOSED, FOUND, Task

BRANCH_SWEEPS = 3
NO_JUMPS = np.zeros((0, 2), np.int64)


class OutOfTime(Exception):
    """The deadline has passed, or the caller asked us to stop."""


class Deadline(NamedTuple):
    moment: float
    stop: threading.Event | None

    def check(self) -> None:
        if time.monotonic() > self.moment or (self.stop is not None and self.stop.is_set()):
            raise OutOfTime


class Node(NamedTuple):
    depth: int
    boundary: int = -1  # keep the cells from this one up, or those below it; -1 keeps all
    upper: bool = False


class BranchAndBound:
    """Offers candidates until every point of the ball is hopeless or like one of them.

    Invariant: a point that reaches `need` lies in a pending node, or has the leaf values of a
    candidate that the caller called harmless, or costs at least as much as one outside the ball.
    """

    def __init__(
        self, task: Task, problem: Problem, x: Floats, radius: float, deadline: Deadline,
        proof: bool = False,
    ) -> None:  # fmt: skip
        self._task, self._problem, self._state = task, problem, problem.state[0]
        self._x, self._radius, self._deadline = x, radius, deadline
        self._harmless: set[bytes] = set()
        self.steps: list[Step] | None = [] if proof else None

    def aim(self, need: int, sure: int) -> None:
        """Set the goal. It may be raised between candidates."""
        state = self._state
        state["need"], state["accept"], state["sure"] = need, need, sure
        state["accept_share"] = SHARE_LIMIT

    def mark_harmless(self) -> None:
        """The last candidate lay in the ball and was not wrong."""
        reached = self._problem.reach.trees["leaf"][: self._state["trees"]]
        self._harmless.add(self._kinds(reached).tobytes())

    def candidates(self) -> Iterator[Floats]:
        if not steps.start(self._task, self._problem, self._x, self._radius):
            self._record("closed", multipliers=False)
            return
        pending = [Node(1)]
        while pending:
            self._deadline.check()
            node = pending.pop()
            if not steps.enter(self._problem, *node):
                self._record("closed", multipliers=False)
                continue
            while (outcome := self._tighten(node)) == FOUND:
                yield from self._offer_attack()
                self._deadline.check()
            if outcome == CLOSED:
                self._record("closed")
            elif self._harmless and self._is_harmless():
                self._record("settled", multipliers=False)
            else:
                pending += yield from self._divide(node)

    def _tighten(self, node: Node) -> int:
        if self._state["budgeted"]:
            from robustsat.search.experiment import tighten

            return tighten(self._task, self._problem, node)
        sweeps = steps.ROOT_SWEEPS if node.depth == 1 else BRANCH_SWEEPS
        return steps.tighten(self._task, self._problem, sweeps)

    def _offer_attack(self) -> Iterator[Floats]:
        """If the caller comes back, it was not enough: ask more of the next attack."""
        state = self._state
        total, spent = state["total"], state["spent"]
        z = self._x.copy()
        steps.write_witness(self._task, self._problem, np.isnan(self._radius), z)
        yield z
        if spent > SURE_SHARE and state["norm"] in (L1, L2):
            state["accept_share"] = SURE_SHARE
        else:
            state["accept"] = max(state["accept"], total + 1)

    def _divide(self, node: Node) -> Iterator[Floats]:
        """Delete what is hopeless, and return the children, the first one last."""
        jumps = self._jumps()
        deleted, boundary = steps.divide(self._problem)
        if boundary < 0 and deleted:
            self._record("again", jumps)
            return [Node(node.depth + 1)]
        if boundary < 0:
            z = self._x.copy()
            boundary = steps.settle(self._task, self._problem, z)
            if boundary < 0:
                yield z
                self._record("settled", multipliers=False)
                return []
        grid = self._problem.grid
        cell = grid.cells[boundary]
        upper = bool(grid.features[cell["feature"]]["best"] >= boundary)
        self._record("above" if upper else "below", jumps, int(cell["cut"]))
        return [Node(node.depth + 1, boundary, not upper), Node(node.depth + 1, boundary, upper)]

    def _is_harmless(self) -> bool:
        """Do all live leaves have the values of one harmless candidate?"""
        state, reach = self._state, self._problem.reach
        live = np.flatnonzero(reach.leaves["died"][: state["leaves"]] == ALIVE)
        owners = np.searchsorted(reach.trees["end_leaf"][: state["trees"]], live, side="right")
        kinds, uniform = self._kinds(live), np.zeros(state["trees"], np.int32)
        uniform[owners] = kinds
        return bool((uniform[owners] == kinds).all()) and uniform.tobytes() in self._harmless

    def _kinds(self, leaves: Ints) -> Ints:
        return self._task.forest.details["kind"][self._problem.reach.leaves["node"][leaves]]

    def _jumps(self) -> Ints:
        if self.steps is None:
            return NO_JUMPS
        jumps = np.empty((self._state["segments"], 2), np.int64)
        return jumps[: steps.write_multipliers(self._problem, jumps)].copy()

    def _record(
        self, then: str, jumps: Ints | None = None, cut: int = -1, multipliers: bool = True
    ) -> None:
        if self.steps is None:
            return
        if not multipliers:
            self.steps.append(Step(NO_JUMPS, 0, then))
        else:
            jumps = self._jumps() if jumps is None else jumps
            self.steps.append(Step(jumps, int(self._state["price"]), then, cut))
