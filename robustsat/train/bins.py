"""Training rows, sorted once per feature, so that no node has to sort.

A *bin* holds rows of one class with one value of a feature. Nothing is rounded. A feature's bins
are in rising order of value, so a node gets its rows in order by adding them up per bin.
"""

from typing import NamedTuple

import numpy as np

from robustsat.arrays import Floats, Ints
from robustsat.jit import innermost, kernel

_BIN = np.dtype([("value", "f8"), ("label", "u4")])
_BATCH_CELLS = 2**13  # short columns are binned together, or the calls would outweigh the work
_MEMO_BITS = 13
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # Knuth's multiplicative hash


class Bins(NamedTuple):
    of_row: Ints  # (features, rows): the row's bin, counted from the feature's first
    start: Ints  # a feature owns the bins from start[feature] up to start[feature + 1]
    contents: np.ndarray  # each bin's value and label


class _Found(NamedTuple):
    """Unsorted bins, with one line of each array per feature of a batch."""

    value: Floats  # at first, each row's
    label: Ints
    of_row: Ints
    rank: Ints  # per bin, for the feature in hand


def sort_into_bins(X: np.ndarray, labels: Ints) -> Bins:
    """Bin a table of any real dtype and layout. `labels` is uint32."""
    rows, features = X.shape
    number = np.uint16 if rows <= 2**16 else np.uint32
    bins = Bins(
        np.empty((features, rows), number), np.zeros(features + 1, np.int64), np.empty(X.size, _BIN)
    )
    width = min(max(_BATCH_CELLS // rows, 1), features)
    memo = np.zeros(2**_MEMO_BITS, np.uint32)
    label, of_row = np.empty((2, width, rows), np.uint32)
    found = _Found(np.empty((width, rows)), label, of_row, np.empty(rows, np.uint32))
    for first in range(0, features, width):
        batch = found.value[: features - first]
        batch[:] = X[:, first : first + width].T
        most = _find_bins(batch.view(np.uint64), labels, memo, found, bins.start[first:])
        _store_in_order(found, batch[:, :most].argsort(), bins, first)
    return bins


@kernel
def _find_bins(bits: Ints, labels: Ints, memo: Ints, found: _Found, start: Ints) -> int:
    """List each feature's bins, padded to the count that is returned. `bits` views the values."""
    most = 0
    for i in range(len(bits)):
        count = _merge_repeats(bits[i], labels, memo, found, i)
        start[i + 1], most = start[i] + count, max(most, count)
    for i in range(len(bits)):
        for unused in range(start[i + 1] - start[i], most):
            found.value[i, unused] = np.inf
    return most


@innermost
def _merge_repeats(bits: Ints, labels: Ints, memo: Ints, found: _Found, line: int) -> int:
    """List bins in order of first sight, and count them.

    `memo` recalls the last bin with each hash. A miss only opens a second bin for the same value.
    """
    count = 0
    for row in range(len(bits)):
        value, label = found.value[line, row], labels[row]
        mixed = (bits[row] ^ (bits[row] >> np.uint64(32))) + np.uint64(label)
        slot = (mixed * _GOLDEN) >> np.uint64(64 - _MEMO_BITS)
        known = memo[slot]
        if known >= count or found.value[line, known] != value or found.label[line, known] != label:
            known = memo[slot] = np.uint32(count)
            found.value[line, known], found.label[line, known] = value, label
            count += 1
        found.of_row[line, row] = known
    return count


@kernel
def _store_in_order(found: _Found, orders: Ints, bins: Bins, first_feature: int) -> None:
    """Each loop jumps about in one array only, so that the array stays in the cache."""
    for i in range(len(orders)):
        feature = first_feature + i
        first, count = bins.start[feature], bins.start[feature + 1] - bins.start[feature]
        order, contents = orders[i, :count], bins.contents[first : first + count]
        for place in range(count):
            contents[place]["value"] = found.value[i, order[place]]
        _rank_stably(order, contents, found.rank)
        for row in range(bins.of_row.shape[1]):
            bins.of_row[feature, row] = found.rank[found.of_row[i, row]]
        for each in range(count):
            contents[found.rank[each]]["label"] = found.label[i, each]


@innermost
def _rank_stably(order: Ints, contents: np.ndarray, rank: Ints) -> None:
    """Equal values go in order of first sight: NumPy's quick sort leaves that to the CPU."""
    run, tied = 0, False
    for place in range(len(order)):
        run = run if contents[place]["value"] == contents[run]["value"] else place
        tied |= run != place
        rank[order[place]], order[place] = run, place  # and so, the next free place of each run
    for each in range(len(order) * tied):
        run = rank[each]
        rank[each] = order[run]
        order[run] += 1
