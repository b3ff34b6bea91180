"""One hard row's search, driven from Python, which keeps the time and replays the candidates."""

import threading
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from robustsat.arrays import Floats, Ints
from robustsat.search import kernels
from robustsat.search.branch import CLOSED, FOUND, OPEN, ROOT_SWEEPS, Task
from robustsat.search.forest import L1, L2
from robustsat.search.problem import SHARE_LIMIT, SURE_SHARE, Problem


class OutOfTime(Exception):
    """The deadline has passed, or the caller asked us to stop."""


class Deadline(NamedTuple):
    moment: float
    stop: threading.Event | None

    def work_left(self, most: int) -> int:
        """How much work to do before looking at the clock again. Raises once it is too late."""
        seconds = self.moment - time.monotonic()
        if seconds < 0 or (self.stop is not None and self.stop.is_set()):
            raise OutOfTime
        return int(min(seconds / 2 * kernels.WORK_PER_SECOND, most))


class Candidates:
    """Iterates over points that may reach a goal. If that ends, no other point needs a look."""

    def __init__(
        self, task: Task, problem: Problem, x: Floats, radius: float, deadline: Deadline
    ) -> None:
        self._task, self._problem, self._state = task, problem, problem.state[0]
        self._x, self._radius, self._deadline = x, radius, deadline
        self._state["accept_share"], self._state["root_sweeps"] = SHARE_LIMIT, ROOT_SWEEPS
        self.log: list[Ints] = []

    def aim(self, need: int, sure: int) -> None:
        """Set the goal. It may be raised between candidates."""
        self._state["need"], self._state["accept"], self._state["sure"] = need, need, sure

    def spare(self) -> None:
        """Say that the last candidate was in the ball, and of no more interest."""
        kernels.spare(self._task.forest.details, self._problem)

    def __iter__(self) -> Iterator[Floats]:
        state, fresh, outcome = self._state, True, OPEN
        while outcome != CLOSED:
            state["work_limit"] = self._deadline.work_left(kernels.WORK_PER_CALL)
            z = np.empty_like(self._x)
            outcome = kernels.resume(self._task, self._problem, self._x, self._radius, z, fresh)
            fresh = False
            if state["logged"]:
                self.log.append(self._task.log[: state["logged"]].copy())
            if outcome >= FOUND:
                yield z
            if outcome == FOUND:
                self._ask_for_more()

    def _ask_for_more(self) -> None:
        """The attack's point did not end the search, so it must not be found again."""
        state = self._state
        if state["offered_share"] > SURE_SHARE and state["norm"] in (L1, L2):
            state["accept_share"] = SURE_SHARE
        else:
            state["accept"] = max(state["accept"], state["offered"] + 1)
