"""Walk the trees inside the ball, and keep what it reaches.

An *edge* runs from a root, or from a split with two open sides, down to the next such split or to
a leaf. Edge t starts at the root of the t-th tree, and a split's two edges come later, in a pair.
The edges do not depend on the goals, and a search leaves them as they are for the next.
"""

import numpy as np

from robustsat.arrays import Ints
from robustsat.engines.search.budget import share_of
from robustsat.engines.search.forest import PackedForest, Records
from robustsat.engines.search.gains import gain_of
from robustsat.engines.search.workspace import ALIVE, SHARE_LIMIT, Reachable, Walk
from robustsat.jit import innermost, subkernel
from robustsat.models.trees import LEAF

FEW_VISITS = 4


@subkernel
def walk_trees(
    forest: PackedForest,
    variables: Records,
    roots: Ints,
    state: Records,
    spans: Records,
    walk: Walk,
) -> None:
    """Find the edges, breadth first through all trees at once.

    The processor cannot guess a turn, so the usual case has no branch: both children are always
    written to the queue, and only its length depends on which of them are open.
    """
    queue, edges = walk.queue, walk.edges
    for t in range(len(roots)):
        queue[t].node, queue[t].edge, edges[t].tree, edges[t].paid_edge = roots[t], t, t, -1
    budgeted, position, wave_end, queued, fresh = state.budgeted, 0, 0, len(roots), len(roots)
    while position < queued:
        if position == wave_end:
            wave_end = queued
            _glide(forest.nodes, spans, queue[position:queued])
        node, edge = queue[position].node, queue[position].edge
        here = forest.nodes[node]
        span = spans[np.uint32(here.feature + (here.feature == LEAF))]
        left, right = span.low <= here.cut, span.high > here.cut
        if (here.feature != LEAF) & (left == right) & (budgeted | (not left)):
            left, right = _open_sides(forest, variables, state, span, edges, node, edge, fresh)
        both = left & right
        edges[edge].node, edges[edge].below = node, fresh * both
        edges[fresh].tree = edges[fresh + 1].tree = edges[edge].tree
        queue[queued].node, queue[queued].edge = (
            here.left + (not left),
            edge + (fresh - edge) * both,
        )
        queue[queued + 1].node, queue[queued + 1].edge = here.left + 1, fresh + 1
        position, queued, fresh = position + 1, queued + left + right, fresh + 2 * both
    state.edges = fresh
    state.work += queued // 3 + len(variables) // 8


@subkernel
def _glide(nodes: Records, spans: Records, wave: Records) -> None:
    """Take forced turns in place. These steps overlap best of all.

    A visit that stops is swapped behind those that go on, so each pass takes only the latter.
    """
    moving = len(wave)
    while moving > FEW_VISITS:
        kept = np.uint32(0)
        for visit in wave[:moving]:
            node, edge, here = visit.node, visit.edge, nodes[visit.node]
            span = spans[np.uint32(here.feature + (here.feature == LEAF))]
            left, right = span.low <= here.cut, span.high > here.cut
            step = (left ^ right) * (here.left + right - np.int64(node))
            visit.node, visit.edge = wave[kept].node, wave[kept].edge
            wave[kept].node, wave[kept].edge = node + step, edge
            kept = np.uint32(kept + (left ^ right))
        moving = int(kept)


@innermost
def _open_sides(
    forest: PackedForest, variables: Records, state: Records, span: Records, edges: Records,
    node: int, edge: int, fresh: int,
) -> tuple[bool, bool]:  # fmt: skip
    """For a set, a missing value or a budget. The side that x takes is always open."""
    detail = forest.details[node]
    if span.x != span.x:
        return detail.nan_left, not detail.nan_left
    variable = forest.nodes[node].feature
    home_right, crosses, share = False, False, 2.0
    for cut in range(detail.first_cut, detail.end_cut):
        value = forest.cuts[cut].value
        home_right ^= value < span.x
        if span.low <= value < span.high:
            crosses = True
            if state.budgeted:
                share = min(share, share_of(state, variables[variable], span.x, value))
    if crosses and state.budgeted:
        if span.high == np.inf:  # to blank the field may be cheaper
            share = min(share, share_of(state, variables[variable], span.x, np.inf))
        edges[fresh + home_right].paid_edge = edges[edge].paid_edge
        crosses = _pay(edges, edges[edge].paid_edge, fresh + (not home_right), variable, share)
    return crosses or not home_right, crosses or home_right


@innermost
def _pay(edges: Records, paid_edge: int, away: int, variable: int, share: float) -> bool:
    """Can the path afford to take the edge `away`? It pays for each variable's furthest move."""
    spent, paid, earlier = edges[paid_edge].spent if paid_edge >= 0 else 0.0, 0.0, paid_edge
    while earlier >= 0 and edges[earlier].variable != variable:
        earlier = edges[earlier].earlier
    if earlier >= 0:
        paid = edges[earlier].share
    edge = edges[away]
    edge.variable, edge.share, edge.earlier = variable, share, paid_edge
    edge.spent = spent + max(share - paid, 0.0)
    edge.paid_edge = away if share > paid else paid_edge
    return edge.spent <= SHARE_LIMIT


@subkernel
def join_equal_leaves(details: Records, state: Records, edges: Records) -> None:
    """A split matters no more if all that the ball reaches beneath it has the same values."""
    for e in range(state.edges - 1, -1, -1):
        edge = edges[e]
        left, right = edges[edge.below], edges[edge.below + 1]
        is_last = edge.below and not (left.below or right.below)
        if is_last and details[left.node].kind == details[right.node].kind:
            edge.node, edge.below = left.node, 0


@subkernel
def list_trees(trees: int, state: Records, walk: Walk, reach: Reachable) -> None:
    """Count each edge's leaves, and keep the trees that have more than one."""
    edges = walk.edges
    for e in range(state.edges - 1, -1, -1):
        below = edges[e].below
        edges[e].leaves = edges[below].leaves + edges[below + 1].leaves if below else 1
    state.trees = state.leaves = state.splits = state.constant = 0
    for t in range(trees):
        root, tree = edges[t], reach.trees[state.trees]
        if not root.below:
            state.constant += walk.best[t]
            continue
        root.kept_tree, tree.term = state.trees, walk.best[t]
        root.first_leaf = tree.first_leaf = tree.watched = state.leaves
        root.split = tree.first_split = state.splits
        state.trees += 1
        state.leaves = tree.end_leaf = state.leaves + root.leaves
        state.splits += root.leaves - 1


@subkernel
def list_splits(
    forest: PackedForest, goal: Records, state: Records, edges: Records, reach: Reachable
) -> None:
    """Number each tree's leaves from left to right, and its splits in preorder."""
    for e in range(state.edges):
        edge = edges[e]
        if not edge.below:
            continue
        split, left, right = reach.splits[edge.split], edges[edge.below], edges[edge.below + 1]
        split.node = edge.node
        split.tree = left.kept_tree = right.kept_tree = edge.kept_tree
        split.first_leaf = left.first_leaf = edge.first_leaf
        split.middle_leaf = right.first_leaf = edge.first_leaf + left.leaves
        split.end_leaf = edge.first_leaf + edge.leaves
        left.split, right.split = edge.split + 1, edge.split + left.leaves
        split.left = left.split if left.below else ~left.first_leaf
        split.right = right.split if right.below else ~right.first_leaf
        for child in (left, right):  # if it is no leaf, one below it overwrites this
            leaf = reach.leaves[child.first_leaf]
            leaf.node, leaf.died = child.node, ALIVE
    for leaf in reach.leaves[: state.leaves]:
        leaf.gain = gain_of(forest, goal, leaf.node)
