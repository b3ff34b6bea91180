"""The search engine's interface."""

from __future__ import annotations

import numpy as np

from robustsat.engines.descent import minimise
from robustsat.engines.interface import Limits, Results
from robustsat.engines.search import kernel
from robustsat.engines.search.decision import Decision
from robustsat.engines.search.driver import Driver
from robustsat.engines.search.extremes import find_extremes
from robustsat.engines.search.nearest import Narrowing
from robustsat.engines.search.packing import pack_variables
from robustsat.engines.search.prepared import Prepared
from robustsat.models.ensemble import Ensemble
from robustsat.query import Extreme, Query
from robustsat.query.violations import NEVER
from robustsat.spec.balls import Balls
from robustsat.spec.space import Space

BRIEF_SECONDS = 0.02  # a probe that needs longer costs nearly as much as the last refutation


class SearchEngine:
    """An `Engine` for tree models."""

    def __init__(self, models: tuple[Ensemble, ...], space: Space) -> None:
        self._prepared, self._variables = Prepared.of(models, space), pack_variables(space)
        for model in models:
            model.evaluator.use_kernel()
        # A call on no row, so that compiling the kernel takes no row's time.
        nothing = Balls.around(space, np.empty((0, len(space.columns))))
        driver = Driver(self._prepared, self._variables, nothing, nothing.centres, Limits())
        table = self._prepared.table(NEVER)
        driver.call(kernel.DECIDE, table, table.jobs, 0, 0)

    def solve(self, query: Query, limits: Limits) -> Results:
        if query.objective is None:
            search = Narrowing if limits.nearest else Decision
            return search(self._prepared, self._variables, query, limits).run()
        if isinstance(query.objective, Extreme):
            return find_extremes(self._prepared, self._variables, query, limits)
        return minimise(self, query, limits, brief=BRIEF_SECONDS)
