"""A model and a space, packed for the kernels. Nothing here changes during a search."""

from typing import Any, NamedTuple

import numpy as np

from robustsat.arrays import Ints

Records = Any  # a structured array; kernels read its fields as attributes
FIRST_PATIENCE = 50  # nodes that the best leaves may bound before they have to show progress
WIDTH_BITS = 32


def record(**fields: str) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


# The right child follows the left one. `cut` is NaN unless the node has exactly one.
# At a leaf, `left` is a position in `units`.
NODE = record(cut="f8", feature="i4", left="i4")
# `rank` is that of its only cut, or -1. Leaves of one kind have identical values.
DETAIL = record(first_cut="i4", end_cut="i4", rank="i4", kind="i4", nan_left="?")
# `rank` orders the distinct cuts by feature and then by value.
CUT = record(value="f8", feature="i4", rank="i4")
VARIABLE = record(fall="f8", rise="f8", flat="?", integer="?")  # as in `Costs` and `Space`


class PackedForest(NamedTuple):
    nodes: Records  # node i is the root of tree i
    details: Records  # what the walk seldom needs of a node
    cuts: Records  # in the order of the recoded `Trees.cuts`, which proofs refer to
    ranked: Records  # the distinct cuts, by rank
    units: Ints  # see gains.py
