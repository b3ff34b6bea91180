"""Each goal's gains, read on the fly from one table of the leaves' units.

A leaf's `left` is the position of its row in that table, which leaves of one kind share. The row
is a header, which holds a first sum and a width; a cell for each of so many sums; and a 0 for all
other sums. A cell is twice the units, plus 1 if the leaf is rounded and its tree feeds the sum.
The row at position 0 has no cells.
"""

import numpy as np

from robustsat.arrays import Ints
from robustsat.engines.search.forest import WIDTH_BITS, PackedForest, Records
from robustsat.engines.search.workspace import DEAD, Walk
from robustsat.jit import innermost, subkernel

_WIDTH_MASK = 2**WIDTH_BITS - 1


@innermost
def gain_of(forest: PackedForest, goal: Records, leaf: int) -> int:
    """As `models/goals.py` defines it for a margin."""
    row = forest.nodes[np.uint32(leaf)].left
    return _gain_in(forest.units, row, goal.plus, goal.minus, goal.slack)


@innermost
def _gain_in(units: Ints, row: int, plus: int, minus: int, slack: int) -> int:
    first, width = _header_of(units, row)
    more = units[np.uint32(row + 1 + min((plus - first) & _WIDTH_MASK, width))]
    less = units[np.uint32(row + 1 + min((minus - first) & _WIDTH_MASK, width))]
    return (more >> 1) - (less >> 1) + (slack & -((more | less) & 1))


@innermost
def _header_of(units: Ints, row: int) -> tuple[int, int]:
    return units[np.uint32(row)] >> WIDTH_BITS, units[np.uint32(row)] & _WIDTH_MASK


@innermost
def _score(forest: PackedForest, edge: Records, plus: int, minus: int, slack: int) -> int:
    """The gain at the end of an edge, or DEAD at a split. The processor could not guess which."""
    at_split = int(edge.below == 0) - 1
    row = forest.nodes[edge.node].left & ~at_split
    return _gain_in(forest.units, row, plus, minus, slack) + (DEAD & at_split)


@subkernel
def add_best_leaves(
    forest: PackedForest, goal: Records, trees: int, state: Records, walk: Walk
) -> None:
    """Set the bound to the sum of each tree's best leaf."""
    plus, minus, slack = goal.plus, goal.minus, goal.slack
    for t in range(trees):
        walk.best[t] = _score(forest, walk.edges[t], plus, minus, slack)
    for edge in walk.edges[trees : state.edges]:
        walk.best[edge.tree] = max(walk.best[edge.tree], _score(forest, edge, plus, minus, slack))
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
        if walk.edges[t].below:
            _add_extremes(forest, t, walk)
            continue
        row = forest.nodes[walk.edges[t].node].left
        first, width = _header_of(forest.units, row)
        for k in range(width):
            units, each = forest.units[np.uint32(row + 1 + k)] >> 1, walk.sums[np.uint32(first + k)]
            each.low, each.high = each.low + units, each.high + units
    state.work += state.edges // 4


@innermost
def _add_extremes(forest: PackedForest, tree: int, walk: Walk) -> None:
    """This takes time for the sums that the tree's leaves touch, and none for the others."""
    leaves, touched, waiting, walk.stack[0] = 0, 0, 1, tree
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


@innermost
def _note_leaf(forest: PackedForest, node: int, walk: Walk, touched: int) -> int:
    """Return how many sums the leaves of this tree have touched by now."""
    row = forest.nodes[node].left
    first, width = _header_of(forest.units, row)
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
