"""A probe of a descent. A witness that took a search does not end it, but shrinks its ball."""

from __future__ import annotations

import numpy as np

from robustsat.arrays import Floats
from robustsat.engines.interface import ROBUST, VULNERABLE, Limits, Results
from robustsat.engines.search.decision import Decision
from robustsat.engines.search.driver import Candidates
from robustsat.engines.search.forest import Records
from robustsat.engines.search.prepared import Prepared
from robustsat.query import Distance, Query
from robustsat.query.violations import Cases

STALE = 0.9  # once the ball has shrunk by this, a smaller graph is worth a new start


class Narrowing(Decision):
    """It shrinks the query's balls in place. `bounds` says which witnesses are the nearest."""

    def __init__(
        self, prepared: Prepared, variables: Records, query: Query, limits: Limits
    ) -> None:
        super().__init__(prepared, variables, query, limits)
        self._nearest: dict[int, tuple[Floats, float]] = {}  # a witness, and its distance
        self._built: dict[int, float] = {}  # the size of the ball that a row's search began in

    def run(self) -> Results:
        results = super().run()
        if not self._nearest:
            return results
        bounds = np.full((len(results.status), 2), [0, np.inf])
        for row, (witness, distance) in self._nearest.items():
            bounds[row] = distance if results.status[row] == ROBUST else 0, distance
            results.status[row], results.witnesses[row] = VULNERABLE, witness
        return results._replace(bounds=bounds)

    def _is_final(self, candidates: Candidates, cases: Cases) -> bool:
        row = int(candidates.job["row"])
        query, witness = self._query.at([row]), self._results.witnesses[row].copy()
        distances = Distance().values(query, witness[None])
        if not 0 < (distance := distances.item()) < np.inf:
            self._nearest.pop(row, None)
            return super()._is_final(candidates, cases)
        self._nearest[row] = witness, distance
        inside = Distance().within(query, Distance().before(query, distances)).region
        for ours, theirs in zip(self._query.region[2:], inside[2:], strict=True):
            ours[row] = theirs[0]
        starts_again = distance < STALE * self._built.setdefault(row, _size(query))
        if starts_again:
            self._built[row] = distance
        candidates.narrow(starts_again)
        return False


def _size(query: Query) -> float:
    """The radius of the one ball, or the multiple of the threat's box that reaches its corners."""
    region = query.region
    if region.space.costs:
        return region.radii.item()
    return max(region.distances(region.low).item(), region.distances(region.top).item())
