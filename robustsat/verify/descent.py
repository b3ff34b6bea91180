"""Minimise over a ball with an engine that only says yes or no."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

from robustsat.arrays import Floats
from robustsat.question import Answers, Status


class Bracket(NamedTuple):
    """No point has a value below `lower`, and `witness`, if there is one, has the value `upper`."""

    lower: float
    upper: float
    witness: Floats | None


def descend(
    probe: Callable[[float, float | None], Answers],
    value_of: Callable[[Floats], float],
    start: Bracket,
    timeout: float | None,
    whole: bool = False,
) -> Bracket:
    """Close a bracket. `probe(limit, seconds)` seeks a point whose value is at most `limit`.

    Probes alternate. One just under the best value ends the descent if that is the minimum; one
    halfway down bounds the number of steps. With `whole`, all values are whole numbers.
    """
    lower, upper, witness = float(start.lower), float(start.upper), start.witness
    deadline = None if timeout is None else time.monotonic() + timeout
    halving = False
    while lower < upper:
        limit = upper if witness is None else math.nextafter(upper, -math.inf)
        if halving:
            floor = lower if lower > -math.inf else upper - 4 * (start.upper - upper)
            limit = max(min(floor / 2 + upper / 2, limit), lower)
        if whole and limit < math.inf:
            limit = float(math.floor(limit))
        answers = probe(limit, None if deadline is None else max(deadline - time.monotonic(), 0))
        if answers.status[0] == Status.VULNERABLE:
            witness = answers.witnesses[0]
            upper = value_of(witness)
        elif answers.status[0] == Status.ROBUST:
            lower = limit + 1 if whole else math.nextafter(limit, math.inf)
        if answers.status[0] == Status.UNKNOWN or (deadline and time.monotonic() > deadline):
            break
        halving = not halving and upper < math.inf
    return Bracket(lower, upper, witness)
