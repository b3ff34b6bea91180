"""An answer for one row of a concept: one call of the solver, and one pass over each circuit.

Like `quick`, it raises `Unsettled` for all but the usual case.
"""

from __future__ import annotations

from functools import cache
from typing import Any

from robustsat.arrays import Floats
from robustsat.concepts import Concept
from robustsat.errors import Unsettled
from robustsat.verify.arguments import position_of
from robustsat.verify.engines import Engines

MOST_FLIPS = 12


def certify_bits(
    engines: Engines, x: Any, y: Any, timeout: float | None
) -> tuple[Floats, int | None, Floats | None]:
    """The row, the label that it is held to if any, and a counterexample unless it is robust."""
    model, target = engines.question.model, engines.question.target
    if not isinstance(model, Concept) or not (target is None or isinstance(target, Concept)):
        raise Unsettled
    bits = model.columns.encode_point(x).values[0].copy()
    label = None
    if y is not None:
        if target is not None or (label := position_of(y, {0: 0, 1: 1})) is None:
            raise Unsettled
    elif target is None:
        label = model.decide_flips(bits, {}, 1)
    flips = engines.flips(bits, label or 0, persist=timeout is None)
    if flips is None:
        return bits, label, None
    return bits, label, _with_fewest(flips, bits, model, label if target is None else target)


def _with_fewest(flips: list[int], x: Floats, model: Concept, truth: Any) -> Floats:
    """Replay every subset of the flips at once, and make the smallest one that is wrong."""
    if len(flips) > MOST_FLIPS:
        raise Unsettled
    by_member, by_size, subsets = _subsets(len(flips))
    flipped = dict(zip(flips, by_member, strict=True))
    right = truth * subsets if isinstance(truth, int) else truth.decide_flips(x, flipped, subsets)
    wrong = model.decide_flips(x, flipped, subsets) ^ right
    for alike in by_size:
        if smallest := wrong & alike:
            z, first = x.copy(), smallest & -smallest
            for variable, having in flipped.items():
                if having & first:
                    z[variable] = 1 - z.item(variable)
            return z
    raise Unsettled


@cache
def _subsets(count: int) -> tuple[list[int], list[int], int]:
    """With a bit for each subset: those that have each member, those of each size, and all."""
    subsets = range(2**count)
    by_member = [sum(1 << s for s in subsets if s >> member & 1) for member in range(count)]
    by_size = [sum(1 << s for s in subsets if s.bit_count() == size) for size in range(count + 1)]
    return by_member, by_size, sum(by_size)
