"""Local search for a point that reaches the goal. It is a heuristic: it proves nothing.

The current point is each feature's cell `at`. `state.total` and `state.spent` always match it.
"""

from robustsat.engines.search.forest import PackedForest, Records
from robustsat.engines.search.workspace import SHARE_LIMIT, WORK_PER_PHASE, FactorGraph, Reachable
from robustsat.jit import indices, innermost, subkernel


@subkernel
def succeeds(state: Records) -> bool:
    return state.total >= state.accept and state.spent <= state.accept_share


@innermost
def _child(forest: PackedForest, split: Records, cell: int, cells: Records) -> int:
    if split.boundary >= 0:
        return split.right if cell >= split.boundary else split.left
    goes_right, detail = False, forest.details[split.node]
    for cut in indices(detail.first_cut, detail.end_cut):
        goes_right ^= forest.cuts[cut].value <= cells[cell].floor
    return split.right if goes_right else split.left


@innermost
def _follow(
    forest: PackedForest, state: Records, reach: Reachable, graph: FactorGraph, tree: Records
) -> None:
    """Walk the point down a tree, and note the slots on its path."""
    state.stamp += 1
    at, tree.walked = tree.first_split, state.stamp
    while at >= 0:
        split = reach.splits[at]
        slot = graph.slots[split.slot]
        if slot.walked != state.stamp:
            slot.top, slot.walked = at, state.stamp
        at = _child(forest, split, graph.features[split.feature].at, graph.cells)
    tree.leaf = ~at


@subkernel
def place(forest: PackedForest, state: Records, reach: Reachable, graph: FactorGraph) -> None:
    """Evaluate the point from scratch."""
    state.total, state.spent = state.constant, 0.0
    for t in range(state.trees):
        _follow(forest, state, reach, graph, reach.trees[t])
        state.total += reach.leaves[reach.trees[t].leaf].gain
    for f in range(state.features):
        state.spent += graph.cells[graph.features[f].at].share
    state.work += 3 * state.trees


@subkernel
def move(
    forest: PackedForest, state: Records, reach: Reachable, graph: FactorGraph, f: int, cell: int
) -> None:
    feature = graph.features[f]
    state.spent += graph.cells[cell].share - graph.cells[feature.at].share
    feature.at = cell
    for s in indices(feature.first_slot, feature.end_slot):
        tree = reach.trees[graph.slots[s].tree]
        if graph.slots[s].walked == tree.walked:
            state.total -= reach.leaves[tree.leaf].gain
            _follow(forest, state, reach, graph, tree)
            state.total += reach.leaves[tree.leaf].gain


@subkernel
def weigh_moves(
    forest: PackedForest, state: Records, reach: Reachable, graph: FactorGraph, f: int
) -> None:
    """Set each cell's total to what the point gains by moving this feature there."""
    feature, cells = graph.features[f], graph.cells
    current, steps = feature.at, 0
    for c in indices(feature.first_cell, feature.end_cell + 1):
        cells[c].total = 0
    for s in indices(feature.first_slot, feature.end_slot):
        slot = graph.slots[s]
        tree = reach.trees[slot.tree]
        if slot.walked != tree.walked:
            continue
        for g in indices(slot.first_segment, slot.end_segment):
            segment = graph.segments[g]
            if segment.first_cell <= current < segment.end_cell:
                continue
            at, feature.at = slot.top, segment.first_cell
            while at >= 0:
                split = reach.splits[at]
                at = _child(forest, split, graph.features[split.feature].at, cells)
                steps += 1
            change = reach.leaves[~at].gain - reach.leaves[tree.leaf].gain
            cells[segment.first_cell].total += change
            cells[segment.end_cell].total -= change
    feature.at = current
    state.work += steps
    for c in range(feature.first_cell + 1, feature.end_cell):
        cells[c].total += cells[c - 1].total


@innermost
def go_to_leaf(reach: Reachable, graph: FactorGraph, t: int, leaf: int) -> None:
    """Push the point's features just across the cuts on the path to a leaf."""
    at = reach.trees[t].first_split
    while at >= 0:
        split = reach.splits[at]
        feature = graph.features[split.feature]
        if leaf >= split.middle_leaf:
            at, feature.at = split.right, max(feature.at, split.boundary)
        else:
            at, feature.at = split.left, min(feature.at, split.boundary - 1)


@subkernel
def start_from_favourites(state: Records, graph: FactorGraph) -> None:
    """Put each feature in its best cell, as far as the budget goes."""
    spent = 0.0
    for f in range(state.features):
        feature = graph.features[f]
        fits = spent + graph.cells[feature.best].share <= SHARE_LIMIT
        feature.at = feature.best if fits else feature.home
        spent += graph.cells[feature.at].share


@subkernel
def climb(forest: PackedForest, state: Records, reach: Reachable, graph: FactorGraph) -> None:
    """Move one feature after another to its best cell, until success or no gain."""
    f, idle, stop = 0, 0, state.work + WORK_PER_PHASE
    while idle < state.features and not succeeds(state) and state.work < stop:
        feature, cells = graph.features[f], graph.cells
        weigh_moves(forest, state, reach, graph, f)
        best, room = feature.at, state.accept_share - state.spent + cells[feature.at].share
        for c in indices(feature.first_cell, feature.end_cell):
            if cells[c].share <= room and (
                cells[c].total > cells[best].total
                or (cells[c].total == cells[best].total and cells[c].share < cells[best].share)
            ):
                best = c
        idle += 1
        if best != feature.at:
            move(forest, state, reach, graph, f, best)
            idle = 1
        f = (f + 1) % state.features


@subkernel
def economise(forest: PackedForest, state: Records, reach: Reachable, graph: FactorGraph) -> None:
    """Move each feature to the cheapest of its cells that keeps the total that counts."""
    enough = min(state.sure, state.total)
    for f in range(state.features):
        feature, cells = graph.features[f], graph.cells
        if feature.at != feature.home:
            weigh_moves(forest, state, reach, graph, f)
            best = feature.at
            for c in indices(feature.first_cell, feature.end_cell):
                is_enough = state.total + cells[c].total >= enough
                if is_enough and cells[c].share < cells[best].share:
                    best = c
            move(forest, state, reach, graph, f, best)
