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
    for row, deadline in _open_ends(query, jobs, limits):
        with suppress(OutOfTime):
            part, best = query.at([row]), results.witnesses[row]
            driver = Driver(prepared, variables, part.region, z := np.empty((1, width)), limits)
            _improve(driver, part, table, jobs[row].copy(), z, best, deadline)
            jobs["outcome"][row] = CLOSED
    values = query.objective.values(query, results.witnesses)
    results.status[:], results.finish[:] = VULNERABLE, MINIMAL
    lower = np.where(jobs["outcome"] == CLOSED, values, -np.inf)
    return results._replace(bounds=np.column_stack([lower, values]))


def _open_ends(query: Query, jobs: Records, limits: Limits) -> Iterator[tuple[int, Deadline]]:
    """Neighbours with one centre pool their time. The end that looks easier goes first."""
    is_open = jobs["outcome"] != CLOSED
    rows = range(len(jobs) if is_open.any() else 0)
    for _, group in groupby(rows, lambda row: query.region.centres[row].tobytes()):
        ends = list(group)
        pool = Deadline(limits, len(ends) * limits.seconds)
        waiting = sorted((row for row in ends if is_open[row]), key=jobs["excess"].item)
        for done, row in enumerate(waiting):
            yield row, Deadline(limits, pool.left() / (len(waiting) - done))


def _keep_best(query: Query, witnesses: Floats, jobs: Records, found: Floats) -> None:
    """Move each job's witness to the best point of its list that is in the ball."""
    counts = np.diff(jobs["end"], prepend=0)
    listed = query.at(owners := jobs["row"].repeat(counts))
    assert listed.objective is not None
    inside = listed.region.contain(found)
    order = np.lexsort((listed.objective.values(listed, found), ~inside, owners))
    best = order[jobs["end"] - counts]
    witnesses[owners[best[inside[best]]]] = found[best[inside[best]]]


def _improve(
    driver: Driver, query: Query, table: GoalTable, job: Records, z: Floats, best: Floats,
    deadline: Deadline,
) -> None:  # fmt: skip
    """Raise the goal of a query's one row past each better point, which replaces `best`.

    The driver writes its candidates to z.
    """
    rising, (fixed_point,) = bool(job["case"]), driver.prepared.fixed_points

    def need_beyond(output: Floats) -> int:
        return np.asarray(fixed_point.output_margin(output, rising).need).item()

    (record,) = query.decide(best[None])
    # With so wide a band no total is sure, and tidying gives up none of it.
    job["row"], job["need"], job["band"] = 0, need_beyond(record), 2**61
    candidates = Candidates(driver, table, job, deadline)
    for _ in candidates:
        if query.region.contain(z)[0]:
            candidates.reject()
            (output,) = query.decide(z)
            if output > record if rising else output < record:
                best[:], record = z[0], output
                candidates.job["need"] = need_beyond(record)
