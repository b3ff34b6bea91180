"""The search on one row at a time, in buffers that stay, so that a call has nothing to set up."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from robustsat.arrays import Floats
from robustsat.errors import Unsettled
from robustsat.search import kernels
from robustsat.search.packed import PackedGoal
from robustsat.search.problem import CLOSED, OPEN, Task
from robustsat.search.setting import Aim, Setting, make_batch

SOLO_SECONDS = 0.002  # for one goal; beside a longer search, setting one up costs little


class _Job(NamedTuple):
    task: Task
    batch: kernels.Batch
    row: np.void


class Solo:
    """For one thread. It reads the one row of `x`, and writes candidates to `points`.

    The caller has to replay them.
    """

    def __init__(self, setting: Setting, x: Floats, points: Floats) -> None:
        self._setting, self._problem = setting, setting.packed.problem
        self._x, self._points = x, points
        self._class_job = lru_cache(setting.packed.goals_kept)(self._prepare_class)
        self._output_job = lru_cache(2)(self._prepare_output)

    def may_win(self, rival: int, label: int) -> tuple[bool, bool]:
        """Whether there is a candidate, and whether it may have a needless move."""
        return self._decide(self._class_job(rival, label, False))

    def may_win_within(self, rival: int, label: int, radius: float) -> bool:
        job = self._class_job(rival, label, True)
        job.row["radius"] = radius
        return self._decide(job)[0]

    def approach(self, rival: int, label: int, radius: float) -> float:
        """Try for a candidate within the radius. Return about the distance of the nearest."""
        task, batch, row = self._class_job(rival, label, True)
        row["radius"] = radius
        kernels.run(kernels.APPROACH, task, self._problem, batch, 0)
        return float(row["radius"])

    def may_cross(self, cut: float, rising: bool) -> bool:
        """Is there a candidate for a sum above the cut, or if not rising, for one up to it?"""
        job = self._output_job(rising)
        job.row["need"] = self._setting.packed.fixed.need_to_cross(cut, rising)
        return self._decide(job)[0]

    def maximise(self, rising: bool) -> int:
        """The number of candidates, of which one has the greatest (or least) sum."""
        task, batch, row = self._output_job(rising)
        kernels.run(kernels.MAXIMISE, task, self._problem, batch, 0)
        if row["outcome"] != CLOSED:
            raise Unsettled
        return int(row["end"])

    def _decide(self, job: _Job) -> tuple[bool, bool]:
        kernels.run(kernels.DECIDE, job.task, self._problem, job.batch, 0)
        *_, outcome, _, untidy = job.row.item()
        if outcome == OPEN:
            raise Unsettled
        return outcome != CLOSED, bool(untidy)

    def _prepare_class(self, rival: int, label: int, own_radius: bool) -> _Job:
        return self._prepare(self._setting.packed.class_goal(rival, label), own_radius)

    def _prepare_output(self, rising: bool) -> _Job:
        return self._prepare(self._setting.packed.output_goal(rising), False)

    def _prepare(self, goal: PackedGoal, own_radius: bool) -> _Job:
        aim = Aim(0, goal, np.arange(1), goal.need)
        batch = make_batch(aim, self._x, self._points, SOLO_SECONDS)
        return _Job(self._setting.task(goal, own_radius), batch, batch.rows[0])
