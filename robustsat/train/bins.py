"""Training rows, sorted once per feature, so that no node has to sort.

A *bin* holds rows of one class with one value of a feature. Nothing is rounded. A feature's bins
are in rising order of value, so a node gets its rows in order by adding them up per bin.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from robustsat.arrays import Floats, Ints
from robustsat.jit import kernel, subkernel

_BIN = np.dtype([("value", "f8"), ("label", "u4")])
_BATCH_CELLS = 2**13  # short columns are binned together, or the calls would outweigh the work
_MEMO_BITS = 13
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # Knuth's multiplicative hash
_ONE = np.uint64(1)


class Bins(NamedTuple):
    of_row: Ints  # (rows, features): the row's bin, counted from the feature's first
    start: Ints  # a feature owns the bins from start[feature] up to start[feature + 1]
    contents: np.ndarray  # each bin's value and label


class _Found(NamedTuple):
    """Unsorted bins, with one line of each array per feature of a batch."""

    contents: np.ndarray
    of_row: Ints


class Tally(NamedTuple):
    """One node's rows added up over one feature's bins."""

    of_row: Ints  # the bin of each of the node's rows
    weight: Ints  # per bin; whoever reads this or `rows` sets it back to 0
    rows: Ints  # empty unless rows have to be counted
    occupied: Ints  # the bins that hold a row, rising
    marks: Ints  # uint64: a bit per bin
    marked_words: Ints  # uint64: a bit per word of `marks`

    @classmethod
    def zeros(cls, rows: int, size: int, counts_rows: bool) -> "Tally":
        return cls(
            np.zeros(rows, np.uint32),
            np.zeros(size, np.int64),
            np.zeros(size * counts_rows, np.uint32),
            np.zeros(size + 1, np.uint32),
            np.zeros((size >> 6) + 1, np.uint64),
            np.zeros((size >> 12) + 1, np.uint64),
        )


def sort_into_bins(X: np.ndarray, labels: Ints) -> Bins:
    """Bin a table of any real dtype and layout. `labels` is uint32."""
    rows, features = X.shape
    # Nodes wait on memory. While a column's cache lines fit in the cache, it pays to keep a row's
    # bins together, for the deep nodes; past that, to stream down columns.
    is_short = rows <= 2**16
    of_row = np.empty(X.shape, np.uint16) if is_short else np.empty(X.shape, np.uint32, "F")
    bins = Bins(of_row, np.zeros(features + 1, np.int64), np.empty(X.size, _BIN))
    width = min(max(_BATCH_CELLS // rows, 1), features)
    values, memo = np.empty((width, rows)), np.zeros(2**_MEMO_BITS, np.uint32)
    found = _Found(np.empty(values.shape, _BIN), np.empty(values.shape, np.uint32))
    for first in range(0, features, width):
        batch = values[: features - first]
        batch[:] = X[:, first : first + width].T
        most = _find_bins(batch, labels, memo, found, bins.start[first:])
        _store_in_order(found, batch[:, :most].argsort(), bins, first)
    return bins


@kernel
def _find_bins(batch: Floats, labels: Ints, memo: Ints, found: _Found, start: Ints) -> int:
    """Replace each feature's values by its bins', padded to the count that is returned."""
    most = 0
    for i in range(len(batch)):
        count = _merge_repeats(batch[i], labels, memo, found.contents[i], found.of_row[i])
        start[i + 1], most = start[i] + count, max(most, count)
    for i in range(len(batch)):
        for unused in range(start[i + 1] - start[i], most):
            batch[i, unused] = np.inf
    return most


@subkernel
def _merge_repeats(
    values: Floats, labels: Ints, memo: Ints, found: np.ndarray, of_row: Ints
) -> int:
    """List bins in order of first sight, and count them. Their values replace the first `values`.

    `memo` recalls the last bin with each hash. A miss only opens a second bin for the same value.
    """
    bits = values.view(np.uint64)
    count = 0
    for row in range(len(values)):
        value, label = values[row], labels[row]
        mixed = (bits[row] ^ (bits[row] >> np.uint64(32))) + np.uint64(label)
        slot = (mixed * _GOLDEN) >> np.uint64(64 - _MEMO_BITS)
        known = memo[slot]
        if known >= count or found[known]["value"] != value or found[known]["label"] != label:
            known = memo[slot] = np.uint32(count)
            found[known]["value"] = values[known] = value
            found[known]["label"] = label
            count += 1
        of_row[row] = known
    return count


@kernel
def _store_in_order(found: _Found, orders: Ints, bins: Bins, first_feature: int) -> None:
    for i in range(len(orders)):
        feature, unsorted, order = first_feature + i, found.contents[i], orders[i]
        contents = bins.contents[bins.start[feature] : bins.start[feature + 1]]
        for rank in range(len(contents)):
            contents[rank] = unsorted[order[rank]]
            unsorted[order[rank]]["label"] = rank  # the label has been copied, so its place is free
        for row in range(len(bins.of_row)):
            bins.of_row[row, feature] = unsorted[found.of_row[i, row]]["label"]


@subkernel
def add_up(bins: Bins, feature: int, rows: Ints, weights: Ints, tally: Tally) -> int:
    """Fill `of_row`, `weight` and `occupied` from rows of positive weight, and count the bins.

    Each loop does one thing, so that the processor can wait for many cache misses at once.
    """
    column, size = bins.of_row[:, feature], bins.start[feature + 1] - bins.start[feature]
    for i in range(len(rows)):
        tally.of_row[i] = column[rows[i]]
    for i in range(len(rows)):
        tally.weight[tally.of_row[i]] += weights[i]
    count = 0
    if size <= 4 * len(rows):
        for each in range(size):
            tally.occupied[count] = each
            count += tally.weight[each] > 0
        return count
    # Few rows among many bins: two levels of bits skip 4,096 empty bins at a step.
    for i in range(len(rows)):
        _mark(tally.marks, np.uint64(tally.of_row[i]))
        _mark(tally.marked_words, np.uint64(tally.of_row[i] >> 6))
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
    lowest: np.uint64 = trailing_zeros(bits[word])  # type: ignore[call-arg]
    bits[word] &= bits[word] - _ONE
    return 64 * word + np.int64(lowest)
