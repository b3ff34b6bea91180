"""Each goal's gains, read on the fly from one table of the leaves' units.

A leaf's `left` is the position of its row in that table, which leaves of one kind share. The row
is a header, which holds a first sum and a width, and then a cell for each of so many sums. A cell
is twice the units, plus 1 if the leaf is rounded and its tree feeds the sum. Row 0 is empty.
"""

import numpy as np

from robustsat.engines.search.forest import WIDTH_BITS, PackedForest, Records
from robustsat.engines.search.workspace import DEAD, Walk
from robustsat.jit import innermost, subkernel
from robustsat.models.trees import LEAF


@innermost
def gain_of(forest: PackedForest, goal: Records, node: int) -> int:
    """As `models/goals.py` defines it for a margin. It is 0 at a split."""
    row, first, width = _row_of(forest, node)
    plus, minus = goal.plus - first, goal.minus - first
    more = forest.units[np.uint64((row + 1 + plus) * ((plus >= 0) & (plus < width)))]
    less = forest.units[np.uint64((row + 1 + minus) * ((minus >= 0) & (minus < width)))]
    return (more >> 1) - (less >> 1) + goal.slack * ((more | less) & 1)


@innermost
def _row_of(forest: PackedForest, node: int) -> tuple[int, int, int]:
    here = forest.nodes[np.uint32(node)]
    row = np.int64(here.left) * (here.feature == LEAF)
    header = forest.units[np.uint64(row)]
    return row, header >> WIDTH_BITS, header & (2**WIDTH_BITS - 1)


@subkernel
def add_best_leaves(
    forest: PackedForest, goal: Records, trees: int, state: Records, walk: Walk
) -> None:
    """Set the bound to the sum of each tree's best leaf."""
    for t in range(trees):
        walk.best[t] = DEAD
    for e in range(state.edges):
        edge = walk.edges[e]
        gain = gain_of(forest, goal, edge.node) + DEAD * (edge.below > 0)
        walk.best[edge.tree] = max(walk.best[edge.tree], gain)
    total = 0
    for t in range(trees):
        total += walk.best[t]
    state.bound = total
    state.work += state.edges // 8


@subkernel
def bound_sums(forest: PackedForest, trees: int, state: Records, walk: Walk) -> None:
    """Add up each tree's least and greatest units for every sum, in one pass over the walk."""
    for each in walk.sums:
        each.low = each.high = each.leaves = 0
    for t in range(trees):
        leaves, touched, waiting, walk.stack[0] = 0, 0, 1, t
        while waiting:
            waiting -= 1
            edge = walk.edges[walk.stack[waiting]]
            if edge.below:
                walk.stack[waiting], walk.stack[waiting + 1] = edge.below, edge.below + 1
                waiting += 2
            else:
                leaves, touched = leaves + 1, _note_leaf(forest, edge.node, walk, touched)
        for which in walk.touched[:touched]:
            each = walk.sums[which]
            if each.leaves < leaves:  # the others add 0
                each.least, each.most = min(each.least, 0), max(each.most, 0)
            each.low, each.high, each.leaves = each.low + each.least, each.high + each.most, 0
    state.work += state.edges // 2


@innermost
def _note_leaf(forest: PackedForest, node: int, walk: Walk, touched: int) -> int:
    """Return how many sums the leaves of this tree have touched by now."""
    row, first, width = _row_of(forest, node)
    for k in range(width):
        units, each = forest.units[row + 1 + k] >> 1, walk.sums[first + k]
        if not each.leaves:
            each.least, each.most, walk.touched[touched] = units, units, first + k
            touched += 1
        each.least, each.most = min(each.least, units), max(each.most, units)
        each.leaves += 1
    return touched


@innermost
def best_total(goal: Records, trees: int, walk: Walk) -> int:
    """After `bound_sums`: the bound by best leaves is no greater than this."""
    return walk.sums[goal.plus].high - walk.sums[goal.minus].low + goal.slack * trees
