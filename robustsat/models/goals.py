"""Linear conditions on leaves, in integers, that a wrong prediction has to meet.

This is where floating-point sums become exact geometry. For every goal, with `total` the sum of
`gain` over the leaves that a point reaches in the goal's trees:

    the event happens   =>   total >= need          (so below `need` is hopeless)
    total >= sure       =>   the reference is not predicted

Between the two lies the rounding band, where only the bit-exact evaluator can tell.

A *margin* states a goal in a few numbers, since there is one for each pair of classes.
"""

from __future__ import annotations

import math
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from robustsat.arrays import Bools, Floats, Ints
from robustsat.errors import UnsupportedModel
from robustsat.models.ensemble import Ensemble
from robustsat.models.inverse import last_low_sums
from robustsat.models.leaves import LeafKinds
from robustsat.models.rules import Link, Threshold, Vote
from robustsat.models.trees import LEAF

SUM_BITS = 44  # every sum is below 2**44 units, which leaves int64 room for multipliers
SUBSET_BITS = 48  # and the sum over any subset of the trees is below 2**48
UNREACHABLE = 2**50
_MOST_SLACK = 2**46  # over all trees, so that no total comes near UNREACHABLE
NO_SUM = -1  # in place of a sum that is always 0
_SAMPLES = 32
_FALL_AND_RISE = np.array([False, True])


class Goal(NamedTuple):
    trees: Ints  # the trees that matter; gain is 0 in the others
    gain: Ints  # int64, one per node; 0 at splits
    need: Ints  # int64: a scalar, or one per row for a regressor
    sure: Ints


class Margin(NamedTuple):
    """In the trees that feed two sums, a leaf gains its units for one less those for the other."""

    plus: int
    minus: int
    slack: int  # what a rounded leaf gains besides
    need: int | Ints
    sure: int | Ints


class _Form(NamedTuple):
    """All of a margin that does not depend on the total to be reached."""

    plus: int
    minus: int
    slack: int = 0
    below: int = 0  # how far the band reaches either way
    above: int = 0
    stride: int = 1  # every total is `attainable` plus a multiple of this
    attainable: int = 0

    def reaching(self, need: int | Ints) -> Margin:
        """Widen `gain >= need`, which would be the exact event if nothing were rounded."""
        plus, minus, slack, below, above, stride, attainable = self
        if stride > 1:
            need = need + (attainable - need) % stride
        return Margin(plus, minus, slack, need - below, need + above)


class _Summary(NamedTuple):
    """Of a *grove*, which is all of a forest's trees, or a booster's for one class."""

    size: int
    is_exact: bool  # no leaf is rounded
    may_be_exact: bool  # each tree has a leaf that is not

    def joined(self, other: _Summary) -> _Summary:
        return _Summary(self[0] + other[0], self[1] and other[1], self[2] and other[2])


class FixedPoint:
    """An ensemble's leaves as whole multiples of one unit, with bounds on all rounding."""

    def __init__(self, model: Ensemble) -> None:
        self.model, self.leaves, self.width = model, LeafKinds.of(model), model.values.shape[1]
        self._is_leaf = model.trees.feature == LEAF
        order = np.argsort(model.output, kind="stable")
        ends = model.output[order].searchsorted(range(self.width, len(model.base), self.width))
        self.groves = np.split(order, ends)  # the trees that feed the same sums
        lowest, highest = map(self._partial_sums, (self.leaves.lowest, self.leaves.highest))
        reach = [np.maximum(-low, high) for low, high in zip(lowest, highest, strict=True)]
        sizes = np.maximum(-self.leaves.lowest, self.leaves.highest).max(axis=1)
        largest = float(np.max([sizes.max(), *(each.max() for each in reach)]))
        if not largest < float(np.finfo(model.base.dtype).max) / 4:
            raise UnsupportedModel(f"the sums of this {model.source} can overflow")
        self._exponent = self._unit_exponent(largest, sizes)
        self.units, whole = self._to_units(self.leaves.values)  # of each kind of leaf
        base, base_whole = self._to_units(model.base)
        self._base: list[int] = base.tolist()
        self._error = [error for each in reach for error in self._rounding_errors(each)]
        self.largest = largest  # of any leaf or sum, in size
        self.rounding = math.ldexp(max(self._error), self._exponent)  # of a sum, at the most
        self._blur = 0.0
        if isinstance(model.rule, Vote):
            least, most = min(s[-1].min() for s in lowest), max(s[-1].max() for s in highest)
            self._blur = model.rule.blur(float(least), float(most))
        self._blur_units = self._ceil(self._blur)
        # Sums of multiples of the step are never rounded, and differ by more than the blur.
        digits = np.finfo(model.base.dtype).nmant + 1
        step = 1 << min(max(SUM_BITS - min(digits, 24) + 1, self._blur_units.bit_length()), 60)
        self.is_rounded = ~(whole & (self.units & (step - 1) == 0)).all(axis=1)  # by kind
        self._base_on_step = bool((base_whole & (base % step == 0)).all())
        self._summaries = self._summarise()
        self._crossings: dict[bool, _Form] = {}

    def class_margin(self, rival: int, label: int) -> Margin:
        """The event is that `rival` is predicted; it is measured against `label`."""
        rule = self.model.rule
        if isinstance(rule, Threshold):
            rising = rival > label
            near, far = self._totals_past(np.array(rule.span, np.float64), rising).tolist()
            near, far = (near, far) if rising else (far, near)
            form = self._crossing(rising)
            return form.reaching(near)._replace(sure=form.reaching(far).sure)
        head_start, ties_lose = self._base[rival] - self._base[label], int(rival > label)
        band = self._error[rival] + self._error[label] + self._blur_units
        return self._form(rival, label, band).reaching(ties_lose - head_start)

    def output_margin(self, limits: Floats, rising: bool) -> Margin:
        """The event is a regressor's output strictly above (or below) each row's limit."""
        return self._crossing(rising).reaching(self._least_totals(limits, rising))

    def needs_outside(self, limits: Floats) -> Ints:
        """The needs of `output_margin` for each row's two limits: to fall, and then to rise."""
        needs = self._least_totals(limits, _FALL_AND_RISE)
        for rising in (False, True):
            column = needs[:, int(rising)]
            column[:] = self._crossing(rising).reaching(column).need
        return needs

    def goal(self, margin: Margin) -> Goal:
        """A margin, spelled out for every node."""
        plus, minus, _, need, sure = margin
        gain = self.gains(margin, np.arange(len(self.units)))[self.leaves.kind]
        return Goal(self.trees_of(plus, minus), gain, np.asarray(need), np.asarray(sure))

    def gains(self, margin: Margin | _Form, kinds: Ints) -> Ints:
        """What leaves of these kinds gain."""
        gain, matters = np.zeros(len(kinds), np.int64), np.zeros(len(kinds), bool)
        groves = self.leaves.output[kinds] // self.width
        for which, sign in ((margin.plus, 1), (margin.minus, -1)):
            feeds = groves == which // self.width
            gain += sign * feeds * self.units[kinds, which % self.width]
            matters |= feeds
        return gain + margin.slack * (matters & self.is_rounded[kinds])

    def trees_of(self, *sums: int) -> Ints:
        """The trees that feed any of these sums."""
        groves = {which // self.width for which in sums if which != NO_SUM}
        return np.sort(np.concatenate([self.groves[grove] for grove in groves]))

    def trails(self, sums: Floats, rival: int, label: int) -> bool:
        """Do these two exact sums rule out `rival`, whatever the other classes' sums are?"""
        lead = Fraction(float(sums[label])) - Fraction(float(sums[rival]))
        return lead > self._blur or (lead >= 0 and rival > label)

    def _least_totals(self, limits: Floats, rising: bool | Bools) -> Ints:
        """The totals that would take the output past these limits if nothing were rounded."""
        rule = self.model.rule
        assert isinstance(rule, Link)
        with np.errstate(over="ignore", under="ignore"):
            levels = np.where(rising, limits, np.nextafter(limits, -np.inf))  # the last low outputs
        cuts = last_low_sums(rule, self.model.base.dtype, np.less_equal, levels.ravel())
        # Not even an output that overflows is below -inf.
        cuts = np.where(rising | (limits > -np.inf), cuts.reshape(levels.shape), -np.inf)
        return self._totals_past(cuts, rising)

    def _totals_past(self, cuts: Floats, rising: bool | Bools) -> Ints:
        """The event is sum > cut if `rising`, and sum <= cut if not."""
        with np.errstate(over="ignore", under="ignore"):
            scaled = np.ldexp(cuts, -self._exponent)
        floors = np.floor(np.minimum(np.maximum(scaled, -UNREACHABLE), UNREACHABLE))
        last_low = floors.astype(np.int64) - ((scaled == 0) & (cuts < 0))  # underflow
        return np.where(rising, last_low + (1 - self._base[0]), self._base[0] - last_low)

    def _crossing(self, rising: bool) -> _Form:
        if rising not in self._crossings:
            plus, minus = (0, NO_SUM) if rising else (NO_SUM, 0)
            self._crossings[rising] = self._form(plus, minus, self._error[0] + 1)
        return self._crossings[rising]

    def _form(self, plus: int, minus: int, band: int) -> _Form:
        grove, other = self._summaries[plus // self.width], self._summaries[minus // self.width]
        trees, is_exact, may_be_exact = grove if grove is other else grove.joined(other)
        if self._base_on_step and is_exact:
            _, totals = self._samples
            attainable = totals[plus][0] - totals[minus][0]
            return _Form(plus, minus, 0, 0, 0, self._stride(plus, minus) or 1, attainable)
        slack = band + 1
        if self._base_on_step and may_be_exact and slack * trees < _MOST_SLACK:
            # Pure leaves tie often. Only the others carry the band, so those ties stay exact.
            return _Form(plus, minus, slack, above=slack * (trees + 1))
        return _Form(plus, minus, below=slack, above=slack)

    def _stride(self, plus: int, minus: int) -> int:
        """The greatest divisor of all differences between totals: for two classes, two votes.

        It is a multiple of what divides all the units, and it divides what parts any two totals.
        With many classes those soon meet, which spares a look at every leaf.
        """
        divisors, totals = self._samples
        least, most = math.gcd(divisors[plus], divisors[minus]), 0
        first = totals[plus][0] - totals[minus][0]
        for more, less in zip(totals[plus], totals[minus], strict=True):
            if (most := math.gcd(most, more - less - first)) == least:
                return least
        leaves, firsts, counts = self._leaves_by_tree()
        gains = self.gains(_Form(plus, minus), self.leaves.kind[leaves])
        return int(np.gcd.reduce(gains - gains[firsts].repeat(counts)))

    @cached_property
    def _samples(self) -> tuple[list[int], list[list[int]]]:
        """For each sum, and last for NO_SUM: a divisor of its units, and some of its totals.

        Each total takes any one leaf of each tree, the same for all the sums.
        """
        divisors = np.zeros(len(self._base) + 1, np.int64)
        kinds, columns = self.units.nonzero()
        np.gcd.at(divisors, self.leaves.output[kinds] + columns, self.units[kinds, columns])
        leaves, firsts, counts = self._leaves_by_tree()
        picks = firsts + np.random.default_rng(0).integers(counts, size=(_SAMPLES, len(counts)))
        kinds = self.leaves.kind[leaves[picks]]
        totals = np.hstack([self.units[kinds[:, trees]].sum(axis=1) for trees in self.groves])
        return divisors.tolist(), [*totals.T.tolist(), [0] * _SAMPLES]

    def _leaves_by_tree(self) -> tuple[Ints, Ints, Ints]:
        """All the leaves; and where each tree's start among them, and how many it has."""
        leaves = np.flatnonzero(self._is_leaf)
        firsts = leaves.searchsorted(self.model.trees.roots)
        return leaves, firsts, np.diff(firsts, append=len(leaves))

    def _summarise(self) -> list[_Summary]:
        """The last is empty, for NO_SUM."""
        roots, rounded = self.model.trees.roots, self.is_rounded[self.leaves.kind]
        is_exact = ~np.logical_or.reduceat(rounded, roots)
        has_exact = np.logical_or.reduceat(self._is_leaf & ~rounded, roots)
        groves = [*self.groves, roots[:0]]
        return [_Summary(len(t), bool(is_exact[t].all()), bool(has_exact[t].all())) for t in groves]

    def _unit_exponent(self, largest: float, sizes: Floats) -> int:
        """Trees that cancel keep the running sums small, but any of them may be added up apart."""
        bits = math.frexp(largest)[1]
        with np.errstate(under="ignore"):
            scaled = np.ldexp(sizes.astype(np.float64), -bits)
        total_bits = bits + math.frexp(np.bincount(self.model.output, scaled).max())[1]
        return max(bits - SUM_BITS, total_bits - SUBSET_BITS)

    def _partial_sums(self, addends: Floats) -> list[Floats]:
        """Each grove's sums at the start and after each of its trees, which add these values.

        Rounding is monotone, so the model's own additions of the extreme leaves bound all sums.
        """
        bases = self.model.base.reshape(-1, 1, self.width)
        with np.errstate(over="ignore", invalid="ignore"):
            return [
                np.cumsum(np.concatenate([base, addends[trees]]), axis=0, dtype=base.dtype)
                for base, trees in zip(bases, self.groves, strict=True)
            ]

    def _rounding_errors(self, reach: Floats) -> list[int]:
        """For each sum of a grove, how many units can part the library's result from ours."""
        gaps = np.ceil(np.ldexp(np.spacing(reach[1:]).astype(np.float64), -self._exponent) / 2)
        # An addition errs by half a gap; a leaf, and the base, by under a unit.
        return [int(total) + len(gaps) + 1 for total in gaps.sum(axis=0).tolist()]

    def _to_units(self, values: Floats) -> tuple[Ints, np.ndarray]:
        """The nearest numbers of units, and which of them are exact."""
        with np.errstate(under="ignore"):
            units = np.rint(np.ldexp(values.astype(np.float64), -self._exponent))
            return units.astype(np.int64), np.ldexp(units, self._exponent) == values

    def _ceil(self, value: float) -> int:
        return min(math.ceil(Fraction(value) / Fraction(2) ** self._exponent), 2 ** (SUM_BITS + 2))
