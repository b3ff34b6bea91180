"""Interval arithmetic in one compiled call, which settles easy points before a search is set up.

Rounded addition is monotone. So adding each tree's least (or greatest) reachable leaf, in the
model's own order and precision, bounds the model's own sums on a box, with no rounding band.
"""

from __future__ import annotations

import numpy as np

from robustsat.arrays import Floats, Ints
from robustsat.jit import kernel, subkernel
from robustsat.models.ensemble import Ensemble
from robustsat.models.rules import Threshold, Vote
from robustsat.space import Space

UNSETTLED = -1
_STEPS_PER_TREE = 48  # on average; a box that meets more of the trees is left to the search
_PENDING = 64


class Glance:
    """For a model of two classes or more, and a space without whole numbers or categories."""

    def __init__(self, model: Ensemble, space: Space) -> None:
        assert isinstance(model.rule, Threshold | Vote) and not space.integer.any()
        program = model.program
        if isinstance(model.rule, Threshold):
            margin = model.rule.cut
        else:
            largest = float(np.abs(program.leaves).max())
            reach = 2 * (float(np.abs(model.base).max()) + len(model.output) * largest)
            margin = model.rule.blur(-reach, reach)
        limits = np.array([space.down, space.up, space.lower, space.upper])
        trees = program.steps, program.starts, program.leaves, program.output, program.base
        self._arguments = *trees, float(margin), limits

    def constant_class(self, x: Floats) -> int:
        """The class of every point of x's box; UNSETTLED if in doubt, or if x is no valid row."""
        return _constant_class(*self._arguments, x)


@kernel
def _constant_class(
    steps: np.ndarray, starts: Ints, leaves: Floats, output: Ints, base: Floats,
    margin: float, limits: Floats, x: Floats,
) -> int:  # fmt: skip
    down, up, lower, upper = limits[0], limits[1], limits[2], limits[3]
    for column in range(len(x)):
        if not lower[column] <= x[column] <= upper[column]:
            return UNSETTLED
    first_leaf, width = len(steps) - len(leaves), leaves.shape[1]
    least, most = base.copy(), base.copy()
    worst, best = np.empty(width, leaves.dtype), np.empty(width, leaves.dtype)
    pending, allowance = np.empty(_PENDING, np.uint32), _STEPS_PER_TREE * len(starts)
    for tree in range(len(starts)):
        worst[:], best[:] = np.inf, -np.inf
        pending[0], waiting = starts[tree], 1
        while waiting:
            waiting -= 1
            at = pending[waiting]
            while at < first_leaf:
                step, allowance = steps[at], allowance - 1
                column = step["feature"]
                goes_low = max(x[column] - down[column], lower[column]) <= step["cut"]
                goes_high = min(x[column] + up[column], upper[column]) > step["cut"]
                at = step["next"][np.uint32(not goes_low)]
                pending[waiting] = step["next"][1]
                waiting += goes_low & goes_high
                if waiting == _PENDING or allowance < 0:
                    return UNSETTLED
            for k in range(width):
                worst[k] = min(worst[k], leaves[at - first_leaf, k])
                best[k] = max(best[k], leaves[at - first_leaf, k])
        for k in range(width):
            least[output[tree] + k] += worst[k]
            most[output[tree] + k] += best[k]
    return _certain_class(least, most, margin)


@subkernel
def _certain_class(least: Floats, most: Floats, margin: float) -> int:
    """`margin` is the cut on a lone sum, and otherwise the lead that no rounding can undo."""
    if len(least) == 1:
        return 1 if least[0] > margin else 0 if most[0] <= margin else UNSETTLED
    leader = 0
    for k in range(len(least)):
        leader = k if least[k] > least[leader] else leader
    for k in range(len(most)):
        if k != leader and not np.float64(least[leader]) - np.float64(most[k]) > margin:
            return UNSETTLED
    return leader
