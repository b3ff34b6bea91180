"""The working memory of one search: what is left of a forest inside one ball.

The cuts still in use divide each *feature* into *cells*. A *slot* is one tree's view of one
feature: that tree's own cuts join the cells into *segments*, and each segment carries a
multiplier. A slot also divides its tree's leaves, which are numbered left to right, into *blocks*
whose leaves accept the same segments. Those are given as *runs*: one, unless a split is a set.
The *incumbent* is the point that the local search holds.

Ranges are half open, from `first_...` to `end_...`.
"""

from typing import NamedTuple

import numpy as np

from robustsat.arrays import Floats, Ints
from robustsat.engines.search.forest import PackedForest, Records, record

# What became of a job or a node. From FOUND on, the incumbent is a candidate.
OPEN = 0  # out of work or of log
CLOSED = 1  # no node is left
DIVIDED = 2  # the node is to be split at `state.boundary`
GIVEN_UP = 3  # the best leaves leave the rest to the dual
SKIPPED = 4  # an earlier job of the row has a candidate
FOUND = 5  # the incumbent succeeds
OFFERED = 6  # it does not, but it reaches the best leaves of a node that stays open
SETTLED = 7  # it does not, but it stands for all the points of a node

ALIVE = 2**31 - 1  # otherwise `died` holds the depth of the branch that deleted the item
DEAD = -(2**62)  # the score of a deleted leaf; multipliers add at most 2**60 either way
DEEPEST_BOX = 63  # of the nodes that the best leaves bound
WORK_PER_PHASE = 10**7  # sweeps and climbs stop here, so that even a huge node ends soon

# A move's *share* is its cost over the budget. Floats only approximate it, so the search keeps
# every point up to SHARE_LIMIT, and trusts a point's cost without replay up to SURE_SHARE.
SHARE_LIMIT = 1 + 1e-9
SURE_SHARE = 1 - 1e-9

STATE = record(
    trees="i8", leaves="i8", splits="i8", features="i8", cells="i8", slots="i8",
    edges="i8", segments="i8", blocks="i8", runs="i8",  # how many of each are in use
    goals="i8", power="i8", radius="f8", budgeted="?", blurs="?",  # whether floats round the costs
    need="i8", sure="i8", band="i8",  # as in the goal
    constant="i8",  # the gain of the trees that have one leaf left
    bound="i8",  # no live point has a greater total
    price="i8",  # the multiplier of the budget
    floor="i8",  # the least multiplier: no sum of them can overflow
    depth="i8", pending="i8",  # of the current node, and how many nodes are open
    boundary="i8", upper="?",  # the cell above the cut to branch on, and whether that side is first
    patience="f8",  # how many more nodes may be bounded without the dual
    counts_moves="?",  # first moves bound the nodes
    annealings="i8", effort="i8",  # how many so far, and the work of the bound before the next
    random="u8",
    maximising="?", has_sets="?", uses_dual="?", has_nogood="?",
    logged="i8", first_logged="i8",  # rows of the proof log in use, and before this job
    total="i8", spent="f8",  # of the incumbent
    accept="i8", accept_share="f8",  # what the local search counts as success
    offered="i8", offered_share="f8",  # the total and the share of the last candidate, untidied
    walked="i8",  # the row whose walk of all the trees is at hand, or -1
    stamp="i8",  # a counter that marks things as current
    work="i8", work_limit="i8", sweep_work="i8",  # roughly in tens of nanoseconds
    size="i8",  # of the whole graph, as the work of a pass over it
    live_cells="i8", live_blocks="i8",
)  # fmt: skip
SPAN = record(
    low="f8", high="f8", top="f8", x="f8", feature="i4"
)  # of each variable, as in `Balls`
TREE = record(
    first_leaf="i4", end_leaf="i4", first_split="i4",
    leaf="i4", walked="i8",  # where the incumbent ends up, and when it was last walked
    term="i8",  # its part of the bound: the best score
    # A combination needs no second look if each leaf has this kind, or a gain below this.
    nogood="i4", nogood_below="i8",
    watched="i4",  # as for a block
    changed="i8", first_live="i4", end_live="i4",  # its leaves in `Live`
)  # fmt: skip
LEAF_RECORD = record(gain="i8", extra_share="f8", node="i4", died="i4")
# A child is a split's number, or ~leaf. `boundary` is the first cell on the right; -1 for a set.
SPLIT = record(
    feature="i4", boundary="i4", left="i4", right="i4", slot="i4", node="i4", tree="i4",
    rank="i4", cut="i4",  # as in its node's details
    first_leaf="i4", middle_leaf="i4", end_leaf="i4",
    best="i8",  # the greatest gain beneath it
)  # fmt: skip
FEATURE = record(
    variable="i4", first_cell="i4", end_cell="i4", first_slot="i4", end_slot="i4", splits="i4",
    home="i4",  # the cell of x
    best="i4",  # the cell that the multipliers favour
    at="i4",  # the cell of the incumbent
    term="i8",  # its part of the bound
    least_share="f8", changed="i8",
    kept="i4",  # the cell of the best point of an annealing
    low="i4", high="i4", has_moved="?", fall="i8", rise="i8",  # as `first_move.py` has them
)  # fmt: skip
CELL = record(
    total="i8",  # scratch of whoever works on the feature
    share="f8", floor="f8",  # the cut beneath it
    feature="i4", died="i4", live_before="i4", segment="i4", cut="i4",
)  # fmt: skip
SLOT = record(
    tree="i4", first_segment="i4", end_segment="i4", first_block="i4", end_block="i4",
    end_all="i4",  # its dead blocks lie from `end_block` to here, the latest first
    first_split="i4", end_split="i4",  # in `by_feature`
    died="i4",  # once every live leaf accepts every live segment, the slot says nothing
    top="i4", walked="i8",  # its first split on the incumbent's path, and when that was
    fall="i8", rise="i8", charged="i8",  # its charges for a first move, and when they were made
)  # fmt: skip
SEGMENT = record(
    multiplier="i8", first_cell="i4", end_cell="i4",
    first_live="i4", end_live="i4",  # the live segments of its feature before it, and up to it
    cut="i4", supports="i4",  # where the runs that start here end; zero between uses
)  # fmt: skip
BLOCK = record(
    first_leaf="i4", end_leaf="i4", first_run="i4", end_run="i4", died="i4",
    watched="i4",  # one of its leaves, a live one if possible
)  # fmt: skip
RUN = record(first_segment="i4", end_segment="i4")
# The live ones refer to each other, and `source` is their number in the graph. `left` and `right`
# are windows of `range_maxima.py`: over a segment's cells, or the segments of a slot or a run.
LIVE_FEATURE = record(
    first_cell="i4", end_cell="i4", first_slot="i4", end_slot="i4",
    first_segment="i4", end_segment="i4", first_block="i4", end_block="i4",
    first_run="i4", end_run="i4",
    widest="i4", stride="i4",  # the most segments of a slot, and the stride of the table
)  # fmt: skip
LIVE_CELL = record(total="i8", worth="i8", share="f8", source="i4")  # worth is before the price
LIVE_SLOT = record(top="i8", best="i8", source="i4", tree="i4", left="i4", right="i4")
LIVE_SEGMENT = record(
    multiplier="i8", marginal="i8", source="i4", slot="i4",
    first_cell="i4", end_cell="i4", left="i4", right="i4",
)  # fmt: skip
LIVE_BLOCK = record(
    term="i8", greatest="i8",  # its greatest multiplier, less the slot's top and with it
    rest="i8",  # its best score without the term
    first_leaf="i4", end_leaf="i4", slot="i4",
    first_cell="i4", end_cell="i4",  # in the graph, around all that it accepts
)  # fmt: skip
LIVE_RUN = record(block="i4", left="i4", right="i4")
VISIT = record(node="u4", edge="u4")
# `below` is the first of the edges beneath it, or 0 at a leaf. Under a budget, `paid_edge` is the
# last edge of its path that raised what a variable costs; such edges are chained by `earlier`.
EDGE = record(
    node="u4", below="i4", tree="u4", leaves="i4", first_leaf="i4", split="i4",
    paid_edge="i4", earlier="i4", variable="i4", kept_tree="i4", share="f8", spent="f8",
)  # fmt: skip
# Bounds on a sum's units in the ball; and its extremes in one tree, of which `leaves` feed it.
SUM = record(low="i8", high="i8", least="i8", most="i8", leaves="i8")
SIDE = record(end_leaf="i4", first_run="i4", end_run="i4")
# A side to come back to, after so many moves and then one of this feature, if that is not -1.
TURN = record(at="i4", moves="i4", feature="i4")
# An open node keeps one side of the cut beneath the cell `boundary`, or everything if that is -1.
BRANCH = record(depth="i4", boundary="i4", upper="?", entered="?")
PICK = record(leaf="i4", runner_up="i4", regret="f4")
# It starts as a `Margin` does. Among several goals, each has its own level of success, the gain of
# the trees with one leaf left, and a weight, which is `parts` in integers.
GOAL = record(
    plus="i8", minus="i8", slack="i8", need="i8", sure="i8",
    accept="i8", constant="i8", weight="f8", parts="i8",
)  # fmt: skip


class Task(NamedTuple):
    """What one job reads."""

    forest: PackedForest
    variables: Records
    roots: Ints
    log: Ints


class Walk(NamedTuple):
    queue: Records
    edges: Records
    best: Ints  # per tree
    sums: Records  # the last stays 0, for NO_SUM
    touched: Ints  # sums
    stack: Ints  # edges


class Reachable(NamedTuple):
    """The parts of the trees that the ball reaches."""

    spans: Records
    trees: Records
    leaves: Records
    splits: Records


class FactorGraph(NamedTuple):
    """The factor graph of the dual bound."""

    features: Records
    cells: Records
    slots: Records
    segments: Records
    blocks: Records
    runs: Records
    pulls: Floats  # per cell: down and up, at the cut beneath it; zero between uses


class Live(NamedTuple):
    """What is alive at the dual's current node, with no gaps."""

    features: Records
    cells: Records
    slots: Records
    segments: Records
    blocks: Records
    runs: Records
    leaves: Ints  # their numbers in `Reachable`
    leaves_before: Ints  # by those numbers
    scores: Ints  # per leaf: its gain and the terms of its blocks
    votes: Floats  # as `branching.py` has them
    table: Ints  # of range maxima, for one feature at a time


class Scratch(NamedTuple):
    """Used while a graph is built."""

    used_ranks: Ints  # a bit set; empty between rows
    cell_above: Ints  # by rank
    by_feature: Ints  # split numbers
    boundaries: Ints
    sides: Records  # a stack
    turns: Records  # a stack
    moves: Ints  # features


class Picking(NamedTuple):
    """For the bound by best leaves."""

    live: Ints  # for each depth, a bit set of leaves
    picks: Records  # for each depth and tree


class Workspace(NamedTuple):
    state: Records  # one record
    walk: Walk
    reach: Reachable
    graph: FactorGraph
    live: Live
    scratch: Scratch
    picking: Picking
    branches: Records  # a stack
    trail: Records  # the branch at each depth of the current node
    goals: Records


def allocate(forest: PackedForest, trees: int, variables: int, sums: int) -> Workspace:
    """Room for the whole forest. The pages that a search does not touch cost nothing."""
    nodes = len(forest.nodes)
    splits = (nodes - trees) // 2
    leaves, cuts, ranks = splits + trees, len(forest.cuts), len(forest.ranked)
    cells = ranks + 3 * variables

    def room(count: int, dtype: np.dtype | type) -> Records:
        return np.zeros(count + 2, dtype)

    walk = Walk(
        room(nodes, VISIT), room(nodes, EDGE), room(trees, np.int64),
        room(sums, SUM), room(sums, np.int32), room(leaves, np.int32),
    )  # fmt: skip
    reach = Reachable(
        room(variables, SPAN), room(trees, TREE), room(leaves, LEAF_RECORD),
        room(splits, SPLIT),
    )  # fmt: skip
    segments, blocks, of_sets = cuts + splits, 4 * splits, _runs_of_sets(forest)
    graph = FactorGraph(
        room(variables, FEATURE), room(cells, CELL), room(splits, SLOT), room(segments, SEGMENT),
        room(blocks, BLOCK), room(3 * splits + of_sets, RUN), np.zeros((cells + 2, 2), np.float32),
    )  # fmt: skip
    stride = 2 * int(np.bincount(forest.cuts["feature"]).max(initial=0)) + 1
    live = Live(
        room(variables, LIVE_FEATURE), room(cells, LIVE_CELL), room(splits, LIVE_SLOT),
        room(segments, LIVE_SEGMENT), room(blocks, LIVE_BLOCK),
        room(blocks + 2 * of_sets, LIVE_RUN),  # a split also repeats the runs of its parent side
        room(leaves, np.int32), room(leaves, np.int32), room(leaves + 2, np.int64),
        room(leaves, np.float64), room(stride * stride.bit_length(), np.int64),
    )  # fmt: skip
    scratch = Scratch(
        room(ranks // 64, np.int64), room(ranks, np.int32), room(splits, np.int32),
        room(cuts, np.int32), room(2 * splits, SIDE), room(splits, TURN),
        room(variables, np.int32),
    )  # fmt: skip
    depths = DEEPEST_BOX + 1
    picking = Picking(
        np.zeros((depths, leaves // 64 + 1), np.int64),
        np.zeros((depths, trees), PICK),
    )  # fmt: skip
    branches, trail = room(ranks, BRANCH), room(ranks, BRANCH)
    state, goals = np.zeros(1, STATE), room(sums, GOAL)
    return Workspace(state, walk, reach, graph, live, scratch, picking, branches, trail, goals)


def _runs_of_sets(forest: PackedForest) -> int:
    """On a feature with sets, a split's two sides have at most one run per cell between them."""
    feature = forest.nodes["feature"]
    has_sets = np.unique(feature[forest.details["end_cut"] - forest.details["first_cut"] > 1])
    cells = np.bincount(forest.ranked["feature"]) + 1
    return int(cells[feature[np.isin(feature, has_sets)]].sum())
