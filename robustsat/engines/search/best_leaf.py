"""The bound by best leaves, for boxes. A node costs a small part of a dual sweep.

Each tree *picks* its best live leaf, and their total is the bound. Boxes that meet in pairs have a
common point, so either one point reaches all the picks, or they contest a cut. Branching there
deletes a pick in each child.

Invariant: at each depth, the bits of `live` hold every leaf that the box of that depth meets.
"""

import numpy as np

from robustsat.arrays import Ints
from robustsat.engines.search import branching, local_search
from robustsat.engines.search.forest import Records
from robustsat.engines.search.nogoods import are_nogood, is_live
from robustsat.engines.search.proof_log import THEN_CLOSED, is_full, log_step
from robustsat.engines.search.workspace import (
    CLOSED,
    DEAD,
    DEEPEST_BOX,
    DIVIDED,
    FOUND,
    GIVEN_UP,
    OFFERED,
    Task,
    Workspace,
)
from robustsat.intrinsics import trailing_zeros
from robustsat.jit import inlined, innermost, subkernel

_LEAST_REGRET = 2.0**30  # in units of gain, so that a pick with a tied rival pulls too
# A closed node earns patience for its part of the whole tree, times this many nodes. The dual is
# slower to prove a maximum than a verdict, so there the best leaves are given longer.
MOST_NODES, MOST_MAXIMISING_NODES = 10_000, 300_000


@inlined
def visit(task: Task, workspace: Workspace, node: Records) -> int:
    """The log of these nodes has to end in the call that it began in, so they never pause."""
    state, graph = workspace.state[0], workspace.graph
    if state.patience <= 0 or state.work >= state.work_limit or is_full(state, task.log):
        return GIVEN_UP
    state.depth = node.depth
    state.work += 2 + state.trees + state.cells // 8
    state.patience -= 1
    if _is_hopeless(task, workspace, node):
        log_step(state, graph, task.log, THEN_CLOSED, -1, False)
        most = MOST_MAXIMISING_NODES if state.maximising else MOST_NODES
        state.patience += most / (1 << (node.depth - 1))
        return CLOSED
    if node.entered or node.depth == DEEPEST_BOX:
        return GIVEN_UP
    branching.pull_by_picks(workspace, node.depth)
    branching.choose_cut(state, graph)
    if state.boundary >= 0:
        return DIVIDED
    # The node stays open, until a higher need or a nogood closes it.
    node.entered, state.logged = True, state.first_logged
    if not state.maximising:  # should this candidate fail, a proof has to start again
        state.patience = 0
    _go_to_picks(workspace, node.depth)
    local_search.place(task.forest, state, workspace.reach, graph)
    return FOUND if local_search.succeeds(state) else OFFERED


@inlined
def _is_hopeless(task: Task, workspace: Workspace, node: Records) -> bool:
    state, bound = workspace.state[0], _pick_leaves(workspace, node)
    if state.maximising and state.need <= bound < state.accept and state.has_nogood:
        live = workspace.picking.live[node.depth]
        return are_nogood(task.forest.details, state, workspace.reach, live)
    return bound < state.need


@subkernel
def _pick_leaves(workspace: Workspace, node: Records) -> int:
    """Enter a node, replace the picks that it deletes, and return the picks' total."""
    state, reach, picking = workspace.state[0], workspace.reach, workspace.picking
    live, parent, total = picking.live[node.depth], node.depth - 1, state.constant
    for word in range((state.leaves >> 6) + 1):
        live[word] = picking.live[parent, word] if parent else -1
    if parent:
        _delete_other_side(workspace, node, live)
    for t in range(state.trees):
        pick, earlier = picking.picks[node.depth, t], picking.picks[parent, t]
        if parent and is_live(live, earlier.leaf) & is_live(live, earlier.runner_up):
            pick.leaf, pick.runner_up, pick.regret = earlier.leaf, earlier.runner_up, earlier.regret
        else:
            _pick(reach.leaves, reach.trees[t], live, pick)
        total += reach.leaves[np.uint32(pick.leaf)].gain
    return total


@innermost
def _delete_other_side(workspace: Workspace, node: Records, live: Ints) -> None:
    graph, boundary = workspace.graph, node.boundary
    feature = graph.features[graph.cells[boundary].feature]
    for position in range(graph.slots[feature.first_slot].first_split, feature.splits):
        split = workspace.reach.splits[np.uint32(workspace.scratch.by_feature[np.uint32(position)])]
        if node.upper:
            first, end, is_shut = split.first_leaf, split.middle_leaf, split.boundary <= boundary
        else:
            first, end, is_shut = split.middle_leaf, split.end_leaf, split.boundary >= boundary
        for word in range(first >> 6, ((end - 1) >> 6) + 1):
            live[np.uint32(word)] &= ~(_bits(first, end, word) * is_shut)


@innermost
def _bits(first: int, end: int, word: int) -> int:
    """The part of a range that lies in one word, which it must meet."""
    low, high = max(first - 64 * word, 0), min(end - 64 * word, 64)
    return (-1 << low) & ~(-2 << (high - 1))


@innermost
def _pick(leaves: Records, tree: Records, live: Ints, pick: Records) -> None:
    """Its *regret* is its lead over the runner-up. A lone leaf has none: it covers the box."""
    chosen, runner_up, best, second = 0, 0, DEAD, DEAD
    for word in range(tree.first_leaf >> 6, ((tree.end_leaf - 1) >> 6) + 1):
        bits = live[np.uint32(word)] & _bits(tree.first_leaf, tree.end_leaf, word)
        while bits:
            leaf = word * 64 + trailing_zeros(bits)
            bits &= bits - 1
            gain = leaves[np.uint32(leaf)].gain
            runner_up = chosen if gain > best else leaf if gain > second else runner_up
            chosen = leaf if gain > best else chosen
            best, second = max(best, gain), max(second, min(best, gain))
    pick.leaf, pick.runner_up, pick.regret = chosen, chosen, 0
    if second > DEAD:
        pick.runner_up, pick.regret = runner_up, best - second + _LEAST_REGRET


@subkernel
def _go_to_picks(workspace: Workspace, depth: int) -> None:
    """Put the incumbent in the nearest cells that reach picks which contest no cut."""
    state, reach, features = workspace.state[0], workspace.reach, workspace.graph.features
    for feature in features[: state.features]:
        feature.at = feature.home
    for t in range(state.trees):
        local_search.go_to_leaf(reach, workspace.graph, t, workspace.picking.picks[depth, t].leaf)
