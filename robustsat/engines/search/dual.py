"""The Lagrangian bound, and the sweeps that tighten it.

For any multipliers λ and any price p >= 0, no live point of the ball has a total above

    p + Σ_trees max_leaf [gain + Σ_features max λ over the leaf's segments]
      + Σ_features max_cell [-Σ_trees λ at the cell - p · share of the cell].

Invariant: every `term` is at least its maximum above, over what is alive, and `state.bound` is
their sum with the price and the constant. A slot that has died counts as λ = 0.
All loops run over the lists that `list_live` has made for the node.
"""

import numpy as np

from robustsat.arrays import Ints
from robustsat.engines.search import range_maxima
from robustsat.engines.search.forest import Records
from robustsat.engines.search.workspace import (
    DEAD,
    SHARE_LIMIT,
    SURE_SHARE,
    FactorGraph,
    Live,
    Reachable,
)
from robustsat.jit import indices, innermost, subkernel

_SHORT = 4  # most blocks have no more leaves, and are done with no branch
_HIGHEST_PRICE = 2.0**48
_PRICE_STEPS = 14


@subkernel
def penalty(state: Records, cell: Records) -> int:
    """Rounded down, so that a point within the budget never pays more than the price."""
    return int(state.price * SURE_SHARE * cell.share)


@subkernel
def sweep(state: Records, trees: Records, graph: FactorGraph, live: Live) -> None:
    """Give each feature the star update of MPLP (Globerson and Jaakkola 2007), until hopeless."""
    for f in range(state.features):
        feature, part = graph.features[f], live.features[f]
        collect_marginals(state, live, part)
        state.bound -= feature.term
        feature.term = _choose_favourite(feature, live.cells, part)
        if part.first_slot < part.end_slot:
            _share_out(live, part)
            feature.term = _normalise(state, graph.segments, live, part)
            _update_scores(state, live, part)
            state.bound += _update_trees(trees, live, part)
        state.bound += feature.term
        if state.bound < state.need:
            break
    state.work += state.sweep_work


@subkernel
def collect_marginals(state: Records, live: Live, part: Records) -> None:
    """Set each cell's total to the most that the feature's trees can score with it.

    A segment's marginal is the best score of a leaf that accepts it. Scores here leave out this
    feature's own multipliers.
    """
    cells, table, count = live.cells, live.table, part.end_segment - part.first_segment
    for block in live.blocks[part.first_block : part.end_block]:
        block.rest = _best_score(live.scores, block.first_leaf, block.end_leaf) - block.term
    range_maxima.fill(table, count, part.widest, part.stride, DEAD)
    for run in live.runs[part.first_run : part.end_run]:
        range_maxima.lift(table, run, live.blocks[np.uint32(run.block)].rest)
    range_maxima.settle(table, count, part.widest, part.stride)
    _add_up(live, part)
    for cell in cells[part.first_cell : part.end_cell]:
        cell.worth, cell.total = cell.total, cell.total - penalty(state, cell)


@innermost
def _add_up(live: Live, part: Records) -> None:
    """Set each segment's marginal from the table's row, and each cell's total to their sum."""
    cells, segments = live.cells, live.segments[part.first_segment : part.end_segment]
    for cell in cells[part.first_cell : part.end_cell + 1]:
        cell.total = 0
    for g in range(len(segments)):
        segments[g].marginal = value = live.table[g]
        cells[np.uint32(segments[g].first_cell)].total += value
        cells[np.uint32(segments[g].end_cell)].total -= value
    running = 0
    for cell in cells[part.first_cell : part.end_cell]:
        cell.total = running = running + cell.total


@innermost
def _best_score(scores: Ints, first: int, end: int) -> int:
    last = end - 1
    best = scores[np.uint32(last)]
    for step in range(_SHORT - 1):
        best = max(best, scores[np.uint32(min(first + step, last))])
    for leaf in indices(first + _SHORT - 1, last):
        best = max(best, scores[leaf])
    return best


@innermost
def _choose_favourite(feature: Records, cells: Records, part: Records) -> int:
    """Find the best cell, the cheapest among equals, and return its total."""
    best, home, favourite = DEAD, feature.home, feature.home
    for cell in cells[part.first_cell : part.end_cell]:
        is_better = cell.total + (cell.source <= home) > best
        best, favourite = max(best, cell.total), cell.source if is_better else favourite
    feature.best = favourite
    return best


@innermost
def _share_out(live: Live, part: Records) -> None:
    """Set λ so that every tree sees an equal part of each cell's total, rounded up."""
    cells, voters = live.cells[part.first_cell : part.end_cell], part.end_slot - part.first_slot
    for c in range(len(cells)):
        # A float quotient is quicker, and the margin covers its error.
        live.table[c] = int(cells[c].total / voters) + 1 + (abs(cells[c].total) >> 51)
    range_maxima.build(live.table, len(cells), len(cells), part.stride)
    for segment in live.segments[part.first_segment : part.end_segment]:
        segment.multiplier = range_maxima.greatest(live.table, segment) - segment.marginal


@innermost
def _tabulate(live: Live, part: Records) -> None:
    segments = live.segments[part.first_segment : part.end_segment]
    for g in range(len(segments)):
        live.table[g] = segments[g].multiplier
    range_maxima.build(live.table, len(segments), part.widest, part.stride)


@innermost
def _normalise(state: Records, kept: Records, live: Live, part: Records) -> int:
    """Keep each multiplier less its slot's greatest, and return the feature's term.

    With that one at 0, a slot leaves the scores of the leaves that it does not restrict alone.
    """
    _tabulate(live, part)
    term, floor = 0, state.floor
    for slot in live.slots[part.first_slot : part.end_slot]:
        slot.top = range_maxima.greatest(live.table, slot)
        term += slot.top
    for segment in live.segments[part.first_segment : part.end_segment]:
        lowered = segment.multiplier - live.slots[np.uint32(segment.slot)].top
        kept[np.uint32(segment.source)].multiplier = max(lowered, floor)
    return term


@subkernel
def _update_scores(state: Records, live: Live, part: Records) -> None:
    """Bring the blocks, and their leaves' scores, into line with the table less the tops."""
    blocks, floor = live.blocks[part.first_block : part.end_block], state.floor
    for block in blocks:
        block.greatest = DEAD
    for run in live.runs[part.first_run : part.end_run]:
        block = live.blocks[np.uint32(run.block)]
        block.greatest = max(block.greatest, range_maxima.greatest(live.table, run))
    for block in blocks:
        term = max(block.greatest - live.slots[np.uint32(block.slot)].top, floor)
        _add_to_scores(live.scores, block, term - block.term)
        block.term = term


@innermost
def _add_to_scores(scores: Ints, block: Records, change: int) -> None:
    first, end = block.first_leaf, block.end_leaf
    for step in range(_SHORT):
        scores[np.uint32(first + step)] += change * (first + step < end)
    for leaf in indices(first + _SHORT, end * (change != 0)):
        scores[leaf] += change


@innermost
def _update_trees(trees: Records, live: Live, part: Records) -> int:
    """Set the terms of the feature's trees, and return how much their sum has grown."""
    slots, growth = live.slots[part.first_slot : part.end_slot], 0
    for slot in slots:
        slot.best = DEAD
    for block in live.blocks[part.first_block : part.end_block]:
        slot = live.slots[np.uint32(block.slot)]
        slot.best = max(slot.best, block.rest + block.term)
    for slot in slots:
        tree = trees[np.uint32(slot.tree)]
        growth, tree.term = growth + slot.best - tree.term, slot.best
    return growth


@subkernel
def evaluate(state: Records, reach: Reachable, graph: FactorGraph, live: Live) -> None:
    """Compute all scores and terms afresh. Every tree and feature must have something alive."""
    for leaf in range(live.leaves_before[state.leaves]):
        live.scores[leaf] = reach.leaves[np.uint32(live.leaves[leaf])].gain
    for block in live.blocks[: state.live_blocks]:
        block.term = live.slots[np.uint32(block.slot)].top = 0
    for part in live.features[: state.features]:
        for segment in live.segments[part.first_segment : part.end_segment]:
            segment.multiplier = graph.segments[np.uint32(segment.source)].multiplier
        _tabulate(live, part)
        _update_scores(state, live, part)
    for tree in reach.trees[: state.trees]:
        first, end = live.leaves_before[tree.first_leaf], live.leaves_before[tree.end_leaf]
        tree.first_live, tree.end_live, tree.term = first, end, _best_score(live.scores, first, end)
    set_price(state, reach.trees, graph, live, state.price)
    state.work += state.sweep_work // 2


@subkernel
def set_price(state: Records, trees: Records, graph: FactorGraph, live: Live, price: int) -> None:
    """Change the price, and compute the features' terms and the bound afresh."""
    state.price, state.bound = price, price + state.constant
    for t in range(state.trees):
        state.bound += trees[t].term
    for f in range(state.features):
        part, term = live.features[f], DEAD
        segments = live.segments[part.first_segment : part.end_segment]
        for g in range(len(segments)):
            live.table[g] = -graph.segments[np.uint32(segments[g].source)].multiplier
        _add_up(live, part)
        for cell in live.cells[part.first_cell : part.end_cell]:
            term = max(term, cell.total - penalty(state, cell))
        graph.features[f].term, state.bound = term, state.bound + term


@subkernel
def reprice(state: Records, trees: Records, graph: FactorGraph, live: Live, step: float) -> None:
    """Move part of the way to the price at which the features' choices just fill the budget.

    Each feature chooses by its cells' worth from the last sweep, as in a fractional knapsack.
    """
    low, high, price = 0.0, _HIGHEST_PRICE, max(float(state.price), 2.0**36)
    for _ in range(_PRICE_STEPS):
        if _demand(state, live, price) > SHARE_LIMIT:
            low, price = price, min(4 * price, (price + high) / 2)
        else:
            high, price = price, (low + price) / 2
    set_price(state, trees, graph, live, int(state.price + step * (price - state.price)))
    state.work += _PRICE_STEPS * state.live_cells // 8


@subkernel
def _demand(state: Records, live: Live, price: float) -> float:
    spent = 0.0
    for part in live.features[: state.features]:
        best, share = -np.inf, 0.0
        for cell in live.cells[part.first_cell : part.end_cell]:
            profit = cell.worth - price * cell.share
            if profit > best:
                best, share = profit, cell.share
        spent += share
    return spent
