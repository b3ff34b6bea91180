"""Maxima over ranges of a row of integers, by a sparse table (Bender and Farach-Colton 2000).

Level k of the table starts at k times the stride, and holds the windows of 2**k entries. Two
*windows* cover any range, so no loop depends on its length, which the processor could not guess.
"""

import numpy as np

from robustsat.arrays import Ints
from robustsat.engines.search.forest import Records
from robustsat.intrinsics import highest_bit
from robustsat.jit import innermost


@innermost
def set_windows(owner: Records, first: int, end: int, stride: int) -> None:
    """Give the owner a range. An empty one gets windows that must not be used."""
    level = highest_bit(max(end - first, 1))
    owner.left, owner.right = level * stride + first, level * stride + end - (1 << level)


@innermost
def build(table: Ints, count: int, widest: int, stride: int) -> None:
    """Fill the upper levels from the row, for ranges of up to `widest` entries."""
    for level in range(highest_bit(max(widest, 1))):
        low, high = table[level * stride :], table[level * stride + (1 << level) :]
        both = table[(level + 1) * stride :]
        for i in range(count + 1 - (2 << level)):
            both[i] = max(low[i], high[i])


@innermost
def greatest(table: Ints, owner: Records) -> int:
    """After `build`: the greatest entry in the owner's range."""
    return max(table[np.uint32(owner.left)], table[np.uint32(owner.right)])


@innermost
def fill(table: Ints, count: int, widest: int, stride: int, value: int) -> None:
    for level in range(highest_bit(max(widest, 1)) + 1):
        row = table[level * stride :]
        for i in range(count):
            row[i] = value


@innermost
def lift(table: Ints, owner: Records, value: int) -> None:
    """Raise the entries in the owner's range to at least this, once `settle` has run."""
    left, right = np.uint32(owner.left), np.uint32(owner.right)
    table[left], table[right] = max(table[left], value), max(table[right], value)


@innermost
def settle(table: Ints, count: int, widest: int, stride: int) -> None:
    """Hand each window's value down to the row."""
    for level in range(highest_bit(max(widest, 1)) - 1, -1, -1):
        both = table[(level + 1) * stride :]
        for shift in range(2):
            half = table[level * stride + (shift << level) :]
            for i in range(count + 1 - (2 << level)):
                half[i] = max(half[i], both[i])
