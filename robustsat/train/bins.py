"""Training rows, sorted once per feature, so that no node has to sort.

A *bin* holds rows of one class with one value of a feature. Nothing is rounded. A feature's bins
are in rising order of value, so a node gets its rows in order by adding them up per bin.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from robustsat.arrays import Floats, Ints
from robustsat.jit import kernel, subkernel

_MEMO_BITS = 13
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # Knuth's multiplicative hash
_ONE = np.uint64(1)


class Bins(NamedTuple):
    of_row: Ints  # uint32 (features, rows): the row's bin, counted from the feature's first
    start: Ints  # a feature owns the bins from start[feature] up to start[feature + 1]
    value: Floats
    label: Ints  # uint32


class Tally(NamedTuple):
    """One node's rows added up over one feature's bins. All but `occupied` is 0 between uses."""

    weight: Ints
    rows: Ints
    occupied: Ints  # the bins that hold a row, rising
    marks: Ints  # uint64: a bit per bin
    marked_words: Ints  # uint64: a bit per word of `marks`

    @classmethod
    def zeros(cls, size: int) -> "Tally":
        return cls(
            np.zeros(size, np.int64),
            np.zeros(size, np.uint32),
            np.zeros(size + 1, np.uint32),
            np.zeros((size >> 6) + 1, np.uint64),
            np.zeros((size >> 12) + 1, np.uint64),
        )


def sort_into_bins(X: np.ndarray, labels: Ints) -> Bins:
    """Bin a table of any real dtype and layout. `labels` is uint32."""
    rows, features = X.shape
    of_row, start = np.empty((features, rows), np.uint32), np.zeros(features + 1, np.int64)
    bins = Bins(of_row, start, np.empty(X.size), np.empty(X.size, np.uint32))
    column, scratch = np.empty(rows), np.empty(rows, np.uint32)
    memo = np.zeros(2**_MEMO_BITS, np.uint32)
    for feature in range(features):
        column[:] = X[:, feature]
        count = _merge_repeats(column, labels, memo, of_row[feature], scratch)
        _store_in_order(bins, feature, column, scratch, column[:count].argsort())
    return bins


@kernel
def _merge_repeats(values: Floats, labels: Ints, memo: Ints, of_row: Ints, bin_labels: Ints) -> int:
    """Overwrite the start of `values` with those of the unsorted bins, and count them.

    `memo` recalls the last bin with each hash. A miss only opens a second bin for the same value.
    """
    bits = values.view(np.uint64)
    count = 0
    for row in range(len(values)):
        value, label = values[row], labels[row]
        mixed = (bits[row] ^ (bits[row] >> np.uint64(32))) + np.uint64(label)
        slot = (mixed * _GOLDEN) >> np.uint64(64 - _MEMO_BITS)
        known = memo[slot]
        if known >= count or values[known] != value or bin_labels[known] != label:
            known = memo[slot] = np.uint32(count)
            values[known], bin_labels[known] = value, label
            count += 1
        of_row[row] = known
    return count


@kernel
def _store_in_order(bins: Bins, feature: int, values: Floats, labels: Ints, order: Ints) -> None:
    first = bins.start[feature]
    bins.start[feature + 1] = first + len(order)
    for rank in range(len(order)):
        unsorted = order[rank]
        bins.value[first + rank], bins.label[first + rank] = values[unsorted], labels[unsorted]
        labels[unsorted] = rank  # the label has been copied, so its place can hold the rank
    of_row = bins.of_row[feature]
    for row in range(len(of_row)):
        of_row[row] = labels[of_row[row]]


@subkernel
def add_up(bins: Bins, feature: int, rows: Ints, weights: Ints, tally: Tally) -> int:
    """Fill `tally.weight` and `tally.occupied` from rows of positive weight; count the bins."""
    of_row, size = bins.of_row[feature], bins.start[feature + 1] - bins.start[feature]
    count = 0
    if size <= 4 * len(rows):
        for i in range(len(rows)):
            tally.weight[of_row[rows[i]]] += weights[i]
        for each in range(size):
            tally.occupied[count] = each
            count += tally.weight[each] > 0
        return count
    # Few rows among many bins: two levels of bits skip 4,096 empty bins at a step.
    for i in range(len(rows)):
        own = np.uint64(of_row[rows[i]])
        tally.weight[own] += weights[i]
        _mark(tally.marks, own)
        _mark(tally.marked_words, own >> np.uint64(6))
    for group in range((size >> 12) + 1):
        while tally.marked_words[group]:
            word = _pop_lowest(tally.marked_words, group)
            while tally.marks[word]:
                tally.occupied[count] = _pop_lowest(tally.marks, word)
                count += 1
    return count


@subkernel
def _mark(bits: Ints, position: np.uint64) -> None:
    bits[position >> np.uint64(6)] |= _ONE << (position & np.uint64(63))


@subkernel
def _pop_lowest(bits: Ints, word: int) -> int:
    """Clear the lowest bit of a word, and return its position among all the bits."""
    lowest = int(trailing_zeros(bits[word]))
    bits[word] &= bits[word] - _ONE
    return 64 * word + np.int64(lowest)  # type: ignore[return-value]
