"""The extreme outputs in a ball. The kernel narrows the field, and exact outputs decide."""

from __future__ import annotations

from contextlib import suppress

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
    for row in np.flatnonzero(jobs["outcome"] != CLOSED).tolist():
        with suppress(OutOfTime):
            part, best = query.at([row]), results.witnesses[row]
            _improve(prepared, variables, part, table, jobs[row].copy(), best, limits)
            jobs["outcome"][row] = CLOSED
    values = query.objective.values(query, results.witnesses)
    results.status[:], results.finish[:] = VULNERABLE, MINIMAL
    lower = np.where(jobs["outcome"] == CLOSED, values, -np.inf)
    return results._replace(bounds=np.column_stack([lower, values]))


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
    prepared: Prepared, variables: Records, query: Query, table: GoalTable, job: Records,
    best: Floats, limits: Limits,
) -> None:  # fmt: skip
    """Raise the goal of a query's one row past each better point, which replaces `best`."""
    rising, z = bool(job["case"]), np.empty((1, len(best)))

    def need_beyond(output: Floats) -> int:
        return np.asarray(prepared.fixed_points[0].output_margin(output, rising).need).item()

    (record,) = query.decide(best[None])
    # With so wide a band no total is sure, and tidying gives up none of it.
    job["row"], job["need"], job["band"] = 0, need_beyond(record), 2**61
    driver = Driver(prepared, variables, query.region, z, limits)
    candidates = Candidates(driver, table, job, Deadline(limits, limits.seconds))
    for _ in candidates:
        if query.region.contain(z)[0]:
            candidates.reject()
            (output,) = query.decide(z)
            if output > record if rising else output < record:
                best[:], record = z[0], output
                candidates.job["need"] = need_beyond(record)
