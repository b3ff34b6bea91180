"""Learning curves: a learner's exact risks as its sample grows."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from robustsat.arrays import Floats, Ints
from robustsat.concepts.base import checked_list
from robustsat.errors import InputError
from robustsat.models import load
from robustsat.theory.arguments import Seed, generator, whole
from robustsat.theory.distributions import Distribution, or_uniform
from robustsat.theory.risk import checked_kind, robust_risk


def learning_curves(
    learner: Callable[[Ints, Ints], Any],
    target: Any,
    sizes: Iterable[int],
    radii: Iterable[int],
    distribution: Distribution | None = None,
    *,
    kind: str = "exact",
    trials: int = 10,
    seed: Seed = None,
) -> dict[int, Floats]:
    """For each radius, the risks as floats, with a row per trial and a column per sample size.

    A trial draws one sample, and learns once from each prefix, so all radii judge the same
    hypotheses. The learner takes (X, y) and returns anything that `robust_risk` takes.
    """
    if not callable(learner):
        raise InputError(f"got the learner {learner!r:.60}; expected a function of (X, y)")
    sizes = [whole("a size", size) for size in checked_list(sizes, "a list of sample sizes")]
    radii = [whole("a radius", rho) for rho in checked_list(radii, "a list of radii")]
    kind, trials, rng = checked_kind(kind), whole("trials", trials, 1), generator(seed)
    target = load(target)
    source = or_uniform(distribution, len(target.columns))
    curves: dict[int, Floats] = {rho: np.empty((trials, len(sizes))) for rho in radii}
    for trial in range(trials):
        X = source.sample(max([1, *sizes]), rng)
        y = target.predict(X)
        for column, size in enumerate(sizes):
            h = load(learner(X[:size], y[:size]))
            for rho, risks in curves.items():
                risks[trial, column] = robust_risk(h, target, rho, source, kind)
    return curves
