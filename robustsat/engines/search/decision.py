"""Is there a witness? Screen all rows in bulk, and then give the hard ones their time."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from robustsat.arrays import Floats, Ints
from robustsat.engines import SHORTENED
from robustsat.engines.interface import (
    ROBUST,
    UNKNOWN,
    VULNERABLE,
    Deadline,
    Limits,
    OutOfTime,
    Results,
)
from robustsat.engines.search import kernel
from robustsat.engines.search.driver import Candidates, Driver
from robustsat.engines.search.forest import Records
from robustsat.engines.search.prepared import Prepared
from robustsat.engines.search.proof_log import BranchTree, SearchEvidence, close_at_once
from robustsat.engines.search.workspace import CLOSED, FOUND
from robustsat.query import Query
from robustsat.query.violations import Cases, Group, Passes, Wins

SCREEN_SECONDS = 0.01
GRACE_SECONDS = 0.2  # so that easy rows are settled even with no time at all
MOST_JOBS = 2**15  # that are listed at one time


class _OpenJob(NamedTuple):
    cases: Cases
    job: Records


class Decision:
    """One query. A row stays unknown until it has a witness, or each of its cases is refuted."""

    def __init__(
        self, prepared: Prepared, variables: Records, query: Query, limits: Limits
    ) -> None:
        self._query, self._limits, self._prepared = query, limits, prepared
        self._results = Results.unknown(query, at_centres=False)
        self._driver = Driver(
            prepared, variables, query.region, self._results.witnesses, limits, query.ruled_out
        )
        self._cases = np.full(len(query.region.radii), -1)  # how many; -1 until they are listed
        self._unrefuted = self._cases.copy()
        self._open: dict[int, list[_OpenJob]] = defaultdict(list)
        self._trees: dict[int, dict[int, BranchTree]] = defaultdict(dict)

    def run(self) -> Results:
        limits, results, unrefuted = self._limits, self._results, self._unrefuted
        whole = Deadline(limits, len(unrefuted) * limits.seconds + GRACE_SECONDS)
        with suppress(OutOfTime):
            for group in self._query.violation.groups():
                self._cases[group.rows] = unrefuted[group.rows] = len(group.cases.listed)
                self._screen(group, whole)
        for row, jobs in self._open.items():
            with suppress(OutOfTime):
                deadline = Deadline(limits, min(limits.seconds, whole.check()))
                for each in jobs:
                    if results.status[row] == UNKNOWN:
                        self._search(each, deadline)
        results.status[is_refuted := unrefuted == 0] = ROBUST
        if limits.proof:
            results.evidence.update(self._evidence(is_refuted.nonzero()[0]))
        return results

    def _evidence(self, rows: Ints) -> dict[int, SearchEvidence]:
        """Rows whose cases all closed at once share one object."""
        counts, trees = self._cases[rows].tolist(), self._trees
        shared = {count: SearchEvidence(count, {}) for count in set(counts)}
        return {
            row: SearchEvidence(count, trees[row]) if row in trees else shared[count]
            for row, count in zip(rows.tolist(), counts, strict=True)
        }

    def _screen(self, group: Group, deadline: Deadline) -> None:
        """Settle the easy jobs, and keep the others for later."""
        rows, count = group.rows, len(group.cases.listed)
        # A descent has cut its rows' time into small parts already.
        seconds = min(
            SCREEN_SECONDS, self._limits.seconds / max(4 if self._limits.nearest else 20, 2 * count)
        )
        mode = kernel.DECIDE_AND_APPROACH if self._limits.nearest else kernel.DECIDE
        table = self._prepared.table(group.cases)
        at_once = max(MOST_JOBS // max(count, 1), 1)
        for first in range(0, len(rows) if count else 0, at_once):
            jobs = table.jobs_for(part := rows[first : first + at_once])
            if group.limits is not None:
                jobs["need"] = self._prepared.fixed_points[0].needs_outside(group.limits[part])
            for done in self._driver.in_bulk(mode, table, jobs.ravel(), seconds, deadline):
                if self._limits.proof:
                    self._keep_logs(done)
                self._review(done, group.cases)

    def _keep_logs(self, jobs: Records) -> None:
        log, ends = self._driver.log, jobs["end"]
        starts = np.append(0, ends[:-1])
        kept = (jobs["outcome"] == CLOSED) & ~close_at_once(log, starts, ends)
        columns = (column[kept].tolist() for column in (jobs["row"], jobs["case"], starts, ends))
        for row, case, start, end in zip(*columns, strict=True):
            self._trees[row][case] = BranchTree([log[start:end].copy()])

    def _review(self, jobs: Records, cases: Cases) -> None:
        """Count the closed jobs, replay the candidates, and keep the open rows' other jobs."""
        rows, outcomes = jobs["row"], jobs["outcome"]
        np.subtract.at(self._unrefuted, closed := rows[outcomes == CLOSED], 1)
        if len(closed) == len(rows):
            return
        if len(found := (outcomes >= FOUND).nonzero()[0]):
            tried = rows[found]
            found = found[self._query.at(tried).is_witness(self._results.witnesses.take(tried, 0))]
            self._accept(rows[found], jobs["finish"][found], len(cases.listed))
        if len(closed) + len(found) < len(rows):
            for job in jobs[(outcomes != CLOSED) & (self._results.status[rows] == UNKNOWN)]:
                self._open[int(job["row"])].append(_OpenJob(cases, job))

    def _accept(self, rows: Ints, finish: Ints, cases: int) -> None:
        self._results.status[rows] = VULNERABLE
        # The kernel keeps the moves that one case needs, and another may need fewer.
        self._results.finish[rows] = finish if cases == 1 else np.minimum(finish, SHORTENED)

    def _search(self, opened: _OpenJob, deadline: Deadline) -> None:
        """Refute one case, or find a witness."""
        cases, job = opened
        row, case, trees = int(job["row"]), int(job["case"]), self._prepared.trees
        query, z = self._query.at([row]), self._results.witnesses[row : row + 1]
        candidates = Candidates(self._driver, self._prepared.table(cases), job, deadline)
        for _ in candidates:
            if not query.region.contain(z)[0]:
                continue
            if query.is_violated(z)[0]:
                if self._is_final(candidates, cases):
                    return None
                query = self._query.at([row])
            elif job["first_root"] and not self._trails(z, cases.listed[case][0]):
                # So close a race hangs on how the other classes round the probabilities.
                job["first_root"], job["end_root"] = 0, trees
                return self._search(opened, deadline)
            else:
                candidates.reject()
        self._unrefuted[row] -= 1
        self._trees[row][case] = BranchTree(candidates.log, all_trees=not job["first_root"])
        return None

    def _is_final(self, candidates: Candidates, cases: Cases) -> bool:
        """Take the candidate, which is a witness, and say whether it ends the row's search."""
        self._accept(candidates.job["row"], candidates.job["finish"], len(cases.listed))
        return True

    def _trails(self, z: Floats, event: Wins | Passes) -> bool:
        assert isinstance(event, Wins)
        fixed_point = self._prepared.fixed_points[event.model]
        sums = fixed_point.model.sums(self._query.region.space.decode(z))[0]
        return fixed_point.trails(sums, event.rival, event.label)
