"""Group the splits into slots, and cut each slot into segments."""

from robustsat.arrays import Ints
from robustsat.engines.search.factor_graph.cells import cell_above
from robustsat.engines.search.forest import PackedForest, Records
from robustsat.engines.search.workspace import ALIVE, FactorGraph, Reachable, Scratch
from robustsat.jit import innermost, subkernel


@subkernel
def make_slots(
    forest: PackedForest, state: Records, reach: Reachable, graph: FactorGraph, scratch: Scratch
) -> None:
    _locate_splits(forest.nodes, state, reach, graph.cells, scratch.cell_above)
    _sort_splits_by_feature(state, reach, graph.features, scratch.by_feature)
    state.slots = state.segments = first = 0
    for f in range(state.features):
        feature = graph.features[f]
        feature.first_slot = state.slots
        while first < feature.splits:
            tree, end = reach.splits[scratch.by_feature[first]].tree, first + 1
            while end < feature.splits and reach.splits[scratch.by_feature[end]].tree == tree:
                end += 1
            slot = graph.slots[state.slots]
            slot.tree, slot.died, slot.walked, slot.charged = tree, ALIVE, -1, -1
            slot.first_split, slot.end_split = first, end
            count = _list_boundaries(forest, state, reach, graph, scratch, feature)
            _make_segments(state, graph, feature, scratch.boundaries, count)
            state.slots += 1
            first = end
        feature.end_slot = state.slots
    state.work += 4 * state.splits


@subkernel
def _locate_splits(
    nodes: Records, state: Records, reach: Reachable, cells: Records, cell_above: Ints
) -> None:
    state.has_sets = False
    for split in reach.splits[: state.splits]:
        if split.rank >= 0:
            split.boundary = cell_above[split.rank]
            split.feature = cells[split.boundary].feature
        else:
            split.boundary, split.feature = -1, reach.spans[nodes[split.node].feature].feature
            state.has_sets = True


@subkernel
def _sort_splits_by_feature(
    state: Records, reach: Reachable, features: Records, order: Ints
) -> None:
    """A stable counting sort. It leaves the end of each feature's splits in `splits`."""
    for split in reach.splits[: state.splits]:
        features[split.feature].splits += 1
    start = 0
    for f in range(state.features):
        features[f].splits, start = start, start + features[f].splits
    for s in range(state.splits):
        feature = features[reach.splits[s].feature]
        order[feature.splits] = s
        feature.splits += 1


@innermost
def _list_boundaries(
    forest: PackedForest,
    state: Records,
    reach: Reachable,
    graph: FactorGraph,
    scratch: Scratch,
    feature: Records,
) -> int:
    """List the cell above each cut of the newest slot, and tell its splits. Return the count."""
    slot, span, count = graph.slots[state.slots], reach.spans[feature.variable], 0
    for position in range(slot.first_split, slot.end_split):
        split = reach.splits[scratch.by_feature[position]]
        split.slot = state.slots
        if split.boundary >= 0:
            scratch.boundaries[count], graph.cells[split.boundary].cut = split.boundary, split.cut
            count += 1
            continue
        for cut in range(split.cut, forest.details[split.node].end_cut):
            cell = cell_above(forest, cut, span, feature, scratch)
            if feature.first_cell < cell < feature.end_cell:
                scratch.boundaries[count], graph.cells[cell].cut = cell, cut
                count += 1
    return count


@innermost
def _make_segments(
    state: Records, graph: FactorGraph, feature: Records, boundaries: Ints, count: int
) -> None:
    _sort(boundaries, count)
    boundaries[count] = feature.end_cell
    slot, cell = graph.slots[state.slots], feature.first_cell
    slot.first_segment = state.segments
    for position in range(count + 1):
        if boundaries[position] > cell:
            segment = graph.segments[state.segments]
            segment.first_cell, segment.end_cell = cell, boundaries[position]
            segment.multiplier, segment.cut = 0, graph.cells[cell].cut
            state.segments += 1
            cell = boundaries[position]
    slot.end_segment = state.segments


@innermost
def _sort(values: Ints, count: int) -> None:
    """Shell sort: Numba's own sort allocates, and is slow to compile."""
    gap = count
    while gap > 1:
        gap = gap // 3 + 1 if gap > 12 else 1
        for position in range(gap, count):
            value, hole = values[position], position
            while hole >= gap and values[hole - gap] > value:
                values[hole] = values[hole - gap]
                hole -= gap
            values[hole] = value
