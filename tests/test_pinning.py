import copy
import pickle
from typing import NamedTuple

import numba
import numpy as np
import pytest

from robustsat.pinning import pin

PAIR = np.dtype([("small", "i1"), ("large", "f8")], align=True)


class Inner(NamedTuple):
    grid: np.ndarray
    nothing: np.ndarray


class Outer(NamedTuple):
    pairs: np.ndarray
    inner: Inner


@numba.njit
def shift(outer):
    for row in outer.inner.grid:
        row[-1] += outer.pairs[-1].large
    return outer.inner.grid.shape, len(outer.inner.nothing)


def pinned():
    grid = np.arange(6, dtype=np.float32).reshape(2, 3)
    return pin(Outer(np.array([(1, 2.0), (3, 10.0)], PAIR), Inner(grid, np.zeros((0, 2)))))


def test_a_kernel_reads_and_writes_the_very_arrays():
    outer = pinned()
    assert shift(outer) == ((2, 3), 0)
    assert outer.inner.grid.tolist() == [[0, 1, 12], [3, 4, 15]]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_points_at_its_own_arrays(clone):
    twin = clone(outer := pinned())
    shift(twin)
    assert (outer.inner.grid[0, -1], twin.inner.grid[0, -1]) == (2, 12)


@pytest.mark.parametrize("grid", [np.zeros((4, 4))[:, ::2], np.zeros((2, 2, 2))])
def test_other_layouts_are_refused(grid):
    with pytest.raises(TypeError, match="grid"):
        pin(Inner(grid, np.zeros(0)))
