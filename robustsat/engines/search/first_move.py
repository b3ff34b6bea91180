"""The bound by first moves, for a budget that counts changes. A node costs a walk of the trees.

A feature is *pinned* while it may stay at home. Each tree has a *base*: its best leaf that needs no
pinned feature to move. The path to any other leaf has a first such move, which is charged with all
that the leaf adds to the base. With r changes left, the bases and the r dearest features bound the
total. That is the dual bound with the charges for multipliers, and is logged as such.

Invariant: each feature's `low` and `high` are its first and last cell on the current branch.
"""

import numpy as np

from robustsat.engines.search import branching, local_search
from robustsat.engines.search.forest import Records
from robustsat.engines.search.proof_log import THEN_CLOSED, log_step
from robustsat.engines.search.workspace import (
    CLOSED,
    DEAD,
    DIVIDED,
    FOUND,
    GIVEN_UP,
    FactorGraph,
    Reachable,
    Task,
    Workspace,
)
from robustsat.jit import inlined, innermost, subkernel

MOST_MOVES = 16


@subkernel
def applies(state: Records) -> bool:
    is_plain = state.goals == 1 and not (state.has_sets or state.maximising)
    return is_plain and state.budgeted and not state.blurs and state.radius <= MOST_MOVES


@subkernel
def start(state: Records, reach: Reachable) -> None:
    """Note the best gain beneath each split, whose children come after it.

    A sweep of the dual costs the square of a tree's size, and the patience grows to match.
    """
    state.patience *= (state.leaves / max(state.trees, 1)) ** 2 / 5
    for s in range(state.splits - 1, -1, -1):
        split = reach.splits[s]
        split.best = max(_best_under(reach, split.left), _best_under(reach, split.right))


@innermost
def _best_under(reach: Reachable, at: int) -> int:
    return reach.splits[np.uint32(at)].best if at >= 0 else reach.leaves[np.uint32(~at)].gain


@inlined
def visit(task: Task, workspace: Workspace, node: Records) -> int:
    state, reach, graph = workspace.state[0], workspace.reach, workspace.graph
    if state.patience <= 0 or node.entered:
        return GIVEN_UP
    state.patience -= 1
    left = _enter(state, graph, workspace.trail, node)
    if left < 0:
        log_step(state, graph, task.log, THEN_CLOSED, -1, False)
        return CLOSED
    bases = _charge_trees(workspace, left)
    dearest, charges, price = _dearest(state, graph, left)
    if bases + charges < state.need:
        if len(task.log) and left:
            _set_multipliers(state, graph, price)
        log_step(state, graph, task.log, THEN_CLOSED, -1, left > 0)
        return CLOSED
    if bases < state.need:
        feature = graph.features[dearest]
        state.upper = feature.rise >= feature.fall
        state.boundary = feature.home + state.upper
        return DIVIDED
    _pull_at_moved(workspace)
    branching.choose_cut(state, graph)
    if state.boundary >= 0:
        return DIVIDED
    node.entered = True  # should this candidate fail, the dual takes the node
    _go_to_picks(workspace)
    local_search.place(task.forest, state, reach, graph)
    return FOUND if local_search.succeeds(state) else GIVEN_UP


@subkernel
def _enter(state: Records, graph: FactorGraph, trail: Records, node: Records) -> int:
    """Narrow the features to the node's branch, and return how many changes are left."""
    state.depth, step = node.depth, trail[node.depth]
    step.boundary, step.upper = node.boundary, node.upper
    for feature in graph.features[: state.features]:
        feature.low, feature.high = feature.first_cell, feature.end_cell - 1
        feature.fall = feature.rise = 0
    for step in trail[2 : node.depth + 1]:
        feature = graph.features[graph.cells[step.boundary].feature]
        if step.upper:
            feature.low = step.boundary
        else:
            feature.high = step.boundary - 1
    left = int(state.radius)
    for feature in graph.features[: state.features]:
        feature.has_moved = not feature.low <= feature.home <= feature.high
        left -= feature.has_moved
    state.work += state.features
    return left


@subkernel
def _charge_trees(workspace: Workspace, left: int) -> int:
    """Pick each tree's base, and charge the first moves. Return the total of the bases."""
    state, reach, graph = workspace.state[0], workspace.reach, workspace.graph
    firsts, bases = workspace.scratch.boundaries, state.constant
    state.stamp += 1
    for t in range(state.trees):
        pick = workspace.picking.picks[0, t]
        count = _walk_for_free(workspace, reach.trees[t].first_split, pick)
        base = reach.leaves[pick.leaf].gain
        bases += base
        for position in range(count if left else 0):
            split = reach.splits[np.uint32(firsts[position])]
            feature, slot = graph.features[split.feature], graph.slots[split.slot]
            if slot.charged != state.stamp:
                slot.charged, slot.fall, slot.rise = state.stamp, 0, 0
            rises = feature.home < split.boundary
            charged = slot.rise if rises else slot.fall
            more = _best_after(workspace, split, left - 1, base + charged) - base - charged
            slot.rise += more * rises
            slot.fall += more * (not rises)
            feature.rise += more * rises
            feature.fall += more * (not rises)
    return bases


@innermost
def _walk_for_free(workspace: Workspace, root: int, pick: Records) -> int:
    """Pick the best leaf that takes no further change, and list the splits of first moves."""
    reach, features = workspace.reach, workspace.graph.features
    stack, firsts = workspace.scratch.turns, workspace.scratch.boundaries
    at, top, count, best, worst, steps = root, 0, 0, DEAD, -DEAD, 0
    while True:
        while at >= 0:
            split = reach.splits[np.uint32(at)]
            feature = features[np.uint32(split.feature)]
            is_open = (feature.low < split.boundary) & (split.boundary <= feature.high)
            firsts[count], stack[top].at = at, split.right
            count += is_open & (not feature.has_moved)
            top += is_open & feature.has_moved
            goes_right = (feature.low if feature.has_moved else feature.home) >= split.boundary
            at, steps = split.right if goes_right else split.left, steps + 1
        gain = reach.leaves[np.uint32(~at)].gain
        pick.leaf = ~at if gain > best else pick.leaf
        best, worst = max(best, gain), min(worst, gain)
        if not top:
            break
        top -= 1
        at = stack[top].at
    pick.regret = best - worst
    workspace.state[0].work += steps // 2
    return count


@innermost
def _best_after(workspace: Workspace, first: Records, left: int, best: int) -> int:
    """At least `best`, and the gain of any leaf that this move and `left` others reach.

    A path's moves are stacked by feature, since a later split on one of them costs nothing.
    """
    reach, features = workspace.reach, workspace.graph.features
    stack, moves = workspace.scratch.turns, workspace.scratch.moves
    at = first.right if features[first.feature].home < first.boundary else first.left
    top, count, moves[0], steps = 0, 1, first.feature, 0
    while True:
        while at >= 0 and reach.splits[np.uint32(at)].best > best:
            split = reach.splits[np.uint32(at)]
            feature = features[np.uint32(split.feature)]
            is_free = feature.has_moved
            for position in range(count):
                is_free |= moves[position] == split.feature
            goes_right = (feature.low if feature.has_moved else feature.home) >= split.boundary
            is_open = (feature.low < split.boundary) & (split.boundary <= feature.high)
            turn = stack[top]
            turn.at = split.left if goes_right else split.right
            turn.moves, turn.feature = count, -1 if is_free else split.feature
            top += is_open & (is_free | (count <= left))
            at, steps = split.right if goes_right else split.left, steps + 1
        if at < 0:
            best = max(best, reach.leaves[np.uint32(~at)].gain)
        if not top:
            break
        top -= 1
        at, count = stack[top].at, stack[top].moves
        moves[count] = stack[top].feature
        count += stack[top].feature >= 0
    workspace.state[0].work += 1 + steps // 2
    return best


@subkernel
def _dearest(state: Records, graph: FactorGraph, left: int) -> tuple[int, int, int]:
    """The feature with the highest charge; the sum of the `left` highest, and the last of those."""
    dearest, total, above, price = -1, 0, -DEAD, 0
    while left:
        price = count = 0
        for f in range(state.features):
            charge = max(graph.features[f].fall, graph.features[f].rise)
            if price < charge < above:
                dearest = f if above == -DEAD else dearest
                price, count = charge, 0
            count += charge == price
        count = min(count, left) if price else left
        total, left, above = total + count * price, left - count, price
    return dearest, total, price


@subkernel
def _set_multipliers(state: Records, graph: FactorGraph, price: int) -> None:
    state.price = price * int(state.radius)
    for feature in graph.features[: state.features]:
        for slot in graph.slots[feature.first_slot : feature.end_slot]:
            for segment in graph.segments[slot.first_segment : slot.end_segment]:
                falls, rises = segment.end_cell <= feature.home, segment.first_cell > feature.home
                charge = slot.fall * falls + slot.rise * rises
                segment.multiplier = -charge * (slot.charged == state.stamp)


@subkernel
def _pull_at_moved(workspace: Workspace) -> None:
    """Only the splits on features that have moved let the bases contradict each other."""
    reach, graph = workspace.reach, workspace.graph
    for t in range(workspace.state[0].trees):
        at, pick = reach.trees[t].first_split, workspace.picking.picks[0, t]
        while at >= 0 and pick.regret > 0:
            split = reach.splits[np.uint32(at)]
            feature, goes_right = graph.features[split.feature], pick.leaf >= split.middle_leaf
            if feature.has_moved and feature.low < split.boundary <= feature.high:
                graph.pulls[np.uint32(split.boundary), np.uint32(goes_right)] += pick.regret
            at = split.right if goes_right else split.left


@subkernel
def _go_to_picks(workspace: Workspace) -> None:
    """A tree without regret gives its base at any point of the node."""
    state = workspace.state[0]
    for feature in workspace.graph.features[: state.features]:
        feature.at = min(max(feature.home, feature.low), feature.high)
    for t in range(state.trees):
        pick = workspace.picking.picks[0, t]
        if pick.regret > 0:
            local_search.go_to_leaf(workspace.reach, workspace.graph, t, pick.leaf)
