"""Minimise an objective with an engine that only says yes or no."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count

import numpy as np

from robustsat.arrays import Bools, Floats, Ints
from robustsat.engines.interface import (
    ROBUST,
    UNKNOWN,
    VULNERABLE,
    Deadline,
    Engine,
    Limits,
    OutOfTime,
    Results,
)
from robustsat.query import Distance, Query
from robustsat.query.objectives import MOST_DOUBLINGS
from robustsat.spec.balls import Balls

PROBES_IN_BULK = 20  # each gets this part of a row's time, before the row goes on alone
FOR_LOWER_BOUND = 0.15  # the last part of a row's time, if its radius is still open


def minimise(
    engine: Engine, query: Query, limits: Limits, guess: Callable[[Balls], Floats] | None = None,
    brief: float = np.inf,
) -> Results:  # fmt: skip
    """Narrow the brackets of all rows together, and then give each hard one its own time.

    `guess` offers a point in each row's widest ball. Those that are witnesses are the start.
    Only a probe that can close its bracket ever gets more than `brief` seconds.
    """
    assert query.objective is not None
    bounds = np.column_stack(query.objective.start(query))
    results = Results.unknown(query)._replace(bounds=bounds)
    if guess is not None:
        widest = query.objective.within(query, bounds[:, 1].copy())
        hits = np.flatnonzero(widest.is_witness(points := guess(widest.region)))
        bounds[hits, 1] = query.objective.at(hits).values(query.at(hits), points[hits])
        results.witnesses[hits] = points[hits]
    results.status[bounds[:, 1] < np.inf] = VULNERABLE
    brief = min(brief, limits.seconds / PROBES_IN_BULK)
    descent = _Descent(engine, query, results, limits._replace(nearest=True), brief)
    descent.run(np.arange(len(bounds)), len(bounds) * limits.seconds / 2, brief)
    for row in np.flatnonzero(bounds[:, 0] < bounds[:, 1]).tolist():
        seconds = max(limits.seconds - descent.spent[row], limits.seconds / 2)
        # Time may run out, so a row without a witness first looks for any at all.
        first_step = 0 if results.status[row] == VULNERABLE else MOST_DOUBLINGS
        kept = FOR_LOWER_BOUND if isinstance(query.objective, Distance) and seconds < np.inf else 0
        descent.run(np.array([row]), (1 - kept) * seconds, seconds, first_step)
        if kept:
            descent.raise_lower(np.array([row]), kept * seconds)
    return results


class _Descent:
    """Invariant: no witness has a value below `lower`, and the row's own has the value `upper`.

    Probes keep above a row's *floor*, which is `lower` or else past one that ran out of time.
    """

    def __init__(
        self, engine: Engine, query: Query, results: Results, limits: Limits, brief: float
    ) -> None:
        assert results.bounds is not None
        self._engine, self._query, self._results = engine, query, results
        self._limits, self._brief = limits, brief
        self._lower, self._upper = results.bounds.T
        self._floor = self._lower.copy()
        self.spent = np.zeros(len(self._floor))  # each row's share of the seconds so far

    def run(self, rows: Ints, seconds: float, closing: float, first_step: int = 0) -> None:
        """A probe that can close its bracket gets `closing` seconds. If it fails, its row stops."""
        deadline = Deadline(self._limits, seconds)
        with suppress(OutOfTime):
            for step in count(first_step):
                if not len(rows := rows[self._lower[rows] < self._upper[rows]]):
                    return
                left, started = deadline.check() if step > first_step else seconds, time.monotonic()
                part = self._query.at(rows)
                assert part.objective is not None
                probes = part.objective.probes(part, self._floor[rows], self._upper[rows], step)
                goes_on = self._probe(
                    rows, part, probes, min(self._brief, left), min(closing, left)
                )
                self.spent[rows] += (time.monotonic() - started) / len(rows)
                rows = rows[goes_on]

    def raise_lower(self, row: Ints, seconds: float) -> None:
        """A refutation that runs out of time proves nothing, so settle for smaller balls."""
        deadline, part = Deadline(self._limits, seconds), self._query.at(row)
        with suppress(OutOfTime):
            while (lower := self._lower[row]) < (upper := self._upper[row]):
                left = deadline.check()
                self._probe(row, part, Distance().somewhat_above(part, lower, upper), left, left)
                if lower == self._lower[row] and upper == self._upper[row]:
                    return

    def _probe(
        self, rows: Ints, part: Query, probes: Floats, brief: float, closing: float
    ) -> Bools:
        results, upper = self._results, self._upper[rows]
        assert part.objective is not None
        has_witness = results.status[rows] == VULNERABLE
        # A witness may be further off than any float, and must not be asked for again.
        probes[has_witness & (probes == np.inf)] = np.finfo(float).max
        beyond, is_beaten = part.objective.after(part, probes), has_witness & (probes < upper)
        beaten = np.where(is_beaten[:, None], results.witnesses[rows], -np.inf)
        asked = part.objective.within(part, probes)._replace(ruled_out=beaten)
        closes = beyond >= upper
        seconds = closing if closes.all() else brief
        found = self._engine.solve(asked, self._limits._replace(seconds=seconds))
        empty, open_ = found.status == ROBUST, found.status == UNKNOWN
        self._lower[rows[empty]] = beyond[empty]
        raised = empty | (open_ & ~closes)
        self._floor[rows[raised]] = beyond[raised]
        if len(hits := (found.status == VULNERABLE).nonzero()[0]):
            self._take(rows[hits], part.at(hits), found.witnesses[hits])
        if found.bounds is not None:  # the engine went on from a witness by itself
            self._lower[rows] = np.maximum(self._lower[rows], found.bounds[:, 0])
        return ~(open_ & closes)

    def _take(self, rows: Ints, part: Query, witnesses: Floats) -> None:
        assert part.objective is not None
        self._upper[rows] = values = part.objective.values(part, witnesses)
        self._results.status[rows], self._results.witnesses[rows] = VULNERABLE, witnesses
        passed = rows[values <= self._floor[rows]]
        self._floor[passed] = self._lower[passed]
