"""The extreme outputs in a ball. The kernel narrows the field, and exact outputs decide."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby

import numpy as np

from robustsat.arrays import Floats
from robustsat.engines import MINIMAL
from robustsat.engines.interface import VULNERABLE, Deadline, Limits, OutOfTime, Results
from robustsat.engines.search import kernel
from robustsat.engines.search.driver import Candidates, Driver
from robustsat.engines.search.forest import Records
from robustsat.engines.search.goal_table import GoalTable
from robustsat.engines.search.prepared import Prepared
from robustsat.engines.search.workspace import CLOSED
from robustsat.query import Extreme, Query
from robustsat.query.violations import FALLS_OR_RISES

BULK_SECONDS = 0.05  # for one row, before Python takes it over
LISTED_BYTES = 2**20


def find_extremes(prepared: Prepared, variables: Records, query: Query, limits: Limits) -> Results:
    assert isinstance(query.objective, Extreme)
    results, table = Results.unknown(query), prepared.table(FALLS_OR_RISES)
    count, width = results.witnesses.shape
    jobs = table.jobs[query.objective.rising.astype(np.intp)]
    jobs["row"] = np.arange(count)
    listed = np.empty((max(LISTED_BYTES // (8 * width), 64), width))
    driver, never = (
        Driver(prepared, variables, query.region, listed, limits),
        Deadline(limits, np.inf),
    )
    with suppress(OutOfTime):
        seconds = min(BULK_SECONDS, limits.seconds / 8)
        for done in driver.in_bulk(kernel.MAXIMISE, table, jobs, seconds, never):
            _keep_best(query, results.witnesses, done, listed[: done["end"][-1]])

    def start(row: int, workspace: str) -> _Ascent:
        part, z = query.at([row]), np.empty((1, width))
        driver = Driver(prepared, variables, part.region, z, limits, workspace=workspace)
        return _Ascent(driver, part, table, jobs[row], z, results.witnesses[row], never)

    for (row, *others), pool in _open_ends(query, jobs, limits):
        first = start(row, "main")
        first.go_on(Deadline(limits, pool.left() / (1 + len(others))))
        for done, other in enumerate(others):
            start(other, "spare").go_on(Deadline(limits, pool.left() / (len(others) - done)))
        first.go_on(pool)
    values = query.objective.values(query, results.witnesses)
    results.status[:], results.finish[:] = VULNERABLE, MINIMAL
    lower = np.where(jobs["outcome"] == CLOSED, values, -np.inf)
    return results._replace(bounds=np.column_stack([lower, values]))


def _open_ends(query: Query, jobs: Records, limits: Limits) -> Iterator[tuple[list[int], Deadline]]:
    """Neighbours with one centre pool their time."""
    is_open = jobs["outcome"] != CLOSED
    rows = range(len(jobs) if is_open.any() else 0)
    for _, group in groupby(rows, lambda row: query.region.centres[row].tobytes()):
        ends = list(group)
        if waiting := [row for row in ends if is_open[row]]:
            yield waiting, Deadline(limits, len(ends) * limits.seconds)


def _keep_best(query: Query, witnesses: Floats, jobs: Records, found: Floats) -> None:
    """Move each job's witness to the best point of its list that is in the ball."""
    counts = np.diff(jobs["end"], prepend=0)
    listed = query.at(owners := jobs["row"].repeat(counts))
    assert listed.objective is not None
    inside = listed.region.contain(found)
    order = np.lexsort((listed.objective.values(listed, found), ~inside, owners))
    best = order[jobs["end"] - counts]
    witnesses[owners[best[inside[best]]]] = found[best[inside[best]]]


class _Ascent:
    """Raises the goal of a query's one row past each better point, which replaces `best`.

    The driver writes its candidates to z. The job is closed once no better point is left.
    """

    def __init__(
        self, driver: Driver, query: Query, table: GoalTable, job: Records, z: Floats, best: Floats,
        deadline: Deadline,
    ) -> None:  # fmt: skip
        self._query, self._job, self._z, self._best = query, job, z, best
        self._rising, (self._fixed_point,) = bool(job["case"]), driver.prepared.fixed_points
        self._candidates = Candidates(driver, table, job, deadline)
        # With so wide a band no total is sure, and tidying gives up none of it.
        self._candidates.job["row"], self._candidates.job["band"] = 0, 2**61
        self._set_record(*query.decide(best[None]))

    def go_on(self, deadline: Deadline) -> None:
        self._candidates.deadline = deadline
        with suppress(OutOfTime):
            for _ in self._candidates:
                if self._query.region.contain(self._z)[0]:
                    self._candidates.reject()
                    (output,) = self._query.decide(self._z)
                    if output > self._record if self._rising else output < self._record:
                        self._best[:] = self._z[0]
                        self._set_record(output)
            self._job["outcome"] = CLOSED

    def _set_record(self, output: Floats) -> None:
        margin = self._fixed_point.output_margin(output, self._rising)
        self._record, self._candidates.job["need"] = output, np.asarray(margin.need).item()
