"""Runs the kernel from Python, which keeps the time, sees Ctrl-C and replays the candidates."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from robustsat.arrays import Floats, Ints
from robustsat.engines.interface import Deadline, Limits, proof_too_large
from robustsat.engines.search import forest, kernel
from robustsat.engines.search.forest import Records
from robustsat.engines.search.goal_table import GoalTable
from robustsat.engines.search.kernel import WORK_PER_CALL, WORK_PER_SECOND, JobBatch
from robustsat.engines.search.prepared import Prepared
from robustsat.engines.search.proof_log import MAX_LOG_BYTES, new_log
from robustsat.engines.search.workspace import CLOSED, FOUND
from robustsat.spec.balls import Balls


class Driver:
    """For the rows of one query. Candidates are written to `witnesses`."""

    def __init__(
        self,
        prepared: Prepared,
        variables: Records,
        region: Balls,
        witnesses: Floats,
        limits: Limits,
        ruled_out: Floats | None = None,
        workspace: str = "main",
    ) -> None:
        centres, costs = region.centres, region.space.costs
        self.prepared, self._workspace = prepared, workspace
        self.log = new_log(prepared.forest, prepared.sums, limits.proof)
        if not centres.flags.carray:  # the kernel has one signature
            centres = centres.copy()
        ruled_out = witnesses[:0] if ruled_out is None else ruled_out
        self._shared = (
            centres, region.low, region.high, region.top, region.radii, witnesses, ruled_out,
            variables, self.log, costs.power if costs else 1, not (costs and costs.are_counts),
            forest.FIRST_PATIENCE, limits.nearest,
        )  # fmt: skip

    def call(self, mode: int, table: GoalTable, jobs: Records, first: int, seconds: float) -> int:
        """Each job gets about this much time. Returns the position of the next one."""
        prepared, batch = self.prepared, JobBatch(jobs, *self._shared)
        work = int(min(seconds * WORK_PER_SECOND, WORK_PER_CALL))
        workspace = prepared.workspace(self._workspace)
        return kernel.run(mode, prepared.forest, table.arrays, workspace, batch, first, work)

    def in_bulk(
        self, mode: int, table: GoalTable, jobs: Records, seconds: float, deadline: Deadline
    ) -> Iterator[Records]:
        """Try all the jobs, and yield those of each call of the kernel."""
        done = 0
        while done < len(jobs):
            deadline.check()
            first, done = done, self.call(mode, table, jobs, done, seconds)
            yield jobs[first:done]


class Candidates:
    """Stops at each point that may reach one job's goals. If it ends, no other needs a look.

    After `OutOfTime`, it can go on with a later `deadline`.
    """

    def __init__(self, driver: Driver, table: GoalTable, job: Records, deadline: Deadline) -> None:
        self._driver, self._table, self.deadline = driver, table, deadline
        self._jobs, self._mode = np.array([job]), kernel.DECIDE
        self.job = self._jobs[0]
        self.log: list[Ints] = []

    def reject(self) -> None:
        """Say that the last candidate was in the ball, and is of no more interest."""
        self._mode = kernel.REJECT

    def narrow(self, starts_again: bool) -> None:
        """Say that the row's ball has shrunk to leave out the last candidate."""
        self._mode = kernel.DECIDE if starts_again else kernel.NARROW

    def __iter__(self) -> Iterator[None]:
        logged = 0
        while self._mode == kernel.DECIDE or self.job["outcome"] != CLOSED:
            self._driver.call(self._mode, self._table, self._jobs, 0, self.deadline.check() / 2)
            self._mode = kernel.RESUME
            self.log.append(self._driver.log[: self.job["end"]].copy())
            if (logged := logged + self.log[-1].nbytes) > MAX_LOG_BYTES:
                raise proof_too_large(f"{MAX_LOG_BYTES // 2**20} MiB")
            if self.job["outcome"] >= FOUND:
                yield
