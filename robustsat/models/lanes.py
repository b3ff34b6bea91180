"""The compiled evaluator. A lane is one row in one tree, and lanes take their steps in turn.

No branch depends on the way that a row turns, so the processor overlaps many lanes. Indices are
unsigned, which spares Numba's test for negative ones.
"""

import numpy as np
from numpy import uint32

from robustsat.arrays import Floats, Ints
from robustsat.jit import kernel, subkernel

LANES = 192


@subkernel
def _advance(steps: np.ndarray, at: int, X: Floats, row: int) -> int:
    step = steps[at]
    z = X[row, step["feature"]]
    return step["next"][2 if z != z else uint32(z > step["cut"])]


@subkernel
def _walk(
    steps: np.ndarray, first_leaf: uint32, X: Floats, at: Ints, row_of: Ints, late: Ints
) -> None:
    """Take every lane to its leaf: all of them while many are under way, then only those."""
    walking = len(at)
    while 3 * walking > len(at):
        for lane in range(len(at)):
            at[lane] = _advance(steps, at[lane], X, row_of[lane])
        walking = 0
        for lane in range(len(at)):  # on its own, this loop is vectorised
            walking += at[lane] < first_leaf
    if walking:
        walking = 0
        for lane in range(len(at)):
            late[uint32(walking)] = lane
            walking += at[lane] < first_leaf
    while walking:
        listed, walking = walking, 0
        for turn in range(listed):
            mover = late[turn]
            late[uint32(walking)] = mover
            at[mover] = following = _advance(steps, at[mover], X, row_of[mover])
            walking += int(following < first_leaf)


@kernel
def add_in_lanes(
    steps: np.ndarray, starts: Ints, leaves: Floats, output: Ints, X: Floats, sums: Floats
) -> None:
    """Few rows are walked through several trees at once, to fill the lanes."""
    first_leaf = uint32(len(steps) - len(leaves))
    lanes = np.empty((3, LANES), uint32)
    at, row_of, late = lanes[0], lanes[1], lanes[2]
    for first_row in range(0, len(X), LANES):
        rows = min(LANES, len(X) - first_row)
        abreast = min(LANES // rows, len(starts))
        for tree in range(abreast):
            for row in range(rows):
                row_of[tree * rows + row] = first_row + row
        for first_tree in range(0, len(starts), abreast):
            trees = min(abreast, len(starts) - first_tree)
            for tree in range(trees):
                at[tree * rows : (tree + 1) * rows] = starts[first_tree + tree]
            _walk(steps, first_leaf, X, at[: trees * rows], row_of, late)
            for tree in range(trees):
                reached = at[tree * rows : (tree + 1) * rows]
                for offset in range(leaves.shape[1]):
                    into = sums[first_row:, output[first_tree + tree] + offset]
                    for row in range(rows):
                        into[row] += leaves[uint32(reached[row] - first_leaf), offset]
