"""Where to branch. Each tree's best leaves pull, down or up, at the cuts that enclose them.

A cut is contested when some leaves need a point below it and others a point above it. The best
cut is the one at which both children lose most.
"""

import numpy as np

from robustsat.engines.search.forest import Records
from robustsat.engines.search.propagation import refresh_segments
from robustsat.engines.search.workspace import ALIVE, FactorGraph, Workspace
from robustsat.jit import indices, innermost, subkernel

DOWN, UP = 0, 1
_NEARLY_BEST = 0.25  # a leaf pulls if it trails its tree's best by less than this part of the gap
_FAINT = 1e-9


@subkernel
def choose_cut(state: Records, graph: FactorGraph) -> None:
    """Set `boundary` to the cell above the best cut, or -1; and `upper` if up pulls harder.

    It uses up the pulls, which leaves them zero.
    """
    pulls, boundary, upper, hardest = graph.pulls, -1, False, 0.0
    for feature in graph.features[: state.features]:
        if state.counts_moves and not feature.has_moved:
            continue
        up = down = 0.0
        for c in range(feature.end_cell - 1, feature.first_cell, -1):
            up += pulls[np.uint32(c), UP]
            pulls[np.uint32(c), UP] = up
        for c in range(feature.first_cell + 1, feature.end_cell):
            up, down = pulls[np.uint32(c), UP], down + pulls[np.uint32(c), DOWN]
            if up * down > hardest:
                boundary, upper, hardest = c, up > down, up * down
        for c in indices(feature.first_cell, feature.end_cell + 1):
            pulls[np.uint32(c), DOWN] = pulls[np.uint32(c), UP] = 0
    state.boundary, state.upper = boundary, upper


@subkernel
def pull_by_picks(workspace: Workspace, depth: int) -> None:
    """Each pick pulls with its regret at the cuts on its path."""
    reach = workspace.reach
    for t in range(workspace.state[0].trees):
        at, pick = reach.trees[t].first_split, workspace.picking.picks[depth, t]
        while at >= 0 and pick.regret > 0:
            split = reach.splits[np.uint32(at)]
            goes_right = pick.leaf >= split.middle_leaf
            workspace.graph.pulls[np.uint32(split.boundary), np.uint32(goes_right)] += pick.regret
            at = split.left + goes_right * (split.right - split.left)


@subkernel
def pull_by_scores(workspace: Workspace) -> None:
    """Each tree shares one vote among its nearly best leaves, much as the relaxation does.

    Every cut that still matters gets a faint pull both ways, so that one is always contested.
    """
    state, trees, graph = workspace.state[0], workspace.reach.trees, workspace.graph
    fading = 1 / (_NEARLY_BEST * (state.bound - state.need + 1))
    for tree in trees[: state.trees]:
        tree.votes = _FAINT + _votes(graph, tree, tree.term, fading)
    for feature in graph.features[: state.features]:
        refresh_segments(graph, feature)
    for slot in graph.slots[: state.slots]:
        if slot.died == ALIVE:
            _pull_faintly(graph, slot)
            tree = trees[slot.tree]
            for block in graph.blocks[slot.first_block : slot.end_block]:
                _pull_at_ends(graph, block, _votes(graph, block, tree.term, fading) / tree.votes)


@innermost
def _votes(graph: FactorGraph, owner: Records, best: int, fading: float) -> float:
    votes = 0.0
    for leaf in indices(owner.first_leaf, owner.end_leaf):
        nearness = max(1 - (best - graph.scores[np.uint32(leaf)]) * fading, 0.0)
        votes += nearness * nearness
    return votes


@innermost
def _pull_at_ends(graph: FactorGraph, block: Records, strength: float) -> None:
    if strength > 0 and block.first_run < block.end_run:
        lowest = graph.segments[graph.runs[block.first_run].first_segment]
        highest = graph.segments[graph.runs[block.end_run - 1].end_segment - 1]
        graph.pulls[lowest.first_cell, UP] += strength
        graph.pulls[highest.end_cell, DOWN] += strength


@innermost
def _pull_faintly(graph: FactorGraph, slot: Records) -> None:
    """At each cut that has live segments on both sides."""
    follows_live = False
    for segment in graph.segments[slot.first_segment : slot.end_segment]:
        if segment.alive and follows_live:
            graph.pulls[segment.first_cell, DOWN] += _FAINT
            graph.pulls[segment.first_cell, UP] += _FAINT
        follows_live |= segment.alive
