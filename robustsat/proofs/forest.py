"""The trees and goals of search proofs, and the bound by best leaves for many rows at once."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from robustsat.arrays import Bools, Ints
from robustsat.models.ensemble import Ensemble
from robustsat.models.gaps import fixed_point_of
from robustsat.models.goals import Goal
from robustsat.models.recode import recode
from robustsat.models.trees import JointTrees
from robustsat.proofs.reach import Walker
from robustsat.query import Query
from robustsat.query.violations import Event, Group, Passes
from robustsat.spec.balls import Balls
from robustsat.spec.space import Space

_KEPT_GAINS = 2**24  # over all the goals that are kept for later rows


class Forest:
    """The models' trees end to end, on the variables of a space."""

    def __init__(self, models: list[Ensemble], space: Space) -> None:
        self.models, self.fixed = models, list(map(fixed_point_of, models))
        self.joint = JointTrees.of(*(model.trees for model in models))
        self.trees = recode(self.joint.trees, space)
        self.tree_of_node, self.walker = self.trees.tree_of_node(), Walker(self.trees)
        self.goal = lru_cache(max(_KEPT_GAINS // len(self.tree_of_node), 2))(self._goal)

    def out_of_reach(self, query: Query) -> list[list[bool]]:
        """For each row and each of its cases: do the best leaves fall short of some goal?"""
        found: list[list[bool]] = [[]] * len(query.region.centres)
        for group in query.violation.groups():
            is_short = self._falls_short(query.region.at(group.rows), group)
            for row, cases in zip(group.rows.tolist(), is_short.tolist(), strict=True):
                found[row] = cases
        return found

    def _falls_short(self, region: Balls, group: Group) -> Bools:
        cases, trees = group.cases.listed, len(self.trees.roots)
        is_short = np.zeros((len(group.rows), len(cases)), bool)
        needs = [[self._needs(group, k, event) for event in case] for k, case in enumerate(cases)]
        for block, leaves in self.walker.leaves(region):
            slots = leaves.rows * trees + self.tree_of_node.take(leaves.nodes)
            totals = {
                event: self._best_totals(self.goal(event), len(block), slots, leaves.nodes)
                for event in {event for case in cases for event in case}
            }
            for number, case in enumerate(cases):
                for event, need in zip(case, needs[number], strict=True):
                    is_short[block, number] |= totals[event] < need[block]
        return is_short

    def _needs(self, group: Group, case: int, event: Event) -> Ints:
        if group.limits is None:
            return np.broadcast_to(self.goal(event).need, len(group.rows))
        assert isinstance(event, Passes)
        limits = group.limits[group.rows, case]
        return np.asarray(self.fixed[event.model].output_margin(limits, event.rising).need)

    def _best_totals(self, goal: Goal, rows: int, slots: Ints, leaves: Ints) -> Ints:
        """Each row reaches a leaf of each tree, whose gain is 0 if the tree does not matter."""
        best = np.full(rows * len(self.trees.roots), np.iinfo(np.int64).min)
        np.maximum.at(best, slots, goal.gain.take(leaves))
        assert best.min() > np.iinfo(np.int64).min
        totals: Ints = best.reshape(rows, -1).sum(axis=1)
        return totals

    def _goal(self, event: Event) -> Goal:
        model, fixed = event.model, self.fixed[event.model]
        goal = fixed.goal(event.margin(fixed))
        gain = self.joint.spread(model, goal.gain)
        if sum(np.maximum.reduceat(np.abs(gain), self.trees.roots).tolist()) >= 2**63:
            raise OverflowError("the gains of a goal do not add up in 64 bits")
        return goal._replace(trees=goal.trees + self.joint.first_tree[model], gain=gain)
