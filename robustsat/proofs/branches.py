"""The checker of search proofs: follow each goal's branch tree, and see every end close."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from robustsat.arrays import Bools, Floats
from robustsat.errors import InvalidProof
from robustsat.models.ensemble import Ensemble
from robustsat.models.goals import FixedPoint, Goal
from robustsat.models.recode import recode
from robustsat.models.trees import LEAF, Trees
from robustsat.proofs.region import Bound, Grid, Multipliers, Region
from robustsat.question import Question

CHILDREN = {"closed": 0, "settled": 0, "again": 1, "below": 2, "above": 2}


class Step(NamedTuple):
    then: str
    cut: int
    price: int
    cuts: list[int]
    jumps: list[int]


_CLOSED_AT_ONCE = Step("closed", -1, 0, [], [])


def check(question: Question, point: Floats, reference: Any, evidence: Any) -> None:
    """Raise InvalidProof unless `evidence` shows that no point of the ball is wrong."""
    model = question.model
    if not isinstance(model, Ensemble) or question.target is not None:
        raise InvalidProof("a search proof is about a tree model and a label")
    checker = _Checker(question, model, point, reference)
    refutations = evidence.get("goals") if isinstance(evidence, dict) else None
    if not isinstance(refutations, list) or len(refutations) != len(checker.rivals):
        raise InvalidProof(f"expected a list of {len(checker.rivals)} goals")
    for rival, refutation in zip(checker.rivals, refutations, strict=True):
        steps = _parse_steps(refutation, len(checker.trees.cuts))
        checker.refute(rival, steps, refutation.get("all_trees") is True)


class _Checker:
    def __init__(self, question: Question, model: Ensemble, point: Floats, reference: Any) -> None:
        self.question, self.model, self.point = question, model, point
        self.references = np.array([reference])
        self.trees, self.fixed = recode(model.trees, question.space), FixedPoint(model)
        self.tree_of_cut = np.repeat(self.trees.tree_of_node(), np.diff(self.trees.cut_start))
        reached = _reached_nodes(self.trees, *question.space.box(point))
        self.reached_leaves = reached & (self.trees.feature == LEAF)
        self.reached_cuts = np.flatnonzero(np.repeat(reached, np.diff(self.trees.cut_start)))
        # A regressor goes wrong by falling (0) or rising (1); a classifier, by another class.
        classes = () if model.classes is None else range(len(model.classes))
        self.rivals = [0, 1] if model.classes is None else [k for k in classes if k != reference]

    def refute(self, rival: int, steps: list[Step], all_trees: bool) -> None:
        goal = self._goal(rival)
        need = int(np.ravel(goal.need)[0])
        if steps == [_CLOSED_AT_ONCE] and self._best_leaves(goal) < need:
            return
        gain = goal.gain.tolist()
        named = [cut for step in steps for cut in (*step.cuts, step.cut) if cut >= 0]
        cuts = {*self.reached_cuts.tolist(), *named}
        grid = Grid(self.trees, self.question.space, self.point, cuts)
        trees = range(len(self.trees.roots)) if all_trees else goal.trees.tolist()
        pending: list[Region | None] = [
            Region(grid, grid.everything, {tree: grid.leaves(tree) for tree in trees})
        ]
        for number, step in enumerate(steps):
            region = pending.pop()
            region = region and region.consistent()
            if region and step.then == "settled":
                if not self._is_harmless(region, rival):
                    raise InvalidProof(f"step {number} against {rival} is not settled")
            elif region:
                bound = Bound(region, gain, self._multipliers(step, grid), step.price)
                if bound.value >= need and step.then == "closed":
                    raise InvalidProof(f"the bound of step {number} against {rival} is too weak")
                region = bound.without_hopeless(need) if bound.value >= need else None
            pending += _children(region, step)

    def _best_leaves(self, goal: Goal) -> int:
        """A bound that needs no cells. It is all that most proofs rely on."""
        gains = np.where(self.reached_leaves, goal.gain, np.iinfo(np.int64).min)
        return sum(np.maximum.reduceat(gains, self.trees.roots)[goal.trees].tolist())

    def _goal(self, rival: int) -> Goal:
        if self.model.classes is None:
            return self.fixed.output_goal(self.references[:, rival], rising=bool(rival))
        return self.fixed.class_goal(rival, int(self.references[0]))

    def _multipliers(self, step: Step, grid: Grid) -> Multipliers:
        multipliers: Multipliers = defaultdict(lambda: defaultdict(int))
        owners = self.tree_of_cut[step.cuts].tolist()
        for cut, tree, jump in zip(step.cuts, owners, step.jumps, strict=True):
            variable, cell = grid.cell_above(cut)
            multipliers[tree, variable][cell] += jump
        return multipliers

    def _is_harmless(self, region: Region, rival: int) -> bool:
        """Is there just one way left to add up the leaves, and does it spare the label?"""
        model, sums = self.model, self.model.base.copy()
        for tree, leaves in region.leaves.items():
            values = model.values[[leaf.node for leaf in leaves]]
            if (values != values[0]).any():
                return False
            sums[model.output[tree] :][: values.shape[1]] += values[0]
        if len(region.leaves) < len(model.output):  # only the two classes' sums are whole
            return self.fixed.trails(sums, rival, int(self.references[0]))
        return not self.question.departs(model.rule.apply(sums[None]), self.references)[0]


def _children(region: Region | None, step: Step) -> list[Region | None]:
    """What the following steps have to cover; the first of them takes the last."""
    if region is None or CHILDREN[step.then] < 2:
        return [region] * CHILDREN[step.then]
    upper_first = step.then == "above"
    return [region.side(step.cut, not upper_first), region.side(step.cut, upper_first)]


def _reached_nodes(trees: Trees, low: Floats, high: Floats) -> Bools:
    """The nodes that the box may reach. Only plain splits are ever ruled out."""
    reached, nodes = np.zeros(len(trees.feature), dtype=bool), trees.roots
    counts, firsts = np.diff(trees.cut_start), np.append(trees.cuts, np.nan)[trees.cut_start[:-1]]
    cut = np.where(counts == 1, firsts, np.nan)
    while len(nodes):
        reached[nodes] = True
        nodes = nodes[trees.feature[nodes] != LEAF]
        variables = trees.feature[nodes]
        only_right, only_left = low[variables] > cut[nodes], high[variables] <= cut[nodes]
        nodes = np.concatenate([trees.left[nodes[~only_right]], trees.right[nodes[~only_left]]])
    return reached


def _parse_steps(refutation: Any, cut_count: int) -> list[Step]:
    """Steps of the right types that form one whole tree."""
    listed = refutation.get("steps") if isinstance(refutation, dict) else None
    if not isinstance(listed, list):
        raise InvalidProof("expected each goal to have a list of steps")
    steps, open_ends = [], 1
    for number, fields in enumerate(listed):
        if not open_ends:
            raise InvalidProof(f"step {number} comes after the end of its branch tree")
        steps.append(_parse_step(fields, number, cut_count))
        open_ends += CHILDREN[steps[-1].then] - 1
    if open_ends:
        raise InvalidProof(f"the branch tree leaves {open_ends} of its branches uncovered")
    return steps


def _parse_step(fields: Any, number: int, cut_count: int) -> Step:
    if not isinstance(fields, dict) or str(fields.get("then")) not in CHILDREN:
        raise InvalidProof(f"step {number} needs 'then' to be one of {', '.join(CHILDREN)}")
    branches = CHILDREN[fields["then"]] == 2
    step = Step(
        fields["then"], fields.get("cut", -1) if branches else -1, fields.get("price", 0),
        fields.get("cuts", []), fields.get("jumps", []),
    )  # fmt: skip
    if not (
        _are_within(step.cuts, 0, cut_count)
        and _are_within([step.cut] * branches, 0, cut_count)
        and _are_within([step.price], 0, 2**63)
        and _are_within(step.jumps, -(2**63), 2**63)
        and len(step.cuts) == len(step.jumps)
    ):
        raise InvalidProof(f"step {number} has a cut, price or jump that is out of range")
    return step


def _are_within(numbers: Any, low: int, end: int) -> bool:
    return isinstance(numbers, list) and all(type(n) is int and low <= n < end for n in numbers)
