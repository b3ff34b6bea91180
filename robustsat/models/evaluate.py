"""The bit-exact sum of an ensemble: one function, interpreted or compiled."""

import sys
from collections.abc import Callable
from functools import cache

from robustsat.arrays import Floats, Ints
from robustsat.jit import kernel
from robustsat.models.trees import LEAF, Trees

# Up to this many tree walks, the interpreter finishes before Numba could be imported.
INTERPRETED_WALKS = 20_000
_BLOCK_ROWS = 128  # rows that pass through one tree while it is in the cache


def add_leaves(trees: Trees, values: Floats, output: Ints, X: Floats, sums: Floats) -> None:
    """Add each row's leaves to `sums`, in tree order and in the precision of `sums`."""
    for first in range(0, len(X), _BLOCK_ROWS):
        for tree in range(len(trees.roots)):
            for row in range(first, min(first + _BLOCK_ROWS, len(X))):
                node = trees.roots[tree]
                while trees.feature[node] != LEAF:
                    z = X[row, trees.feature[node]]
                    goes_left = z == z or trees.nan_left[node]
                    for cut in range(trees.cut_start[node], trees.cut_start[node + 1]):
                        goes_left ^= trees.cuts[cut] < z
                    node = trees.left[node] if goes_left else trees.right[node]
                for offset in range(values.shape[1]):
                    sums[row, output[tree] + offset] += values[node, offset]


Adder = Callable[[Trees, Floats, Ints, Floats, Floats], None]


@cache
def _compiled() -> Adder:
    return kernel(add_leaves)


def fastest_adder(walks: int) -> Adder:
    return _compiled() if walks > INTERPRETED_WALKS or "numba" in sys.modules else add_leaves
