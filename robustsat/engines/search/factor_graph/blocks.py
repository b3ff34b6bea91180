"""Divide each slot's leaves into blocks. Only the dual bound needs them."""

from robustsat.engines.search.factor_graph.cells import cell_above
from robustsat.engines.search.forest import PackedForest, Records
from robustsat.engines.search.workspace import FactorGraph, Reachable, Scratch
from robustsat.jit import innermost, subkernel


@subkernel
def make_blocks(
    forest: PackedForest, state: Records, reach: Reachable, graph: FactorGraph, scratch: Scratch
) -> None:
    state.blocks = state.runs = state.price = scanned = 0
    for f in range(state.features):
        feature = graph.features[f]
        for s in range(feature.first_slot, feature.end_slot):
            slot = graph.slots[s]
            for g in range(slot.first_segment, slot.end_segment):
                graph.cells[graph.segments[g].first_cell].segment = g
            graph.cells[feature.end_cell].segment = slot.end_segment
            _divide_leaves(forest, state, reach, graph, scratch, slot)
            scanned += reach.trees[slot.tree].end_leaf - reach.trees[slot.tree].first_leaf
    state.floor = -(2**60 // max(state.slots, 2**12))
    state.size = 2 * state.blocks + state.cells + scanned // 16
    state.work += 4 * state.splits


@innermost
def _divide_leaves(
    forest: PackedForest,
    state: Records,
    reach: Reachable,
    graph: FactorGraph,
    scratch: Scratch,
    slot: Records,
) -> None:
    """Sweep the tree's leaves. The stack holds the sides of the splits that enclose `leaf`."""
    tree, stack, whole = reach.trees[slot.tree], scratch.sides, graph.runs[state.runs]
    whole.first_segment, whole.end_segment = slot.first_segment, slot.end_segment
    stack[0].end_leaf, stack[0].first_run = tree.end_leaf, state.runs
    stack[0].end_run = state.runs = state.runs + 1
    slot.first_block = state.blocks
    top, leaf, position = 0, tree.first_leaf, slot.first_split
    while top >= 0:
        side, split = (
            stack[top],
            reach.splits[scratch.by_feature[min(position, slot.end_split - 1)]],
        )
        enters = position < slot.end_split and split.first_leaf < side.end_leaf
        stop = split.first_leaf if enters else side.end_leaf
        block = graph.blocks[state.blocks]
        block.first_leaf, block.end_leaf, block.watched = leaf, stop, leaf
        block.first_run, block.end_run = side.first_run, side.end_run
        state.blocks += stop > leaf
        leaf = stop
        if not enters:
            top -= 1
            continue
        for goes_right in range(1, -1, -1):
            top += 1
            stack[top].end_leaf = split.end_leaf if goes_right else split.middle_leaf
            stack[top].first_run = state.runs
            if split.boundary < 0:
                _add_runs_of_set(forest, state, reach, graph, scratch, split, side, goes_right)
            else:
                middle = graph.cells[split.boundary].segment
                low, high = (
                    (middle, slot.end_segment) if goes_right else (slot.first_segment, middle)
                )
                _add_overlaps(state, graph.runs, side, low, high)
            stack[top].end_run = state.runs
        position += 1
    slot.end_block = slot.end_all = state.blocks


@subkernel
def _add_runs_of_set(
    forest: PackedForest, state: Records, reach: Reachable, graph: FactorGraph, scratch: Scratch,
    split: Records, side: Records, goes_right: int,
) -> None:  # fmt: skip
    """The stretches between a split's cuts go left and right in turn."""
    feature, detail = graph.features[split.feature], forest.details[split.node]
    span, start = reach.spans[feature.variable], feature.first_cell
    for cut in range(detail.first_cut, detail.end_cut + 1):
        is_last = cut == detail.end_cut
        end = feature.end_cell if is_last else cell_above(forest, cut, span, feature, scratch)
        if (cut - detail.first_cut) & 1 == goes_right:
            _add_overlaps(
                state, graph.runs, side, graph.cells[start].segment, graph.cells[end].segment
            )
        start = end


@innermost
def _add_overlaps(state: Records, runs: Records, side: Records, first: int, end: int) -> None:
    """Add the parts of a side's runs that lie among these segments."""
    for r in range(side.first_run, side.end_run):
        low, high = max(first, runs[r].first_segment), min(end, runs[r].end_segment)
        if low < high:
            runs[state.runs].first_segment, runs[state.runs].end_segment = low, high
            state.runs += 1
