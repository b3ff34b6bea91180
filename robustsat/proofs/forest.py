"""The trees and goals of search proofs, and the bound by best leaves for many rows at once."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from robustsat.arrays import Bools, Ints
from robustsat.models.ensemble import Ensemble
from robustsat.models.gaps import fixed_point_of
from robustsat.models.goals import Margin
from robustsat.models.recode import recode
from robustsat.models.trees import JointTrees
from robustsat.proofs.reach import Reached, Walker
from robustsat.query import Query
from robustsat.query.violations import Cases, Event, Group
from robustsat.spec.balls import Balls
from robustsat.spec.space import Space

_KEPT_GROUPS = 256
_FEW_EVENTS = 2
_MOST_UNITS = 2**20  # of the reached leaves, that are looked at together


class Forest:
    """The models' trees end to end, on the variables of a space."""

    def __init__(self, models: list[Ensemble], space: Space) -> None:
        self.models, self.fixed = models, list(map(fixed_point_of, models))
        self.joint = JointTrees.of(*(model.trees for model in models))
        self.trees = recode(self.joint.trees, space)
        self.tree_of_node, self.walker = self.trees.tree_of_node(), Walker(self.trees)
        self._kinds = [self.joint.spread(k, each.leaves.kind) for k, each in enumerate(self.fixed)]
        self._margins = lru_cache(_KEPT_GROUPS)(self._list_margins)

    def margin(self, event: Event) -> Margin:
        return event.margin(self.fixed[event.model])

    def gains(self, model: int, margin: Margin, nodes: Ints | list[int]) -> Ints:
        """They are 0 in the trees that do not matter. models/goals.py keeps totals in 64 bits."""
        return self.fixed[model].gains(margin, self._kinds[model][nodes])

    def out_of_reach(self, query: Query) -> list[list[bool]]:
        """For each row and each of its cases: do the best leaves fall short of some goal?"""
        found: list[list[bool]] = [[]] * len(query.region.centres)
        for group in query.violation.groups():
            is_short = self._falls_short(query.region.at(group.rows), group)
            for row, cases in zip(group.rows.tolist(), is_short.tolist(), strict=True):
                found[row] = cases
        return found

    def _falls_short(self, region: Balls, group: Group) -> Bools:
        """Bounds on the sums rule out most goals, and only the others are bounded one by one."""
        events, members, ends = group.cases.numbered
        is_short = np.zeros((len(group.rows), len(ends)), bool)
        if not events:
            return is_short
        margins, sizes = self._margins(group.cases), np.diff(ends, prepend=0)
        needs = np.broadcast_to([margin.need for margin in margins], (len(is_short), len(events)))
        if group.limits is not None:
            needs = self.fixed[0].needs_outside(group.limits[group.rows])
        for block, leaves in self.walker.leaves(region):
            misses = np.zeros((len(block), len(events)), bool)
            if len(events) > _FEW_EVENTS:
                misses = self._loose_totals(events, margins, len(block), leaves) < needs[block]
            is_open = ~np.logical_or.reduceat(misses[:, members], ends - sizes, axis=1)
            for k in np.unique(members[is_open.any(axis=0).repeat(sizes)]).tolist():
                totals = self._best_totals(events[k].model, margins[k], len(block), leaves)
                misses[:, k] = totals < needs[block, k]
            is_short[block] = np.logical_or.reduceat(misses[:, members], ends - sizes, axis=1)
        return is_short

    def _list_margins(self, cases: Cases) -> list[Margin]:
        return list(map(self.margin, cases.numbered[0]))

    def _slots(self, leaves: Reached) -> Ints:
        return leaves.rows * len(self.trees.roots) + self.tree_of_node.take(leaves.nodes)

    def _best_totals(self, model: int, margin: Margin, rows: int, leaves: Reached) -> Ints:
        """Each row reaches a leaf of each tree."""
        best = np.full(rows * len(self.trees.roots), np.iinfo(np.int64).min)
        np.maximum.at(best, self._slots(leaves), self.gains(model, margin, leaves.nodes))
        assert best.min() > np.iinfo(np.int64).min
        totals: Ints = best.reshape(rows, -1).sum(axis=1)
        return totals

    def _loose_totals(
        self, events: list[Event], margins: list[Margin], rows: int, leaves: Reached
    ) -> Ints:
        """For each row and event: the most of one sum, less the least of the other."""
        owners = np.array([event.model for event in events])
        plus, minus, slack = np.array([margin[:3] for margin in margins]).T
        totals: Ints = np.tile(slack * len(self.trees.roots), (rows, 1))
        for model in range(len(self.fixed)):
            (low, high), own = self._ranges_of_sums(model, rows, leaves), owners == model
            totals[:, own] += high[:, plus[own]] - low[:, minus[own]]
        return totals

    def _ranges_of_sums(self, model: int, rows: int, leaves: Reached) -> Ints:
        """The least and the greatest units that each row's leaves add to each of a model's sums.

        The last column stays 0, for NO_SUM.
        """
        fixed, slots = self.fixed[model], self._slots(leaves)
        kinds, sums, width = self._kinds[model][leaves.nodes], len(fixed.model.base), fixed.width
        some = np.full(rows * len(self.trees.roots), -1)  # a leaf of each tree: mostly the only one
        some[slots] = kinds
        assert some.min() >= 0
        others = np.flatnonzero(some[slots] != kinds)
        ranges, step = np.zeros((2, rows, sums + 1), np.int64), max(_MOST_UNITS // len(slots), 1)
        for first in range(0, width, step):
            units = fixed.units[:, first : first + step]
            for totals, extreme in zip(ranges, (np.minimum, np.maximum), strict=True):
                best = units[some]
                extreme.at(best, slots[others], units[kinds[others]])
                best = best.reshape(rows, len(self.trees.roots), -1)
                for output, trees in zip(range(first, sums, width), fixed.groves, strict=True):
                    added = best[:, self.joint.first_tree[model] + trees].sum(axis=1)
                    totals[:, output : output + units.shape[1]] = added
        return ranges
