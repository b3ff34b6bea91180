import copy
import pickle
import subprocess
import sys
from typing import NamedTuple

import numba
import numpy as np
import pytest
from numba.core.itanium_mangler import mangle_type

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


BOTH_PRECISIONS = """
import sys
from typing import NamedTuple
import numpy as np
from robustsat.jit import kernel
from robustsat.pinning import pin

class Numbers(NamedTuple):
    values: np.ndarray

@kernel
def last(numbers):
    return float(numbers.values[-1])

print([last(pin(Numbers(np.arange(4, dtype=dtype)))) for dtype in sys.argv[1:]])
"""


def test_kernels_cached_by_different_processes_keep_their_types_apart(tmp_path):
    (script := tmp_path / "script.py").write_text(BOTH_PRECISIONS)
    runs = (["f4"], ["f8"], ["f4", "f8"], ["f8", "f4"])
    found = [subprocess.check_output([sys.executable, script, *run], text=True) for run in runs]
    assert found == ["[3.0]\n", "[3.0]\n", "[3.0, 3.0]\n", "[3.0, 3.0]\n"]


def test_types_that_differ_in_any_array_have_different_symbols():
    grids = [np.zeros(2, "f4"), np.zeros(2, "f8"), np.zeros((2, 2), "f8"), np.zeros(2, PAIR)]
    kinds = [numba.typeof(pin(Outer(np.zeros(1), Inner(grid, grid)))) for grid in grids]
    assert len({mangle_type(kind) for kind in kinds}) == len(grids)
