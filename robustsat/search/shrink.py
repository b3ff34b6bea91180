"""Build the grid of cells, slots and blocks from the splits that the ball reaches."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from robustsat.arrays import Ints
from robustsat.jit import subkernel
from robustsat.search.ball import above, share_of
from robustsat.search.forest import Forest, Records
from robustsat.search.problem import ALIVE, Grid, Index, Reach


@subkernel
def link_splits(forest: Forest, state: Records, reach: Reach, used_ranks: Ints) -> None:
    """Give each split its children and last leaf, and mark the cuts that lie in the box."""
    for t in range(state.trees):
        tree = reach.trees[t]
        for s in range(tree.end_split - 1, tree.first_split - 1, -1):
            split = reach.splits[s]
            split.tree = t
            split.left = s + 1 if split.middle_leaf > split.first_leaf + 1 else ~split.first_leaf
            right = reach.splits[split.right]
            if split.right < tree.end_split and right.first_leaf == split.middle_leaf:
                split.end_leaf = right.end_leaf
            else:
                split.right, split.end_leaf = ~split.middle_leaf, split.middle_leaf + 1
            detail = forest.details[split.node]
            for c in range(detail.first_cut, detail.end_cut):
                cut = forest.cuts[c]
                if reach.spans[cut.feature].low <= cut.value < reach.spans[cut.feature].high:
                    used_ranks[cut.rank >> 6] |= 1 << (cut.rank & 63)
    for leaf in range(state.leaves):
        reach.leaves[leaf].died = ALIVE


@subkernel
def make_cells(forest: Forest, state: Records, spans: Records, grid: Grid, index: Index) -> None:
    """Turn the marked cuts into features and cells. A spare cell follows each feature's last."""
    features, cell, variable = 0, -1, -1
    for word in range(len(index.used_ranks)):
        bits, index.used_ranks[word] = index.used_ranks[word], 0
        while bits:
            rank = word * 64 + trailing_zeros(bits)
            bits &= bits - 1
            cut = forest.ranked[rank]
            if cut.feature != variable:
                variable, cell = cut.feature, cell + 1
                feature = grid.features[features]
                feature.variable, feature.first_cell, feature.home = variable, cell, cell
                feature.splits = feature.term = 0
                spans[variable].feature = features
                _reset_cell(grid.cells[cell], features, np.nextafter(spans[variable].low, -np.inf))
                features, cell = features + 1, cell + 1
            _reset_cell(grid.cells[cell], features - 1, cut.value)
            index.cell_above[rank] = cell
            cell += 1
            grid.features[features - 1].end_cell = cell
            grid.features[features - 1].home += cut.value < spans[variable].x
    state.features, state.cells = features, cell + 1


@subkernel
def _reset_cell(cell: Records, feature: int, floor: float) -> None:
    cell.feature, cell.floor, cell.died, cell.share = feature, floor, ALIVE, 0.0


@subkernel
def nearest_value(feature: Records, cells: Records, cell: int, x: float, integer: bool) -> float:
    """The value in a cell that is closest to x."""
    if cell == feature.home:
        return x
    return above(cells[cell].floor, integer) if cell > feature.home else cells[cell + 1].floor


@subkernel
def price_cells(variables: Records, state: Records, spans: Records, grid: Grid) -> None:
    for f in range(state.features):
        feature = grid.features[f]
        variable, x = variables[feature.variable], spans[feature.variable].x
        for cell in range(feature.first_cell, feature.end_cell):
            if cell != feature.home:
                distance = abs(nearest_value(feature, grid.cells, cell, x, variable.integer) - x)
                grid.cells[cell].share = share_of(state, variable.nominal, distance)


@subkernel
def cell_above(forest: Forest, cut: int, span: Records, feature: Records, index: Index) -> int:
    """The first of a feature's cells that lies above a cut, which may be outside the box."""
    if forest.cuts[cut].value < span.low:
        return feature.first_cell
    if forest.cuts[cut].value >= span.high:
        return feature.end_cell
    return index.cell_above[forest.cuts[cut].rank]


@subkernel
def make_slots(forest: Forest, state: Records, reach: Reach, grid: Grid, index: Index) -> None:
    """Group the splits by feature and tree, and build a slot from each group."""
    _sort_splits_by_feature(forest, state, reach, grid.features, index.by_feature)
    state.slots = state.segments = state.blocks = state.runs = 0
    first = 0
    for f in range(state.features):
        feature = grid.features[f]
        feature.first_slot = state.slots
        while first < feature.splits:
            tree, end = reach.splits[index.by_feature[first]].tree, first + 1
            while end < feature.splits and reach.splits[index.by_feature[end]].tree == tree:
                end += 1
            slot = grid.slots[state.slots]
            slot.tree, slot.died, slot.walked = tree, ALIVE, -1
            _make_segments(forest, state, reach, grid, index, feature, first, end)
            _make_blocks(forest, state, reach, grid, index, feature, first, end)
            state.slots += 1
            first = end
        feature.end_slot = state.slots
    for leaf in range(state.leaves):
        grid.scores[leaf] = reach.leaves[leaf].gain
    state.floor = -(2**60 // max(state.slots, 2**12))
    state.price = state.depth = 0
    state.work += 10 * state.splits


@subkernel
def _sort_splits_by_feature(
    forest: Forest, state: Records, reach: Reach, features: Records, order: Ints
) -> None:
    """A stable counting sort. It leaves the end of each feature's splits in `splits`."""
    for s in range(state.splits):
        split = reach.splits[s]
        split.feature = reach.spans[forest.nodes[split.node].feature].feature
        features[split.feature].splits += 1
    start = 0
    for f in range(state.features):
        features[f].splits, start = start, start + features[f].splits
    for s in range(state.splits):
        feature = features[reach.splits[s].feature]
        order[feature.splits] = s
        feature.splits += 1


@subkernel
def _make_segments(
    forest: Forest, state: Records, reach: Reach, grid: Grid, index: Index,
    feature: Records, first: int, end: int,
) -> None:  # fmt: skip
    """Cut the feature at the cuts of these splits, and tell each boundary cell its segment."""
    span, boundaries, count = reach.spans[feature.variable], index.boundaries, 0
    for position in range(first, end):
        split = reach.splits[index.by_feature[position]]
        detail = forest.details[split.node]
        for cut in range(detail.first_cut, detail.end_cut):
            cell = cell_above(forest, cut, span, feature, index)
            split.boundary = cell if detail.end_cut == detail.first_cut + 1 else -1
            if feature.first_cell < cell < feature.end_cell:
                boundaries[count], grid.cells[cell].cut = cell, cut
                count += 1
        split.slot = state.slots
    _sort(boundaries, count)
    boundaries[count] = feature.end_cell
    slot, cell = grid.slots[state.slots], feature.first_cell
    slot.first_segment = state.segments
    for position in range(count + 1):
        if boundaries[position] > cell:
            segment = grid.segments[state.segments]
            segment.first_cell, segment.end_cell = cell, boundaries[position]
            segment.multiplier, segment.alive, segment.cut = 0, True, grid.cells[cell].cut
            grid.cells[cell].segment = state.segments
            state.segments += 1
            cell = boundaries[position]
    slot.end_segment = grid.cells[feature.end_cell].segment = state.segments


@subkernel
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


@subkernel
def _make_blocks(
    forest: Forest, state: Records, reach: Reach, grid: Grid, index: Index,
    feature: Records, first: int, end: int,
) -> None:  # fmt: skip
    """Sweep the tree's leaves. The stack holds the sides of the splits that enclose `leaf`."""
    slot, stack, span = grid.slots[state.slots], reach.frames, reach.spans[feature.variable]
    tree, whole = reach.trees[slot.tree], grid.runs[state.runs]
    whole.first_segment, whole.end_segment = slot.first_segment, slot.end_segment
    stack[0].end_leaf, stack[0].first_run = tree.end_leaf, state.runs
    state.runs += 1
    stack[0].end_run, slot.first_block = state.runs, state.blocks
    top, leaf, position = 0, tree.first_leaf, first
    while top >= 0:
        side, split = stack[top], reach.splits[index.by_feature[min(position, end - 1)]]
        enters = position < end and split.first_leaf < side.end_leaf
        stop = split.first_leaf if enters else side.end_leaf
        if stop > leaf:
            block = grid.blocks[state.blocks]
            block.first_leaf, block.end_leaf, block.term = leaf, stop, 0
            block.first_run, block.end_run = side.first_run, side.end_run
            state.blocks += 1
            leaf = stop
        if not enters:
            top -= 1
            continue
        for goes_right in range(1, -1, -1):
            top += 1
            stack[top].end_leaf = split.end_leaf if goes_right else split.middle_leaf
            stack[top].first_run = state.runs
            start, detail = feature.first_cell, forest.details[split.node]
            for cut in range(detail.first_cut, detail.end_cut + 1):
                last = cut == detail.end_cut
                beyond = feature.end_cell if last else cell_above(forest, cut, span, feature, index)
                if (cut - detail.first_cut) & 1 == goes_right:
                    low, high = grid.cells[start].segment, grid.cells[beyond].segment
                    _add_overlaps(state, grid.runs, side, low, high)
                start = beyond
            stack[top].end_run = state.runs
        position += 1
    slot.end_block = state.blocks


@subkernel
def _add_overlaps(state: Records, runs: Records, side: Records, first: int, end: int) -> None:
    for r in range(side.first_run, side.end_run):
        low, high = max(first, runs[r].first_segment), min(end, runs[r].end_segment)
        if low < high:
            runs[state.runs].first_segment, runs[state.runs].end_segment = low, high
            state.runs += 1
