"""The compiled evaluator. A lane is one row in one tree.

No branch depends on the way that a row turns. In a large tree the lanes take their steps in turn,
so that the processor overlaps them. In a small one every step is tried on all lanes at once, in
vector instructions. Indices are unsigned, which spares Numba's test for negative ones.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint32

from robustsat.arrays import Floats, Ints
from robustsat.jit import innermost, kernel, subkernel
from robustsat.models.program import Program

LANES = 192
SMALL_TREE = 64  # steps
MANY_ROWS = 32
_STEPS_BETWEEN_LISTS = 3
_PADDING = 8  # keeps the lines from meeting in a few sets of the processor's cache


class Lanes(NamedTuple):
    at: Ints  # each lane's step
    row: Ints
    late: Ints  # the lanes that are still under way


class Block(NamedTuple):
    """Some rows, with each feature that small trees read laid out in one line."""

    lines: Floats
    features: Ints  # of each line
    line_of: Ints  # by feature


@kernel
def add_in_lanes(program: Program, X: Floats, sums: Floats) -> None:
    room = np.empty((3, LANES), uint32)
    lanes = Lanes(room[0], room[1], room[2])
    in_blocks = 0
    if len(X) >= MANY_ROWS:
        line_of = np.zeros(X.shape[1], uint32)
        features = np.empty(X.shape[1], uint32)
        count = _list_features(program, features, line_of)
        block = Block(np.empty((count, min(len(X), LANES) + _PADDING)), features[:count], line_of)
        while len(X) - in_blocks >= MANY_ROWS:
            end = min(in_blocks + LANES, len(X))
            _add_block(program, X[in_blocks:end], sums[in_blocks:end], lanes, block)
            in_blocks = end
    if in_blocks < len(X):
        add_abreast(program, X[in_blocks:], sums[in_blocks:], lanes)


@subkernel
def add_abreast(program: Program, X: Floats, sums: Floats, lanes: Lanes) -> None:
    """A few rows go through several trees at once, to fill the lanes."""
    rows, abreast = len(X), LANES // len(X)
    for first_tree in range(0, len(program.starts), abreast):
        trees = min(abreast, len(program.starts) - first_tree)
        for row in range(rows):
            for tree in range(trees):
                lane = uint32(tree * rows + row)
                lanes.at[lane], lanes.row[lane] = program.starts[first_tree + tree], row
        _walk(program, X, lanes, trees * rows)
        for tree in range(trees):
            _add_leaves(program, first_tree + tree, lanes.at[tree * rows :], sums)


@subkernel
def _add_block(program: Program, X: Floats, sums: Floats, lanes: Lanes, block: Block) -> None:
    for row in range(len(X)):
        lanes.row[row] = row
        for line in range(len(block.features)):
            block.lines[line, row] = X[row, block.features[line]]
    for tree in range(len(program.starts)):
        for lane in range(len(X)):
            lanes.at[lane] = program.starts[tree]
        if _is_small(program, tree):
            _try_steps(program, tree, block, lanes.at[: len(X)])
        else:
            _walk(program, X, lanes, len(X))
        _add_leaves(program, tree, lanes.at, sums)


@innermost
def _is_small(program: Program, tree: int) -> bool:
    return program.bounds[tree + 1] - program.bounds[tree] <= SMALL_TREE


@subkernel
def _list_features(program: Program, features: Ints, line_of: Ints) -> int:
    """Give a line to each feature of the small trees, and return how many there are."""
    for tree in range(len(program.starts)):
        if _is_small(program, tree):
            for step in program.steps[program.bounds[tree] : program.bounds[tree + 1]]:
                line_of[step.feature] = True
    count = 0
    for feature in range(len(line_of)):
        if line_of[feature]:
            features[count], line_of[feature] = feature, count
            count += 1
    return count


@innermost
def _try_steps(program: Program, tree: int, block: Block, at: Ints) -> None:
    """A step leads only to later ones, so one pass takes every lane to its leaf."""
    for here in range(program.bounds[tree], program.bounds[tree + 1]):
        step = program.steps[here]
        line, cut = block.lines[block.line_of[step.feature]], step.cut
        low, high, missing = step.next[0], step.next[1], step.next[2]
        for lane in range(len(at)):
            following = low if line[lane] <= cut else high if line[lane] > cut else missing
            at[lane] = following if at[lane] == uint32(here) else at[lane]


@innermost
def _advance(steps: np.ndarray, at: int, X: Floats, row: int) -> int:
    step = steps[at]
    z = X[row, step.feature]
    return step.next[2 if z != z else uint32(z > step.cut)]


@subkernel
def _walk(program: Program, X: Floats, lanes: Lanes, count: int) -> None:
    """Take every lane to its leaf: all of them while most are under way, then only those."""
    steps, at, row_of, late, walking = program.steps, lanes.at, lanes.row, lanes.late, count
    first_leaf = uint32(len(steps) - len(program.leaves))
    while 4 * walking > 3 * count:
        for lane in range(count):
            at[lane] = _advance(steps, at[lane], X, row_of[lane])
        walking = 0
        for lane in range(count):  # on its own, this loop is vectorised
            walking += at[lane] < first_leaf
    if walking:
        walking = 0
        for lane in range(count):
            late[uint32(walking)] = lane
            walking += at[lane] < first_leaf
    while walking:
        for _ in range(_STEPS_BETWEEN_LISTS):
            for turn in range(walking):
                mover = late[turn]
                at[mover] = _advance(steps, at[mover], X, row_of[mover])
        listed, walking = walking, 0
        for turn in range(listed):
            mover = late[turn]
            late[uint32(walking)] = mover
            walking += at[mover] < first_leaf


@innermost
def _add_leaves(program: Program, tree: int, reached: Ints, sums: Floats) -> None:
    leaves, first_leaf = program.leaves, len(program.steps) - len(program.leaves)
    for offset in range(leaves.shape[1]):
        fed = uint32(program.output[tree] + offset)
        for row in range(len(sums)):
            sums[row, fed] += leaves[uint32(reached[row] - first_leaf), offset]
