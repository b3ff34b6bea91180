"""Cut each feature into cells, at the cuts that the ball's splits still use."""

import numpy as np

from robustsat.arrays import Ints
from robustsat.engines.search.budget import BLANK_FLOOR, above, share_of
from robustsat.engines.search.forest import PackedForest, Records
from robustsat.engines.search.workspace import ALIVE, FactorGraph, Reachable, Scratch
from robustsat.intrinsics import trailing_zeros
from robustsat.jit import innermost, subkernel


@subkernel
def mark_cuts(forest: PackedForest, state: Records, reach: Reachable, used_ranks: Ints) -> None:
    """Mark the cuts that lie in the box. A split with one cut and two open sides has it there."""
    for split in reach.splits[: state.splits]:  # on its own, this loop overlaps its cache misses
        detail = forest.details[split.node]
        split.rank, split.cut = detail.rank, detail.first_cut
    for split in reach.splits[: state.splits]:
        if split.rank >= 0:
            used_ranks[split.rank >> 6] |= 1 << (split.rank & 63)
            continue
        for cut in forest.cuts[split.cut : forest.details[split.node].end_cut]:
            if reach.spans[cut.feature].low <= cut.value < reach.spans[cut.feature].high:
                used_ranks[cut.rank >> 6] |= 1 << (cut.rank & 63)


@subkernel
def make_cells(
    forest: PackedForest, state: Records, spans: Records, graph: FactorGraph, scratch: Scratch
) -> None:
    """Turn the marked cuts into features and cells. A spare cell follows each feature's last.

    An optional field ends in the cell of a blank, which alone lies above all cuts from `top` on.
    """
    state.features = state.cells = cell = 0
    variable = -1
    for word in range(len(scratch.used_ranks)):
        bits, scratch.used_ranks[word] = scratch.used_ranks[word], 0
        while bits:
            rank = word * 64 + trailing_zeros(bits)
            bits &= bits - 1
            cut = forest.ranked[rank]
            span = spans[cut.feature]
            if cut.feature != variable:
                variable, cell = cut.feature, _open_feature(state, graph, span, cut.feature)
            feature = graph.features[span.feature]
            scratch.cell_above[rank] = cell
            if cut.value < span.top:
                _reset_cell(graph.cells[cell], span.feature, cut.value)
                feature.home += cut.value < span.x
                cell += 1
            feature.end_cell = cell
            if span.high == np.inf:
                _reset_cell(graph.cells[cell], span.feature, BLANK_FLOOR)
                feature.end_cell, feature.home = (
                    cell + 1,
                    cell if span.x == np.inf else feature.home,
                )
            feature.at, state.cells = feature.home, feature.end_cell + 1


@innermost
def _open_feature(state: Records, graph: FactorGraph, span: Records, variable: int) -> int:
    """Give a variable its first cell, and return the next."""
    feature, cell = graph.features[state.features], state.cells
    feature.variable, feature.first_cell, feature.home = variable, cell, cell
    feature.splits = 0
    _reset_cell(graph.cells[cell], state.features, np.nextafter(span.low, -np.inf))
    span.feature, state.features = state.features, state.features + 1
    return cell + 1


@subkernel
def _reset_cell(cell: Records, feature: int, floor: float) -> None:
    cell.feature, cell.floor, cell.died, cell.share = feature, floor, ALIVE, 0.0


@subkernel
def nearest_value(
    feature: Records, cells: Records, cell: int, span: Records, integer: bool
) -> float:
    """The value in a cell that is closest to x, or to 0 if x is blank."""
    if cell == feature.home:
        return span.x
    if cell > feature.home:
        return above(cells[cell].floor, integer)
    if span.x < np.inf:
        return cells[cell + 1].floor
    return min(max(above(cells[cell].floor, integer), 0.0), cells[cell + 1].floor, span.top) + 0.0


@subkernel
def price_cells(variables: Records, state: Records, spans: Records, graph: FactorGraph) -> None:
    for feature in graph.features[: state.features]:
        variable, span = variables[feature.variable], spans[feature.variable]
        for cell in range(feature.first_cell, feature.end_cell):
            if cell != feature.home:
                value = nearest_value(feature, graph.cells, cell, span, variable.integer)
                graph.cells[cell].share = share_of(state, variable, span.x, value)


@innermost
def cell_above(
    forest: PackedForest, cut: int, span: Records, feature: Records, scratch: Scratch
) -> int:
    """The first of a feature's cells that lies above a cut, which may be outside the box."""
    if forest.cuts[cut].value < span.low:
        return feature.first_cell
    if forest.cuts[cut].value >= span.high:
        return feature.end_cell
    return scratch.cell_above[forest.cuts[cut].rank]
