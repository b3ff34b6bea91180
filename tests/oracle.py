"""Brute force through a model's own `predict`. It imports nothing from robustsat.

A model is a black box on float rows, where a category is the position of its value. Its cuts are
found by bisection, one point of every combination of cells is predicted, and each question is
answered by looking at all the combinations that the ball meets.
"""

import math
import struct
from bisect import bisect_left
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, lru_cache, reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

INF = math.inf
FAN = 64  # how many parts a bisection step cuts an interval into


class Axis(NamedTuple):
    """One column. Cell i holds the numbers above cuts[i - 1], up to and including cuts[i]."""

    cuts: list
    lowest: float
    highest: float
    has_nan: bool = False
    categories: int = 0  # how many values an attacker may choose from; 0 for a number
    numbers: tuple = ()  # the values of those categories, if they are numbers
    takes_unseen: bool = False  # the attacker may also choose the one after those

    def cell(self, value):
        return len(self.cuts) + 1 if math.isnan(value) else bisect_left(self.cuts, value)

    def spans(self):
        starts = [self.lowest, *(up(cut) for cut in self.cuts)]
        return list(zip(starts, [*self.cuts, self.highest], strict=True))

    def samples(self):
        return [nearest(0, *span) for span in self.spans()] + [math.nan] * self.has_nan


@dataclass(eq=False)
class Ball:
    """A threat as plain data. Under L∞, `radius` holds (down, up) for each feature.

    An oracle remembers the moves in a ball, so edit one only before asking about it.
    """

    norm: str
    radius: object = None
    lower: dict = field(default_factory=dict)
    upper: dict = field(default_factory=dict)
    frozen: list = field(default_factory=list)
    integer: list = field(default_factory=list)
    one_hot: list = field(default_factory=list)
    categories: dict = field(default_factory=dict)
    free: list = field(default_factory=list)
    by_feature: bool = False  # the radii are stated one by one, so they also move categories
    weights: dict = field(default_factory=dict)  # (down, up) by feature
    box: object = None  # beside a budget, radii as under L∞
    optional: list = field(default_factory=list)
    may_be_empty: bool = False  # the groups are dummies
    unseen: bool = True

    @property
    def reach(self):
        return self.radius if self.norm == "linf" else self.box

    def affords(self, radius, cost):
        return radius == INF or cost <= _budget(radius, bool(self.weights), self.norm)


@lru_cache(1024)
def _budget(radius, is_weighted, norm):
    printed = Fraction(str(radius)) if is_weighted and radius > 1e-290 else 0
    return max(Fraction(radius), printed) ** (2 if norm == "l2" else 1)


class Share(float):
    """A radius that is this part of the value's size."""


def ends(start, reach):
    fall, rise = (
        r * abs(start) if isinstance(r, Share) and start else 0 if isinstance(r, Share) else r
        for r in reach
    )
    return start - fall, start + rise


def up(value):
    return math.nextafter(value, INF)


def down(value):
    return math.nextafter(value, -INF)


def same(first, second):
    """Are two rows equal, gaps included?"""
    return all(a == b or (a != a and b != b) for a, b in zip(first, second, strict=True))


def nearest(value, low, high):
    return min(max(value, low), high)


def rank(value):
    """Floats as integers, in the same order."""
    magnitude = struct.unpack("<q", struct.pack("<d", abs(value)))[0]
    return -magnitude if value < 0 else magnitude


def unrank(position):
    return math.copysign(struct.unpack("<d", struct.pack("<q", abs(position)))[0], position)


def least_float(holds, guess=0.0):
    """The least float that is 0 or more at which a rising condition holds; inf if none does."""
    bad, good = -1, rank(INF)
    for trial in (rank(guess) - 4, rank(guess) + 4):
        if bad < trial < good:
            bad, good = (bad, trial) if holds(unrank(trial)) else (trial, good)
    while bad + 1 < good:
        middle = (bad + good) // 2
        bad, good = (bad, middle) if holds(unrank(middle)) else (middle, good)
    return unrank(good)


def find_cuts(score, contexts, lines):
    """For each column of `lines`, every float after which `score` changes in some context row.

    Training rows make good contexts, because one passes through each split.
    """
    lines = {column: sorted(set(values)) for column, values in lines.items()}
    cuts = {column: set() for column in lines}
    while True:
        sweeps = [(column, row, line) for column, line in lines.items() for row in contexts]
        gaps = {(column, a, b): row for column, row, a, b in _changes(score, sweeps)}
        gaps = [(column, row, a, b) for (column, a, b), row in gaps.items()]
        cuts_before = sum(map(len, cuts.values()))
        while gaps:
            for column, _, a, b in gaps:
                if up(a) == b:
                    cuts[column].add(a)
            wide = [(column, row, _fan(a, b)) for column, row, a, b in gaps if up(a) < b]
            gaps = _changes(score, wide)
        if sum(map(len, cuts.values())) == cuts_before:
            return {column: sorted(found) for column, found in cuts.items()}
        for column, found in cuts.items():
            lines[column] = sorted({*lines[column], *found, *map(up, found)})


def _fan(a, b):
    first, last = rank(a), rank(b)
    return [unrank(r) for r in sorted({first + (last - first) * k // FAN for k in range(FAN + 1)})]


def _changes(score, sweeps):
    """The neighbours on each sweep (column, row, values) whose scores differ."""
    if not sweeps:
        return []
    sizes = [len(values) for _, _, values in sweeps]
    rows = np.repeat([row for _, row, _ in sweeps], sizes, axis=0)
    columns = np.repeat([column for column, _, _ in sweeps], sizes)
    rows[np.arange(len(rows)), columns] = np.concatenate([values for _, _, values in sweeps])
    scores = np.asarray(score(rows)).reshape(len(rows), -1)
    differs = (scores[1:] != scores[:-1]).any(axis=1)
    return [
        (column, row, values[k], values[k + 1])
        for (column, row, values), (start, end) in zip(
            sweeps, pairwise([0, *np.cumsum(sizes)]), strict=True
        )
        for k in np.flatnonzero(differs[start : end - 1])
    ]


class Move(NamedTuple):
    """One way to set the columns that change together."""

    values: tuple
    changed: bool
    start: float = 0.0  # for a number, where it was and where it goes
    end: float = 0.0
    weight: float = 1.0
    is_flat: bool = False  # it costs its weight, as a change of category does

    def cost(self, norm):
        if norm != "linf" and not self.changed:
            return 0
        if norm != "linf":
            flat = self.is_flat or norm == "hamming"
            length = 1 if flat else abs(Fraction(self.end) - Fraction(self.start))
            return (Fraction(str(self.weight)) * length) ** (2 if norm == "l2" else 1)
        if self.end == self.start:
            return 0.0
        start, end = self.start, self.end
        return least_float(lambda r: start - r <= end <= start + r, abs(end - start))


class Moves:
    """All the ways to set one unit of columns from one start."""

    def __init__(self, moves, offsets, norm):
        self._moves, self.offsets, self._norm = moves, np.array(offsets), norm

    @cached_property
    def costs(self):
        return [move.cost(self._norm) for move in self._moves]

    @cached_property
    def rough_costs(self):
        return np.array([float(min(cost, 10**300)) for cost in self.costs])


class Oracle:
    """`is_wrong` below judges an array of predictions."""

    def __init__(self, predict, axes):
        self.axes = axes
        grid = np.meshgrid(*(axis.samples() for axis in axes), indexing="ij")
        self.strides = [math.prod(grid[0].shape[k + 1 :]) for k in range(len(axes))]
        self.rows = np.column_stack([part.ravel() for part in grid])
        self.table = np.asarray(predict(self.rows))
        self._known_moves, self._known_costs = {}, {}

    def at(self, x):
        return self.table[self.offset(range(len(x)), x)]

    def is_vulnerable(self, x, ball, is_wrong):
        units, outputs = self._reachable(x, ball)
        if ball.norm == "linf":
            return bool(is_wrong(outputs).any())
        least = _least_total(units, ball.norm, is_wrong(outputs))
        return least is not None and ball.affords(ball.radius, least)

    def radius(self, x, ball, is_wrong):
        """The least float radius at which x is vulnerable, for a ball that has no radius."""
        units, outputs = self._reachable(x, ball)
        if ball.norm == "linf":
            costs = reduce(np.maximum.outer, [unit.costs for unit in units])
            return float(np.ravel(costs)[is_wrong(outputs)].min(initial=INF))
        least = _least_total(units, ball.norm, is_wrong(outputs))
        if least is None:
            return INF
        guess = float(min(least, 10**300)) ** (0.5 if ball.norm == "l2" else 1)
        return least_float(lambda r: ball.affords(r, least), guess)

    def output_range(self, x, ball):
        ordered = np.unique(self._reachable(x, ball)[1])

        def first(values, beyond):
            def reached(k):
                return self.is_vulnerable(x, ball, lambda outputs: beyond(outputs, values[k]))

            return float(values[bisect_left(range(len(values)), True, key=reached)])

        return first(ordered, np.less_equal), first(ordered[::-1], np.greater_equal)

    def contains(self, x, z, ball):
        """Is z a valid record in the ball around x?"""
        total = 0
        for columns in self.units(ball):
            was, now = tuple(x[c] for c in columns), tuple(z[c] for c in columns)
            if same(was, now):
                continue
            if (key := (ball, columns[0], was, now)) not in self._known_costs:
                self._known_costs[key] = self._cost(x, columns, ball, now)
            if self._known_costs[key] is None:
                return False
            total += self._known_costs[key]
        return ball.norm == "linf" or ball.affords(ball.radius, total)

    def _cost(self, x, columns, ball, now):
        """What setting these columns takes from the budget; None if they cannot be set so."""
        for move in self._moves(x, columns, ball, [] if math.isnan(now[0]) else [(now[0], now[0])]):
            if same(move.values, now):
                return 0 if ball.norm == "linf" else move.cost(ball.norm)
        return None

    def units(self, ball):
        """The sets of columns that change together."""
        grouped = [column for group in ball.one_hot for column in group]
        return [*ball.one_hot, *([c] for c in range(len(self.axes)) if c not in grouped)]

    def offset(self, columns, values):
        cells = zip(columns, values, strict=True)
        return sum(self.axes[c].cell(value) * self.strides[c] for c, value in cells)

    def _reachable(self, x, ball):
        """The moves of each unit, and the prediction after every combination of them."""
        units = [self._all_moves(x, columns, ball) for columns in self.units(ball)]
        return units, self.table[reduce(np.add.outer, [unit.offsets for unit in units]).ravel()]

    def _all_moves(self, x, columns, ball):
        key = ball, columns[0], *(x[c] if x[c] == x[c] else None for c in columns)
        if key not in self._known_moves:
            moves = self._moves(x, columns, ball, self.axes[columns[0]].spans())
            offsets = [self.offset(columns, move.values) for move in moves]
            self._known_moves[key] = Moves(moves, offsets, ball.norm)
        return self._known_moves[key]

    def _moves(self, x, columns, ball, spans):
        column, stay = columns[0], Move(tuple(x[c] for c in columns), False)
        if column in ball.frozen or (math.isnan(x[column]) and column not in ball.optional):
            return [stay]
        is_number = len(columns) == 1 and not self.axes[column].categories
        is_number = is_number and column not in ball.categories and [column] not in ball.one_hot
        gap = {"changed": True, "weight": int(ball.norm == "hamming"), "is_flat": True}
        if math.isnan(x[column]):
            numbers = [(v,) for v in self.nearest_each(0.0, column, ball, spans, -INF, INF)]
            fills = numbers if is_number else self.patterns(columns, ball)
            return [stay, *(Move(values, **gap) for values in fills)]
        blank = [Move((math.nan,), **gap)] * (column in ball.optional)
        if is_number:
            return self._slides(float(x[column]), column, ball, spans) + blank
        return [stay, *self._switches(stay.values, columns, ball), *blank]

    def patterns(self, columns, ball):
        """The values that the domain lets a category or a group have."""
        column, axis = columns[0], self.axes[columns[0]]
        if columns in ball.one_hot:
            hot = [*columns, *[None] * ball.may_be_empty]
            patterns = [tuple(float(c == each) for c in columns) for each in hot]
        else:
            count = axis.categories + (ball.unseen and axis.takes_unseen)
            patterns = [(value,) for value in ball.categories.get(column, range(count))]
        return [
            pattern
            for pattern in patterns
            if all(
                axis.categories or ball.lower.get(c, -INF) <= value <= ball.upper.get(c, INF)
                for c, value in zip(columns, pattern, strict=True)
            )
        ]

    def _switches(self, was, columns, ball):
        column, axis = columns[0], self.axes[columns[0]]
        is_free = bool(set(columns) & set(ball.free))
        usual = 1.0 if ball.norm == "hamming" else 0.0 if is_free or ball.norm == "linf" else INF
        price = next((ball.weights[c][0] for c in columns if c in ball.weights), usual)
        patterns = [p for p in self.patterns(columns, ball) if p != was and price < INF]
        if (ball.norm == "linf" or ball.box) and not is_free:
            entries = [ball.reach[c] for c in columns] if ball.by_feature else [(0, 0)]
            if (INF, INF) not in entries:
                if len(columns) > 1 or not any(entries[0]):
                    return []
                number = (lambda v: axis.numbers[int(v)]) if axis.categories else float
                low, high = ends(number(was[0]), ball.reach[column])
                known = [p for p in patterns if not axis.categories or p[0] < axis.categories]
                patterns = [p for p in known if low <= number(p[0]) <= high]
        return [Move(pattern, True, weight=price, is_flat=True) for pattern in patterns]

    def _slides(self, start, column, ball, spans):
        low, high = ends(start, ball.reach[column]) if ball.reach else (-INF, INF)
        fall, rise = ball.weights.get(column, (1.0, 1.0))
        low, high = start if fall == INF else low, start if rise == INF else high
        return [
            Move((end,), end != start, start, end, fall if end < start else rise)
            for end in self.nearest_each(start, column, ball, spans, low, high)
        ]

    def nearest_each(self, start, column, ball, spans, low, high):
        """The nearest valid number in each span."""
        axis = self.axes[column]
        low = max(low, axis.lowest, ball.lower.get(column, -INF))
        high = min(high, axis.highest, ball.upper.get(column, INF))
        for first, last in spans:
            first, last = max(first, low), min(last, high)
            if column in ball.integer:
                first, last = float(math.ceil(first)), float(math.floor(last))
            if first <= last:
                yield nearest(start, first, last)


def _least_total(units, norm, chosen):
    """The least exact cost among chosen combinations. Floats only rule out the clear losers."""
    if not chosen.any():
        return None
    rough = reduce(np.add.outer, [unit.rough_costs for unit in units])
    totals = np.where(chosen, rough.ravel(), INF)
    least = totals[(close := [totals.argmin()])[0]]
    if norm != "hamming":
        doubtful = totals <= least * (1 + 1e-9) + 1e-300
        close = (chosen if least >= 1e299 else doubtful).nonzero()[0]  # rough costs are clipped
    picks = zip(*np.unravel_index(close, rough.shape), strict=True)
    return min(sum(unit.costs[k] for unit, k in zip(units, pick, strict=True)) for pick in picks)
