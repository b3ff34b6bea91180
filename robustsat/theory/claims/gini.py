"""The adversarial Gini impurity of Vos and Verwer's GROOT. Size n bounds each of the six counts."""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import product
from typing import Any

from robustsat.theory.checker import claim
from robustsat.theory.claims.statement import Proposition, Standing
from robustsat.theory.impurity import SplitCounts, adversarial_gini
from robustsat.theory.steps import Compare, Given

_SPLITS = "splits whose largest count is n"


def _splits(n: int) -> dict[str, Any]:
    """The splits whose largest count is n."""
    return {"split": [SplitCounts(*c) for c in product(range(n + 1), repeat=6) if max(c) == n]}


@claim(_splits, n=4, largest=6, scope=_SPLITS)
def the_line_attains_the_parent(split: SplitCounts) -> Iterator[Any]:
    yield Given(all(split.totals()) and split.line_meets_box())
    zeros, ones = split.totals()
    # The line rises, so it enters the box at the left or below, and leaves at the right or above.
    crossings = [Fraction((split.l0 + m0) * ones - split.l1 * zeros, zeros) for m0 in (0, split.i0)]
    for m1 in (max(crossings[0], Fraction(0)), min(crossings[1], Fraction(split.i1))):
        yield Compare(split.impurity(split.line(m1), m1), "==", split.parent())
    yield Compare(split.integer_maximum(), "<=", split.parent())


@claim(
    _splits,
    n=4,
    largest=6,
    scope="splits whose largest count is n, against whole and half-integer moves",
)
def a_corner_is_the_maximum(split: SplitCounts) -> Iterator[Any]:
    """Doubling the counts puts the half-integer points among the rivals."""
    yield Given(all(split.totals()) and not split.line_meets_box())
    doubled = SplitCounts(*(2 * count for count in split))
    yield Compare(doubled.integer_maximum(), "==", adversarial_gini(*split))


@claim(_splits, n=4, largest=6, scope=_SPLITS)
def the_line_is_the_whole_solution(split: SplitCounts) -> Iterator[Any]:
    yield Given(all(split.totals()) and split.i0 + split.i1)
    yield split.line_meets_box() or Compare(split.integer_maximum(), "==", split.parent())


def _best_rounding(split: SplitCounts, m1: int) -> Fraction:
    line = split.line(m1)
    nearest = {min(max(m0, 0), split.i0) for m0 in (math.floor(line), math.ceil(line))}
    return max(split.impurity(m0, m1) for m0 in nearest)


@claim(_splits, n=4, largest=6, scope=_SPLITS)
def rounding_along_the_line(split: SplitCounts) -> Iterator[Any]:
    yield Given(all(split.totals()))
    best = max(_best_rounding(split, m1) for m1 in range(split.i1 + 1))
    yield Compare(best, "==", split.integer_maximum())


@claim(_splits, n=4, largest=6, scope=_SPLITS)
def rounding_one_maximiser(split: SplitCounts) -> Iterator[Any]:
    yield Given(all(split.totals()))
    for m1 in range(split.i1 + 1):
        if 0 <= split.line(m1) <= split.i0:
            yield Compare(_best_rounding(split, m1), "==", split.integer_maximum())


STATEMENTS = (
    Proposition(
        "gini-line",
        Standing.HOLDS,
        "Where the line m0' meets the box, it attains the parent's impurity, the maximum.",
        (the_line_attains_the_parent,),
    ),
    Proposition(
        "gini-miss",
        Standing.FALSE,
        "Where the line misses the box, the maximum is at (i0, 0) or at (0, i1).",
        (a_corner_is_the_maximum,),
        (the_line_is_the_whole_solution,),
        "the line is the whole solution, so the maximum is always the parent's impurity.",
    ),
    Proposition(
        "gini-rounding",
        Standing.FALSE,
        "Rounding m0' both ways at every whole m1 finds the integer maximum.",
        (rounding_along_the_line,),
        (rounding_one_maximiser,),
        "rounding any one real maximiser finds the integer maximum (the slides do not claim this).",
    ),
)
