"""An ensemble as the evaluators read it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustsat.arrays import Floats, Ints
from robustsat.errors import InputError
from robustsat.models.trees import LEAF, Trees

# One comparison. `next` holds where to go if z <= cut, if z > cut, and if z is NaN.
_STEP = np.dtype([("cut", np.float64), ("feature", np.uint32), ("next", np.uint32, 3)])


class Program(NamedTuple):
    """An ensemble as one step per cut, and then one per leaf, which leads to itself."""

    steps: np.ndarray
    starts: Ints  # uint32, one per tree
    bounds: Ints  # the cuts of tree i are the steps from bounds[i] up to bounds[i + 1]
    leaves: Floats  # (leaves, width)
    output: Ints
    base: Floats

    @classmethod
    def of(cls, trees: Trees, values: Floats, output: Ints, base: Floats) -> Program:
        if (
            len(output) != len(trees.roots)
            or not 0 <= output.min() <= output.max() <= len(base) - values.shape[1]
        ):
            raise InputError(f"got trees that do not each feed some of the {len(base)} sums")
        is_leaf, count = trees.feature == LEAF, len(trees.cuts)
        entry = np.where(is_leaf, count - 1 + np.cumsum(is_leaf), trees.cut_start[:-1])
        node = np.repeat(np.arange(len(is_leaf)), np.diff(trees.cut_start))
        left, right, step = entry[trees.left[node]], entry[trees.right[node]], np.arange(count)
        is_even = (step - trees.cut_start[node]) % 2 == 0
        is_last = step + 1 == trees.cut_start[node + 1]
        steps = np.zeros(count + np.count_nonzero(is_leaf), _STEP)
        splits, ends = steps[:count], steps[count:]
        splits["cut"], splits["feature"] = trees.cuts, trees.feature[node]
        splits["next"][:, 0] = np.where(is_even, left, right)
        splits["next"][:, 1] = np.where(is_last, np.where(is_even, right, left), step + 1)
        splits["next"][:, 2] = np.where(trees.nan_left[node], left, right)
        ends["next"] = np.arange(count, len(steps))[:, None]
        starts = entry[trees.roots].astype(np.uint32)
        bounds = np.concatenate([trees.cut_start[trees.roots], trees.cut_start[-1:]])
        return cls(steps, starts, bounds, values[is_leaf], output.astype(np.int32), base.copy())
