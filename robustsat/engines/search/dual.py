"""The Lagrangian bound, and the sweeps that tighten it.

For any multipliers λ and any price p >= 0, no live point of the ball has a total above

    p + Σ_trees max_leaf [gain + Σ_features max λ over the leaf's segments]
      + Σ_features max_cell [-Σ_trees λ at the cell - p · share of the cell].

Invariant: every `term` is at least its maximum above, over what is alive, and `state.bound` is
their sum with the price and the constant. A slot that has died counts as λ = 0.
"""

import numpy as np

from robustsat.engines.search.forest import Records
from robustsat.engines.search.workspace import ALIVE, DEAD, SHARE_LIMIT, SURE_SHARE, FactorGraph
from robustsat.jit import indices, innermost, subkernel

_HIGHEST_PRICE = 2.0**48
_PRICE_STEPS = 14


@subkernel
def penalty(state: Records, cell: Records) -> int:
    """Rounded down, so that a point within the budget never pays more than the price."""
    return int(state.price * SURE_SHARE * cell.share)


@subkernel
def sweep(state: Records, trees: Records, graph: FactorGraph) -> None:
    """Give each feature the star update of MPLP (Globerson and Jaakkola 2007), until hopeless."""
    for f in range(state.features):
        feature = graph.features[f]
        voters = collect_marginals(state, graph, feature)
        state.bound -= feature.term
        _share_out(state, trees, graph, feature, voters)
        state.bound += feature.term
        if state.bound < state.need:
            break
    state.work += state.sweep_work


@subkernel
def collect_marginals(state: Records, graph: FactorGraph, feature: Records) -> int:
    """Set each live cell's total to the most that the feature's trees can score with it.

    The scores leave out this feature's own multipliers. Return how many trees there are.
    """
    cells, segments, voters = graph.cells, graph.segments, 0
    for c in indices(feature.first_cell, feature.end_cell + 1):
        cells[c].total = 0
    for s in indices(feature.first_slot, feature.end_slot):
        slot = graph.slots[s]
        if slot.died != ALIVE:
            continue
        voters += 1
        _set_marginals(graph, slot)
        for g in indices(slot.first_segment, slot.end_segment):
            segment = segments[g]
            marginal = segment.marginal * segment.alive
            cells[np.uint32(segment.first_cell)].total += marginal
            cells[np.uint32(segment.end_cell)].total -= marginal
    running = 0
    for c in indices(feature.first_cell, feature.end_cell):
        running += cells[c].total
        cells[c].worth = running
        cells[c].total = running - penalty(state, cells[c]) if cells[c].died == ALIVE else DEAD
    return voters


@innermost
def _set_marginals(graph: FactorGraph, slot: Records) -> None:
    """Give each segment the best score of a leaf that accepts it, less the slot's own term."""
    segments = graph.segments
    for g in indices(slot.first_segment, slot.end_segment):
        segments[g].marginal = DEAD
    for b in indices(slot.first_block, slot.end_block):
        block, best = graph.blocks[b], DEAD
        for leaf in indices(block.first_leaf, block.end_leaf):
            best = max(best, graph.scores[leaf])
        best -= block.term
        for r in indices(block.first_run, block.end_run):
            for g in indices(graph.runs[r].first_segment, graph.runs[r].end_segment):
                segments[g].marginal = max(segments[g].marginal, best)


@subkernel
def _share_out(
    state: Records, trees: Records, graph: FactorGraph, feature: Records, voters: int
) -> None:
    """Set λ so that every tree sees an equal part of each cell's total, rounded up."""
    cells, segments = graph.cells, graph.segments
    _rank_cells(cells, feature)
    feature.term = 0 if voters else cells[feature.best].total
    for s in indices(feature.first_slot, feature.end_slot):
        slot = graph.slots[s]
        if slot.died != ALIVE:
            continue
        top = DEAD
        for g in indices(slot.first_segment, slot.end_segment):
            segment = segments[g]
            if segment.alive:
                segment.multiplier = _part(_best_total(cells, segment), voters) - segment.marginal
                top = max(top, segment.multiplier)
        # With its greatest multiplier at 0, a slot leaves the unrestricted leaves' scores alone.
        best = DEAD
        for g in indices(slot.first_segment, slot.end_segment):
            segment = segments[g]
            if segment.alive:
                segment.multiplier = max(segment.multiplier - top, state.floor)
                best = max(best, segment.marginal + segment.multiplier)
        feature.term += top
        state.bound += best - trees[slot.tree].term
        trees[slot.tree].term = best
        update_scores(state, graph, slot)


@subkernel
def _part(total: int, voters: int) -> int:
    """At least total / voters. A float quotient is quicker, and the margin covers its error."""
    return int(total / voters) + 1 + (abs(total) >> 51)


@innermost
def _rank_cells(cells: Records, feature: Records) -> None:
    """Find the best cell, the cheapest among equals, and the running maxima from both ends."""
    best = DEAD
    for c in indices(feature.first_cell, feature.end_cell):
        if cells[c].total > best or (cells[c].total == best and c <= feature.home):
            best, feature.best = cells[c].total, c
        cells[c].best_so_far = best
    best = DEAD
    for c in range(feature.end_cell - 1, feature.first_cell - 1, -1):
        best = max(best, cells[c].total)
        cells[c].best_from_here = best


@innermost
def _best_total(cells: Records, segment: Records) -> int:
    """The greatest total in a segment. The running maxima cap it, so the scan can stop early."""
    first, last = cells[segment.first_cell], cells[segment.end_cell - 1]
    if last.best_so_far > first.best_so_far:
        return last.best_so_far
    if first.best_from_here > last.best_from_here:
        return first.best_from_here
    best = first.total
    for c in range(segment.first_cell + 1, segment.end_cell):
        best = max(best, cells[c].total)
    return best


@innermost
def update_scores(state: Records, graph: FactorGraph, slot: Records) -> None:
    """Bring a slot's blocks, and their leaves' scores, into line with its multipliers."""
    for b in indices(slot.first_block, slot.end_block):
        block, term = graph.blocks[b], state.floor
        for r in indices(block.first_run, block.end_run):
            for g in indices(graph.runs[r].first_segment, graph.runs[r].end_segment):
                segment = graph.segments[g]
                term = max(term, state.floor + (segment.multiplier - state.floor) * segment.alive)
        change, block.term = term - block.term, term
        if change:
            for leaf in indices(block.first_leaf, block.end_leaf):
                graph.scores[leaf] += change


@subkernel
def evaluate(state: Records, trees: Records, leaves: Records, graph: FactorGraph) -> None:
    """Compute all scores and terms afresh. Every tree and feature must have something alive."""
    for leaf in range(state.leaves):
        graph.scores[leaf] = leaves[leaf].gain if leaves[leaf].died == ALIVE else DEAD
    for s in range(state.slots):
        slot = graph.slots[s]
        if slot.died == ALIVE:
            for b in indices(slot.first_block, slot.end_block):
                graph.blocks[b].term = 0
            update_scores(state, graph, slot)
    for t in range(state.trees):
        trees[t].term = DEAD
        for leaf in indices(trees[t].first_leaf, trees[t].end_leaf):
            trees[t].term = max(trees[t].term, graph.scores[leaf])
    set_price(state, trees, graph, state.price)
    state.work += state.sweep_work // 2


@subkernel
def set_price(state: Records, trees: Records, graph: FactorGraph, price: int) -> None:
    """Change the price, and compute the features' terms and the bound afresh."""
    state.price, state.bound, cells = price, price + state.constant, graph.cells
    for t in range(state.trees):
        state.bound += trees[t].term
    for f in range(state.features):
        feature = graph.features[f]
        for c in indices(feature.first_cell, feature.end_cell + 1):
            cells[c].total = 0
        for s in indices(feature.first_slot, feature.end_slot):
            if graph.slots[s].died == ALIVE:
                for g in indices(graph.slots[s].first_segment, graph.slots[s].end_segment):
                    cells[graph.segments[g].first_cell].total -= graph.segments[g].multiplier
                    cells[graph.segments[g].end_cell].total += graph.segments[g].multiplier
        running, feature.term = 0, DEAD
        for c in indices(feature.first_cell, feature.end_cell):
            running += cells[c].total
            if cells[c].died == ALIVE:
                feature.term = max(feature.term, running - penalty(state, cells[c]))
        state.bound += feature.term


@subkernel
def reprice(state: Records, trees: Records, graph: FactorGraph, step: float) -> None:
    """Move part of the way to the price at which the features' choices just fill the budget.

    Each feature chooses by its cells' worth from the last sweep, as in a fractional knapsack.
    """
    low, high, price = 0.0, _HIGHEST_PRICE, max(float(state.price), 2.0**36)
    for _ in range(_PRICE_STEPS):
        if _demand(state, graph, price) > SHARE_LIMIT:
            low, price = price, min(4 * price, (price + high) / 2)
        else:
            high, price = price, (low + price) / 2
    set_price(state, trees, graph, int(state.price + step * (price - state.price)))
    state.work += _PRICE_STEPS * state.cells // 4


@subkernel
def _demand(state: Records, graph: FactorGraph, price: float) -> float:
    spent = 0.0
    for f in range(state.features):
        best, share = -np.inf, 0.0
        for c in indices(graph.features[f].first_cell, graph.features[f].end_cell):
            cell = graph.cells[c]
            profit = cell.worth - price * cell.share
            if cell.died == ALIVE and profit > best:
                best, share = profit, cell.share
        spent += share
    return spent
