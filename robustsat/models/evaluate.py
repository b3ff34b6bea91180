"""The bit-exact sums of an ensemble: in NumPy for small jobs, and compiled for the rest."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from robustsat.arrays import Floats, Ints
from robustsat.errors import InputError
from robustsat.models.trees import LEAF, Trees

# One comparison. `next` holds where to go if z <= cut, if z > cut, and if z is NaN.
_STEP = np.dtype([("cut", np.float64), ("feature", np.uint32), ("next", np.uint32, 3)])
_NUMPY_LANES = 2**16  # walks that advance together
_NUMPY_STEPS = 10_000_000  # about what NumPy does in the time that it takes to load Numba
_CALL_STEPS = 5000  # the overhead of one call, in steps
_steps_taken = 0


class Program(NamedTuple):
    """An ensemble as one step per cut, and then one per leaf, which leads to itself."""

    steps: np.ndarray
    starts: Ints  # uint32, one per tree
    leaves: Floats  # (leaves, width)
    output: Ints
    base: Floats
    base_row: Floats  # the same as (1, sums), to repeat for each row
    width: int  # the columns that the steps read
    effort: int  # the steps that a row would take if the trees were balanced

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
        starts, width = entry[trees.roots].astype(np.uint32), max(1, int(trees.feature.max()) + 1)
        effort = len(starts) * (len(ends) // len(starts)).bit_length()
        return cls(steps, starts, values[is_leaf], output, base, base[None], width, effort)

    def sums(self, X: Floats) -> Floats:
        """Each row's leaves added to the base, in tree order and in the base's precision."""
        steps, starts, leaves, output, _, base_row, width, effort = self
        if X.ndim != 2 or X.shape[1] < width:  # the kernel checks no bounds
            raise InputError(f"got rows of shape {X.shape}; expected {width} features")
        sums = base_row.repeat(len(X), 0)
        add = _compiled() if "numba" in sys.modules else _fastest_adder(len(X) * effort)
        add(steps, starts, leaves, output, X, sums)
        return sums


def add_in_numpy(
    steps: np.ndarray, starts: Ints, leaves: Floats, output: Ints, X: Floats, sums: Floats
) -> None:
    cuts, features, following = steps["cut"], steps["feature"], steps["next"]
    first_leaf, block = len(steps) - len(leaves), max(1, _NUMPY_LANES // len(starts))
    for first in range(0, len(X), block):
        rows, totals = X[first : first + block], sums[first : first + block]
        at = np.repeat(starts.astype(np.intp), len(rows))
        walking = np.flatnonzero(at < first_leaf)
        while len(walking):
            step = at[walking]
            z = rows[walking % len(rows), features[step]]
            at[walking] = step = following[step, (z > cuts[step]) + 2 * np.isnan(z)]
            walking = walking[step < first_leaf]
        reached = leaves[at - first_leaf].reshape(len(starts), len(rows), -1)
        for fed in set(output.tolist()):
            into = totals[:, fed : fed + leaves.shape[1]]
            addends = np.concatenate([into[None], reached[output == fed]])
            into[:] = np.add.accumulate(addends)[-1]  # unlike `sum`, this keeps the order


def _fastest_adder(steps: int) -> Callable[..., None]:
    """Stay with NumPy until it has cost as much as loading Numba would."""
    global _steps_taken
    _steps_taken += steps + _CALL_STEPS
    return _compiled() if _steps_taken > _NUMPY_STEPS else add_in_numpy


@cache
def _compiled() -> Callable[..., None]:
    from robustsat.models.lanes import add_in_lanes

    return add_in_lanes
