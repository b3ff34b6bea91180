"""The checker of search proofs: follow each case's branch tree, and see every end close."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from robustsat.errors import InvalidProof
from robustsat.models.stumps import as_ensemble, is_sum_of_trees
from robustsat.proofs.forest import Forest
from robustsat.proofs.nodes import Bound, CellGrid, Gains, Leaves, Multipliers, SearchNode
from robustsat.query import Model, Query
from robustsat.query.violations import Case, Event, Wins
from robustsat.spec.balls import Balls
from robustsat.spec.space import Space

CHILDREN = {"closed": 0, "settled": 0, "again": 1, "below": 2, "above": 2}
_CLOSED_AT_ONCE = {"all_trees": False, "steps": [{"then": "closed"}]}
WHOLE_WEIGHT = 1024  # the weight that stands for 1


class ProofStep(NamedTuple):
    then: str
    cut: int
    price: int
    cuts: list[int]
    jumps: list[int]
    weights: list[int]


class _Sum(NamedTuple):
    gain: Gains
    need: int


class SearchChecker:
    """Prepared once for some models and a space."""

    def __init__(self, models: tuple[Model, ...], space: Space) -> None:
        if not all(map(is_sum_of_trees, models)):
            raise InvalidProof("a search proof is about tree models")
        self.forest = Forest(list(map(as_ensemble, models)), space)
        trees = self.forest.trees
        self._tree_of_cut = np.repeat(self.forest.tree_of_node, np.diff(trees.cut_start))

    def check(self, query: Query, row: int, evidence: Any, out_of_reach: list[bool]) -> None:
        """Raise InvalidProof unless `evidence` shows that this row has no witness.

        `out_of_reach` is the row's entry in `Forest.out_of_reach`.
        """
        for number, refutation in enumerate(_listed_goals(evidence, len(out_of_reach))):
            if not (out_of_reach[number] and refutation == _CLOSED_AT_ONCE):
                self._refute(query.at([row]), number, refutation)

    def _refute(self, query: Query, number: int, refutation: Any) -> None:
        case, where, forest = query.violation.cases(0)[number], f"of goal {number}", self.forest
        steps = _parse_steps(refutation, len(forest.trees.cuts), len(case))
        trees: Iterable[int] = range(len(forest.trees.roots))
        if refutation.get("all_trees") is not True and len(case) == len(query.models) == 1:
            trees = forest.fixed[0].trees_of(*forest.margin(case[0])[:2]).tolist()
        root, constant = self._root(query.region, trees, steps)
        sums = [_sum_over(root, constant, forest, event) for event in case]
        pending: list[SearchNode | None] = [root]
        for position, step in enumerate(steps):
            region = pending.pop()
            region = region and region.consistent()
            if region and step.then == "settled":
                if not self._rules_out(constant | region.leaves, query, case):
                    raise InvalidProof(f"step {position} {where} is not settled")
            elif region:
                region = self._bounded(region, sums, step)
                if region and step.then == "closed":
                    raise InvalidProof(f"the bound of step {position} {where} is too weak")
            pending += _children(region, step)

    def _root(
        self, ball: Balls, trees: Iterable[int], steps: list[ProofStep]
    ) -> tuple[SearchNode, Leaves]:
        """The whole ball; and apart from it, the trees in which all of it reaches one leaf."""
        routes = self.forest.walker.routes(ball)
        named = (cut for step in steps for cut in (*step.cuts, step.cut) if cut >= 0)
        grid = CellGrid(self.forest.trees, ball, {*routes.cuts, *named})
        varying: Leaves = {}
        constant: Leaves = {}
        for tree in trees:
            leaves = grid.leaves(tree, routes)
            (constant if len(leaves) == 1 and not leaves[0].cells else varying)[tree] = leaves
        return SearchNode(grid, grid.everything, varying), constant

    def _bounded(self, region: SearchNode, sums: list[_Sum], step: ProofStep) -> SearchNode | None:
        """What the step's bound leaves. Without weights, each goal is bounded on its own."""
        scale = WHOLE_WEIGHT if step.weights else 1
        multipliers, left = self._multipliers(step, region.grid, scale), region
        for gain, need in [_weighted(region, sums, step.weights)] if step.weights else sums:
            bound = Bound(region, gain, multipliers, scale * step.price)
            if bound.value < need:
                return None
            if step.then != "closed":
                left = bound.without_hopeless(need)
        return left

    def _multipliers(self, step: ProofStep, grid: CellGrid, scale: int) -> Multipliers:
        multipliers: Multipliers = defaultdict(lambda: defaultdict(int))
        owners = self._tree_of_cut[step.cuts].tolist()
        for cut, tree, jump in zip(step.cuts, owners, step.jumps, strict=True):
            variable, cell = grid.cell_above(cut)
            multipliers[tree, variable][cell] += scale * jump
        return multipliers

    def _rules_out(self, left: Leaves, query: Query, case: Case) -> bool:
        """Is there just one way left to add up the leaves, and is that no violation?"""
        totals, forest = [], self.forest
        for model, first_node, first_tree in zip(forest.models, *forest.joint[1:], strict=False):
            trees = [tree for tree in sorted(left) if 0 <= tree - first_tree < len(model.output)]
            live = [[leaf.node - first_node for leaf in left[tree]] for tree in trees]
            if any((model.values[nodes] != model.values[nodes[0]]).any() for nodes in live):
                return False
            leaves = np.array([nodes[0] for nodes in live], np.intp)
            totals.append(model.sums_of_leaves(np.array(trees, np.intp) - first_tree, leaves))
        if len(left) < len(forest.trees.roots):  # only the two classes' sums are whole
            (event,), (fixed,), (sums,) = case, forest.fixed, totals
            return isinstance(event, Wins) and fixed.trails(sums, event.rival, event.label)
        decisions = [m.rule.apply(s[None]) for m, s in zip(forest.models, totals, strict=True)]
        return not query.violation.holds(decisions)[0]


def _listed_goals(evidence: Any, count: int) -> list[Any]:
    """A number in the list stands for so many goals that close at once."""
    listed = evidence.get("goals") if isinstance(evidence, dict) else None
    goals: list[Any] = []
    for entry in listed if isinstance(listed, list) else ():
        is_run = type(entry) is int and 0 < entry <= count - len(goals)
        goals += [_CLOSED_AT_ONCE] * entry if is_run else [entry]
    if not isinstance(listed, list) or len(goals) != count:
        raise InvalidProof(f"expected a list of {count} goals")
    return goals


def _sum_over(root: SearchNode, constant: Leaves, forest: Forest, event: Event) -> _Sum:
    """What the other trees need, once the constant ones have given their gains."""
    nodes = [leaf.node for leaves in root.leaves.values() for leaf in leaves]
    margin, fixed = forest.margin(event), [leaf.node for (leaf,) in constant.values()]
    gains = forest.gains(event.model, margin, nodes + fixed).tolist()
    return _Sum(dict(zip(nodes, gains, strict=False)), int(margin.need) - sum(gains[len(nodes) :]))


def _weighted(region: SearchNode, sums: list[_Sum], weights: list[int]) -> _Sum:
    """A point that reaches every goal reaches this one, since no weight is negative."""
    terms = list(zip(weights, sums, strict=True))
    nodes = (leaf.node for leaves in region.leaves.values() for leaf in leaves)
    gain = {node: sum(weight * each.gain[node] for weight, each in terms) for node in nodes}
    return _Sum(gain, sum(weight * each.need for weight, each in terms))


def _children(region: SearchNode | None, step: ProofStep) -> list[SearchNode | None]:
    """What the following steps have to cover; the first of them takes the last."""
    if region is None or CHILDREN[step.then] < 2:
        return [region] * CHILDREN[step.then]
    upper_first = step.then == "above"
    return [region.side(step.cut, not upper_first), region.side(step.cut, upper_first)]


def _parse_steps(refutation: Any, cut_count: int, goals: int) -> list[ProofStep]:
    """Steps of the right types that form one whole tree."""
    listed = refutation.get("steps") if isinstance(refutation, dict) else None
    if not isinstance(listed, list):
        raise InvalidProof("expected each goal to have a list of steps")
    steps, open_ends = [], 1
    for number, fields in enumerate(listed):
        if not open_ends:
            raise InvalidProof(f"step {number} comes after the end of its branch tree")
        steps.append(_parse_step(fields, number, cut_count, goals))
        open_ends += CHILDREN[steps[-1].then] - 1
    if open_ends:
        raise InvalidProof(f"the branch tree leaves {open_ends} of its branches uncovered")
    return steps


def _parse_step(fields: Any, number: int, cut_count: int, goals: int) -> ProofStep:
    if not isinstance(fields, dict) or str(fields.get("then")) not in CHILDREN:
        raise InvalidProof(f"step {number} needs 'then' to be one of {', '.join(CHILDREN)}")
    branches = CHILDREN[fields["then"]] == 2
    step = ProofStep(
        fields["then"], fields.get("cut", -1) if branches else -1, fields.get("price", 0),
        fields.get("cuts", []), fields.get("jumps", []), fields.get("weights", []),
    )  # fmt: skip
    if not (
        _are_within(step.cuts, 0, cut_count)
        and _are_within([step.cut] * branches, 0, cut_count)
        and _are_within([step.price], 0, 2**63)
        and _are_within(step.jumps, -(2**63), 2**63)
        and len(step.cuts) == len(step.jumps)
    ):
        raise InvalidProof(f"step {number} has a cut, price or jump that is out of range")
    if not _are_within(step.weights, 0, 2**63) or len(step.weights) not in (0, goals):
        raise InvalidProof(f"expected step {number} to have {goals} weights that are 0 or more")
    return step


def _are_within(numbers: Any, low: int, end: int) -> bool:
    return isinstance(numbers, list) and all(type(n) is int and low <= n < end for n in numbers)
