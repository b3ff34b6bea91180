"""Walk the trees inside the ball: keep what it reaches, and add up the best leaves."""

import numpy as np

from robustsat.arrays import Ints
from robustsat.jit import subkernel
from robustsat.models.trees import LEAF
from robustsat.search.ball import share_of
from robustsat.search.forest import Forest, Records
from robustsat.search.problem import DEAD, SHARE_LIMIT, Reach


@subkernel
def walk_trees(
    forest: Forest, variables: Records, roots: Ints, gain: Ints, state: Records, reach: Reach
) -> None:
    """Fill `reach`, and set the bound to the sum of each tree's best leaf."""
    state.trees = state.leaves = state.splits = state.constant = state.bound = 0
    for root in roots:
        tree = reach.trees[state.trees]
        tree.first_leaf, tree.first_split = state.leaves, state.splits
        best = _walk_tree(forest, variables, root, gain, state, reach)
        tree.end_leaf, tree.end_split = state.leaves, state.splits
        tree.term = best
        state.bound += best
        if tree.end_split == tree.first_split:
            state.constant += best
            state.leaves -= 1
        else:
            state.trees += 1
    state.work += 3 * len(roots) + 2 * state.splits + len(variables) // 4


@subkernel
def _walk_tree(
    forest: Forest, variables: Records, node: int, gain: Ints, state: Records, reach: Reach
) -> int:
    """List the leaves and the splits with two open sides, left first. Return the best gain.

    The side that x takes is always open. The other is open if the box reaches it and the path can
    afford it, where a path pays for each variable once, at its furthest move.
    """
    nodes, spans, frames = forest.nodes, reach.spans, reach.frames
    best, pending, undo, spent, share = DEAD, 0, 0, 0.0, 0.0
    at = np.int64(node)
    while True:
        here = nodes[at]
        if here.feature == LEAF:
            leaf = reach.leaves[state.leaves]
            leaf.gain, leaf.node = gain[at], at
            state.leaves += 1
            best = max(best, gain[at])
            undo = _refund(reach, undo, frames[pending - 1].undo if pending else 0)
            if not pending:
                return best
            pending -= 1
            split = reach.splits[frames[pending].split]
            split.middle_leaf, split.right = state.leaves, state.splits
            here, spent, share = nodes[split.node], frames[pending].spent, frames[pending].share
            at = here.left + 1
        else:
            span = spans[here.feature]
            goes_left, goes_right = span.low <= here.cut, span.high > here.cut
            if goes_left != goes_right:
                at = here.left + goes_right
                continue
            home_right, distance = span.x > here.cut, abs(span.x - here.cut)
            crosses = goes_left
            if not crosses:
                home_right, crosses, distance = _unusual_split(forest, at, span)
            if crosses and state.budgeted:
                share = share_of(state, variables[here.feature].nominal, distance)
                crosses = spent + share - span.paid <= SHARE_LIMIT
            if not crosses:
                at = here.left + home_right
                continue
            split, frame = reach.splits[state.splits], frames[pending]
            split.node, split.first_leaf = at, state.leaves
            frame.split, frame.undo, frame.spent = state.splits, undo, spent
            frame.share, share = (0.0, share) if home_right else (share, 0.0)
            state.splits += 1
            pending += 1
            at = np.int64(here.left)
        if share > 0 and share > spans[here.feature].paid:
            span = spans[here.feature]
            frames[undo].variable, frames[undo].paid = here.feature, span.paid
            undo += 1
            spent += share - span.paid
            span.paid = share


@subkernel
def _refund(reach: Reach, height: int, target: int) -> int:
    """Undo the payments above `target`."""
    for entry in range(height - 1, target - 1, -1):
        reach.spans[reach.frames[entry].variable].paid = reach.frames[entry].paid
    return target


@subkernel
def _unusual_split(forest: Forest, node: int, span: Records) -> tuple[bool, bool, float]:
    """For a set or a missing value: does x go right, is the other side in the box, how far?"""
    detail = forest.details[node]
    if span.x != span.x:
        return not detail.nan_left, False, 0.0
    home_right, crosses, distance = False, False, np.inf
    for cut in range(detail.first_cut, detail.end_cut):
        value = forest.cuts[cut].value
        home_right ^= value < span.x
        if span.low <= value < span.high:
            crosses, distance = True, min(distance, abs(value - span.x))
    return home_right, crosses, distance
