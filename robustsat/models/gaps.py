"""Is one regressor's output above another's by more than a limit? That as a classifier.

Both regressors stand on the same trees. Differences of their leaves only *estimate* the gap, since
each sum is rounded on its own, so the estimate's cut is lowered by a bound on all that rounding.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from robustsat.arrays import Floats, Ints
from robustsat.models.ensemble import Ensemble
from robustsat.models.goals import UNREACHABLE, FixedPoint, Margin
from robustsat.models.rules import Line, Link, Mean, Threshold

_OWN_ROUNDING = 2.0**-40  # for each tree, of the estimate's size: far more than float64 errs by
_RAW = Line(1.0, 0.0)


class GapEstimate(NamedTuple):
    gap: Ensemble  # a regressor of float64 differences
    error: float  # it is never further than this from the real gap

    @classmethod
    def of(cls, sides: tuple[Ensemble, Ensemble], error: float, in_sums: bool) -> GapEstimate:
        """Of the second output less the first; or of their sums. `error` is that of the two."""
        terms = []
        for side in sides:
            slope, bias, _ = _RAW if in_sums else line_of(side)
            terms.append((slope * side.values.astype(float), slope * side.base.astype(float), bias))
        (values, base, bias), (values_after, base_after, bias_after) = terms
        sizes = np.maximum.reduceat((abs(values) + abs(values_after))[:, 0], sides[0].trees.roots)
        size = sizes.sum() + abs(base.item()) + abs(base_after.item()) + abs(bias) + abs(bias_after)
        base = (base_after - base) + (bias_after - bias)
        # A leaf that rises stays positive, though the slope may round both its values alike.
        least = np.where(sides[1].values > sides[0].values, math.ulp(0), -np.inf)
        rises = np.maximum(values_after - values, least)
        gap = replace(sides[0], values=rises, base=base, rule=Mean(), classes=None)
        return cls(gap, error + (len(sizes) + 8) * (_OWN_ROUNDING * float(size) + 2.0**-1060))

    def above(self, limit: float, needs_rise: bool) -> Ensemble:
        """A classifier that gives its second class wherever the real gap is above the limit.

        With `needs_rise`, that takes a positive leaf. Those alone then carry the error, so that a
        pair in which no tree rises is ruled out exactly.
        """
        gap, cut = self.gap, float(np.nextafter(limit - self.error, -np.inf))
        if needs_rise and cut < self.error:
            gap = replace(gap, values=gap.values + 4 * self.error * (gap.values > 0))
            cut = limit + self.error
        return replace(gap, rule=Threshold(cut), classes=np.arange(2))


def line_of(score: Ensemble) -> Line:
    line = score.rule.line() if isinstance(score.rule, Link) else None
    assert line is not None
    return line


def rounding_of(score: Ensemble, in_sums: bool) -> float:
    """How far a regressor's output, or its sum, can be from what exact arithmetic would give."""
    fixed_point = FixedPoint(score)
    if in_sums:
        return fixed_point.rounding
    slope, bias, precision = line_of(score)
    kind = np.finfo(min(score.base.dtype, np.dtype(precision)))
    link = 4 * float(kind.eps) * (slope * fixed_point.largest + abs(bias)) + float(kind.tiny)
    return slope * fixed_point.rounding * (1 + 2.0**-40) + link


@dataclass(frozen=True)
class GapAbove(Threshold):
    """Two sums: float64 computes the second's output less the first's as above `cut`."""

    links: tuple[Link, ...]
    precisions: tuple[str, ...]

    def apply(self, sums: Floats) -> Ints:
        sides = zip(self.links, sums.T, self.precisions, strict=True)
        first, second = (link.apply(own.astype(kind)[:, None]) for link, own, kind in sides)
        return (second - first > self.cut).astype(np.intp)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Exceeds(Ensemble):
    """The exact classifier. Each side adds up its leaves in its own precision."""

    sides: tuple[Ensemble, Ensemble]
    estimate: Ensemble  # gives the second class wherever this does

    @classmethod
    def of(cls, sides: tuple[Ensemble, Ensemble], limit: float, estimate: Ensemble) -> Exceeds:
        links = tuple(side.rule for side in sides if isinstance(side.rule, Link))
        rule = GapAbove(limit, links, tuple(side.base.dtype.name for side in sides))
        values = np.hstack([side.values for side in sides], dtype=float)
        base = np.hstack([side.base for side in sides], dtype=float)
        return cls(
            estimate.trees, values, estimate.output, base, rule, estimate.columns, estimate.classes,
            estimate.source, sides=sides, estimate=estimate,
        )  # fmt: skip

    def sums(self, X: Floats) -> Floats:
        return np.hstack([side.sums(X) for side in self.sides], dtype=float)

    def sums_of_leaves(self, trees: Ints, leaves: Ints) -> Floats:
        return np.hstack([side.sums_of_leaves(trees, leaves) for side in self.sides], dtype=float)


class _Estimated(FixedPoint):
    """No total makes it sure that the real gap is above its limit."""

    def class_margin(self, rival: int, label: int) -> Margin:
        assert rival > label, "the estimate says nothing of the first class"
        return super().class_margin(rival, label)._replace(sure=2 * UNREACHABLE)


def fixed_point_of(model: Ensemble) -> FixedPoint:
    return _Estimated(model.estimate) if isinstance(model, Exceeds) else FixedPoint(model)
