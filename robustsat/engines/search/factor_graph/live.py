"""List what is alive at a node with no gaps, so that the dual's loops are few, long and straight.

Each loop writes its next entry whether or not that is alive, and only the count depends on it.
"""

import numpy as np

from robustsat.engines.search.forest import Records
from robustsat.engines.search.range_maxima import set_windows
from robustsat.engines.search.workspace import ALIVE, FactorGraph, Live
from robustsat.jit import indices, innermost, subkernel


@subkernel
def list_live(state: Records, leaves: Records, graph: FactorGraph, live: Live) -> None:
    """Propagation must have come to an end, or nothing have been deleted."""
    count = np.uint32(0)
    for leaf in range(state.leaves):
        live.leaves_before[leaf], live.leaves[count] = count, leaf
        count = np.uint32(count + (leaves[leaf].died == ALIVE))
    live.leaves_before[state.leaves] = count
    cells = slots = segments = blocks = runs = 0
    for f in range(state.features):
        feature, part = graph.features[f], live.features[f]
        part.first_cell, part.first_slot, part.first_segment = cells, slots, segments
        part.end_segment, part.end_block, part.end_run = segments, blocks, runs
        part.first_block, part.first_run, part.widest = blocks, runs, 0
        first, last = graph.slots[feature.first_slot], graph.slots[feature.end_slot - 1]
        part.stride = last.end_segment - first.first_segment + 1  # no fewer than its cells
        _list_cells(graph.cells, feature, live.cells, part)
        _list_slots(graph.slots, feature, live.slots, part)
        for s in indices(part.first_slot, part.end_slot):
            _list_segments(graph, live, part, s)
            _list_blocks(graph, live, part, s)
        cells, slots, segments = part.end_cell + 1, part.end_slot, part.end_segment
        blocks, runs = part.end_block, part.end_run
    state.live_cells, state.live_blocks = cells, blocks
    state.sweep_work = blocks + segments // 2 + 8 * state.features
    state.work += state.sweep_work + state.leaves // 8


@innermost
def _list_cells(cells: Records, feature: Records, listed: Records, part: Records) -> None:
    end = np.uint32(part.first_cell)
    for c in indices(feature.first_cell, feature.end_cell):
        cells[c].live_before, listed[end].source, listed[end].share = end, c, cells[c].share
        end = np.uint32(end + (cells[c].died == ALIVE))
    part.end_cell = cells[feature.end_cell].live_before = end


@innermost
def _list_slots(slots: Records, feature: Records, listed: Records, part: Records) -> None:
    end = np.uint32(part.first_slot)
    for s in indices(feature.first_slot, feature.end_slot):
        listed[end].source, listed[end].tree = s, slots[s].tree
        end = np.uint32(end + (slots[s].died == ALIVE))
    part.end_slot = end


@innermost
def _list_segments(graph: FactorGraph, live: Live, part: Records, s: int) -> None:
    slot, start = graph.slots[np.uint32(live.slots[s].source)], part.end_segment
    end = np.uint32(start)
    for g in indices(slot.first_segment, slot.end_segment):
        segment, listed = graph.segments[g], live.segments[end]
        first = graph.cells[np.uint32(segment.first_cell)].live_before
        stop = graph.cells[np.uint32(segment.end_cell)].live_before
        listed.source, listed.slot, listed.first_cell, listed.end_cell = g, s, first, stop
        set_windows(listed, first - part.first_cell, stop - part.first_cell, part.stride)
        segment.first_live = end - part.first_segment
        end = np.uint32(end + (stop > first))
        segment.end_live = end - part.first_segment
    part.end_segment, part.widest = end, max(part.widest, end - start)
    set_windows(live.slots[s], start - part.first_segment, end - part.first_segment, part.stride)


@innermost
def _list_blocks(graph: FactorGraph, live: Live, part: Records, s: int) -> None:
    slot = graph.slots[np.uint32(live.slots[s].source)]
    blocks, runs = np.uint32(part.end_block), np.uint32(part.end_run)
    for b in indices(slot.first_block, slot.end_block):
        block, listed = graph.blocks[b], live.blocks[blocks]
        listed.first_leaf = live.leaves_before[np.uint32(block.first_leaf)]
        listed.end_leaf, listed.slot = live.leaves_before[np.uint32(block.end_leaf)], s
        for r in indices(block.first_run, block.end_run):
            lowest = graph.segments[np.uint32(graph.runs[r].first_segment)]
            highest = graph.segments[np.uint32(graph.runs[r].end_segment - 1)]
            if r == block.first_run:
                listed.first_cell = lowest.first_cell
            listed.end_cell, live.runs[runs].block = highest.end_cell, blocks
            set_windows(live.runs[runs], lowest.first_live, highest.end_live, part.stride)
            runs = np.uint32(runs + (highest.end_live > lowest.first_live))
        if block.first_run == block.end_run:  # its path contradicts itself
            listed.first_cell = listed.end_cell = 0
        blocks = np.uint32(blocks + 1)
    part.end_block, part.end_run = blocks, runs
