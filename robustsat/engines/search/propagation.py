"""Deleting leaves and cells: by a branch, by consistency, and by their own bounds.

A deletion is stamped with the depth of the branch, so backtracking only has to compare stamps.
"""

import numpy as np

from robustsat.engines.search.dual import collect_marginals
from robustsat.engines.search.forest import Records
from robustsat.engines.search.workspace import ALIVE, SHARE_LIMIT, FactorGraph, Live, Reachable
from robustsat.jit import indices, innermost, subkernel


@subkernel
def enter_branch(
    state: Records, leaves: Records, graph: FactorGraph, boundary: int, upper: bool
) -> None:
    """Undo all from `state.depth` on, then keep one side of the cut beneath cell `boundary`."""
    for leaf in range(state.leaves):
        if leaves[leaf].died >= state.depth:
            leaves[leaf].died = ALIVE
    for c in range(state.cells):
        if graph.cells[c].died >= state.depth:
            graph.cells[c].died = ALIVE
    for slot in graph.slots[: state.slots]:
        _revive(slot, graph.blocks, state.depth)
    if boundary >= 0:
        feature = graph.features[graph.cells[boundary].feature]
        for c in indices(feature.first_cell, feature.end_cell):
            if (c >= boundary) != upper:
                graph.cells[c].died = min(graph.cells[c].died, state.depth)


@innermost
def _revive(slot: Records, blocks: Records, depth: int) -> None:
    if slot.died >= depth:
        slot.died = ALIVE
    while slot.end_block < slot.end_all and blocks[slot.end_block].died >= depth:
        slot.end_block += 1


@subkernel
def propagate(state: Records, reach: Reachable, graph: FactorGraph) -> bool:
    """Delete until every live leaf has live cells, and every live cell a leaf in each tree.

    Return whether anything is left.
    """
    since = 0
    while True:
        state.stamp += 1
        started = state.stamp
        for f in range(state.features):
            feature = graph.features[f]
            fresh = feature.changed >= since
            if fresh and not _refresh_segments(graph, feature):
                return False
            for s in indices(feature.first_slot, feature.end_slot):
                slot = graph.slots[s]
                if slot.died == ALIVE and (fresh or reach.trees[slot.tree].changed >= since):
                    _check_slot(state, reach, graph, feature, slot)
        if state.budgeted and not _apply_budget(state, reach, graph):
            return False
        if state.stamp == started:
            return _every_tree_has_a_leaf(state, reach)
        since = started


@subkernel
def _refresh_segments(graph: FactorGraph, feature: Records) -> bool:
    """Count the segments that hold a live cell. Return whether the feature has one."""
    cells, live, feature.least_share = graph.cells, 0, np.inf
    for c in indices(feature.first_cell, feature.end_cell):
        cells[c].live_before = live
        if cells[c].died == ALIVE:
            live, feature.least_share = live + 1, min(feature.least_share, cells[c].share)
    cells[feature.end_cell].live_before = live
    first, last = graph.slots[feature.first_slot], graph.slots[feature.end_slot - 1]
    count = 0
    for segment in graph.segments[first.first_segment : last.end_segment]:
        before = cells[np.uint32(segment.first_cell)].live_before
        segment.first_live = count
        segment.end_live = count = count + (cells[np.uint32(segment.end_cell)].live_before > before)
    return live > 0


@innermost
def _check_slot(
    state: Records, reach: Reachable, graph: FactorGraph, feature: Records, slot: Records
) -> None:
    segments, restricts = graph.segments, False
    live_segments = _count_live(segments, slot)
    for b in range(slot.end_block - 1, slot.first_block - 1, -1):
        block = graph.blocks[np.uint32(b)]
        has_leaf = _has_live_leaf(reach.leaves, block)
        accepted = _support(graph, block) if has_leaf else 0
        restricts |= (accepted > 0) & (accepted < live_segments)
        if not accepted:
            for leaf in indices(block.first_leaf, block.end_leaf * has_leaf):
                _delete(state, reach.leaves[leaf], reach.trees[slot.tree])
            _set_aside(state, graph.blocks, slot, b)
    supported = 0
    for g in indices(slot.first_segment, slot.end_segment):
        segment = segments[g]
        supported, segment.supports = max(supported, segment.supports), 0
        if (supported <= g) & (segment.end_live > segment.first_live):
            for c in indices(segment.first_cell, segment.end_cell):
                _delete(state, graph.cells[c], feature)
    slot.died = slot.died if restricts else state.depth
    state.work += 1 + slot.end_block - slot.first_block


@innermost
def _count_live(segments: Records, owner: Records) -> int:
    first, last = np.uint32(owner.first_segment), np.uint32(owner.end_segment - 1)
    return segments[last].end_live - segments[first].first_live


@innermost
def _set_aside(state: Records, blocks: Records, slot: Records, b: int) -> None:
    """Swap a dead block to just past the slot's end, from where backtracking takes it in again."""
    slot.end_block -= 1
    dead, last = blocks[b], blocks[slot.end_block]
    dead.first_leaf, last.first_leaf = last.first_leaf, dead.first_leaf
    dead.end_leaf, last.end_leaf = last.end_leaf, dead.end_leaf
    dead.first_run, last.first_run = last.first_run, dead.first_run
    dead.end_run, last.end_run = last.end_run, dead.end_run
    dead.watched, last.watched = last.watched, dead.watched
    last.died = state.depth


@innermost
def _has_live_leaf(leaves: Records, owner: Records) -> bool:
    """The one that was alive the last time mostly still is."""
    if leaves[np.uint32(owner.watched)].died == ALIVE:
        return True
    for leaf in indices(owner.first_leaf, owner.end_leaf):
        if leaves[leaf].died == ALIVE:
            owner.watched = leaf
            return True
    return False


@innermost
def _support(graph: FactorGraph, block: Records) -> int:
    """Mark the segments that a block accepts, and count the live ones."""
    accepted = 0
    for r in indices(block.first_run, block.end_run):
        run = graph.runs[r]
        first = graph.segments[np.uint32(run.first_segment)]
        first.supports = max(first.supports, run.end_segment)
        accepted += _count_live(graph.segments, run)
    return accepted


@innermost
def _delete(state: Records, item: Records, owner: Records) -> None:
    if item.died == ALIVE:
        state.stamp += 1
        item.died, owner.changed = state.depth, state.stamp


@subkernel
def _apply_budget(state: Records, reach: Reachable, graph: FactorGraph) -> bool:
    """Delete what costs more than is left once every feature takes its cheapest live cell."""
    left = SHARE_LIMIT
    for f in range(state.features):
        left -= graph.features[f].least_share
    if left < 0:
        return False
    for leaf in range(state.leaves):
        reach.leaves[leaf].extra_share = 0.0
    for f in range(state.features):
        feature = graph.features[f]
        for c in indices(feature.first_cell, feature.end_cell):
            if graph.cells[c].share - feature.least_share > left:
                _delete(state, graph.cells[c], feature)
        for s in indices(feature.first_slot, feature.end_slot):
            if graph.slots[s].died == ALIVE:
                _charge_leaves(reach.leaves, graph, feature, graph.slots[s])
    _delete_costly_leaves(state, reach, left)
    state.work += state.blocks
    return True


@subkernel
def _delete_costly_leaves(state: Records, reach: Reachable, left: float) -> None:
    for t in range(state.trees):
        for leaf in indices(reach.trees[t].first_leaf, reach.trees[t].end_leaf):
            if reach.leaves[leaf].extra_share > left:
                _delete(state, reach.leaves[leaf], reach.trees[t])


@innermost
def _charge_leaves(leaves: Records, graph: FactorGraph, feature: Records, slot: Records) -> None:
    """Shares rise away from x, so the cheapest cell of a run is its nearest, or a blank."""
    for b in indices(slot.first_block, slot.end_block):
        block, share = graph.blocks[b], 2.0
        for r in indices(block.first_run, block.end_run):
            first = graph.segments[graph.runs[r].first_segment].first_cell
            last = graph.segments[graph.runs[r].end_segment - 1].end_cell - 1
            share = min(
                share,
                graph.cells[max(first, min(feature.home, last))].share,
                graph.cells[last].share,
            )
        if share > feature.least_share:
            for leaf in indices(block.first_leaf, block.end_leaf):
                leaves[leaf].extra_share += share - feature.least_share


@subkernel
def _every_tree_has_a_leaf(state: Records, reach: Reachable) -> bool:
    t = 0
    while t < state.trees and _has_live_leaf(reach.leaves, reach.trees[t]):
        t += 1
    return t == state.trees


@subkernel
def delete_hopeless(state: Records, reach: Reachable, graph: FactorGraph, live: Live) -> bool:
    """Delete each cell and leaf that would put the bound below `need`. Say if there was one."""
    started = state.stamp
    for f in range(state.features):
        feature, part = graph.features[f], live.features[f]
        collect_marginals(state, live, part)
        others = state.bound - feature.term
        for slot in live.slots[part.first_slot : part.end_slot]:
            others -= reach.trees[np.uint32(slot.tree)].term
        for cell in live.cells[part.first_cell : part.end_cell]:
            if others + cell.total < state.need:
                _delete(state, graph.cells[cell.source], feature)
    for tree in reach.trees[: state.trees]:
        for leaf in indices(tree.first_live, tree.end_live):
            if state.bound - tree.term + live.scores[leaf] < state.need:
                _delete(state, reach.leaves[live.leaves[leaf]], tree)
    state.work += state.sweep_work // 2
    return state.stamp > started
