"""Where to branch. Each tree's best leaves pull, down or up, at the cuts that enclose them.

A cut is contested when some leaves need a point below it and others a point above it. The best
cut is the one at which both children lose most.
"""

import numpy as np

from robustsat.engines.search.forest import Records
from robustsat.engines.search.workspace import FactorGraph, Live, Workspace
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
    state, graph, live = workspace.state[0], workspace.graph, workspace.live
    _count_votes(state, workspace.reach.trees, live)
    for block in live.blocks[: state.live_blocks]:
        votes = live.votes[np.uint32(block.end_leaf)] - live.votes[np.uint32(block.first_leaf)]
        votes *= block.first_cell < block.end_cell
        graph.pulls[np.uint32(block.first_cell), UP] += votes
        graph.pulls[np.uint32(block.end_cell), DOWN] += votes
    for part in live.features[: state.features]:
        for segment in live.segments[part.first_segment : part.end_segment]:
            cell = np.uint32(graph.segments[np.uint32(segment.source)].first_cell)
            faint = _FAINT * (segment.first_cell > part.first_cell)
            graph.pulls[cell, DOWN] += faint
            graph.pulls[cell, UP] += faint


@innermost
def _count_votes(state: Records, trees: Records, live: Live) -> None:
    """Set `votes` to the sum of those of the live leaves before each one."""
    fading, votes = 1 / (_NEARLY_BEST * (state.bound - state.need + 1)), live.votes
    for tree in trees[: state.trees]:
        running = 0.0
        for leaf in indices(tree.first_live, tree.end_live):
            nearness = max(1 - (tree.term - live.scores[leaf]) * fading, 0.0)
            votes[leaf + 1] = running = running + nearness * nearness
        before, scale = votes[tree.first_live], 1 / (running + _FAINT)
        for leaf in indices(tree.first_live, tree.end_live):
            votes[leaf + 1] = before + votes[leaf + 1] * scale
