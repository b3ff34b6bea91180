import gc
import re

import numba
import numpy as np

from robustsat.jit import subkernel
from robustsat.linking import KernelCompiler


@subkernel
def lowest_level(values):
    """Long enough that some versions of LLVM leave it out of line."""
    for k in range(len(values)):
        for j in range(k):
            values[k] += values[j] // 3 + values[j] % 5 + values[j] ** 1.5 + round(values[j], 2)


@subkernel
def middle_level(values):
    lowest_level(values[1:])


def top_level(values):
    lowest_level(values)
    middle_level(values)


def test_a_kernel_calls_private_copies_of_all_that_it_reaches():
    compiled = numba.njit(top_level, pipeline_class=KernelCompiler)
    compiled(values := np.array([0.0, 1.0, 1.0]))
    assert values.tolist() == [0, 1, 7] and gc.isenabled()
    code = compiled.inspect_llvm(compiled.signatures[0])
    heads = re.findall(r"^(?:define|declare) .*(?:lowest|middle)_level", code, re.MULTILINE)
    assert all(head.startswith("define internal") for head in heads)
