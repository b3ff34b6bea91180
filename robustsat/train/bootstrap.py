"""Sampling rows for the trees of a forest."""

import numpy as np

from robustsat.arrays import Floats, Ints
from robustsat.errors import InputError
from robustsat.train.problem import Problem, count_of


class Urn:
    """Bootstrap samples in which a row of weight 3 is as good as three copies of it.

    Rows are laid end to end in an order that depends on their contents alone, each as long as its
    sample weight, so copies adjoin and the same darts hit them.
    """

    def __init__(self, problem: Problem, weights: Floats, max_samples: float) -> None:
        X = np.ascontiguousarray(problem.X)
        order = X.view(f"V{X[0].nbytes}").ravel().argsort(kind="stable")
        order = order[problem.labels[order].argsort(kind="stable")]
        self._rows, self._order = len(X), order[weights[order] > 0]
        self._ends = problem.sample_weight[self._order].cumsum()
        self._is_even = bool((problem.sample_weight[self._order] == 1).all())
        self._darts = count_of(max_samples, problem.size)
        if self._darts > problem.size:
            raise InputError(f"got max_samples={max_samples}; expected at most {problem.size} rows")

    def draw(self, seed: int) -> Ints:
        """How often each row is drawn."""
        darts = np.random.default_rng(seed).uniform(0, self._ends[-1], self._darts)
        if self._is_even:
            hits = np.minimum(darts.astype(np.intp), len(self._order) - 1)
        else:
            hits = self._ends[:-1].searchsorted(np.sort(darts), side="right")
        return np.bincount(self._order[hits], minlength=self._rows)
